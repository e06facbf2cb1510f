"""Say which edits `accept` takes, and what it would do with them."""

from collections.abc import Collection, Iterator, Sequence
from dataclasses import dataclass

from agent_audit.audit.load import LoadedSkill
from agent_audit.changes.find import Edit
from agent_audit.changes.listing import list_edits
from agent_audit.errors import AuditError
from agent_audit.records.edit import EditResult
from agent_audit.records.result import AssertionResult, CaseResult
from agent_audit.records.run import Run
from agent_audit.report.plain import near
from agent_audit.store.edit_tests import load_edit_tests
from agent_audit.store.paths import RUN_FILE
from agent_audit.store.runs import list_finished, peek_record
from agent_audit.text.phrases import shorten


@dataclass(frozen=True)
class Choice:
    """`edits` holds every edit with its outcome. With no `names`, all are taken."""

    edits: dict[Edit, EditResult]
    names: Collection[str]

    @property
    def taken(self) -> dict[Edit, EditResult]:
        return {edit: one for edit, one in self.edits.items() if any(map(self.takes, (one.id, *one.claims)))}

    def takes(self, name: str | None) -> bool:
        return not self.names or name in self.names

    def takes_claim(self, name: str | None) -> bool:
        return self.takes(name) or any(name in (one.id, *one.claims) for one in self.taken.values())

    def takes_failure(self, result: CaseResult, failed: AssertionResult) -> bool:
        """Taking an edit also takes what it did to other rules."""
        claim = result.case.claim_of(failed.assertion)
        return self.takes_claim(claim) or any(
            result.case.id in one.cases and (claim is None or claim in one.broke_claims)
            for one in self.taken.values()
        )


def find_current_run(loaded: LoadedSkill) -> Run | None:
    """The last run, if it was of the skill as it is now."""
    run = next((peek_record(folder / RUN_FILE, Run) for folder in list_finished(loaded.paths.runs)), None)
    return run if run and run.skill.digest == loaded.skill.digest else None


def choose_edits(loaded: LoadedSkill, names: Collection[str], outcomes: Sequence[EditResult]) -> Choice:
    listed = list_edits(loaded.changes, loaded.suite.claims) if loaded.changes else ()
    known = [*(one.id for one in listed), *(claim.id for claim in loaded.suite.claims)]
    if unknown := sorted(set(names).difference(known)):
        have = shorten(", ".join(dict.fromkeys(known)), 300) or "none"
        raise AuditError(f"--claim {unknown[0]}: no edit or claim has that id. The ids are: {have}.")
    tested = {(one.file, one.kind, one.was, one.now): one for one in outcomes}
    results = (tested.get((one.file, one.kind, one.was, one.now), one) for one in listed)
    return Choice(dict(zip(loaded.changes.edits if loaded.changes else (), results, strict=True)), names)


def describe_edit(edit: EditResult) -> str:
    place, words = f"({edit.file}:{edit.line})", shorten(edit.now or "", 160)
    said = {"added": f'is new: "{words}"', "changed": f'now reads "{words}"', "moved": "has moved"}
    return f"{edit.id} {said.get(edit.kind, 'is gone from the skill')} {place}"


def preview(loaded: LoadedSkill, names: Collection[str]) -> Iterator[str]:
    """What `accept` would change, going by the last run. No model is called."""
    run = find_current_run(loaded)
    choice, tests = (
        choose_edits(loaded, names, run.summary.edits if run else ()),
        load_edit_tests(loaded.paths.runs),
    )
    graded = [(result, one) for result in (run.cases if run else ()) for one in result.assertions]
    rewritten = set()
    for edit, outcome in choice.taken.items():
        yield describe_edit(outcome)
        for result, one in graded:
            if result.case.claim_of(one.assertion) not in outcome.claims:
                continue
            fate = "removed" if edit.new is None else "rewritten" if one.outcome == "failed" else "kept"
            if not one.assertion.untouched:
                fate = "kept, since a person wrote it"
            elif fate != "kept":
                rewritten.add(one.key)
            yield f"  case {result.case.id}: would be {fate}: {one.assertion.text}"
        if (test := tests.get(edit.key)) and test.is_rule and test.case:
            yield f"  its test would join the suite: {shorten(test.case.prompt, 120)}"
    for result, one in graded:
        if one.accepted or one.key in rewritten or not choice.takes_failure(result, one):
            continue
        if one.outcome == "failed":
            yield f"case {result.case.id}: this failure would be accepted: {one.assertion.text}"
        elif one.outcome == "flaky" and one.dropped is None:
            yield f"case {result.case.id}: this would be accepted, though it is flaky: {one.assertion.text}"
    if left := [one.id for edit, one in choice.edits.items() if edit not in choice.taken]:
        yield f"Left as they are: {shorten(', '.join(left), 300)}"
    if run is None:
        yield "No run is of the skill as it is now, so its cases would be run first."
    yield f"The suite, the skill's text and its results would be saved in {near(loaded.paths.accepted.parent)}."
    yield "Nothing was changed."
