"""What passes to and from a model or a target, and the two protocols they keep."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, Literal, Protocol

from agent_audit.records.plugin import Plugin
from agent_audit.records.record import Record, digest
from agent_audit.records.services import StandIns
from agent_audit.records.skill import Skill
from agent_audit.records.suite import Ability, Case
from agent_audit.records.trial import Answer, Fault, FaultKind, Said, Usage


class Price(Record):
    """Dollars per million tokens."""

    input_usd: float
    output_usd: float


FREE = Price(input_usd=0, output_usd=0)


class Profile(Record):
    """What is known of a model or target before any call. An unknown price is None.

    `overhead_tokens` is what a runner adds to each trial, and `grace_s` how long it may take to stop itself.
    `baseline_tokens` cuts short a baseline that would be too slow in full. With `flat_price`, a trial costs its bound.
    `reasoning_tokens` is a guess at how long it reasons before an answer, which is billed as output.
    With `least_output_tokens`, a call's cap may be lowered that far to suit the server or the budget.
    A `metered` target charges each of its requests to the job's budget itself. `program` is the agent program
    and its version, and `absent_tools` are those of Claude Code's tools that it has nothing like.
    A model that answers `in_rounds` keeps a person waiting for each call that depends on an earlier one.
    """

    model: str
    runner: str = "chat"
    endpoint: str | None = None
    abilities: tuple[Ability, ...] = ()
    price: Price | None = None
    context_tokens: int = 128_000
    output_tokens: int = 8192
    reasoning_tokens: int = 500
    timeout_s: float = 300
    small: bool = False
    mock: bool = False
    serial: bool = False
    in_rounds: bool = False
    notes: tuple[str, ...] = ()
    sees_skill: bool = True
    flat_price: bool = False
    overhead_tokens: int = 0
    grace_s: float = 0
    baseline_tokens: int | None = None
    metered: bool = False
    least_output_tokens: int | None = None
    program: str | None = None
    own_sandbox: bool = False
    absent_tools: tuple[str, ...] = ()

    @property
    def sandboxed(self) -> bool:
        """True when its shell is in our sandbox, which set-up scripts, packages and command checks need."""
        return "shell" in self.abilities and not self.own_sandbox

    @property
    def skill_in_prompt(self) -> bool:
        """True when the skill must fit in the prompt, since the target cannot open its files."""
        return self.sees_skill and "tools" not in self.abilities

    @property
    def label(self) -> str:
        """Results are comparable only under the same label."""
        return f"{self.model} ({self.runner} runner)"


def label_models(*profiles: Profile) -> dict[str, bool]:
    """Each label that warns of the models behind a result, and whether it applies."""
    return {
        "mock": any(one.mock for one in profiles),
        "small-model": any(one.small for one in profiles),
        "host": any(one.in_rounds for one in profiles),
    }


@dataclass(frozen=True)
class Image:
    media_type: str
    data: bytes


@dataclass(frozen=True)
class Message:
    role: Literal["user", "assistant"]
    text: str
    images: tuple[Image, ...] = ()


@dataclass(frozen=True)
class Request:
    """One model call. `system` is the cacheable prefix; `facts` are the values the prompt was built from.

    `find_problem` says what makes an answer unusable, for a model that cannot be held to the `schema`.
    """

    purpose: str
    system: str
    messages: tuple[Message, ...]
    max_tokens: int
    temperature: float
    schema: Mapping[str, Any] | None = None
    facts: Mapping[str, Any] = field(default_factory=dict)
    find_problem: Callable[[str], str | None] | None = None


@dataclass(frozen=True)
class Reply:
    text: str
    usage: Usage
    truncated: bool = False


class Purse(Protocol):
    """A budget, as those who spend from it see it."""

    async def reserve(self, bound_usd: float) -> None:
        """Set the money aside, or raise `CallError`."""

    def settle(self, bound_usd: float, cost_usd: float | None) -> None:
        """Release what was set aside and charge the cost, or the bound if the cost is unknown."""


class Player(Protocol):
    """Who plays a case's `user`."""

    async def answer(self, said: Sequence[Said], questions: int, *, may_go_on: bool) -> Sequence[str]:
        """An answer to each of a form's `questions`, or else one message, or none to leave. Raises `CallError`.

        `said` follows the opening message. Without `may_go_on`, the conversation ends whatever is answered.
        """


@dataclass(frozen=True)
class Provisions:
    """What a trial's folder is given and where it is kept. With no `has_folder`, the target works without one.

    `scripts` is the skill's `evals` folder, which only checks see. `hidden` is what no command may see.
    `stand_ins` are the suite's, and `plugin` is what every arm has around the skill.
    """

    has_folder: bool = False
    packages: tuple[str, ...] = ()
    run_folder: Path | None = None
    scripts: Path | None = None
    hidden: tuple[Path, ...] = ()
    stand_ins: StandIns = field(default_factory=StandIns)
    plugin: Plugin | None = None

    @property
    def marks(self) -> list[str]:
        """Digests of the stand-ins and the plugin, if there are any. An edit of either calls for new trials."""
        served = self.stand_ins and digest(self.stand_ins.mcp, self.stand_ins.commands)
        return [mark for mark in (served, self.plugin and self.plugin.digest) if isinstance(mark, str)]


@dataclass(frozen=True)
class Job:
    """One trial to run. `skill` is None in the baseline arm; `inputs` holds every input file's bytes.

    A target with tools holds the whole conversation, and asks the `player`. Any other is given one turn at a
    time, with the `history` since the opening message.
    """

    case: Case
    skill: Skill | None
    timeout_s: float
    repeat: int = 0
    output_tokens: int | None = None
    allowed_tools: tuple[str, ...] = ()
    inputs: Mapping[str, bytes] = field(default_factory=dict)
    images: tuple[Image, ...] = ()
    budget: Purse | None = None
    provisions: Provisions = Provisions()
    player: Player | None = None
    history: tuple[Said, ...] = ()

    @property
    def stand_ins(self) -> StandIns:
        return self.provisions.stand_ins.overlay(self.case.mcp, self.case.commands)


class CallError(Exception):
    """A call gave no usable result. `usage` is what it is known to have cost all the same."""

    def __init__(
        self, kind: FaultKind, message: str, *, retry_after_s: float | None = None, usage: Usage | None = None
    ) -> None:
        super().__init__(message)
        self.fault = Fault(kind=kind, message=message)
        self.retry_after_s = retry_after_s
        self.usage = usage


class Backend(Protocol):
    profile: Profile

    async def start(self) -> None:
        """Do slow preparation. Called before the first call and outside its timeout, maybe twice."""

    async def close(self) -> None:
        """Release everything. Safe to call without `start`, and twice."""


class NoSetup:
    """The `start` and `close` of a back end that keeps nothing open between calls."""

    async def start(self) -> None:
        """There is nothing to prepare."""

    async def close(self) -> None:
        """There is nothing to release."""


class Model(Backend, Protocol):
    async def complete(self, request: Request) -> Reply:
        """Make one attempt, or raise `CallError`. Retries and timeouts belong to the scheduler."""


class Target(Backend, Protocol):
    def bound_usd(self, job: Job) -> float | None:
        """The most that the job can cost, or None if the price is unknown."""

    async def run(self, job: Job) -> Answer:
        """Make one attempt. A raised `CallError` may be retried; an `Answer` with a fault is final."""
