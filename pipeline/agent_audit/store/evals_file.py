"""Write `evals-N.json`: one object per case, in the original pipeline's shape plus a few keys of ours."""

from collections.abc import Iterable, Iterator, Sequence
from itertools import chain
from typing import Literal

from agent_audit.records.record import Record
from agent_audit.records.result import AssertionResult, CaseResult, Outcome, Verdict
from agent_audit.records.suite import NO_OUTPUT_EVIDENCE, NO_OUTPUT_TEXT, CaseId, Check, Timing
from agent_audit.records.trial import Said, ToolCall

_VERDICTS: dict[Verdict, Literal["pass", "fail", "pending"]] = {
    "passed": "pass",
    "failed": "fail",
    "pending": "pending",
}
_PASSED = {"passed": True, "flaky": True, "failed": False}


class EvalAssertion(Record):
    text: str
    passed: bool | None
    evidence: str | None
    human_review: bool
    claim: str | None = None
    check: Check | None = None
    outcome: Outcome | None = None


class EvalEntry(Record):
    """`status` and `reason` tell an errored case from a failed one."""

    id: CaseId
    claim: str | None
    prompt: str
    expected_output: str
    actual_output: str | None
    assertions: tuple[EvalAssertion, ...]
    verdict: Literal["pass", "fail", "pending"] | None
    timing: Timing | None
    status: Verdict
    reason: str | None
    cost_usd: float | None
    tool_calls: tuple[ToolCall, ...]
    files_written: dict[str, str | None]
    messages: tuple[Said, ...] = ()


def dump_array(records: Iterable[Record], indent: int | None = None) -> Iterator[str]:
    """The items of a JSON array, one at a time, so that a large run is never in memory twice."""
    for index, record in enumerate(records):
        yield (",\n" if index else "\n") + record.model_dump_json(indent=indent, exclude_defaults=True)


def dump_evals(results: Sequence[CaseResult]) -> Iterator[str]:
    return chain(["["], dump_array(map(_describe_case, results), indent=2), ["\n]\n"])


def _describe_case(result: CaseResult) -> EvalEntry:
    case, trial = result.case, result.shown_trial
    answer = trial.answer if trial else None
    timing, verdict = None, None
    assertions = [
        EvalAssertion(text=NO_OUTPUT_TEXT, passed=False, evidence=NO_OUTPUT_EVIDENCE, human_review=False)
    ]
    if trial is not None and trial.answer.output is not None:
        assertions = [_describe_assertion(one) for one in result.assertions]
        if trial.measured:
            timing = Timing(total_tokens=trial.answer.usage.total_tokens, duration_ms=trial.duration_ms)
        verdict = _VERDICTS.get(result.verdict) if any(one.evidence for one in result.assertions) else None
    elif result.verdict == "untestable":
        assertions = [
            _describe_assertion(AssertionResult(key="", assertion=one, outcome="untestable"))
            for one in case.real_assertions
        ]
    return EvalEntry(
        id=case.id,
        claim=case.claim,
        prompt=case.prompt,
        expected_output=case.expected_output,
        actual_output=answer.output if answer else None,
        assertions=tuple(assertions),
        verdict=verdict,
        timing=timing,
        status=result.verdict,
        reason=result.reason,
        cost_usd=answer.usage.cost_usd if answer else None,
        tool_calls=answer.tool_calls if answer else (),
        files_written=answer.files if answer else {},
        messages=answer.messages if answer else (),
    )


def _describe_assertion(one: AssertionResult) -> EvalAssertion:
    assertion = one.assertion
    return EvalAssertion(
        text=assertion.text,
        passed=_PASSED.get(one.outcome),
        evidence=None if assertion.human_review and one.outcome == "pending" else one.evidence or None,
        human_review=assertion.human_review,
        claim=assertion.claim,
        check=assertion.check,
        outcome=one.outcome,
    )
