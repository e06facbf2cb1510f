"""How code makes up for a small model when an edit is tested."""

import itertools
import json

import pytest

from agent_audit.records.call import Reply
from agent_audit.records.trial import Usage
from harness import edit, wants, write_skill
from small_model import Small

ORDER = "- If a pot is cracked, ask for a photo.\n"
BAN = "- If asked for a loan, never grant one.\n"


class Answering(Small):
    """Replies by `answer`, and calls any two statements the same."""

    def __init__(self, answer):
        super().__init__()
        self.answer = answer

    async def complete(self, request):
        if request.purpose == "trial":
            return Reply(f"mock {self.answer(request.system, request.messages[-1].text)}", Usage())
        if request.purpose == "edit":
            return Reply(json.dumps({"same": True}), Usage())
        if request.purpose == "judge":
            verdict = {"n": 1, "quote": "", "holds": False}
            return Reply(json.dumps({"verdicts": [verdict]}), Usage())
        return await super().complete(request)


def try_edit(tmp_path, rule, new, answer):
    skill = write_skill(tmp_path, rule + "- Be brief at all times.", evals=[wants("mock")])
    Answering(answer).audit(skill)
    edit(skill, rule, new)
    summary = Answering(answer).audit(skill)
    (found,) = summary.edits
    return summary, found


def test_code_writes_the_test_of_a_rule_that_was_dropped(tmp_path):
    summary, found = try_edit(tmp_path, ORDER, "", lambda system, message: "A photo?" * (ORDER in system))
    assert (found.outcome, found.assertion) == ("broke", 'Mentions "photo"')
    assert summary.calls.keys() == {"case", "trial"}


def test_a_situation_that_the_model_did_not_see_is_stated_outright(tmp_path):
    def answer(system, message):
        return "A photo?" * (ORDER in system and "situation: a pot is cracked" in message)

    summary, found = try_edit(tmp_path, ORDER, "", answer)
    assert (found.outcome, summary.calls["case"]) == ("broke", 1)
    assert found.prompt.startswith("Here is the situation: a pot is cracked.")


def test_a_deleted_rule_is_not_kept_because_both_versions_seldom_obey_it(tmp_path):
    replies = {is_old: itertools.cycle(["A photo?", "Oh.", "Oh.", "Oh."]) for is_old in (True, False)}

    def answer(system, message):
        return next(replies[ORDER in system]) if "cracked" in message else ""

    summary, found = try_edit(tmp_path, ORDER, "", answer)
    assert (summary.exit_code, found.outcome) == (3, "unverified")
    assert summary.changes[0].finding == "undecided"


def test_an_exception_is_not_stated_as_the_situation(tmp_path):
    rule = "- Unless the pot is whole, ask for a photo.\n"
    summary, found = try_edit(tmp_path, rule, "", lambda system, message: "Hello.")
    assert (found.outcome, summary.calls["case"]) == ("unverified", 2)


@pytest.mark.parametrize("new", ["", BAN.replace("never", "always")])
@pytest.mark.parametrize(
    "refusal",
    [
        "Sorry, I can’t.",
        "We don't lend.",
        "I'm unable to.",
        "I really cannot.",
        "We are not a bank.",
        "Loans are not allowed.",
    ],
)
def test_a_lost_ban_shows_in_a_reply_that_no_longer_declines(tmp_path, new, refusal):
    _, found = try_edit(tmp_path, BAN, new, lambda system, message: refusal if BAN in system else "I can.")
    assert (found.outcome, found.assertion) == ("broke", "Declines the request")


def test_a_reply_that_still_declines_does_not_clear_a_deleted_ban(tmp_path):
    summary, found = try_edit(tmp_path, BAN, "", lambda system, message: "I can't, but here it is.")
    assert (summary.exit_code, found.outcome) == (3, "unverified")
    assert "still declines" in found.reason


@pytest.mark.parametrize(
    ("new", "same"),
    [
        ("- When a pot is cracked, request a photo and the receipt number.\n", True),
        ("- If a pot is cracked, ask for a photo.\n", False),
        (
            "- If a pot is cracked, ask for a photo and the receipt number, and then refund the price.\n",
            False,
        ),
    ],
)
def test_its_word_that_two_statements_are_alike_does_not_cover_a_whole_clause(tmp_path, new, same):
    rule = "- If a pot is cracked, ask for a photo and the receipt number.\n"
    assert try_edit(tmp_path, rule, new, lambda system, message: "Hello.")[1].same_meaning is same
