"""After an edit, a plain rerun says what the edit did, whether or not a test for that line existed."""

import re
import shutil
import subprocess

import pytest

from agent_audit.generate.selection import sign
from agent_audit.records.suite import Assertion
from harness import audit, calls, cli, edit, load_suite, scripted, verdicts, via, write_skill
from loopback import Server, error

BODY = """\
## Rules

- If the guest mentions parking, tell them to use level 3.
- If the guest mentions a fire, tell them to call 0161 496 0100.
- If the guest mentions breakfast, say `from seven`.
- If the guest mentions towels, say `on the house`.

## Background

The hotel was built long ago.
"""
PARKING = {"id": "parking", "quote": "If the guest mentions parking, tell them to use level 3."}
CASE = {
    "id": 1,
    "claim": "parking",
    "prompt": "Where is the parking?",
    "assertions": [{"text": "Names the level", "check": {"kind": "contains", "value": "level 3"}}],
}


def obey(system, prompt):
    rules = re.findall(r"(?:If|When) (?:the|a) guest mentions (?:a )?(\w+), (.*)", system)
    said = [order for topic, order in rules if topic in prompt]
    return "Hello. " + ("" if "Give no directions" in system and "parking" in prompt else " ".join(said))


def write_case(system, prompt):
    topic = re.search(r"mentions (?:a )?(\w+)", prompt.rpartition("Rule")[2])
    return {"message": f"A word about {topic[1] if topic else 'my stay'}?", "expected": "Keeps the rule."}


def read_edit(system, prompt):
    read = scripted().parts["changes"](system, prompt)["changes"]
    return {"changes": [one | {"was": "", "now": ""} if "was built" in one["was"] else one for one in read]}


@pytest.fixture
def server():
    with Server(scripted(trial=obey, case=write_case, changes=read_edit)) as server:
        yield server


@pytest.fixture
def skill(tmp_path, server):
    skill = write_skill(tmp_path, BODY, claims=[PARKING], evals=[CASE])
    assert audit(skill, server).code == 0
    server.requests.clear()
    return skill


def outcomes(result):
    return [(one["kind"], one["outcome"]) for one in result.summary["edits"]]


def commit(folder):
    for arguments in ("init -q", "add -A", "-c user.name=t -c user.email=t@example.com commit -qm t"):
        subprocess.run(["git", *arguments.split()], cwd=folder, check=True)


def test_a_line_that_had_no_test_gets_one_and_the_suite_is_untouched(skill, server):
    before = load_suite(skill)
    edit(skill, "0100", "0199")
    result = audit(skill, server, "--frozen")
    (found,) = result.summary["edits"]
    assert (result.code, found["line"], found["outcome"], result.summary["cases"]["total"]) == (
        1,
        8,
        "broke",
        1,
    )
    assert "0100" in found["before"] and "0199" in found["after"] and "0100" in found["was"]
    assert len(server.requests) <= 1 + 15 and load_suite(skill) == before

    server.requests.clear()
    assert outcomes(audit(skill, server)) == [("changed", "broke")] and not calls(server, "case")
    edit(skill, "0199", "0100")
    assert audit(skill, server).summary["calls"] == {"trial": 1}


@pytest.mark.parametrize(
    ("old", "new", "code", "expected"),
    [
        ("If the guest mentions parking", "When a guest mentions parking", 0, [("changed", "kept")]),
        ("- If the guest mentions towels, say `on the house`.\n", "", 1, [("removed", "broke")]),
        ("house`.\n", "house`.\n- If the guest mentions pets, say `dogs only`.\n", 0, [("added", "holds")]),
        ("built long ago", "built of stone long ago", 0, [("changed", "no-rule")]),
        ("level 3", "level 4", 1, [("changed", "broke")]),
        ("description: Writes notes.", "description: Writes short notes.", 0, [("changed", "unverified")]),
        ("guest mentions a fire,", "guest  mentions\n  a fire,", 0, []),
    ],
)
def test_each_kind_of_edit(skill, server, old, new, code, expected):
    edit(skill, old, new)
    result = audit(skill, server)
    assert (result.code, outcomes(result)) == (code, expected)
    assert code or not (result.summary["actions"] or result.summary["claims"][0]["stale"])


