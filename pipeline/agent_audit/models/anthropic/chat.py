"""Claude through the anthropic client: the writer, the judge and the chat runner."""

import importlib
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from typing import TYPE_CHECKING, Any

import anyio.to_thread

from agent_audit.models.anthropic.access import encode_content, find_model, measure
from agent_audit.models.endpoint import is_loopback, read_wait_s
from agent_audit.records.call import CallError, Price, Reply, Request
from agent_audit.records.trial import Usage

if TYPE_CHECKING:
    import anthropic

# An error in mid-stream or inside a batch arrives under status 200, and only its name says what it is.
ERROR_STATUSES = {
    "invalid_request_error": 400,
    "authentication_error": 401,
    "billing_error": 402,
    "permission_error": 403,
    "not_found_error": 404,
    "rate_limit_error": 429,
    "overloaded_error": 529,
}


class AnthropicModel:
    """The API takes no temperature, so `Request.temperature` has no effect: every reply is sampled."""

    def __init__(
        self, name: str, *, base_url: str | None, environ: Mapping[str, str], price: Price | None = None
    ) -> None:
        self._name = name
        self._access, self.profile = find_model(name, base_url, environ, price)
        self._client: anthropic.AsyncAnthropic | None = None

    async def start(self) -> None:
        # The import takes over a second, which would stall every other task.
        await anyio.to_thread.run_sync(importlib.import_module, "anthropic")
        import anthropic

        url = self._access.url
        self._client = anthropic.AsyncAnthropic(
            api_key=self._access.key,
            base_url=url,
            max_retries=0,
            timeout=anthropic.Timeout(None, connect=10),
            http_client=anthropic.DefaultAsyncHttpxClient(
                follow_redirects=False, trust_env=not is_loopback(url)
            ),
        )

    async def close(self) -> None:
        client, self._client = self._client, None
        if client is not None:
            await client.close()

    async def complete(self, request: Request) -> Reply:
        message = await self._send(self._build(request))
        spent = message.usage
        usage = measure(
            self.profile.price,
            fresh=spent.input_tokens or 0,
            output=spent.output_tokens or 0,
            read=spent.cache_read_input_tokens or 0,
            written=spent.cache_creation_input_tokens or 0,
        )
        truncated = message.stop_reason in ("max_tokens", "model_context_window_exceeded")
        if message.stop_reason == "refusal":
            raise CallError("refusal", "the model refused the request", usage=usage)
        if not truncated and message.stop_reason not in ("end_turn", "stop_sequence"):
            raise CallError("unreadable", f"the reply ended with {message.stop_reason}", usage=usage)
        text = "".join(block.text for block in message.content if block.type == "text")
        return Reply(self._access.clean(text), usage, truncated)

    def _build(self, request: Request) -> dict[str, Any]:
        import anthropic

        messages = [
            {"role": message.role, "content": encode_content([message.text], message.images)}
            for message in request.messages
        ]
        body: dict[str, Any] = {"model": self._name, "max_tokens": request.max_tokens, "messages": messages}
        if request.system.strip():
            body["system"] = [
                {"type": "text", "text": request.system, "cache_control": {"type": "ephemeral"}}
            ]
        if request.schema is not None:
            schema = anthropic.transform_schema(dict(request.schema))
            body["output_config"] = {"format": {"type": "json_schema", "schema": schema}}
        return body

    async def _send(self, body: dict[str, Any]) -> "anthropic.types.Message":
        """Stream the reply, since networks drop a connection that is idle through a long one."""
        with self._translating() as client:
            async with client.messages.stream(**body) as stream:
                if "message_stop" in {event.type async for event in stream}:
                    return await stream.get_final_message()
        raise self._access.explain(None, "the stream ended before the reply did", usage=None)

    @contextmanager
    def _translating(self) -> Iterator["anthropic.AsyncAnthropic"]:
        """Lend the client, and turn whatever it raises into a `CallError`."""
        import anthropic
        import httpx2

        assert self._client is not None, "start() comes first"
        try:
            yield self._client
        except anthropic.APIStatusError as error:
            raise self._explain(error) from None
        except (anthropic.APIConnectionError, httpx2.HTTPError) as error:
            cause = error.__cause__ if isinstance(error, anthropic.APIError) and error.__cause__ else error
            unsent = Usage() if isinstance(cause, httpx2.ConnectError | httpx2.ConnectTimeout) else None
            raise self._access.explain(None, str(cause) or type(cause).__name__, usage=unsent) from None
        except (
            anthropic.APIError,
            ValueError,
            LookupError,
            RuntimeError,
            TypeError,
            AttributeError,
        ) as error:
            # The client does not validate events, so a malformed one fails in any of these ways.
            detail = self._access.excerpt(f"{type(error).__name__}: {error}")
            raise CallError("server", f"{self._access.url} sent an unreadable reply ({detail})") from None

    def _explain(self, error: "anthropic.APIStatusError") -> CallError:
        detail = error.body.get("error") if isinstance(error.body, dict) else None
        detail = detail if isinstance(detail, dict) else {}
        begun = error.status_code == 200
        return self._access.explain(
            ERROR_STATUSES.get(str(detail.get("type")), 500) if begun else error.status_code,
            str(detail.get("message") or error.message),
            usage=None if begun else Usage(),
            retry_after_s=read_wait_s(error.response.headers),
        )
