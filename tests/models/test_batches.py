"""Message Batches through the real client, against the loopback server."""

import itertools
import json
from contextlib import asynccontextmanager

import anyio
import pytest

from agent_audit.concurrency import map_ordered
from agent_audit.models.anthropic.access import find_model
from agent_audit.models.anthropic.batch import BatchModel
from agent_audit.models.prices import cost_usd, find_price
from agent_audit.records.call import CallError, Message, Price, Request
from agent_collections import build_shelf, respond
from harness import cli, prompt_of
from loopback import Response, Server, dropped, error, text, truncated

pytestmark = pytest.mark.anyio
KEY = {"ANTHROPIC_API_KEY": "loopback"}


@pytest.fixture
def server():
    numbers = itertools.count()
    with Server(lambda body: text(f"{prompt_of(body)}{next(numbers)}")) as running:
        yield running


@asynccontextmanager
async def opened(server, state):
    price = Price(input_usd=2, output_usd=10)
    access, profile = find_model("fake", server.url, KEY, price)
    model = BatchModel("fake", profile, access, state=state, pause_s=0.002)
    await model.start()
    try:
        yield model
    finally:
        await model.close()


async def ask(model, prompts):
    async def one(prompt):
        try:
            return await model.complete(Request("trial", "", (Message("user", prompt),), 100, 0.6))
        except CallError as failure:
            return failure.fault.kind

    return await map_ordered(one, prompts)


async def texts(server, state, prompts):
    async with opened(server, state) as model:
        return [reply.text for reply in await ask(model, prompts)]


async def abandon(server, state, prompts):
    """Submit, and stop while the batch is still running. Its id must be on disk by then."""
    server.batches_end.clear()
    async with opened(server, state) as model, anyio.create_task_group() as group:
        group.start_soon(ask, model, prompts)
        while not any(batch.polls for batch in server.batches.values()):
            await anyio.sleep(0.005)
        assert len(list(state.rglob("batch.json"))) == 1
        group.cancel_scope.cancel()
    server.batches_end.set()


async def test_calls_share_a_batch_at_half_price_and_a_later_run_pays_afresh(server, tmp_path):
    async with opened(server, tmp_path) as model:
        replies = await ask(model, "aab")
    assert [(reply.text, reply.usage.cost_usd) for reply in replies] == [
        (t, 0.0015) for t in ("a0", "a1", "b2")
    ]
    assert len(server.batches) == 1 and list(tmp_path.rglob("batch.json")) == []
    assert await texts(server, tmp_path, "ab") == ["a3", "b4"]


async def test_an_interrupted_run_attaches_and_each_result_is_served_once(server, tmp_path):
    await abandon(server, tmp_path, "aab")
    assert await texts(server, tmp_path, "a") == ["a0"]
    assert await texts(server, tmp_path, "aab") == ["a1", "a3", "b2"]
    assert len(server.requests) == 4


async def test_two_processes_never_share_a_result(server, tmp_path):
    await abandon(server, tmp_path, "ab")
    async with opened(server, tmp_path) as first, opened(server, tmp_path) as second:
        assert [(await ask(model, "a"))[0].text for model in (first, second)] == ["a0", "a2"]


async def test_a_saved_batch_that_is_gone_is_ordered_again(server, tmp_path):
    await abandon(server, tmp_path, "ab")
    server.batches.clear()
    assert await texts(server, tmp_path, "ab") == ["a2", "b3"]


async def test_each_request_fails_alone(server, tmp_path):
    answers = {
        "request": error(400),
        "server": error(529),
        "timeout": Response(raw=json.dumps({"type": "expired"}).encode()),
        "unreadable": dropped(),
        "refusal": text("", stop="refusal"),
        "cut": truncated("half"),
    }
    server.respond = lambda body: answers[prompt_of(body)]
    async with opened(server, tmp_path) as model:
        *kinds, cut = await ask(model, list(answers))
    assert kinds == list(answers)[:-1] and (cut.text, cut.truncated) == ("half", True)


@pytest.mark.parametrize(("method", "requests"), [("POST", 0), ("GET", 2)])
async def test_a_retry_after_an_outage_never_pays_twice(server, tmp_path, method, requests):
    server.batch_fault = lambda used, route: error(500) if used == method else None
    async with opened(server, tmp_path) as model:
        assert await ask(model, "ab") == ["server"] * 2 and len(server.requests) == requests
        server.batch_fault = lambda used, route: None
        assert [reply.text for reply in await ask(model, "ab")] == ["a0", "b1"]


@pytest.mark.parametrize("tokens", [1000, 150_000])
def test_list_prices_are_halved_in_every_tier(tmp_path, tokens):
    access, listed = find_model("claude-haiku-5-5", None, KEY, None)
    profile = BatchModel("claude-haiku-5-5", listed, access, state=tmp_path).profile
    sizes = {"input_tokens": tokens, "output_tokens": 10, "cache_read_tokens": 500}
    assert (
        cost_usd(profile.price, **sizes) == cost_usd(find_price("anthropic", "claude-haiku-5-5"), **sizes) / 2
    )
    assert profile.timeout_s > 24 * 3600


def test_the_command_sends_trials_and_scores_as_batches(tmp_path):
    shelf = build_shelf(tmp_path, ash="55555", bay="11111")
    with Server(respond) as server:
        flags = ("--model", "anthropic:claude-haiku-4-5", "--base-url", server.url)
        result = cli("run", shelf, "--rubric", "--batch", *flags, env=KEY)
    assert result.code == 1 and "1 failed, 1 passed" in result.out
    assert [request.path for request in server.requests] == ["/v1/messages/batches"] * 8
