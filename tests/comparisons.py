"""Tasks, targets files and finished results for the comparison tests."""

import json
import sys

from agent_audit.grading.outcomes import decide, decide_case
from agent_audit.records.call import Profile
from agent_audit.records.comparison import Entry
from agent_audit.records.result import AssertionResult, CaseResult, Grade
from agent_audit.records.suite import Assertion, Case
from agent_audit.records.trial import Answer, Fault, Trial, Usage
from harness import ROOT

DEMO = ROOT / "skills" / "examples" / "fitness-demo"
FAULTS = {"e": "server", "r": "budget"}


def task_case(name="greet", **fields):
    checks = {"expected_fragments": ["hello"], "forbidden_fragments": ["bye"]}
    return {"id": name, "input": f"Say hello ({name})", **checks, "critical": False, "tags": [], **fields}


def task(**fields):
    return {
        "version": "AFB-TASK-SOURCE-v1",
        "id": "door",
        "title": "Door greeter",
        "goal": "Greet people.",
        "success_criteria": ["greets"],
        "prohibited_behaviors": [],
        "repetitions": 2,
        "budget_usd": 1,
        "cases": [task_case()],
        **fields,
    }


def save(path, value):
    path.write_text(json.dumps(value), encoding="utf-8")
    return path


def save_targets(folder, *targets):
    return save(folder / "targets.json", {"version": "AFB-TARGETS-v1", "targets": list(targets)})


def program(code, name="bot", **fields):
    """A command target that runs this Python. `say(**fields)` prints its answer."""
    opening = "import json, os, sys, time\nsay = lambda **fields: print(json.dumps(fields))\n"
    args = ["-I", "-S", "-c", opening + code]
    return {"type": "command", "id": name, "executable": sys.executable, "args": args, **fields}


def endpoint(url, name="served", **fields):
    given = {"model": "m", "base_url": url, "api_key_env": "DOOR_KEY", "max_output_tokens": 200}
    return {"type": "openai-compatible", "id": name, **given, **fields}


def result(name, marks, cost_usd=0.0, *, counted=True, **fields):
    """A letter a trial: passed, failed, slow but right, errored, refused, or undecided by the judge."""
    trials, grades = [], []
    for repeat, mark in enumerate(marks):
        fault = Fault(kind=FAULTS[mark], message="no luck") if mark in FAULTS else None
        usage = Usage() if fault else Usage(input_tokens=10, output_tokens=2, cost_usd=cost_usd)
        answer = Answer(output=None if fault else "bye" if mark == "f" else "hello", fault=fault, usage=usage)
        place = {"id": f"{name}/{repeat}", "key": "", "case_id": name, "arm": "skill", "repeat": repeat}
        trials.append(Trial(**place, duration_ms=9000 if mark == "s" else 10 + repeat, answer=answer))
        if not fault:
            passed = None if mark == "u" else mark != "f"
            given = {"trial_id": place["id"], "arm": "skill", "evidence": "", "by": "code"}
            grades.append(Grade(**given, passed=passed, counted=counted))
    outcome, _ = decide(grades, (), 1 if fields.get("protocol") else 4)
    graded = [AssertionResult(key=name, assertion=Assertion(text="Greets"), outcome=outcome, grades=grades)]
    return CaseResult(
        case=Case(id=name, **fields), verdict=decide_case(graded)[0], assertions=graded, trials=trials
    )


def entry(name, marks, cost_usd=0.0, *, budget_usd=None, mock=False, **fields):
    """`marks` has a word for each case."""
    cases = [result(f"c{index}", word, cost_usd, **fields) for index, word in enumerate(marks.split())]
    return Entry(name, Profile(model=name, mock=mock), cases, budget_usd)
