"""The Python API."""

import os
from pathlib import Path

import anyio

from agent_audit.audit.load import prepare
from agent_audit.audit.services import open_services
from agent_audit.commands.run import audit_all, is_comparison
from agent_audit.errors import AuditError
from agent_audit.records.options import Options
from agent_audit.records.progress import Silent
from agent_audit.records.summary import Summary
from agent_audit.report.published import publish


def run(path: str | os.PathLike[str], options: Options | None = None) -> Summary:
    """Audit one skill or agent file, as `agent-audit run` does. Bad input raises `AuditError`."""
    return anyio.run(run_async, path, options)


async def run_async(path: str | os.PathLike[str], options: Options | None = None) -> Summary:
    """`run`, for code that is already in an event loop."""
    options = options or Options()
    if is_comparison(Path(path), options):
        from agent_audit.commands.compare.setup import open_comparison

        async with open_comparison(Path(path), options, Silent(), os.environ) as setup:
            return await setup.run()
    loaded = prepare(Path(path), options)
    async with open_services(options, [loaded], Silent(), os.environ) as services:
        (outcome,) = await audit_all(services, [loaded])
    if isinstance(outcome, AuditError):
        raise outcome
    return publish(outcome)
