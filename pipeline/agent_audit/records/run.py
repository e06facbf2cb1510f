"""`run.json`: all of one audit, enough to report or grade it again."""

from collections.abc import Sequence
from datetime import datetime
from typing import Literal

from agent_audit.records.call import Profile
from agent_audit.records.record import Record
from agent_audit.records.result import CaseResult
from agent_audit.records.skill import Finding
from agent_audit.records.summary import Summary


class Snapshot(Record):
    """The skill as it was audited. `main` is the key in `texts` of its main file."""

    name: str
    description: str
    digest: str
    main: str
    texts: dict[str, str]


class Run(Record):
    """`flags` are those that a later command needs too. `config` is another tool's file that stood for PATH."""

    format: Literal[1] = 1
    number: int
    started_at: datetime
    skill: Snapshot
    suite_path: str
    target: Profile
    flags: dict[str, tuple[str, ...]] | None = None
    config: str | None = None
    findings: tuple[Finding, ...] = ()
    cases: Sequence[CaseResult] = ()
    summary: Summary
