"""What a trial on the agent runner captures, and how it fails."""

import base64
import itertools
import json
from dataclasses import replace

import pytest

from agent_audit.errors import AuditError
from agent_audit.records.call import CallError, Image, Price
from agent_audit.records.options import Options
from agent_audit.sandbox.written import MAX_FILES, MAX_TEXT_BYTES
from agent_audit.targets.select import choose_backends
from agent_trials import (
    KEY,
    MODEL,
    PNG,
    RULE,
    bash,
    make_job,
    make_skill,
    needs_sandbox,
    play,
    read_skill,
    run_trial,
    sent,
    start_agent,
    trial_root,
)
from loopback import Server, delayed, dropped, error, saying, steps, text, tool, truncated

pytestmark = pytest.mark.anyio


async def test_a_tool_loop_is_captured_without_the_skills_words_or_the_trials_paths():
    respond = play(
        lambda body: saying("I will read the skill.", read_skill(body)),
        lambda body: tool("Read", file_path=f"{trial_root(body)}/skill/refs/tone.md"),
        tool("Read", file_path="in.txt"),
        lambda body: tool("Write", file_path=f"{trial_root(body)}/work/out/note.md", content="Dear Ann"),
        text("  Saved it.\n\n— Quillfeather ✓\n", cache_read_tokens=500),
    )
    skill = make_skill(body=f"{RULE} See refs/tone.md.", files={"refs/tone.md": "Be breezy."})
    answer, server = await run_trial(respond, make_job(skill, given={"in.txt": b"for Ann"}))

    assert (answer.output, answer.fault, answer.notes) == ("  Saved it.\n\n— Quillfeather ✓\n", None, ())
    assert [(call.name, call.input["file_path"]) for call in answer.tool_calls] == [
        ("Read", "<skill>/refs/tone.md"),
        ("Read", "in.txt"),
        ("Write", "out/note.md"),
    ]
    assert "for Ann" in answer.tool_calls[1].result
    assert answer.files == {"out/note.md": "Dear Ann"}
    for unwanted in (RULE, "Be breezy.", "trial-"):
        assert unwanted in sent(server)
        assert unwanted not in answer.model_dump_json()
    usage = answer.usage
    assert (usage.input_tokens, usage.output_tokens, usage.cached_tokens) == (5500, 500, 500)
    assert usage.cost_usd == pytest.approx(0.015, abs=0.0002)
    assert not trial_root(server.bodies[0]).exists()


async def test_text_before_a_last_tool_call_is_part_of_the_reply():
    answer, _ = await run_trial(play(saying("Dear Ann, hello.", tool("Write", file_path="a", content="b"))))
    assert (answer.output, answer.final) == ("Dear Ann, hello.\n\nDone.", "Done.")


async def test_a_passage_sent_as_thinking_is_kept_apart_from_the_reply():
    write = replace(tool("Write", file_path="a", content="b"), thinking="Dear Ann, hello.")
    answer, server = await run_trial(play(write))
    assert (answer.output, answer.final, answer.thinking) == ("Done.", None, ("Dear Ann, hello.",))
    assert "in your final message" in sent(server)


async def test_continuations_after_the_token_limit_are_joined():
    answer, _ = await run_trial(steps(truncated("Refunds ta"), truncated("ke 14 "), text("days.")))
    assert answer.output == "Refunds take 14 days."


async def test_an_unread_skill_is_put_in_the_prompt_and_the_trial_rerun():
    answer, server = await run_trial(
        lambda body: text("with" if RULE in json.dumps(body) else "without"), make_job(make_skill())
    )
    assert (answer.output, len(server.requests), answer.usage.output_tokens) == ("with", 2, 200)
    assert "did not read the skill" in answer.notes[0]


