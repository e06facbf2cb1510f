"""Set a run beside earlier results. What it found of each change and case is shown, and never decided again."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import get_args

from agent_audit.changes.find import find_changes
from agent_audit.changes.listing import list_edits
from agent_audit.exit_codes import choose_code
from agent_audit.records.change import Change
from agent_audit.records.diff import AssertionChange, CaseChange, ChangeKind, Diff, EditWithLines
from agent_audit.records.edit import Version
from agent_audit.records.last_results import LastResults
from agent_audit.records.result import AssertionResult, CaseResult, ClaimResult, Outcome
from agent_audit.records.run import Run
from agent_audit.records.skill import Skill, SkillFile
from agent_audit.records.suite import CaseId, Claim
from agent_audit.skill.versions import restore
from agent_audit.text.phrases import count_of, shorten

_WORST_FIRST = get_args(ChangeKind)
_DECIDED = ("passed", "failed", "flaky")


@dataclass(frozen=True)
class EarlierVersion:
    """A version of the skill, with what is known of its results. `outcomes` is keyed as assertions are."""

    label: str
    texts: Mapping[str, str]
    outcomes: Mapping[str, Outcome] = field(default_factory=dict)
    errored: Mapping[CaseId, str | None] = field(default_factory=dict)
    claims: Sequence[ClaimResult] = ()
    facts: Mapping[str, str] = field(default_factory=dict)
    replies: Mapping[CaseId, str | None] = field(default_factory=dict)


def earlier_from_run(run: Run, label: str) -> EarlierVersion:
    return EarlierVersion(
        label,
        run.skill.texts,
        {one.key: one.outcome for result in run.cases for one in result.assertions},
        {result.case.id: result.reason for result in run.cases if result.verdict == "errored"},
        run.summary.claims,
        _facts(run),
        {result.case.id: _reply(result) for result in run.cases},
    )


def earlier_from_standing(standing: LastResults, texts: Mapping[str, str], label: str) -> EarlierVersion:
    outcomes: dict[str, Outcome] = {
        key: "failed" if one.state != "passed" else "flaky" if one.is_flaky else "passed"
        for key, one in standing.results.items()
    }
    return EarlierVersion(label, texts, outcomes, facts={"model": standing.model, "runner": standing.runner})


def compare(earlier: EarlierVersion, run: Run, label: str, warnings: Sequence[str] = ()) -> Diff:
    """Exit code 1 is a new failure of the later run; 3 means that errors or missing results could hide one."""
    edits = list(_find_edits(earlier, run))
    cases = run.cases if earlier.facts else ()
    changes = [change for result in cases if (change := _compare_case(earlier, result, edits))]
    changed = {change.case for change in changes}
    compared = sum(_is_compared(earlier, result) for result in cases)
    unsure = not compared or any(change.kind == "errored" for change in changes)
    findings = _list_findings(edits, run)
    failed = any(one.kind == "regressed" for one in changes) or any(one.fails for one in findings)
    return Diff(
        skill=run.summary.skill,
        before=earlier.label,
        after=label,
        exit_code=choose_code(failed=failed, incomplete=unsure or any(one.blocking for one in findings)),
        compared=compared,
        still_failing=tuple(r.case.id for r in cases if r.verdict == "failed" and r.case.id not in changed),
        changes=tuple(sorted(changes, key=lambda change: _WORST_FIRST.index(change.kind))),
        edits=tuple(edits),
        findings=findings,
        mock="mock" in run.summary.labels or earlier.facts.get("model") == "mock",
        warnings=(*warnings, *_warn(earlier, run)),
    )


def _list_findings(edits: Sequence[EditWithLines], run: Run) -> tuple[Change, ...]:
    """The run's changes that lie between the two sides, and one for each edit that it did not review."""
    seen = {(one.file, one.kind, one.was, one.now) for one in run.summary.edits}
    others = [edit for edit in edits if (edit.file, edit.kind, edit.was, edit.now) not in seen]
    names = {edit.id for edit in edits if (edit.file, edit.kind, edit.was, edit.now) in seen}
    found = [one for one in run.summary.changes if names.intersection(one.edits or names)]
    found += [
        Change(
            id=edit.id,
            title=f"{edit.kind.capitalize()}: {shorten(edit.now or edit.was or edit.file, 80)}",
            kind="altered" if edit.kind == "changed" else edit.kind,
            finding="not-tried",
            reason="The later run did not try it.",
            edits=(edit.id,),
            file=edit.file,
            line=edit.line,
            was=edit.was,
            now=edit.now,
        )
        for edit in others
    ]
    return tuple(sorted(found, key=lambda one: one.rank))


def _facts(run: Run) -> dict[str, str]:
    summary = run.summary
    judged = any(g.by == "judge" for result in run.cases for one in result.assertions for g in one.grades)
    facts = {"skill": summary.skill, "model": summary.model, "runner": summary.runner}
    return facts | ({"judge": summary.judge} if judged else {})


