"""The caps on one trial, from the flags to the message."""

import json

import pytest

from agent_audit.records.call import Price, Profile
from agent_audit.targets.agents.caps import choose_trial_budget_usd
from agent_programs import ModelServer, every_program, in_turn
from agent_trials import KEY, MODEL, make_job, needs_sandbox, run_trial
from harness import cli, wants, write_skill
from loopback import Response, Server, _message, _message_events, text, tool


@pytest.mark.parametrize(
    ("output_usd", "metered", "budget_usd", "cap_usd"),
    [(10, True, None, 3), (20, True, 1, 6), (1, True, None, 0.5), (20, False, None, 3), (20, False, 100, 6)],
)
def test_the_default_follows_the_price(output_usd, metered, budget_usd, cap_usd):
    profile = Profile(model="m", price=Price(input_usd=1, output_usd=output_usd), metered=metered)
    assert choose_trial_budget_usd(profile, budget_usd) == pytest.approx(cap_usd)


@needs_sandbox
@pytest.mark.parametrize(("flag", "value", "requests"), [("--max-turns", 2, 2), ("--trial-budget", 0.008, 3)])
def test_a_flag_sets_its_cap_and_the_error_names_it(tmp_path, flag, value, requests):
    skill = write_skill(tmp_path, "Greet.", evals=[wants("Hi")])
    with Server(tool("Glob", pattern="*")) as server:
        model = ("--model", f"anthropic:{MODEL}", "--base-url", server.url)
        done = cli("run", skill, *model, "--no-baseline", flag, value, env={"ANTHROPIC_API_KEY": KEY})
    assert (done.code, len(server.requests)) == (3, requests)
    assert f"Raise {flag}." in done.out


@pytest.mark.anyio
@every_program
async def test_the_gateway_knows_every_field_that_the_program_sends(program):
    with ModelServer(text("Hi.")) as server:
        answer = await (await program.start(server)).run(make_job(timeout_s=240))
    assert (answer.output, answer.notes) == ("Hi.", ())


@needs_sandbox
@pytest.mark.anyio
async def test_an_overload_in_mid_stream_is_not_overspending():
    begun = _message_events(_message(text("Hi."), MODEL))[0]
    overload = {"type": "error", "error": {"type": "overloaded_error", "message": "Overloaded"}}
    events = f"{begun}event: error\ndata: {json.dumps(overload)}\n\n"
    broken = Response(raw=events.encode(), headers={"content-type": "text/event-stream"})
    moves = in_turn(tool("Glob", pattern="*"), broken, text("Hi."))
    answer, _ = await run_trial(moves, trial_budget_usd=0.05)
    assert (answer.fault, answer.output) == (None, "Hi.")
