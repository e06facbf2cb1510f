"""Writes that leave a file whole or untouched."""

import json
import os
import secrets
import tempfile
from collections.abc import Iterable, Iterator
from contextlib import contextmanager, nullcontext, suppress
from pathlib import Path
from typing import TYPE_CHECKING

from agent_audit.errors import SaveError
from agent_audit.records.record import digest
from agent_audit.replay import CURRENT

if TYPE_CHECKING:
    from filelock import BaseFileLock


@contextmanager
def writing(path: Path) -> Iterator[None]:
    """Turn a failed write into an error that names the file. A replay can take the write back."""
    replay = CURRENT.get()
    try:
        with replay.note_write(path) if replay else nullcontext():
            yield
    except OSError as error:
        raise SaveError(
            f"{path}: cannot be written ({error.strerror or error}). Free some space or fix the permissions, "
            "and give the command again."
        ) from error


def write_atomically(path: Path, content: str | bytes | Iterable[str], *, durable: bool = False) -> None:
    """`durable` also survives a power cut, for files that cannot be made again."""
    draft = path.with_name(f".{path.name}.{secrets.token_hex(4)}.tmp")
    with writing(path):
        path.parent.mkdir(parents=True, exist_ok=True)
        try:
            with draft.open("xb") as stream:
                for piece in [content] if isinstance(content, str | bytes) else content:
                    stream.write(piece.encode(errors="replace") if isinstance(piece, str) else piece)
                if durable:
                    stream.flush()
                    os.fsync(stream.fileno())
            with suppress(FileNotFoundError):
                draft.chmod(path.stat().st_mode & 0o777)
            draft.replace(path)
        finally:
            draft.unlink(missing_ok=True)


def write_json(path: Path, value: object, *, durable: bool = False) -> None:
    write_atomically(path, json.dumps(value, indent=2, ensure_ascii=False) + "\n", durable=durable)


def lock_for(path: Path) -> "BaseFileLock":
    """A lock between processes. It lives outside the skill, which should hold nothing it need not."""
    from filelock import FileLock

    return FileLock(Path(tempfile.gettempdir()) / f"agent-audit-{digest(os.fsencode(path.resolve()))}.lock")