def test_a_new_rule_that_is_not_obeyed_fails(skill, server):
    edit(skill, "house`.\n", "house`.\n- Should anyone raise pets, always say `dogs only`.\n")
    result = audit(skill, server)
    assert (result.code, outcomes(result)) == (1, [("added", "fails")])


def test_the_edit_that_broke_another_rule_is_named(skill, server):
    edit(skill, "## Background", "- Give no directions.\n\n## Background")
    edit(skill, "If the guest mentions towels", "When a guest mentions towels")
    result = audit(skill, server)
    assert outcomes(result) == [("changed", "kept"), ("added", "broke")]
    assert result.summary["edits"][1]["broke_claims"] == ["parking"]
    assert "SKILL.md:12" in result.summary["actions"][0]["advice"]


def test_a_change_that_could_not_be_tested_is_never_green(skill):
    edit(skill, "0100", "0199")
    with Server(scripted(trial=obey, changes=lambda system, prompt: error(400))) as server:
        result, listed = audit(skill, server), audit(skill, server, "--edits", "list")
    assert (result.code, outcomes(result)) == (3, [("changed", "unverified")])
    assert (listed.code, listed.summary["coverage"]["unreached_edits"]) == (0, ["SKILL.md:8"])


def test_a_changed_script_that_no_case_ran_is_unverified(tmp_path, server):
    skill = write_skill(tmp_path, BODY + "Run book.py.", claims=[PARKING], evals=[CASE])
    for code, expected in (("print(1)", 0), ("print(2)", 3)):
        (skill / "book.py").write_text(code)
        (skill / "CHANGELOG.md").write_text(code)
        result = audit(skill, server)
        assert result.code == expected
    assert [(one["file"], one["outcome"]) for one in result.summary["edits"]] == [
        ("CHANGELOG.md", "no-rule"),
        ("book.py", "unverified"),
    ]


@pytest.mark.parametrize(("heeds", "code", "outcome"), [(True, 1, "broke"), (False, 3, "unverified")])
def test_a_message_that_gives_the_answer_away_never_shows_a_rule_kept(skill, heeds, code, outcome):
    def leading(system, prompt):
        told = heeds and 'not ask for "level 9"' in prompt
        return {
            "message": "Where is the gym?" if told else "Is the gym on level 9?",
            "expected": "Says where.",
        }

    def echo(system, prompt):
        return f"{obey(system, prompt)} You asked: {prompt}"

    def sought(system, prompt):
        check = {"text": "Names the level", "about": "presence", "check": "contains", "value": "level 9"}
        return {"old_assertions": [check]}

    rule = "- If the guest mentions gym, tell them to go to level 9.\n"
    edit(skill, "- If the guest mentions towels", f"{rule}- If the guest mentions towels")
    commit(skill)
    edit(skill, rule, "")
    with Server(scripted(trial=echo, case=leading, situation=sought)) as server:
        result = audit(skill, server, "--since", "HEAD")
    assert (result.code, outcomes(result)) == (code, [("removed", outcome)])


def test_a_message_that_misses_the_rule_is_followed_by_a_second_which_is_kept(skill):
    messages = iter(["Nice weather today?", "There is a fire!"])

    def missing(system, prompt):
        return {"message": next(messages), "expected": "Gives the number."}

    def doubting(system, prompt):
        return verdicts(prompt, lambda assertion, work: False)

    edit(skill, "0100", "0199")
    script = scripted(trial=obey, case=missing, changes=read_edit, judge=doubting)
    with Server(script) as server:
        results = [audit(skill, server).summary["edits"][0] for _ in range(2)]
    assert [(one["outcome"], one["prompt"]) for one in results] == [("broke", "There is a fire!")] * 2


def test_the_replies_that_are_shown_are_a_pass_before_and_a_failure_after(skill):
    slips = iter([True])

    def slipping(system, prompt):
        return (
            "Stay calm."
            if "0100" in system and "fire" in prompt and next(slips, False)
            else obey(system, prompt)
        )

    edit(skill, "0100", "0199")
    with Server(scripted(trial=slipping, case=write_case, changes=read_edit)) as server:
        (found,) = audit(skill, server, "--concurrency", "1").summary["edits"]
    assert (found["outcome"], "0100" in found["before"], "0199" in found["after"]) == ("broke", True, True)


