"""What changes when the model is too small to be trusted."""

import json

import pytest

from agent_audit.records.call import Reply
from agent_audit.records.trial import Usage
from harness import copy_ticket, edit, load_suite, write_skill
from small_model import Small


def test_code_finds_the_claims_and_assertions_and_the_baseline_is_cut_short(tmp_path):
    skill, model = copy_ticket(tmp_path), Small()
    summary = model.audit(skill)
    assert (summary.calls, summary.coverage.claims_tested) == ({"case": 5, "trial": 10, "judge": 1}, 6)
    assert {request.max_tokens for request in model.requests if not request.system} == {128}
    assert "The reply keeps this rule: Never offer a discount." in str(load_suite(skill))
    assert any("passes too much" in note for note in summary.notes)
    assert model.audit(skill).calls == {"trial": 5}


def test_its_judge_alone_neither_accuses_nor_lets_the_claim_hold(tmp_path):
    skill = write_skill(tmp_path, "- Never shout.\n- Never swear.\n- Never lie.")
    summary = Small(doubts=lambda work: "request 1" in work).audit(skill)
    assert (summary.exit_code, summary.cases.pending, summary.actions[0].kind) == (0, 1, "review")
    assert summary.claims[0].holds is None


def test_its_judge_cannot_call_an_unedited_rule_regressed(tmp_path):
    skill = copy_ticket(tmp_path)
    assert [Small().audit(skill).cases.passed for _ in range(2)] == [5, 5]
    edit(skill, "# Ticket reply", "# Replies")
    (skill / "run" / ".cache.sqlite").unlink()
    summary = Small(doubts=lambda work: True).audit(skill)
    assert (summary.exit_code, summary.regressions, summary.cases.pending) == (0, (), 1)


def test_its_judge_can_confirm_that_an_edited_rule_regressed(tmp_path):
    skill = copy_ticket(tmp_path)
    Small().audit(skill)
    edit(skill, "Never offer", "Always offer")
    summary = Small(doubts=lambda work: True, reply="Have 10% off.").audit(skill)
    assert next(claim.status for claim in summary.claims if "discount" in claim.id) == "broken"


@pytest.mark.parametrize(
    ("reply", "status"), [("**Done:** a\nNext: b", "undecided"), ("All is well.", "broken")]
)
def test_a_template_is_checked_in_code(tmp_path, reply, status):
    skill = write_skill(
        tmp_path, "Use this:\n```\nDone: [what]\nNext: [what]\n```\n- Never swear.\n- Never lie."
    )
    assert Small(reply=reply).audit(skill).claims[0].status == status


def test_a_breach_that_it_cannot_quote_waits_for_a_person(tmp_path):
    summary = Small(doubts=lambda work: True, quote="half price").audit(copy_ticket(tmp_path))
    assert (summary.exit_code, summary.cases.pending, summary.cases.errored) == (0, 1, 0)


class Forgetful(Small):
    """Writes a message for the last rule that it is given, and for no other."""

    async def complete(self, request):
        if request.purpose != "case":
            return await super().complete(request)
        self.requests.append(request)
        topic = request.facts["claims"][-1].quote.split(",")[0].split()[-1]
        return Reply(json.dumps({"message": f"What of {topic}?"}), Usage())


def test_it_gets_two_situations_a_message_and_one_that_it_leaves_out_is_not_tested(tmp_path):
    rules = [f"- If asked about {letter}{letter}z, tell them `{letter}-code`." for letter in "abcdefghijkl"]
    model = Forgetful(reply="No idea.")
    summary = model.audit(write_skill(tmp_path, "\n".join(rules)))
    asked = [request.facts["claims"] for request in model.requests if request.purpose == "case"]
    assert ([len(claims) for claims in asked], summary.coverage.claims_found) == ([2] * 5, 12)
    assert {claim.id for claim in summary.claims if claim.holds is False} == {
        claims[1].id for claims in asked
    }
