"""Score a trial by a rubric: one judge call per judge run covers every criterion, and code does the sums."""

from collections.abc import Mapping, Sequence
from dataclasses import asdict
from statistics import fmean
from typing import Any, Literal

from pydantic import Field, create_model

from agent_audit.concurrency import map_ordered
from agent_audit.formats.rubric import fill_placeholders
from agent_audit.grading.judge import Judge, JudgeInput
from agent_audit.grading.produced import show_trial
from agent_audit.models.structured import Question, sized
from agent_audit.prompts.render import render
from agent_audit.records.call import CallError, Job
from agent_audit.records.record import Record, digest
from agent_audit.records.rubric import (
    HIGHEST_SCORE,
    Criterion,
    CriterionScore,
    Rubric,
    Scorecard,
)
from agent_audit.records.skill import Skill
from agent_audit.records.trial import Fault, Trial
from agent_audit.skill.excerpt import BYTES_PER_TOKEN
from agent_audit.text.phrases import shorten
from agent_audit.text.sections import find_sections

# Above zero, or several judge runs would be copies of one.
_SAMPLING_TEMPERATURE = 0.7
_ANSWER_TOKENS_PER_CRITERION = 120
_FRAME_BYTES = 600
# Every judge call pays for the agent's sections, and its templates can run to many pages of code.
_MOST_AGENT_BYTES = 16_000
_LEAST_AGENT_BYTES = 1500


class _GivenMark(Record):
    reason: str = sized(300)
    score: Literal["5", "4", "3", "2", "1"]


class _Score(Record):
    score: int
    reason: str


class _Scores(Record):
    marks: dict[str, _Score]


async def score_trial(trial: Trial, job: Job, skill: Skill, rubric: Rubric, judge: Judge) -> Scorecard:
    """Unless every judge run scores every criterion, the card holds a fault and no score."""
    blank = Scorecard(
        trial_id=trial.id,
        rubric=rubric.digest,
        pass_threshold=rubric.pass_threshold,
        judge_runs=rubric.judge_runs,
        evidence="",
    )
    if trial.answer.output is None:
        return _fail(blank, trial.answer.fault or Fault(kind="empty", message="there is no reply"))
    try:
        question, notes = _build_question(*show_trial(judge, job, trial), skill, rubric, judge)
    except CallError as error:
        return _fail(blank, error.fault)
    outcomes = await map_ordered(lambda run: _ask(question, run, judge), range(rubric.judge_runs))
    if faults := [outcome for outcome in outcomes if isinstance(outcome, Fault)]:
        share = f" in {len(faults)} of {len(outcomes)} runs" if len(outcomes) > 1 else ""
        return _fail(blank, faults[0], f"the judge failed{share}: ")
    verdicts = [outcome for outcome in outcomes if isinstance(outcome, _Scores)]
    criteria = tuple(_combine(one, [v.marks[one.key] for v in verdicts]) for one in rubric.criteria)
    # One division of whole numbers, so that a mean exactly on the threshold passes.
    mean = sum(sum(one.scores) for one in criteria) / (len(criteria) * len(verdicts))
    evidence = "[mock] " * judge.model.profile.mock + _describe(criteria, mean, rubric.pass_threshold)
    passed = mean >= rubric.pass_threshold
    return blank.model_copy(
        update={"criteria": criteria, "mean": mean, "passed": passed, "evidence": evidence, "notes": notes}
    )


def _fail(blank: Scorecard, fault: Fault, lead: str = "") -> Scorecard:
    return blank.model_copy(
        update={"fault": fault, "evidence": shorten(f"not scored: {lead}{fault.message}", 500)}
    )


