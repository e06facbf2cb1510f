"""A suite: the claims, cases and assertions stored in `refs/schemas.json`."""

import re
from collections.abc import Container, Iterable
from dataclasses import dataclass, replace
from pathlib import PurePosixPath, PureWindowsPath
from typing import Annotated, Any, Literal, Self

from pydantic import AfterValidator, ConfigDict, Field, model_validator

from agent_audit.records.record import OpenRecord, Record, digest
from agent_audit.records.services import Commands, Servers
from agent_audit.records.services import Program as Program
from agent_audit.records.services import StandIn as StandIn

CaseId = int | str
Ability = Literal["tools", "shell", "network", "mcp", "vision"]
Need = Literal[Ability, "dialogue", "browser", "skills"]
# What a skill may need of its surroundings, in the order in which they are listed.
NEEDS: tuple[Need, ...] = ("dialogue", "mcp", "shell", "network", "browser", "vision", "skills")
CheckKind = Literal[
    "contains",
    "not_contains",
    "starts_with",
    "ends_with",
    "matches",
    "not_matches",
    "count",
    "word_count",
    "line_count",
    "heading",
    "order",
    "json_schema",
    "language",
    "file_written",
    "tool_used",
    "tool_order",
    "succeeds",
    "command",
]

NO_OUTPUT_TEXT = "eval did not return output"
NO_OUTPUT_EVIDENCE = "actual_output is null"
PLANNED_PROMPT = "<to be written by the next run>"
# One pair of angle brackets around words: not a tag with attributes, an address, or text between two tags.
_PLACEHOLDER = re.compile(r"<(?![/!?]|[\w:-]+\s+[\w:-]+=|\S+(?:@|://))[^<>]*(?<!/)>")


def _stay_inside(path: str) -> str:
    for form in (PurePosixPath(path), PureWindowsPath(path)):
        if not form.parts or form.anchor or ".." in form.parts or "\0" in path:
            raise ValueError(f"{path!r} must be a relative path that stays inside its folder")
    return path


def _name_a_package(text: str) -> str:
    """An address, a path or an option would have the installer fetch or build something else."""
    if not re.fullmatch(
        r"[A-Za-z0-9][\w.-]*(?<!\.whl)(?<!\.zip)(?<!\.gz) *(\[[\w, -]+\])? *([<>=!~][\w.*+<>=!~, ]+)?",
        text,
        re.ASCII,
    ):
        raise ValueError(f"{text!r} must be a package's name, such as openpyxl or pandas>=2")
    return text


InnerPath = Annotated[str, AfterValidator(_stay_inside)]
Package = Annotated[str, AfterValidator(_name_a_package)]


class Check(Record):
    """How code decides an assertion. docs/suite.md says which fields each kind reads."""

    model_config = ConfigDict(extra="forbid")

    kind: CheckKind
    value: str | tuple[str, ...] | dict[str, Any] | None = None
    min: int | None = Field(default=None, ge=0)
    max: int | None = Field(default=None, ge=0)
    case_sensitive: bool = True
    loose: bool = False
    exact: bool = Field(default=False, description="Match byte for byte, with look-alike characters apart.")
    javascript: bool = Field(default=False, description="The regular expression is JavaScript's.")
    created: bool = Field(default=False, description="Count only the files that the trial created.")
    flags: str = Field(default="", pattern="^[gimsuxy]*$")
    source: Literal["reply", "replies", "final", "files", "paths", "tools", "mcp", "trace"] = "reply"
    turn: int | None = Field(default=None, ge=1, description="Read only this turn's reply and tool calls.")
    path: str | None = None
    input_match: str | None = None
    succeeded: bool | None = Field(
        default=None, description="Count only calls that succeeded, or that failed."
    )

    @model_validator(mode="after")
    def _require_operands(self) -> Self:
        if self.kind in ("order", "tool_order"):
            if not isinstance(self.value, tuple) or len(self.value) < 2:
                raise ValueError(f'a {self.kind} check needs a "value" that lists two or more strings')
        elif self.kind == "json_schema":
            if not isinstance(self.value, dict):
                raise ValueError('a json_schema check needs a "value" that is a JSON Schema object')
        elif self.kind not in ("word_count", "line_count", "succeeds") and not (
            isinstance(self.value, str) and self.value
        ):
            raise ValueError(f'a {self.kind} check needs a "value" that is a non-empty string')
        if self.kind.endswith("count") and self.min is None and self.max is None:
            raise ValueError(f'a {self.kind} check needs "min" or "max"')
        if self.min is not None and self.max is not None and self.min > self.max:
            raise ValueError('"min" is above "max", so the check could never pass')
        return self


