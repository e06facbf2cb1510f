"""The real anthropic client against the loopback server."""

import base64
import json
from dataclasses import replace

import pytest

from agent_audit.errors import AuditError
from agent_audit.models.anthropic.access import find_model
from agent_audit.models.anthropic.chat import AnthropicModel
from agent_audit.models.prices import bound_usd
from agent_audit.records.call import CallError, Image, Message, Request
from agent_trials import KEY, MODEL, PNG
from loopback import Response, Server, _message, _message_events, cut, dropped, error, text, truncated

pytestmark = pytest.mark.anyio
REQUEST = Request("test", "Be brief.", (Message("user", "Hello"),), max_tokens=100, temperature=0.7)


async def complete(server, request=REQUEST, name=MODEL):
    access, profile = find_model(name, server.url, {"ANTHROPIC_API_KEY": KEY}, None)
    model = AnthropicModel(name, profile, access)
    await model.start()
    try:
        return await model.complete(request)
    finally:
        await model.close()
        await model.close()


def stream(data: str) -> Response:
    return Response(raw=data.encode(), headers={"content-type": "text/event-stream"})


async def test_a_reply_with_caching_usage_and_cost():
    with Server(text(" Hi ✓\n", cache_read_tokens=2000, cache_write_tokens=400)) as server:
        reply = await complete(server)
    assert (reply.text, reply.truncated) == (" Hi ✓\n", False)
    assert (reply.usage.input_tokens, reply.usage.cached_tokens, reply.usage.output_tokens) == (
        3400,
        2000,
        100,
    )
    assert reply.usage.cost_usd == pytest.approx((1000 * 2 + 2000 * 0.1 + 400 * 2.5 + 100 * 10) / 1e6)
    assert server.bodies[0]["system"] == [
        {"type": "text", "text": "Be brief.", "cache_control": {"type": "ephemeral"}}
    ]
    assert KEY in server.requests[0].headers["authorization"]


async def test_a_schema_is_sent_in_the_form_that_the_api_takes():
    names = {"type": "array", "items": {"type": "string", "maxLength": 9}, "minItems": 3}
    schema = {
        "type": "object",
        "properties": {"names": names, "mood": {"enum": ["a"]}},
        "required": ["names"],
    }
    before = json.dumps(schema)
    with Server(text("{}")) as server:
        await complete(server, replace(REQUEST, schema=schema))
    shape = server.bodies[0]["output_config"]["format"]["schema"]
    assert shape["additionalProperties"] is False
    assert shape["properties"]["names"]["description"] == "{minItems: 3}"
    assert shape["properties"]["mood"] == {"enum": ["a"]}
    assert json.dumps(schema) == before


@pytest.mark.parametrize(("schema", "kept"), [({"type": "object"}, '{"a": 1}'), (None, '{"a": {"a": 1}')])
async def test_only_the_last_block_of_a_structured_answer_counts(schema, kept):
    message = {
        "id": "m",
        "role": "assistant",
        "content": [],
        "usage": {"input_tokens": 9, "output_tokens": 0},
    }
    events = [
        {"type": "message_start", "message": message},
        *(
            {"type": "content_block_start", "index": index, "content_block": {"type": "text", "text": words}}
            for index, words in enumerate(['{"a": ', '{"a": 1}'])
        ),
        {"type": "message_delta", "delta": {"stop_reason": "end_turn"}, "usage": {"output_tokens": 9}},
        {"type": "message_stop"},
    ]
    with Server(
        stream("".join(f"event: {one['type']}\ndata: {json.dumps(one)}\n\n" for one in events))
    ) as server:
        assert (await complete(server, replace(REQUEST, schema=schema))).text == kept


async def test_an_image_and_no_system_prompt():
    message = Message("user", "What is it?", (Image("image/png", PNG),))
    with Server(text("A dot.")) as server:
        await complete(server, replace(REQUEST, system="", messages=(message,)))
    picture, question = server.bodies[0]["messages"][0]["content"]
    assert (base64.b64decode(picture["source"]["data"]), question["text"]) == (PNG, "What is it?")
    assert "system" not in server.bodies[0]


