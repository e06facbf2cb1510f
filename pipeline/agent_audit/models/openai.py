"""Any server that speaks OpenAI's chat completions."""

import base64
import json
import re
from collections.abc import Mapping
from contextlib import suppress
from dataclasses import replace
from typing import Any

from agent_audit.errors import AuditError
from agent_audit.models.endpoint import Access, check_endpoint, read_key
from agent_audit.models.events import join_chunks
from agent_audit.models.json_server import MAX_REPLY_BYTES, JsonServer, Response
from agent_audit.models.prices import find_price
from agent_audit.models.usage import count_usage, read_count, require_whole_prompt, unknown_usage
from agent_audit.prompts.render import render
from agent_audit.records.call import CallError, Message, Price, Profile, Reply, Request
from agent_audit.records.trial import Usage

OPENAI_URL = "https://api.openai.com/v1"
_REMEDIES = {
    401: "Check the API key.",
    403: "Check the API key.",
    404: "Check the model's name, and that --base-url ends as the server wants (often /v1).",
}
# Servers differ on these fields. One that a server refuses in such words is replaced or left out from then on.
_OPTIONAL_FIELDS = {
    "max_tokens": re.compile("max_completion_tokens"),
    "temperature": re.compile("temperature"),
    "response_format": re.compile(
        r"(?i)response_format|schema|m(?:ax|in)_?(?:length|items)|grammar|guided.decoding|structured.output"
    ),
}
_CAP_TOO_HIGH = re.compile(r"(?i)max_(?:completion_|new_)?tokens|context (?:length|size)|request too large")
_FINISHED = ("", "stop", "eos", "eos_token", "end", "end_turn", "stop_sequence", "complete", "completed")
_CUT = ("length", "model_length", "max_tokens", "max_output_tokens", "model_context_window_exceeded")
_REFUSED = ("content_filter", "refusal", "safety", "recitation", "sensitive")
_CACHE_READS = ("cache_read_input_tokens", "prompt_cache_hit_tokens")
_STREAM = re.compile(rb"\s*(?:data|event|id|retry)?:")
_CALLS = ("tool_calls", "function_call")


def find_model(
    name: str, base_url: str | None, environ: Mapping[str, str], price: Price | None
) -> tuple[Access, Profile]:
    """How to reach the model, and its profile under the chat runner."""
    url = check_endpoint(base_url or environ.get("OPENAI_BASE_URL") or OPENAI_URL)
    key = read_key(environ, "OPENAI_API_KEY")
    if url == OPENAI_URL:
        if not key:
            raise AuditError(f"openai:{name} needs OPENAI_API_KEY, or --base-url for another server.")
        price = price or find_price("openai", name)
    profile = Profile(
        model=f"openai:{name}", endpoint=url, price=price, abilities=("vision",), output_tokens=4096
    )
    return _reach(url, key), profile


def measure_usage(price: Price | None, reported: object) -> Usage:
    if not isinstance(reported, dict):
        return unknown_usage(price)
    sent, received = (
        details if isinstance(details := reported.get(f"{side}_tokens_details"), dict) else reported
        for side in ("prompt", "completion")
    )
    return count_usage(
        price,
        sent=reported.get("prompt_tokens"),
        received=reported.get("completion_tokens"),
        total=reported.get("total_tokens"),
        cached=sent.get("cached_tokens") or next(filter(None, map(reported.get, _CACHE_READS)), None),
        written=sent.get("cache_write_tokens") or reported.get("cache_creation_input_tokens"),
        reasoning=received.get("reasoning_tokens"),
    )


def _reach(url: str, key: str) -> Access:
    return Access(url, key, _REMEDIES, {"authorization": f"Bearer {key}"} if key else {})


