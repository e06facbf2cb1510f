"""One trial's gateway. Importing this module loads the HTTP server."""

import asyncio
import importlib
import logging
import secrets
import socket
from collections.abc import AsyncIterator, Callable, Mapping, Sequence
from contextlib import asynccontextmanager, suppress
from pathlib import Path
from typing import NoReturn

import anyio
import anyio.to_thread
import httpx2
from aiohttp import web

from agent_audit.records.call import CallError
from agent_audit.records.trial import TRANSIENT_FAULTS, Fault, Usage
from agent_audit.sandbox.bubblewrap import Sandbox, find_own_python
from agent_audit.sandbox.stand_ins.responder import Responder
from agent_audit.sandbox.trial_folder import TrialFolder
from agent_audit.targets.agents.caps import OUT_OF_TURNS, OVERSPENT
from agent_audit.targets.agents.gateway.account import Account
from agent_audit.targets.agents.gateway.dialects import Ending, Json
from agent_audit.targets.agents.gateway.screening import RefusedRequestError, Screened, screen
from agent_audit.targets.agents.gateway.upstream import Upstream

_INSIDE_PORT = 18_700
_INSIDE_SOCKET = "/run/gateway"
_INSIDE_RELAY = "/run/relay.py"
_MAX_REQUEST_BYTES = 64 * 2**20
_RETRY_WAITS_S = (0.5, 2.0, 8.0)
_LONGEST_WAIT_S = 60
_KEY_HEADERS = ("authorization", "x-api-key", "x-goog-api-key")


class StoppedError(Exception):
    """The gateway ended the trial: at a cap, or with no `fault` because a watcher asked for that."""

    def __init__(self, fault: Fault | None) -> None:
        self.fault = fault


