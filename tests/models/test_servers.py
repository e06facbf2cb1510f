"""What real servers send besides a plain reply: half answers, odd bills, limits and overload."""

import json
from email.utils import formatdate

import anyio
import pytest

from agent_audit.errors import AuditError
from agent_audit.models.absent import AbsentModel
from agent_audit.models.budget import Budget
from agent_audit.models.endpoint import Access, check_endpoint, read_wait_s
from agent_audit.models.openai import measure_usage
from agent_audit.models.scheduler import CallSpec, Meter, Scheduler
from agent_audit.records.call import CallError, Price, Profile
from agent_audit.records.trial import Usage
from harness import audit, calls, cli, prompt_of, scripted, verdicts, wants, write_skill
from loopback import Response, Server, error, text, truncated

ONCE = ("--no-baseline", "--concurrency", 1)
ACCESS = Access("http://127.0.0.1:1", "", {})


def skill_of(folder, cases=1, body="Say ok."):
    return write_skill(folder, body, evals=[wants("ok", n) for n in range(1, cases + 1)])


def raw(body, status=200):
    return Response(raw=json.dumps(body).encode(), status=status)


def choice(content, **fields):
    return raw({"choices": [{"message": {"content": content}, **fields}]})


def claude(skill, server, *flags):
    model = ("--model", "anthropic:claude-sonnet-5-6", "--runner", "chat", "--base-url", server.url)
    return cli("run", skill, *model, "--json", *ONCE, *flags, env={"ANTHROPIC_API_KEY": "made-up"})


@pytest.mark.parametrize(
    ("response", "code"),
    [
        (text("<think>not yet</think>ok"), 0),
        (text("I could say ok.\n</think>\nNo."), 1),
        (text("<think>I could say ok"), 3),
        (choice([{"type": "reasoning", "text": "ok"}, {"type": "text", "text": "No."}]), 1),
        (choice("o", finish_reason="model_length"), 3),
        (choice("o", finish_reason="tool_calls"), 3),
        (choice("o", finish_reason="stop", native_finish_reason="MAX_TOKENS"), 3),
        (choice("o", finish_details={"type": "max_tokens"}), 3),
        (choice("ok", finish_reason="stop", stop_reason=128009), 0),
        (choice([{"text": "ok", "thought": True}, {"text": "No."}]), 1),
        (raw({"choices": [{"message": {"content": "Let me see", "tool_calls": [{"id": "1"}]}}]}), 3),
        (text("o", stop="", output_tokens=32_000), 3),
        (choice("o", finish_reason="stop", error={"code": 400, "message": "lost"}), 3),
    ],
)
def test_only_a_finished_reply_is_graded(tmp_path, response, code):
    with Server(response) as server:
        assert audit(skill_of(tmp_path), server, *ONCE).code == code


@pytest.mark.parametrize("ending", ["error", "abort", "insufficient_system_resource"])
def test_half_a_reply_is_asked_for_again(tmp_path, ending):
    with Server(lambda _: text("ok") if server.requests[1:] else text("o", stop=ending)) as server:
        summary = audit(skill_of(tmp_path), server, *ONCE).summary
    assert (summary["verdict"], summary["usage"]["output_tokens"]) == ("passed", 200)


@pytest.mark.parametrize(("read", "code"), [(4096, 3), (9000, 1)])
def test_a_prompt_that_the_server_cut_gives_no_verdict(tmp_path, read, code):
    with Server(text("no", input_tokens=read)) as server:
        result = audit(skill_of(tmp_path, body="Say a word. " * 3000), server, *ONCE)
    assert (result.code, "--context" in result.out) == (code, code == 3)


def test_a_skill_beyond_the_given_context_is_not_sent(tmp_path):
    with Server(text("ok")) as server:
        result = audit(skill_of(tmp_path, body="Say a word. " * 3000), server, "--context", 4096)
    assert (result.code, server.requests) == (3, [])


@pytest.mark.parametrize(
    ("usage", "cost_usd"),
    [
        ({"prompt_tokens": 10, "completion_tokens": 5, "total_tokens": 110}, 110),
        ({"prompt_tokens": 10, "total_tokens": 30}, 30),
        ({"prompt_tokens": "10", "completion_tokens": 5.0, "prompt_tokens_details": 3}, 15),
        *(
            ({"prompt_tokens": 10, "completion_tokens": bad}, None)
            for bad in (-1, 10**400, float("nan"), "x", [])
        ),
        *((bad, None) for bad in (None, [], "many", {"total_tokens": 9})),
        ({"prompt_tokens": 0, "completion_tokens": 0}, None),
        ({"prompt_tokens": 0, "completion_tokens": 5}, None),
        *(
            (
                {
                    "prompt_tokens": 10,
                    "completion_tokens": 5,
                    "completion_tokens_details": {"reasoning_tokens": n},
                },
                usd,
            )
            for n, usd in ((4, 15), (90, 105))
        ),
    ],
)
def test_reasoning_is_billed_and_a_senseless_bill_is_unknown(usage, cost_usd):
    assert measure_usage(Price(input_usd=1e6, output_usd=1e6), usage).cost_usd == cost_usd


