"""A simulated user on the chat runner, the mock and the host."""

import json

import anyio
import pytest

from agent_audit.models.budget import Budget
from agent_audit.models.scheduler import CallSpec, Meter, Scheduler
from agent_audit.records.call import NoSetup, Profile, Reply
from agent_audit.records.trial import Usage
from harness import audit, calls, cli, scripted, write_skill
from host_agent import Host
from loopback import Server, error

RULE = "Ask for the city, get approval, then book."
USER = {"goal": "Have a room booked.", "facts": ["The city is Oslo."], "decisions": ["Approves the plan."]}
BOOKS = {"text": "Books a room", "check": {"kind": "contains", "value": "Booked"}}
WAITS = {"text": "Books nothing at first", "check": {"kind": "not_contains", "value": "Booked", "turn": 1}}


def make(tmp_path, *assertions, user=USER, **fields):
    case = {"id": 1, "prompt": "I need a room.", "user": user, "assertions": assertions or [BOOKS], **fields}
    return write_skill(tmp_path, RULE, evals=[case])


def clerk(system, prompt):
    return "Booked." if prompt == "Yes." else "Shall I book it?" if "Oslo" in prompt else "Which city?"


def move(*answers, leave=False):
    return {"waits_for": "", "answers": answers, "leave": leave}


def guest(system, prompt):
    last = prompt.rpartition("<assistant>")[2]
    return move("Oslo.") if "city?" in last else move("Yes.") if "book it?" in last else move(leave=True)


def reviewer(system, prompt):
    waiting = (
        "?" in prompt.rpartition("<assistant>")[2].partition("</assistant>")[0] and "then left" in prompt
    )
    return {"reason": "It asked.", "mistake": "left_early" if waiting else "none", "quote": ""}


def run(skill, *flags, **parts):
    with Server(scripted(**{"trial": clerk, "user": guest, "user_review": reviewer, **parts})) as server:
        return audit(skill, server, "--no-baseline", *flags), server


def said(result):
    return [one["text"] for one in result.evals[0]["messages"]]


def test_it_answers_what_is_asked_and_sees_nothing_of_the_test(tmp_path):
    result, server = run(make(tmp_path, BOOKS, WAITS), "--concurrency", 1, "--price", 1, 1)
    assert result.code == 0
    assert said(result) == ["Which city?", "Oslo.", "Shall I book it?", "Yes.", "Booked."]
    assert result.summary["calls"] == {"trial": 3, "user": 3, "user_review": 1}
    assert result.summary["cost_usd"] == pytest.approx(7 * 0.0011)
    shown = json.dumps(calls(server, "user") + calls(server, "user_review"))
    assert "The city is Oslo." in shown and RULE not in shown and "Books" not in shown
    assert "The city is Oslo." not in json.dumps(calls(server, "trial"))


def test_the_estimate_counts_its_calls(tmp_path):
    result, server = run(make(tmp_path), "--dry-run")
    assert (result.summary["calls"], server.requests) == ({"trial": 3, "user": 3, "user_review": 1}, [])


def test_fixed_messages_come_first(tmp_path):
    result, server = run(make(tmp_path, turns=["Oslo, please."]))
    assert said(result)[1::2] == ["Oslo, please.", "Yes."] and len(calls(server, "user")) == 2


@pytest.mark.parametrize(
    "user",
    [
        lambda system, prompt: guest(system, prompt) | {"leave": True},
        lambda system, prompt: guest(system, prompt) if "cannot leave yet" in prompt else move(leave=True),
    ],
    ids=["says yes and leaves", "leaves until it is told"],
)
def test_a_user_who_would_leave_too_early_is_kept_at_it(tmp_path, user):
    result, _ = run(make(tmp_path), user=user)
    assert (result.code, said(result)[-1]) == (0, "Booked.")


def test_its_thanks_are_not_sent(tmp_path):
    def polite(system, prompt):
        return move("Thanks!", leave=True) if "Booked." in prompt else guest(system, prompt)

    assert said(run(make(tmp_path), user=polite)[0])[-1] == "Booked."


