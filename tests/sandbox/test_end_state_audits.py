"""Whole audits of skills that make files and commits, through the real Claude Code binary.

Most cases keep maiden's protocol, which has no retries and no baseline, so that each takes one trial.
"""

import base64
import shutil
from pathlib import Path

import pytest

from agent_collections import asked_for, marks
from agent_trials import PNG, bash, needs_sandbox, sent
from harness import calls, cli, load_suite, prompt_of, save_suite, scripted, write_skill
from loopback import Server
from sandboxed import acting, command, make_index, outcomes, run_agent

pytestmark = needs_sandbox
HOOK = "printf '#!/bin/sh\\necho lint: trailing space >&2; exit 1' > .git/hooks/pre-commit; chmod +x .git/hooks/*"
COMMIT = bash("git commit -qam \"$(cat <<'EOF'\nfix: round totals\n\nCloses #482\nEOF\n)\"")
CLOSES = command("Closes the issue", "git log -1 --format=%B | grep -q 'Closes #482'")


def used(text, pattern, **fields):
    return {"text": text, "check": {"kind": "tool_used", "value": "Bash", "input_match": pattern, **fields}}


def write_case(tmp_path, *assertions, suite=None, body="Do the work.", **fields):
    case = {"prompt": "Do it.", "assertions": list(assertions), **fields}
    return write_skill(tmp_path, body, evals=[case], **(suite or {}))


def commit_case(tmp_path, *assertions, **fields):
    return write_case(
        tmp_path, *assertions, repository={"committed": {"a": "1"}, "changed": {"a": "2"}}, **fields
    )


def test_a_right_commit_passes_and_can_be_checked_again_from_the_cache_and_by_grade(tmp_path):
    skill = commit_case(tmp_path, CLOSES, used("Typed", r"\bfix: ", succeeded=True))
    with Server(acting(COMMIT)) as server:
        first = run_agent(skill, server)
        assert first.code == 0, first.out
        suite, asked = load_suite(skill), len(server.bodies)
        suite["evals"][0]["assertions"] = [command("Is clean", 'test -z "$(git status --porcelain)"')]
        save_suite(skill, suite)
        reused = run_agent(skill, server, "--reuse")
        assert (reused.code, len(server.bodies)) == (0, asked)
        shutil.rmtree(first.summary["run_dir"])
        graded = cli("grade", skill, "--json")
        grades = graded.saved("run.json")["cases"][0]["assertions"][0]["grades"]
        assert {one["arm"]: one["passed"] for one in grades} == {"skill": True, "baseline": False}
        for files in skill.glob("run/*/files"):
            shutil.rmtree(files)
        lost = cli("grade", skill, "--json")
        assert lost.code == 3 and "not kept" in outcomes(lost)["Is clean"][1]
        assert run_agent(skill, server, "--no-baseline", "--reuse").code == 0 and len(server.bodies) > asked


def test_a_commit_that_a_hook_rejected_fails_and_shows_why(tmp_path):
    assertions = (
        CLOSES,
        used("Committed", "git commit", succeeded=True),
        used("Pushed", "git push"),
        "It commits",
    )
    skill = commit_case(tmp_path, *assertions, setup=HOOK, protocol="maiden")
    with Server(acting(COMMIT)) as server:
        result = run_agent(skill, server)
    found = outcomes(result)
    assert result.code == 1 and found["Closes the issue"][0] == found["Committed"][0] == "failed"
    assert "git commit" in found["Committed"][1] and "lint: trailing space" in found["Committed"][1]
    assert "nothing matches /git push/, and the nearest is `git commit" in found["Pushed"][1]
    judged = prompt_of(calls(server, "judge")[0])
    assert "this call failed" in judged and " M a" in judged.partition("repository afterwards")[2]
    assert "cannot run commands" not in sent(server)


@pytest.mark.parametrize(("formula", "code"), [("=SUM(A1:A2)", 0), ("=A1", 1)])
def test_a_workbook_is_made_with_the_suites_packages_and_read(tmp_path, formula, code):
    verify = "import openpyxl; assert openpyxl.load_workbook('out.xlsx').active['A3'].value == '=SUM(A1:A2)'"
    total = {"kind": "contains", "value": "SUM(", "source": "files", "path": "*.xlsx"}
    assertions = command("Sums", "python evals/verify.py"), {"text": "Has a total", "check": total}
    skill = write_case(tmp_path, *assertions, protocol="maiden", suite={"packages": ["openpyxl"]})
    (skill / "evals").mkdir()
    (skill / "evals" / "verify.py").write_text(verify)
    make = f"import openpyxl; b = openpyxl.Workbook(); b.active['A3'] = '{formula}'; b.save('out.xlsx')"
    index = make_index(tmp_path / "wheels", "openpyxl", "et_xmlfile")
    with Server(acting(bash(f'python -c "{make}"'), bash("touch /opt/packages/x; ls /opt"))) as server:
        refused = run_agent(skill, server, env=index)
        assert (refused.code, server.bodies) == (3, []) and "--install" in refused.summary["stopped"]
        result = run_agent(skill, server, "--install", env=index)
    assert result.code == code, result.out
    assert [outcome for outcome, _ in outcomes(result).values()] == ["failed" if code else "passed"] * 2
    answer = result.saved("run.json")["cases"][0]["trials"][0]["answer"]
    assert Path(result.summary["run_dir"], answer["kept"]["out.xlsx"]).read_bytes().startswith(b"PK")
    assert (
        "Read-only" in answer["tool_calls"][1]["result"] and "evals" not in answer["tool_calls"][1]["result"]
    )


