"""What changed between two versions of a skill."""

import json
import random
import re
from pathlib import Path

import pytest
from hypothesis import given
from hypothesis import strategies as st

from agent_audit.changes.find import find_changes
from agent_audit.changes.hunks import MOST_SHOWN_CHARS
from agent_audit.records.skill import Skill, SkillFile
from agent_audit.skill.versions import assemble, restore, to_version
from agent_audit.text.markdown import read_blocks

RULES = [
    "Prefer table inheritance only for legacy schemas.",
    "Store money as NUMERIC, never as a float.",
    "Index every foreign key.",
    "Name tables in the plural.",
    "回复时必须使用中文。",
    "Schreibe Beträge immer in Euro.",
]
PLACE = Skill("skill", Path("/nowhere/db/SKILL.md"), "db", "", (SkillFile("SKILL.md", b"", ""),))


def make(body, files=None, *, head="name: db", executable=()):
    contents = {"SKILL.md": f"---\n{head}\n---\n{body}\n"} | (files or {})
    return build({path: (content, path in executable) for path, content in contents.items()})


def build(files):
    return assemble(
        PLACE,
        (
            SkillFile(path, content, None, mode)
            if isinstance(content, bytes)
            else SkillFile(path, content.encode(), content, mode)
            for path, (content, mode) in files.items()
        ),
    )


def listed(rules):
    return "\n".join(f"- {rule}" for rule in rules)


def edits_of(old, new):
    return find_changes("", *(make(one) if isinstance(one, str) else one for one in (old, new))).edits


def found(old, new):
    return [(edit.kind, edit.was, edit.now) for edit in edits_of(old, new)]


@pytest.mark.parametrize(
    ("now", "kinds"),
    [
        ("Prefer table inheritance only for new schemas.", ["changed"]),
        ("Use inheritance between tables for legacy schemas alone.", ["changed"]),
        ("Store dates as TIMESTAMPTZ, never as text.", ["removed", "added"]),
    ],
)
def test_words_are_paired_only_with_their_like(now, kinds):
    assert [kind for kind, _, _ in found(listed(RULES), listed([now, *RULES[1:]]))] == kinds


def test_text_without_spaces_is_paired_too():
    changed = [rule.replace("中文", "英文") for rule in RULES]
    assert found(listed(RULES), listed(changed)) == [("changed", RULES[4], changed[4])]


def test_a_move_to_another_file_is_one_edit():
    old = make(listed(["Read more.md.", *RULES]), {"more.md": "Be brief."})
    new = make(listed(["Read more.md.", *RULES[1:]]), {"more.md": f"Be brief.\n\n{RULES[0]}"})
    assert [(edit.kind, edit.file, edit.trivial) for edit in edits_of(old, new)] == [
        ("moved", "more.md", False)
    ]


@pytest.mark.parametrize(("marker", "trivial"), [("-", True), ("1.", False), ("- [ ]", False), ("", False)])
def test_order_matters_only_among_steps(marker, trivial):
    old, new = ("\n".join(f"{marker} {RULES[n]}".strip() for n in order) for order in ((0, 1, 2), (1, 2, 0)))
    assert [edit.trivial for edit in edits_of(old, new)] == [trivial]


def test_a_heading_is_one_edit_for_all_that_is_under_it():
    assert found("## Do\n- Index keys.\n- Name tables.", "## Do not\n- Index keys.\n- Name tables.") == [
        ("changed", "Do", "Do not")
    ]


@pytest.mark.parametrize(
    ("old", "new"),
    [
        ("Index every foreign key. Be brief.", "Index every\nforeign   key.\n\nBe brief."),
        ("- Index every foreign key.", "- Index **every** foreign\n  key."),
        ("Index every key. Be brief.", "**Index every key. Be brief.**"),
        ("回复时必须使用中文。", "回复时**必须**使用中文。"),
        ("| a | b |\n|---|---|\n| Index | keys |", "|a|b|\n|---|---|\n|Index   |keys|"),
        ("- Never:\n  - Guess.", "- Never:\n    - Guess."),
    ],
)
def test_the_spacing_and_bold_type_of_prose_are_no_edit(old, new):
    assert found(old, new) == []


