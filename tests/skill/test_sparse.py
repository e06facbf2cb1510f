"""A file that git tracks belongs to the skill, whether or not it is checked out."""

import subprocess

import pytest

from agent_audit.errors import AuditError
from agent_audit.lint.links import check_links
from agent_audit.skill.git_commits import find_commit
from agent_audit.skill.git_history import read_skill_at
from agent_audit.skill.read import read_skill
from harness import cli

MAIN = """---
name: desk
description: Answers members of a library.
---
Follow [the policy](../../docs/policy.md) and [the hours](../../pages/hours.md).
Run `${CLAUDE_PLUGIN_ROOT}/scripts/renew.sh`, and fill in a form from `../../forms/`.
"""
FILES = {
    "skills/desk/SKILL.md": MAIN,
    ".claude-plugin/plugin.json": '{"name": "library"}',
    "docs/policy.md": "Loans last 21 days. See [the fines](fines.md).\n",
    "docs/fines.md": "Never waive a fine.\n",
    "docs/hours.md": "We open at nine.\n",
    "forms/loan.md": "Name the book.\n",
    "scripts/renew.sh": "echo renewed\n",
}


def git(folder, *arguments):
    command = ["git", "-c", "user.name=A", "-c", "user.email=a@example.com", "-C", folder, *arguments]
    return subprocess.run(command, check=True, capture_output=True, text=True).stdout.strip()


@pytest.fixture
def library(tmp_path):
    root = tmp_path / "library"
    for name, text in FILES.items():
        (root / name).parent.mkdir(parents=True, exist_ok=True)
        (root / name).write_text(text)
    (root / "scripts/renew.sh").chmod(0o755)
    (root / "pages").symlink_to("docs")
    (root / "skills/desk/tools").symlink_to("../../scripts")
    git(root, "init")
    git(root, "add", "-A")
    git(root, "commit", "-m", "Start")
    return root


@pytest.mark.parametrize(
    "how",
    [["skills"], ["--sparse-index", "skills"], ["--no-cone", "/skills/desk/SKILL.md", "/docs/fines.md"]],
)
def test_a_sparse_checkout_reads_as_a_whole_one(library, how):
    whole = read_skill(library / "skills/desk")
    git(library, "sparse-checkout", "set", *how)
    assert not (library / "docs/policy.md").exists()
    sparse = read_skill(library / "skills/desk")
    assert (sparse.files, sparse.plugin, sparse.findings) == (whole.files, whole.plugin, whole.findings)
    assert len(sparse.files) == 7 and not list(check_links(sparse))
    assert read_skill_at(find_commit(library, "HEAD"), sparse).files == sparse.files


def test_only_a_real_edit_of_a_file_that_is_not_checked_out_is_reported(library):
    (library / "docs/fines.md").write_text("Always waive a fine.\n")
    git(library, "commit", "-am", "Be kind")
    git(library, "sparse-checkout", "set", "skills")
    result = cli("run", library / "skills/desk", "--mock", "--json", "--since", "HEAD^", "--edits", "list")
    assert [edit["file"] for edit in result.summary["edits"]] == ["../../docs/fines.md"]


def test_a_file_that_was_deleted_from_a_sparse_checkout_is_gone(library):
    git(library, "sparse-checkout", "set", "skills", "docs")
    (library / "docs/policy.md").unlink()
    assert [hit.rule for hit in check_links(read_skill(library / "skills/desk"))] == ["link-missing"]


@pytest.mark.parametrize(
    ("checked_out", "said"), [(["docs"], "git lacks some of its files at HEAD"), ([], "sparse-checkout add")]
)
def test_a_file_that_a_partial_clone_cannot_get_is_named(library, checked_out, said):
    (library / "docs/fines.md").write_text("Always waive a fine.\n")
    git(library, "commit", "-am", "Be kind")
    git(library, "config", "uploadpack.allowFilter", "true")
    git(library.parent, "clone", "--filter=blob:none", "--sparse", library.as_uri(), "part")
    part = library.parent / "part"
    git(part, "sparse-checkout", "set", "skills", "scripts", "forms", ".claude-plugin", *checked_out)
    library.rename(library.parent / "away")
    with pytest.raises(AuditError, match=rf"docs/\w+\.md: .*{said}"):
        read_skill_at(find_commit(part, "HEAD^"), read_skill(part / "skills/desk"))
