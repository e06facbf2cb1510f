"""What changed between two versions, statement by statement."""

from pathlib import Path

import pytest
from hypothesis import given
from hypothesis import strategies as st

from agent_audit.changes.find import find_changes
from agent_audit.records.edit import Version
from agent_audit.records.skill import Skill, SkillFile
from agent_audit.skill.versions import restore

RULES = [
    "Prefer table inheritance only for legacy schemas.",
    "Store money as NUMERIC, never as a float.",
    "Index every foreign key.",
    "Name tables in the plural.",
    "回复时必须使用中文。",
    "Schreibe Beträge immer in Euro.",
]


def make(body, **others):
    place = Skill("skill", Path("SKILL.md"), "db", "", (SkillFile("SKILL.md", b"", ""),))
    texts = {"SKILL.md": f"---\nname: db\n---\n{body}\n"} | {
        f"{name}.md": text for name, text in others.items()
    }
    return restore(Version(main="SKILL.md", texts=texts), place)


def listed(rules):
    return "\n".join(f"- {rule}" for rule in rules)


def found(old, new):
    return [(edit.kind, edit.was, edit.now) for edit in find_changes("", old, new).edits]


@pytest.mark.parametrize(
    ("now", "kinds"),
    [
        ("Prefer table inheritance only for new schemas.", ["changed"]),
        ("Use inheritance between tables for legacy schemas alone.", ["changed"]),
        ("Store dates as TIMESTAMPTZ, never as text.", ["removed", "added"]),
    ],
)
def test_words_are_paired_only_with_their_like(now, kinds):
    assert [kind for kind, _, _ in found(make(listed(RULES)), make(listed([now, *RULES[1:]])))] == kinds


def test_text_without_spaces_is_paired_too():
    changed = [rule.replace("中文", "英文") for rule in RULES]
    assert found(make(listed(RULES)), make(listed(changed))) == [("changed", RULES[4], changed[4])]


def test_a_move_to_another_file_is_one_edit():
    (edit,) = find_changes("", make(listed(RULES)), make(listed(RULES[1:]), more=RULES[0])).edits
    assert (edit.kind, edit.file, edit.in_new_light) == ("moved", "more.md", True)


@pytest.mark.parametrize(("marker", "matters"), [("-", False), ("1.", True)])
def test_order_matters_only_among_numbered_steps(marker, matters):
    old, new = ("\n".join(f"{marker} {RULES[n]}" for n in order) for order in ((0, 1, 2), (1, 2, 0)))
    assert [edit.in_new_light for edit in find_changes("", make(old), make(new)).edits] == [matters]


def test_a_heading_or_lead_in_is_an_edit_too():
    assert found(make("## Do\n- Index keys."), make("## Do not\n- Index keys."))[0][1:] == (
        "Do",
        "Do not",
    )


@given(
    st.lists(st.sampled_from(RULES), unique=True), st.lists(st.sampled_from(RULES), unique=True), st.data()
)
def test_undoing_some_edits_leaves_the_others(old, new, data):
    changes = find_changes("", make(listed(old)), make(listed(new)))
    added_or_removed = [edit for edit in changes.edits if edit.kind != "moved"]
    undone = [edit for edit in added_or_removed if data.draw(st.booleans())]
    expected = set(new) - {edit.now for edit in undone} | {edit.was for edit in undone if edit.was}
    assert {line.removeprefix("- ") for line in changes.undo(undone).body.split("\n") if line} == expected
