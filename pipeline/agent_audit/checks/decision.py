"""What a check found."""

from dataclasses import dataclass

from agent_audit.records.suite import Check
from agent_audit.records.trial import FaultKind
from agent_audit.text.phrases import count_of


@dataclass(frozen=True)
class Decision:
    """`passed` is None when the check could not be carried out."""

    passed: bool | None
    evidence: str
    quote: str | None = None
    fault: FaultKind | None = None


def describe_range(check: Check) -> str:
    if check.min is None or check.max is None:
        return f"at most {check.max}" if check.max is not None else f"at least {check.min or 1}"
    return f"exactly {check.min}" if check.min == check.max else f"{check.min} to {check.max}"


def decide_count(check: Check, number: int, noun: str) -> Decision:
    least = check.min if check.min is not None else (0 if check.max is not None else 1)
    passed = least <= number and (check.max is None or number <= check.max)
    return Decision(passed, f"{count_of(number, noun)}; wanted {describe_range(check)}")
