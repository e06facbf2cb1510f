"""Runs the action's shell steps as a runner would. The installed package stands in for its install step."""

import os
import re
import shutil
import subprocess
import sys
from pathlib import Path
from xml.etree import ElementTree

import pytest
import yaml

from harness import git
from shop_audits import SKILL, call, commit_all, edit
from skill_folders import write_tree

ROOT = Path(__file__).parents[2]
ACTION = yaml.safe_load((ROOT / "action.yml").read_text())
STEPS = ACTION["runs"]["steps"]


def run_action(workspace, pull_request=None, **inputs):
    inputs.setdefault("since", "")
    temp = workspace.parent / "runner temp"
    shutil.rmtree(temp, ignore_errors=True)
    write_tree(temp, {"agent-audit-venv/bin": Path(sys.executable).parent, "summary": ""})
    values = {
        f"inputs.{name}": inputs.get(name, given["default"]) for name, given in ACTION["inputs"].items()
    }
    files = {"RUNNER_TEMP": temp, "GITHUB_OUTPUT": temp / "output", "GITHUB_STEP_SUMMARY": temp / "summary"}
    write_tree(temp, {"event.json": {"pull_request": pull_request}})
    files["GITHUB_EVENT_PATH"] = temp / "event.json"
    log = ""
    for step in (step for step in STEPS if "run" in step and step["id"] != "install"):
        own = {name: values[value.strip("${ }")] for name, value in step["env"].items()}
        (temp / "output").write_text("")
        done = subprocess.run(
            ["bash", "--noprofile", "--norc", "-eo", "pipefail", "-c", step["run"]],
            cwd=workspace,
            env=os.environ | files | own,
            stdout=subprocess.PIPE,
            stderr=subprocess.STDOUT,
            text=True,
        )
        log += done.stdout
        for name, value in re.findall(r"(?m)^([\w-]+)=(.*)$", (temp / "output").read_text()):
            values[f"steps.{step['id']}.outputs.{name}"] = value
        if done.returncode:
            break
    outputs = {name: values[given["value"].strip("${ }")] for name, given in ACTION["outputs"].items()}
    assert outputs["exit-code"] == str(done.returncode), log
    return done.returncode, log, (temp / "summary").read_text(), Path(outputs["reports"])


@pytest.fixture
def workspace(tmp_path):
    return write_tree(tmp_path / "checkout", {"my skills/shop/SKILL.md": SKILL})


def test_a_regression_against_the_committed_results_fails_the_job(workspace):
    skill = workspace / "my skills/shop"
    assert call("run", skill, "--mock").exit_code == call("accept", skill).exit_code == 0
    shutil.rmtree(skill / "run")
    commit_all(workspace)
    edit(skill, "Goodbye", "Bye")

    code, log, summary, reports = run_action(
        workspace, path="my skills\n", model="mock", args="--no-baseline"
    )

    assert code == 1
    assert "\n::error file=my skills/shop/SKILL.md,line=6,title=Failed" in log
    assert summary.startswith("### `shop` failed")
    assert sorted(path.name for path in reports.iterdir()) == ["junit.xml", "report.md", "shop.html"]
    assert int(ElementTree.parse(reports / "junit.xml").getroot().attrib["failures"]) > 0


def test_a_pull_request_is_measured_from_its_base(workspace):
    skill = workspace / "my skills/shop"
    assert call("run", skill, "--mock").exit_code == 0
    (skill / "SKILL.md").write_text(SKILL + "- If asked about parking, say `level 3`.\n")
    commit_all(workspace)
    edit(skill, "level 3", "level 5")
    commit_all(workspace)

    assert "pull_request.base.sha" in ACTION["inputs"]["since"]["default"]
    assert run_action(workspace, path="my skills", model="mock")[0] == 0
    code, log, _, _ = run_action(workspace, path="my skills", model="mock", since="HEAD~1")
    assert code == 1 and "1 change failed" in log


def test_the_intent_is_the_pull_requests_words_and_its_commit_messages_and_never_shell_code(workspace):
    skill = workspace / "my skills/shop"
    rules = "- If asked about parking, say `level 3`.\n- If asked about lockers, say `aisle 7`.\n"
    (skill / "SKILL.md").write_text(SKILL + rules)
    assert call("run", skill, "--mock").exit_code == 0
    commit_all(workspace)
    git(workspace, "tag", "base")
    for old, new, message in (
        ("level 3", "level 5", "Parking is on level 5"),
        ("aisle 7", "aisle 9", "Tidy up"),
    ):
        edit(skill, old, new)
        git(workspace, "commit", "-am", message)
    git(workspace.parent, "clone", "--depth=1", workspace.as_uri(), "shallow")
    clone, base = workspace.parent / "shallow", (workspace / ".git/refs/tags/base").read_text().strip()
    tricks = "--frozen $(touch ran) `touch ran` \"'\n::error::\0\ud800" + "é" * 65_000

    def audit(title):
        return run_action(
            clone, {"title": title, "body": tricks}, path="my skills", model="mock", since=base
        )[:2]

    assert audit("Tidy up")[0] == 1
    code, log = audit("Lockers move to aisle 9")
    assert code == 0, log
    assert not (clone / "ran").exists() and "\n::error::" not in log


