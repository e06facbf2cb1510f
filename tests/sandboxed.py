"""Builders for tests of what a trial leaves behind."""

import json
import os
import zipfile
from dataclasses import replace
from importlib.metadata import distribution
from pathlib import Path

from agent_audit.records.call import Provisions
from agent_audit.records.trial import Answer
from agent_audit.sandbox.bubblewrap import find_sandbox
from agent_audit.sandbox.end_state import collect_workspace
from agent_audit.sandbox.trial_folder import TrialFolder
from agent_audit.sandbox.workspace import prepare_workspace
from agent_trials import KEY, MODEL, make_job, play, read_skill
from harness import cli, scripted
from loopback import text


async def leave_behind(run: Path, script="", *, given=None, scripts=None, **case):
    """The answer and the job of a trial in which `script` stands for the agent. It finds `given` in /opt/given."""
    sandbox = find_sandbox(os.environ, (), "SKILL_DIR")
    job = replace(make_job(**case), provisions=Provisions(True, (), run, scripts))
    with TrialFolder() as folder:
        before = await prepare_workspace(folder, job, sandbox, os.defpath)
        shown = {"/opt/given": given} if given else {}
        code, output = await sandbox.run(folder, ["/bin/bash", "-ec", script], 1000, shown=shown)
        assert code == 0, output
        return await collect_workspace(Answer(output="Done."), folder, before, job, sandbox), job


def make_index(folder: Path, *names: str) -> dict[str, str]:
    """Pack installed packages as wheels. Returns the variables that make uv look there and nowhere else."""
    folder.mkdir(exist_ok=True)
    for name in names:
        found = distribution(name)
        with zipfile.ZipFile(folder / f"{name}-{found.version}-py3-none-any.whl", "w") as wheel:
            for file in found.files:
                if file.suffix != ".pyc" and ".." not in file.parts:
                    wheel.write(file.locate(), file.as_posix())
    return {"UV_FIND_LINKS": str(folder), "UV_OFFLINE": "1", "UV_NO_CONFIG": "1"}


def acting(*moves, helpers=None):
    """A responder whose agent makes these moves with the skill, and does nothing without it."""
    helpers = helpers or scripted()

    def respond(body):
        if not body.get("tools"):
            return helpers(body)
        told = "skill/SKILL.md" in json.dumps(body["messages"])
        return play(read_skill, *moves)(body) if told else text("I would rather not.")

    return respond


def run_agent(skill, server, *flags, env=None):
    flags = ("--model", f"anthropic:{MODEL}", "--base-url", server.url, "--json", *flags)
    return cli("run", skill, *flags, env={"ANTHROPIC_API_KEY": KEY, **(env or {})})


def outcomes(result, case=0):
    return {one["text"]: (one["outcome"], one["evidence"]) for one in result.evals[case]["assertions"]}


def command(text, value):
    return {"text": text, "check": {"kind": "command", "value": value}}
