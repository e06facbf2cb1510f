"""Choose the cases that a page shows, and lay out their trials. Its size does not grow with the suite's."""

import base64
from collections import Counter
from collections.abc import Mapping
from dataclasses import dataclass, replace
from pathlib import Path

from agent_audit.errors import AuditError
from agent_audit.records.result import AssertionResult, CaseResult
from agent_audit.records.run import Run
from agent_audit.records.status import STATUSES_WORST_FIRST, Status
from agent_audit.records.suite import CaseId
from agent_audit.records.trial import ToolCall, Trial
from agent_audit.report.page.highlights import Stretch, cut
from agent_audit.report.status import assertion_status, case_status
from agent_audit.text.phrases import count_of
from agent_audit.trials.images import read_image

MOST_IN_FULL = 150
MOST_PASSED_IN_FULL = 40
MOST_LISTED = 500
_MOST_OTHER_TRIALS = 8
_MOST_PER_CLAIM = 12
_MOST_FILES = 20
_MOST_CALLS = 60
_MOST_TEXT_CHARS = 20_000
_PAGE_TEXT_CHARS = 4_000_000
_PAGE_IMAGE_CHARS = 12_000_000


@dataclass(frozen=True)
class Quote:
    """Words that decided an assertion. `claim` is the number of the assertion's claim, or -1."""

    words: str
    failed: bool
    claim: int


@dataclass(frozen=True)
class ShownStep:
    """A tool call, or else the text of a message."""

    by: str
    pieces: list[Stretch[Quote]]
    call: ToolCall | None = None


@dataclass(frozen=True)
class ShownTrial:
    trial: Trial
    steps: list[ShownStep]
    files: dict[str, list[Stretch[Quote]] | None]


@dataclass(frozen=True)
class ShownCase:
    """`image` is a data URL. `others` are the trials beyond the pair shown side by side.

    `before` is the reply before the change that made the case worse.
    """

    number: int
    result: CaseResult
    status: Status
    skill: ShownTrial | None
    baseline: ShownTrial | None
    others: list[ShownTrial]
    image: str | None
    before: str | None = None

    def list_review_flags(self, number: int) -> list[list[object]]:
        """The flags of `review` for each other verdict that a person could give the Nth assertion."""
        one = self.result.assertions[number - 1]
        behind = self.result.find_trial_behind(one)
        by_code = one.assertion.check is not None and not (one.assertion.human_review or one.reviewed)
        if self.skill is None or behind is None or by_code or one.outcome == "untestable":
            return []
        # The verdict is on the reply that the page shows, unless the outcome rests on another.
        said, shown = {grade.trial_id: grade.passed for grade in one.grades}, self.skill.trial
        trial = behind if one.reviewed or said.get(behind.id) != said.get(shown.id) else shown
        flags = ["--case", self.result.case.id, "--assertion", number]
        which = [] if trial.id == behind.id else ["--trial", trial.repeat + 1]
        verdicts = {"passed": ["--fail"], "failed": ["--pass"], "flaky": ["--pass"]}
        return [[*flags, verdict, *which] for verdict in verdicts.get(one.outcome, ["--pass", "--fail"])]


@dataclass(frozen=True)
class Cases:
    """Worst first. Those in neither `full` nor `listed` are only counted."""

    full: dict[CaseId, ShownCase]
    listed: list[tuple[Status, int, CaseResult]]
    left_out: Counter[str]

    @property
    def counts(self) -> Counter[str]:
        return Counter(shown.status for shown in self.full.values())

    def of_claim(self, claim: str) -> list[tuple[Status, ShownCase]]:
        """The claim's worst cases, each with its status on that claim's assertions alone."""
        found = [
            (min(own, key=STATUSES_WORST_FIRST.index), shown)
            for shown in self.full.values()
            if (own := _rate(shown, claim))
        ]
        return sorted(found, key=lambda entry: STATUSES_WORST_FIRST.index(entry[0]))[:_MOST_PER_CLAIM]


def _rate(shown: ShownCase, claim: str) -> list[Status]:
    """A case that ended before its assertions still belongs to the claims that it tests."""
    if shown.result.assertions:
        return [assertion_status(one) for one in _about(shown.result, claim)]
    return [shown.status] if claim in _list_claims(shown.result) else []


def _about(result: CaseResult, claim: str | None) -> list[AssertionResult]:
    return [one for one in result.assertions if result.case.claim_of(one.assertion) == claim]


