"""A skill that a report was asked for, and has no run to show."""

from dataclasses import dataclass
from pathlib import Path


@dataclass(frozen=True)
class LeftOut:
    """An `unreadable` skill is a fault. Any other was simply not audited, as with --changed-since."""

    main: Path
    reason: str
    unreadable: bool
