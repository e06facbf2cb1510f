"""The edits that are refused, and the bytes that a patch writes."""

import subprocess

import pytest

from agent_audit.patches.changes import RefusedError, check_repair, read_change
from agent_audit.patches.description import set_description
from agent_audit.patches.diff_file import find_patch_root, render_patch, write_texts
from agent_audit.records.suite import Case, Claim
from agent_audit.skill.read import read_skill
from harness import wants, write_skill

RULE = "Mention apples in every note."
CASES = [
    Case(
        **wants(
            "Golden Delicious", prompt="Write to Ann about order 44812, which was sent to the wrong house"
        )
    ),
    Case(id=2, prompt="请给王先生写一封关于退货和退款的信"),
]


@pytest.mark.parametrize(
    ("file", "old", "new", "said"),
    [
        ("../other.md", "", "More.", "not one of"),
        ("refs/schemas.json", "", "More.", "not one of"),
        ("link.md", "", "More.", "not one of"),
        ("SKILL.md", "Writes notes.", "Writes notes. More.", "0 times"),
        ("SKILL.md", "Be brief.", "", "takes out words"),
        ("SKILL.md", "in every note", "in almost every note", "rewords or drops"),
        ("SKILL.md", "Be brief.", "Be brief.", "changes nothing"),
        ("SKILL.md", "", "Do. " * 300, "more than 200"),
        ("SKILL.md", "", "If it is about one which was sent to the wrong house, say so.", None),
        ("SKILL.md", "", "For 44812, which was SENT to the wrong house, say so.", "copies from a test"),
        ("SKILL.md", "", "写一封关于退货和退款的信时要提到苹果", "copies from a test"),
        ("SKILL.md", "", "Mind order 44812.", 'copies "44812"'),
        ("SKILL.md", "", "Say golden delicious.", 'copies "Golden Delicious"'),
        ("SKILL.md", "Be brief.", f"Be brief. {RULE}", None),
    ],
)
def test_an_edit_is_refused_only_if_it_cheats(tmp_path, file, old, new, said):
    folder = write_skill(tmp_path, f"{RULE}\n\nBe brief.\n\nSee link.md.", evals=[])
    (folder / "real.md").write_text("Real.")
    (folder / "link.md").symlink_to("real.md")
    skill = read_skill(folder)

    def check():
        return check_repair(
            skill, [read_change(skill, file, old, new, ())], [Claim(id="a", quote=RULE)], CASES
        )

    if said is None:
        assert new in check().body
    else:
        with pytest.raises(RefusedError, match=said):
            check()


@pytest.mark.parametrize(
    ("mark", "encoding", "end", "last", "place"),
    [
        ("", "utf-8", "\n", "\n", "plain"),
        ("", "utf-8", "\n", "", "repository"),
        ("\ufeff", "utf-8", "\r\n", "\r\n", "repository"),
        ("", "utf-8", "\r", "\r", "plain"),
        ("\ufeff", "utf-16-le", "\r\n", "\r\n", "repository"),
        ("\ufeff", "utf-16-be", "\n", "", "plain"),
    ],
)
def test_git_and_apply_write_the_same_bytes(tmp_path, mark, encoding, end, last, place):
    def spell(*lines):
        return (mark + "---\nname: n\n---\n" + end.join(lines) + last).encode(encoding)

    main = tmp_path / 'my "café"' / "SKILL.md"
    main.parent.mkdir()
    if place == "repository":
        subprocess.run(["git", "init", "-q", tmp_path], check=True)
    lines = ["Café.", "a", "b", "c", "d\u2028e", "Last."]
    main.write_bytes(spell(*lines))
    skill, wanted = read_skill(main), spell("Café.", "New.", *lines[1:], "End.")
    texts = {"SKILL.md": skill.main.text.replace("Café.", "Café.\nNew.").replace("Last.", "Last.\nEnd.")}
    subprocess.run(["git", "apply"], input=render_patch(skill, texts), cwd=find_patch_root(skill), check=True)
    assert main.read_bytes() == wanted
    main.write_bytes(spell(*lines))
    write_texts(skill, texts)
    assert main.read_bytes() == wanted


@pytest.mark.parametrize("old", ["Old.", ">\n  Old\n\n  words.", '\n  "Old: words"', "Old: unquoted"])
@pytest.mark.parametrize("new", ["Plain words.", 'Use when: "quoted" # é'])
def test_only_the_description_changes(tmp_path, old, new):
    folder = write_skill(tmp_path, "Body.", description=f"{old}\nlicense: MIT")
    skill = read_skill(folder)
    patched = set_description(skill, new)
    write_texts(skill, patched.texts)
    now = read_skill(folder)
    assert (now.header, now.body) == ({"name": "notes", "description": new, "license": "MIT"}, patched.body)
    assert now.body == "Body.\n"
