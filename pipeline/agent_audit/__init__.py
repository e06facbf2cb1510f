"""Audit an Agent Skill or an agent prompt. Only the names in `__all__` are public."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

from agent_audit.errors import AuditError

if TYPE_CHECKING:
    from agent_audit.api import run, run_async
    from agent_audit.records.options import Options
    from agent_audit.records.summary import Summary

__all__ = ["AuditError", "Options", "Summary", "run", "run_async"]
# Loaded on first use, so that `agent-audit --help` does not pay for the pipeline.
_HOMES = {"run": "api", "run_async": "api", "Options": "records.options", "Summary": "records.summary"}

if not TYPE_CHECKING:

    def __getattr__(name: str) -> Any:
        if name not in _HOMES:
            raise AttributeError(f"module 'agent_audit' has no attribute {name!r}")
        return getattr(import_module(f"agent_audit.{_HOMES[name]}"), name)
