"""The version that a gate compares with, what counts as accepted, and the tests that a branch has deleted."""

import json
import shutil
import subprocess
from pathlib import Path

import pytest

from agent_audit.audit.load import load_skill
from agent_audit.audit.not_run import list_not_run
from agent_audit.changes.earlier import read_intent, save_version
from agent_audit.changes.unrun import find_lint_errors
from agent_audit.errors import AuditError
from agent_audit.records.options import Options
from agent_audit.skill.git_changes import list_changes
from agent_audit.skill.read import read_skill
from harness import cli, edit, save_suite, wants, write_skill
from skill_folders import write_tree

RENEW, CARD = "Tell them a renewal lasts 21 days.", "A new card costs 5 pounds."
BODY = f"- Greet the member by name.\n- {RENEW}\n- Attach form.png to every reply."


def git(*arguments):
    who = ("-c", "user.name=T", "-c", "user.email=t@example.org", "-c", "protocol.file.allow=always")
    done = subprocess.run(["git", *who, *map(str, arguments)], check=True, capture_output=True, text=True)
    return done.stdout.strip()


def commit(message="Change"):
    git("add", "-A")
    git("commit", "-qm", message)


@pytest.fixture
def skill(tmp_path, monkeypatch):
    """Committed on main, with the branch `work` checked out."""
    skill = write_skill(tmp_path / "repo/skills", BODY, name="desk", evals=[wants("21 days")])
    (skill / "form.png").write_bytes(b"\0one")
    monkeypatch.chdir(tmp_path / "repo")
    git("init", "-qb", "main")
    commit("Start")
    git("checkout", "-qb", "work")
    return skill


def edits(skill, since="main", **options):
    """What stands unaccepted."""
    changes = load_skill(Path(skill), Options(since=since, **options)).changes
    return [(one.kind, one.now or one.was) for one in changes.edits if one.key not in changes.accepted]


def accept(skill, since=None):
    loaded = load_skill(skill, Options(since=since))
    save_version(loaded.skill, loaded.paths, with_suite=True, base=loaded.base)
    loaded.paths.accepted.write_text(json.dumps({"model": "mock", "runner": "chat"}))


def on_main(change):
    git("checkout", "-q", "main")
    change()
    commit()
    git("checkout", "-q", "work")


def test_a_branch_is_not_blamed_for_what_main_gained(skill):
    on_main(lambda: edit(skill, RENEW, f"{RENEW}\n- {CARD}"))
    assert edits(skill) == []
    git("merge", "-q", "--no-commit", "--no-ff", "main")
    assert edits(skill) == []


def test_a_clone_without_main_uses_the_remote_one(skill, tmp_path, monkeypatch):
    edit(skill, "21", "28")
    commit()
    git("clone", "-q", ".", tmp_path / "clone")
    monkeypatch.chdir(tmp_path / "clone")
    assert edits("skills/desk") == [("changed", RENEW.replace("21", "28"))]
    assert list_changes(Path.cwd(), "main") == {Path.cwd() / "skills/desk/SKILL.md"}


def test_a_shallow_clone_compares_with_a_parent_and_refuses_what_it_cannot_place(
    skill, tmp_path, monkeypatch
):
    for was, now in (("21", "28"), ("28", "30")):
        edit(skill, was, now)
        commit()
    git("branch", "parent", "HEAD~1")
    git("clone", "-q", "--depth=1", (tmp_path / "repo").as_uri(), tmp_path / "thin")
    monkeypatch.chdir(tmp_path / "thin")
    git("fetch", "-q", "--depth=1", "origin", "parent:parent", "main:main")
    assert len(edits("skills/desk", "parent")) == 1
    with pytest.raises(AuditError, match="git fetch --unshallow"):
        edits("skills/desk")


@pytest.mark.parametrize("how", ["committed", "staged", "untracked", "then rewritten", "rewritten"])
def test_a_renamed_skill_is_compared_with_its_old_self(skill, how):
    moved = Path(shutil.move(skill, skill.parent.parent / "loans"))
    if how == "then rewritten":
        commit()
    if how.endswith("rewritten"):
        (moved / "SKILL.md").write_text("---\nname: loans\ndescription: Other.\n---\nQuite new words.\n")
    else:
        edit(moved, "21", "28")
    if how == "staged":
        git("add", "-A")
    elif how != "untracked":
        commit()
    assert load_skill(moved, Options(since="main")).changes.old.body.strip() == BODY


def test_a_new_skill_is_not_taken_for_one_that_the_branch_deletes(skill):
    shutil.rmtree(skill)
    other = write_skill(
        skill.parent, "Convert invoices to sheets.", name="pdf", description="PDF.", evals=[wants("x")]
    )
    commit()
    loaded = load_skill(other, Options(since="main"))
    assert (loaded.base, "main" in " ".join(loaded.notes)) == (None, True)


