"""Every command that a report advises runs as printed, and every outcome has a next step."""

import html
import json
import re
import shlex
import shutil
import subprocess
from pathlib import Path

import pytest

from agent_audit.cli.grouped import RUN_EXAMPLES, RUN_GROUPS
from agent_audit.cli.run import command as run_command
from agent_audit.report.commands import quote
from agent_collections import build_shelf, respond
from agent_trials import MODEL
from comparisons import save_targets
from harness import (
    cli,
    copy_ticket,
    edit,
    follow,
    load_suite,
    save_suite,
    scripted,
    verdicts,
    via,
    wants,
    write_skill,
)
from loopback import Server, error, text

SKILL = Path("my skills/it's/ticket-reply")
A_SCREEN = 50


def list_advised(outcome):
    """The commands in what was printed, in the saved page, and in the pull-request summary."""
    folder = Path(re.findall(r"Saved in (.*)", outcome.out)[-1])
    marked = re.findall(r'<code class="command">(.*?)</code>', (folder / "report.html").read_text())
    printed = outcome.out + cli("report", folder, "--format", "markdown").out
    assert "agent-audit" not in re.sub(r"`agent-audit [^`]*`", "", outcome.out)
    saved = (folder / "summary.json").read_text() if (folder / "summary.json").exists() else "{}"
    assert " PATH" not in saved
    advised = [one for key in ("changes", "actions") for one in json.loads(saved).get(key, ())]
    in_json = [step["command"] for one in advised for step in one["steps"] if step["command"]]
    return sorted({*re.findall(r"`(agent-audit [^`]*)`", printed), *map(html.unescape, marked), *in_json})


def run_each(commands, folder: Path):
    """Each starts from the same files, as it would for a reader who chose only that one. Returns their verbs."""
    saved = shutil.copytree(folder, folder.with_name("saved"))
    for command in commands:
        outcome = cli(*shlex.split(command)[1:], stdin="q\n")
        assert outcome.code != 2 and outcome.out + outcome.err, (command, outcome.err)
        assert "ANTHROPIC_API_KEY" not in outcome.out + outcome.err, command
        for made in folder.iterdir():
            shutil.rmtree(made) if made.is_dir() else made.unlink()
        shutil.copytree(saved, folder, dirs_exist_ok=True)
    return {command.split()[1] for command in commands}


@pytest.fixture
def work(tmp_path, monkeypatch):
    (folder := tmp_path / "work").mkdir()
    monkeypatch.chdir(folder)
    return folder


def test_after_a_first_audit(work):
    copy_ticket(SKILL.parent)
    edit(
        SKILL,
        "- Never",
        "".join(f"- If asked about part {n}, say `bin {n}`.\n" for n in range(30)) + "- Never",
    )
    first = cli("run", SKILL, "--mock")
    commands = list_advised(first)
    assert any("--cover all" in one for one in commands) and len(first.out.splitlines()) < A_SCREEN
    # The untested claims each have a command of one form, so one of them stands for all.
    by_form = {re.sub(r"\d+", "", command): command for command in commands}
    assert "run" in run_each(by_form.values(), work)


def test_after_an_edit_a_failure_and_an_error_with_files_kept_elsewhere(work):
    def trial(system, prompt):
        return error(400) if "brake" in prompt else follow(system, prompt)

    copy_ticket(SKILL.parent)
    places = ("--suite", "kept/my suite.json", "--run-dir", "kept/my runs")
    answers = scripted()
    with Server(answers) as server:
        cli("run", SKILL, *via(server), *places)
        cli("run", SKILL, *via(server), *places)
        edit(SKILL, "14 working days", "30 working days")
        answers.parts.update(trial=trial, judge=lambda system, prompt: verdicts(prompt, lambda *_: False))
        outcome = cli("run", SKILL, *via(server), *places)
        commands = list_advised(outcome)
        assert any("--resume" in one for one in commands) and any("--claim refund" in one for one in commands)
        assert run_each(commands, work) >= {"accept", "review", "run"}


def test_after_a_partial_and_an_ungraded_run(work):
    cases = [wants("ok", "a b"), wants("ok", 2) | {"assertions": [{"text": "Is kind", "human_review": True}]}]
    skill = write_skill(
        Path(), "Say `ok`. See [more](missing.md).", name="-notes", evals=[*cases, wants("ok", 3)]
    )
    partial = cli("run", skill.absolute(), "--mock", "--case", "a b", "--case", 2)
    assert "1 case not run (left out)" in partial.out
    verbs = run_each(list_advised(partial), work)
    shutil.rmtree(work.with_name("saved"))
    verbs |= run_each(list_advised(cli("run", skill.absolute(), "--mock", "--no-grade")), work)
    assert verbs >= {"review", "lint", "grade", "run"}


def test_after_a_collection(work):
    build_shelf(work, rose="44444", weed="22222")
    with Server(respond) as server:
        outcome = cli("run", "garden", "--rubric", *via(server))
        assert "Task completion 2: worth 2" in outcome.out
        assert run_each(list_advised(outcome), work) >= {"report", "review", "run"}


