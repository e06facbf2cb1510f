"""The first case is the skill's whole job, and a run in which it could not be done is incomplete."""

import json
import re

import pytest

from harness import audit, calls, cli, edit, load_suite, prompt_of, scripted, verdicts, wants, write_skill
from loopback import Server
from plugin_folders import write_files

STEPS = ("Greet", "Ask", "Draft", "Check", "Price", "Confirm", "Archive")
BODY = "\n".join(f"- {word} the booking." for word in (*STEPS, "Refund"))
NOTION = "Call `mcp__notion__create_page` to save the note."
WORDING = {"changes": [{"edits": "1", "kind": "wording", "title": "Adds a licence"}]}


def write(tmp_path, *flags, needs=(), last="Archive", **parts):
    def claims(system, prompt):
        picks = [
            {
                "n": int(n),
                "id": word,
                "kind": "order",
                "scope": "sometimes",
                "step": (*STEPS, word).index(word) + 1,
            }
            for n, word in re.findall(r"\[(\d+)\] (\w+) the booking", system)
        ]
        picks[-1]["step"] = 0
        return {"job": "Take a booking.", "claims": picks, "asks_first": True, "needs": needs}

    def case(system, prompt):
        if "main test case" not in prompt:
            return {"message": f"I want my money back ({len(prompt)})"}
        return {"message": "Book me a room.", "user": {"goal": "Have a room.", "facts": ["It is for May."]}}

    def assertions(system, prompt):
        aimed = re.search(r"there to test (.*): give", prompt)
        names = aimed[1].split(", ") if aimed else ["refund"]
        listed = [{"rule": name, "text": name, "check": "contains", "value": name.title()} for name in names]
        return {"unmet": ["archive"], "assertions": [{"about": "presence", **one} for one in listed]}

    def trial(system, prompt):
        said = {"Book me a room.": "Greet. Ask: when?", "May.": f"Draft. Check. Price. Confirm. {last}."}
        return said.get(prompt, " ".join(STEPS) + " Refund.")

    def user(system, prompt):
        return {"answers": [] if "Draft" in prompt else ["May."], "leave": "Draft" in prompt}

    usual = {"claims": claims, "case": case, "assertions": assertions, "trial": trial, "user": user}
    skill = tmp_path / "notes" if (tmp_path / "notes").exists() else write_skill(tmp_path, BODY)
    with Server(scripted(**usual | parts)) as server:
        return audit(skill, server, "--no-baseline", *flags), load_suite(skill)["evals"], server


def test_the_first_case_goes_through_every_step_with_a_user(tmp_path):
    result, (first, *others), server = write(tmp_path)
    assert (result.code, first["main_job"], first["user"]["facts"]) == (0, True, ["It is for May."])
    assert sorted(one["claim"] for one in first["assertions"]) == sorted(map(str.lower, STEPS))
    assert {one["check"]["source"] for one in first["assertions"]} == {"replies"}
    assert [(case["claim"], case.get("main_job"), case.get("needs")) for case in others] == [
        ("refund", None, None)
    ] * 2
    assert len(calls(server, "judge")) == 1
    # Once it has run, the judge is not asked again whether it could.
    assert calls(write(tmp_path, "--no-cache")[2], "judge") == []


def test_a_last_step_that_never_comes_is_a_failure(tmp_path):
    result, _, _ = write(tmp_path, last="Bye")
    failed = [one["claim"] for one in result.evals[0]["assertions"] if one["passed"] is False]
    assert (result.code, failed) == (1, ["archive"])


def test_a_job_that_needs_what_the_target_lacks_is_not_run_and_the_run_is_incomplete(tmp_path):
    result, _, server = write(tmp_path, needs=["mcp"])
    (entry,) = result.summary["not_run"]
    assert (result.code, entry["what"]) == (3, "the main job (case 1)") and "needs mcp" in entry["reason"]
    assert result.summary["cases"]["passed"] == result.summary["cases"]["total"] - 1
    assert "Book me a room." not in map(prompt_of, calls(server, "trial"))


