"""A model of unknown price is held to a number of calls."""

from agent_audit.audit import call_cap
from harness import audit, cli, wants, write_skill
from loopback import Server, text


def test_the_cap_is_stated_and_kept_until_a_price_is_given(tmp_path, monkeypatch):
    monkeypatch.setattr(call_cap, "USUAL_CALL_CAP", 3)
    monkeypatch.setattr(call_cap, "_TIMES_THE_ESTIMATE", 0)
    skill = write_skill(tmp_path, "Say ok.", evals=[wants("ok", n) for n in range(1, 6)])
    with Server(text("ok")) as server:
        capped = audit(skill, server, "--no-baseline")
        assert (capped.code, len(server.requests)) == (3, 3)
        assert "the cap is 3 calls" in capped.err and "Give --price IN OUT" in capped.out
        assert audit(skill, server, "--no-baseline", "--resume", "--price", 0, 0).code == 0
    assert len(server.requests) == 5


def test_only_a_server_on_this_machine_gets_a_cap_that_grows_with_the_job(tmp_path):
    skill = write_skill(tmp_path, "Say ok.", evals=[wants("ok", n) for n in range(1, 201)])
    planned = ("run", skill, "--model", "openai:own", "--dry-run", "--json", "--no-baseline", "--base-url")
    caps = [
        cli(*planned, url).summary["call_cap"] for url in ("http://127.0.0.1:1", "https://models.invalid")
    ]
    assert caps == [2000, 1000]