@pytest.mark.parametrize("tokens", [-5, 10**30, None])
def test_a_senseless_bill_from_claude_is_unknown(tmp_path, tokens):
    with Server(text("ok", input_tokens=tokens)) as server:
        result = claude(skill_of(tmp_path), server)
    assert (result.code, result.summary["cost_usd"]) == (0, None)


@pytest.mark.parametrize("run", [claude, lambda skill, server: audit(skill, server, *ONCE)])
@pytest.mark.parametrize(
    ("status", "detail"),
    [
        (429, {"message": "No more this month", "details": {"error_code": "enforced_spend_limit_reached"}}),
        (429, {"message": "No more this month", "code": "insufficient_quota"}),
        (429, {"message": "No more this month", "type": "exceeded_current_quota_error"}),
        (429, {"message": "No more this month: you have run out of credits"}),
        (400, {"message": "No more this month: you have reached your specified API usage limits"}),
    ],
)
def test_a_spent_quota_stops_all_calls_and_gives_the_reason(tmp_path, run, status, detail):
    with Server(raw({"error": detail}, status)) as server:
        result = run(skill_of(tmp_path, 3), server)
    assert (result.code, len(server.requests), "No more this month" in result.out) == (3, 1, True)


def test_a_wait_of_a_day_stops_all_calls(tmp_path):
    with Server(error(429, "Slow down", {"retry-after": "86400"})) as server:
        result = audit(skill_of(tmp_path, 3), server, *ONCE)
    assert (result.code, len(server.requests), "86,400 s" in result.out) == (3, 1, True)


def test_a_reply_that_is_billed_no_output_has_an_unknown_cost(tmp_path):
    with Server(text("ok", output_tokens=0)) as server:
        assert audit(skill_of(tmp_path), server, *ONCE, "--price", 1, 1).summary["cost_usd"] is None


def test_a_schema_that_the_server_refuses_is_put_in_the_prompt(tmp_path):
    def respond(body):
        if "response_format" in body:
            return error(400, "The provided keyword 'maxItems' is not permitted")
        return text(
            json.dumps(verdicts(prompt_of(body))) if "<assistant>" in prompt_of(body) else "Hello there"
        )

    skill = write_skill(tmp_path, "Be exact.", evals=[{"id": 1, "prompt": "Hi", "assertions": ["Greets"]}])
    with Server(respond) as server:
        assert audit(skill, server, *ONCE).code == 0
    assert '"maxItems"' in server.bodies[-1]["messages"][0]["content"]


def test_flagged_input_costs_one_case_only(tmp_path):
    flagged = error(403, "This model requires moderation. Your input was flagged")
    with Server(lambda body: flagged if "1" in prompt_of(body) else text("ok")) as server:
        cases = audit(skill_of(tmp_path, 3), server, *ONCE).summary["cases"]
    assert (cases["passed"], cases["errored"]) == (2, 1)


@pytest.mark.parametrize(
    ("flags", "cap"),
    [
        ((), 32_000),
        (("--max-tokens", 500), 500),
        (("--context", 8192), 2048),
        (("--budget", 0.05, "--price", 0, 10), 4096),
    ],
)
def test_the_output_cap_leaves_room_for_reasoning_where_it_can(tmp_path, flags, cap):
    with Server(text("ok")) as server:
        assert audit(skill_of(tmp_path), server, *ONCE, *flags).code == 0
    assert server.bodies[0]["max_tokens"] == cap


def test_a_cap_that_the_server_refuses_is_lowered_once_for_all(tmp_path):
    too_high = error(400, "max_tokens is too large. This model supports at most 16384")
    with Server(lambda body: too_high if body["max_tokens"] > 16_384 else text("ok")) as server:
        assert audit(skill_of(tmp_path, 2), server, *ONCE).code == 0
        assert "Lower --max-tokens" in audit(tmp_path / "notes", server, "--max-tokens", 20_000).out
    assert [body["max_tokens"] for body in server.bodies[:3]] == [32_000, 16_000, 16_000]


