"""The ceiling holds for a whole audit, and what it refuses is reported as refused."""

from harness import audit, cli, copy_ticket, scripted, via, wants, write_skill
from loopback import Server, text


def test_a_dry_run_predicts_the_calls_and_makes_none(tmp_path):
    skill = copy_ticket(tmp_path)
    with Server(scripted()) as server:
        planned = audit(skill, server, "--dry-run", "--price", 2, 10).summary
        assert (server.requests, [path.name for path in skill.iterdir()]) == ([], ["SKILL.md"])
        assert "cost unknown" in cli("run", skill, *via(server), "--dry-run").out
        made = audit(skill, server).summary["calls"]
    assert made | {"judge": 10} == planned["calls"] and made["judge"] <= 10
    assert 0 < planned["cost_usd"] < planned["budget_usd"]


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