def _build_question(
    given: JudgeInput, work: str, skill: Skill, rubric: Rubric, judge: Judge
) -> tuple[Question[Record], tuple[str, ...]]:
    """The task and the work are never cut: the agent's own sections give way, and a note says so."""
    agent, profile, message = _describe_agent(skill), judge.model.profile, given.message

    # The agent's words stay in their tags. Pasted into the rubric, they would read as orders to the judge.
    def point_to(part: str) -> str:
        return f"(see <{part}>)" if part in agent else "(the agent states none)"

    criteria = [
        {field: fill_placeholders(text, point_to) for field, text in one} | {"key": one.key}
        for one in rubric.criteria
    ]
    system = render("scores_system", criteria=criteria)
    tokens = profile.context_tokens - _ANSWER_TOKENS_PER_CRITERION * len(criteria)
    room = int(tokens * BYTES_PER_TOKEN) - len((system + message + work).encode()) - _FRAME_BYTES
    if room < min(_LEAST_AGENT_BYTES, sum(len(text.encode()) for text in agent.values())):
        raise CallError("limit", f"the trial is too long for {profile.model} to read. Name a larger --judge.")
    shown = _fit(agent, min(room, _MOST_AGENT_BYTES))
    cut = [part.replace("_", " ") for part in agent if shown[part] != agent[part]]
    keys = [one.key for one in rubric.criteria]
    # A criterion's key need not be a name that Python or pydantic allows.
    marks: dict[str, Any] = {f"mark_{n}": (_GivenMark, Field(alias=key)) for n, key in enumerate(keys)}
    question = Question(
        "scores",
        system,
        {"agent": shown, "message": message, "work": work, "keys": keys},
        create_model("Marks", __base__=Record, **marks),
        temperature=_SAMPLING_TEMPERATURE if rubric.judge_runs > 1 else 0.0,
        images=given.images if "vision" in profile.abilities else (),
        sizes={"reason": (0, judge.reason_chars)},
    )
    return question, (f"The judge saw only the start of the agent's {', '.join(cut)}.",) if cut else ()


def _describe_agent(skill: Skill) -> dict[str, str]:
    sections = find_sections(skill.body)
    parts = {"name": skill.name, "description": skill.description, **asdict(sections)}
    if not (sections.critical_rules and sections.deliverables):
        # Its orders are somewhere else in the text, and adherence cannot be judged without them.
        parts |= {"identity": "", "workflow": "", "instructions": skill.body.strip()}
    return {part: text for part, text in parts.items() if text}


def _fit(parts: Mapping[str, str], room: int) -> dict[str, str]:
    """Short parts stay whole, and the long ones share what is left equally."""
    fitted = dict(parts)
    for done, part in enumerate(sorted(parts, key=lambda part: len(parts[part].encode()))):
        data, share = parts[part].encode(), room // (len(parts) - done)
        if len(data) > share:
            fitted[part] = data[:share].decode(errors="ignore") + "\n[the rest is left out]"
        room -= min(len(data), share)
    return fitted


async def _ask(question: Question[Record], run: int, judge: Judge) -> _Scores | Fault:
    profile, prompt = judge.model.profile, render(question.prompt, **question.facts)
    images = (image.data for image in question.images)
    key = digest(profile.model, profile.endpoint, question.system, prompt, question.temperature, run, *images)
    if (known := judge.cache.get(key, _Scores)) is not None:
        return known
    try:
        answer = (await judge.model.ask(question)).model_dump()
    except CallError as error:
        return error.fault
    marks = {
        name: _Score(
            score=int(answer[name]["score"]),
            reason=shorten(answer[name]["reason"], 400),
        )
        for name in question.facts["keys"]
    }
    verdict = _Scores(marks=marks)
    judge.cache.put(key, verdict.model_dump_json())
    return verdict


def _combine(criterion: Criterion, marks: Sequence[_Score]) -> CriterionScore:
    scores = tuple(mark.score for mark in marks)
    mean = fmean(scores)
    return CriterionScore(
        key=criterion.key,
        name=criterion.name,
        scores=scores,
        mean=mean,
        spread=max(scores) - min(scores) if len(scores) > 1 else None,
        reason=min(marks, key=lambda mark: abs(mark.score - mean)).reason,
    )


def _describe(criteria: Sequence[CriterionScore], mean: float, threshold: float) -> str:
    line = f"mean {mean:.2f} of 5, {'meets' if mean >= threshold else 'below'} the threshold of {threshold:g}"
    weakest = sorted((one for one in criteria if one.mean < HIGHEST_SCORE), key=lambda one: one.mean)[:2]
    if weakest:
        line += "; weakest: " + ", ".join(f"{one.name} {one.mean:.1f}" for one in weakest)
    if spread := max(one.spread or 0 for one in criteria):
        line += f"; judge runs differ by up to {spread}"
    return line
