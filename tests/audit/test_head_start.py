"""What only the end of an audit needs is loaded while the model is awaited, and not before the first call."""

import subprocess
import sys

import anyio
import pytest

from agent_audit.audit.head_start import prepare_to_finish
from agent_audit.concurrency import with_spare_time


def test_no_report_is_loaded_before_the_first_call():
    code = "import sys, agent_audit.cli.audits; print(*sys.modules)"
    loaded = set(subprocess.check_output([sys.executable, "-c", code], text=True).split())
    late = {"audit.record", "report.html", "report.terminal", "lint.rules", "generate.selection"}
    assert "agent_audit.audit.run" in loaded and not loaded & {f"agent_audit.{name}" for name in late}
    assert not loaded & {"anthropic", "httpx2", "markdown_it", "rich"}


@pytest.mark.anyio
async def test_work_that_waits_leaves_time_for_every_step():
    prepared = anyio.Event()

    def steps():
        yield from prepare_to_finish()
        prepared.set()

    async def work():
        await prepared.wait()
        return "done"

    assert await with_spare_time(work, steps()) == "done"


@pytest.mark.anyio
async def test_work_that_never_waits_is_not_held_up_and_its_error_is_raised_bare():
    steps = iter(["first", "second"])

    async def work():
        raise LookupError

    with pytest.raises(LookupError):
        await with_spare_time(work, steps)
    assert list(steps) == ["first", "second"]
