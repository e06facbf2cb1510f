"""Write `evals-N.json`: one object per case, in the original pipeline's shape plus a few keys of ours."""

import json
from collections.abc import Iterator, Sequence
from typing import Any

from agent_audit.formats.suite_edits import spell, spell_assertion
from agent_audit.records.result import AssertionResult, CaseResult
from agent_audit.records.suite import NO_OUTPUT_EVIDENCE, NO_OUTPUT_TEXT, Assertion

NO_OUTPUT = Assertion(text=NO_OUTPUT_TEXT, passed=False, evidence=NO_OUTPUT_EVIDENCE)
_VERDICTS = {"passed": "pass", "failed": "fail", "pending": "pending"}
_PASSED = {"passed": True, "flaky": True, "failed": False}


def spell_evals(results: Sequence[CaseResult]) -> Iterator[str]:
    yield "["
    for index, result in enumerate(results):
        yield ("," if index else "") + "\n" + json.dumps(_spell_case(result), indent=2, ensure_ascii=False)
    yield "\n]\n"


def _spell_case(result: CaseResult) -> dict[str, Any]:
    case, trial = result.case, result.shown_trial
    entry: dict[str, Any] = {
        "id": case.id,
        "claim": case.claim,
        "prompt": case.prompt,
        "expected_output": case.expected_output,
        "actual_output": None,
        "assertions": [spell_assertion(NO_OUTPUT)],
        "verdict": None,
        "timing": None,
        "status": result.verdict,
        "reason": result.reason,
    }
    if trial is None or trial.answer.output is None:
        return entry
    answer = trial.answer
    graded = any(one.evidence for one in result.assertions)
    return entry | {
        "actual_output": answer.output,
        "assertions": [_spell_result(one) for one in result.assertions],
        "verdict": _VERDICTS.get(result.verdict) if graded else None,
        "timing": {"total_tokens": answer.usage.total_tokens, "duration_ms": trial.duration_ms},
        "cost_usd": answer.usage.cost_usd,
        "tool_calls": [spell(call) for call in answer.tool_calls],
        "files_written": answer.files,
    }


def _spell_result(one: AssertionResult) -> dict[str, Any]:
    evidence = None if one.assertion.human_review and one.outcome == "pending" else one.evidence or None
    graded = {"passed": _PASSED.get(one.outcome), "evidence": evidence, "outcome": one.outcome}
    return spell_assertion(one.assertion) | graded
