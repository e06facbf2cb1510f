"""Assemble a finished session into a run, and save it."""

from collections.abc import Iterator, Mapping, Sequence
from datetime import UTC, datetime
from pathlib import Path

from agent_audit.audit.caveats import list_caveats
from agent_audit.audit.context import Session
from agent_audit.files import write_atomically
from agent_audit.records.last_results import LastResults
from agent_audit.records.record import digest
from agent_audit.records.result import CaseResult, LocatedClaim, Probe
from agent_audit.records.rubric import RubricSummary
from agent_audit.records.run import Run, Snapshot
from agent_audit.records.skill import Finding
from agent_audit.records.summary import Coverage, Summary, Triggers
from agent_audit.report.html import write_report
from agent_audit.results.claims import rate_claims
from agent_audit.results.lift import measure_lift, measure_reliability
from agent_audit.results.regressions import find_unreached_edits
from agent_audit.results.summary import conclude
from agent_audit.store.evals_file import dump_evals


def assemble(
    session: Session,
    results: Sequence[CaseResult],
    anchors: Sequence[LocatedClaim],
    findings: Sequence[Finding],
    probes: Mapping[str, Probe],
    triggers: Triggers | None,
) -> Run:
    skill, loaded, meter = session.skill, session.loaded, session.meter
    claims = rate_claims(anchors, results, probes)
    tested = {claim.id for claim in claims if claim.holds is not None}
    reached = [place for anchor in anchors if anchor.claim.id in tested for place in anchor.places]
    summary = Summary(
        skill=skill.name,
        path=str(skill.path),
        run_dir=str(session.folder.path),
        mode=session.options.mode,
        stopped=session.stopped,
        labels=tuple(_labels(session)),
        model=session.target.model,
        runner=session.target.runner,
        writer=session.writer.profile.model,
        judge=session.judge.asker.profile.model,
        cost_usd=meter.usage.cost_usd,
        usage=meter.usage,
        calls=dict(meter.calls),
        duration_s=round((datetime.now(UTC) - session.started_at).total_seconds(), 2),
        lift=measure_lift(results),
        reliability=measure_reliability(results, session.options.trials_per_arm),
        coverage=Coverage(
            claims_found=len(claims),
            claims_tested=len(tested),
            unreached_edits=find_unreached_edits(skill, session.history, reached) if claims else (),
        ),
        claims=claims,
        triggers=triggers,
        rubric=loaded.rubric and _summarise_scores(results),
        questions=session.questions,
        changes=tuple(session.changes),
        sources=loaded.sources,
        notes=tuple(dict.fromkeys([*session.notes, *list_caveats(session, results)])),
    )
    run = Run(
        number=session.folder.number,
        started_at=session.started_at,
        skill=Snapshot(
            name=skill.name,
            description=skill.description,
            digest=skill.digest,
            main=skill.main.path,
            texts=skill.texts,
        ),
        suite_path=str(loaded.paths.suite),
        suite_digest=digest([one.key for result in results for one in result.assertions]),
        target=session.target,
        findings=tuple(findings),
        summary=conclude(summary, results),
    )
    # Validation would unpack every result at once.
    return run.model_copy(update={"cases": results})


def _summarise_scores(results: Sequence[CaseResult]) -> RubricSummary | None:
    from agent_audit.grading.rubric import summarise_scores

    return summarise_scores([card for result in results for card in result.scorecards])


def save_run(run: Run, folder: Path, standing: LastResults | None) -> None:
    """The summary goes last: a folder that has one is a finished run."""
    write_atomically(folder / f"evals-{run.number}.json", dump_evals(run.cases))
    write_atomically(folder / "run.json", _spell_run(run))
    if standing is not None:
        write_atomically(folder / "standing.json", standing.model_dump_json())
    write_report(run, folder)
    write_atomically(folder / "summary.json", run.summary.model_dump_json(indent=2) + "\n")


def _spell_run(run: Run) -> Iterator[str]:
    """A case a line, so that a large run is never in memory twice."""
    yield run.model_dump_json(exclude={"cases"})[:-1] + ',"cases":['
    for index, result in enumerate(run.cases):
        yield ("," if index else "") + "\n" + result.model_dump_json(exclude_defaults=True)
    yield "]}\n"


def _labels(session: Session) -> Iterator[str]:
    used = {"claims", "case", "assertions"} & set(session.meter.calls)
    profiles = [session.target, session.judge.asker.profile, *[session.writer.profile] * bool(used)]
    flags = {
        "mock": any(profile.mock for profile in profiles),
        "small-model": any(profile.small for profile in profiles),
        "not-comparable": session.history.other_model is not None,
        "ungraded": not session.options.grade,
    }
    return (label for label, on in flags.items() if on)