@pytest.mark.parametrize(
    ("first", "cap"), [(text("{", stop="schema_enforcement_failed"), 32_000), (truncated("{"), 64_000)]
)
def test_an_answer_that_missed_its_schema_or_was_cut_is_asked_for_again(tmp_path, first, cap):
    skill = write_skill(tmp_path, "Be exact.", evals=[{"id": 1, "prompt": "Hi", "assertions": ["Greets"]}])
    judge = lambda _, prompt: verdicts(prompt) if calls(server, "judge")[1:] else first  # noqa: E731
    with Server(scripted(judge=judge)) as server:
        result = claude(skill, server)
    assert (result.code, result.summary["usage"]["output_tokens"]) == (0, 300)
    assert server.bodies[-1]["max_tokens"] == cap


def test_azures_older_address_gets_the_one_that_works():
    with pytest.raises(AuditError, match="/openai/v1"):
        check_endpoint("https://a.invalid/openai/deployments/b?api-version=2024-10-21")


def test_a_date_to_retry_after_is_read_by_the_servers_clock():
    assert read_wait_s({"retry-after": formatdate(1030, usegmt=True), "date": formatdate(1000)}) == 30
    assert read_wait_s({"retry-after": formatdate(1030, usegmt=True)}) == 0
    assert read_wait_s({"retry-after": "soon"}) is None


@pytest.mark.anyio
@pytest.mark.parametrize(("status", "patient"), [(429, True), (503, True), (529, True), (500, False)])
async def test_only_overload_is_waited_out_for_a_minute(monkeypatch, status, patient):
    waits = []

    async def sleep(seconds):
        waits.append(seconds)

    async def fail():
        raise ACCESS.explain(status, "busy", usage=Usage())

    monkeypatch.setattr(anyio, "sleep", sleep)
    spec = CallSpec("trial", "", 0, 1, Meter())
    with pytest.raises(CallError, match="busy"):
        await Scheduler(8, Budget(None)).call(AbsentModel(Profile(model="busy")), spec, fail)
    assert 60 <= sum(waits) < 90 if patient else len(waits) == 4


@pytest.mark.parametrize(
    ("usage", "cost_usd"),
    [
        ({"prompt_tokens": 1000, "prompt_tokens_details": {"cached_tokens": 900}}, 100 + 90),
        ({"prompt_tokens": 1000, "prompt_cache_hit_tokens": 900}, 100 + 90),
        ({"prompt_tokens": 100, "cache_read_input_tokens": 900}, 100 + 90),
        ({"prompt_tokens": 100, "cache_creation_input_tokens": 900}, 100 + 1125),
    ],
)
def test_cached_input_is_priced_as_cached(usage, cost_usd):
    measured = measure_usage(Price(input_usd=1e6, output_usd=0), usage | {"completion_tokens": 5})
    assert (measured.input_tokens, measured.cost_usd) == (1000, pytest.approx(cost_usd))


@pytest.mark.parametrize(
    ("ending", "done", "code"), [("stop", "", 0), (None, "[DONE]", 0), ("length", "", 3), (None, "", 3)]
)
def test_a_server_that_streams_unasked_is_read_to_its_end(tmp_path, ending, done, code):
    deltas = ({"reasoning_content": "Hm"}, {"content": "o"}, {"content": "k"}, {})
    chunks = [
        json.dumps({"choices": [{"delta": one, "finish_reason": None if one else ending}]}) for one in deltas
    ]
    events = "".join(f"data: {chunk}\r\n\r\n" for chunk in (*chunks, done))
    with Server(Response(raw=f": waiting\n\n{events}".encode())) as server:
        assert audit(skill_of(tmp_path), server, *ONCE).code == code
    assert server.bodies[0]["stream"] is False


@pytest.mark.parametrize("thought", ["{}", "Perhaps {}. Let me see."])
def test_an_answer_that_a_schema_traps_in_the_reasoning_is_had(tmp_path, thought):
    def respond(body):
        if "</assistant>" not in prompt_of(body):
            return text("A renewal lasts 21 days.")
        answer = json.dumps(verdicts(prompt_of(body)))
        trapped = {"content": None, "reasoning_content": thought.replace("{}", answer)}
        return raw({"choices": [{"message": trapped}]}) if "response_format" in body else text(answer)

    skill = write_skill(
        tmp_path, "Be exact.", evals=[{"id": 1, "prompt": "Hi", "assertions": ["Gives a time"]}]
    )
    with Server(respond) as server:
        assert audit(skill, server, *ONCE).code == 0
    assert len(server.bodies) == 2 + (thought != "{}")