@pytest.mark.parametrize(("intent", "code"), [("Add the licence", 0), ("", 3)])
def test_a_commit_can_pass_without_a_job_that_neither_version_could_do(tmp_path, intent, code):
    write(tmp_path, needs=["mcp"])
    edit(tmp_path / "notes", "description:", "license: MIT\ndescription:")
    result, _, _ = write(tmp_path, "--intent", intent, changes=lambda system, prompt: WORDING)
    (entry,) = result.summary["not_run"]
    assert (result.code, entry["what"]) == (code, "the main job (case 1)")
    assert ("without-main-job" in result.summary["labels"]) == (code == 0)


def test_a_step_that_takes_a_tool_is_not_held_against_a_skill_that_had_none(tmp_path):
    said = {"rule_applies": True, "assertion_fair": True, "took_a_tool": True}

    def assertions(system, prompt):
        listed = {"greet": "Greet", "archive": "archive_booking was called"}
        return {
            "assertions": [
                {"rule": rule, "text": text, "about": "presence", "check": "matches", "value": text}
                for rule, text in listed.items()
            ]
        }

    result, cases, _ = write(tmp_path, assertions=assertions, vet=lambda system, prompt: said)
    assert result.code == 0 and "archive_booking" not in json.dumps(cases)
    assert "takes a tool" in json.dumps(load_suite(tmp_path / "notes"))


@pytest.mark.parametrize(
    ("last", "quote"),
    [("Archive is not connected",) * 2, ("It is not connected",) * 2, ("Archive is not connected", "")],
    ids=["passes", "fails", "unquoted"],
)
def test_a_trial_that_was_kept_from_the_job_gives_no_verdict_now_or_later(tmp_path, last, quote):
    def judge(system, prompt):
        (verdict,) = verdicts(prompt, lambda *_: False)["verdicts"]
        return {"verdicts": [verdict | {"quote": quote, "reason": "The archive is missing."}]}

    for _ in range(2):
        result, _, _ = write(tmp_path, last=last, judge=judge)
        assert result.code == 3 and "The archive is missing" in result.summary["not_run"][0]["reason"]


def test_older_cases_that_never_had_the_server_do_not_pass_unless_a_person_wrote_them(tmp_path):
    with Server(scripted(trial=lambda *_: "Notion is not connected.")) as server:
        ours = audit(write_skill(tmp_path / "a", NOTION), server)
        theirs = audit(write_skill(tmp_path / "b", NOTION, evals=[wants("not connected")]), server)
        shipped = write_skill(tmp_path / "c", NOTION)
        write_files(shipped, {"evals/evals.json": json.dumps({"evals": [wants("not connected")]})})
        assert (ours.code, theirs.code, audit(shipped, server).code) == (3, 0, 3)
    assert "needs an MCP server" in ours.summary["stopped"] and "needs an MCP server" in str(
        theirs.summary["notes"]
    )


def test_show_and_a_dry_run_list_the_needs(tmp_path):
    skill = write_skill(tmp_path, f"Ask the user which page is meant.\n\n{NOTION}")
    assert cli("show", skill, "--json").summary["needs"] == ["dialogue", "mcp"]
    assert re.search(r"needs +mcp: SKILL.md:7 calls mcp__notion__create_page", cli("show", skill).out)
    dry = cli("run", skill, "--mock", "--dry-run")
    assert "Needs: dialogue, mcp. Of those, mock (chat runner) gives dialogue." in dry.out
    flags = ("--model", "anthropic:claude-sonnet-5-6", "--dry-run", "--json")
    on_agent = json.loads(cli("run", skill, *flags, env={"ANTHROPIC_API_KEY": "unused"}).out)
    assert on_agent["given"] == ["dialogue", "mcp"] and on_agent["calls"]["user"] > on_agent["calls"]["trial"]
