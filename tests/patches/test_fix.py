"""`fix`, through the command and a real client."""

import json
import re
import shlex
import signal
import subprocess
import sys
from pathlib import Path

import pytest

from harness import audit, cli, edit, load_suite, save_suite, scripted, via, wants, write_skill
from loopback import Server, error
from patch_server import BODY, CLAIMS, audit_fruit, propose, purpose, serve, write_fruit


def fix(skill, *flags):
    return cli("fix", skill, "--json", *flags)


def test_a_proved_patch_is_offered_and_then_applied_with_no_call(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    with Server(serve()) as server:
        skill = write_fruit(tmp_path / "my skills")
        told = cli("run", skill, *via(server)).out
        before = {path: path.read_bytes() for path in (skill / "SKILL.md", skill / "refs" / "schemas.json")}
        offered = cli(*shlex.split(re.search(r"`agent-audit (fix .*?)`", told)[1]), "--json")
        assert {path: path.read_bytes() for path in before} == before
        made = len(server.bodies)
        applied = cli(*shlex.split(offered.summary["commands"][0])[1:])
        assert len(server.bodies) == made
        assert audit(skill, server, "--edits", "list").code == 0
    (item,) = offered.summary["items"]
    assert (offered.code, item["outcome"], item["cause"]) == (0, "proved", "buried")
    assert (item["before"], item["after"]) == ({"passes": 0, "trials": 8}, {"passes": 8, "trials": 8})
    assert [(one["before"]["reply"], one["after"]["reply"]) for one in item["samples"]] == [
        ("pears", "pears apples")
    ] * 4
    assert offered.summary["tokens_added"] in (5, 6)
    assert "pears apples" in Path(offered.summary["run_dir"], "report.html").read_text()
    assert "fresh" not in json.dumps([body for body in server.bodies if purpose(body) in ("repair", "harm")])
    assert applied.code == 0 and "APPLIED" in applied.out
    assert (skill / "SKILL.md").read_text().endswith("- Mention pears.\n\nNever forget apples.\n")


def test_a_changed_skill_is_neither_patched_nor_searched(tmp_path):
    with Server(serve()) as server:
        skill = audit_fruit(tmp_path, server)
        fix(skill)
        edit(skill, "Write notes.", "Write short notes.")
        applied, again = fix(skill, "--apply"), fix(skill)
    assert (applied.code, again.code) == (2, 2)
    assert "nothing was written" in applied.err and "has changed since run 1" in again.err
    assert "Never forget" not in (skill / "SKILL.md").read_text()


def test_a_patch_for_one_rule_does_not_pass_for_all(tmp_path):
    with Server(serve(trial=lambda s, p: "apples" if "Never forget" in s else "nothing")) as server:
        skill = audit_fruit(tmp_path, server)
        assert fix(skill, "--claim", "apples").code == 0
        applied = fix(skill, "--apply")
    outcomes = {item["title"]: item["outcome"] for item in applied.summary["items"]}
    assert (applied.code, applied.summary["applied"], outcomes) == (
        1,
        True,
        {"apples": "proved", "pears": "left"},
    )


def test_a_proof_does_not_outlive_its_tests(tmp_path):
    with Server(serve()) as server:
        skill = audit_fruit(tmp_path, server)
        fix(skill)
        suite = load_suite(skill)
        save_suite(skill, suite | {"evals": [*suite["evals"], wants("plums", 3)]})
        applied = fix(skill, "--apply")
    assert applied.code == 2 and "The tests have changed" in applied.err
    assert "Never forget" not in (skill / "SKILL.md").read_text()


def test_the_smallest_edit_that_works_may_reword_the_rule(tmp_path):
    def reword(old, new):
        return {"idea": new, "changes": [{"file": "SKILL.md", "old": old, "new": new}]}

    edits = [
        reword("", "In each note, Name apples first."),
        reword("Mention apples.", "Name apples."),
        reword("apples.\n- Mention pears.", "Name apples."),
    ]
    parts = {
        "repair": lambda s, p: {"edits": edits},
        "trial": lambda s, p: "pears" + " apples" * ("Name" in s),
    }
    with Server(serve(**parts)) as server:
        result = fix(audit_fruit(tmp_path, server)).summary
    assert (
        "-- Mention apples.\n+- Name apples." in result["diff"]
        and "agent-audit accept" in result["notes"][-1]
    )
    assert result["items"][0]["tried"][2]["fate"].startswith("not tried, since it takes out words")


def test_an_edit_made_during_the_search_is_not_overwritten(tmp_path):
    respond = serve()
    with Server(respond) as server:
        skill = audit_fruit(tmp_path, server)
        respond.parts["repair"] = lambda system, prompt: (
            edit(skill, "Write notes", "Draft notes") or propose("Never forget apples.")(system, prompt)
        )
        assert fix(skill, "--apply").code == 2
    assert "Draft notes" in (skill / "SKILL.md").read_text()
    assert "Never forget" not in (skill / "SKILL.md").read_text()


@pytest.mark.parametrize(
    ("parts", "said"),
    [
        ({"repair": propose("Be careful.")}, "No edit that was tried mended"),
        ({"repair": propose()}, "proposed no edit"),
        (
            {"harm": lambda s, p: {"weakens": True, "reason": "It drops pears."}},
            "Each edit that mended the failing cases was turned down",
        ),
        ({"trial": lambda s, p: "apples" if "Never forget" in s else "pears"}, "in case 2 got worse"),
        (
            {"trial": lambda s, p: "pears" + " apples" * ("Never" in s and "fresh" not in p)},
            "too little to prove",
        ),
    ],
)
def test_with_no_proof_it_says_what_it_tried(tmp_path, parts, said):
    with Server(serve(**parts)) as server:
        skill = audit_fruit(tmp_path, server)
        result = cli("fix", skill, "--apply")
    assert result.code == 1 and "NO PATCH" in result.out and said in result.out
    assert not list(skill.rglob("*.patch")) and (skill / "SKILL.md").read_text().endswith(BODY + "\n")


@pytest.mark.parametrize(
    ("clash", "outcomes"), [(False, ["proved", "proved"]), (True, ["proved", "unproved"])]
)
def test_repairs_are_tried_together(tmp_path, clash, outcomes):
    def trial(system, prompt):
        said = re.findall(r"Never forget (\w+)", system)
        return "nothing" if clash and len(said) == 2 else " ".join(["reply", *said])

    def repair(system, prompt):
        return propose(f"Never forget {re.search('Mention (.*)', prompt)[1]}")(system, prompt)

    with Server(serve(trial=trial, repair=repair)) as server:
        result = fix(audit_fruit(tmp_path, server))
    assert [item["outcome"] for item in result.summary["items"]] == outcomes
    assert (result.code, result.summary["diff"].count("+Never forget")) == (int(clash), 2 - clash)


@pytest.mark.parametrize(
    ("quote", "line"), [("Talk of no fruit but pears.", 9), ("Words that are not there.", None)]
)
def test_a_contradiction_counts_only_if_code_finds_it(tmp_path, quote, line):
    change = {"file": "SKILL.md", "old": "no fruit but pears", "new": "fruit"}
    answer = {"cause": "contradicted", "contradiction": quote, "edits": [{"changes": [change]}]}
    parts = {"repair": lambda s, p: answer, "trial": lambda s, p: "pears" + " apples" * ("no fruit" not in s)}
    with Server(serve(**parts)) as server:
        result = fix(audit_fruit(tmp_path, server, BODY + "\n- Talk of no fruit but pears."))
    (item,) = result.summary["items"]
    assert (item["contradicted_by"] or {}).get("line") == line
    assert (item["cause"], item["outcome"]) == (("contradicted", "proved") if line else ("other", "unproved"))


def test_errors_are_no_verdict_and_resume_pays_only_for_the_rest(tmp_path):
    respond = serve()
    working = respond.parts["trial"]
    with Server(respond) as server:
        skill = audit_fruit(tmp_path, server)
        respond.parts["trial"] = lambda s, p: (
            error(400) if "fresh" in p and "Never" not in s else working(s, p)
        )
        first = fix(skill)
        respond.parts["trial"] = working
        second = fix(skill, "--resume")
    assert (first.code, first.summary["patch"]) == (3, None)
    assert (second.code, second.summary["run_dir"]) == (0, first.summary["run_dir"])
    assert second.summary["calls"] == {"trial": 8 + 6}


def test_an_interruption_loses_no_finished_call(tmp_path):
    respond, asked = serve(), []
    working = respond.parts["trial"]

    def interrupt(system, prompt):
        asked.append(prompt)
        if len(asked) == 10:
            child.send_signal(signal.SIGINT)
            child.wait(30)
        return working(system, prompt)

    with Server(respond) as server:
        skill = audit_fruit(tmp_path, server)
        respond.parts["trial"] = interrupt
        # A job in the background inherits an ignored SIGINT.
        start = "import signal as s, agent_audit.cli.main as m; s.signal(2, s.default_int_handler); m.start()"
        child = subprocess.Popen([sys.executable, "-c", start, "fix", skill, "--concurrency", "1"])
        assert child.wait(60) == 130
        resumed = fix(skill, "--resume")
    assert (resumed.code, resumed.summary["calls"]) == (0, {"trial": 6 + 16 + 6 - 9})


def test_a_dry_run_and_a_small_budget_make_no_call(tmp_path):
    with Server(serve()) as server:
        skill = audit_fruit(tmp_path, server)
        made = len(server.bodies)
        foreseen = fix(skill, "--dry-run", "--price", 3, 15)
        refused = fix(skill, "--budget", 0.001, "--price", 3, 15)
        assert len(server.bodies) == made
        real = fix(skill)
    assert foreseen.summary["cost_usd"] > 0 and (refused.code, refused.summary["patch"]) == (3, None)
    # The estimate allows for a third edit, with its trials and its reading.
    assert sum(foreseen.summary["calls"].values()) == sum(real.summary["calls"].values()) + 4


def test_only_confirmed_failures_are_taken(tmp_path):
    with Server(
        serve(
            trial=lambda s, p: error(400) if p == "request 1" else "pears apples" if "Never" in s else "pears"
        )
    ) as server:
        skill = audit_fruit(tmp_path, server)
        errored, unknown = fix(skill), fix(skill, "--claim", "plums")
        bare = write_skill(tmp_path, BODY, name="bare", evals=[wants("apples", 2)])
        unrun = fix(bare)
        audit(bare, server)
        untied = fix(bare)
    assert (errored.code, errored.summary["items"][0]["outcome"], errored.summary["calls"]) == (
        3,
        "incomplete",
        {},
    )
    assert unknown.code == 2 and "apples, pears" in unknown.err
    assert unrun.code == 2 and "no finished run" in unrun.err
    assert (untied.code, untied.summary["items"][0]["outcome"]) == (0, "proved")


def test_the_mock_restates_a_rule(tmp_path):
    skill = write_fruit(tmp_path)
    cli("run", skill, "--mock")
    result = fix(skill, "--claim", "apples").summary
    assert result["labels"] == ["mock"] and result["items"][0]["tried"][0]["diff"].endswith(
        "+Mention apples."
    )


def test_a_run_reports_a_contradiction_once_while_both_rules_stand(tmp_path):
    skill = write_fruit(tmp_path)
    suite = load_suite(skill)
    for claim, other in zip(suite["claims"], reversed(CLAIMS), strict=True):
        claim["against"] = [other["quote"]]
    save_suite(skill, suite)
    with Server(serve(trial=lambda s, p: "apples pears")) as server:
        first = audit(skill, server)
        edit(skill, "Mention pears.", "Name a pear.")
        second = audit(skill, server, "--edits", "list")
    (action,) = first.summary["actions"]
    assert (action["title"], action["details"][1]) == (
        "apples",
        "but SKILL.md:8 says: Mention pears.",
    )
    assert set(first.summary["calls"]) == {"trial"}
    assert not any("contradicts" in action["reason"] for action in second.summary["actions"])


def test_the_writer_names_a_contradiction_with_the_claims(tmp_path):
    skill = write_skill(tmp_path, "- Always say `apples`.\n- Never name a fruit.")
    answer = {"claims": [{"n": 1, "id": "apples"}], "conflicts": [{"n": 1, "against": 2}]}
    with Server(scripted(claims=lambda s, p: answer, trial=lambda s, p: "apples")) as server:
        first, again = audit(skill, server), audit(skill, server)
    for result in (first, again):
        assert any("contradicts" in action["reason"] for action in result.summary["actions"])
    assert set(again.summary["calls"]) <= {"trial", "judge"}
