import os
from pathlib import Path

import pytest

from agent_audit import limits
from agent_audit.errors import AuditError
from agent_audit.skill.read import read_skill
from skill_folders import HEADER, MAIN, write_skill, write_tree


def read_main(tmp_path, text):
    return read_skill(write_skill(tmp_path, {"SKILL.md": text}))


def paths(skill):
    return [file.path for file in skill.files]


def rules(skill):
    return [finding.rule for finding in skill.findings]


@pytest.mark.parametrize(
    ("lines", "description", "found"),
    [
        ("description: 'It''s: fine'", "It's: fine", []),
        ("description: |-\n  one\n  ---\n  two", "one\n---\ntwo", []),
        ("description: 1.10", "1.10", []),
        ("description: true", "true", []),
        ("description: 2024-01-02", "2024-01-02", []),
        ("description: Sums the #garden channel", "Sums the", []),
        ("description: [Say what, and when]", "Say what, and when", []),
        ("description: Use when:", "Use when:", ["frontmatter-unquoted"]),
        ('description: Says "a: b" #1', 'Says "a: b" #1', ["frontmatter-unquoted"]),
        ("description: [beta] Sums notes", "[beta] Sums notes", ["frontmatter-unquoted"]),
        ("description: `git` helper", "`git` helper", ["frontmatter-unquoted"]),
        ("description: **Bold** start", "**Bold** start", ["frontmatter-unquoted"]),
        ("description: Covers: a,\n  and b", "Covers: a, and b", ["frontmatter-invalid"]),
        ("description: Wrapped\nby hand", "Wrapped by hand", ["frontmatter-invalid"]),
        ("description: Use.\n\n<ex>\nuser: hi\n</ex>", "Use. <ex> user: hi </ex>", ["frontmatter-invalid"]),
        ('description: "Says "hi" twice"', 'Says "hi" twice', ["frontmatter-invalid"]),
        ('description: "Soup \\ud83c\\udf72"', "Soup 🍲", ["frontmatter-invalid"]),
        ("description:No space", "No space", ["frontmatter-invalid"]),
        ("description: >\n\tone\n\ttwo", "one two", ["frontmatter-invalid"]),
        ("description: old\ndescription: new", "new", ["frontmatter-invalid"]),
        ("description:", "", []),
    ],
)
def test_descriptions_in_every_style_leave_the_other_keys_intact(tmp_path, lines, description, found):
    skill = read_main(tmp_path, f"---\nname: 007\n{lines}\nallowed-tools:\n- Read\n--- \nBody\n")
    assert (skill.name, skill.description, skill.allowed_tools) == ("007", description, ("Read",))
    assert (rules(skill), skill.body) == (found, "Body\n")


@pytest.mark.parametrize(
    "line",
    [
        "allowed-tools: Read Bash(git add, commit *)",
        "allowed-tools: Read,Bash(git add, commit *),",
        "allowed_tools:\n  - Read\n  - Bash(git add, commit *)",
        "allowed-tools:\n\t- Read\n\t- Bash(git add, commit *)",
        "allowed-tools: [Read, Bash(git add, commit *)]",
        """allowedTools: '["Read", "Bash(git add, commit *)"]'""",
        "tools:\n  Read: true\n  Write: false\n  Bash(git add, commit *): true",
    ],
)
def test_tool_list_spellings(tmp_path, line):
    skill = read_main(tmp_path, f"---\nname: demo\n{line}\n---\n")
    assert skill.allowed_tools == ("Read", "Bash(git add, commit *)")


@pytest.mark.parametrize(
    "table",
    [
        '| name | pots |\n| description | Waters a \\| b.\n|\n| allowedTools | ["Read","Write"] |\n',
        "| name | pots |\n|---|---|\n| description | Waters\na \\| b. |\n| tools | Read, Write |\n",
        "| name | description | tools |\n| --- | --- | --- |\n| pots | Waters a \\| b. | Read Write |\n",
    ],
)
def test_a_header_pasted_as_a_table(tmp_path, table):
    skill = read_main(tmp_path, table + "Usage\n| a | b |\n")
    assert (skill.name, skill.description, skill.allowed_tools) == (
        "pots",
        "Waters a | b.",
        ("Read", "Write"),
    )
    assert (skill.body, rules(skill)) == ("Usage\n| a | b |\n", ["frontmatter-table"])


@pytest.mark.parametrize("before", ["\n", "<!-- licence\n-->\n", " "])
def test_frontmatter_that_is_not_first_is_read_and_reported(tmp_path, before):
    skill = read_main(tmp_path, before + MAIN)
    assert (skill.description, skill.body) == ("Scales recipes.", "Give amounts in grams.\n")
    assert rules(skill) == ["frontmatter-not-first"]


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("", "no frontmatter"),
        ("# Title\n\n---\nname: x\n---\n", "no frontmatter"),
        ("---\nname: x\n\n# Steps\n\nDo it.\n\n---\n\nMore.\n", "frontmatter is never closed"),
        ("---\njust words\n---\n", "frontmatter sets no keys"),
        ("---\nname: " + "[" * 100 + "\n---\n", "nested deeper"),
    ],
)
def test_an_unusable_header_is_refused(tmp_path, text, message):
    with pytest.raises(AuditError, match=rf"SKILL\.md:\d+: .*{message}"):
        read_main(tmp_path, text)


def test_encoding_does_not_change_the_digest(tmp_path):
    windows = read_main(tmp_path / "a", MAIN.replace("\n", "\r\n").encode("utf-16"))
    assert windows.digest == read_main(tmp_path / "b", MAIN).digest


