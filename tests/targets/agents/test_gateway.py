"""The gateway on its own, with an HTTP client in place of an agent program."""

import json
import threading
from contextlib import asynccontextmanager

import anyio
import httpx2
import pytest

from agent_audit.models.budget import Budget
from agent_audit.models.select import choose_models
from agent_audit.records.call import CallError, Price, Profile
from agent_audit.records.options import Options
from agent_audit.records.services import StandIns
from agent_audit.sandbox.stand_ins.responder import Responder
from agent_audit.sandbox.trial_folder import TrialFolder
from agent_audit.targets.agents.gateway.account import Account
from agent_audit.targets.agents.gateway.dialects import CHAT, GEMINI, MESSAGES, RESPONSES
from agent_audit.targets.agents.gateway.screening import RefusedRequestError, screen
from agent_audit.targets.agents.gateway.server import Gateway, StoppedError
from agent_audit.targets.agents.gateway.upstream import Upstream
from agent_programs import KEY, KEYS, in_turn
from loopback import Server, cut, delayed, error, text

pytestmark = pytest.mark.anyio
ASKED = {"model": "m", "max_tokens": 1000, "stream": True, "messages": [{"role": "user", "content": "Hi"}]}
PROFILE = Profile(model="m", price=Price(input_usd=1, output_usd=10), output_tokens=1000)


@asynccontextmanager
async def connect(server, account, requests=100):
    """A function that posts to a gateway before `server`."""
    route = choose_models(Options(model="anthropic:m", base_url=server.url, price=(1, 10)), KEYS).route
    upstream = Upstream(route, PROFILE, MESSAGES)
    try:
        with TrialFolder() as folder:
            gateway = Gateway(upstream, account, folder, Responder(StandIns()))
            gateway.allow(requests)
            async with httpx2.AsyncClient(verify=False, trust_env=False, timeout=None) as client:

                async def post(path="/v1/messages", **headers):
                    return await client.post(
                        gateway.url + path, json=ASKED, headers={"x-api-key": gateway.key} | headers
                    )

                async with gateway.serve(confined=False):
                    yield post
    finally:
        await upstream.close()


async def test_concurrent_trials_never_pass_the_budget():
    budget, accounts, all_open = Budget(0.2), [], threading.Event()

    async def trial():
        accounts.append(account := Account(10, budget))
        with pytest.raises(CallError, match="budget is left"):
            async with connect(server, account) as post, anyio.create_task_group() as group:
                for _ in range(30):
                    group.start_soon(post)

    def respond(body):
        # No request is answered before eight are open. Each costs nearly all that was reserved for it.
        if len(server.requests) >= 8:
            all_open.set()
        all_open.wait(120)
        return text("x", input_tokens=2000, output_tokens=1000)

    with Server(respond) as server:
        async with anyio.create_task_group() as trials:
            for _ in range(8):
                trials.start_soon(trial)
    billed_usd = 0.012 * len(server.requests)
    assert (len(server.requests), server.peak) == (16, 8)
    assert (
        budget.spent_usd == pytest.approx(billed_usd) == sum(account.usage.cost_usd for account in accounts)
    )


@pytest.mark.parametrize(
    ("cap_usd", "requests", "words"), [(0.003, 9, "--trial-budget."), (1, 2, "--max-turns.")]
)
async def test_a_trial_stops_at_its_caps(cap_usd, requests, words):
    with Server(text("x")) as server, pytest.raises(StoppedError) as raised:
        async with connect(server, Account(cap_usd), requests) as post:
            for _ in range(5):
                await post()
    assert len(server.requests) == 2 and raised.value.fault.message.endswith(words)


async def test_a_request_with_no_bill_is_held_against_the_budget_and_not_the_trials_cap():
    account = Account(0.0001, budget := Budget(1))
    with Server(in_turn(cut("x"), delayed(text("late"), 600))) as server:
        async with connect(server, account) as post, anyio.create_task_group() as group:
            await post()
            group.start_soon(post)
            while len(server.requests) < 2:
                await anyio.sleep(0.01)
            group.cancel_scope.cancel()
    bound_usd = screen(json.dumps(ASKED).encode(), MESSAGES, "m", PROFILE).bound_usd
    assert (account.unbilled, account.usage.cost_usd, budget.spent_usd) == (
        2,
        0,
        pytest.approx(2 * bound_usd),
    )


