import pytest

from agent_audit.records.edit import EditResult
from agent_audit.report.edits import detail_edit
from agent_audit.report.status import spell_counts

FILLER = "Thank you for writing to us about this. " * 8


def replies_shown(was, now, before, after):
    edit = EditResult(id="x", file="SKILL.md", line=1, kind="changed", was=was, now=now)
    lines = detail_edit(edit.model_copy(update={"before": before, "after": after}))
    return [line for line in lines if line.lstrip().startswith(("before:", "after:"))]


@pytest.mark.parametrize(
    ("was", "now", "lost", "gained"),
    [
        ("Loans last 21 days.", "Loans last 28 days.", "21 days", "28 days"),
        ("End with `Problems:`", "End with `Risks:`", "Problems: none", "Risks: none"),
        ("请注明退款政策。", "请注明换货政策。", "可以退款", "可以换货"),
    ],
)
def test_long_replies_are_shown_where_the_edited_words_are(was, now, lost, gained):
    before, after = replies_shown(was, now, f"Hi. {FILLER}{lost}", f"Hello. {FILLER * 2}{gained}")
    assert lost in before and gained in after


def test_without_the_edited_words_they_are_shown_where_they_part():
    before, after = replies_shown("Be warm.", "Be cold.", f"{FILLER}Love, us", f"{FILLER}Goodbye")
    assert "Love, us" in before and "Goodbye" in after


def test_a_reply_that_ends_before_the_other_has_the_words_shows_its_end():
    before, after = replies_shown("Name the hotline.", None, f"{FILLER * 2}Use the hotline.", f"{FILLER}Bye.")
    assert "Use the hotline." in before and "Bye." in after


def test_a_verb_agrees_with_its_count():
    assert spell_counts([("fails", 2), ("holds", 1), ("kept", 1200)]) == "2 fail, 1 holds, 1,200 kept"