def test_content_leaves_out_tests_runs_litter_and_secrets(tmp_path):
    kept = [".env.example", "docs/evals/guide.md", "inner/notes.md", "refs/style.md", "scripts/run/go.py"]
    left = [
        *("refs/schemas.json", "refs/accepted.json", "refs/triggers.json", "refs/reviews.jsonl"),
        *("refs/schemas.json.lock", "refs/audit-images/a.png", "agent-audit.toml", ".agent-audit/x"),
        *("run/run-1/summary.json", "evals/evals.json", "evaluations/a.json", "out/run-2/run.json"),
        *(".git/HEAD", ".DS_Store", "SKILL.md~", "scripts/__pycache__/go.pyc", ".env", "scripts/.env.local"),
        *("inner/evals/evals.json", "inner/refs/schemas.json", "inner/run/x", "mine.json", "results/a"),
    ]
    root = write_skill(tmp_path, dict.fromkeys(kept + left, "x") | {"inner/SKILL.md": MAIN})
    skill = read_skill(root, exclude=[root / "mine.json", root / "results", root / "not-yet"])
    assert paths(skill) == ["SKILL.md", *sorted([*kept, "inner/SKILL.md"])]


def test_binary_legacy_and_executable_files(tmp_path):
    root = write_skill(tmp_path, {"a.png": b"\x89PNG\0", "b.md": b"caf\xe9", "c.sh": "ls\r\n"})
    (root / "c.sh").chmod(0o755)
    os.mkfifo(root / "pipe")
    skill = read_skill(root)
    assert [(file.text, file.executable) for file in skill.files[1:]] == [
        (None, False),
        (None, False),
        ("ls\r\n", True),
    ]
    assert [(finding.rule, finding.file) for finding in skill.findings] == [("file-encoding", "b.md")]


def test_links_never_bring_in_what_is_outside_or_excluded(tmp_path):
    write_tree(tmp_path, {"private/diary.md": "HIDDEN", "demo-2/near.md": "HIDDEN"})
    skipped = {
        "out.md": Path("../private/diary.md"),
        "outdir": tmp_path / "private",
        "near.md": Path("../demo-2/near.md"),
        "answers.md": Path("evals/evals.json"),
        "ours": Path("evals"),
        "key.md": Path(".env"),
        "dead": Path("nowhere"),
        "loop": Path("loop"),
        "self": Path(),
    }
    real = {"refs/a.md": "A", "refs/schemas.json": "HIDDEN", "evals/evals.json": "HIDDEN", ".env": "HIDDEN"}
    skill = read_skill(
        write_skill(tmp_path, real | skipped | {"alias": Path("refs"), "R.md": Path("SKILL.md")})
    )
    assert {file.path: file.text for file in skill.files} == {
        "SKILL.md": MAIN,
        "alias/a.md": "A",
        "refs/a.md": "A",
    }
    assert {finding.file for finding in skill.findings if finding.rule == "symlink-skipped"} == set(skipped)


def test_a_linked_folder_or_main_file_stands_for_the_real_skill(tmp_path):
    root = write_skill(tmp_path, {"a.md": "A"})
    write_tree(tmp_path, {"folder": root, "mirror/SKILL.md": root / "SKILL.md"})
    for path in ("folder", "folder/SKILL.md", "mirror", "mirror/SKILL.md"):
        assert read_skill(tmp_path / path) == read_skill(root)


def test_a_main_file_that_links_to_some_other_file_is_refused(tmp_path):
    write_tree(tmp_path, {"diary.md": MAIN, "demo/SKILL.md": Path("../diary.md")})
    with pytest.raises(AuditError, match="not part of this skill"):
        read_skill(tmp_path / "demo")


def test_a_main_file_may_link_within_its_skill_and_is_then_read_once(tmp_path):
    root = write_tree(tmp_path / "demo", {"README.md": MAIN, "SKILL.md": Path("README.md")})
    assert read_skill(root).texts == {"SKILL.md": MAIN}


def test_an_agent_is_its_one_file_and_may_lack_a_header(tmp_path):
    write_tree(tmp_path, {"agents/a.md": MAIN, "agents/b.md": "Be brief.", "c.agent.md": "Hi", "d.md": "Hi"})
    agent = read_skill(tmp_path / "agents/a.md")
    assert (agent.kind, paths(agent)) == ("agent", ["a.md"])
    assert rules(read_skill(tmp_path / "agents/b.md")) == ["agent-no-frontmatter"]
    assert read_skill(tmp_path / "c.agent.md").name == "c"
    with pytest.raises(AuditError, match="no frontmatter"):
        read_skill(tmp_path / "d.md")


def test_the_largest_public_skill_fits(tmp_path):
    files = {f"assets/{n}.bin": b"\0" * 67_000 for n in range(83)} | {"SKILL.md": HEADER + "word\n" * 60_000}
    assert len(read_skill(write_skill(tmp_path, files)).files) == 84


@pytest.mark.parametrize(
    ("name", "size"), [("SKILL.md", limits.MAX_MAIN_FILE_BYTES), ("big.bin", limits.MAX_SKILL_BYTES)]
)
def test_size_limits(tmp_path, name, size):
    root = write_skill(tmp_path, {name: MAIN})
    os.truncate(root / name, size + 1)
    with pytest.raises(AuditError, match=rf"{name}.* limit of {size // limits.MIB} MiB"):
        read_skill(root)


def test_depth_limit(tmp_path):
    with pytest.raises(AuditError, match="nest deeper than the limit"):
        read_skill(write_skill(tmp_path, {"d/" * 40 + "a.md": "A"}))


def test_links_that_multiply_stop_at_the_file_limit(tmp_path):
    links = {f"d{n}/{side}": Path(f"../d{n + 1}") for n in range(25) for side in "ab"}
    with pytest.raises(AuditError, match="limit of 5,000 files"):
        read_skill(write_skill(tmp_path, links | {"d25/a.md": "A"}))
