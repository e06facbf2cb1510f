"""Choosing and finding an agent program, and reading Codex's commands. No program is run."""

import json
import shutil

import pytest

from agent_audit.targets.agents.headless.installation import find_installation
from agent_audit.targets.agents.headless.shell_reads import interpret
from agent_programs import KEYS
from agent_trials import needs_sandbox
from harness import cli, wants, write_skill


def install(folder, name, package, **manifest):
    """A stand-in for an npm package, which is found and never run."""
    root = folder / "node_modules" / package
    root.mkdir(parents=True)
    (root / "package.json").write_text(json.dumps({"name": package, "version": "1.2.3", **manifest}))
    (root / name).write_bytes(b"\x7fELF")
    (root / name).chmod(0o755)
    (folder / name).symlink_to(root / name)
    return root


def test_a_package_is_shown_with_its_dependencies_and_without_its_neighbours(tmp_path):
    root = install(tmp_path, "codex", "@openai/codex", optionalDependencies={"native": "1", "absent": "1"})
    native, _ = install(tmp_path, "native", "native"), install(tmp_path, "skill", "a-skill")
    found = find_installation("codex", "@openai/codex", {"PATH": str(tmp_path)})
    assert (found.needed, found.version) == ((root, native), "1.2.3")


@pytest.mark.parametrize(
    ("runner", "model", "words"),
    [
        ("codex", "openai:m", "`npm install -g @openai/codex`"),
        ("gemini", "gemini:m", "is a wrapper script"),
        ("opencode", "anthropic:m", "works only in a sandbox, and bubblewrap"),
        (
            "codex",
            "gemini:m",
            "needs --model openai:MODEL, not gemini:m. For that model, use --runner gemini or",
        ),
        ("opencode", "mock", "use --runner chat."),
    ],
)
def test_a_runner_that_cannot_work_names_the_remedy(tmp_path, runner, model, words):
    skill = write_skill(tmp_path, "Say ok.", evals=[wants("ok")])
    (programs := tmp_path / "programs").mkdir()
    install(programs, "opencode", "opencode-ai")
    (programs / "gemini").write_text("#!/bin/sh\n")
    (programs / "gemini").chmod(0o755)
    result = cli("run", skill, "--runner", runner, "--model", model, env=KEYS | {"PATH": str(programs)})
    assert (result.code, words in " ".join(result.err.split())) == (2, True)


@needs_sandbox
def test_opencode_is_not_started_without_ripgrep(tmp_path, monkeypatch):
    skill = write_skill(tmp_path, "Say ok.", evals=[wants("ok")])
    install(tmp_path, "opencode", "opencode-ai")
    (tmp_path / "bwrap").symlink_to(shutil.which("bwrap"))
    monkeypatch.setattr("agent_audit.sandbox.bubblewrap.SYSTEM_PATH", str(tmp_path))
    result = cli(
        "run",
        skill,
        "--runner",
        "opencode",
        "--model",
        "anthropic:m",
        "--dry-run",
        env=KEYS | {"PATH": str(tmp_path)},
    )
    assert (result.code, "apt install ripgrep" in " ".join(result.err.split())) == (2, True)


@needs_sandbox
def test_a_check_on_subagents_is_not_testable_where_there_are_none(tmp_path):
    case = {"prompt": "Go.", "assertions": [{"check": {"kind": "tool_used", "value": "Agent"}}]}
    skill = write_skill(tmp_path, "Delegate.", evals=[case])
    (programs := tmp_path / "programs").mkdir()
    install(programs, "codex", "@openai/codex")
    (programs / "bwrap").symlink_to(shutil.which("bwrap"))
    flags = ("--runner", "codex", "--model", "openai:m", "--base-url", "http://127.0.0.1:9/v1", "--json")
    result = cli("run", skill, *flags, env={"PATH": str(programs)})
    assert (result.code, "checks the tool Agent" in result.out, result.summary["calls"]) == (3, True, {})


@pytest.mark.parametrize(
    ("script", "calls", "only_reads"),
    [
        ("cat 'a b' && sed -n '1,9p' c\nhead -n 5 d", ["Read a b", "Read c", "Read d"], True),
        ("nl -ba a | sed -n '1,5p'", ["Read a"], True),
        ("cat a; rm a", ["Read a"], False),
        ("rg -n -g '*.py' TODO src", ["Grep TODO"], False),
        ("rg --files", ["Glob --files"], False),
        ("sed -i s/a/b/ c", [], False),
        ("cat a > b", [], False),
        ("cat a | sh", [], False),
        ("python3 - <<E\ncat a\nE", [], False),
        ("cat 'a", [], False),
    ],
)
def test_a_command_that_reads_or_searches_is_recognised(script, calls, only_reads):
    meanings, only = interpret(script)
    assert ([f"{name} {next(iter(given.values()))}" for name, given in meanings], only) == (calls, only_reads)
