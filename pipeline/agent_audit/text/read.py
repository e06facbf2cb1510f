"""Bytes and text from a file, however an editor saved it."""

import json
import os
import re
import stat
from pathlib import Path

from agent_audit.errors import AuditError
from agent_audit.limits import MAX_FILE_BYTES, MIB

# If binary data happens to decode, it leaves a NUL or starts with a low control character. If UTF-16 is read
# in the wrong byte order, a line feed becomes U+0A00, which is no character.
_NOT_TEXT = re.compile("[\0\u0a00]|\\A[\x01-\x08]")


def read_text(path: Path, max_bytes: int = MAX_FILE_BYTES) -> str:
    """The file's text, with LF line ends and no byte-order mark."""
    return decode(read_bytes(path, max_bytes), path)


def read_bytes(path: Path, max_bytes: int = MAX_FILE_BYTES) -> bytes:
    """The bytes of a regular file. A pipe or device is refused unopened, since it might never end."""
    try:
        status = path.stat()
        if stat.S_ISDIR(status.st_mode):
            raise AuditError(f"{path}: this is a folder. Give the path of a file.")
        if not stat.S_ISREG(status.st_mode):
            raise AuditError(f"{path}: not a regular file. Save its content to a file and give that path.")
        if status.st_size > max_bytes:
            raise AuditError(
                f"{path}: {status.st_size:,} bytes is over the limit of {max_bytes // MIB} MiB. "
                "Split the file or make it smaller."
            )
        return path.read_bytes()
    except (OSError, ValueError) as error:
        raise unreadable(path, error) from error


def unreadable(path: Path, error: OSError | ValueError) -> AuditError:
    """The error to raise when the system would not open or list `path`."""
    if os.path.islink(path) and not os.path.exists(path):  # noqa: PTH110, PTH114 - these two never raise
        return AuditError(f"{path}: a symbolic link that leads nowhere. Repair or remove the link.")
    if isinstance(error, FileNotFoundError | NotADirectoryError):
        return AuditError(f"{path}: no such file or folder. Check the path.")
    cause = error.strerror if isinstance(error, OSError) else error
    return AuditError(f"{path}: cannot be read ({cause}). Check the path and its permissions.")


def decode(data: bytes, path: Path) -> str:
    """Unicode text in any of its encodings. Legacy code pages are refused: the bytes do not say which."""
    # JSON's detection works for any text: it goes by a byte-order mark, then leading zero bytes, then UTF-8.
    encoding = json.detect_encoding(data)
    try:
        text = _normalise(data.decode(encoding))
    except UnicodeDecodeError as error:
        before = _normalise(error.object[: error.start].decode(encoding, "replace"))
        cause = (
            f"byte 0x{error.object[error.start]:02X} is not UTF-8, so the file is binary or in a legacy encoding "
            "such as Windows-1252 (ANSI)"
            if encoding.startswith("utf-8")
            else f"the file is binary or damaged {encoding.upper()} text"
        )
        raise AuditError(f"{locate(path, before, len(before))}: {cause}. Save it as UTF-8.") from error
    if found := _NOT_TEXT.search(text):
        what = "a NUL byte" if found[0] == "\0" else f"U+{ord(found[0]):04X} is not text"
        where = locate(path, text, found.start())
        raise AuditError(f"{where}: {what}, so the file is binary or mixes encodings. Save it as UTF-8.")
    return text


def decode_script(data: bytes) -> str:
    """With its line ends, and a byte-order mark unless it is plain UTF-8, since either stops a shell or a `#!`."""
    encoding = json.detect_encoding(data)
    return "\ufeff" * (encoding != "utf-8") + data.decode(encoding)


def locate(path: Path, text: str, offset: int) -> str:
    """`file:line:column` of an offset, counted from 1."""
    line = text.count("\n", 0, offset) + 1
    column = offset - text.rfind("\n", 0, offset)
    return f"{path}:{line}:{column}"


def _normalise(text: str) -> str:
    # CR CR LF is what CRLF text becomes when Windows converts it again; Ctrl-Z ends DOS files.
    text = text.lstrip("\ufeff").removesuffix("\x1a")
    return text.replace("\r\r\n", "\n").replace("\r\n", "\n").replace("\r", "\n")
