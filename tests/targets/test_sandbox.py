"""The sandbox on its own, with no agent program."""

import os

import pytest

from agent_audit.sandbox.bubblewrap import find_sandbox
from agent_audit.sandbox.trial_folder import TrialFolder
from agent_audit.sandbox.workspace import prepare_workspace
from agent_audit.sandbox.written import collect_written
from agent_trials import make_job, make_skill, needs_sandbox


@needs_sandbox
@pytest.mark.anyio
async def test_a_folder_can_be_used_again_after_its_processes_have_ended():
    sandbox = find_sandbox(os.environ, (), "SKILL_DIR")
    with TrialFolder() as folder:
        job = make_job(make_skill(), setup="echo made > input")
        before = await prepare_workspace(folder, job, sandbox, os.defpath)
        folder.end_processes()
        script = 'sleep 0.2; cp input copy; ls "$SKILL_DIR"; exit 3'
        assert await sandbox.run(folder, ["/bin/sh", "-c", script], tail_bytes=100) == (3, "SKILL.md\n")
        assert (await collect_written(folder.work, before, None, sandbox)).files == {"copy": "made\n"}