async def test_an_agent_file_is_the_system_prompt_however_long():
    body = "You review code. " * 12_000
    answer, server = await run_trial(text("Fine."), make_job(make_skill(body=body, kind="agent")))
    assert answer.output == "Fine."
    assert server.bodies[0]["system"][-1]["text"].startswith(body)
    assert "description: Use for" not in sent(server)


async def test_an_image_is_shown_as_an_image():
    _, server = await run_trial(text("A dot."), make_job(images=(Image("image/png", PNG),)))
    shown = [
        block["source"] for block in server.bodies[0]["messages"][0]["content"] if block["type"] == "image"
    ]
    assert [(s["media_type"], base64.b64decode(s["data"])) for s in shown] == [("image/png", PNG)]


async def test_follow_up_turns_share_one_conversation():
    respond = play(read_skill, text("To whom?"), text("Which tone?"), text("Dear Ann"))
    answer, server = await run_trial(respond, make_job(make_skill(), turns=("Ann.", "Warmly.")))
    assert (answer.replies, answer.output) == (["To whom?", "Which tone?", "Dear Ann"], "Dear Ann")
    assert all(said in json.dumps(server.bodies[-1]) for said in ("Write a note.", "Ann.", "Warmly."))
    assert answer.usage.output_tokens == 400


async def test_canned_mcp_replies():
    job = make_job(mcp={"tracker": {"get_ticket": "Ticket 7 is open."}})
    answer, _ = await run_trial(play(tool("mcp__tracker__get_ticket", id=7)), job)
    assert [(c.name, c.input, c.result) for c in answer.tool_calls] == [
        ("mcp__tracker__get_ticket", {"id": 7}, "Ticket 7 is open.")
    ]


@needs_sandbox
async def test_a_repository_has_history_changes_and_an_identity():
    repository = {"committed": {"a": "1", "b": "1"}, "staged": {"a": "2"}, "changed": {"b": "2", "c": "1"}}
    respond = play(bash("git status --short"), bash("git commit -qm 'fix: a' && git log --format='%an %s'"))
    answer, server = await run_trial(respond, make_job(repository=repository))
    assert answer.tool_calls[0].result.split("\n") == ["M  a", " M b", "?? c"]
    assert answer.tool_calls[1].result == "Sam Example fix: a\nSam Example Initial commit"
    assert answer.files == {}
    assert "Co-Authored-By" not in sent(server)


@needs_sandbox
async def test_setup_scripts_and_the_shells_folder():
    skill = make_skill(
        body=f"{RULE} See scripts/count.sh.", files={"scripts/count.sh": "#!/bin/sh\nwc -l < rows\n"}
    )
    respond = play(
        lambda body: bash(f"cat {trial_root(body)}/skill/SKILL.md"),
        bash("cd data"),
        bash('"$CLAUDE_SKILL_DIR/scripts/count.sh" | tee total; cat ../../skill/SKILL.md; yes | head -1'),
    )
    answer, _ = await run_trial(respond, make_job(skill, setup="mkdir data; cd data; seq 3 > rows"))
    assert [call.result for call in answer.tool_calls][1:] == ["3\n[the skill's own text, left out]\ny"]
    assert answer.files == {"data/total": "3\n"}


@needs_sandbox
async def test_stand_ins_print_any_text_and_run_none_of_it():
    awkward = 'it\'s "$(touch made)" `touch made` 100%s \\n é\nEOF\n'
    commands = {
        "gh": [{"match": "*'$(touch made)", "stdout": awkward}, {"match": "pr view", "exit_code": 4}],
        "cat": [{"stdout": "purr"}],
    }
    respond = play(
        bash("gh '*'\\''$(touch made)' > got"), bash("gh pr view 1"), bash("gh x"), bash("cat got")
    )
    answer, _ = await run_trial(respond, make_job(commands=commands))
    assert answer.files == {"got": awkward}
    assert [(call.failed, call.result) for call in answer.tool_calls[1:]] == [
        (True, "Exit code 4"),
        (True, "Exit code 1\ngh: no canned answer for these arguments"),
        (False, "purr"),
    ]


