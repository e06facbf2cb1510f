"""Trials and judge verdicts, kept by content. Losing the cache costs calls, never correctness."""

import sqlite3
from contextlib import suppress
from pathlib import Path
from typing import TypeVar

from pydantic import ValidationError

from agent_audit.records.record import Record

Kept = TypeVar("Kept", bound=Record)


class Cache:
    def __init__(self, path: Path | None) -> None:
        """With no path, or one that cannot be used, nothing is kept."""
        self._database: sqlite3.Connection | None = None
        if path is not None:
            with suppress(sqlite3.Error):
                self._database = sqlite3.connect(path, isolation_level=None, timeout=2)
                self._database.execute("PRAGMA journal_mode=WAL")
                self._database.execute("PRAGMA synchronous=NORMAL")
                self._database.execute("CREATE TABLE IF NOT EXISTS entry (key TEXT PRIMARY KEY, json TEXT)")

    def get(self, key: str, kind: type[Kept]) -> Kept | None:
        if self._database is not None:
            with suppress(sqlite3.Error, ValidationError):
                row = self._database.execute("SELECT json FROM entry WHERE key = ?", (key,)).fetchone()
                return None if row is None else kind.model_validate_json(row[0])
        return None

    def put(self, key: str, json: str) -> None:
        if self._database is not None:
            with suppress(sqlite3.Error):
                self._database.execute("INSERT OR REPLACE INTO entry VALUES (?, ?)", (key, json))

    def close(self) -> None:
        if self._database is not None:
            self._database.close()
