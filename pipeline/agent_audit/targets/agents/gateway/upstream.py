"""The model's server, as the gateways of one target share it. Importing this module loads the HTTP client."""

import json
from collections.abc import Mapping
from contextlib import AbstractAsyncContextManager, suppress

import httpx2

from agent_audit.models.endpoint import is_loopback, read_wait_s
from agent_audit.models.events import read_events
from agent_audit.models.json_server import JsonServer, Response
from agent_audit.models.select import Route
from agent_audit.records.call import CallError, Profile
from agent_audit.targets.agents.gateway.dialects import Bill, Dialect

# These say which program and which version of the API. Any other could pick an account or a route.
_PASSED_HEADERS = (
    *("accept", "user-agent", "anthropic-version", "anthropic-beta", "x-app", "x-goog-api-client"),
    *("originator", "session-id", "x-openai-internal-codex-responses-lite"),
)
_PASSED_QUERIES = ("beta=true", "alt=sse")


class Upstream:
    def __init__(self, route: Route, profile: Profile, dialect: Dialect) -> None:
        self.model, self.access, self.profile, self.dialect = route.name, route.access, profile, dialect
        self.paths = [path.replace("{model}", route.name) for path in dialect.paths]
        self._client = httpx2.AsyncClient(
            follow_redirects=False,
            timeout=httpx2.Timeout(None, connect=10),
            limits=httpx2.Limits(max_connections=None),
            trust_env=not is_loopback(self.access.url),
        )

    async def close(self) -> None:
        await self._client.aclose()

    def send(
        self, path: str, query: str, headers: Mapping[str, str], text: str
    ) -> AbstractAsyncContextManager[httpx2.Response]:
        chosen = httpx2.Headers({"content-type": "application/json"})
        chosen.update({name: headers[name] for name in _PASSED_HEADERS if headers.get(name, "é").isascii()})
        chosen.update(self.access.headers)
        url = self.access.url + path + (f"?{query}" if query in _PASSED_QUERIES else "")
        return self._client.stream("POST", url, headers=chosen, content=text.encode())

    def explain(self, response: httpx2.Response) -> CallError:
        """The error for a response that has been read and is not a success."""
        failed = Response(response.status_code, read_wait_s(response.headers), response.content)
        return JsonServer(self.access).explain(failed)

    def read(self, data: bytes) -> tuple[Bill, CallError | None]:
        """The bill in a response, streamed or not, and the error if the response broke off."""
        events, bill = read_events(data), Bill()
        with suppress(ValueError, LookupError, TypeError, AttributeError):
            bill = self.dialect.read(events, self.profile.price)
        if bill.ending is not None:
            return bill, None
        last = events[-1] if events and isinstance(events[-1], dict) else {}
        error = last.get("error") or (last.get("response") or {}).get("error")
        detail = json.dumps(error) if error else "the reply broke off"
        return bill, self.access.explain(502, detail, usage=None, code=detail)
