"""Every claim of the skill by its file, and the files that have none."""

from collections.abc import Sequence
from dataclasses import dataclass

from agent_audit.records.result import ClaimResult
from agent_audit.records.run import Run
from agent_audit.records.status import Status
from agent_audit.report.status import count_claims


@dataclass(frozen=True)
class FileRules:
    """Each claim comes with its number on the page. With no `file`, their words are no longer in the skill."""

    file: str | None
    claims: Sequence[tuple[int, ClaimResult]]

    @property
    def counts(self) -> list[tuple[Status, int]]:
        return count_claims(claim for _, claim in self.claims)


def group_rules(run: Run) -> list[FileRules]:
    """The main file comes first. A file that has no claim gets an empty group."""
    texts = run.skill.texts
    groups: dict[str | None, list[tuple[int, ClaimResult]]] = {
        file: [] for file in (run.skill.main, *sorted(texts))
    }
    for number, claim in sorted(enumerate(run.summary.claims), key=lambda pair: pair[1].line or 0):
        groups.setdefault(claim.file if claim.file in texts and claim.end_line else None, []).append(
            (number, claim)
        )
    return [FileRules(file, claims) for file, claims in groups.items()]