class Assertion(OpenRecord):
    """One observable fact. `generated` is its fingerprint as we wrote it, so an edit shows."""

    text: str
    passed: bool | None = None
    evidence: str | None = None
    human_review: bool = False
    claim: str | None = None
    check: Check | None = None
    generated: str | None = None
    absent: bool | None = Field(
        default=None, description="It says that something is not there. The writer says so."
    )
    exercised: bool = Field(
        default=True, description="False if the case does not call for its claim, or tempt."
    )
    skill_arm_only: bool = False
    unsupported: str | None = Field(default=None, description="Why an imported grader cannot be run.")

    @property
    def fingerprint(self) -> str:
        return digest(self.text, self.check, self.human_review, self.claim)[:12]

    @property
    def untouched(self) -> bool:
        """True when we wrote it and no person has changed it since."""
        return self.generated is not None and self.generated == self.fingerprint

    @property
    def counts_as_evidence(self) -> bool:
        """Whether a pass shows that its claim holds. If a person has edited it, their word stands."""
        return self.exercised or not self.untouched

    @property
    def judged(self) -> bool:
        """True when neither code nor a person decides it."""
        return self.check is None and not self.human_review

    @property
    def placeholder(self) -> bool:
        return self.check is None and (self.text == NO_OUTPUT_TEXT or is_blank(self.text))


class Claim(OpenRecord):
    """One thing the skill promises or orders. `also` holds other wordings of the same rule."""

    id: str
    quote: str = Field(min_length=1)
    file: str | None = None
    line: int | None = None
    also: tuple[str, ...] = ()
    always: bool = Field(default=False, description="It binds every reply, whatever was asked.")
    forbidden: bool = Field(default=False, description="It stands in a list of things not to do.")
    kind: Literal["order", "ban"] | None = Field(
        default=None, description="Null if no writer has said which."
    )
    when: str = Field(default="", description="The request that calls for it, or that tempts.")
    group: str = Field(default="", description="Claims of one group can be exercised by one message.")
    against: tuple[str, ...] = Field(default=(), description="The words of statements that contradict it.")

    @property
    def rule(self) -> str:
        """The claim as an order that can be read without its surroundings."""
        return f"Avoid this: {self.quote}" if self.forbidden else self.quote


class Repository(Record):
    """A git repository for the trial's folder: one commit, then staged and unstaged changes."""

    committed: dict[InnerPath, str] = {}
    staged: dict[InnerPath, str] = {}
    changed: dict[InnerPath, str] = {}


class Picture(Record):
    """An image for a case. `file` is relative to the suite's folder; `query` finds one if it is missing."""

    file: InnerPath | None = None
    url: str | None = None
    query: str | None = None


class User(Record):
    """What a model is told, to play the user once the case's own messages are used up."""

    model_config = ConfigDict(extra="forbid")

    goal: str = Field(min_length=1, description="What the user wants done by the end.")
    facts: tuple[str, ...] = Field(default=(), description="What they know, and say only when asked.")
    decisions: tuple[str, ...] = Field(default=(), description="What they choose, approve or decline.")
    max_turns: int = Field(default=25, ge=1, le=100, description="The most messages that they send in all.")


class Timing(OpenRecord):
    total_tokens: int | None = None
    duration_ms: int | None = None


@dataclass(frozen=True)
class CaseRules:
    """How a case is run and decided. Cases from other tools' formats keep those tools' rules."""

    # With 15 assertions that each pass 90% of the time, one trial shows a false failure in 79% of runs; four, 0.15%.
    confirmations: int = 4
    # It also runs without the skill, and on mutants.
    compared: bool = True
    may_be_flaky: bool = True
    # A failure is not held against a skill that needs something the target lacks.
    may_be_excused: bool = True
    scored: bool = False
    # An empty reply is graded, and a trial with no result fails a critical case.
    strict: bool = False


_IMPORTED = CaseRules(confirmations=1, compared=False, may_be_flaky=False, may_be_excused=False)
_RULES = {
    None: CaseRules(),
    "maiden": _IMPORTED,
    "promptfoo": _IMPORTED,
    "afb": replace(_IMPORTED, strict=True),
    "rubric": replace(_IMPORTED, scored=True),
}


