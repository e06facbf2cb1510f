"""Builders for tests that run the real Claude Code binary against the loopback server."""

import json
import os
import re
import shutil
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path

import anyio
import pytest

from agent_audit.models.select import choose_models
from agent_audit.records.call import Job
from agent_audit.records.options import Options
from agent_audit.records.skill import Skill, SkillFile
from agent_audit.records.suite import Case
from agent_audit.targets.agents.claude.driver import ClaudeDriver
from agent_audit.targets.agents.runner import AgentRunner
from loopback import Body, Response, Server, text, tool

KEY = "sk-ant-loopback-canary-key"
MODEL = "claude-sonnet-5-6"
RULE = "Always sign off as Quillfeather."
PNG = b"\x89PNG\r\n\x1a\n" + bytes.fromhex(
    "0000000d4948445200000001000000010806000000"
    "1f15c4890000000d49444154789c6360606060000000050001a5f645400000000049454e44ae426082"
)

needs_sandbox = pytest.mark.skipif(not shutil.which("bwrap"), reason="bubblewrap is not installed")


def make_skill(name="notes", body=RULE, *, header="", files=None, **fields) -> Skill:
    """A skill that exists in memory only, as a mutant does."""
    head = f"---\nname: {name}\ndescription: Use for {name}.\n{header}---\n"
    texts = {"SKILL.md": f"{head}{body}\n", **(files or {})}
    content = tuple(
        SkillFile(path, t.encode(), t, executable=t.startswith("#!")) for path, t in texts.items()
    )
    fields = {"kind": "skill", "body_line": head.count("\n") + 1, **fields}
    return Skill(path=Path("absent/SKILL.md"), name=name, description=name, files=content, **fields)


def make_job(skill=None, *, prompt="Write a note.", timeout_s=60, given=None, images=(), **case) -> Job:
    return Job(Case(id=1, prompt=prompt, **case), skill, timeout_s, inputs=given or {}, images=images)


async def start_agent(
    server: Server, *, model=MODEL, environ=None, price=None, gateway=True, **options
) -> AgentRunner:
    """Without the `gateway`, Claude Code is run as it is for a cloud sign-in: outside the sandbox."""
    environ = {**os.environ, "ANTHROPIC_API_KEY": KEY, **(environ or {})}
    rates = price and (price.input_usd, price.output_usd)
    route = choose_models(
        Options(model=f"anthropic:{model}", base_url=server.url, price=rates), environ
    ).route
    driver = ClaudeDriver(route, environ)
    driver.dialect = driver.dialect if gateway else None
    agent = AgentRunner(driver, environ, **options)
    await agent.start()
    return agent


async def run_trial(respond, job: Job | None = None, **options):
    """The answer, and the server that saw the requests."""
    with Server(respond) as server:
        agent = await start_agent(server, **options)
        return await agent.run(job or make_job()), server


def trial_root(body: Body) -> Path:
    """The trial's folder, as the model learns it."""
    return Path(re.search(r"/[^\s\"]*/trial-\w+", json.dumps(body["messages"]))[0])


def read_skill(body: Body) -> Response:
    return tool("Read", file_path=f"{trial_root(body)}/skill/SKILL.md")


def bash(command: str) -> Response:
    return tool("Bash", command=command)


def play(*moves: Response | Callable[[Body], Response]) -> Callable[[Body], Response]:
    """Make each move in turn, then say "Done."."""

    def respond(body: Body) -> Response:
        taken = sum(message["role"] == "assistant" for message in body["messages"])
        move = moves[taken] if taken < len(moves) else text("Done.")
        return move(body) if callable(move) else move

    return respond


def sent(server: Server) -> str:
    """All that the model was shown."""
    return json.dumps(server.bodies)


def processes_naming(word: str) -> list[bytes]:
    found = []
    for path in Path("/proc").glob("[0-9]*/cmdline"):
        with suppress(OSError):
            if word.encode() in (line := path.read_bytes()):
                found.append(line)
    return found


async def until(condition, timeout_s=30) -> None:
    with anyio.fail_after(timeout_s):
        while not condition():
            await anyio.sleep(0.05)


def is_lingering(name: str) -> bool:
    return any(line.startswith(name.encode()) for line in processes_naming(name))