def test_after_a_comparison_with_no_choice(work):
    skill = write_skill(Path(), "Say ok.", evals=[wants("ok")])
    targets = save_targets(Path(), {"type": "fixture", "id": "bad", "behavior": "reckless"})
    outcome = cli("run", skill, "--targets", targets)
    commands = list_advised(outcome)
    assert outcome.code == 1 and "agent-audit run notes --targets targets.json" in commands
    run_each(commands, work)


def test_a_hundred_edits_fit_30_lines_and_a_harmless_one_asks_for_nothing(work):
    rules = [f"- If asked about part {n}, say `bin {n}`." for n in range(101)]
    skill = write_skill(Path(), "\n".join(["# Parts", *rules]), evals=[wants("bin 0")])
    cli("run", skill, "--mock")
    edit(skill, "# Parts", "# The parts")
    quiet = cli("run", skill, "--mock")
    assert quiet.code == 0 and "Nothing blocks a merge. 1 change since" in quiet.out
    assert "meant" not in quiet.out and not cli("report", skill, "--format", "github").out.count(
        "SKILL.md,line=5"
    )

    edit(skill, "\n".join(rules[1:]), "")
    loud = cli("run", skill, "--mock")
    assert loud.code == 1 and len((loud.out + loud.err).splitlines()) <= 30


def test_the_pull_request_summary_says_what_accept_changed(work):
    skill = copy_ticket(Path())
    cli("run", skill, "--mock")
    edit(skill, "- Never offer a discount.\n", "")
    changes = cli("accept", skill, "--json").summary["rewritten"]
    summary = cli("report", skill, "--format", "markdown").out
    assert changes and all(" ".join(line.split())[:60] in summary for line in changes)


def test_an_unreadable_skill_or_suite_shows_in_every_format(work):
    for name in ("good", "spoilt"):
        write_skill(Path("all"), "Always say `ok`.", name=name, evals=[wants("ok")])
    save_suite(Path("all/spoilt"), load_suite(Path("all/spoilt")) | {"evals": 7})
    (write_skill(Path("all"), "", name="bare") / "SKILL.md").write_text("no frontmatter")
    with Server(text("ok")) as server:
        assert cli("run", "all", *via(server)).code == 2
    for path in ("all", "runs/collection-1"):
        shown = {
            form: cli("report", path, "--format", form).out for form in ("junit", "markdown", "csv", "github")
        }
        assert all("all/bare" in one and "all/spoilt" in one for one in shown.values())
        assert shown["junit"].count("<error") == shown["github"].count("::error") == 2
        assert shown["markdown"].startswith("## 3 skills: 2 errored, 1 passed")


def test_after_adding_a_case(work):
    copy_ticket(SKILL.parent)
    cli("run", SKILL, "--mock")
    commands = re.findall(r"`(agent-audit [^`]*)`", cli("add", SKILL, "--prompt", "Where is my bike?").out)
    assert run_each(commands, work) == {"run"}


def test_the_help_of_run_groups_every_flag_once_and_its_examples_parse():
    shown = cli("run", "--help").out
    flags = [max(param.opts, key=len) for param in run_command.params if param.opts[0].startswith("-")]
    assert sorted(re.findall(r"(?m)^  (--[a-z-]+)", shown)) == sorted(flags)
    assert {flag for group in RUN_GROUPS.values() for flag in group} <= {*flags, "--help"}
    assert (
        shown.index("Examples:")
        < shown.index("Start here:")
        < shown.index("  --model")
        < shown.index("  --shard")
    )
    for example in RUN_EXAMPLES:
        assert run_command.make_context("run", shlex.split(example)[2:]).params["paths"]


def test_a_rule_that_passes_only_on_a_retry_is_called_flaky_and_nothing_else(work):
    skill = write_skill(
        Path(), "Say ok.", evals=[wants("ok", claim="ok")], claims=[{"id": "ok", "quote": "Say ok."}]
    )
    replies = iter(["no"])
    with Server(lambda body: text(next(replies, "ok"))) as server:
        outcome = cli("run", skill, *via(server), "--no-baseline")
        assert re.search(r"(?m)^  flaky +SKILL.md:5", outcome.out)
        assert any("--repeat 8" in command for command in list_advised(outcome))
        run_each(list_advised(outcome), work)


def test_the_rules_of_cases_that_were_not_named_are_left_out_and_need_no_new_case(work):
    skill = copy_ticket(Path())
    cli("run", skill, "--mock")
    partial = cli("run", skill, "--mock", "--case", 1)
    assert re.search(r"(?m)^  not run +SKILL.md:10", partial.out)
    assert list_advised(partial) and not any("--cover" in command for command in list_advised(partial))
    assert cli("report", skill, "--format", "junit").out.count("<skipped") == 1


