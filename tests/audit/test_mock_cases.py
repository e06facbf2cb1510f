"""What the mock wrote never reaches a real model, and what a person wrote is never lost."""

import json

import pytest

from harness import audit, cli, copy_ticket, edit, load_suite, save_suite, scripted, via, wants, write_skill
from loopback import Server


@pytest.fixture
def skill(tmp_path):
    cli("run", folder := copy_ticket(tmp_path), "--mock")
    return folder


def test_a_real_run_writes_its_own_cases_and_says_so(skill, tmp_path):
    fresh = copy_ticket(tmp_path / "fresh")
    with Server(scripted()) as server:
        planned = [audit(one, server, "--dry-run").summary["calls"] for one in (skill, fresh)]
        result, _ = audit(skill, server), audit(fresh, server)
        again = audit(skill, server)
    assert planned[0].keys() == planned[1].keys()
    assert "[mock]" not in json.dumps([server.bodies, load_suite(skill)])
    assert (result.code, "The mock wrote" in result.err, "The mock wrote" in again.err) == (0, True, False)
    assert load_suite(skill)["claims"] == load_suite(fresh)["claims"]


def test_accept_does_not_take_the_mocks_review_for_a_real_one(tmp_path):
    skill = write_skill(tmp_path, 'Say "21 days".', evals=[wants("Thanks")])
    cli("run", skill, "--mock")
    edit(skill, "21", "28")
    cli("run", skill, "--mock")
    with Server(scripted(changes=lambda system, prompt: "no JSON")) as server:
        result = cli("accept", skill, *via(server))
    assert result.code == 3 and "21 days" in (skill / "refs/audited.json").read_text()


def test_a_persons_cases_and_edits_are_kept(skill):
    suite = load_suite(skill)
    reworded, extended = suite["evals"][:2]
    reworded["prompt"] = "I want a refund for my helmet"
    extended["assertions"].append({"text": "Is kind"})
    suite["evals"].append(wants("Thanks", 90))
    suite["claims"].append({"id": "mine", "quote": "Start the reply"})
    save_suite(skill, suite)
    with Server(scripted()) as server:
        result = audit(skill, server)
    after = load_suite(skill)
    assert extended in after["evals"] and wants("Thanks", 90) in after["evals"]
    assert "mine" in [claim["id"] for claim in after["claims"]]
    sent = json.dumps(server.bodies)
    assert "for my helmet" in sent and "[mock]" not in sent and "Generated" in result.err
    assert result.code == 3 and "its prompt is the mock's" in result.out


def test_assertions_that_were_chosen_on_the_mocks_replies_are_written_again(tmp_path):
    skill = write_skill(
        tmp_path,
        "Be kind.",
        evals=[{"id": 1, "prompt": "My bicycle", "expected_output": "Names the bicycle"}],
    )
    cli("run", skill, "--mock")
    (before,) = load_suite(skill)["evals"]
    with Server(scripted(assertions=lambda s, p: {"assertions": [], "unmet": []})) as server:
        audit(skill, server)
    (after,) = load_suite(skill)["evals"]
    assert after["prompt"] == "My bicycle" and after.get("selected_with") != before["selected_with"]


@pytest.mark.parametrize("command", [("run", "--frozen"), ("run", "--case", 1), ("accept",), ("trim",)])
def test_no_other_command_sends_them(skill, command):
    before = load_suite(skill)
    with Server(scripted()) as server:
        cli(command[0], skill, *command[1:], *via(server))
    assert "[mock]" not in json.dumps(server.bodies) and load_suite(skill) == before


def test_the_mocks_tasks_for_a_rubric_are_replaced_too(tmp_path):
    cli("run", skill := copy_ticket(tmp_path), "--mock", "--rubric")
    with Server(scripted()) as server:
        audit(skill, server, "--rubric")
    assert server.bodies and "[mock]" not in json.dumps([server.bodies, load_suite(skill)])
