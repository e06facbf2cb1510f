import itertools
import json
import re
import shutil

import pytest

from loopback import error, text
from shop_audits import SKILL, SUITE, asks_about, audit, call, commit_all, edit, obey, write_shop
from skill_folders import write_tree


@pytest.fixture
def shop(tmp_path):
    skill = write_shop(tmp_path)
    assert audit(skill).exit_code == 0
    return skill


def diff(*arguments):
    result = call("diff", *arguments, "--json")
    found = json.loads(result.stdout)
    assert found["exit_code"] == result.exit_code
    return found


def kinds(found):
    return {change["case"]: change["kind"] for change in found["changes"]}


def test_a_regression_is_shown_beside_its_edit_and_is_a_fix_the_other_way_round(shop):
    edit(shop, '"Goodbye".\n', '"Bye".\n')
    edit(shop, "writes in", "writes")
    audit(shop)

    result = call("diff", shop)

    assert result.exit_code == 1
    head, failed, *_ = result.stdout.split("\n\n")
    assert head == "shop, run-1 → run-2: 3 cases compared, 1 failed; 1 change failed"
    assert failed in call("report", shop, "--format", "terminal").stdout
    assert '  was: Sign off with "Goodbye".\n  now: Sign off with "Bye".\n  case 3: Question about' in failed
    assert re.search(r"before: .*Goodbye\n +after:  .*Bye\n", failed)
    assert f"`agent-audit accept {shop} --claim sign-off" in failed
    assert diff(shop)["findings"][0]["steps"][0]["command"] in failed
    assert "FIXED case 3" in (undone := call("diff", shop / "run/run-2", shop / "run/run-1").stdout)
    assert re.search(r"before: .*Bye\n +after:  .*Goodbye\n", undone)
    back = diff(shop / "run/run-2", shop / "run/run-1")
    assert (kinds(back), back["exit_code"]) == ({3: "fixed"}, 0)


def test_a_deleted_rule_is_tied_to_its_case_alone(shop):
    edit(shop, 'Sign off with "Goodbye".\n', "")
    audit(shop)
    found = diff(shop)
    assert [(edit["cases"], edit["added"]) for edit in found["edits"]] == [([3], [])]
    assert found["changes"][0]["edits"] == [0]


def test_a_rewording_is_stale_and_an_old_failure_is_no_regression(shop):
    edit(shop, "Sign off with", "Sign off warmly with")
    audit(shop, "--edits", "list")
    assert (kinds(diff(shop)), diff(shop)["exit_code"]) == ({3: "stale"}, 0)

    (shop / "SKILL.md").write_text(SKILL)
    for _ in range(2):
        audit(shop, respond=text("Welcome to the shop. Goodbye"))
    found = diff(shop)
    assert (kinds(found), found["still_failing"], found["exit_code"]) == ({}, [2], 0)


def test_an_errored_case_is_neither_regressed_nor_fixed(shop):
    audit(shop, respond=lambda body: error(400) if asks_about(body, "refund") else obey(body))
    audit(shop, respond=text("Welcome to the shop. Goodbye"))
    for first, second in itertools.permutations((1, 2, 3), 2):
        found = diff(shop / f"run/run-{first}", shop / f"run/run-{second}")
        if 2 in (first, second):
            assert (kinds(found), found["exit_code"], found["compared"]) == ({2: "errored"}, 3, 2)
        else:
            assert kinds(found) == {2: "regressed" if first == 1 else "fixed"}


def test_a_failure_that_passes_on_retry_is_flaky(shop):
    calls = itertools.count()
    audit(
        shop,
        "--no-baseline",
        respond=lambda body: text("No.") if asks_about(body, "refund") and not next(calls) else obey(body),
    )
    found = diff(shop)
    assert (kinds(found), found["exit_code"]) == ({2: "flaky"}, 0)


def test_it_warns_of_another_model_another_suite_and_a_later_edit(shop):
    write_tree(shop, {"refs/schemas.json": SUITE | {"evals": SUITE["evals"][:2]}})
    audit(shop, model="openai:other")
    edit(shop, "14", "15")
    later, model, suite = diff(shop)["warnings"]
    assert "edited since run-2" in later
    assert "openai:scripted, then openai:other" in model
    assert "1 assertion only in the earlier" in suite


def test_a_ref_uses_its_run_then_its_accepted_results_then_only_its_lines(shop):
    commit_all(shop.parent)
    audit(shop, command="accept")
    commit_all(shop.parent)
    edit(shop, "Goodbye", "Bye")
    audit(shop)
    audit(shop)

    found = diff(shop, "--ref", "HEAD")
    assert (found["before"], kinds(found)) == ("run-2 (HEAD)", {3: "regressed"})

    for name in ("run-1", "run-2"):
        shutil.rmtree(shop / "run" / name)
    found = diff(shop, "--ref", "HEAD")
    assert (found["before"], kinds(found), found["warnings"]) == (
        "accepted.json (HEAD)",
        {3: "regressed"},
        [],
    )

    result = call("diff", shop, "--ref", "HEAD~1")
    assert result.exit_code == 1
    assert "no case could be compared" in result.stdout
    assert "No saved run is of the skill at HEAD~1" in result.stdout
    assert re.search(r"(?m)^FAILED .*  SKILL.md:6$", result.stdout)


def test_an_agent_file_is_compared_with_its_commit(tmp_path):
    write_tree(tmp_path, {".claude/agents/shop.md": SKILL, "suite.json": SUITE})
    commit_all(tmp_path)
    agent = tmp_path / ".claude/agents/shop.md"
    for words in (SKILL, SKILL.replace("Goodbye", "Bye")):
        agent.write_text(words)
        audit(agent, "--suite", tmp_path / "suite.json")
    assert kinds(diff(agent, "--ref", "HEAD")) == {3: "regressed"}


def test_bad_input_names_the_remedy(shop):
    def complaint(*arguments):
        result = call("diff", *arguments)
        assert result.exit_code == 2
        return result.stderr

    assert "only finished run" in complaint(shop)
    assert "Name a second run" in complaint(shop / "run/run-1")
    assert "not in a git repository" in complaint(shop, "--ref", "HEAD")
    commit_all(shop.parent)
    assert "fetch the history first" in complaint(shop, "--ref", "no-such-branch")
    assert "fetch the history first" in complaint(shop, "--ref", "--all")


def test_a_folder_of_skills_is_compared_worst_first_in_any_format(tmp_path):
    quiet, broken = (write_shop(tmp_path / name) for name in "ab")
    audit(tmp_path)
    edit(broken, "Goodbye", "Bye")
    audit(tmp_path)
    write_shop(tmp_path / "c")

    result = call("diff", tmp_path, "--format", "markdown")

    assert result.exit_code == 1 and "c/shop/SKILL.md: no finished run" in result.stderr
    first, second = re.findall(r"(?m)^### .*", result.stdout)
    assert "1 failed" in first and "no result changed" in second
    assert f"`agent-audit accept {broken} --claim sign-off" in result.stdout
    assert str(quiet) not in result.stdout
    lines = call("diff", tmp_path, "--json").stdout.splitlines()
    assert [json.loads(line)["exit_code"] for line in lines] == [1, 0]
