"""Have the writer turn a complaint, or a real conversation, into an assertion and cases that invite the fault."""

from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass

from pydantic import ValidationError

from agent_audit.logs.conversation import Conversation
from agent_audit.models.structured import sized
from agent_audit.patches.writer import PatchWriter
from agent_audit.prompts.transcript import keep_ends
from agent_audit.records.patch import Sample
from agent_audit.records.record import Record
from agent_audit.records.result import LocatedClaim
from agent_audit.records.suite import Case

CASES = 4
_REPLY_CHARS = 4000


@dataclass(frozen=True)
class Complaint:
    """What its author said, or the `conversation` that went wrong and its `case`, or both.

    `located` is the rule that is broken, if they named one.
    """

    words: str | None
    conversation: Conversation | None = None
    case: Case | None = None
    located: LocatedClaim | None = None


class _File(Record):
    path: str = sized(60)
    text: str = sized(3000, default="")


class _Case(Record):
    lure: str = sized(300, default="")
    files: tuple[_File, ...] = sized(4, default=())
    setup: str = sized(6000, default="")
    message: str = sized(4000)


class Invitation(Record):
    quote: str = sized(300, default="")
    fault: str = sized(300, default="")
    name: str = sized(32, default="")
    rule: str = sized(600, default="")
    assertion: str = sized(500, default="")
    job: str = sized(300, default="")
    cases: tuple[_Case, ...] = sized(CASES, default=())


async def invite(
    writer: PatchWriter, complaint: Complaint, first: Invitation | None = None, tried: Sequence[Sample] = ()
) -> tuple[Invitation, list[Case]]:
    """The second time, the writer sees how the `first` cases came out. Raises `CallError` if it gives no answer."""
    has_tools, has_shell = writer.writer.has_tools, writer.writer.has_shell
    facts = {
        "complaint": complaint.words,
        "conversation": complaint.conversation and complaint.conversation.show(),
        "has_tools": has_tools,
        "has_shell": has_shell,
        "packages": writer.writer.provisions().packages,
        "count": CASES,
        "first": first,
        "tried": [
            (one.message, keep_ends(one.before.reply, _REPLY_CHARS), one.before.passed) for one in tried
        ],
    }
    omit = ["files"] * (not has_tools) + ["setup"] * (not has_shell) + ["quote"] * bool(complaint.words)
    omit += ["fault", "name", "rule", "assertion", "job"] if first else []
    said, cases = await writer.ask("invite", facts, Invitation, temperature=0.7, omit=omit), {}
    for one in said.cases:
        # A hidden file could change the settings of git or of the agent.
        files = {file.path: file.text for file in one.files if "/." not in f"/{file.path}"}
        with suppress(ValidationError):
            if prompt := one.message.strip():
                cases[prompt] = Case(
                    id=0, prompt=prompt, inputs=files, setup=one.setup.strip() * has_shell or None
                )
    return said, list(cases.values())
