"""What was edited in a skill, and what each edit did."""

from typing import Literal

from pydantic import Field

from agent_audit.records.change import ReadChange
from agent_audit.records.record import Record
from agent_audit.records.suite import Assertion, Case, CaseId

EditKind = Literal["added", "removed", "changed", "moved"]
# Worst first. An edit since --since is `accepted`, and not tested, if the accepted version has it.
EditOutcome = Literal["broke", "fails", "unverified", "accepted", "holds", "kept", "no-rule"]


class Version(Record):
    """`refs/audited.json`: the skill as first audited or last accepted. Edits are measured from it."""

    format: Literal[1] = 1
    main: str
    texts: dict[str, str]
    binaries: dict[str, str] | None = Field(
        default=None, description="A digest of each other file, if known."
    )
    executable: tuple[str, ...] | None = Field(
        default=None, description="The files that can be run, if known."
    )
    secret: tuple[str, ...] = Field(default=(), description="The files that held a secret.")
    digests: dict[str, str] = Field(
        default={}, description="Of each text, to show that it is as it was saved."
    )
    accepted_against: str | None = Field(
        default=None, description="The digest of the skill at --since, if the edits since then were accepted."
    )


class EditResult(Record):
    """One edit. `line` counts in today's file: where the words stand, or stood."""

    id: str = Field(description="What `accept --claim` takes: the claim's id, if the edit is of one.")
    file: str
    line: int
    kind: EditKind
    was: str | None = None
    now: str | None = None
    was_at: str | None = Field(default=None, description="Where moved words stood, as file:line.")
    outcome: EditOutcome = "unverified"
    blocking: bool = Field(default=False, description="It keeps the run from passing.")
    same_meaning: bool = False
    reason: str = ""
    claims: tuple[str, ...] = Field(default=(), description="The stored claims whose words it touches.")
    cases: tuple[CaseId, ...] = Field(default=(), description="The stored cases that it broke.")
    broke_claims: tuple[str, ...] = Field(default=(), description="The claims whose assertions it broke.")
    prompt: str | None = Field(default=None, description="The message that it was tried with.")
    assertion: str | None = None
    before: str | None = Field(default=None, description="The earlier version's reply to that message.")
    after: str | None = None


class EditTest(Record):
    """The case that tries a change. Its own assertions are for the old rule, and `for_new_words` those for the new."""

    case: Case | None = None
    for_new_words: tuple[Assertion, ...] = ()


class Intent(Record):
    """What an author said of one version of the skill, and the keys of the edits that it described."""

    text: str
    edits: tuple[str, ...]


class EditTests(Record):
    """`edits.json` in a run's folder. Later runs with the same `writer` use it again while the edits stand."""

    format: Literal[1] = 1
    writer: str | None = None
    readings: dict[str, tuple[ReadChange, ...]] = {}
    tests: dict[str, EditTest] = {}
    intents: dict[str, Intent] = Field(default={}, description="By the skill's digest.")
