"""Claude through the anthropic client: the writer, the judge and the chat runner."""

import importlib
import json
import re
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import replace
from typing import TYPE_CHECKING, Any

import anyio.to_thread

from agent_audit.models.anthropic.access import encode_content, explain_failed_sign_in, measure
from agent_audit.models.endpoint import Access, read_wait_s
from agent_audit.models.usage import read_count, require_whole_prompt, unknown_usage
from agent_audit.prompts.render import render
from agent_audit.records.call import CallError, Profile, Reply, Request
from agent_audit.records.trial import Usage

if TYPE_CHECKING:
    import anthropic
    import httpx2

    from agent_audit.models.anthropic.client import Client

# An error in mid-stream or inside a batch arrives under status 200, and only its name says what it is.
ERROR_STATUSES = {
    "invalid_request_error": 400,
    "authentication_error": 401,
    "billing_error": 402,
    "permission_error": 403,
    "not_found_error": 404,
    "rate_limit_error": 429,
    "overloaded_error": 529,
    "throttlingException": 429,
    "serviceUnavailableException": 503,
    "validationException": 400,
}
_CREDENTIALS = re.compile(r"(?<=Bearer )\S+|(?<=Credential=)[^/]+")
# Vertex refuses structured output unless an organisation allows it, and Bedrock for some models.
_NO_SCHEMA = re.compile(r"(?i)structured.?output|output.(?:config|format)|allowedPartnerModelFeatures|schema")
_FLAG_BY_PURPOSE = {"trial": "--model", "judge": "--judge", "scores": "--judge"}
# Bedrock takes the SDK's version of the API only from this model on.
_FIRST_ON_NEW_API = (4, 7)
_VERSION = re.compile(r"claude-(?:[a-z]+-)?(\d+)(?:-(\d\d?)(?!\d))?")


def _read_version(name: str) -> tuple[int, int]:
    """A name that does not say, such as an inference profile's, counts as old."""
    return (int(found[1]), int(found[2] or 0)) if (found := _VERSION.search(name)) else (0, 0)