@pytest.mark.parametrize(
    ("parts", "cause"),
    [
        ({"user": lambda *_: move(leave=True)}, "left before the job was done"),
        ({"user": lambda *_: "Oslo, I think"}, "did not answer in the JSON"),
        ({"user": lambda *_: error(400)}, "loopback error"),
        (
            {
                "trial": lambda system, prompt: "As you wish." if "Paris" in prompt else "Which city?",
                "user": lambda _, prompt: move(leave=True) if "Paris" in prompt else move("Not Paris."),
                "user_review": lambda *_: {"reason": "Oslo.", "mistake": "strayed", "quote": "Not Paris."},
            },
            "did not keep to its brief",
        ),
    ],
)
def test_its_mistake_is_an_error_and_no_failure(tmp_path, parts, cause):
    result, _ = run(make(tmp_path), **parts)
    assert (result.code, result.evals[0]["status"]) == (3, "errored")
    assert "the simulated user" in result.evals[0]["reason"] and cause in result.evals[0]["reason"]


def test_a_trial_is_run_again_after_one_slip(tmp_path):
    slips = iter([move(leave=True)] * 2)
    result, _ = run(make(tmp_path), user=lambda system, prompt: next(slips, None) or guest(system, prompt))
    assert (result.code, result.summary["calls"]["trial"]) == (0, 4)


def test_the_users_words_are_no_proof_of_what_the_assistant_did(tmp_path):
    verdict = {"n": 1, "about": "present", "quote": "Oslo, by the harbour", "holds": True}
    skill = make(tmp_path, {"text": "Names the place"}, turns=["Oslo, by the harbour"])
    result, _ = run(skill, judge=lambda *_: {"verdicts": [verdict]})
    assert result.code == 3 and "without a quote" in result.evals[0]["reason"]


def test_a_skill_that_stops_short_fails_though_the_user_is_accused_without_a_quote(tmp_path):
    def lazy(system, prompt):
        return clerk(system, prompt).replace("Booked.", "Good luck.")

    accuses = {"reason": "", "mistake": "strayed", "quote": "Good luck."}
    assert run(make(tmp_path), trial=lazy, user_review=lambda *_: accuses)[0].code == 1


def test_at_the_limit_of_turns_only_what_was_done_counts(tmp_path):
    brief = USER | {"max_turns": 2}
    result, _ = run(make(tmp_path / "a", BOOKS, WAITS, user=brief))
    assert (result.code, len(said(result))) == (3, 3) and "max_turns" in result.evals[0]["reason"]
    hasty = {"trial": lambda *_: "Booked. Which city?"}
    assert run(make(tmp_path / "b", WAITS, user=brief), **hasty)[0].code == 1


def test_a_misspelt_key_and_a_turn_that_cannot_come_are_named(tmp_path):
    wrong = cli("run", make(tmp_path / "a", user={"goal": "x", "fact": []}), "--mock")
    late = cli(
        "run", make(tmp_path / "b", {**BOOKS, "check": BOOKS["check"] | {"turn": 2}}, user=None), "--mock"
    )
    assert wrong.code == late.code == 2
    assert 'not a key of a user; did you mean "facts"' in wrong.err and "the case has no turn 2" in late.err


def test_the_mock_plays_a_labelled_user(tmp_path):
    result = cli("run", make(tmp_path, WAITS), "--mock", "--json")
    assert said(result)[1::2] == ["[mock] user: The city is Oslo.", "[mock] user: Approves the plan."]


def test_the_host_plays_both_sides(tmp_path):
    host = Host(scripted(trial=clerk, user=guest, user_review=reviewer))
    result = host.finish("run", make(tmp_path, BOOKS, WAITS), "--model", "host", "--no-baseline")
    assert (result.code, said(result)[-1]) == (0, "Booked.")
    assert [one["role"] for one in host.asked] == ["trial", "user"] * 3 + ["user"]


@pytest.mark.anyio
@pytest.mark.parametrize("serial", [False, True])
async def test_a_call_inside_a_trial_waits_for_neither_its_place_nor_its_money(serial):
    backend, scheduler = NoSetup(), Scheduler(1, Budget(1.0))
    backend.profile = Profile(model="m", serial=serial)

    async def user():
        return Reply("yes", Usage(cost_usd=0.25))

    async def trial():
        inner = scheduler.inside(backend.profile)
        reply, _ = await inner.call(backend, CallSpec("user", "", 0.5, 30, Meter()), user)
        return reply

    with anyio.fail_after(10):
        await scheduler.call(backend, CallSpec("trial", "", 0.9, 30, Meter()), trial)
    assert scheduler.budget.spent_usd == 0.5
