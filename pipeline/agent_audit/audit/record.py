"""Turn what an audit found into a run, and save it."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from datetime import UTC, datetime
from pathlib import Path
from typing import Any

from agent_audit.audit.caveats import list_caveats
from agent_audit.audit.context import Context
from agent_audit.audit.coverage import add_coverage
from agent_audit.audit.flags import list_flags
from agent_audit.audit.not_run import list_not_run
from agent_audit.changes.listing import list_edits
from agent_audit.records.call import label_models
from agent_audit.records.change import Change
from agent_audit.records.edit import EditResult
from agent_audit.records.last_results import LastResults
from agent_audit.records.remarks import Remarks
from agent_audit.records.result import CaseResult, ClaimResult, Mutant
from agent_audit.records.run import Run, Snapshot
from agent_audit.records.skill import Finding
from agent_audit.records.suite import Case, CaseId
from agent_audit.records.summary import Summary, Triggers
from agent_audit.report.html import render_report
from agent_audit.report.published import publish
from agent_audit.results.claims import describe_claim
from agent_audit.results.summary import summarise
from agent_audit.skill.excerpt import find_unseen_files
from agent_audit.store.runs import write_run


@dataclass(frozen=True)
class Findings:
    """All that the steps of an audit have returned so far. `mutants` is keyed by claim.

    `edits` is None if they were not tested, and `changes` is then empty.
    """

    results: Sequence[CaseResult]
    remarks: Remarks = field(default_factory=Remarks)
    lint: Sequence[Finding] = ()
    mutants: Mapping[str, Sequence[Mutant]] = field(default_factory=dict)
    triggers: Triggers | None = None
    labels: tuple[str, ...] = ()
    edits: tuple[EditResult, ...] | None = None
    changes: tuple[Change, ...] = ()

    def adding(self, remarks: Remarks, **fields: Any) -> "Findings":
        return replace(self, remarks=self.remarks + remarks, **fields)


def record_run(
    context: Context, findings: Findings, last_results: LastResults | None, earlier: Run | None = None
) -> Run:
    """Later runs compare against `last_results`, or with none pass this run by. `earlier` is the run graded again."""
    loaded, skill, results = context.loaded, context.loaded.skill, findings.results
    difference, edits, changes = loaded.changes, findings.edits or (), findings.changes
    if findings.edits is None and difference and difference.edits:
        from agent_audit.changes.grouping import list_plainly

        edits = list_edits(difference, loaded.suite.claims)
        changes = tuple(list_plainly(difference, dict(zip(difference.edits, edits, strict=True))))
    claims = [
        describe_claim(skill, one, findings.mutants.get(one.claim.id, ())) for one in context.locate_claims()
    ]
    if claims and (unseen := find_unseen_files(skill, context.grader.target)):
        claims = [claim.model_copy(update={"out_of_reach": claim.file in unseen}) for claim in claims]
    if context.options.cases:
        claims = _mark_left_out(claims, loaded.cases, context.options.cases)
    found = {
        "claims": _clear_rewordings(claims, changes),
        "changes": changes,
        "edits": edits,
        "edits_since": difference.label if difference and edits else None,
    }
    summary = summarise(
        _describe_run(context, findings).model_copy(update=found), results, context.options.trials_per_arm
    )
    run = Run(
        number=context.folder.number,
        started_at=context.started_at,
        skill=Snapshot(
            name=skill.name,
            description=skill.description,
            digest=skill.digest,
            main=skill.main.path,
            texts=skill.texts,
        ),
        suite_path=str(loaded.paths.suite),
        target=context.grader.target,
        flags=earlier.flags if earlier else list_flags(context.options, loaded.paths),
        config=earlier.config if earlier else loaded.config,
        findings=tuple(findings.lint),
        summary=summary,
    )
    # Validation would read every result of a large run into memory at once.
    run = add_coverage(context, run).model_copy(update={"cases": results})
    save_run(run, context.folder.path, last_results)
    return run


def _mark_left_out(
    claims: Sequence[ClaimResult], cases: Sequence[Case], named: Sequence[CaseId]
) -> list[ClaimResult]:
    wanted = set(map(str, named))
    others = [case for case in cases if str(case.id) not in wanted]
    names = {case.claim_of(one) for case in others for one in case.real_assertions}
    return [claim.model_copy(update={"left_out": claim.id in names}) for claim in claims]


def _clear_rewordings(claims: Sequence[ClaimResult], changes: Sequence[Change]) -> tuple[ClaimResult, ...]:
    """A claim is not stale if every change of its words kept their meaning."""
    harmless: dict[str, bool] = {}
    for change in changes:
        for name in change.claims:
            harmless[name] = harmless.get(name, True) and change.finding in ("wording", "still-stated")
    return tuple(
        claim.model_copy(update={"stale": False}) if harmless.get(claim.id) else claim for claim in claims
    )


def save_run(run: Run, folder: Path, last_results: LastResults | None) -> None:
    write_run(run, folder, last_results, render_report(run, folder), publish(run))


def _describe_run(context: Context, findings: Findings) -> Summary:
    """The part of a summary that does not follow from the results."""
    loaded, meter, remarks, backends = (
        context.loaded,
        context.meter,
        findings.remarks,
        context.services.backends,
    )
    return Summary(
        skill=loaded.skill.name,
        path=str(loaded.skill.path),
        run_dir=str(context.folder.path),
        mode=context.options.mode,
        stopped=" ".join(remarks.stops[:3]) or None,
        labels=tuple(dict.fromkeys([*findings.labels, *_list_labels(context)])),
        model=context.grader.target.model,
        runner=context.grader.target.runner,
        writer=backends.writer.profile.model,
        judge=backends.judge.profile.model,
        cost_usd=meter.usage.cost_usd,
        usage=meter.usage,
        calls=dict(meter.calls),
        duration_s=round((datetime.now(UTC) - context.started_at).total_seconds(), 2),
        triggers=findings.triggers,
        questions=remarks.questions,
        rewritten=remarks.rewritten,
        sources=loaded.sources,
        not_run=list_not_run(loaded, context.options, len(findings.results)),
        notes=tuple(dict.fromkeys([*loaded.notes, *remarks.notes, *list_caveats(context, findings.results)])),
    )


def _list_labels(context: Context) -> Iterator[str]:
    backends = context.services.backends
    wrote = context.meter.calls.keys() - {"trial", "trigger", "judge", "scores"}
    profiles = [context.grader.target, backends.judge.profile, *[backends.writer.profile] * bool(wrote)]
    flags = label_models(*profiles) | {
        "not-comparable": context.grader.history.other_model is not None,
        "ungraded": not context.options.grade,
    }
    return (label for label, on in flags.items() if on)
