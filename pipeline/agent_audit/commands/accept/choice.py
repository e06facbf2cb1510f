"""Say which changes and failures `accept` takes. It takes nothing that its user was not shown."""

from collections.abc import Collection, Sequence
from dataclasses import dataclass
from functools import cached_property

from agent_audit.audit.load import LoadedSkill
from agent_audit.changes.find import Edit
from agent_audit.changes.listing import list_edits
from agent_audit.errors import AuditError
from agent_audit.records.change import Change
from agent_audit.records.edit import EditResult
from agent_audit.records.result import AssertionResult, CaseResult
from agent_audit.records.run import Run
from agent_audit.store.runs import list_finished
from agent_audit.store.saved_runs import load_run
from agent_audit.text.phrases import shorten


@dataclass(frozen=True)
class WhatToAccept:
    """With no `names`, all is taken that can be. `shown` is the last run, of whatever version.

    `reviewed` holds the stored cases' results, if the skill has been run as it is now.
    """

    listed: dict[Edit, EditResult]
    changes: Sequence[Change]
    names: Collection[str]
    shown: Run | None
    reviewed: Sequence[CaseResult]

    def list_edits_of(self, change: Change) -> list[Edit]:
        return [self._by_id[name] for name in change.edits]

    @cached_property
    def _by_id(self) -> dict[str, Edit]:
        return {one.id: edit for edit, one in self.listed.items()}

    @cached_property
    def named(self) -> list[Change]:
        """A change's own id names it alone. Any other id names each change of that edit or claim."""
        others = set(self.names).difference(change.id for change in self.changes)
        return [
            change
            for change in self.changes
            if change.edits and (self.takes(change.id) or others & {*change.edits, *change.claims})
        ]

    @cached_property
    def taken(self) -> list[Change]:
        return [change for change in self.named if not self.why_not(change)]

    def why_not(self, change: Change) -> str | None:
        if change.finding == "errored":
            return "its test did not run"
        seen = self.shown.summary.changes if self.shown else ()
        if change.finding == "side-effect" and not any(one.fails and one.id == change.id for one in seen):
            return "it has a side effect that no earlier run showed. To take that too, accept again"
        return None

    def takes(self, name: str | None) -> bool:
        return not self.names or name in self.names

    def takes_claim(self, name: str | None) -> bool:
        """Not while a change of its words is left."""
        owners = [change for change in self.changes if name in change.claims and change.finding != "accepted"]
        return any(change in self.taken for change in owners) if owners else self.takes(name)

    @cached_property
    def outdated(self) -> set[str]:
        return {one.key for result in self.reviewed for one in result.assertions if one.outdated}

    def takes_outdated(self, claim: str | None) -> bool:
        """Whether the assertions of an unedited rule are to follow the new words of the rest."""
        meant = [change for change in self.changes if change.meant]
        return self.takes(claim) or (bool(meant) and all(change in self.taken for change in meant))

    def takes_failure(self, result: CaseResult, failed: AssertionResult) -> bool:
        """Taking a change also takes what it did to other rules, and leaving it leaves that."""
        claim = result.case.claim_of(failed.assertion)
        causes = [
            change
            for change in self.changes
            if claim in (change.id, *change.claims)
            or (result.case.id in change.cases and (claim is None or claim in change.broke_claims))
        ]
        if causes:
            return any(change in self.taken for change in causes)
        return self.takes(claim) and (failed.outcome == "flaky" or failed.key in self._shown_failures)

    @cached_property
    def _shown_failures(self) -> set[str]:
        results = self.shown.cases if self.shown else ()
        return {
            one.key for result in results for one in result.assertions if one.outcome in ("failed", "flaky")
        }


def find_last_run(loaded: LoadedSkill) -> Run | None:
    return next(map(load_run, list_finished(loaded.paths.runs)), None)


def recall_since(loaded: LoadedSkill) -> str | None:
    """The ref that the last run compared with, if that run was of the skill as it is."""
    run = find_last_run(loaded)
    return (
        (run.flags or {}).get("--since", (None,))[0]
        if run and run.skill.digest == loaded.skill.digest
        else None
    )


def list_all_edits(loaded: LoadedSkill) -> dict[Edit, EditResult]:
    if loaded.changes is None:
        return {}
    return dict(zip(loaded.changes.edits, list_edits(loaded.changes, loaded.suite.claims), strict=True))


def recall_changes(
    run: Run | None, loaded: LoadedSkill, listed: dict[Edit, EditResult]
) -> Sequence[Change] | None:
    """The run's changes, if they are of these very edits."""
    if run is None or run.skill.digest != loaded.skill.digest:
        return None
    then, now = (
        {(one.id, one.file, one.was, one.now) for one in side}
        for side in (run.summary.edits, listed.values())
    )
    return run.summary.changes if then == now else None


def check_names(names: Collection[str], loaded: LoadedSkill, listed: dict[Edit, EditResult]) -> None:
    known = [*(one.id for one in listed.values()), *(claim.id for claim in loaded.suite.claims)]
    if unknown := sorted(set(names).difference(known)):
        have = shorten(", ".join(dict.fromkeys(known)), 300) or "none"
        raise AuditError(f"--claim {unknown[0]}: no change or rule has that id. The ids are: {have}.")


def describe_change(change: Change) -> str:
    return f"{change.id}: {change.title}" + (f" ({change.place})" if change.place else "")