def _warn(earlier: EarlierVersion, run: Run) -> Iterator[str]:
    for name, now in _facts(run).items():
        if (then := earlier.facts.get(name, now)) != now:
            yield f"The {name} differs: {then}, then {now}. That alone can change a result."
    keys = {one.key for result in run.cases for one in result.assertions}
    if earlier.facts and keys != earlier.outcomes.keys():
        gone, new = len(earlier.outcomes.keys() - keys), len(keys - earlier.outcomes.keys())
        yield (
            f"The suite differs: {count_of(gone, 'assertion')} only in the earlier results, and {new:,} "
            "only in the later ones. They are not compared."
        )


def _is_compared(earlier: EarlierVersion, result: CaseResult) -> bool:
    if result.verdict == "errored" or result.case.id in earlier.errored:
        return False
    return any(
        one.outcome in _DECIDED and earlier.outcomes.get(one.key) in _DECIDED for one in result.assertions
    )


def _compare_case(
    earlier: EarlierVersion, result: CaseResult, edits: Sequence[EditWithLines]
) -> CaseChange | None:
    case, reason = result.case, None
    kinds = [(_kind(earlier.outcomes.get(one.key), one), one) for one in result.assertions]
    if result.verdict == "failed":
        # A case that still fails is not fixed, whichever of its assertions now pass.
        kinds = [(found, one) for found, one in kinds if found != "fixed"]
    kind: ChangeKind | None = min(
        (found for found, _ in kinds if found), key=_WORST_FIRST.index, default=None
    )
    if result.verdict == "errored":
        kind, reason = "errored", f"no later result: {result.reason}"
    elif case.id in earlier.errored:
        kind, reason = "errored", f"no earlier result ({earlier.errored[case.id]}); now {result.verdict}"
    if kind is None:
        return None
    moved = [
        AssertionChange(
            text=one.assertion.text,
            claim=case.claim_of(one.assertion),
            before=earlier.outcomes.get(one.key),
            after=one.outcome,
            evidence=one.evidence,
        )
        for found, one in kinds
        if found and kind != "errored"
    ]
    claims = {one.claim for one in moved}
    return CaseChange(
        case=case.id,
        kind=kind,
        prompt=shorten(case.prompt, 160),
        stale=any(one.stale for one in result.assertions),
        reason=reason,
        assertions=tuple(moved),
        before=earlier.replies.get(case.id),
        after=_reply(result),
        edits=tuple(
            n for n, edit in enumerate(edits) if claims.intersection(edit.claims + edit.broke_claims)
        ),
    )


def _kind(before: Outcome | None, one: AssertionResult) -> ChangeKind | None:
    if one.outcome == "failed" and before != "failed":
        return "accepted" if one.excused else "regressed" if before in _DECIDED else "failed"
    if one.outcome == "errored" and before == "passed":
        return "errored"
    if one.outcome == "passed" and before == "failed":
        return "fixed"
    if one.outcome == "flaky" or (one.outcome == "passed" and before == "flaky"):
        return "flaky"
    return "stale" if one.stale else None


def _reply(result: CaseResult) -> str | None:
    return result.shown_trial.answer.output if result.shown_trial else None


def _find_edits(earlier: EarlierVersion, run: Run) -> Iterator[EditWithLines]:
    """The edits between the two sides, each with its outcome if the later run tested it."""
    main = run.skill.main
    place = Skill("skill", Path(run.summary.path), run.skill.name, "", (SkillFile(main, b"", ""),))
    old, new = (
        restore(Version(main=main, texts=dict(texts)), place) for texts in (earlier.texts, run.skill.texts)
    )
    changes, known = (
        find_changes(earlier.label, old, new),
        {c.id: c for c in (*run.summary.claims, *earlier.claims)},
    )
    claims = [
        Claim(id=claim.id, quote=claim.quote, file=claim.file, line=claim.line) for claim in known.values()
    ]
    tested = {(one.file, one.kind, one.was, one.now): one for one in run.summary.edits}
    reach = {claim.id: claim.cases for claim in run.summary.claims}
    lines = [{file: text.split("\n") for file, text in skill.texts.items()} for skill in (old, new)]
    for edit, listed in zip(changes.edits, list_edits(changes, claims), strict=True):
        untested = listed.model_copy(update={"reason": "the later run did not test it"})
        found = tested.get((edit.file, edit.kind, edit.was, edit.now), untested)
        removed, added = (
            ()
            if at is None
            else at.words.split("\n")
            if edit.part == "file"
            else own[at.file][at.line - 1 : at.end_line]
            for at, own in zip((edit.old, edit.new), lines, strict=True)
        )
        cases = dict.fromkeys(
            [*found.cases, *(case for name in found.claims for case in reach.get(name, ()))]
        )
        yield EditWithLines(
            **dict(found) | {"removed": tuple(removed), "added": tuple(added), "cases": tuple(cases)}
        )