async def test_a_redirect_is_not_followed():
    with Server(text("reached")) as other:
        moved = error(307, headers={"location": f"{other.url}/v1/messages"})
        with Server(moved) as server, pytest.raises(CallError, match="Redirects are refused"):
            async with connect(server, Account(1)) as post:
                await post()
    assert other.requests == []


async def test_only_the_trials_key_and_path_are_taken_and_the_real_key_never_comes_back():
    with Server(error(400, f"bad request from {KEY}")) as server:
        async with connect(server, Account(1)) as post:
            refused = [await post(**{"x-api-key": "guess"}), await post("/v1/messages/batches")]
            passed = await post(**{"anthropic-workspace-id": "other", "anthropic-beta": "b"})
    assert [response.status_code for response in (*refused, passed)] == [401, 404, 400]
    assert "bad request from [key]" in passed.text
    (request,) = server.requests
    assert (request.headers["x-api-key"], request.headers["anthropic-beta"]) == (KEY, "b")
    assert "anthropic-workspace-id" not in request.headers


def check(dialect, **body):
    return screen(json.dumps({"model": "m", **body}).encode(), dialect, "m", PROFILE)


def test_an_unknown_field_is_left_out_and_named():
    screened = check(MESSAGES, messages=[], service_tier="priority", foresight=True)
    assert (set(screened.body), screened.dropped) == ({"model", "messages", "max_tokens"}, {"foresight"})


def saying(*parts):
    return [{"role": "user", "content": list(parts)}]


@pytest.mark.parametrize(
    ("dialect", "body"),
    [
        (MESSAGES, {"model": "dearer"}),
        (MESSAGES, {"tools": [{"type": "web_search_20250305", "name": "web_search"}]}),
        (
            MESSAGES,
            {"messages": saying({"type": "image", "source": {"type": "url", "url": "https://a.invalid"}})},
        ),
        (MESSAGES, {"messages": saying({"type": "document", "source": {"type": "file", "file_id": "f"}})}),
        (RESPONSES, {"tools": [{"type": "namespace", "tools": [{"type": "code_interpreter"}]}]}),
        (RESPONSES, {"input": [{"type": "additional_tools", "tools": [{"type": "web_search"}]}]}),
        (RESPONSES, {"input": saying({"type": "input_image", "image_url": "https://a.invalid"})}),
        (RESPONSES, {"input": [{"id": "stored"}]}),
        (CHAT, {"messages": saying({"type": "image_url", "image_url": {"url": "https://a.invalid"}})}),
        (GEMINI, {"tools": {"google_search": {}}}),
        (GEMINI, {"contents": [{"parts": [{"file_data": {"file_uri": "https://a.invalid"}}]}]}),
        (GEMINI, {"generationConfig": 1}),
    ],
)
def test_the_server_is_not_made_to_fetch_run_or_switch(dialect, body):
    with pytest.raises(RefusedRequestError):
        check(dialect, **body)


def test_the_agents_own_data_may_hold_anything():
    data = {"url": "https://a.invalid", "tools": [{"type": "web_search"}], "file_id": "f"}
    call = {"type": "tool_use", "input": data}
    assert check(MESSAGES, messages=saying(call), tools=[{"input_schema": data}]).body["messages"] == saying(
        call
    )


def test_what_would_raise_the_price_is_left_out():
    dear = {"n": 50, "models": ["dearer"], "service_tier": "priority", "max_tokens": 10**6}
    assert check(CHAT, **dear).body == {"model": "m", "max_tokens": 1000}
    settings = {"candidateCount": 8, "max_output_tokens": 10**6}
    assert check(GEMINI, generationConfig=settings).body == {"generationConfig": {"maxOutputTokens": 1000}}
    assert check(RESPONSES, previous_response_id="r").body == {
        "model": "m",
        "store": False,
        "max_output_tokens": 1000,
    }
    assert "ttl" not in check(MESSAGES, cache_control={"type": "ephemeral", "ttl": "1h"}).text


def test_an_image_is_bounded_by_its_tokens_and_a_document_by_the_context():
    def bound_usd(media_type, size):
        source = {"type": "base64", "media_type": media_type, "data": "A" * size}
        return check(MESSAGES, messages=saying({"source": source})).bound_usd

    assert (
        bound_usd("image/png", 10) == bound_usd("image/png", 10**6) < 0.128 < bound_usd("application/pdf", 10)
    )
