"""What the command's exit status means. It imports no library, so `--help` can use it."""

from collections.abc import Iterable
from typing import Literal

from agent_audit.errors import AuditError, SaveError

PASSED, FAILED, BAD_INPUT, INCOMPLETE, WAITING, INTERRUPTED = 0, 1, 2, 3, 4, 130
CODES_WORST_FIRST = (FAILED, BAD_INPUT, INCOMPLETE, PASSED)
VERDICTS_WORST_FIRST = ("failed", "incomplete", "passed")


def pick_worst(codes: Iterable[int]) -> int:
    return min(codes, key=CODES_WORST_FIRST.index, default=PASSED)


def choose_code(*, failed: object, incomplete: object) -> int:
    """A failure is certain however much else is missing."""
    return FAILED if failed else INCOMPLETE if incomplete else PASSED


def verdict_of(code: int) -> Literal["passed", "failed", "incomplete"]:
    return "passed" if code == PASSED else "failed" if code == FAILED else "incomplete"


def exit_code_of(error: AuditError) -> int:
    return INCOMPLETE if isinstance(error, SaveError) else BAD_INPUT
