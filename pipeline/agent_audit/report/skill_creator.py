"""Writes a run in the layout that skill-creator's aggregator and viewer read."""

import json
import re
from pathlib import Path
from typing import Any

from agent_audit.errors import AuditError
from agent_audit.records.result import CaseResult
from agent_audit.records.run import Run
from agent_audit.records.trial import Answer, Trial

_CONFIGURATIONS = {"skill": "with_skill", "baseline": "without_skill"}
# The viewer hides outputs with the last three names.
_TAKEN_NAMES = ("reply.md", "transcript.md", "user_notes.md", "metrics.json")


def export_run(run: Run, folder: Path) -> None:
    """Write `eval-ID/CONFIGURATION/run-K/` under a folder that holds no earlier export.

    The aggregator scores whatever it finds and averages each arm by itself. So these are left out: errored
    trials, undecided assertions, grades that do not count in our statistics, and a baseline by itself.
    """
    if next(folder.glob("eval-*"), None) is not None:
        raise AuditError(
            f"{folder}: it already holds eval-* folders, which would mix with these. Give a new one."
        )
    # The viewer sorts by id, and cannot compare numbers with text.
    keep_ids = all(isinstance(result.case.id, int) for result in run.cases)
    files: dict[str, str] = {}
    for number, result in enumerate(run.cases, 1):
        files |= _lay_out_case(result, int(result.case.id) if keep_ids else number)
    if not files:
        raise AuditError(f"run {run.number} has no graded trial to export. Grade it, or run the audit again.")
    try:
        for name, text in files.items():
            (folder / name).parent.mkdir(parents=True, exist_ok=True)
            (folder / name).write_text(text, encoding="utf-8", errors="replace")
    except OSError as error:
        raise AuditError(f"{folder}: cannot be written ({error.strerror}). Give another folder.") from error


def _lay_out_case(result: CaseResult, eval_id: int) -> dict[str, str]:
    metadata = _dump(
        {
            "eval_id": eval_id,
            "eval_name": str(result.case.id),
            "prompt": result.case.prompt,
            "assertions": [each.assertion.text for each in result.assertions],
        }
    )
    files: dict[str, str] = {}
    for arm, configuration in _CONFIGURATIONS.items():
        trials = [trial for trial in result.trials if trial.arm == arm and trial.answer.fault is None]
        graded = [(trial, grades) for trial in trials if (grades := _list_grades(result, trial))]
        if not graded:
            break
        for number, (trial, grades) in enumerate(graded, 1):
            # The aggregator reads the case's copy of the metadata, and the viewer the run's.
            own = {"eval_metadata.json": metadata, **_lay_out_trial(trial, grades)}
            files |= {f"eval-{eval_id}/{configuration}/run-{number}/{name}": own[name] for name in own}
            files[f"eval-{eval_id}/eval_metadata.json"] = metadata
    return files


def _list_grades(result: CaseResult, trial: Trial) -> list[dict[str, Any]]:
    return [
        {"text": each.assertion.text, "passed": grade.passed, "evidence": grade.evidence}
        for each in result.assertions
        for grade in each.grades
        if grade.trial_id == trial.id and grade.passed is not None and grade.counted
    ]


def _lay_out_trial(trial: Trial, grades: list[dict[str, Any]]) -> dict[str, str]:
    passed, total, calls = sum(grade["passed"] for grade in grades), len(grades), trial.answer.tool_calls
    # With a duration in grading.json, the aggregator would report characters as tokens.
    grading = {
        "expectations": grades,
        "summary": {"passed": passed, "failed": total - passed, "total": total, "pass_rate": passed / total},
        "execution_metrics": {
            "total_tool_calls": len(calls),
            "errors_encountered": sum(call.failed for call in calls),
        },
    }
    timing = {
        "total_tokens": trial.answer.usage.total_tokens,
        "duration_ms": trial.duration_ms,
        "total_duration_seconds": trial.duration_ms / 1000,
    }
    return {"grading.json": _dump(grading), "timing.json": _dump(timing), **_lay_out_outputs(trial.answer)}


def _lay_out_outputs(answer: Answer) -> dict[str, str]:
    outputs = {"outputs/reply.md": "\n\n---\n\n".join(answer.replies)}
    taken = set(_TAKEN_NAMES)
    for number, (path, text) in enumerate(answer.files.items(), 1):
        # A model chose these names, and the viewer lists one flat folder.
        name = re.sub(r"[^\w.-]+", "_", path).strip(".")[-60:] or "file"
        while name.lower() in taken:
            name = f"{number}-{name}"
        if text is not None:
            taken.add(name.lower())
            outputs[f"outputs/{name}"] = text
    return outputs


def _dump(value: Any) -> str:
    return json.dumps(value, indent=2) + "\n"