def test_the_old_version_has_its_shared_files_modes_and_frontmatter(skill):
    def share():
        Path("shared").mkdir()
        Path("shared/a.md").write_text("Be brief.\n")
        Path("shared/b.md").write_text("Be kind.\n")
        Path("common").symlink_to("shared")
        (skill / "b.md").symlink_to("../../common/b.md")
        (skill / "due.sh").write_text("date\n")
        (skill / "due.sh").chmod(0o755)
        edit(skill, RENEW, "Read ../../common/a.md and b.md. Run due.sh.")

    on_main(share)
    git("merge", "-q", "main")
    assert edits(skill) == []
    Path("shared/a.md").write_text("Be very brief.\n")
    Path("shared/b.md").write_text("Be very kind.\n")
    (skill / "due.sh").chmod(0o644)
    edit(skill, "Writes notes.", "Lends books.")
    assert {now for _, now in edits(skill)} == {
        "Be very brief.",
        "Be very kind.",
        "due.sh is not executable",
        "description: Lends books.",
    }
    assert load_skill(skill, Options(since="main")).changes.old.description == "Writes notes."


@pytest.mark.parametrize("since", ["HEAD", None])
@pytest.mark.parametrize(("end", "encoding"), [("\r\n", "utf-8"), ("\n", "utf-8-sig"), ("\n", "utf-16")])
def test_line_ends_and_encoding_are_an_edit_only_in_a_script_that_they_break(skill, since, end, encoding):
    files = {"a.sh": "date\n", "b.py": "#!/bin/python\n", "c.py": "#!/bin/python\n#\n", "d.csv": "a,b\n"}
    (write_tree(skill, files) / "b.py").chmod(0o755)
    edit(skill, RENEW, f"Use {' '.join(files)}")
    accept(skill)
    commit()
    for path in (skill / name for name in (*files, "SKILL.md")):
        path.write_text(path.read_text(), encoding, newline=end)
    changes = load_skill(skill, Options(since=since)).changes
    assert [one.file for one in changes.edits] == ["a.sh", "b.py"]
    assert [one.id for one in find_lint_errors(changes.old, changes.new)] == ["script-encoding"]


@pytest.mark.parametrize("setting", ["core.autocrlf", "attribute"])
def test_line_ends_that_git_gives_a_checkout_are_no_edit(skill, setting):
    (skill / "a.sh").write_text("ls\npwd\n")
    edit(skill, RENEW, "Run a.sh.")
    if setting == "attribute":
        (skill.parent / ".gitattributes").write_text("*.sh text eol=crlf\n")
    else:
        git("config", setting, "true")
    commit()
    (skill / "a.sh").unlink()
    git("checkout", "-q", ".")
    assert (skill / "a.sh").read_bytes() == b"ls\r\npwd\r\n"
    assert load_skill(skill, Options(since="HEAD")).changes.edits == ()


def test_a_reference_that_loses_its_last_pointer_is_an_edit(skill):
    (skill / "loans.md").write_text(f"{CARD}\n")
    edit(skill, RENEW, "Read loans.md.")
    commit()
    edit(skill, "Read loans.md.", "Read on.")
    changes = load_skill(skill, Options(since="HEAD")).changes
    assert [(one.kind, one.file, one.was) for one in changes.edits if one.part == "pointer"] == [
        ("removed", "loans.md", f"{CARD}\n")
    ]


def test_a_branch_may_mend_frontmatter_that_could_not_be_read(skill):
    edit(skill, "notes.\n---", "notes.")
    commit()
    edit(skill, "notes.", "notes.\n---")
    assert edits(skill, "HEAD")


def test_a_submodule_is_compared_with_the_commit_that_was_pointed_to(skill, tmp_path, monkeypatch):
    git("checkout", "-q", "main")
    monkeypatch.chdir(tmp_path)
    git("init", "-qb", "main", "outer")
    monkeypatch.chdir("outer")
    git("submodule", "add", "-q", tmp_path / "repo", "lib")
    commit()
    base, inner = git("rev-parse", "HEAD"), Path("lib/skills/desk")
    git("checkout", "-qb", "bump")
    edit(inner, "21", "28")
    git("-C", "lib", "commit", "-qam", "Lend for 28 days")
    commit()
    assert edits(inner) == edits(inner, base) == [("changed", RENEW.replace("21", "28"))]
    assert list_changes(Path("lib").resolve(), "main") == {inner.resolve() / "SKILL.md"}
    assert read_intent(read_skill(inner), "main") == "Lend for 28 days"