class Gateway:
    """The program is given `url` and the dummy `key`. Requests pass one at a time.

    `amend` may change each request. `watchers` then see it, and end the trial by returning True. The `responder`
    answers MCP calls. `failure` and `ending` are those of the latest request, where that did not stop the trial.
    `dropped` has the unknown fields that were left out of any request.
    """

    def __init__(
        self, upstream: Upstream, account: Account, folder: TrialFolder, responder: Responder
    ) -> None:
        self.url = f"http://127.0.0.1:{_INSIDE_PORT}"
        self.key = f"dummy-{secrets.token_hex(12)}"
        self.watchers: list[Callable[[Screened], bool | None]] = []
        self.amend: Callable[[Json], None] | None = None
        self.failure: CallError | None = None
        self.ending: Ending | None = None
        self.dropped: set[str] = set()
        self._responder = responder
        self._trial = anyio.CancelScope()
        self._cause: Exception | None = None
        self._upstream = upstream
        self._account = account
        self._folder = folder
        self._socket = folder.private / "gateway"
        self._one_at_a_time = anyio.Semaphore(1)
        self._requests_left = 0
        self._answered = False
        self._handlers: set[asyncio.Task[object]] = set()

    @asynccontextmanager
    async def serve(self, *, confined: bool) -> AsyncIterator[None]:
        """Listen for a program in the sandbox or, if it is not `confined`, on this machine's loopback.

        When the trial must end, the block is cancelled, and `CallError` or `StoppedError` is raised.
        """
        application = web.Application(client_max_size=_MAX_REQUEST_BYTES)
        application.router.add_route("*", "/{path:.*}", self._handle)
        # What a command sends may be malformed, which is no matter for the user's terminal.
        silent = logging.Logger(__name__, logging.CRITICAL)
        runner = web.AppRunner(application, access_log=None, logger=silent, shutdown_timeout=0.1)
        with self._folder.listen(self._socket) if confined else self._listen_outside() as listener:
            try:
                await runner.setup()
                await web.SockSite(runner, listener).start()
                with self._trial:
                    yield
            finally:
                self._trial.cancel()
                with anyio.CancelScope(shield=True):
                    for handler in self._handlers:
                        handler.cancel()
                    await asyncio.gather(*self._handlers, return_exceptions=True)
                    await runner.cleanup()
        if self._cause is not None:
            raise self._cause

    def allow(self, requests: int) -> None:
        """Begin a turn of at most so many requests."""
        self._requests_left, self.failure, self.ending = requests, None, None

    def confine(
        self,
        sandbox: Sandbox,
        command: Sequence[str],
        *,
        read: Sequence[Path],
        write: Sequence[Path],
        variables: Mapping[str, str],
    ) -> list[str]:
        """The command that runs a whole program in the sandbox, with this gateway at `url`."""
        python, needed = (sandbox.python, []) if sandbox.python else find_own_python()
        self._folder.clear_mount_points()
        return sandbox.confine(
            self._folder,
            [str(python), "-I", "-S", _INSIDE_RELAY, str(_INSIDE_PORT), _INSIDE_SOCKET, *command],
            read=[*needed, *read],
            write=write,
            shown={_INSIDE_SOCKET: self._socket, _INSIDE_RELAY: Path(__file__).with_name("relay.py")},
            variables=variables,
            scope="session",
        )

    def _listen_outside(self) -> socket.socket:
        listener = socket.create_server(("127.0.0.1", 0))
        self.url = f"http://127.0.0.1:{listener.getsockname()[1]}"
        return listener

    async def _handle(self, request: web.Request) -> web.StreamResponse:
        if self._trial.cancel_called or (task := asyncio.current_task()) is None:
            raise web.HTTPServiceUnavailable
        self._handlers.add(task)
        try:
            server = request.path.removeprefix("/mcp/")
            if server in self._responder.stand_ins.mcp:
                return await self._serve_mcp(request, server)
            if not any(request.headers.get(name, "").endswith(self.key) for name in _KEY_HEADERS):
                return _refuse(401, "this is not the trial's key")
            if request.method != "POST" or request.path not in self._upstream.paths:
                return _refuse(404, f"this trial may use only {self._upstream.model}")
            async with self._one_at_a_time:
                return await self._pass_on(request, await request.read())
        except RefusedRequestError as error:
            return _refuse(400, str(error))
        finally:
            self._handlers.discard(task)

    async def _serve_mcp(self, request: web.Request, server: str) -> web.Response:
        # The import is slow, and would stall every other task.
        await anyio.to_thread.run_sync(importlib.import_module, "mcp.server")
        from agent_audit.sandbox.stand_ins.mcp_server import answer_http

        answer = await answer_http(
            self._responder, server, request.method, request.headers, await request.read()
        )
        return web.Response(status=answer.status_code, body=answer.content, headers=dict(answer.headers))

    async def _pass_on(self, request: web.Request, data: bytes) -> web.StreamResponse:
        upstream = self._upstream
        screened = screen(data, upstream.dialect, upstream.model, upstream.profile, self.amend)
        if any(watch(screened) for watch in self.watchers):
            await self._stop(StoppedError(None))
        if self._account.spent or self._requests_left <= 0:
            await self._stop(StoppedError(OVERSPENT if self._account.spent else OUT_OF_TURNS))
        self._requests_left -= 1
        self.dropped |= screened.dropped
        waits_s = iter(_RETRY_WAITS_S)
        while True:
            try:
                return await self._exchange(request, screened)
            except CallError as error:
                # Before the first answer a restart loses nothing, so the scheduler retries: it can slow every trial.
                wait_s = max(next(waits_s, float("inf")), error.retry_after_s or 0)
                if not self._answered or error.fault.kind not in TRANSIENT_FAULTS or wait_s > _LONGEST_WAIT_S:
                    await self._stop(error)
            except Exception as error:
                await self._stop(error)
            await anyio.sleep(wait_s)

    async def _exchange(self, request: web.Request, screened: Screened) -> web.StreamResponse:
        """Make one attempt. Raises `CallError` unless the program has been given an answer."""
        upstream = self._upstream
        async with self._account.pay(screened.bound_usd) as charge:
            charge.usage = None
            try:
                sending = upstream.send(request.path, request.query_string, request.headers, screened.text)
                async with sending as response:
                    if response.status_code != 200:
                        charge.usage = Usage()
                        await response.aread()
                        return self._report(response)
                    received = bytearray()
                    try:
                        return await self._stream(request, response, received)
                    finally:
                        bill, self.failure = upstream.read(bytes(received))
                        self.ending, charge.usage = bill.ending, bill.usage
                        if bill.ending and not bill.usage and screened.bound_usd != 0:
                            self._account.usage += Usage(cost_usd=None)
            except httpx2.HTTPError as error:
                if isinstance(error, httpx2.ConnectError | httpx2.ConnectTimeout):
                    charge.usage = Usage()
                raise upstream.access.explain(None, str(error) or type(error).__name__, usage=None) from error

    def _report(self, response: httpx2.Response) -> web.Response:
        """A program may mend a request that the server found wrong, so it is shown that kind of error."""
        error = self._upstream.explain(response)
        if error.fault.kind != "request":
            raise error
        self.failure = error
        text = self._upstream.access.clean(response.text)
        return web.Response(status=response.status_code, text=text, content_type="application/json")

    async def _stream(
        self, request: web.Request, response: httpx2.Response, received: bytearray
    ) -> web.StreamResponse:
        self._answered = True
        reply = web.StreamResponse(headers={"content-type": response.headers.get("content-type", "")})
        with suppress(ConnectionError):
            await reply.prepare(request)
        with suppress(httpx2.HTTPError):
            # If the program hangs up, the rest is still read, since the bill comes last.
            async for chunk in response.aiter_bytes():
                received += chunk
                with suppress(ConnectionError):
                    await reply.write(chunk)
        return reply

    async def _stop(self, cause: Exception) -> NoReturn:
        """Left without an answer, the program cannot retry, or word the error as a reply."""
        self._cause = cause
        self._trial.cancel()
        while True:
            await anyio.sleep_forever()


def _refuse(status: int, message: str) -> web.Response:
    error = {"type": "invalid_request_error", "code": status, "message": f"agent-audit's gateway: {message}"}
    return web.json_response({"type": "error", "error": error}, status=status)