@pytest.mark.parametrize(
    ("old", "new"),
    [
        ("Search `loans/**`.", "Search `loans/`."),
        ("Search loans/** and fines/** first.", "Search loans/ and fines/ first."),
        ("Search **/*.md and **/*.txt first.", "Search /*.md and /*.txt first."),
        ("Charge 2**3 or 2**4 pence.", "Charge 23 or 24 pence."),
        ("Start with `**Dear**`.", "Start with `Dear`."),
        ("Start with ``a `**b**` c``.", "Start with ``a `b` c``."),
        ("Join by `a b`.", "Join by `a\tb`."),
        ('Write "1 000" so.', 'Write "1\u00a0000" so.'),
        ('Start with "Dear **member**".', 'Start with "Dear member".'),
        ("Use <code>a  b</code>.", "Use <code>a b</code>."),
        ("Indent by `  ` always.", "Indent by ` ` always."),
        ("Write:\n\n```yaml\nloan:\n  days: 21\n```", "Write:\n\n```yaml\nloan:\ndays: 21\n```"),
        ("~~~\nall:\n\tmake\n~~~", "~~~\nall:\n    make\n~~~"),
        ("```md\n**Dear** member\n```", "```md\nDear member\n```"),
        ("```\na\n\nb\n```", "```\na\nb\n```"),
        ("Write:\n\n    if a:\n        b()\n        c()", "Write:\n\n    if a:\n        b()\n    c()"),
        ("Write:\n\n    f(**a)\n\n    **b**", "Write:\n\n    f(**a)\n\n    b"),
        ("1. Write:\n\n       a:\n         b: 1", "1. Write:\n\n       a:\n       b: 1"),
        ("<example>\nloan:\n  days: 21\n</example>", "<example>\nloan:\ndays: 21\n</example>"),
        ("- [ ] Waive the fine.", "- [x] Waive the fine."),
        ("- Greet them.\n- Charge them.", "1. Greet them.\n1. Charge them."),
        ("Waive the fine.", "> Waive the fine."),
        ("Say this:\n\n✅", "Say this:\n\n❌"),
        ("1. Greet them.\n2. Charge them.", "2. Greet them.\n1. Charge them."),
        ("## Refunds\n\n### Never\n\nGuess.", "## Refunds\n\n## Never\n\nGuess."),
        ("- Greet them. Be quick.\n- Charge them.", "- Greet them.\n- Charge them. Be quick."),
        ("## 404. Say it is gone", "## 500. Say it is gone"),
        ("- 404: say it is gone.", "- 500: say it is gone."),
    ],
)
def test_a_small_difference_that_can_carry_meaning_is_an_edit(old, new):
    edits = [edit for edit in edits_of(old, new) if not edit.trivial]
    assert edits
    assert all(edit.was != edit.now or edit.kind == "moved" for edit in edits)


@pytest.mark.parametrize(
    ("layout", "was", "now"),
    [
        ("<allowed>\n{}</allowed>\n\n<forbidden>\n{}</forbidden>", "<forbidden>", "<allowed>"),
        ("**Allowed**\n{}\n**Forbidden**\n{}", "Forbidden", "Allowed"),
        ("You may:\n\n{}\nYou must not:\n\n{}", "You must not:", "You may:"),
        ("These are fine.\n\n{}\nThese are not.\n\n{}", "These are not.", "These are fine."),
        ("## May\n### Fines\n{}## Never\n### Fines\n{}", "Never > Fines", "May > Fines"),
        ("# May\n{}# Never\n{}", "Never", "May"),
    ],
)
def test_a_rule_that_moves_under_another_title_names_both_settings(layout, was, now):
    old = layout.format("- Greet them.\n", "- Waive a fine.\n- Rush them.\n")
    new = layout.format("- Greet them.\n- Waive a fine.\n", "- Rush them.\n")
    (edit,) = edits_of(old, new)
    assert (edit.kind, edit.now, edit.trivial) == ("moved", "Waive a fine.", False)
    assert (edit.setting_was, edit.setting_now) == (was, now)


def test_rules_that_fall_to_the_section_before_have_moved_but_not_those_that_lose_a_subheading():
    text = "## Never\n- Guess.\n{} Always\n- Greet them."
    for level, moves in (("##", [("Always", "Never")]), ("###", [])):
        edits = edits_of(text.format(level), "## Never\n- Guess.\n- Greet them.")
        assert [(one.setting_was, one.setting_now) for one in edits if one.kind == "moved"] == moves


def test_an_item_that_leaves_its_sublist_has_moved():
    changes = find_changes(
        "", make("- Never:\n  - Guess.\n  - Refund."), make("- Never:\n  - Guess.\n- Refund.")
    )
    (edit,) = changes.edits
    assert (edit.now, edit.setting_was, edit.setting_now, edit.trivial) == ("Refund.", "Never:", "", False)
    assert changes.rebuild_without([edit]).body == changes.old.body


@pytest.mark.parametrize("form", ["{}. {}", "**{}. {}**\n", "## {}. {}\n", "### Step {}: {}\n"])
def test_renumbering_after_a_new_step_is_trivial(form):
    old, new = (
        "\n".join(form.format(number, rule) for number, rule in enumerate(rules, 1))
        for rules in (RULES[1:4], RULES[:4])
    )
    assert [(edit.kind, edit.trivial) for edit in edits_of(old, new)] == [
        ("added", False),
        *[("changed", True)] * 3,
    ]


