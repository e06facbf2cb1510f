"""`run.json`: all of one audit, enough to report or grade it again."""

from collections.abc import Sequence
from dataclasses import replace
from datetime import datetime
from typing import Literal

from agent_audit.records.call import Profile
from agent_audit.records.record import Record
from agent_audit.records.result import CaseResult
from agent_audit.records.skill import Finding, Skill, SkillFile
from agent_audit.records.summary import Summary


class Snapshot(Record):
    """The skill as it was audited. `main` is the key in `texts` of its main file."""

    name: str
    description: str
    digest: str
    main: str
    texts: dict[str, str]

    def restore(self, today: Skill) -> Skill:
        """That version, in today's place. Binary files are not saved, so they are today's."""
        if today.digest == self.digest:
            return today
        files = [SkillFile(path, text.encode(), text) for path, text in self.texts.items()]
        files.sort(key=lambda file: file.path != self.main)
        return replace(today, files=(*files, *(file for file in today.files if file.text is None)))


class Run(Record):
    format: Literal[1] = 1
    number: int
    started_at: datetime
    skill: Snapshot
    suite_path: str
    suite_digest: str
    target: Profile
    findings: tuple[Finding, ...] = ()
    cases: Sequence[CaseResult] = ()
    summary: Summary
