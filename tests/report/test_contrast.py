import pytest
from hypothesis import given
from hypothesis import strategies as st

from agent_audit.report.contrast import cut_out, list_clues, set_side_by_side

FILLER = "Thank you for writing to us about this. " * 8


def replies_shown(was, now, before, after):
    return list(set_side_by_side(("before", "after"), before, after, list_clues(was, now or "")))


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


def test_replies_that_differ_only_in_their_line_breaks_are_not_shown_alike():
    before, after = replies_shown("Use a list.", "Use prose.", "one\ntwo", "one two")
    assert (before, after) == ("before: one⏎two", "after:  one two")


@given(st.text("ab ", max_size=400), st.text("ab ", max_size=400), st.integers(3, 60))
def test_the_parts_cut_out_of_two_different_texts_differ_and_count_the_rest(start, end, width):
    texts = (f"{start}X{end}", f"{start}Y{end}")
    old, new = parts = cut_out(*texts, (), width)
    assert "X" in old.text and "Y" in new.text
    assert [part.before + len(part.text) + part.after for part in parts] == list(map(len, texts))


@pytest.mark.parametrize(
    ("after", "quote", "shown"),
    [
        (f"Yo. {FILLER}I skip that step. {FILLER}", "I skip that", "I skip that step."),
        (f"Yo. {FILLER}The spec is saved in docs/spec.md. Planning now. {FILLER}", None, "Planning now."),
        (f"Yo. {FILLER * 2}Bye.", None, "Bye."),
        (f"Yo. {FILLER * 2}Bye.", "not in the reply", "Bye."),
    ],
)
def test_a_quote_is_shown_beside_the_other_quote_the_matching_place_or_the_end(after, quote, shown):
    before = f"Hi. {FILLER}The spec is saved in docs/spec.md. Please\nreview it. {FILLER}"
    old, new = set_side_by_side(("before", "after"), before, after, (), ("Please\nreview it", quote))
    assert "Please review it" in old and shown in new