def test_an_edit_is_accepted_only_until_it_is_edited_again(skill):
    on_main(lambda: accept(skill))
    git("merge", "-q", "main")
    edit(skill, "- Greet", f"1. {CARD}\n- Greet")
    (skill / "form.png").write_bytes(b"\0two")
    accept(skill)
    assert edits(skill) == []
    (skill / "form.png").write_bytes(b"\0corrupt")
    edit(skill, f"1. {CARD}\n", "")
    edit(skill, "every reply.", f"every reply.\n1. {CARD}")
    assert [kind for kind, _ in edits(skill)] == ["added", "changed"]


def test_a_search_and_replace_that_reaches_the_saved_version_accepts_nothing(skill):
    accept(skill)
    commit()
    for path in (skill / "SKILL.md", skill / "refs/audited.json"):
        path.write_text(path.read_text().replace("21 days", "28 days"))
    assert edits(skill, "HEAD") == [("changed", RENEW.replace("21", "28"))]
    with pytest.raises(AuditError, match=r"copy of SKILL\.md was changed"):
        edits(skill, None)


@pytest.mark.parametrize("accepts_another", [False, True])
def test_going_back_to_the_accepted_version_takes_an_accept_of_its_own(skill, accepts_another):
    on_main(lambda: accept(skill))
    git("merge", "-q", "main")
    if accepts_another:
        edit(skill, "Greet", "Welcome")
        accept(skill)
        commit()
    on_main(lambda: edit(skill, "every reply.", f"every reply.\n- {CARD}"))
    git("merge", "-q", "--no-edit", "main")
    edit(skill, f"\n- {CARD}", "")
    assert edits(skill) == [("removed", CARD)]
    accept(skill, since="main")
    accept(skill)
    assert edits(skill) == []


@pytest.mark.parametrize("first_run", [(), ("--frozen",)])
def test_a_hand_written_suite_knows_its_version_in_a_fresh_clone(skill, tmp_path, first_run):
    assert cli("run", skill, "--mock", *first_run).code == 0
    edit(skill, "Greet", "Never greet")
    commit()
    git("clone", "-q", ".", tmp_path / "clone")
    assert edits(tmp_path / "clone/skills/desk", None, frozen=True) == [
        ("changed", "Never greet the member by name.")
    ]


def deleted(skill, since=None):
    options = Options(since=since)
    loaded = load_skill(skill, options)
    return [(one.what, one.unit, one.reason) for one in list_not_run(loaded, options, len(loaded.cases))]


@pytest.mark.parametrize(("since", "label"), [("HEAD", "HEAD"), (None, "the last accept")])
def test_deleted_cases_and_assertions_are_named(skill, since, label):
    both = wants("21 days") | {"assertions": [*wants("21 days")["assertions"], *wants("name")["assertions"]]}
    save_suite(skill, {"evals": [both, wants("renewal", 2), wants("form", 3)]})
    cli("run", skill, "--mock")
    cli("accept", skill)
    commit()
    assert deleted(skill, since) == []
    save_suite(skill, {"evals": [wants("21 days"), wants("form", 3) | {"id": "renamed"}]})
    assert deleted(skill, since) == [
        ("case 2", "case", f'deleted since {label}, with "Says renewal".'),
        ("case 1", "assertion", f'deleted or changed since {label}: "Says name".'),
    ]


@pytest.mark.parametrize("name", ["skills/desk/evals/evals.json", "evals/desk.json", "tests/desk/eval.json"])
def test_a_deleted_file_of_another_tools_tests_is_named(skill, name):
    tests = {"evals": [{"id": 7, "prompt": "hi", "expectations": ["Greets"]}]}
    write_tree(Path(), {name: tests})
    commit()
    write_tree(Path(), {name: json.dumps(tests, indent=1)})
    assert deleted(skill, "HEAD") == []
    Path(name).unlink()
    assert [what for what, _, _ in deleted(skill, "HEAD")] == ["case 7"]


def test_the_intent_is_the_messages_of_the_commits_that_touched_the_skill(skill):
    edit(skill, RENEW, "Read ../../shared.md.")
    Path("shared.md").write_text(RENEW)
    commit(
        "Share the rule\n\nRenewals: as before\n\nSigned-off-by: T <t@example.org>\nCo-Authored-By: U <u@example.org>"
    )
    Path("other.md").write_text("Other.")
    save_suite(skill, {"evals": []})
    commit("Touch only tests and other files")
    on_main(lambda: (skill / "form.png").write_bytes(b"\0two"))
    git("merge", "-q", "--no-edit", "main")
    skill.rename(skill.with_name("loans"))
    commit("Rename it")
    Path("shared.md").write_text(CARD)
    commit("Charge for cards")
    assert read_intent(read_skill(skill.with_name("loans")), "main") == (
        "Share the rule\n\nRenewals: as before\n\nRename it\n\nCharge for cards"
    )
