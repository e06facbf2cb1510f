"""What a run has spent, written as it goes, so that its budget still holds after a kill."""

import math
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path

from agent_audit.files import writing

_SPENDING_FILE = "spending.log"


@dataclass(frozen=True)
class Spending:
    """`held_usd` is the most that the calls with no bill can have cost."""

    held_usd: float = 0.0
    paid_usd: float = 0.0


def record_spending(folder: Path, held_usd: float, paid_usd: float) -> None:
    """Each entry begins with a line break, so that one torn by a kill cannot run into the next."""
    path = folder / _SPENDING_FILE
    with writing(path), path.open("ab", buffering=0) as stream:
        stream.write(f"\n{held_usd:.9f} {paid_usd:.9f}".encode())


def read_spending(folder: Path) -> Spending:
    path, entries = folder / _SPENDING_FILE, []
    for line in path.read_bytes().splitlines() if path.is_file() else ():
        with suppress(ValueError):
            held_usd, paid_usd = map(float, line.split())
            if math.isfinite(held_usd + paid_usd):
                entries.append((held_usd, paid_usd))
    held_usd, paid_usd = (max(round(math.fsum(one[n] for one in entries), 9), 0.0) for n in (0, 1))
    return Spending(held_usd, paid_usd)
