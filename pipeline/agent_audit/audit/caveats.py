"""What a reader should know before trusting a run's verdict."""

from collections import Counter
from collections.abc import Iterator, Sequence

from agent_audit.audit.context import Context
from agent_audit.audit.plan import plan_case
from agent_audit.generate.groups import COMPREHENSIVE_CASES
from agent_audit.records.result import CaseResult
from agent_audit.skill.excerpt import choose_excerpt
from agent_audit.text.phrases import count_of, shorten


def list_caveats(context: Context, results: Sequence[CaseResult]) -> Iterator[str]:
    yield from context.grader.target.notes
    yield from _of_results(context, results)
    yield from _of_settings(context)


def _of_results(context: Context, results: Sequence[CaseResult]) -> Iterator[str]:
    lost, judged, reused, all_errored = Counter[str](), 0, 0, True
    for result in results:
        yield from (note for trial in result.trials for note in trial.answer.notes)
        yield from (note for card in result.scorecards for note in card.notes)
        passed = (one for one in result.assertions if one.outcome == "passed")
        judged += sum(any(grade.by == "judge" for grade in one.grades) for one in passed)
        all_errored &= result.verdict == "errored"
        for trial in result.trials:
            reused += trial.reused and trial.arm == "skill"
            fault = trial.answer.fault
            if fault and trial.arm == "baseline" and not _is_cut_on_purpose(context, result):
                lost[fault.message] += 1
    if judged and (doubt := context.grader.judge.qualify(judged)):
        yield doubt
    for why, number in () if all_errored else lost.most_common(2):
        yield f"{count_of(number, 'baseline trial')} gave no result: {why}"
    if reused:
        yield f"{count_of(reused, 'trial')} of the skill came from the cache, not from fresh calls."


def _is_cut_on_purpose(context: Context, result: CaseResult) -> bool:
    case = result.case.model_copy(update={"assertions": ()}) if result.case.selected_on else result.case
    return (
        plan_case(case, context.loaded, context.options, context.grader.target).arms[-1].output_tokens
        is not None
    )


def _of_files(context: Context) -> Iterator[str]:
    skill, target = context.loaded.skill, context.grader.target
    withheld = {file.path for file in skill.files if file.withheld}
    left_out = choose_excerpt(skill, target).left_out if target.skill_in_prompt else ()
    if names := ", ".join(path for path in left_out if path not in withheld):
        yield f"Left out of the chat runner's prompt, as binary or too long: {shorten(names, 300)}"
    quoted = {claim.file for claim in context.loaded.suite.claims} - skill.given
    if names := ", ".join(file.path for file in skill.files if file.path in quoted):
        yield (
            f"The model is not given {shorten(names, 300)}, since nothing in {skill.main.path} leads there. "
            "Point to it, or its rules are lost."
        )


def _of_settings(context: Context) -> Iterator[str]:
    target = context.grader.target
    if context.folder.saved:
        yield f"This run was resumed, with {count_of(len(context.folder.saved), 'trial')} from before."
    if context.folder.follows:
        yield f"{context.folder.follows.name} had finished, so its trials were reused. Drop --resume for fresh ones."
    if other := context.grader.history.other_model:
        yield f"Earlier results came from {other}, so they are not comparable with this run."
    yield from _of_files(context)
    if context.meter.unbilled_usd:
        yield f"Some calls ended without a bill, and may have cost up to ${context.meter.unbilled_usd:.2f} more."
    if context.options.mode == "comprehensive":
        if 0 < len(context.loaded.cases) < COMPREHENSIVE_CASES[0]:
            yield (
                f"Lift is seldom decided with fewer than {COMPREHENSIVE_CASES[0]} cases. "
                "Add some with `agent-audit run PATH --mode comprehensive --extend`."
            )
        if context.meter.calls["judge"] and context.grader.judge.model.profile.model == target.model:
            yield "The judge is the model under test, and may favour its own replies. Name another with --judge."
