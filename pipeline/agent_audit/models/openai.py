"""Any server that speaks OpenAI's chat completions."""

import base64
import json
from collections.abc import Mapping
from contextlib import suppress
from typing import TYPE_CHECKING, Any

from agent_audit.models.endpoint import Access, is_loopback, read_wait_s
from agent_audit.models.prices import cost_usd
from agent_audit.prompts.render import render
from agent_audit.records.call import CallError, Message, Profile, Reply, Request
from agent_audit.records.trial import Usage

if TYPE_CHECKING:
    import httpx2

OPENAI_URL = "https://api.openai.com/v1"
MAX_REPLY_BYTES = 4 * 2**20
_REMEDIES = {
    401: "Check the API key.",
    403: "Check the API key.",
    404: "Check the model's name, and that --base-url ends as the server wants (often /v1).",
}
# Servers differ on these. One that a server refuses by name is replaced or left out from then on.
_OPTIONAL_FIELDS = ("max_tokens", "temperature", "response_format")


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
        self._access = Access(base_url.rstrip("/") + "/chat/completions", key, _REMEDIES)
        self._max_bytes = max_bytes
        self._system = system
        self._refused: set[str] = set()
        self._idle: list[httpx2.AsyncClient] = []
        self._clients: list[httpx2.AsyncClient] = []
        self._tls: Any = False

    async def start(self) -> None:
        import httpx2

        if self._access.url.startswith("https:"):
            self._tls = httpx2.create_ssl_context()

    async def close(self) -> None:
        while self._clients:
            await self._clients.pop().aclose()

    async def complete(self, request: Request) -> Reply:
        while True:
            body = self._build(request)
            status, wait_s, data = await self._post(body)
            if status == 200:
                return self._read(data)
            message = self._explain(data)
            refused = [name for name in _OPTIONAL_FIELDS if name in body and _refuses(message, name)]
            if status not in (400, 422) or not refused:
                raise self._access.explain(status, message, usage=Usage(), retry_after_s=wait_s)
            self._refused.update(refused)

    def _build(self, request: Request) -> dict[str, Any]:
        system = "\n\n".join(filter(None, (self._system, request.system)))
        body: dict[str, Any] = {"model": self._name}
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

    def _borrow_client(self) -> "httpx2.AsyncClient":
        """One client per call in flight: a shared pool rescans all its connections on every request."""
        import httpx2

        if self._idle:
            return self._idle.pop()
        headers = {"content-type": "application/json", "accept-encoding": "identity"}
        if self._access.key:
            headers["authorization"] = f"Bearer {self._access.key}"
        client = httpx2.AsyncClient(
            headers=headers,
            verify=self._tls,
            timeout=httpx2.Timeout(None, connect=10),
            trust_env=not is_loopback(self._access.url),
        )
        self._clients.append(client)
        return client

    async def _post(self, body: dict[str, Any]) -> tuple[int, float | None, bytes]:
        import httpx2

        client = self._borrow_client()
        try:
            async with client.stream("POST", self._access.url, content=json.dumps(body)) as response:
                data = bytearray()
                async for chunk in response.aiter_bytes():
                    data += chunk
                    if len(data) > self._max_bytes:
                        raise CallError(
                            "limit", f"the reply passed {self._max_bytes:,} bytes and was cut off"
                        )
                return response.status_code, read_wait_s(response.headers), bytes(data)
        except httpx2.HTTPError as error:
            unsent = Usage() if isinstance(error, httpx2.ConnectError | httpx2.ConnectTimeout) else None
            raise self._access.explain(None, str(error) or type(error).__name__, usage=unsent) from error
        finally:
            self._idle.append(client)

    def _read(self, data: bytes) -> Reply:
        try:
            payload = json.loads(data)
            choice = payload["choices"][0]
            content = choice["message"].get("content") or ""
            text = content if isinstance(content, str) else "".join(part.get("text", "") for part in content)
            usage = self._measure(payload.get("usage"))
        except (ValueError, LookupError, TypeError, AttributeError, RecursionError) as error:
            message = f"{self._access.url} did not answer with a chat completion: {self._explain(data)}"
            raise CallError("server", message) from error
        if choice["message"].get("refusal") or choice.get("finish_reason") == "content_filter":
            raise CallError("refusal", "the provider refused the request", usage=usage)
        return Reply(self._access.clean(text), usage, truncated=choice.get("finish_reason") == "length")

    def _measure(self, reported: dict[str, Any] | None) -> Usage:
        price = self.profile.price
        if not reported:
            free = price is not None and price.input_usd == price.output_usd == 0
            return Usage(cost_usd=0.0 if free else None)
        sent, received = int(reported.get("prompt_tokens") or 0), int(reported.get("completion_tokens") or 0)
        return Usage(
            input_tokens=sent,
            output_tokens=received,
            cached_tokens=int((reported.get("prompt_tokens_details") or {}).get("cached_tokens") or 0),
            cost_usd=cost_usd(price, input_tokens=sent, output_tokens=received),
        )

    def _explain(self, data: bytes) -> str:
        text = data.decode(errors="replace")
        with suppress(ValueError, LookupError, TypeError, RecursionError):
            text = str(json.loads(text)["error"]["message"])
        return self._access.excerpt(text)


def _refuses(message: str, name: str) -> bool:
    if name == "max_tokens":
        return "max_completion_tokens" in message
    return name in message or (name == "response_format" and "json_schema" in message)


def _encode(message: Message) -> dict[str, Any]:
    if not message.images:
        return {"role": message.role, "content": message.text}
    urls = [
        f"data:{image.media_type};base64,{base64.b64encode(image.data).decode()}" for image in message.images
    ]
    parts = [{"type": "image_url", "image_url": {"url": url}} for url in urls]
    return {"role": message.role, "content": [*parts, {"type": "text", "text": message.text}]}