def test_spaces_that_an_editor_trims_from_the_header_are_trivial():
    text = "---\nname: db\n---\nBe brief.\n"
    old, new = (build({"SKILL.md": (one, False)}) for one in (text.replace("\n", " \n"), text))
    assert [edit.trivial for edit in edits_of(old, new)] == [True] * 3


def test_table_rules_and_bullets_are_trivial():
    old, new = (
        "| a | b |\n|---|---|\n| 1 | 2 |\n\n- Be brief.",
        "| a | b |\n|:-----|---|\n| 1 | 2 |\n\n---\n\n* Be brief.",
    )
    assert [edit.trivial for edit in edits_of(old, new)] == [True] * 3


@pytest.mark.parametrize("length", [20, 200])
def test_a_code_block_has_an_edit_for_each_hunk(length):
    lines = [f"value_{number} = compute({number})" for number in range(length)]
    changed = [*lines[:2], "# One comment.", "# And another. Or two.", *lines[2:-2], "stop()", lines[-1]]
    old, new = (make("Run this:\n\n```python\n" + "\n".join(one) + "\n```") for one in (lines, changed))
    changes = find_changes("", old, new)
    first, second = changes.edits
    assert "# One comment.\n# And another. Or two." in first.now
    assert "stop()" in second.now
    undone = changes.undo([first]).body
    assert ("One comment" in undone, "stop()" in undone) == (False, True)


def test_the_frontmatter_has_an_edit_for_each_key():
    old = make(
        "Be brief.", head="name: db\ndescription: >\n  Tables. Keys.\n  Views.\ntools: Read\nmodel: opus"
    )
    new = make("Be brief.", head='name: "db"\ndescription: PDFs. Forms.\nmodel: opus\nhooks:\n  a: b')
    changes = find_changes("", old, new)
    assert {(edit.header_key, edit.kind, edit.trivial) for edit in changes.edits} == {
        ("name", "changed", True),
        ("description", "changed", False),
        ("tools", "removed", False),
        ("hooks", "added", False),
    }
    undone = changes.undo([edit for edit in changes.edits if edit.header_key != "hooks"])
    assert (undone.description, undone.allowed_tools) == ("Tables. Keys. Views.", ("Read",))
    assert undone.header["hooks"] == {"a": "b"}


def test_swapped_values_of_a_data_file_are_shown():
    fees = [{"adult": {"fee": adult}, "child": {"fee": child}} for adult, child in ((5, 0), (0, 5))]
    (edit,) = edits_of(*(make("See fees.json.", {"fees.json": json.dumps(one, indent=1)}) for one in fees))
    assert (re.findall(r"\d", edit.was), re.findall(r"\d", edit.now)) == (["5", "0"], ["0", "5"])


def test_a_value_in_one_long_line_is_quoted_briefly():
    data = {f"k{number}": number for number in range(60_000)}
    changed = {"first": 1} | data | {"k59000": "free"}
    edits = edits_of(*(make("See fees.json.", {"fees.json": json.dumps(one)}) for one in (data, changed)))
    assert [len(edit.was + edit.now) < 1000 for edit in edits] == [True, True]
    assert ('"k59000": 59000' in edits[1].was, '"k59000": "free"' in edits[1].now) == (True, True)


def test_a_file_that_differs_all_over_has_few_edits_and_short_ones():
    rows = [[f"{n},item number {n},{n % 2 * price}\n" for n in range(5000)] for price in (1, 2)]
    edits = edits_of(*(make("See fees.csv.", {"fees.csv": "".join(one)}) for one in rows))
    assert len(edits) == 100
    assert max(len(edit.now) for edit in edits) <= MOST_SHOWN_CHARS


def test_a_mode_a_name_and_a_missing_file_are_each_one_edit():
    files = {"due.sh": "#!/bin/sh\ndate\n", "rates.py": "RATE = 10\n", "old.md": "Be kind. Be brief.\n"}
    body = "Use due.sh, rates.py, old.md and new.md."
    old = make(body, files, executable=["due.sh"])
    new = make(body, {"due.sh": files["due.sh"], "new.md": files["old.md"]})
    assert found(old, new) == [
        ("changed", "due.sh is executable", "due.sh is not executable"),
        ("moved", "old.md", "new.md"),
        ("removed", "RATE = 10\n", None),
    ]


def test_each_change_of_a_binary_has_its_own_key():
    old = restore(to_version(make("Attach a.png.", {"a.png": b"\0one"})), PLACE)
    keys = [
        edits_of(old, make("Attach a.png.", {"a.png": data}))[0].key
        for data in (b"\0two", b"\0three", b"\0two")
    ]
    assert keys[0] == keys[2] != keys[1]


