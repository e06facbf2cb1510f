"""Expected errors. Anything else that reaches the user is a bug of ours."""

from collections.abc import Sequence
from pathlib import Path
from typing import NamedTuple


class AuditError(Exception):
    """Bad usage or input. The message names the file or value, the cause and the remedy."""


class SaveError(AuditError):
    """A file could not be written, so the audit is incomplete through no fault of its input."""


class Waiting(NamedTuple):
    """A request to the host. `problem` is why it is asked again."""

    role: str
    request: Path
    answer: Path
    problem: str | None


class WaitingError(AuditError):
    """The command goes on when it is given again, once the host has written these answers."""

    def __init__(self, waiting: Sequence[Waiting], round: int) -> None:
        super().__init__(f"Answer the requests in {waiting[0].request.parent}, and then run the audit again.")
        self.waiting = waiting
        self.round = round
