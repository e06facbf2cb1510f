"""Trials and judge verdicts, kept by content. Losing the cache costs calls, never correctness."""

import sqlite3
from contextlib import closing, suppress
from pathlib import Path
from typing import TypeVar

from pydantic import ValidationError

from agent_audit.records.record import Record
from agent_audit.replay import CURRENT

Kept = TypeVar("Kept", bound=Record)


class Cache:
    def __init__(self, path: Path | None) -> None:
        """With no path, or one that cannot be used, nothing is kept.

        In a replay, new entries are saved only if the command reaches its end.
        """
        self._path = path
        self._held: dict[str, str] | None = None
        if path is not None and (replay := CURRENT.get()):
            self._held = {}
            replay.when_kept.append(self._save_held)
        self._database: sqlite3.Connection | None = None
        if path is not None and (self._held is None or path.exists()):
            with suppress(sqlite3.Error):
                self._database = sqlite3.connect(path, isolation_level=None, timeout=2)
                self._database.execute("PRAGMA journal_mode=WAL")
                self._database.execute("PRAGMA synchronous=NORMAL")
                self._database.execute("CREATE TABLE IF NOT EXISTS entry (key TEXT PRIMARY KEY, json TEXT)")

    def get(self, key: str, kind: type[Kept]) -> Kept | None:
        if self._held and key in self._held:
            return kind.model_validate_json(self._held[key])
        if self._database is not None:
            with suppress(sqlite3.Error, ValidationError):
                row = self._database.execute("SELECT json FROM entry WHERE key = ?", (key,)).fetchone()
                return None if row is None else kind.model_validate_json(row[0])
        return None

    def put(self, key: str, json: str) -> None:
        if self._held is not None:
            self._held[key] = json
        elif self._database is not None:
            with suppress(sqlite3.Error):
                self._database.execute("INSERT OR REPLACE INTO entry VALUES (?, ?)", (key, json))

    def close(self) -> None:
        if self._database is not None:
            self._database.close()

    def _save_held(self) -> None:
        with closing(Cache(self._path)) as cache:
            for key, json in (self._held or {}).items():
                cache.put(key, json)