def test_a_merge_that_lacks_a_shard_does_not_read_as_a_pass(work):
    build_shelf(work, rose="44444", tulip="55555")
    cli("run", "garden", "--rubric", "--mock", "--shard", "1/2")
    assert cli("merge", ".").code == 3
    assert "Missing shards: 2" in cli("report", "runs/collection-2", "--format", "junit").out


def test_after_a_rule_is_found_redundant(work):
    rule = {"id": "ok", "quote": "Say `ok`."}
    skill = write_skill(
        Path(), "Be brief.\n\nSay `ok`.", claims=[rule], evals=[wants("ok") | {"claim": "ok"}]
    )
    answers = scripted(trial=lambda system, prompt: "no" if "Do otherwise" in system else "ok")
    with Server(answers) as server:
        commands = list_advised(cli("run", skill, *via(server), "--mode", "comprehensive"))
        assert "trim" in run_each(commands, work)


def test_after_a_grader_that_is_about_triggers(work):
    skill = write_skill(Path(), "Say `ok`.")
    (case := skill / "evals" / "loads").mkdir(parents=True)
    (case / "case.yaml").write_text("prompt: Hello\ngraders:\n- {name: used, type: tool_used, tool: Skill}\n")
    (skill / "evals" / "triggers.json").write_text('[{"query": "Hello", "should_trigger": false}]')
    with Server(text("ok")) as server, pytest.MonkeyPatch.context() as patch:
        patch.setenv("ANTHROPIC_API_KEY", "dummy")
        outcome = cli("run", skill, "--model", f"anthropic:{MODEL}", "--base-url", server.url)
        assert "triggers" in run_each(list_advised(outcome), work)


@pytest.mark.parametrize(
    "name", ["use `renew` limit", "it's $(late)", "--resume", "two  spaces", "a\nb\x1b", "##[x"]
)
def test_an_odd_id_reaches_the_shell_as_it_is(work, name):
    rule = {"id": name, "quote": "Say `21 days`."}
    skill = write_skill(Path(), "Say `21 days`.", claims=[rule], evals=[wants("28 days", claim=name)])
    (action,) = cli("run", skill, "--mock", "--json").summary["actions"]
    words = action["steps"][0]["command"].replace("agent-audit", "printf '%s\\0'", 1)
    given = subprocess.run(["bash", "-c", words], capture_output=True, text=True, check=True).stdout.split(
        "\0"
    )
    assert given == ["fix", str(skill.absolute()), "--claim", name, "--model", "mock", ""]
    for form in ("terminal", "markdown"):
        assert f"fix notes --claim {quote(name)} --model mock" in cli("report", skill, "--format", form).out


def test_the_fix_that_a_targets_page_offers_calls_that_target_and_finds_its_failure(work):
    rule = {"id": "ok", "quote": "Say `ok`."}
    skill = write_skill(Path(), "Say `ok`.", claims=[rule], evals=[wants("ok", claim="ok")])
    with Server(lambda body: text("no" if body["model"] == "cheap" else "ok")) as server:
        models = [
            {"type": "model", "id": name, "model": f"openai:{name}", "base_url": server.openai_url}
            for name in ("cheap", "dear")
        ]
        targets = save_targets(Path(), *models, {"type": "fixture", "id": "bad", "behavior": "reckless"})
        cli("run", skill, "--targets", targets)
        pages = {
            name: (skill / f"run/targets/{name}/run-1/report.html").read_text() for name in ("cheap", "bad")
        }
        (command,) = set(re.findall(r">(agent-audit fix .*?)</code>", pages["cheap"]))
        before = len(server.bodies)
        cli(*shlex.split(html.unescape(command))[1:])
        assert {body["model"] for body in server.bodies[before:]} == {"cheap"}
    assert "agent-audit fix" not in pages["bad"]


def test_a_rule_that_the_runner_has_no_room_for_is_not_offered_a_case_again(work):
    claims = [
        {"id": "ok", "quote": "Say `ok then`."},
        {"id": "far", "quote": "Loans last 21 days.", "file": "policy.md"},
    ]
    skill = write_skill(
        Path(), "Say `ok then`. Read policy.md.", claims=claims, evals=[wants("ok then", claim="ok")]
    )
    (skill / "policy.md").write_text("Loans last 21 days.\n\n" + "shelves " * 20_000)
    summary = cli("run", skill, "--mock", "--cover", "policy.md:1", "--json").summary
    assert summary["exit_code"] == 3 and "no room" in summary["stopped"]
    assert "--runner" in summary["claims"][1]["advice"] and "--cover" not in summary["claims"][1]["advice"]


@pytest.mark.parametrize(("command", "offered"), [("run", True), ("accept", False)])
def test_a_failed_write_offers_resume_only_to_a_command_that_takes_it(work, command, offered):
    skill = copy_ticket(Path())
    cli("run", skill, "--mock")
    Path("a-file").write_text("")
    outcome = cli(command, skill, "--mock", "--run-dir", "a-file/runs")
    assert "cannot be written" in outcome.err and ("--resume" in outcome.err) == offered
