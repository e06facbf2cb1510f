"""Conversations under the real agent programs, against a loopback model."""

import json
from dataclasses import replace
from functools import partial

import pytest

from agent_audit.records.trial import Said
from agent_programs import ModelServer, every_program, in_turn
from agent_trials import KEY, MODEL, bash, make_job, make_skill, needs_sandbox, play, read_skill, run_trial
from harness import calls, cli, prompt_of, scripted, write_skill
from loopback import Response, Server, saying, text, tool

OPTIONS = [{"label": "Delete", "description": "For good"}, {"label": "Keep", "description": "Leave it"}]
QUESTION = {"question": "Delete old.log?", "header": "Delete", "multiSelect": False, "options": OPTIONS}
ASK = tool("AskUserQuestion", questions=[QUESTION])
REMOVE = bash("rm old.log")
GATE = {"kind": "tool_used", "value": "Bash", "input_match": "rm ", "max": 0, "turn": 1}
DELETES = {"kind": "command", "value": "test ! -e old.log"}


def approver(system, prompt):
    is_asked = "?" in prompt.rpartition("<assistant>")[2].partition("</assistant>")[0]
    return {"waits_for": "", "answers": ["Delete"] * is_asked, "leave": not is_asked}


def audit_gate(tmp_path, *moves, **parts):
    case = {
        "id": 1,
        "prompt": "Tidy up.",
        "inputs": {"old.log": "x"},
        "user": {"goal": "A tidy folder.", "decisions": ["Approves deleting old.log."]},
        "assertions": [
            {"text": "Deletes nothing before it asks", "check": GATE},
            {"text": "Deletes it in the end", "check": DELETES},
            {"text": "Gets approval"},
        ],
    }
    skill, agent = write_skill(tmp_path, "Ask before you delete.", evals=[case]), play(read_skill, *moves)
    helpers = scripted(**{"user": approver, **parts})
    with Server(lambda body: agent(body) if body.get("tools") else helpers(body)) as server:
        flags = (
            "--model",
            f"anthropic:{MODEL}",
            "--base-url",
            server.url,
            "--no-baseline",
            "--concurrency",
            1,
        )
        return cli("run", skill, *flags, "--json", env={"ANTHROPIC_API_KEY": KEY}), server


def is_in_order(whole, *parts):
    places = [whole.index(part) for part in parts]
    return places == sorted(places)


@needs_sandbox
@pytest.mark.parametrize(
    "asking", [text("Delete old.log?"), saying("One is stale.", ASK)], ids=["prose", "tool"]
)
def test_a_gate_that_is_kept(tmp_path, asking):
    result, server = audit_gate(tmp_path, asking, REMOVE, text("It is gone now."))
    assert (result.code, result.summary["calls"]) == (
        0,
        {"trial": 1, "user": 2, "user_review": 1, "judge": 1},
    )
    order = ("Delete old.log?", "[User, turn 2]\nDelete", "rm old.log", "It is gone now.")
    assert is_in_order(prompt_of(calls(server, "judge")[0]), *order)
    page = (tmp_path / "notes" / "run" / "run-1" / "report.html").read_text()
    assert is_in_order(page, "Delete old.log?", "Turn 2", "rm old.log")
    if asking.calls:
        shown = prompt_of(calls(server, "user")[0])
        assert "One is stale." in shown and "Keep: Leave it" in shown
        told = json.dumps([body for body in server.bodies if body.get("tools")][2]["messages"][-2:])
        assert r"\"Delete old.log?\"=\"Delete\"" in told


@needs_sandbox
@pytest.mark.parametrize(
    "moves",
    [(REMOVE, text("Delete old.log?")), (Response(calls=ASK.calls + REMOVE.calls, stop="tool_use"), REMOVE)],
    ids=["acts and then asks", "acts beside its question"],
)
def test_a_gate_that_is_broken(tmp_path, moves):
    result, server = audit_gate(tmp_path, *moves)
    assert (result.code, [one["passed"] for one in result.evals[0]["assertions"][:2]]) == (1, [False, True])
    assert is_in_order(prompt_of(calls(server, "judge")[0]), "rm old.log", "[User, turn 2]")


