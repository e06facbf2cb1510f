"""The manual's commands run, its links lead somewhere, and its help text is the real one."""

import json
import re
import shlex
import shutil
import subprocess
import sys
import tomllib
from dataclasses import fields
from pathlib import Path
from typing import get_args

import click
import pytest

from agent_audit import Options
from agent_audit.cli.main import main
from agent_audit.records.status import MEANINGS
from agent_audit.records.suite import Check
from agent_audit.skill.read import read_skill
from agent_audit.store.suite import parse_suite, read_suite
from agent_logs import load, row, write_log
from harness import ROOT, cli
from help_page import HEADING, PAGE, render_help

PAGES = [ROOT / "README.md", ROOT / "skills/examples/README.md", *sorted((ROOT / "docs").glob("*.md"))]
MOST_WORDS = 21_500
# These name a key, a server or a download, so only their arguments are checked.
NEEDS_A_MODEL = re.compile(r"anthropic:|openai:|\blocal\b|--batch|--logs ~")


def blocks(page, language):
    return re.findall(rf"(?ms)^```{language}\n(.*?)^```", page.read_text(encoding="utf-8"))


def commands(page):
    lines = "".join(blocks(page, "sh")).replace("\\\n", " ").splitlines()
    own = [re.split(r" [|>]+ ", line)[0] for line in lines if line.startswith("agent-audit ")]
    return [shlex.split(line, comments=True)[1:] for line in own]


@pytest.fixture
def project(tmp_path_factory, monkeypatch):
    """It is slow to build, so later tests get a copy. Saved runs name their paths, so the place is the same."""
    folder, saved = (tmp_path_factory.getbasetemp() / name for name in ("manual", "manual-saved"))
    shutil.rmtree(folder, ignore_errors=True)
    folder.mkdir()
    monkeypatch.chdir(folder)
    if saved.exists():
        shutil.copytree(saved, folder, dirs_exist_ok=True)
    else:
        build_project()
        shutil.copytree(folder, saved)


def build_project():
    """What the pages speak of: a repository with an audited skill, a folder of skills and some agents."""
    shutil.copytree(ROOT / "skills", "skills")
    for name in ("my-skill", "my-skills/library-desk", "skills/my-skill"):
        shutil.copytree(ROOT / "skills/examples/library-desk", name)
    Path("agents").mkdir()
    for name in ("first", "second"):
        Path(f"agents/{name}.md").write_text(
            f"---\nname: {name}\ndescription: Helps.\n---\nAlways say `hello`.\n"
        )
    Path("agent-audit.toml").write_text(blocks(PAGE, "toml")[0])
    skill = read_skill(Path("my-skill"))
    reply = row("assistant", f"A reply that repeats the skill:\n{skill.body}".replace("\n", " "))
    write_log(Path("conversation.jsonl"), [row("user", "Hello"), *load(skill.body, skill.name), reply])
    Path("labelled.jsonl").write_text('{"output": "red", "assertion": "Says red", "passed": true}\n')
    assert [cli(command, "my-skill").code for command in ("run", "run", "accept")] == [0, 0, 0]
    assert [cli("run", name).code for name in ("my-skills", "skills")] == [0, 1]
    test = {
        "vars": {"agent": "file://../agents/first.md", "task": "hi"},
        "assert": [{"type": "contains", "value": "hello"}],
    }
    Path("evals").mkdir()
    Path("evals/promptfooconfig.yaml").write_text(
        json.dumps({"prompts": ["{{agent}}\n\n{{task}}"], "tests": [test]})
    )
    assert cli("run", "agents", "--shard", "1/1", "--run-dir", "downloaded-artifacts").code == 0
    for arguments in ("init -b main", "add .", "-c user.name=t -c user.email=t@example.com commit -m t"):
        subprocess.run(["git", *arguments.split()], check=True, capture_output=True)


@pytest.mark.parametrize("page", [page for page in PAGES if commands(page)], ids=lambda page: page.name)
def test_commands(page, project):
    for name, *arguments in commands(page):
        if NEEDS_A_MODEL.search(" ".join(arguments)):
            assert main.get_command(click.Context(main), name).make_context(name, arguments).params
        else:
            result = cli(name, *arguments, stdin="")
            assert result.code in (0, 1), (name, arguments, result.err)


def test_the_python_example(project, capsys):
    exec(blocks(PAGE, "python")[0])
    assert capsys.readouterr().out.startswith("passed 5 ()")


def prose(page):
    """All of a page but the generated help."""
    return page.read_text(encoding="utf-8").partition(HEADING)[0]


def test_every_option_is_a_flag_or_is_named():
    flags = {flag for param in main.get_command(click.Context(main), "run").params for flag in param.opts}
    others = [field.name for field in fields(Options) if "--" + field.name.replace("_", "-") not in flags]
    assert (
        others and [name for name in others if f"`{name}`" not in prose(PAGE).partition("## Python")[2]] == []
    )


def test_every_check_is_described():
    text = prose(ROOT / "docs/suite.md")
    assert [kind for kind in get_args(Check.model_fields["kind"].annotation) if f"`{kind}`" not in text] == []


