"""The project's own shape: layers, generated files, start-up and installation."""

import json
import os
import shutil
import subprocess
import sys
import sysconfig
import venv

import pytest

from agent_audit.store.json_schemas import build_schemas
from harness import ROOT, TICKET, cli

PACKAGE = ROOT / "pipeline" / "agent_audit"


def test_few_modules_lie_loose():
    assert len(list(PACKAGE.glob("*.py"))) <= 9


def test_the_schemas_are_those_of_the_records():
    stored = {
        path.name: json.loads(path.read_text(encoding="utf-8")) for path in (ROOT / "schemas").glob("*.json")
    }
    assert stored == build_schemas(), "run `make schemas`"


def test_help_loads_no_heavy_library():
    run = subprocess.run(
        [sys.executable, "-X", "importtime", "-m", "agent_audit", "--help"], capture_output=True, text=True
    )
    loaded = {line.rpartition("|")[2].strip() for line in run.stderr.splitlines()}
    assert "click" in loaded and not loaded & {
        "anthropic",
        "claude_agent_sdk",
        "pydantic",
        "httpx2",
        "rich",
        "ddgs",
    }


def test_our_own_skills_pass_lint():
    result = cli("lint", ROOT / "skills", "--json")
    findings = [json.loads(line)["findings"] for line in result.out.splitlines()]
    assert findings == [[]] * len(list((ROOT / "skills").rglob("SKILL.md"))) != []


@pytest.mark.parametrize("source", ["wheel", "git"])
def test_an_installed_copy_runs_an_audit(tmp_path, source):
    project, home = tmp_path / "project", tmp_path / "venv"
    shutil.copytree(ROOT / "pipeline", project / "pipeline", ignore=shutil.ignore_patterns("__pycache__"))
    for name in ("pyproject.toml", "README.md", ".gitignore"):
        shutil.copy(ROOT / name, project)
    venv.create(home)
    # Dependencies are borrowed from this environment. A plain path does not bring the editable install with it.
    (next(home.glob("lib/*/site-packages")) / "borrowed.pth").write_text(sysconfig.get_path("purelib"))
    python = home / "bin" / "python"

    environ = {name: value for name, value in os.environ.items() if name != "PYTHONPATH"}

    def call(*command, cwd=project):
        return subprocess.run(
            command, cwd=cwd, env=environ, check=True, capture_output=True, text=True
        ).stdout

    if source == "wheel":
        call(sys.executable, "-m", "build", "--wheel", "--no-isolation")
        (what,) = project.glob("dist/*.whl")
    else:
        call("git", "init")
        call("git", "add", ".")
        call("git", "-c", "user.name=test", "-c", "user.email=test@example.com", "commit", "-m", "test")
        what = f"git+{project.as_uri()}"
    call(
        python,
        "-m",
        "pip",
        "install",
        "--no-deps",
        "--no-index",
        "--no-build-isolation",
        "--ignore-installed",
        what,
    )
    shutil.rmtree(project)
    skill = shutil.copytree(TICKET, tmp_path / "ticket-reply")
    summary = json.loads(call(home / "bin" / "agent-audit", "run", skill, "--mock", "--json", cwd=tmp_path))
    assert summary["cases"]["passed"] == 5 and (skill / "run" / "run-1" / "report.html").exists()
    assert call(python, "-c", "import agent_audit; print(agent_audit.__file__)", cwd=tmp_path).startswith(
        str(home)
    )
