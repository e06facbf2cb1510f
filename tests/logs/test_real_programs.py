"""The readers, on logs that the real Claude Code and Codex write in a scratch home."""

import os
import shutil
import subprocess
from pathlib import Path

import claude_agent_sdk
import pytest

from agent_audit.logs.conversation import read_conversation
from agent_audit.logs.files import find_logs
from agent_audit.logs.versions import find_shared
from agent_audit.records.suite import Claim
from agent_audit.skill.locate import locate_claims
from agent_audit.skill.read import read_skill
from agent_programs import KEY, PROGRAMS, ModelServer, in_turn
from harness import edit, write_skill
from loopback import saying, text, tool

BODY = "Write a note on $ARGUMENTS today.\n\n- Mention apples.\n- Mention pears."
CODEX_SETTINGS = """
model = "gpt-5.5"
model_provider = "loopback"
approval_policy = "never"
sandbox_mode = "danger-full-access"
check_for_update_on_startup = false
analytics.enabled = false
web_search = "disabled"
skills.bundled.enabled = false
features = {{ apps = false, plugins = false, enable_request_compression = false, shell_snapshot = false }}
model_providers.loopback = {{ name = "loopback", base_url = "{url}", wire_api = "responses", env_key = "KEY" }}
"""


def start(home, command, **environ):
    environ |= {"PATH": os.environ["PATH"], "HOME": str(home)}
    (work := home / "work").mkdir(exist_ok=True)
    subprocess.run(
        command, cwd=work, env=environ, stdin=subprocess.DEVNULL, capture_output=True, timeout=120, check=True
    )


def talk_to_claude(home, moves):
    skill = write_skill(home / ".claude" / "skills", BODY)
    program = Path(claude_agent_sdk.__file__).parent / "_bundled" / "claude"
    with ModelServer(in_turn(tool("Skill", skill="notes", args="figs"), *moves)) as server:
        for said in (["Write a note"], ["--continue", "The red ones"], ["/notes plums"], ["Hello"]):
            start(
                home,
                [program, "-p", *said, "--allowedTools", "Bash,Skill"],
                ANTHROPIC_BASE_URL=server.url,
                ANTHROPIC_API_KEY=KEY,
                CLAUDE_CODE_DISABLE_NONESSENTIAL_TRAFFIC="1",
            )
    return skill, home / ".claude" / "projects", "/notes plums"


def talk_to_codex(home, moves):
    skill = write_skill(home / ".codex" / "skills", BODY)
    with ModelServer(in_turn(PROGRAMS["codex"].read(skill / "SKILL.md"), *moves)) as server:
        (home / ".codex" / "config.toml").write_text(CODEX_SETTINGS.format(url=server.openai_url))
        for said in (["Write a note"], ["resume", "--last", "The red ones"], ["$notes plums"], ["Hello"]):
            start(home, ["codex", "exec", "--skip-git-repo-check", *said], KEY=KEY)
    return skill, home / ".codex" / "sessions", "$notes plums"


@pytest.mark.parametrize(
    ("runner", "talk"),
    [
        ("agent", talk_to_claude),
        pytest.param(
            "codex",
            talk_to_codex,
            marks=pytest.mark.skipif(
                not shutil.which("codex"), reason="codex is not installed: `make agents`"
            ),
        ),
    ],
)
def test_a_real_log_is_read(scratch_home, runner, talk):
    shell = PROGRAMS[runner].shell("echo $HOME/orchard; exit 3")
    folder, logs, command = talk(
        scratch_home, [saying("Looking.", shell), text("Which?"), text("Red apples.")]
    )
    edit(folder, "pears", "quinces")
    skill = read_skill(folder)
    found = [read_conversation(log, skill, whole=True) for log in find_logs(logs)]
    by_request = {one.steps[0].text: one for one in found}
    loaded = {request: one.loaded for request, one in by_request.items()}
    assert loaded == {"Write a note": True, command: True, "Hello": False}
    assert not any(one.torn for one in found)

    steps = [(one.kind, one.text.strip(), one.exit_code) for one in by_request["Write a note"].steps]
    assert steps[-5:] == [
        ("assistant", "Looking.", 0),
        ("call", "~/orchard", 3),
        ("assistant", "Which?", 0),
        ("user", "The red ones", 0),
        ("assistant", "Red apples.", 0),
    ]
    assert "Mention" not in by_request["Write a note"].show()
    quotes = ["Write a note on $ARGUMENTS today.", "Mention apples.", "Mention quinces."]
    claims = locate_claims(skill, [Claim(id=quote, quote=quote) for quote in quotes])
    for request in ("Write a note", command):
        assert [one.claim.id for one in find_shared(skill, claims, by_request[request])] == quotes[:2]
