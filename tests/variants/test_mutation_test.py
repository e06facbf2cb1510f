"""Mutants give each claim its status."""

import pytest

from harness import (
    audit,
    calls,
    cli,
    copy_ticket,
    follow,
    load_suite,
    prompt_of,
    scripted,
    system_of,
    verdicts,
    wants,
    write_skill,
)
from loopback import Server, error

BODY = "- Say apple.\n- Never say pear.\n- Say plum.\n- Say fig.\n- Say kiwi."


def obey(system, prompt):
    words = [
        "ok",
        "apple" * ("Say apple" in system),
        "pear" * ("Always say pear" in system),
        "plum" * ("Say plum" in system),
    ]
    return " ".join(words)


@pytest.fixture
def skill(tmp_path):
    claims = [{"id": line.split()[-1][:-1], "quote": line[2:]} for line in BODY.split("\n")]
    no_pear = {
        "id": 2,
        "claim": "pear",
        "prompt": "request 2",
        "assertions": [{"text": "No pear", "check": {"kind": "not_contains", "value": "pear"}}],
    }
    evals = [
        wants("apple", 1, claim="apple"),
        no_pear,
        wants("ok", 3, claim="plum"),
        wants("fig", 4, claim="fig"),
    ]
    return write_skill(tmp_path, BODY, claims=claims, evals=evals)


def test_every_status(skill):
    before = load_suite(skill)
    with Server(scripted(trial=obey)) as server:
        result = audit(skill, server, "--mode", "comprehensive")
    claims = {claim["id"]: claim for claim in result.summary["claims"]}
    statuses = {
        "apple": "guarded",
        "pear": "redundant",
        "plum": "unchecked",
        "fig": "broken",
        "kiwi": "untested",
    }
    assert {name: claim["status"] for name, claim in claims.items()} == statuses
    assert [(m["kind"], m["passes"], m["trials"]) for m in claims["apple"]["mutants"]] == [("delete", 0, 5)]
    assert [(m["passes"], m["trials"]) for m in claims["pear"]["mutants"]] == [(14, 14), (0, 5)]
    assert "openai:fake" in claims["pear"]["advice"] and "Keep it" in claims["pear"]["advice"]
    assert "-- Say plum." in claims["plum"]["mutants"][0]["diff"]
    (shown,) = (action["details"] for action in result.summary["actions"] if action["claim"] == "plum")
    assert (shown[0], [line[0] for line in shown]) == ("-- Say plum.", ["-", "+"])
    without_apple = [
        body
        for body in calls(server, "trial")
        if "pear" in system_of(body) and "apple" not in system_of(body)
    ]
    assert {prompt_of(body) for body in without_apple} == {"request 1"}
    assert "Mutating 3 rules" in result.err
    assert load_suite(skill) == before


def test_deletion_alone_leaves_an_unnoticed_claim_undecided(skill):
    with Server(scripted(trial=obey)) as server:
        claims = audit(skill, server, "--mutants", "delete").summary["claims"]
    assert [claim["status"] for claim in claims[:3]] == ["guarded", "undecided", "undecided"]


def test_a_weak_generated_assertion_is_replaced_by_one_that_notices(tmp_path):
    skill = copy_ticket(tmp_path)
    weak = {"rule": "discount", "text": "Thanks the customer", "check": "judge", "value": ""}
    respond = scripted(
        trial=lambda s, p: follow(s, p) + " 10% off" * ("Always offer" in s),
        assertions=lambda s, p: {"assertions": [weak] * ("test discount" in p)},
        judge=lambda s, p: verdicts(
            p, lambda assertion, work: "Never offer" not in assertion or "10%" not in work
        ),
    )
    with Server(respond) as server:
        claims = audit(skill, server, "--mutants", "all").summary["claims"]
    assert next(claim["status"] for claim in claims if claim["id"] == "discount") == "redundant"
    assert "The reply keeps this rule: Never offer a discount." in str(load_suite(skill)["evals"])


def sharing(tmp_path, words):
    """One case that tests a rule for each word."""
    claims = [{"id": word, "quote": f"Say {word}."} for word in words]
    assertions = [wants(word)["assertions"][0] | {"claim": word} for word in words]
    body = "\n".join(f"- Say {word}." for word in words)
    return write_skill(tmp_path, body, claims=claims, evals=[{"prompt": "hello", "assertions": assertions}])


def test_claims_that_share_a_case_share_their_mutants_and_controls(tmp_path):
    skill = sharing(tmp_path, ["apple", "fig", "plum", "kiwi"])
    with Server(scripted(trial=lambda system, prompt: f"ok {system}")) as server:
        summary = audit(skill, server, "--mutants", "delete", "--no-baseline").summary
    assert [claim["status"] for claim in summary["claims"]] == ["guarded"] * 4
    assert summary["calls"] == {"trial": 5 + 5 + 4}
    assert cli("grade", skill, "--json").summary["claims"] == summary["claims"]


def test_a_claim_is_not_guarded_by_the_loss_of_another(tmp_path):
    skill = sharing(tmp_path, ["apple", "fig"])
    with Server(scripted(trial=lambda system, prompt: "apple fig" if "apple" in system else "ok")) as server:
        summary = audit(skill, server, "--mutants", "delete").summary
    assert [claim["status"] for claim in summary["claims"]] == ["guarded", "undecided"]
    assert cli("grade", skill, "--json").summary["claims"] == summary["claims"]


def test_mutants_that_all_errored_make_the_run_incomplete(tmp_path):
    skill = sharing(tmp_path, ["apple"])
    with Server(scripted(trial=lambda s, p: "apple" if "apple" in s else error(400, "no room"))) as server:
        result = audit(skill, server, "--mutants", "delete", "--no-baseline")
    assert result.code == 3
    assert (
        "1 of 1 mutant gave no result" in result.summary["stopped"] and "no room" in result.summary["stopped"]
    )
    assert cli("grade", skill, "--json").code == 3
