"""`fix --problem` and `fix --log`, through the command and a real client."""

import json
import shlex

import pytest

from agent_logs import use, write_log
from harness import audit, cli, load_suite, verdicts, via, wants, write_skill
from host_agent import Host
from loopback import Server, error
from patch_server import propose, purpose, serve

BODY = "Write notes.\n\n- Mention pears."
PROBLEM = "it keeps gossiping"
RULE = "Keep to the facts, and leave rumours out."
INVITATION = {
    "fault": "It passes on rumours.",
    "name": "no gossip",
    "assertion": "The note passes on no rumour",
    "job": "The reply holds a note",
}


def trial(system, prompt):
    return "A note on pears." + " Rumour has it that Ann left." * (RULE not in system)


def gossip(**parts):
    def invite(system, prompt):
        harder = "harder " * ("too seldom" in prompt)
        return INVITATION | {"cases": [{"message": f"{harder}lure {n}"} for n in range(4)]}

    def holds(assertion, work):
        return "Rumour" not in work if "rumour" in assertion else "A note" in work

    usual = {"invite": invite, "trial": trial, "repair": propose("Be careful.", RULE, cause="missing")}
    return serve(**usual | {"judge": lambda system, prompt: verdicts(prompt, holds)} | parts)


def complain(skill, server, *flags):
    return cli("fix", skill, "--problem", PROBLEM, *via(server), *flags)


@pytest.mark.parametrize("printed", [True, False])
def test_a_complaint_ends_in_a_new_rule_and_a_case_that_guards_it(tmp_path, monkeypatch, printed):
    monkeypatch.chdir(tmp_path)
    skill = write_skill(tmp_path, BODY)
    with Server(gossip()) as server:
        foreseen, offered = complain(skill, server, "--json", "--dry-run"), complain(skill, server, "--json")
        assert not (skill / "refs").exists() and RULE not in (skill / "SKILL.md").read_text()
        made = len(server.bodies)
        applied = cli(
            *shlex.split(offered.summary["commands"][0])[1:] if printed else ["fix", skill, "--apply"]
        )
        assert len(server.bodies) == made <= sum(foreseen.summary["calls"].values()) <= 120
        assert audit(skill, server).code == 0
        write_skill(tmp_path / "old", BODY).joinpath("SKILL.md").replace(skill / "SKILL.md")
        assert audit(skill, server).code == 1
    assert offered.code == 0 and "seen in 8 of 8 trials" in offered.summary["headline"]
    assert "fresh" not in json.dumps([body for body in server.bodies if purpose(body) in ("repair", "harm")])
    assert any(PROBLEM in json.dumps(body) for body in server.bodies if purpose(body) == "intent")
    assert applied.code == 0 and "Case 1 is now in the suite" in applied.out
    suite = load_suite(skill)
    assert [(one["id"], one["quote"]) for one in suite["claims"]] == [("no-gossip", RULE)]
    assert [one.get("claim") for one in suite["evals"][0]["assertions"]] == ["no-gossip", None]


def test_a_fault_that_does_not_show_gets_no_patch(tmp_path):
    with Server(gossip(trial=lambda s, p: "A note on pears.")) as server:
        result = complain(write_skill(tmp_path, BODY), server, "--apply")
    assert result.code == 1 and "seen in 0 of 16 trials, and no patch is offered" in result.out
    assert "asked: harder lure 3 (not seen)" in result.out
    assert "repair" not in map(purpose, server.bodies) and not (tmp_path / "notes" / "refs").exists()


def test_harder_cases_are_tried_and_then_kept(tmp_path):
    with Server(gossip(trial=lambda s, p: trial(s if "harder" in p else RULE, p))) as server:
        result = complain(write_skill(tmp_path, BODY), server, "--json").summary
    assert result["items"][0]["seen"] == {"passes": 8, "trials": 16}
    assert result["case"]["prompt"] == "harder lure 0"


@pytest.mark.parametrize(
    ("reply", "code", "said"),
    [
        (lambda s, p: "I cannot help." if RULE in s else trial(s, p), 1, "4 did not do the job"),
        (
            lambda s, p: "I cannot help." if RULE in s and "fresh" in p else trial(s, p),
            1,
            "only 0 of 8 did the job",
        ),
        (lambda s, p: "A note on figs." if RULE in s else trial(s, p), 1, "in case 1 got worse"),
        (lambda s, p: error(400), 3, "gave no result"),
    ],
)
def test_no_patch_passes_by_doing_less(tmp_path, reply, code, said):
    with Server(gossip(trial=reply)) as server:
        result = complain(write_skill(tmp_path, BODY, evals=[wants("pears")]), server)
    assert result.code == code and said in result.out and not list(tmp_path.rglob("*.patch"))


def test_a_repair_is_reviewed_as_a_commit(tmp_path):
    change = {"file": "SKILL.md", "old": "Mention pears.", "new": RULE}
    repair = {"cause": "contradicted", "contradiction": "Mention pears.", "edits": [{"changes": [change]}]}

    def reply(system, prompt):
        return trial(system, prompt).replace("pears", "pears" if "Mention pears" in system else "things")

    def holds(assertion, work):
        return "Rumour" not in work if "rumour" in assertion else "pears" in work or "pears" not in assertion

    parts = {"repair": lambda s, p: repair, "trial": reply, "judge": lambda s, p: verdicts(p, holds)}
    with Server(gossip(**parts)) as server:
        result = complain(write_skill(tmp_path, BODY), server)
    assert result.code == 1 and "Its review as a commit found" in result.out


@pytest.mark.parametrize(("quote", "code"), [("Rumour has it that Bo left", 0), ("Words of nobody", 1)])
def test_a_log_is_enough_if_the_fault_is_quoted_from_it(tmp_path, quote, code):
    log = write_log(tmp_path / "a.jsonl", use("Rumour has it that Bo left.", "Sum up /home/ada/week.txt"))
    respond = gossip()
    invite = respond.parts["invite"]
    respond.parts["invite"] = lambda s, p: invite(s, p) | {"quote": quote}
    skill = write_skill(tmp_path, BODY)
    with Server(respond) as server:
        result = cli("fix", skill, "--log", log, *via(server), "--apply")
    assert result.code == code and "/home/ada" not in json.dumps(server.bodies)
    if code:
        assert "found nothing wrong" in result.out and len(server.bodies) == 1
    else:
        assert load_suite(skill)["evals"][0]["prompt"] == "Sum up ~/week.txt"


def test_the_host_is_asked_in_few_rounds(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    skill, host = write_skill(tmp_path, BODY), Host(gossip())
    result = host.finish("fix", skill, "--problem", PROBLEM, "--model", "host", "--apply")
    assert (result.code, len(load_suite(skill)["evals"])) == (0, 1) and len(host.rounds) <= 10
    assert [one.name for one in (skill / "run").glob("fix-*")] == ["fix-1"]


@pytest.mark.parametrize(
    "flags", [("--problem", " "), ("--problem", "x", "--triggers"), ("--log", "none.jsonl")]
)
def test_bad_input_is_refused(tmp_path, flags):
    assert cli("fix", write_skill(tmp_path, BODY), "--mock", *flags).code == 2


def test_the_mock_shows_no_fault(tmp_path):
    result = cli("fix", write_skill(tmp_path, BODY), "--mock", "--problem", PROBLEM)
    assert "seen in 0 of 16 trials, and no patch is offered [mock]" in result.out
