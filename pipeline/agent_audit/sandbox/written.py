"""Find the files that an agent wrote, read them and keep copies."""

import os
import stat
from collections.abc import Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass, field
from pathlib import Path

import anyio.to_thread

from agent_audit.limits import MIB
from agent_audit.records.trial import NOT_A_FILE
from agent_audit.sandbox.bubblewrap import Sandbox
from agent_audit.sandbox.documents import is_document, read_document
from agent_audit.sandbox.trial_folder import UnreadableError, read_regular
from agent_audit.text.phrases import encodable

MAX_FILES = 500
MAX_DOCUMENTS = 20
MAX_TEXT_BYTES, MAX_TOTAL_TEXT_BYTES = MIB, 8 * MIB
MAX_KEPT_BYTES, MAX_TOTAL_KEPT_BYTES = 32 * MIB, 64 * MIB
_MAX_ENTRIES = 50_000
_IGNORED = (".git", "__pycache__")

Snapshot = dict[str, tuple[int, ...]]


@dataclass
class Written:
    """The first three are as in `Answer`. `copied` names the files that were kept."""

    files: dict[str, str | None] = field(default_factory=dict)
    unread: dict[str, str] = field(default_factory=dict)
    edited: list[str] = field(default_factory=list)
    copied: list[str] = field(default_factory=list)
    notes: list[str] = field(default_factory=list)


def take_snapshot(work: Path) -> Snapshot:
    """What identifies the present state of each file."""
    return {
        name: (status.st_mode, status.st_size, status.st_mtime_ns, status.st_ino)
        for name, status in _walk(work)
    }


async def collect_written(
    work: Path, before: Snapshot, copies: Path | None, sandbox: Sandbox | None
) -> Written:
    """The files written since `before`. No trial process may be running."""
    written, documents = await anyio.to_thread.run_sync(_read_files, work, before, copies)
    for name, data in documents.items():
        try:
            written.files[name] = await read_document(name, data, sandbox)
        except UnreadableError as error:
            written.unread[name] = str(error)
    if written.unread:
        causes = [f"{name} ({cause})" for name, cause in written.unread.items()]
        written.notes.insert(0, f"Files were listed but not read: {_list_some(causes)}.")
    return written


def _read_files(work: Path, before: Snapshot, copies: Path | None) -> tuple[Written, dict[str, bytes]]:
    """Office files are returned apart, for a sandbox to read."""
    after = take_snapshot(work)
    # Files near the top go first, since they are likelier to be the deliverable.
    names = sorted((n for n in after if after[n] != before.get(n)), key=lambda n: (n.count("/"), n))
    written, documents = Written(), dict[str, bytes]()
    room, text_room = MAX_TOTAL_KEPT_BYTES, MAX_TOTAL_TEXT_BYTES
    for name in names[:MAX_FILES]:
        shown, (mode, size, *_) = encodable(name), after[name]
        written.files[shown] = None
        written.edited += [shown] if name in before else []
        try:
            if not stat.S_ISREG(mode):
                raise UnreadableError(NOT_A_FILE)
            if room < size <= MAX_KEPT_BYTES:
                raise UnreadableError(
                    f"the trial's files are over the limit of {MAX_TOTAL_KEPT_BYTES // MIB} MiB"
                )
            data = read_regular(work / name, MAX_KEPT_BYTES)
            room -= size
            if copies is not None and _copy(data, copies / shown):
                written.copied.append(shown)
            if is_document(name):
                if len(documents) == MAX_DOCUMENTS:
                    raise UnreadableError(f"only {MAX_DOCUMENTS} office files of a trial are read")
                documents[shown] = data
            elif (text := _decode(data)) is not None:
                if size > min(text_room, MAX_TEXT_BYTES):
                    limits = (
                        f"{MAX_TEXT_BYTES // MIB} MiB a file and {MAX_TOTAL_TEXT_BYTES // MIB} MiB a trial"
                    )
                    raise UnreadableError(f"text is read up to {limits}")
                written.files[shown] = text
                text_room -= size
        except UnreadableError as error:
            written.unread[shown] = str(error)
    remarks = {
        f"Only {MAX_FILES} written files were kept. Left out": names[MAX_FILES:],
        "Files were deleted": sorted(before.keys() - after.keys()),
    }
    written.notes += [f"{remark}: {_list_some(some)}." for remark, some in remarks.items() if some]
    return written, documents


def _decode(data: bytes) -> str | None:
    with suppress(UnicodeDecodeError):
        return None if b"\0" in data else data.decode()
    return None


def _copy(data: bytes, path: Path) -> bool:
    with suppress(OSError):
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_bytes(data)
        return True
    return False


def _list_some(names: Sequence[str]) -> str:
    rest = f" and {len(names) - 5} more" if len(names) > 5 else ""
    return encodable(", ".join(names[:5])) + rest


def _walk(work: Path) -> Iterator[tuple[str, os.stat_result]]:
    """Breadth first, so that a vast dependency tree cannot crowd out the files beside it."""
    folders = [work]
    seen = 0
    for folder in folders:
        try:
            with os.scandir(folder) as entries:
                for entry in entries:
                    if (seen := seen + 1) > _MAX_ENTRIES:
                        return
                    if entry.name in _IGNORED:
                        continue
                    if entry.is_dir(follow_symlinks=False):
                        folders.append(Path(entry.path))
                    else:
                        yield Path(entry.path).relative_to(work).as_posix(), entry.stat(follow_symlinks=False)
        except OSError:
            continue