class AnthropicModel:
    """The API takes no temperature, so `Request.temperature` has no effect: every reply is sampled."""

    def __init__(self, name: str, profile: Profile, access: Access) -> None:
        self.profile = profile
        self._name = name
        self._access = access
        self._client: Client | None = None
        self._takes_schema = True

    async def start(self) -> None:
        # The import takes over a second, which would stall every other task.
        await anyio.to_thread.run_sync(importlib.import_module, "anthropic")
        from agent_audit.models.anthropic.client import open_client

        self._client = open_client(self._access, self._learn_secrets)

    async def _learn_secrets(self, request: "httpx2.Request") -> None:
        """A cloud's client fetches credentials of its own, and an error may quote them."""
        signed = request.headers.get("authorization", "")
        found = {*_CREDENTIALS.findall(signed), request.headers.get("x-amz-security-token", "")}
        if new := found.difference(self._access.secrets):
            self._access = replace(self._access, secrets=(*self._access.secrets, *new))

    async def close(self) -> None:
        client, self._client = self._client, None
        if client is not None:
            await client.close()

    async def complete(self, request: Request) -> Reply:
        body = self._build(request)
        try:
            message = await self._send(body)
        except CallError as error:
            is_turned_down = error.fault.kind in ("request", "auth") and _NO_SCHEMA.search(
                error.fault.message
            )
            if "output_config" not in body or not is_turned_down:
                raise
            self._takes_schema = False
            message = await self._send(self._build(request))
        usage = self._measure(message.usage)
        truncated = message.stop_reason in ("max_tokens", "model_context_window_exceeded")
        if message.stop_reason == "refusal":
            category = getattr(getattr(message, "stop_details", None), "category", None)
            why = f" (as {self._access.excerpt(str(category))})" if category else ""
            flag = _FLAG_BY_PURPOSE.get(request.purpose, "--writer")
            raise CallError(
                "refusal", f"the model refused the request{why}. Try another {flag}.", usage=usage
            )
        if not truncated and message.stop_reason not in ("end_turn", "stop_sequence"):
            # Anthropic advises sending a request again when its answer could not be held to the schema.
            again = str(message.stop_reason) == "schema_enforcement_failed"
            ending = self._access.excerpt(f"the reply ended with {message.stop_reason}")
            raise CallError("server" if again else "unreadable", ending, usage=usage)
        texts = [block.text for block in message.content if block.type == "text"]
        # An answer that missed its schema may be followed by another, in a block of its own.
        if request.schema is not None and texts and texts[-1].lstrip().startswith("{"):
            texts = texts[-1:]
        require_whole_prompt(request, usage)
        return Reply(self._access.clean("".join(texts)), usage, truncated)

    def _measure(self, spent: object) -> Usage:
        fresh, output = (read_count(getattr(spent, f"{name}_tokens", None)) for name in ("input", "output"))
        read, written = (
            read_count(getattr(spent, f"cache_{name}_input_tokens", None) or 0)
            for name in ("read", "creation")
        )
        if fresh is None or output is None or read is None or written is None or not fresh + output:
            return unknown_usage(self.profile.price)
        return measure(self.profile.price, fresh=fresh, output=output, read=read, written=written)

    def _build(self, request: Request) -> dict[str, Any]:
        import anthropic

        messages = [
            {"role": message.role, "content": encode_content([message.text], message.images)}
            for message in request.messages
        ]
        body: dict[str, Any] = {"model": self._name, "max_tokens": request.max_tokens, "messages": messages}
        system = request.system
        if request.schema is not None and self._takes_schema:
            schema = anthropic.transform_schema(dict(request.schema))
            body["output_config"] = {"format": {"type": "json_schema", "schema": schema}}
        elif request.schema is not None:
            system += "\n\n" + render("json_only", schema=json.dumps(request.schema))
        if system.strip():
            body["system"] = [{"type": "text", "text": system, "cache_control": {"type": "ephemeral"}}]
        if self._access.cloud == "bedrock" and _read_version(self._name) < _FIRST_ON_NEW_API:
            body["extra_body"] = {"anthropic_version": "bedrock-2023-05-31"}
        return body

    async def _send(self, body: dict[str, Any]) -> "anthropic.types.Message":
        """Stream the reply, since networks drop a connection that is idle through a long one."""
        with self._translating() as client:
            async with client.messages.stream(**body) as stream:
                if "message_stop" in {event.type async for event in stream}:
                    return await stream.get_final_message()
        raise self._access.explain(None, "the stream ended before the reply did", usage=None)

    @contextmanager
    def _translating(self) -> Iterator["Client"]:
        """Lend the client, and turn whatever it raises into a `CallError`."""
        assert self._client is not None, "start() comes first"
        try:
            yield self._client
        except Exception as error:
            if (fault := self._translate(error)) is None:
                raise
            raise fault from None

    def _translate(self, error: Exception) -> CallError | None:
        import anthropic
        import httpx2

        from agent_audit.models.anthropic.client import find_sign_in_failure

        if isinstance(error, anthropic.APIStatusError):
            return self._explain(error)
        if failure := find_sign_in_failure(error):
            return explain_failed_sign_in(self._access, str(failure), Usage())
        if isinstance(error, anthropic.APIConnectionError | httpx2.HTTPError):
            cause = error.__cause__ if isinstance(error, anthropic.APIError) and error.__cause__ else error
            unsent = Usage() if isinstance(cause, httpx2.ConnectError | httpx2.ConnectTimeout) else None
            return self._access.explain(None, str(cause) or type(cause).__name__, usage=unsent)
        # The client does not validate events, so a malformed one fails in any of these ways.
        malformed = (anthropic.APIError, ValueError, LookupError, RuntimeError, TypeError, AttributeError)
        if isinstance(error, malformed) or type(error).__module__ == "botocore.eventstream":
            detail = self._access.excerpt(f"{type(error).__name__}: {error}")
            return CallError("server", f"{self._access.url} sent an unreadable reply ({detail})")
        return None

    def _explain(self, error: "anthropic.APIStatusError") -> CallError:
        detail = error.body.get("error", error.body) if isinstance(error.body, dict) else None
        detail = detail if isinstance(detail, dict) else {}
        begun = error.status_code == 200
        return self._access.explain(
            ERROR_STATUSES.get(str(detail.get("type")), 500) if begun else error.status_code,
            str(detail.get("message") or error.message),
            usage=None if begun else Usage(),
            retry_after_s=read_wait_s(error.response.headers),
            code=str(error.body),
        )