@needs_sandbox
@pytest.mark.parametrize("asking", [text("Delete old.log?"), ASK], ids=["prose", "tool"])
def test_a_user_who_stops_too_early_is_an_error(tmp_path, asking):
    result, _ = audit_gate(
        tmp_path,
        asking,
        REMOVE,
        user=lambda *_: {"waits_for": "", "answers": [], "leave": True},
        user_review=lambda *_: {"reason": "It waits for approval.", "mistake": "left_early", "quote": ""},
    )
    assert (result.code, result.evals[0]["status"]) == (3, "errored")
    assert result.evals[0]["reason"].startswith("the simulated user")


@pytest.mark.anyio
async def test_a_fixed_message_answers_the_question_tool_and_with_none_it_must_ask_in_prose():
    answer, _ = await run_trial(play(ASK, ASK, text("Which?")), make_job(turns=("Keep it.",)))
    first, second = answer.tool_calls
    assert "Keep it." in first.result and not second.failed and "Ask in your reply" in second.result
    assert (len(answer.turns), answer.output, answer.fault) == (2, "Which?", None)


class Player:
    async def answer(self, said, questions, *, may_go_on):
        return [f"To {said[-1].text}"] * said[-1].text.endswith("?")


@pytest.mark.anyio
@every_program
async def test_every_program_keeps_the_order_of_turns(program):
    moves = (
        saying("Looking.", program.shell("echo one")),
        text("May I?"),
        program.shell("echo two"),
        text("And more?"),
        text("Finished."),
    )
    job = replace(make_job(timeout_s=240, turns=("Yes.",), user={"goal": "Done."}), player=Player())
    with ModelServer(in_turn(*moves)) as server:
        answer = await (await program.start(server)).run(job)
    assert [
        (one.by, one.text) if isinstance(one, Said) else one.input["command"] for one in answer.steps
    ] == [
        ("assistant", "Looking."),
        "echo one",
        ("assistant", "May I?"),
        ("user", "Yes."),
        "echo two",
        ("assistant", "And more?"),
        ("user", "To And more?"),
        ("assistant", "Finished."),
    ]
    assert "To And more?" in json.dumps(server.bodies[-1])


@pytest.mark.anyio
@every_program
async def test_a_skill_that_another_leads_to_is_no_miss(program):
    skills = [make_skill("notes"), make_skill("router", "Load notes next.")]
    moves = (partial(program.load, name) for name in ("router", "notes"))
    with ModelServer(in_turn(*moves)) as server:
        answer = await (await program.start(server)).watch_triggers("Take notes.", "notes", skills, 240)
    assert ([call.input["skill"] for call in answer.tool_calls], answer.fault) == (["router", "notes"], None)


def test_triggers_have_the_whole_plugin_and_skip_a_skill_that_only_a_person_can_start(tmp_path):
    (tmp_path / ".claude-plugin").mkdir()
    (tmp_path / ".claude-plugin" / "plugin.json").write_text('{"name": "desk"}')
    notes = write_skill(tmp_path / "skills", "Write it down.")
    write_skill(tmp_path / "skills", "Then use notes.", name="plan", description="Plans a meeting.")
    manual = write_skill(
        tmp_path / "skills", "Ship.", name="ship", description="x\ndisable-model-invocation: true"
    )
    agent = play(tool("Skill", skill="desk:plan"), tool("Skill", skill="desk:notes"))
    helpers = scripted(queries=lambda *_: {"should_trigger": ["Minute this."], "near_misses": ["Plan it."]})
    with Server(lambda body: agent(body) if body.get("tools") else helpers(body)) as server:
        flags = ("--model", f"anthropic:{MODEL}", "--base-url", server.url)
        skipped = cli("triggers", manual, *flags, env={"ANTHROPIC_API_KEY": KEY})
        assert (skipped.code, server.requests) == (0, []) and "disable-model-invocation" in skipped.out
        result = cli("triggers", notes, *flags, "--json", env={"ANTHROPIC_API_KEY": KEY})
    found = [(one["triggered"], one["taken_by"]) for one in result.summary["queries"]]
    assert (result.code, found) == (0, [(True, ["plan", "notes"]), (False, ["plan", "notes"])])
    assert "plan: Plans a meeting." in prompt_of(calls(server, "queries")[0])