async def test_a_truncated_reply_from_a_model_of_unknown_price():
    with Server(truncated("Refunds ta")) as server:
        reply = await complete(server, name="claude-unheard-of")
    assert (reply.text, reply.truncated, reply.usage.cost_usd) == ("Refunds ta", True, None)


@pytest.mark.parametrize(
    ("response", "kind", "wait_s"),
    [
        (error(401, f"invalid key {KEY}"), "auth", None),
        (error(404), "not_found", None),
        (error(400), "request", None),
        (error(429, headers={"retry-after": "7"}), "rate_limit", 7),
        (error(429, headers={"retry-after": "nan"}), "rate_limit", None),
        (error(529), "server", None),
        (Response(status=502, raw=b"<html>"), "server", None),
        (stream('event: error\ndata: {"error": {"type": "rate_limit_error"}}\n\n'), "rate_limit", None),
        (stream("event: message_start\ndata: {oops\n\n"), "server", None),
        (Response(raw=b"<html>"), "connection", None),
        (dropped(), "connection", None),
        (cut("Refunds ta"), "connection", None),
        (text("No.", stop="refusal"), "refusal", None),
        (text("{", stop="schema_enforcement_failed"), "server", None),
    ],
)
async def test_each_failure_is_named_after_one_request(response, kind, wait_s):
    with Server(response) as server, pytest.raises(CallError) as raised:
        await complete(server)
    assert (raised.value.fault.kind, raised.value.retry_after_s, len(server.requests)) == (kind, wait_s, 1)
    assert KEY not in str(raised.value)


async def test_the_key_does_not_follow_a_redirect():
    with (
        Server(text("moved")) as other,
        Server(error(307, headers={"location": f"{other.url}/v1/messages"})) as server,
        pytest.raises(CallError, match="Redirects are refused"),
    ):
        await complete(server)
    assert other.requests == []


async def test_the_bound_holds_when_every_byte_is_a_token_written_to_the_cache():
    request = replace(REQUEST, system="é" * 5000)
    with Server(text("x", input_tokens=0, cache_write_tokens=10_005)) as server:
        reply = await complete(server, request)
    price = find_model(MODEL, None, {"ANTHROPIC_API_KEY": KEY}, None)[1].price
    assert reply.usage.cost_usd <= bound_usd(price, request) < 1.1 * reply.usage.cost_usd


def test_the_key_and_address_come_from_the_given_environment_only(monkeypatch):
    monkeypatch.setenv("ANTHROPIC_API_KEY", KEY)
    monkeypatch.setenv("ANTHROPIC_BASE_URL", "http://127.0.0.1:1")
    with pytest.raises(AuditError, match="Set ANTHROPIC_API_KEY"):
        find_model(MODEL, None, {}, None)
    with pytest.raises(AuditError, match="Copy it again"):
        find_model(MODEL, None, {"ANTHROPIC_API_KEY": "a\nb"}, None)
    given = {"ANTHROPIC_API_KEY": KEY}
    assert find_model(MODEL, None, given, None)[1].endpoint is None
    given["ANTHROPIC_BASE_URL"] = "http://127.0.0.1:2"
    assert find_model(MODEL, None, given, None)[1].endpoint == "http://127.0.0.1:2"


@pytest.mark.parametrize(
    "words",
    [
        "Organization Policy constraint violated: attempting to use a disallowed feature structured_outputs",
        "output_config.format: Extra inputs are not permitted",
    ],
)
async def test_a_refused_schema_is_asked_for_in_words(words):
    request = replace(REQUEST, schema={"type": "object", "properties": {"mood": {"type": "string"}}})
    with Server(lambda body: error(400, words) if "output_config" in body else text("{}")) as server:
        assert (await complete(server, request)).text == "{}"
    assert len(server.bodies) == 2 and '"mood"' in server.bodies[1]["system"][0]["text"]


async def test_a_refusal_gives_its_category_and_the_flag_to_change():
    events = "".join(_message_events(_message(text("", stop="refusal"), MODEL)))
    details = '"stop_reason": "refusal", "stop_details": {"type": "refusal", "category": "cyber"}'
    refusal = stream(events.replace('"stop_reason": "refusal"', details))
    with Server(refusal) as server, pytest.raises(CallError, match=r"as cyber\). Try another --writer"):
        await complete(server)
