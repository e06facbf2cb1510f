"""Run a command as far as its host's answers allow, and then ask for all that it is waiting for.

Every call parks. Once nothing else can move, the calls that were answered in the earliest round go on. So each
invocation repeats the last one step for step, and then takes one step more.
"""

import json
from collections.abc import AsyncIterator, Awaitable, Callable, Sequence
from contextlib import ExitStack, asynccontextmanager
from contextvars import ContextVar
from dataclasses import dataclass, field
from functools import cached_property

import anyio
import anyio.lowlevel

from agent_audit.errors import AuditError, Waiting, WaitingError
from agent_audit.files import lock_for, write_atomically
from agent_audit.models.host.exchange import Exchange, HostAnswer, Places
from agent_audit.prompts.render import render
from agent_audit.records.call import Job, Reply, Request
from agent_audit.records.progress import Progress
from agent_audit.replay import Replay, replaying

_MOST_ASKS = 2
# Tasks mostly come to rest within these turns of the loop, which saves anyio's sleep of a tenth of a second.
_TURNS_TO_SETTLE = 200
_ROLE_ORDER = ("trial", "user", "writer", "judge")


@dataclass(frozen=True)
class _Parked:
    """`entry` is None while there is no answer. `problem` is why the last one would not do."""

    name: str
    role: str
    request: Request
    entry: HostAnswer | None
    problem: str | None
    released: anyio.Event = field(default_factory=anyio.Event)


class Rounds:
    """Nothing is read or written before the first call, so a dry run leaves a waiting command as it is."""

    def __init__(self, places: Places, version: str, progress: Progress, stack: ExitStack) -> None:
        self.replay = Replay(lambda: self._exchange.seed)
        self._places, self._version, self._progress, self._stack = places, version, progress, stack
        self._parked: list[_Parked] = []
        self._in_flight = 0
        self._stirred = anyio.Event()

    async def ask_host(self, role: str, request: Request) -> HostAnswer:
        """Returns only in an invocation that has the answer."""
        name = self._name("host", request)
        entry, problem = self._exchange.recall(name), None
        if entry is None and self._exchange.times_asked(name):
            entry, problem = self._take_in(name, request)
        parked = _Parked(name, role, request, entry, problem)
        self._parked.append(parked)
        self._stirred.set()
        if entry is None:
            await anyio.sleep_forever()
        await parked.released.wait()
        assert entry is not None
        return entry

    async def ask_once(
        self, model: str, request: Request, complete: Callable[[Request], Awaitable[Reply]]
    ) -> Reply:
        """Call a model that is not the host, unless an earlier round has."""
        name = self._name(model, request)
        if entry := self._exchange.recall(name):
            return Reply(entry.text, entry.usage, entry.truncated)
        self._in_flight += 1
        try:
            reply = await complete(request)
        except BaseException:
            self.replay.unname(*_identify(model, request))
            raise
        finally:
            self._in_flight -= 1
            self._stirred.set()
        entry = HostAnswer(round=0, text=reply.text, usage=reply.usage, truncated=reply.truncated)
        self._exchange.remember(name, entry)
        return reply

    async def wait_until_stuck(self) -> None:
        while True:
            await self._stirred.wait()
            for _ in range(_TURNS_TO_SETTLE):
                await anyio.lowlevel.checkpoint()
            await anyio.wait_all_tasks_blocked()
            self._stirred = anyio.Event()
            if self._in_flight or not self._parked:
                continue
            if (first := min((one.entry.round for one in self._parked if one.entry), default=None)) is None:
                return
            for one in self._parked:
                if one.entry and one.entry.round == first:
                    one.released.set()
            self._parked = [one for one in self._parked if not one.released.is_set()]
            self._stirred.set()

    def post(self) -> WaitingError:
        parked = sorted(self._parked, key=lambda one: _ROLE_ORDER.index(one.role))
        self._exchange.post([(one.name, self._spell(one), one.problem is not None) for one in parked])
        waiting = [Waiting(one.role, *self._exchange.locate(one.name), one.problem) for one in parked]
        return WaitingError(waiting, self._exchange.rounds)

    def finish(self) -> None:
        """The answers go, so that the next command gets its own."""
        if "_exchange" in vars(self):
            self._exchange.discard()
        self.replay.keep()

    @cached_property
    def _exchange(self) -> Exchange:
        from filelock import Timeout

        try:
            self._stack.enter_context(lock_for(self._places.ledger).acquire(blocking=False))
        except Timeout:
            raise AuditError("Another command is using the host on this skill. Wait for it to end.") from None
        exchange = Exchange(self._places, self._version)
        if exchange.outdated:
            self._progress.say("The skill changed while the command was waiting, so it starts again.")
        return exchange

    def _name(self, model: str, request: Request) -> str:
        return self.replay.name(*_identify(model, request))

    def _take_in(self, name: str, request: Request) -> tuple[HostAnswer | None, str | None]:
        text, problem = self._exchange.read_answer(name)
        if problem is None and request.find_problem is not None:
            problem = request.find_problem(text)
        if problem is not None and self._exchange.times_asked(name) < _MOST_ASKS:
            return None, problem
        entry = HostAnswer(round=self._exchange.rounds, text=text, problem=problem)
        self._exchange.remember(name, entry)
        return entry, problem

    def _spell(self, parked: _Parked) -> str:
        request = parked.request
        text = render(
            "host_request",
            answer=self._exchange.locate(parked.name)[1],
            problem=parked.problem,
            system=request.system,
            messages=request.messages,
            schema=request.schema and json.dumps(request.schema, ensure_ascii=False),
        )
        return text + "\n"


def _identify(model: str, request: Request) -> Sequence[object]:
    """Two cases, or two versions of a skill, may send the same words. Each trial still has an answer of its own."""
    job = request.facts.get("job")
    trial = (job.case.id, job.skill and job.skill.digest, job.repeat) if isinstance(job, Job) else None
    said = [(one.role, one.text, [image.data for image in one.images]) for one in request.messages]
    return model, request.purpose, request.system, said, request.schema, trial


CURRENT: ContextVar[Rounds | None] = ContextVar("rounds", default=None)


@asynccontextmanager
async def open_rounds(places: Places, version: str, progress: Progress) -> AsyncIterator[None]:
    """Raises `WaitingError` if the block needs more answers. All that it wrote is then taken back."""
    with ExitStack() as stack:
        rounds, finished = Rounds(places, version, progress, stack), False
        stack.callback(CURRENT.reset, CURRENT.set(rounds))

        async def watch() -> None:
            await rounds.wait_until_stuck()
            group.cancel_scope.cancel()

        try:
            with replaying(rounds.replay):
                async with anyio.create_task_group() as group:
                    group.start_soon(watch)
                    yield
                    finished = True
                    group.cancel_scope.cancel()
        except BaseExceptionGroup as errors:
            first = errors.exceptions[0]
            raise first from first.__cause__
        finally:
            if not finished:
                rounds.replay.take_back(lambda path, data: write_atomically(path, data, durable=True))
        if not finished:
            raise rounds.post()
        rounds.finish()
