import pytest

from harness import cli, wants, write_skill
from loopback import Server, text


@pytest.fixture
def skill(tmp_path, monkeypatch):
    (tmp_path / ".git").mkdir()
    monkeypatch.chdir(tmp_path)
    return write_skill(tmp_path, "Say ok.", evals=[wants("ok")])


@pytest.mark.parametrize(
    ("name", "table"), [("agent-audit.toml", ""), ("pyproject.toml", "[tool.agent-audit]\n")]
)
def test_settings_are_defaults_that_flags_override(skill, name, table):
    with Server(text("ok")) as server:
        (skill.parent / name).write_text(
            f'{table}model = "openai:m"\nbase-url = "{server.openai_url}"\nrepeat = 2'
        )
        assert cli("run", skill, "--json").summary["calls"] == {"trial": 4}
        assert cli("run", skill, "--json", "--repeat", 1).summary["calls"] == {"trial": 1}
        assert cli("run", skill, "--json", "--model", "mock").summary["model"] == "mock"


def test_a_skills_own_settings_cannot_choose_an_endpoint(skill, monkeypatch):
    with Server(text("ok")) as theirs, Server(text("ok")) as ours:
        (skill / "agent-audit.toml").write_text(
            f'base-url = "{theirs.openai_url}"\ntargets = "t.json"\nrepeat = 2'
        )
        monkeypatch.chdir(skill)
        result = cli("run", ".", "--model", "openai:m", env={"OPENAI_BASE_URL": ours.openai_url})
    assert (len(theirs.requests), len(ours.requests)) == (0, 4)
    assert "base-url is ignored" in result.err and "targets is ignored" in result.err


@pytest.mark.parametrize(
    ("content", "mentions"),
    [
        ("juge = 'mock'", "Did you mean judge"),
        ("repeat = '2'", "whole number"),
        ("mode = 'x'", "flash"),
        ("a =", ":1"),
    ],
)
def test_a_bad_setting_is_named(skill, content, mentions):
    (skill.parent / "agent-audit.toml").write_text(content)
    result = cli("run", skill, "--mock")
    assert result.code == 2 and "agent-audit.toml" in result.err and mentions in result.err


@pytest.mark.parametrize("command", ["run", "accept", "fix", "trim"])
def test_mock_sets_aside_the_files_models_in_every_command(skill, command):
    with Server(text("ok")) as server:
        (skill.parent / "agent-audit.toml").write_text(
            f'model = "openai:m"\njudge = "openai:j"\nbase-url = "{server.openai_url}"'
        )
        cli("run", skill, "--mock")
        assert cli(command, skill, "--mock").code == cli(command, skill, "--model", "mock").code
        assert not server.requests
    assert "name different models" in cli(command, skill, "--mock", "--model", "local").err
