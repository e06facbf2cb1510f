"""Submitted batches on disk, so that a request that was paid for is answered once, even after a kill."""

import shutil
import time
from collections.abc import Iterator
from pathlib import Path
from typing import Literal

from agent_audit.files import write_atomically
from agent_audit.records.record import Record, digest
from agent_audit.store.runs import peek_record

# The API keeps a batch's results for 29 days.
_KEPT_S = 28 * 24 * 3600


class SavedBatch(Record):
    """`keys` holds the digest of each request; its position is its `custom_id`. No prompt is saved."""

    format: Literal[1] = 1
    id: str
    submitted_at: float
    keys: tuple[str, ...]


class Ledger:
    """A folder per batch, with a marker file for each result taken. Several processes may share it."""

    def __init__(self, folder: Path) -> None:
        self._folder = folder

    def list_untaken(self) -> Iterator[tuple[SavedBatch, int]]:
        for file in sorted(self._folder.glob("*/batch.json")):
            if (entry := peek_record(file, SavedBatch)) is None:
                continue
            if time.time() - entry.submitted_at > _KEPT_S:
                self.forget(entry)
                continue
            taken = {marker.stem for marker in file.parent.glob("*.taken")}
            yield from ((entry, index) for index in range(len(entry.keys)) if str(index) not in taken)

    def save(self, entry: SavedBatch) -> None:
        write_atomically(self._place(entry) / "batch.json", entry.model_dump_json(), durable=True)

    def take(self, entry: SavedBatch, index: int) -> bool:
        """True for the one caller, in any process, that may use this result."""
        place = self._place(entry)
        try:
            (place / f"{index}.taken").touch(exist_ok=False)
        except OSError:
            return False
        return (place / "batch.json").exists()

    def forget_if_spent(self, entry: SavedBatch) -> None:
        if len(list(self._place(entry).glob("*.taken"))) >= len(entry.keys):
            self.forget(entry)

    def forget(self, entry: SavedBatch) -> None:
        # The entry goes before its markers, or its results would look untaken for a moment.
        (self._place(entry) / "batch.json").unlink(missing_ok=True)
        shutil.rmtree(self._place(entry), ignore_errors=True)

    def _place(self, entry: SavedBatch) -> Path:
        return self._folder / digest(entry.id)
