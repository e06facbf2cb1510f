"""Assemble a finished session into a run, and save it."""

from collections import Counter
from collections.abc import Iterator, Mapping, Sequence
from datetime import UTC, datetime
from pathlib import Path

from agent_audit.excerpt import choose_excerpt
from agent_audit.files import write_atomically
from agent_audit.formats.evals_file import spell_evals
from agent_audit.phrases import count_of, shorten
from agent_audit.records.record import digest
from agent_audit.records.result import Anchor, CaseResult, Probe
from agent_audit.records.run import Run, Snapshot
from agent_audit.records.skill import Finding
from agent_audit.records.standing import Standing
from agent_audit.records.summary import Coverage, Summary, Triggers
from agent_audit.report.html import write_report
from agent_audit.stages.cases import COMPREHENSIVE_CASES
from agent_audit.stages.history import find_unreached_edits
from agent_audit.stages.lift import measure_lift, measure_reliability
from agent_audit.stages.scores import summarise_scores
from agent_audit.stages.summary.claims import rate_claims
from agent_audit.stages.summary.verdict import conclude
from agent_audit.workflows.arms import wants_only_a_glimpse
from agent_audit.workflows.session import Session


def assemble(
    session: Session,
    results: Sequence[CaseResult],
    anchors: Sequence[Anchor],
    findings: Sequence[Finding],
    probes: Mapping[str, Probe],
    triggers: Triggers | None,
) -> Run:
    skill, subject, meter = session.skill, session.subject, session.meter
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
        rubric=summarise_scores([card for result in results for card in result.scorecards]),
        questions=session.questions,
        changes=tuple(session.changes),
        sources=subject.sources,
        notes=tuple(dict.fromkeys([*session.notes, *_caveats(session, results)])),
    )
    return Run(
        number=session.folder.number,
        started_at=session.started_at,
        skill=Snapshot(
            name=skill.name,
            description=skill.description,
            digest=skill.digest,
            main=skill.main.path,
            texts=skill.texts,
        ),
        suite_path=str(subject.home.suite),
        suite_digest=digest([one.key for result in results for one in result.assertions]),
        target=session.target,
        findings=tuple(findings),
        cases=tuple(results),
        summary=conclude(summary, results),
    )


def save_run(run: Run, folder: Path, standing: Standing | None) -> None:
    """The summary goes last: a folder that has one is a finished run."""
    write_atomically(folder / f"evals-{run.number}.json", spell_evals(run.cases))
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


def _caveats(session: Session, results: Sequence[CaseResult]) -> Iterator[str]:
    target, trials = session.target, [trial for result in results for trial in result.trials]
    yield from target.notes
    yield from (note for trial in trials for note in trial.answer.notes)
    yield from (note for result in results for card in result.scorecards for note in card.notes)
    trusted = [one for result in results for one in result.assertions if one.outcome == "passed"]
    judged = sum(any(grade.by == "judge" for grade in one.grades) for one in trusted)
    if judged and session.judge.asker.profile.small:
        yield (
            f"The small judge passed {count_of(judged, 'assertion')}, and it passes too much. "
            "`agent-audit review --all` shows them."
        )
    if other := session.history.other_model:
        yield f"Earlier results came from {other}, so they are not comparable with this run."
    if target.runner == "chat" and (left_out := choose_excerpt(session.skill, target).left_out):
        yield f"Left out of the chat runner's prompt, as binary or too long: {shorten(', '.join(left_out), 300)}"
    lost = Counter(
        trial.answer.fault.message
        for result in results
        for trial in result.trials
        if trial.arm == "baseline" and trial.answer.fault and not wants_only_a_glimpse(session, result.case)
    )
    if any(result.verdict != "errored" for result in results):
        yield from (
            f"{count_of(n, 'baseline trial')} gave no result: {why}" for why, n in lost.most_common(2)
        )
    if reused := sum(trial.reused and trial.arm == "skill" for trial in trials):
        yield f"{count_of(reused, 'trial')} of the skill came from the cache, not from fresh calls."
    if session.meter.unbilled_usd:
        yield f"Some calls ended without a bill, and may have cost up to ${session.meter.unbilled_usd:.2f} more."
    if session.options.mode == "comprehensive":
        if 0 < len(session.subject.cases) < COMPREHENSIVE_CASES[0]:
            yield f"Lift is seldom decided with fewer than {COMPREHENSIVE_CASES[0]} cases. Add some with --extend."
        if session.meter.calls["judge"] and session.judge.asker.profile.model == target.model:
            yield "The judge is the model under test, and may favour its own replies. Name another with --judge."