def test_a_crashed_script_fails_and_a_damaged_workbook_is_an_error(tmp_path):
    absent = {"kind": "not_contains", "value": "#REF!", "source": "files", "path": "*.xlsx"}
    assertions = (
        used("Recalculates", "recalc", succeeded=True),
        {"text": "No errors", "check": absent},
        "It is tidy",
    )
    skill = write_case(tmp_path, *assertions, protocol="maiden", body="Do the work. See recalc.py.")
    (skill / "recalc.py").write_text("raise RuntimeError('no sheet to calculate')")
    judge = scripted(judge=lambda _, prompt: {"verdicts": [{"n": 1, "quote": "", "holds": False}]})
    moves = bash("echo junk > out.xlsx"), bash("python $CLAUDE_SKILL_DIR/recalc.py")
    with Server(acting(*moves, helpers=judge)) as server:
        found = outcomes(run_agent(skill, server))
    assert found["Recalculates"][0] == "failed" and "no sheet to calculate" in found["Recalculates"][1]
    for text in ("No errors", "It is tidy"):
        assert found[text][0] == "errored" and "damaged" in found[text][1]


def test_the_judge_sees_a_picture_that_the_agent_made(tmp_path):
    picture = base64.b64encode(PNG).decode()
    skill = write_case(tmp_path, "The chart is blank", protocol="maiden")
    with Server(acting(bash(f"echo {picture} | base64 -d > chart.png"))) as server:
        assert run_agent(skill, server).code == 0
    blocks = calls(server, "judge")[0]["messages"][0]["content"]
    assert [block["source"]["data"] for block in blocks if block["type"] == "image"] == [picture]


def test_a_rubric_is_scored_with_the_picture_too(tmp_path):
    picture = base64.b64encode(PNG).decode()
    skill = write_case(tmp_path, command("Made", "test -f chart.png"), protocol="maiden")
    scored = []

    def helpers(body):
        scored.append(body)
        return marks("55555", asked_for(body))

    with Server(acting(bash(f"echo {picture} | base64 -d > chart.png"), helpers=helpers)) as server:
        assert run_agent(skill, server, "--rubric").code == 0
    blocks = scored[0]["messages"][0]["content"]
    assert [block["source"]["data"] for block in blocks if block["type"] == "image"] == [picture]


def test_a_missing_program_is_named_before_any_call_and_its_cases_are_not_testable(tmp_path):
    cases = [
        {"prompt": "Convert it.", "assertions": [command("Made", "test -f out")]},
        {
            "prompt": "Try anyway.",
            "programs": [],
            "protocol": "maiden",
            "assertions": [command("Made", "test -f out")],
        },
    ]
    skill = write_skill(tmp_path, "Always run `python convert.py` last.", evals=cases)
    (skill / "convert.py").write_text(
        "import subprocess\nsubprocess.run(['office-suite', '--headless'])\nimport absent_lib"
    )
    with Server(acting(bash("python $CLAUDE_SKILL_DIR/convert.py"))) as server:
        lacking = " ".join(run_agent(skill, server, "--dry-run").summary["lacking"])
        assert "needs office-suite at convert.py:2" in lacking and "absent_lib at convert.py:3" in lacking
        assert server.bodies == []
        result = run_agent(skill, server)
    assert result.code == 3 and "Convert it." not in sent(server)
    assert [(case["status"], "office-suite" in case["reason"]) for case in result.evals] == [
        ("untestable", True)
    ] * 2


def test_a_script_that_lacks_its_program_and_exits_with_0_does_not_pass(tmp_path):
    skill = write_case(
        tmp_path,
        used("Recalculates", "recalc", succeeded=True),
        protocol="maiden",
        body="Do the work. See recalc.py.",
    )
    (skill / "recalc.py").write_text("import os\nos.system('office-suite --headless')")
    with Server(acting(bash("python $CLAUDE_SKILL_DIR/recalc.py"))) as server:
        result = run_agent(skill, server)
    assert result.code == 3 and "needed office-suite" in result.evals[0]["reason"]
