"""What a log says happened, in neither program's words."""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any, Literal

Row = dict[str, Any]


@dataclass(frozen=True)
class LoggedMessage:
    """An `aside` was typed while the agent worked, and starts no turn."""

    by: Literal["user", "assistant"]
    text: str
    aside: bool = False


@dataclass(frozen=True)
class Called:
    """Tools have Claude Code's names. `opens` lists the files whose text the result holds."""

    id: str
    name: str
    input: dict[str, Any]
    opens: tuple[str, ...] = ()


@dataclass(frozen=True)
class Returned:
    id: str
    text: str
    exit_code: int = 0


@dataclass(frozen=True)
class Loaded:
    """A skill entered the conversation. `text` is None if the row does not hold it.

    If the agent only `opened` its file, the text may be a part of it.
    """

    name: str
    text: str | None = None
    opened: bool = False


@dataclass(frozen=True)
class Entered:
    """The folder that the agent works in."""

    folder: str


Event = LoggedMessage | Called | Returned | Loaded | Entered


def as_row(value: object) -> Row:
    """The formats change without notice, so a value of another shape is taken to be empty."""
    return value if isinstance(value, dict) else {}


def as_text(value: object) -> str:
    return value if isinstance(value, str) else ""


def list_blocks(content: object) -> Iterator[Row]:
    """A message's content is a list of blocks, or the bare text of one."""
    if isinstance(content, str):
        yield {"type": "text", "text": content}
    elif isinstance(content, list):
        yield from map(as_row, content)


def join_text(content: object) -> str:
    return "\n".join(filter(None, (as_text(block.get("text")) for block in list_blocks(content))))