@needs_sandbox
async def test_written_files_are_bounded():
    script = (
        "rm old; echo 2 > edited; printf '\\0' > binary; mkfifo pipe;"
        f"yes | head -c {MAX_TEXT_BYTES + 1} > big;"
        f"mkdir many; cd many; touch $(seq {MAX_FILES})"
    )
    answer, _ = await run_trial(
        play(bash(script)), make_job(given={"old": b"1", "edited": b"1", "same": b"1"})
    )
    top = {name: content for name, content in answer.files.items() if "/" not in name}
    assert top == {"big": None, "binary": None, "edited": "2\n", "pipe": None}
    assert (len(answer.files), answer.edited) == (MAX_FILES, ("edited",))
    assert [note.split(":")[0].split()[0] for note in answer.notes] == ["Files", "Only", "Files"]


@pytest.mark.parametrize(
    ("job", "kind", "cause"),
    [
        pytest.param(make_job(setup="echo oops; false; true"), "setup", "1: oops", marks=needs_sandbox),
        pytest.param(make_job(setup="sleep 600", timeout_s=0.3), "timeout", "set-up", marks=needs_sandbox),
        (make_job(repository={"committed": {".git/hooks/pre-commit": "x"}}), "setup", "git's own files"),
        (make_job(given={"a": b"", "a/b": b""}), "setup", "a/b cannot be written"),
        (make_job(given={"../a": b""}), "setup", "outside the trial's folder"),
    ],
)
async def test_a_folder_that_cannot_be_furnished_costs_nothing(job, kind, cause):
    answer, server = await run_trial(text("unused"), job)
    assert (answer.fault.kind, answer.output, server.requests) == (kind, None, [])
    assert cause in answer.fault.message


@pytest.mark.parametrize(
    ("response", "kind", "wait_s"),
    [
        (error(401, f"bad key {KEY}"), "auth", None),
        (error(403, f"bad key {KEY}"), "auth", None),
        (error(429, headers={"retry-after": "7"}), "rate_limit", 7),
        (error(429, headers={"retry-after": "120"}), "rate_limit", 120),
        (error(500), "server", None),
        (dropped(), "connection", None),
    ],
)
async def test_an_api_failure_is_raised_after_one_request(response, kind, wait_s):
    with Server(response) as server, pytest.raises(CallError) as raised:
        await (await start_agent(server)).run(make_job())
    assert (raised.value.fault.kind, raised.value.retry_after_s, len(server.requests)) == (kind, wait_s, 1)
    assert raised.value.usage.cost_usd == 0
    assert KEY not in str(raised.value)


async def test_a_rate_limit_in_mid_trial_does_not_lose_the_work():
    numbers = itertools.count()
    respond = play(tool("Glob", pattern="*"))
    answer, server = await run_trial(lambda body: error(429) if next(numbers) == 1 else respond(body))
    assert (answer.output, len(server.requests)) == ("Done.", 3)


async def test_an_api_failure_in_mid_trial_reports_what_was_spent():
    with pytest.raises(CallError) as raised:
        await run_trial(steps(tool("Glob", pattern="*"), error(400)))
    assert (raised.value.fault.kind, raised.value.usage.cost_usd) == ("request", pytest.approx(0.003))


@pytest.mark.parametrize(
    ("response", "kind", "partial"),
    [
        (truncated("la"), "truncated", "lalalala"),
        (text("I cannot", stop="refusal"), "refusal", "I cannot"),
        (text(""), "empty", None),
        (error(400, "prompt is too long: 300000 tokens > 200000 maximum"), "limit", None),
    ],
)
async def test_an_unfinished_reply_is_a_fault_and_never_output(response, kind, partial):
    answer, _ = await run_trial(response)
    assert (answer.fault.kind, answer.output, answer.partial) == (kind, None, partial)


