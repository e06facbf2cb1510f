import json

import pytest

from agent_audit.errors import AuditError
from agent_audit.records.result import AssertionResult, CaseResult, Grade
from agent_audit.records.run import Run
from agent_audit.records.suite import Assertion, Case
from agent_audit.records.trial import Answer, Fault, Trial, Usage
from agent_audit.report.skill_creator import export_run

REPLY = Answer(output="100 g", usage=Usage(input_tokens=30, output_tokens=12), files={"../../reply.md": "x"})
ERRORED = Answer(fault=Fault(kind="timeout", message="late"))


def build_case(case_id, rows):
    """Each row is an arm, its answer, and its grade on each of two assertions."""
    trials = [
        Trial(id=f"t{n}", key="k", case_id=case_id, arm=arm, repeat=n, duration_ms=1500, answer=answer)
        for n, (arm, answer, _) in enumerate(rows)
    ]
    assertions = [
        AssertionResult(
            key=text,
            assertion=Assertion(text=text),
            outcome="passed",
            grades=[
                Grade(trial_id=trial.id, arm=trial.arm, passed=row[2][index], evidence="seen", by="code")
                for trial, row in zip(trials, rows, strict=True)
            ],
        )
        for index, text in enumerate(["Says 100 g", "Is short"])
    ]
    return CaseResult(
        case=Case(id=case_id, prompt="Halve"), verdict="passed", assertions=assertions, trials=trials
    )


def build_run():
    first = [
        ("skill", ERRORED, (False, False)),
        ("skill", REPLY, (True, False)),
        ("baseline", REPLY, (False, None)),
        ("delete:grams", REPLY, (False, False)),
    ]
    second = [("skill", ERRORED, (None, None)), ("baseline", REPLY, (True, True))]
    return Run.model_construct(number=1, cases=(build_case("../a", first), build_case(7, second)))


def test_only_graded_trials_of_the_two_arms_are_exported(tmp_path):
    export_run(build_run(), tmp_path)
    summaries = {
        path.parent.relative_to(tmp_path).as_posix(): json.loads(path.read_text())["summary"]
        for path in tmp_path.rglob("grading.json")
    }
    assert summaries == {
        "eval-1/with_skill/run-1": {"passed": 1, "failed": 1, "total": 2, "pass_rate": 0.5},
        "eval-1/without_skill/run-1": {"passed": 0, "failed": 1, "total": 1, "pass_rate": 0.0},
    }


def test_a_run_holds_what_the_viewer_and_aggregator_read(tmp_path):
    export_run(build_run(), tmp_path)
    folder = tmp_path / "eval-1/with_skill/run-1"
    timing = {"total_tokens": 42, "duration_ms": 1500, "total_duration_seconds": 1.5}
    assert json.loads((folder / "timing.json").read_text()) == timing
    assert json.loads((folder / "eval_metadata.json").read_text())["eval_name"] == "../a"
    assert sorted(path.read_text() for path in (folder / "outputs").iterdir()) == ["100 g", "x"]


def test_two_exports_are_never_mixed(tmp_path):
    export_run(build_run(), tmp_path)
    with pytest.raises(AuditError, match="already holds"):
        export_run(build_run(), tmp_path)
