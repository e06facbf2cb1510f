"""The caps on one trial, from the flags to the message."""

import pytest

from agent_audit.records.call import Price, Profile
from agent_audit.targets.agents.caps import choose_trial_budget_usd
from agent_programs import ModelServer, every_program
from agent_trials import KEY, MODEL, make_job, needs_sandbox
from harness import cli, wants, write_skill
from loopback import Server, text, tool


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