class Case(OpenRecord):
    """A user message that exercises a claim or several, with all that its trials need."""

    id: CaseId
    claim: str | None = None
    also: tuple[str, ...] = Field(default=(), description="The other claims that it was written for.")
    style: str | None = None
    prompt: str = ""
    expected_output: str = ""
    actual_output: str | None = None
    assertions: tuple[Assertion, ...] = ()
    verdict: str | None = None
    timing: Timing | None = None
    turns: tuple[str, ...] = Field(default=(), description="Scripted follow-up messages.")
    user: User | None = Field(default=None, description="A simulated user, who answers what is asked.")
    main_job: bool = Field(default=False, description="It is the skill's usual job, from start to end.")
    files: tuple[str, ...] = Field(default=(), description="Input files, relative to the skill.")
    inputs: dict[InnerPath, str] = Field(default={}, description="Input files, by name and text.")
    image: Picture | None = None
    repository: Repository | None = None
    setup: str | None = Field(default=None, description="A shell script, run in the sandbox first.")
    commands: Commands = Field(default={}, description="Stand-in commands, tried before the suite's.")
    mcp: Servers = Field(default={}, description="Stand-in MCP tools, tried before the suite's.")
    needs: tuple[Need, ...] = ()
    programs: tuple[Program, ...] | None = Field(
        default=None, description="The programs that its trials need. By default, the suite's."
    )
    critical: bool = Field(default=False, description="In a comparison, failing it rules a target out.")
    protocol: Literal["maiden", "afb", "promptfoo", "rubric"] | None = Field(
        default=None, description="The case keeps that format's rules: no retries and no baseline."
    )
    generated: str | None = None
    selected_on: tuple[str, ...] = Field(default=(), description="The trials that chose its assertions.")
    selected_with: str | None = Field(default=None, description="A digest of their skill and target.")

    @property
    def rules(self) -> CaseRules:
        return _RULES[self.protocol]

    @property
    def claims(self) -> tuple[str, ...]:
        return (self.claim, *self.also) if self.claim else self.also

    @property
    def stimulus(self) -> tuple[object, ...]:
        """All that a trial of this case is given."""
        given = (self.turns, self.files, self.inputs, self.image, self.repository)
        return (self.prompt, *given, self.setup, self.commands, self.mcp, *filter(None, [self.user]))

    @property
    def most_turns(self) -> int:
        return max(1 + len(self.turns), self.user.max_turns if self.user else 0)

    @property
    def expected_turns(self) -> int:
        """A guess: a simulated user is asked once for each thing that they know or decide."""
        asked = max(1, len(self.user.facts) + len(self.user.decisions)) if self.user else 0
        return min(1 + len(self.turns) + asked, self.most_turns)

    @property
    def fingerprint(self) -> str:
        return digest(self.prompt, self.expected_output)[:12]

    @property
    def untouched(self) -> bool:
        """True when we wrote it and no person has changed it since."""
        return self.generated == self.fingerprint

    @property
    def planned(self) -> bool:
        """True while it only holds a place for the writer."""
        return self.prompt == PLANNED_PROMPT and not self.real_assertions

    @property
    def real_assertions(self) -> tuple[Assertion, ...]:
        return tuple(assertion for assertion in self.assertions if not assertion.placeholder)

    def with_stand_ins_of(self, others: Iterable["Case"], shared: Container[str] = ()) -> Self:
        """A new case, with older cases' stand-ins for each program or server that it and the suite lack.

        `shared` names the suite's servers. What a case says of one of those is its own situation, such as an outage.
        """
        mcp, commands = self.mcp, self.commands
        for other in others:
            mcp = {name: tools for name, tools in other.mcp.items() if name not in shared} | mcp
            commands = other.commands | commands
        return self.model_copy(update={"mcp": mcp, "commands": commands})

    def key_of(self, assertion: Assertion) -> str:
        """Names the assertion and this case's input across runs."""
        # How strictly a check reads does not make it another assertion, so saved results keep their keys.
        check = assertion.check
        if check and (check.exact or check.javascript or check.created):
            source = "reply" if check.source == "final" else check.source
            check = check.model_copy(
                update={"exact": False, "javascript": False, "created": False, "source": source}
            )
        return digest(str(self.id), self.stimulus, assertion.text, check)[:16]

    def claim_of(self, assertion: Assertion) -> str | None:
        """An assertion that names no claim tests its case's."""
        return assertion.claim or self.claim


class Dropped(OpenRecord):
    """A generated assertion that was taken out, and why."""

    case: CaseId
    text: str
    reason: str


class Suite(OpenRecord):
    format: Literal[1] = 1
    assertions_doc: Any = Field(default=None, alias="$assertions_doc")
    skill_name: str = ""
    packages: tuple[Package, ...] = Field(default=(), description="Python packages for an agent's sandbox.")
    programs: tuple[Program, ...] | None = Field(
        default=None, description="The programs that trials need. By default, read from the skill's scripts."
    )
    mcp: Servers | None = Field(default=None, description="Stand-in MCP tools for every case.")
    commands: Commands = Field(default={}, description="Stand-in commands for every case.")
    claims: tuple[Claim, ...] = ()
    evals: tuple[Case, ...] = ()
    dropped: tuple[Dropped, ...] = ()
    unread: dict[str, int] = Field(default={}, description="By file, the statements not yet read for claims.")


def is_blank(text: str) -> bool:
    """True for empty text and for a template's `<placeholder>`, but not for real markup."""
    return not text.strip() or _PLACEHOLDER.fullmatch(text.strip()) is not None
