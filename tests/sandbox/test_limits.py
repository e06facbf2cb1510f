"""The limits on memory, processes and disk, and what every command is given."""

import os
from dataclasses import replace

import pytest

from agent_audit.sandbox.bubblewrap import find_own_python, find_sandbox, suggest_remedy
from agent_audit.sandbox.limits import Limits
from agent_audit.sandbox.trial_folder import TrialFolder
from agent_trials import bash, make_job, needs_sandbox, play, start_agent
from loopback import Server

pytestmark = [needs_sandbox, pytest.mark.anyio]
SMALL = Limits(memory_bytes=64 << 20, processes=20, disk_bytes=4 << 20)


async def run(script, limits=SMALL, **extras):
    sandbox = replace(find_sandbox(os.environ, (), "SKILL_DIR"), limits=limits)
    with TrialFolder() as folder:
        code, output = await sandbox.run(folder, ["/bin/bash", "-c", script], 2000, **extras)
        return code, output, folder.read_broken_limit()


@pytest.mark.parametrize(
    ("script", "cause"),
    [
        ("python -c 'import time; x = b\"x\" * (96 << 20); time.sleep(60)'", "64 MiB of memory"),
        ("for n in $(seq 30); do sleep 60 & done; wait", "20 processes"),
        ("sleep 1.2; for n in $(seq 30); do (sleep 60 &); done; sleep 60", "20 processes"),
        ("for to in a ~/b /tmp/c /dev/shm/d; do head -c 1200k /dev/urandom > $to; done", "4 MiB of disk"),
        ("head -c 50M /dev/urandom > one", "4 MiB of disk"),
        ("touch $(seq 1100)", "4 MiB of disk"),
    ],
)
async def test_a_command_that_passes_a_limit_is_stopped_and_the_limit_is_named(script, cause):
    assert (await run(script))[2] == cause


async def test_a_modest_command_is_left_alone_and_has_python():
    assert await run("python -c 'print(6 * 7)'; sleep 0.6; echo x > /dev/null") == (0, "42\n", None)


async def test_nothing_can_be_stored_in_dev():
    assert "Read-only" in (await run("echo x > /dev/kept"))[1]


async def test_our_own_python_can_be_brought_in(tmp_path):
    (tmp_path / "note").write_text("hello")
    python, needed = find_own_python()
    script = f"{python} -I -S -c 'import zlib; print(open(\"/opt/note\").read())'; echo $WHO"
    extras = {"read": needed, "shown": {"/opt/note": tmp_path / "note"}, "variables": {"WHO": "me"}}
    assert await run(script, **extras) == (0, "hello\nme\n", None)


async def test_the_remedy_fits_the_cause(tmp_path):
    switch = tmp_path / "apparmor_restrict_unprivileged_userns"
    assert "container" in suggest_remedy(switch)
    switch.write_text("1\n")
    assert "sysctl -w kernel.apparmor_restrict_unprivileged_userns=0" in suggest_remedy(switch)


async def test_an_agent_that_passes_a_limit_gives_a_fault_and_no_reply():
    with Server(play(bash("for n in $(seq 80); do sleep 60 & done; wait"))) as server:
        agent = await start_agent(server)
        agent._sandbox = replace(agent._sandbox, limits=Limits(processes=40))
        answer = await agent.run(make_job())
        await agent.close()
    assert (answer.output, answer.fault.kind) == (None, "limit") and "40 processes" in answer.fault.message
