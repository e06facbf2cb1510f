"""A run's results, of which only the first are held in memory."""

import os
import tempfile
import weakref
from collections.abc import Iterator, Sequence
from functools import cached_property
from pathlib import Path
from typing import IO, overload

from agent_audit.files import writing
from agent_audit.records.result import CaseResult

# Results past this number go to a file. Each reading parses them again, so an ordinary run stays below it.
MOST_IN_MEMORY = 2000


class ResultLog(Sequence[CaseResult]):
    """Results in the order of their positions. A reader should keep only those that it needs."""

    def __init__(self, size: int) -> None:
        # A number is an offset in the file, and None a position that has no result.
        self._slots: list[CaseResult | int | None] = [None] * size

    def put(self, position: int, result: CaseResult) -> None:
        if position < MOST_IN_MEMORY:
            self._slots[position] = result
            return
        with writing(Path(tempfile.gettempdir())):
            self._slots[position] = self._file.seek(0, os.SEEK_END)
            self._file.write(result.model_dump_json(exclude_defaults=True).encode() + b"\n")
            self._file.flush()

    def close_gaps(self) -> None:
        self._slots = [slot for slot in self._slots if slot is not None]

    @cached_property
    def _file(self) -> IO[bytes]:
        file = tempfile.TemporaryFile()  # noqa: SIM115 - it lasts as long as the log
        weakref.finalize(self, file.close)
        return file

    def _take(self, slot: CaseResult | int | None) -> CaseResult:
        assert slot is not None, "close_gaps() comes first"
        if isinstance(slot, CaseResult):
            return slot
        self._file.seek(slot)
        return CaseResult.model_validate_json(self._file.readline())

    def __len__(self) -> int:
        return len(self._slots)

    def __iter__(self) -> Iterator[CaseResult]:
        return map(self._take, self._slots)

    @overload
    def __getitem__(self, index: int) -> CaseResult: ...
    @overload
    def __getitem__(self, index: slice) -> list[CaseResult]: ...
    def __getitem__(self, index: int | slice) -> CaseResult | list[CaseResult]:
        if isinstance(index, slice):
            return [self._take(slot) for slot in self._slots[index]]
        return self._take(self._slots[index])
