"""The four model APIs that agent programs speak: what may be asked in each, and how each reports its bill."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from typing import Any, Literal

from agent_audit.models import gemini, openai
from agent_audit.models.anthropic.access import measure
from agent_audit.records.call import Price
from agent_audit.records.trial import Usage

Json = dict[str, Any]
Ending = Literal["done", "truncated", "refusal"]


@dataclass(frozen=True)
class Bill:
    """What a response said of itself. `ending` is None if it broke off, and `usage` if it gave no count."""

    ending: Ending | None = None
    usage: Usage | None = None


@dataclass(frozen=True)
class Dialect:
    """`paths` follow the base URL, and may hold {model}.

    Only `fields` are sent on. The others could choose another model, a dearer tier, several replies or stored
    data. `limit` changes a request so that it asks for at most so many tokens, and returns how many it asks for.
    """

    paths: tuple[str, ...]
    fields: tuple[str, ...]
    limit: Callable[[Json, int], int]
    read: Callable[[Sequence[Json], Price | None], Bill]


def _cap(settings: Json, name: str, most: int) -> int:
    asked = settings.get(name)
    settings[name] = capped = asked if type(asked) is int and 0 < asked < most else most
    return capped


def _end(reason: object, truncated: str, refusals: Sequence[str]) -> Ending:
    return "truncated" if reason == truncated else "refusal" if reason in refusals else "done"


def _read_messages(events: Sequence[Json], price: Price | None) -> Bill:
    counts: Json = {}
    reason = None
    for event in events:
        message = event.get("message") or event
        counts |= {name: count for name, count in (message.get("usage") or {}).items() if count is not None}
        reason = (event.get("delta") or message).get("stop_reason") or reason
    if reason is None:
        return Bill()
    usage = measure(
        price,
        fresh=counts.get("input_tokens", 0),
        output=counts.get("output_tokens", 0),
        read=counts.get("cache_read_input_tokens", 0),
        written=counts.get("cache_creation_input_tokens", 0),
    )
    return Bill(_end(reason, "max_tokens", ["refusal"]), usage if counts else None)


def _limit_responses(body: Json, most: int) -> int:
    body["store"] = False
    return _cap(body, "max_output_tokens", most)


def _read_responses(events: Sequence[Json], price: Price | None) -> Bill:
    last = next((e for e in events if e.get("type") in ("response.completed", "response.incomplete")), None)
    response = last["response"] if last else next((e for e in events if e.get("object") == "response"), None)
    if response is None:
        return Bill()
    reason = (response.get("incomplete_details") or {}).get("reason")
    ending = _end(reason, "max_output_tokens", ["content_filter"])
    if not (counts := response.get("usage")):
        return Bill(ending)
    renamed = {
        "prompt_tokens": counts["input_tokens"],
        "completion_tokens": counts["output_tokens"],
        "prompt_tokens_details": counts.get("input_tokens_details"),
    }
    return Bill(ending, openai.measure_usage(price, renamed))


def _limit_chat(body: Json, most: int) -> int:
    if body.get("stream"):
        body["stream_options"] = {"include_usage": True}
    names = [name for name in ("max_tokens", "max_completion_tokens") if name in body]
    return max(_cap(body, name, most) for name in names or ["max_tokens"])


def _read_chat(events: Sequence[Json], price: Price | None) -> Bill:
    reasons = [choice.get("finish_reason") for event in events for choice in event.get("choices") or ()]
    reason = next(filter(None, reversed(reasons)), "error")
    counts = next((event["usage"] for event in reversed(events) if event.get("usage")), None)
    ending = None if reason == "error" else _end(reason, "length", ["content_filter"])
    return Bill(ending, counts and openai.measure_usage(price, counts))


_GEMINI_SETTINGS = (
    *("maxOutputTokens", "temperature", "topP", "topK", "stopSequences", "thinkingConfig"),
    *("responseMimeType", "responseSchema", "responseJsonSchema"),
)
_GEMINI_REFUSALS = ("SAFETY", "RECITATION", "BLOCKLIST", "PROHIBITED_CONTENT", "SPII")


def _limit_gemini(body: Json, most: int) -> int:
    body["generationConfig"] = settings = keep(body.get("generationConfig") or {}, _GEMINI_SETTINGS)
    return _cap(settings, "maxOutputTokens", most)


def _read_gemini(events: Sequence[Json], price: Price | None) -> Bill:
    reasons = [one.get("finishReason") for event in events for one in event.get("candidates") or ()]
    blocked = any((event.get("promptFeedback") or {}).get("blockReason") for event in events)
    if (reason := "SAFETY" if blocked else next(filter(None, reasons), None)) is None:
        return Bill()
    counts = next((event["usageMetadata"] for event in reversed(events) if event.get("usageMetadata")), None)
    return Bill(_end(reason, "MAX_TOKENS", _GEMINI_REFUSALS), counts and gemini.measure_usage(price, counts))


def keep(given: Mapping[str, Any], names: Sequence[str]) -> Json:
    return {name: value for name, value in given.items() if name in names}


# These are left out on purpose or set by the gateway, and change nothing in a reply.
WITHHELD = ("service_tier", "store", "stream_options", "user", "metadata", "client_metadata")
_COMMON = ("model", "stream", "tools", "tool_choice", "temperature", "top_p")
MESSAGES = Dialect(
    ("/v1/messages",),
    (
        *_COMMON,
        *("messages", "system", "max_tokens", "top_k", "stop_sequences", "metadata", "thinking"),
        *("output_config", "context_management", "cache_control"),
    ),
    lambda body, most: _cap(body, "max_tokens", most),
    _read_messages,
)
RESPONSES = Dialect(
    ("/responses",),
    (
        *_COMMON,
        *(
            "input",
            "instructions",
            "max_output_tokens",
            "parallel_tool_calls",
            "reasoning",
            "include",
            "text",
        ),
        "prompt_cache_key",
    ),
    _limit_responses,
    _read_responses,
)
CHAT = Dialect(
    ("/chat/completions",),
    (
        *_COMMON,
        *(
            "messages",
            "max_tokens",
            "max_completion_tokens",
            "parallel_tool_calls",
            "reasoning_effort",
            "stop",
        ),
        "response_format",
    ),
    _limit_chat,
    _read_chat,
)
GEMINI = Dialect(
    ("/v1beta/models/{model}:streamGenerateContent", "/v1beta/models/{model}:generateContent"),
    ("contents", "systemInstruction", "tools", "toolConfig", "generationConfig", "safetySettings"),
    _limit_gemini,
    _read_gemini,
)