class OpenAIModel:
    """`system` opens the system prompt of every request."""

    def __init__(
        self,
        name: str,
        profile: Profile,
        base_url: str,
        key: str,
        max_bytes: int = MAX_REPLY_BYTES,
        system: str = "",
    ) -> None:
        self.profile = profile
        self._name = name
        self._server = JsonServer(_reach(base_url.rstrip("/") + "/chat/completions", key), max_bytes)
        self._system = system
        self._refused: set[str] = set()
        self._highest_cap: int | None = None

    async def start(self) -> None:
        await self._server.start()

    async def close(self) -> None:
        await self._server.close()

    async def complete(self, request: Request) -> Reply:
        cap = self._highest_cap
        while True:
            request = replace(request, max_tokens=min(request.max_tokens, cap or request.max_tokens))
            body = self._build(request)
            response = await self._server.post(body)
            if response.status == 200:
                # A cap is kept only once it has worked, since the prompt may have been what was too long.
                self._highest_cap = cap or self._highest_cap
                reply = self._read(response, request)
                require_whole_prompt(request, reply.usage)
                return reply
            message, least = response.message, self.profile.least_output_tokens
            refused = [
                name for name, words in _OPTIONAL_FIELDS.items() if name in body and words.search(message)
            ]
            if response.status in (400, 422) and refused:
                self._refused.update(refused)
            elif (
                response.status < 500
                and least
                and request.max_tokens > least
                and _CAP_TOO_HIGH.search(message)
            ):
                cap = max(request.max_tokens // 2, least)
            else:
                raise self._server.explain(response)

    def _build(self, request: Request) -> dict[str, Any]:
        system = "\n\n".join(filter(None, (self._system, request.system)))
        body: dict[str, Any] = {"model": self._name, "stream": False}
        body["max_completion_tokens" if "max_tokens" in self._refused else "max_tokens"] = request.max_tokens
        if "temperature" not in self._refused:
            body["temperature"] = request.temperature
        if request.schema is not None and "response_format" in self._refused:
            system += "\n\n" + render("json_only", schema=json.dumps(request.schema))
        elif request.schema is not None:
            body |= self._constrain(request.purpose, request.schema)
        opening = [{"role": "system", "content": system}] if system else []
        body["messages"] = opening + [_encode(message) for message in request.messages]
        return body

    def _constrain(self, name: str, schema: Mapping[str, Any]) -> dict[str, Any]:
        shape = {"name": name, "strict": True, "schema": schema}
        return {"response_format": {"type": "json_schema", "json_schema": shape}}

    def _read(self, response: Response, request: Request) -> Reply:
        access = self._server.access
        try:
            payload = (join_chunks if _STREAM.match(response.data) else json.loads)(response.data)
            usage = measure_usage(self.profile.price, payload.get("usage"))
            if failure := payload.get("error") or payload["choices"][0].get("error"):
                raise self._explain_failure(failure, usage)
            choice = payload["choices"][0]
            content = choice["message"].get("content") or ""
            text = content if isinstance(content, str) else "".join(map(_read_part, content))
            ending = _read_ending(choice)
        except (ValueError, LookupError, TypeError, AttributeError, RecursionError) as error:
            message = (
                f"{access.url} did not answer with a chat completion: {access.excerpt(response.message)}"
            )
            raise CallError("server", message) from error
        if text and not usage.output_tokens:
            usage = unknown_usage(self.profile.price)
        if choice["message"].get("refusal") or ending in _REFUSED:
            raise CallError("refusal", "the provider refused the request", usage=usage)
        if ending in _CALLS or any(map(choice["message"].get, _CALLS)):
            raise CallError(
                "unreadable", "the model called a tool, and the chat runner has none", usage=usage
            )
        if ending not in (*_FINISHED, *_CUT):
            reason = access.excerpt(ending)
            raise CallError(
                "server", f"the reply did not finish: {access.url} ended it with {reason!r}", usage=usage
            )
        is_cut = ending in _CUT or (not ending and usage.output_tokens >= request.max_tokens)
        if request.schema is not None and not (text.strip() or is_cut):
            text = self._take_from_reasoning(choice["message"])
        return Reply(access.clean(text), usage, truncated=is_cut)

    def _take_from_reasoning(self, message: dict[str, Any]) -> str:
        """A schema keeps some models from ever ending their reasoning, so the server files the answer there."""
        if thought := message.get("reasoning_content") or message.get("reasoning"):
            with suppress(ValueError, TypeError, RecursionError):
                return json.dumps(json.loads(thought), ensure_ascii=False)
            # JSON among other thoughts may be a draft, so the next try goes without the schema.
            self._refused.add("response_format")
        return ""

    def _explain_failure(self, failure: object, usage: Usage) -> CallError:
        """A router that has begun to answer can report its provider's failure only in the body."""
        detail = failure if isinstance(failure, dict) else {"message": failure}
        status = read_count(detail.get("code")) or 0
        return self._server.access.explain(
            status if 400 <= status < 600 else 500, str(detail.get("message")), usage=usage, code=str(detail)
        )


def _read_ending(choice: dict[str, Any]) -> str:
    """A router may say "stop", or nothing, and give its provider's own reason in another field."""
    details = choice.get("finish_details")
    others = (choice.get("native_finish_reason"), choice.get("stop_reason"))
    for other in (*others, details.get("type") if isinstance(details, dict) else None):
        if str(other).lower() in (*_CUT, *_REFUSED, "error"):
            return str(other).lower()
    return str(choice.get("finish_reason") or "").lower()


def _read_part(part: dict[str, Any]) -> str:
    """Reasoning may come as a part of its own."""
    is_reply = part.get("type", "text") in ("text", "output_text") and not part.get("thought")
    return part.get("text", "") if is_reply else ""


def _encode(message: Message) -> dict[str, Any]:
    if not message.images:
        return {"role": message.role, "content": message.text}
    urls = [
        f"data:{image.media_type};base64,{base64.b64encode(image.data).decode()}" for image in message.images
    ]
    parts = [{"type": "image_url", "image_url": {"url": url}} for url in urls]
    return {"role": message.role, "content": [*parts, {"type": "text", "text": message.text}]}