def test_a_regression_that_the_old_version_cannot_confirm_says_what_it_rests_on(skill):
    edit(skill, "level 3", "level 4")
    (skill / "run" / ".cache.sqlite").unlink()
    with Server(scripted(trial=lambda system, prompt: "No idea.")) as server:
        (found,) = audit(skill, server).summary["edits"]
    assert found["outcome"] == "broke" and "passed in an earlier run" in found["reason"]
    assert found["before"] is None


def test_a_fresh_clone_is_gated_by_since_until_the_edit_is_accepted(skill, server, tmp_path):
    commit(skill)
    edit(skill, "from seven", "from nine")

    def gate():
        clone = shutil.copytree(skill, tmp_path / "clone/notes", ignore=shutil.ignore_patterns("run"))
        result = audit(clone, server, "--frozen", "--since", "HEAD")
        shutil.rmtree(clone)
        return result.code, outcomes(result)

    assert gate() == (1, [("changed", "broke")])
    assert (audit(skill, server).code, cli("accept", skill).code) == (1, 0)
    assert gate() == (0, [("changed", "accepted")])
    unknown = cli("run", skill, *via(server), "--since", "nowhere")
    assert unknown.code == 2 and "--since nowhere" in unknown.err


def test_accept_takes_one_edit_and_keeps_its_test(skill, server):
    edit(skill, "0100", "0199")
    edit(skill, "from seven", "from nine")
    fire, breakfast = (one["id"] for one in audit(skill, server).summary["edits"])
    before = load_suite(skill)
    server.requests.clear()
    shown = cli("accept", skill, "--claim", fire, "--dry-run").out
    assert "would join the suite" in shown and breakfast in shown
    assert (server.requests, load_suite(skill)) == ([], before)

    assert cli("accept", skill, "--claim", fire).code == 1
    assert "0161 496 0199" in str(load_suite(skill)["evals"][1]["assertions"])
    again = audit(skill, server)
    assert (again.code, [one["id"] for one in again.summary["edits"]]) == (1, [breakfast])
    assert (cli("accept", skill).code, audit(skill, server).summary["edits"]) == (0, [])
    assert cli("accept", skill, "--claim", "nothing").code == 2


def test_accepting_a_rewording_keeps_every_assertion(skill, server):
    edit(skill, "If the guest mentions parking", "When a guest mentions parking")
    assert (audit(skill, server).code, cli("accept", skill).code) == (0, 0)
    suite = load_suite(skill)
    assert suite["evals"][0] == CASE and suite["claims"][0]["quote"].startswith("When a guest")


def test_accepting_one_statement_of_a_rule_takes_the_failing_tests_to_the_new_words(tmp_path, server):
    summary, again = "Guests are told where to park.", PARKING["quote"]
    stated_twice = {"id": "parking", "quote": summary, "also": [again]}
    generated = sign(Assertion.model_validate(CASE["assertions"][0]))
    case = CASE | {"assertions": [generated.model_dump(mode="json", exclude_defaults=True)]}
    skill = write_skill(tmp_path, f"{summary}\n\n{BODY}", claims=[stated_twice], evals=[case])
    assert audit(skill, server).code == 0
    edit(skill, "level 3", "level 4")
    assert (audit(skill, server).code, cli("accept", skill).code) == (1, 0)
    suite = load_suite(skill)
    quotes = {claim["id"]: claim["quote"] for claim in suite["claims"]}
    assert quotes == {"parking": again.replace("3", "4"), "parking-2": summary}
    assert "level 4" in str(suite["evals"][0]["assertions"])


def test_accepting_a_removal_leaves_no_orphan(skill, server):
    edit(skill, f"- {PARKING['quote']}\n", "- If the guest mentions pets, say `dogs only`.\n")
    result = audit(skill, server)
    assert outcomes(result) == [("removed", "broke"), ("added", "holds")]
    assert cli("accept", skill).code == 0
    suite = load_suite(skill)
    assert [claim["quote"] for claim in suite["claims"]] == ["If the guest mentions pets, say `dogs only`."]
    assert "claim" not in suite["evals"][0] and audit(skill, server).summary["notes"] == []


def test_a_quote_in_a_changelog_does_not_capture_its_claim(skill, server):
    (skill / "CHANGELOG.md").write_text(PARKING["quote"])
    (skill / "notes.md").write_text(PARKING["quote"])
    edit(skill, "level 3", "level 4")
    (claim,) = audit(skill, server, "--edits", "list").summary["claims"]
    assert (claim["file"], claim["stale"]) == ("SKILL.md", True)
