"""Some failures of generated assertions are no harm of a commit's, and do not block it."""

import json
import shutil

import pytest

from agent_audit.generate.selection import sign
from agent_audit.records.suite import Assertion, Check
from harness import audit, cli, commit, edit, findings, git, load_suite, scripted, verdicts, via, write_skill
from loopback import Server

BODY = "- A renewal lasts 21 days.\n- Put the length of a renewal in brackets.\n"
CLAIMS = [{"id": "brackets", "quote": "Put the length of a renewal in brackets."}]
BAKED = Assertion(text="Has (21 days)", claim="brackets", check=Check(kind="contains", value="(21 days)"))
INTENT = "Renewals last 28 days"


def set_up(tmp_path, assertion=None, old_words="21 days", new_reply="(28 days)"):
    stored = (assertion or sign(BAKED)).model_dump(mode="json", exclude_defaults=True)
    case = {"id": 1, "prompt": "May I renew?", "claim": "brackets", "assertions": [stored]}
    respond = scripted(
        trial=lambda system, prompt: "(21 days)" if "21" in system else new_reply,
        judge=lambda system, prompt: verdicts(prompt, lambda _, work: "(" in work),
        intent=lambda system, prompt: {"mentions": [{"n": 1, "quote": INTENT, "describes_it": True}]},
        outdated=lambda system, prompt: {"out_of_date": [{"n": 1, "old_words": old_words}]},
    )
    return write_skill(tmp_path, BODY, claims=CLAIMS, evals=[case]), Server(respond)


def lengthen(skill, server, intent=INTENT):
    assert audit(skill, server).code == 0
    edit(skill, "21", "28")
    return audit(skill, server, "--intent", intent)


def test_one_that_repeats_another_rules_old_words_does_not_block_and_accept_rewrites_it(tmp_path):
    skill, server = set_up(tmp_path)
    with server:
        result = lengthen(skill, server)
        (change,) = result.summary["changes"]
        assert (result.code, change["finding"]) == (0, "works")
        assert [one["kind"] for one in result.summary["actions"]] == ["outdated"]
        assert cli("grade", skill, "--judge", *via(server)[1:]).code == 0
        assert "would be rewritten: Has (21 days)" in cli("accept", skill, "--dry-run").out
        assert cli("accept", skill, *via(server), "--claim", change["id"]).code == 0
        case = load_suite(skill)["evals"][0]
        assert case["assertions"] and "21" not in json.dumps([one["text"] for one in case["assertions"]])
        after = audit(skill, server)
    assert (after.code, after.summary["cases"]["failed"]) == (0, 0)


@pytest.mark.parametrize(
    "how",
    [
        {"new_reply": "28 days"},
        {"old_words": ""},
        {"old_words": "three weeks"},
        {"assertion": BAKED},
    ],
    ids=["its rule is broken too", "no quote", "a false quote", "a person wrote it"],
)
def test_it_is_a_side_effect_if(tmp_path, how):
    skill, server = set_up(tmp_path, **how)
    with server:
        result = lengthen(skill, server)
    assert (result.code, findings(result)) == (1, [("side-effect", True, True)])


def test_a_change_that_was_not_meant_outdates_nothing(tmp_path):
    skill, server = set_up(tmp_path)
    with server:
        assert lengthen(skill, server, intent="").code == 1


def test_it_does_not_block_later_commits(tmp_path):
    skill, server = set_up(tmp_path)
    with server:
        audit(skill, server)
        git(skill, "init")
        commit(skill, "Add the desk")
        for old, new in [("21", "28"), ("- A renewal", "- Each renewal"), ("", "")]:
            edit(skill, old, new)
            commit(skill, INTENT)
            shutil.rmtree(skill / "run")
            result = audit(skill, server, "--frozen", "--since", "HEAD^")
            assert result.code == 0, result.summary["headline"]
            assert "outdated" in [one["kind"] for one in result.summary["actions"]]


@pytest.mark.parametrize(
    ("intent", "assertion", "old", "code"),
    [
        (INTENT, None, BODY, 0),
        ("", None, BODY, 1),
        (INTENT, BAKED, BODY, 1),
        (INTENT, None, "- A renewal lasts 21 days.\n", 1),
    ],
    ids=["inherited", "no intent", "a person wrote it", "the commit adds the rule"],
)
@pytest.mark.parametrize("is_known", [True, False], ids=["after an audit", "in a fresh clone"])
def test_a_failure_that_both_versions_have(tmp_path, intent, assertion, old, code, is_known):
    skill, server = set_up(tmp_path, assertion)
    server.respond.parts["trial"] = lambda system, prompt: system
    server.respond.parts["outdated"] = lambda system, prompt: {"out_of_date": []}
    edit(skill, BODY, old)
    git(skill, "init")
    commit(skill, "Add the desk")
    with server:
        if is_known:
            assert audit(skill, server).code == 1
        edit(skill, old, BODY.replace("21", "28"))
        result = audit(skill, server, "--since", "HEAD", "--intent", intent)
        assert result.code == code
        assert ("inherited" in [one["kind"] for one in result.summary["actions"]]) == (code == 0)
        assert ("<failure" in cli("report", skill, "--format", "junit").out) == bool(code)
        assert ("::error" in cli("report", skill, "--format", "github").out) == bool(code)
        assert cli("grade", skill, "--judge", *via(server)[1:]).code == code
        assert audit(skill, server, "--intent", "").code == 1


def test_a_failure_of_both_versions_is_not_put_down_to_the_edits(tmp_path):
    skill, server = set_up(tmp_path)
    with server:
        assert audit(skill, server).code == 0
        server.respond.parts["trial"] = lambda system, prompt: "A while."
        edit(skill, "- A renewal", "- Each renewal")
        result = audit(skill, server, "--no-cache")
    assert (result.code, result.summary["actions"][0]["reason"]) == (1, "It fails without these edits too")
