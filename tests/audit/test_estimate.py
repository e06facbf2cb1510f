"""The ceiling holds for a whole audit, and what it refuses is reported as refused."""

import json

import pytest

from harness import audit, cli, copy_ticket, load_suite, scripted, via, wants, write_skill
from loopback import Server, text


def test_a_dry_run_predicts_the_calls_and_makes_none(tmp_path):
    skill = copy_ticket(tmp_path)
    with Server(scripted()) as server:
        planned = audit(skill, server, "--dry-run", "--price", 2, 10).summary
        assert (server.requests, [path.name for path in skill.iterdir()]) == ([], ["SKILL.md"])
        printed = cli("run", skill, *via(server), "--dry-run").out
        assert "cost unknown" in printed and "(11 for the writer, 10 for trials, 10 for the judge)" in printed
        made = audit(skill, server).summary["calls"]
    assert made | {"judge": 10} == planned["calls"] and made["judge"] <= 10
    assert 0 < planned["cost_usd"] < planned["budget_usd"]


@pytest.mark.parametrize(("flags", "tokens"), [((), 1000), (("--max-tokens", 600), 600)])
def test_the_estimate_allows_for_reasoning_within_the_cap(tmp_path, flags, tokens):
    skill = write_skill(tmp_path, "Say ok.", evals=[wants("ok")])
    with Server(text("ok")) as server:
        planned = audit(skill, server, "--dry-run", "--no-baseline", "--price", 0, 10, *flags).summary
    assert planned["cost_usd"] == pytest.approx(tokens * 10 / 1e6)


def test_a_script_stops_before_spending_when_the_estimate_is_too_high(tmp_path):
    with Server(scripted()) as server:
        result = audit(copy_ticket(tmp_path), server, "--price", 2, 10, "--budget", 0.05)
    assert (result.code, server.requests, result.summary["cost_usd"]) == (3, [], 0)
    assert "above the ceiling of $0.05" in result.summary["stopped"]


def test_replies_dearer_than_expected_are_cut_off_at_the_ceiling(tmp_path):
    skill = write_skill(tmp_path, "Say ok.", evals=[wants("ok", number) for number in range(40)])
    flags = ("--price", 0, 10, "--budget", 0.5, "--concurrency", 32, "--no-baseline")
    with Server(text("ok", output_tokens=4000)) as server:
        result = audit(skill, server, *flags)
    assert (result.code, len(server.requests), round(result.summary["cost_usd"], 6)) == (3, 12, 0.48)
    assert sum((entry["reason"] or "").startswith("refused") for entry in result.evals) == 28


def long_skill(folder, rule):
    return write_skill(folder, "\n".join(f"- {rule.format(n=number)}" for number in range(24)))


@pytest.mark.parametrize(
    "rule",
    [
        "If the subject is topic{n}, say `word{n}`.",
        "If the subject is topic{n}, always be polite.",
        "Never raise matter{n}.",
    ],
)
def test_a_comprehensive_audit_of_a_long_skill_is_about_as_large_as_predicted(tmp_path, rule):
    flags = (long_skill(tmp_path, rule), "--mock", "--mode", "comprehensive", "--json")
    planned, made = (sum(cli("run", *flags, *more).summary["calls"].values()) for more in (["--dry-run"], []))
    assert 0.8 <= planned / made <= 2


def test_the_plan_is_priced_again_once_the_claims_are_known(tmp_path):
    """The statements of a skill are only a guess at its claims."""
    skill = long_skill(tmp_path, "Matter{n}.")
    flags = ("--mode", "comprehensive", "--price", 0, 10)
    with Server(scripted()) as server:
        guess = audit(skill, server, *flags, "--dry-run").summary["cost_usd"]
    usual = scripted().parts["claims"]
    dear = scripted(claims=lambda s, p: text(json.dumps(usual(s, p)), output_tokens=int(guess * 50_000)))
    with Server(dear) as server:
        result = audit(skill, server, *flags, "--budget", guess * 1.1)
    assert (result.code, result.summary["calls"]) == (3, {"claims": 1})
    assert "above the ceiling" in result.summary["stopped"] and len(load_suite(skill)["claims"]) == 24
