"""A run's results, held so that a very large run still fits in memory."""

from collections.abc import Iterable, Iterator, Sequence
from typing import overload

from agent_audit.records.result import CaseResult

# As records, a short result takes about 10 KB; as JSON, under 1 KB, but it is parsed on every reading.
MOST_UNPACKED = 2000
Slot = CaseResult | bytes


def pack(result: CaseResult, position: int) -> Slot:
    return result if position < MOST_UNPACKED else result.model_dump_json(exclude_defaults=True).encode()


def _unpack(slot: Slot) -> CaseResult:
    return CaseResult.model_validate_json(slot) if isinstance(slot, bytes) else slot


class Shelf(Sequence[CaseResult]):
    """Whoever reads it should go through it once, and keep only the results that they need."""

    def __init__(self, slots: Iterable[Slot]) -> None:
        self._slots = list(slots)

    def __len__(self) -> int:
        return len(self._slots)

    def __iter__(self) -> Iterator[CaseResult]:
        return map(_unpack, self._slots)

    @overload
    def __getitem__(self, index: int) -> CaseResult: ...
    @overload
    def __getitem__(self, index: slice) -> "Shelf": ...
    def __getitem__(self, index: int | slice) -> "CaseResult | Shelf":
        return Shelf(self._slots[index]) if isinstance(index, slice) else _unpack(self._slots[index])