async def test_a_timeout_keeps_the_cost_so_far():
    respond = steps(saying("So far", tool("Glob", pattern="*")), delayed(text("late"), 600))
    answer, _ = await run_trial(respond, make_job(timeout_s=5))
    assert (answer.fault.kind, answer.output, answer.partial) == ("timeout", None, "So far")
    assert answer.usage.cost_usd == pytest.approx(0.003)


@pytest.mark.parametrize(
    ("options", "requests"),
    [
        ({"max_turns": 2}, 2),
        ({"trial_budget_usd": 0.008}, 3),
        ({"trial_budget_usd": 0.08, "price": Price(input_usd=20, output_usd=100)}, 3),
    ],
)
async def test_turns_and_spend_are_capped(options, requests):
    answer, server = await run_trial(tool("Glob", pattern="*"), **options)
    assert (answer.fault.kind, len(server.requests)) == ("limit", requests)


async def test_the_bound_covers_the_dearest_last_request():
    nearly_all = replace(tool("Glob", pattern="*"), input_tokens=0, output_tokens=4900)
    dearest = text("x", input_tokens=0, cache_write_tokens=200_000, output_tokens=32_000)
    with Server(steps(nearly_all, dearest)) as server:
        agent = await start_agent(server, trial_budget_usd=0.05)
        answer = await agent.run(make_job())
    assert server.bodies[-1]["max_tokens"] == 32_000
    assert 0.99 * agent.bound_usd(make_job()) < answer.usage.cost_usd <= agent.bound_usd(make_job())


@pytest.mark.parametrize(("price", "cost_usd"), [(None, None), (Price(input_usd=1, output_usd=10), 0.002)])
async def test_an_unknown_model_has_a_cost_only_if_given_a_price(price, cost_usd):
    answer, _ = await run_trial(text("Hi."), model="claude-unheard-of", price=price)
    assert (answer.output, answer.usage.cost_usd) == ("Hi.", cost_usd)


def test_a_missing_key_names_the_remedy():
    with pytest.raises(AuditError, match="Set ANTHROPIC_API_KEY"):
        choose_backends(Options(model=f"anthropic:{MODEL}"), {})


async def watch(respond, skills, timeout_s=60, **options):
    with Server(respond) as server:
        agent = await start_agent(server, **options)
        return await agent.watch_triggers("Take notes.", skills[-1].name, skills, timeout_s), server


@pytest.mark.parametrize("asked", ["local:meeting-notes", "Meeting Notes"])
async def test_a_trigger_after_other_tool_calls_names_the_skill_that_took_it(asked):
    respond = play(tool("Glob", pattern="*"), tool("Skill", skill=asked), delayed(text("unheard"), 600))
    answer, server = await watch(respond, [make_skill("poems"), make_skill("Meeting Notes")])
    assert [(call.name, call.input) for call in answer.tool_calls] == [("Skill", {"skill": "Meeting Notes"})]
    assert answer.fault is None
    assert answer.usage.cost_usd >= 0.006
    first = json.dumps(server.bodies[0])
    assert "Use for poems." in first and "Use for Meeting Notes." in first
    assert RULE not in first


async def test_a_skill_that_is_refused_or_unknown_is_a_miss():
    skills = [make_skill("manual", header="disable-model-invocation: true\n"), make_skill("poems")]
    answer, _ = await watch(play(tool("Skill", skill="local:manual"), tool("Skill", skill="other")), skills)
    assert (answer.tool_calls, answer.fault, answer.output) == ((), None, "Done.")


async def test_a_timeout_or_a_limit_before_any_use_is_not_a_miss():
    late, _ = await watch(delayed(text("late"), 600), [make_skill()], timeout_s=1)
    endless, _ = await watch(tool("Glob", pattern="*"), [make_skill()], max_turns=1)
    assert (late.fault.kind, endless.fault.kind) == ("timeout", "limit")