def test_a_shallow_branch_is_not_blamed_for_what_its_base_has_gained(workspace):
    skill = workspace / "my skills/shop"
    (skill / "SKILL.md").write_text(SKILL + "- If asked about parking, say `level 3`.\n")
    assert call("run", skill, "--mock").exit_code == 0
    commit_all(workspace)
    git(workspace, "branch", "work")
    git(workspace, "checkout", "-b", "base")
    edit(skill, "level 3", "level 5")
    git(workspace, "commit", "-am", "Move")
    git(workspace.parent, "clone", "--depth=1", "--branch=work", workspace.as_uri(), "shallow")
    code, log, _, _ = run_action(workspace.parent / "shallow", path="my skills", model="mock", since="base")
    assert (code, "::warning" in log) == (0, False), log


def test_it_is_frozen_by_default(workspace):
    code, log, summary, _ = run_action(workspace, model="mock")
    assert code == 2
    assert "--frozen forbids" in log
    assert "did not finish (exit code 2)" in summary


def test_an_input_is_never_shell_code(workspace):
    name = "$(touch ran); *"
    (workspace / "my skills").rename(workspace / name)
    code, _, summary, _ = run_action(workspace, path=name, model="mock", frozen="false")
    assert (code, summary.split(":")[0]) == (0, "### `shop` passed")
    assert not (workspace / "ran").exists()
    assert not [step for step in STEPS if "${{" in step.get("run", "")]


@pytest.mark.skipif(not shutil.which("actionlint"), reason="needs actionlint on PATH")
def test_actionlint_passes_the_action_and_the_documented_workflow(tmp_path):
    example = re.search(r"(?s)```yaml\n(name: .*?)```", (ROOT / "docs/ci.md").read_text())[1]
    # actionlint reads only an action's metadata, so its steps are also given to it as a workflow.
    inputs = {name: {"type": "string"} for name in ACTION["inputs"]}
    steps = {
        "on": {"workflow_call": {"inputs": inputs}},
        "jobs": {"a": {"runs-on": "ubuntu-latest", "steps": STEPS}},
    }
    files = {
        "action.yml": (ROOT / "action.yml").read_text(),
        ".github/workflows/example.yml": re.sub(r"\S+/agent-audit@\S+", "./", example),
        ".github/workflows/steps.yml": yaml.safe_dump(steps),
    }
    commit_all(write_tree(tmp_path, files))
    done = subprocess.run(["actionlint"], cwd=tmp_path, capture_output=True, text=True)
    assert (done.returncode, done.stdout, done.stderr) == (0, "", "")


def test_the_commit_hook_lints_skills_and_agents_only(tmp_path):
    (hook,) = yaml.safe_load((ROOT / ".pre-commit-hooks.yaml").read_text())
    wanted = ["a/SKILL.md", "b/skill.md", ".claude/agents/team/c.md", "d.agent.md"]
    others = ["README.md", "docs/my-skill.md", "a/SKILL.md.bak"]
    assert [name for name in wanted + others if re.search(hook["files"], name)] == wanted
    write_tree(tmp_path, {"a/SKILL.md": "No frontmatter.\n"})
    assert call(*hook["entry"].split()[1:], tmp_path / "a/SKILL.md").exit_code == 1


@pytest.mark.parametrize(("wanted", "switch", "steps"), [("true", 1, 3), ("true", 0, 2), ("false", 1, 0)])
def test_the_sandbox_is_set_up_only_on_request(tmp_path, wanted, switch, steps):
    for name, script in {"sudo": 'echo "$@"', "sysctl": f"echo {switch}"}.items():
        (tmp_path / name).write_text(f"#!/bin/sh\n{script}\n")
        (tmp_path / name).chmod(0o755)
    script = next(step["run"] for step in STEPS if step.get("id") == "bubblewrap")
    variables = {"PATH": str(tmp_path), "WANTED": wanted}
    done = subprocess.run(
        ["/bin/bash", "-ec", script], env=variables, capture_output=True, text=True, check=True
    )
    assert (
        done.stdout.splitlines()
        == [
            "apt-get update -qq",
            "apt-get install -y -qq bubblewrap",
            "sysctl -w kernel.apparmor_restrict_unprivileged_userns=0",
        ][:steps]
    )
