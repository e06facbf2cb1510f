import json

import pytest
from click.testing import CliRunner

from agent_audit.cli.lint import command
from agent_audit.errors import AuditError
from agent_audit.lint.catalogue import RULES
from skill_folders import HEADER, MAIN, write_skill, write_tree


def lint(*arguments):
    return CliRunner().invoke(command, list(map(str, arguments)), catch_exceptions=False)


def test_an_unreadable_skill_is_a_finding_and_the_rest_go_on(tmp_path):
    write_tree(tmp_path, {"bad/SKILL.md": "# No header", "demo/SKILL.md": MAIN})
    result = lint(tmp_path, "--json")
    bad, sound = map(json.loads, result.stdout.splitlines())
    assert result.exit_code == 1
    assert [(each["rule"], each["severity"], each["line"]) for each in bad["findings"]] == [
        ("unreadable", "error", 1)
    ]
    assert sound == {"path": str(tmp_path / "demo/SKILL.md"), "findings": []}
    assert lint(tmp_path, "--ignore", "hooks,unreadable").exit_code == 0


def test_warnings_exit_zero_and_any_file_stands_for_its_skill(tmp_path, monkeypatch):
    write_skill(tmp_path, {"SKILL.md": HEADER, "more/a.md": MAIN, "scripts/go.py": ""})
    monkeypatch.chdir(tmp_path)
    result = lint("demo/more/a.md", "demo/scripts/go.py", "demo/SKILL.md")
    assert result.exit_code == 0
    assert result.stdout.splitlines() == [
        "demo/SKILL.md:4: warning [body-empty] There are no instructions. Write them here.",
        "1 checked; warning: 1",
    ]


def test_a_skills_text_cannot_drive_the_terminal(tmp_path):
    root = write_skill(tmp_path, {"SKILL.md": MAIN.replace("demo", '"a\\e]0;x\\a\\n::error::b"')})
    output = lint(root).stdout
    assert "a\\x1b]0;x" in output
    assert "\n::" not in output


def test_bad_usage(tmp_path):
    assert lint().exit_code == 2
    with pytest.raises(AuditError, match=r"no SKILL\.md"):
        lint(tmp_path)


def test_the_list_gives_every_rule_with_its_severity_and_meaning():
    rows = [line.split(maxsplit=2) for line in lint("--list").stdout.splitlines()]
    assert rows == [[name, rule.severity, rule.summary] for name, rule in RULES.items()]
