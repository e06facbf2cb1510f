"""Whole audits under the real agent programs, each against a loopback model."""

import json
import os
import re
from contextlib import ExitStack
from dataclasses import replace
from pathlib import Path
from types import SimpleNamespace

import anyio
import pytest

from agent_audit.commands.compare.setup import open_comparison
from agent_audit.records.options import Options
from agent_programs import KEY, KEYS, PROGRAMS, ModelServer, find_root, needs
from comparisons import save_targets
from harness import cli, edit, scripted, wants, write_skill
from loopback import delayed, text
from sandboxed import command, make_index

SAVE, SIGN = "Save the version to a file.", "Sign off as Quillfeather."
SAVING = "python -c 'import et_xmlfile; print(et_xmlfile.__version__)' > version && echo saved-$((6 * 7))"


def follow(program, *, signs):
    """A model that keeps the skill's rules, or all but the second. Without the skill it does nothing."""

    def respond(body):
        shown = json.dumps(body)
        if "skill/SKILL.md" not in shown:
            return text("Which version?")
        if SIGN not in shown:
            return program.read(find_root(body) / "skill" / "SKILL.md")
        if "saved-42" not in shown:
            return program.shell(SAVING)
        return text("Saved. Quillfeather" if signs else "Saved.")

    return respond


def as_target(program, server):
    prices = {"input_usd_per_million": 2, "output_usd_per_million": 10}
    chosen = {"runner": program.runner, "model": program.model, "base_url": program.url(server)}
    return {"type": "model", "id": program.runner, **chosen, **prices}


@needs("codex")
@needs("gemini")
@needs("opencode")
def test_all_four_are_compared_rule_by_rule_with_packages_a_command_check_and_a_baseline(tmp_path):
    used = {"kind": "tool_used", "value": "Bash", "input_match": "et_xmlfile", "succeeded": True}
    assertions = [
        command("The file holds a version", "grep -q '^[0-9]' version") | {"claim": "saves"},
        {"text": "Runs the package", "claim": "saves", "check": used},
        {"text": "Signs", "claim": "signs", "check": {"kind": "contains", "value": "Quillfeather"}},
    ]
    skill = write_skill(
        tmp_path,
        f"{SAVE}\n\n{SIGN}",
        evals=[{"id": 1, "prompt": "Go.", "claim": "saves", "also": ["signs"], "assertions": assertions}],
        claims=[{"id": "saves", "quote": SAVE}, {"id": "signs", "quote": SIGN}],
        packages=["et_xmlfile"],
    )
    with ExitStack() as stack:
        targets = [
            as_target(program, stack.enter_context(ModelServer(follow(program, signs=name != "codex"))))
            for name, program in PROGRAMS.items()
        ]
        flags = (
            "--targets",
            save_targets(tmp_path, *targets),
            "--install",
            "--concurrency",
            2,
            "--timeout",
            600,
        )
        result = cli("run", skill, *flags, env=KEYS | make_index(tmp_path / "index", "et_xmlfile"))
    compared = json.loads((skill / "run/run-1/comparison.json").read_text())["result"]
    kept = {
        row["name"]: {name: cell["status"] for name, cell in row["cells"].items()}
        for row in compared["claims"]
    }
    everywhere = dict.fromkeys(PROGRAMS, "passed")
    assert kept == {"saves": everywhere, "signs": everywhere | {"codex": "failed"}}
    assert re.search(
        rf"Rule +agent +gemini +opencode +codex\nsigns: {SIGN} +(passed +){{3}}failed\n1 other rule",
        result.out,
    )
    programs = {target["target_id"]: target["program"] for target in compared["targets"]}
    titles = {"agent": "Claude Code", "codex": "Codex", "gemini": "Gemini CLI", "opencode": "OpenCode"}
    for name, title in titles.items():
        assert re.fullmatch(rf"{title} \d+\.\d+\.\d+", programs[name]) and programs[name] in result.out
        run = json.loads((skill / f"run/targets/{name}/run-1/run.json").read_text())
        grades = [grade for one in run["cases"][0]["assertions"] for grade in one["grades"]]
        assert [grade["passed"] for grade in grades if grade["arm"] == "baseline"] == [False] * 3
    assert not any(KEY.encode() in path.read_bytes() for path in skill.rglob("*") if path.is_file())


@needs("codex")
def test_a_mutant_and_an_edit_are_caught_under_another_program(tmp_path):
    program, helpers = PROGRAMS["codex"], scripted()
    signs = wants("Quillfeather", claim="signs")
    skill = write_skill(
        tmp_path, f"Be brief.\n\n{SIGN}", evals=[signs], claims=[{"id": "signs", "quote": SIGN}]
    )

    def respond(body):
        shown = json.dumps(body)
        if "messages" in body:
            return helpers(body)
        if "skill/SKILL.md" in shown and "Be brief." not in shown:
            return program.read(find_root(body) / "skill" / "SKILL.md")
        return text("Quillfeather" if SIGN in shown else "Hello.")

    with ModelServer(respond) as server:
        flags = (
            "--runner",
            "codex",
            "--model",
            program.model,
            "--base-url",
            server.openai_url,
            "--frozen",
            "--json",
        )
        first = cli("run", skill, *flags, "--mutants", "delete")
        edit(skill, "Quillfeather", "Inkwell")
        second = cli("run", skill, *flags)
    assert (first.code, first.summary["claims"][0]["status"]) == (0, "guarded")
    assert (second.code, [one["outcome"] for one in second.summary["edits"]]) == (1, ["broke"])


@needs("codex")
def test_a_comparison_asks_once_before_it_installs(tmp_path):
    asked = []
    progress = SimpleNamespace(say=print, show=print, confirm=lambda question: bool(asked.append(question)))
    skill = write_skill(tmp_path, "Say ok.", evals=[wants("ok")], packages=["et_xmlfile"])

    async def compare(options):
        async with open_comparison(skill, options, progress, {**os.environ, **KEYS}) as comparison:
            return await comparison.run()

    with ModelServer(text("unused")) as server:
        targets = save_targets(tmp_path, *(as_target(PROGRAMS[name], server) for name in ("agent", "codex")))
        summary = anyio.run(compare, Options(targets=targets))
    assert (len(asked), summary.exit_code, server.requests) == (1, 3, [])


@pytest.mark.parametrize("runner", [pytest.param(name, marks=needs(name)) for name in ("agent", "codex")])
def test_concurrent_trials_that_never_end_stay_within_the_budget(tmp_path, runner):
    program, skill = (
        PROGRAMS[runner],
        write_skill(tmp_path, "Say ok.", evals=[wants("ok", n) for n in range(4)]),
    )
    # Input is free here, so each reply costs all that was reserved for it: $0.01.
    endless = delayed(replace(program.shell("true"), output_tokens=1000), 0.2)
    with ModelServer(endless) as server:
        flags = ("--runner", runner, "--model", program.model, "--base-url", program.url(server))
        terms = ("--price", 0, 10, "--max-tokens", 1000, "--budget", 0.155, "--no-baseline", "--json")
        result = cli("run", skill, *flags, *terms, env=KEYS)
    assert (result.code, len(server.requests), result.summary["cost_usd"]) == (3, 15, pytest.approx(0.15))
    assert "budget is left" in Path(result.summary["run_dir"], "run.json").read_text()