def test_like_edits_in_two_places_have_different_keys():
    text = "## A\n- Be brief.\n## B\n- Be brief.\n"
    (first,), (second,) = (
        edits_of(text, new) for new in ("## A\n## B\n- Be brief.", "## A\n- Be brief.\n## B")
    )
    assert first.key != second.key


@given(
    st.lists(st.sampled_from(RULES), unique=True), st.lists(st.sampled_from(RULES), unique=True), st.data()
)
def test_undoing_some_edits_leaves_the_others(old, new, data):
    changes = find_changes("", make(listed(old)), make(listed(new)))
    added_or_removed = [edit for edit in changes.edits if edit.kind != "moved"]
    undone = [edit for edit in added_or_removed if data.draw(st.booleans())]
    expected = set(new) - {edit.now for edit in undone} | {edit.was for edit in undone if edit.was}
    assert {line.removeprefix("- ") for line in changes.undo(undone).body.split("\n") if line} == expected


GUIDE = """# Desk

Read more.md, fees.json and form.png. Then run due.sh.

## Loans

1. **Greet** the member. Ask for a card.
2. Search `loans/**` first.
   - Never:
     - Share an address.
     - Offer a refund.
- [ ] Close the ticket.

> Say it kindly.

<forbidden>
- Waive a fine.
</forbidden>

| Kind | Days |
|---|---|
| Book | 21 |

Write each loan like this:

```yaml
loan:
  days: 21
  paths: "**/*.md"
```

---

**Closing**

Thank them. Sign off.
"""
FILES = {
    "SKILL.md": (f"---\nname: db\ndescription: Loans.\nmetadata:\n  level: 1\n---\n{GUIDE}", False),
    "more.md": (
        GUIDE.replace("loan", "fine") + "```py\n" + "".join(f"a{n} = {n}\n" for n in range(40)) + "```\n",
        False,
    ),
    "fees.json": (json.dumps({f"k{number}": number for number in range(200)}), False),
    "due.sh": ("#!/bin/sh\nif true; then\n  date\nfi\n", True),
    "form.png": (b"\x89PNG\0one", False),
}
SNIPPETS = [
    " ",
    "  ",
    "\t",
    "\n",
    "\n\n",
    "**",
    "- ",
    "1. ",
    "# ",
    "> ",
    "`",
    "not ",
    ". ",
    "7",
    "```\n",
    "|",
    "é",
]


def change_at_random(files, rng):
    path = rng.choice(sorted(files))
    content, mode = files[path]
    action = rng.random()
    if action < 0.16 and path != "SKILL.md":
        del files[path]
        other = rng.choice(
            [{}, {path: (content, not mode)}, {f"x{path}": (content, mode)}, {path: ("", mode)}]
        )
        files.update(other)
    elif action < 0.2:
        files[rng.choice(["new.md", "new.py"])] = (rng.choice(["", "Be quick.\n"]), False)
    elif isinstance(content, bytes):
        files[path] = (content + rng.randbytes(1), mode)
    elif action < 0.55:
        lines = content.split("\n")
        line = lines.pop(rng.randrange(len(lines)))
        for _ in range(rng.randrange(3)):
            lines.insert(rng.randint(0, len(lines)), line)
        files[path] = ("\n".join(lines), mode)
    else:
        at = rng.randint(0, len(content))
        files[path] = (content[:at] + rng.choice([*SNIPPETS, ""]) + content[at + rng.randrange(4) :], mode)


def without_prose_layout(skill):
    """Each file's mode and bytes. Of prose: its code exactly, and the rest without spacing and bold type."""
    state = {}
    for file in skill.files:
        content = file.data
        if file.path.endswith(".md"):
            blocks = read_blocks(file.text, skill.body_line if file is skill.main else 1)
            code = [block.text for block in blocks if block.kind == "fence"]
            content = re.sub(r"\n[\s>]*|\s", "", "\n" + file.text).replace("*", ""), code
        state[file.path] = content, file.executable
    return state, dict(skill.header)


@pytest.mark.parametrize("seed", range(8))
def test_undoing_every_edit_gives_back_the_old_files(seed):
    rng = random.Random(seed)
    for _ in range(25):
        files = dict(FILES)
        for _ in range(rng.randint(1, 6)):
            change_at_random(files, rng)
        old, new = rng.sample([build(FILES), build(files)], 2)
        changes = find_changes("", old, new)
        assert without_prose_layout(changes.rebuild_without(changes.edits)) == without_prose_layout(old)
        assert changes.rebuild_without([]).files == new.files
        assert len({edit.key for edit in changes.edits}) == len(changes.edits)
