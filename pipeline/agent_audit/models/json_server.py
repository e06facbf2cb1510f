"""Post JSON to one address of a model's server, and read its errors."""

import json
import re
from contextlib import suppress
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any

from agent_audit.models.endpoint import Access, is_loopback, read_wait_s
from agent_audit.records.call import CallError
from agent_audit.records.trial import Usage

if TYPE_CHECKING:
    import httpx2

MAX_REPLY_BYTES = 4 * 2**20
# Gemini gives its wait in the body, not in a header.
_RETRY_DELAY = re.compile(r'"retryDelay":\s*"([0-9]{1,6})(?:\.[0-9]+)?s"')


@dataclass(frozen=True)
class Response:
    status: int
    wait_s: float | None
    data: bytes

    @property
    def text(self) -> str:
        return self.data.decode(errors="replace")

    @property
    def message(self) -> str:
        """The words of an error, or else the whole body."""
        with suppress(ValueError, LookupError, TypeError, RecursionError):
            body = json.loads(self.text)
            return str((body[0] if isinstance(body, list) else body)["error"]["message"])
        return self.text


class JsonServer:
    def __init__(self, access: Access, max_bytes: int = MAX_REPLY_BYTES) -> None:
        self.access = access
        self._max_bytes = max_bytes
        self._idle: list[httpx2.AsyncClient] = []
        self._clients: list[httpx2.AsyncClient] = []
        self._tls: Any = False

    async def start(self) -> None:
        import httpx2

        if self.access.url.startswith("https:"):
            self._tls = httpx2.create_ssl_context()

    async def close(self) -> None:
        while self._clients:
            await self._clients.pop().aclose()

    async def post(self, body: dict[str, Any]) -> Response:
        import httpx2

        client = self._borrow_client()
        try:
            async with client.stream("POST", self.access.url, content=json.dumps(body)) as response:
                data = bytearray()
                async for chunk in response.aiter_bytes():
                    data += chunk
                    if len(data) > self._max_bytes:
                        raise CallError(
                            "limit", f"the reply passed {self._max_bytes:,} bytes and was cut off"
                        )
                return Response(response.status_code, read_wait_s(response.headers), bytes(data))
        except httpx2.HTTPError as error:
            unsent = Usage() if isinstance(error, httpx2.ConnectError | httpx2.ConnectTimeout) else None
            raise self.access.explain(None, str(error) or type(error).__name__, usage=unsent) from error
        finally:
            self._idle.append(client)

    def explain(self, response: Response) -> CallError:
        """The error for a request that was turned down, and so not billed."""
        wait_s = response.wait_s
        if wait_s is None and (delay := _RETRY_DELAY.search(response.text)):
            wait_s = int(delay[1]) + 1
        return self.access.explain(
            response.status, response.message, usage=Usage(), retry_after_s=wait_s, code=response.text
        )

    def _borrow_client(self) -> "httpx2.AsyncClient":
        """One client per call in flight: a shared pool rescans all its connections on every request."""
        import httpx2

        if self._idle:
            return self._idle.pop()
        client = httpx2.AsyncClient(
            headers={
                "content-type": "application/json",
                "accept-encoding": "identity",
                **self.access.headers,
            },
            verify=self._tls,
            timeout=httpx2.Timeout(None, connect=10),
            trust_env=not is_loopback(self.access.url),
        )
        self._clients.append(client)
        return client