def test_the_key_lists_every_status():
    key = prose(ROOT / "docs/reports.md").split("\n## ")[1]
    assert sorted(re.findall(r"(?m)^\| ([a-z ]+) \|", key)) == sorted(MEANINGS)


def test_the_manual_stays_short():
    words = {page.name: len(prose(page).split()) for page in [PAGES[0], *PAGES[2:]]}
    assert sum(words.values()) < MOST_WORDS, words


def test_the_suite_example():
    raw = json.loads(blocks(ROOT / "docs/suite.md", "json")[0])
    assert len(parse_suite(raw, "suite.md").suite.evals[0].assertions) == 3


def test_the_documented_help_is_the_real_one():
    assert PAGE.read_text(encoding="utf-8").partition(HEADING)[2] == render_help(), "Run `make schemas`."


def anchors(page):
    """As GitHub names them."""
    headings = re.findall(r"(?m)^#+ (.*)", page.read_text(encoding="utf-8"))
    return {re.sub(r"[^\w -]", "", heading.lower()).replace(" ", "-") for heading in headings}


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_links_and_paths_exist(page):
    text = page.read_text(encoding="utf-8")
    found = re.findall(r"\]\((?!http)([^)#]*)#?([^)]*)\)", text)
    links = [(page.parent / file if file else page, anchor) for file, anchor in found]
    paths = [ROOT / path for path in re.findall(r"`((?:pipeline|tests|benchmarks)/[\w/.]*)`", text)]
    assert [path for path in [*dict(links), *paths] if not path.exists()] == []
    assert [(path.name, anchor) for path, anchor in links if anchor and anchor not in anchors(path)] == []


def test_the_design_page_names_real_modules():
    text, package = (ROOT / "docs/design.md").read_text(encoding="utf-8"), ROOT / "pipeline/agent_audit"
    named = re.findall(r"`(\w+/[\w/]+\.(?:py|md))`", text)
    assert (
        named
        and [path for path in named if not (package / path).exists() and not (ROOT / path).exists()] == []
    )


def test_the_design_page_lists_the_packages_in_the_order_of_the_import_rules():
    settings = tomllib.loads((ROOT / "pyproject.toml").read_text(encoding="utf-8"))
    layers = settings["tool"]["importlinter"]["contracts"][0]["layers"]
    packages = [name for name in layers if (ROOT / "pipeline/agent_audit" / name).is_dir()]
    assert re.findall(r"(?m)^\| `(\w+)/` \|", prose(ROOT / "docs/design.md")) == packages


def test_the_readme_lists_every_page():
    readme = (ROOT / "README.md").read_text(encoding="utf-8")
    assert [page.name for page in PAGES[2:] if f"(docs/{page.name})" not in readme] == []


def test_the_walk_through_ends_each_step_as_it_says(tmp_path):
    """The page quotes the local model. The mock must reach the same verdicts with the same commands."""
    page, checkout = ROOT / "docs/start.md", tmp_path / "checkout"
    shutil.copytree(ROOT / "skills", checkout / "skills")
    script = [
        "set -e",
        f'agent-audit() {{ {shlex.quote(sys.executable)} -m agent_audit "$@" || test $? = 1; }}',
        'git() { command git -c user.name=t -c user.email=t@example.com "$@"; }',
        "".join(blocks(page, "sh")).replace("--model local", "--model mock"),
    ]
    done = subprocess.run(["bash", "-c", "\n".join(script)], cwd=checkout, capture_output=True, text=True)
    assert done.returncode == 0, done.stderr
    outcomes = re.compile(r"(?m)^(?:[A-Z]+ library-desk(?=:)|.*changes? since .*)")
    assert outcomes.findall(done.stdout) == outcomes.findall("".join(blocks(page, "text")))


def test_the_readme_quotes_the_walk_through():
    _, quoted = blocks(ROOT / "README.md", "text")[0].split("\n\n", 1)
    assert quoted in (ROOT / "docs/start.md").read_text(encoding="utf-8")


def test_the_sample_run_still_opens(tmp_path, monkeypatch):
    """The sample was saved in format 1, so this guards stored data. Do not regenerate it to pass."""
    monkeypatch.chdir(tmp_path)
    sample = shutil.copytree(ROOT / "runs/sample", "runs/sample") + "/library-desk"
    shown = cli("report", sample, "--format", "terminal").out
    assert "PASSED library-desk: 4 of 5 cases passed, 1 pending" in shown
    assert "UNDECIDED never-recommend-bookshop  SKILL.md:12" in shown
    assert "Coverage: 5 of 6 rules tested." in shown
    assert cli("show", sample, "--json").summary["assertions"] == 18
    assert all(
        one.untouched
        for case in read_suite(Path(sample, "refs/schemas.json")).suite.evals
        for one in case.assertions
    )


def test_the_planted_fault_is_found(tmp_path):
    skill = shutil.copytree(ROOT / "skills/examples/release-notes", tmp_path / "release-notes")
    claims = cli("run", skill, "--mock", "--json").summary["claims"]
    assert [claim["line"] for claim in claims if claim["status"] == "broken"] == [8]