def choose_cases(run: Run, claim_numbers: Mapping[str, int]) -> Cases:
    ranked = sorted(
        ((case_status(result), number, _list_claims(result)) for number, result in enumerate(run.cases)),
        key=lambda entry: STATUSES_WORST_FIRST.index(entry[0]),
    )
    cases, unseen = Cases({}, [], Counter()), set(claim_numbers)
    befores = {one.prompt: one.tried.before_reply for one in run.summary.changes if one.cases and one.tried}
    text_room, image_room, passed = _PAGE_TEXT_CHARS, _PAGE_IMAGE_CHARS, 0
    for status, number, claims in ranked:
        # However many others there are, each claim keeps its worst case.
        firsts = unseen.intersection(claims)
        passed += status == "passed" and len(ranked) > MOST_IN_FULL
        if firsts or (len(cases.full) < MOST_IN_FULL and passed <= MOST_PASSED_IN_FULL and text_room > 0):
            unseen -= firsts
            result = run.cases[number]
            image = _inline_image(run, result, image_room)
            shown = _show_case(number, result, status, claim_numbers, image)
            before = _find_before(result) or befores.get(result.case.prompt)
            cases.full[result.case.id] = replace(shown, before=before)
            text_room -= sum(_weigh(one) for one in (shown.skill, shown.baseline, *shown.others) if one)
            image_room -= len(image or "")
        elif len(cases.listed) < MOST_LISTED:
            cases.listed.append((status, number, run.cases[number]))
        else:
            cases.left_out[status] += 1
    return cases


def _find_before(result: CaseResult) -> str | None:
    worse = (one.against_earlier for one in result.assertions if one.against_earlier)
    return next((one.before_reply for one in worse if one.outcome == "worse"), None)


def _list_claims(result: CaseResult) -> tuple[str | None, ...]:
    case = result.case
    if result.assertions:
        return tuple(case.claim_of(one.assertion) for one in result.assertions)
    return (case.claim, *map(case.claim_of, case.assertions))


def _show_case(
    number: int, result: CaseResult, status: Status, claim_numbers: Mapping[str, int], image: str | None
) -> ShownCase:
    quotes: dict[str, list[Quote]] = {}
    failures: Counter[str] = Counter()
    for one in result.assertions:
        claim = claim_numbers.get(result.case.claim_of(one.assertion) or "", -1)
        for grade in one.grades:
            failures[grade.trial_id] += grade.passed is False and grade.arm == "skill"
            if grade.quote:
                quotes.setdefault(grade.trial_id, []).append(Quote(grade.quote, not grade.passed, claim))
    # The trial that failed most leads, so that a flaky case does not open on a reply that passed.
    trials = sorted(result.trials, key=lambda trial: (trial.answer.output is None, -failures[trial.id]))
    pair = [next((trial for trial in trials if trial.arm == arm), None) for arm in ("skill", "baseline")]
    others = [trial for trial in result.trials if all(trial is not lead for lead in pair)]
    skill, baseline = (_show_trial(trial, quotes.get(trial.id, [])) if trial else None for trial in pair)
    rest = [_show_trial(trial, quotes.get(trial.id, [])) for trial in others[:_MOST_OTHER_TRIALS]]
    return ShownCase(number, result, status, skill, baseline, rest, image)


def _show_trial(trial: Trial, quotes: list[Quote]) -> ShownTrial:
    answer = trial.answer
    steps, calls = [], 0
    for step in answer.steps:
        if not isinstance(step, ToolCall):
            steps.append(ShownStep(step.by, _highlight(step.text, quotes if step.by == "assistant" else [])))
        elif (calls := calls + 1) <= _MOST_CALLS:
            steps.append(ShownStep("assistant", [], step))
    files = list(answer.files.items())[:_MOST_FILES]
    return ShownTrial(
        trial,
        steps,
        {name: None if text is None else _highlight(text, quotes) for name, text in files},
    )


def _highlight(text: str, quotes: list[Quote]) -> list[Stretch[Quote]]:
    shown = text[:_MOST_TEXT_CHARS]
    spans = [(at, at + len(quote.words), quote) for quote in quotes if (at := shown.find(quote.words)) >= 0]
    pieces = cut(shown, spans)
    if rest := len(text) - len(shown):
        pieces.append(Stretch(f"\n[{count_of(rest, 'more character')} in run.json]", []))
    return pieces


def _weigh(shown: ShownTrial) -> int:
    texts = [*(step.pieces for step in shown.steps), *filter(None, shown.files.values())]
    calls = sum(len(call.result) + len(str(call.input)) for call in shown.trial.answer.tool_calls)
    return calls + sum(len(piece.text) for pieces in texts for piece in pieces)


def _inline_image(run: Run, result: CaseResult, room: int) -> str | None:
    if result.case.image is None or result.case.image.file is None:
        return None
    try:
        folder = Path(run.suite_path).parent.resolve()
        path = (folder / result.case.image.file).resolve()
        if not path.is_relative_to(folder) or path.stat().st_size * 4 / 3 > room:
            return None
        image = read_image(path)
    except (AuditError, OSError, RuntimeError, ValueError):
        return None
    return f"data:{image.media_type};base64,{base64.b64encode(image.data).decode()}"
