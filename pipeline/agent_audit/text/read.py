"""Bytes and text from a file, however an editor saved it."""

import codecs
import os
import re
import stat
from pathlib import Path

from agent_audit.errors import AuditError
from agent_audit.limits import MAX_FILE_BYTES, MIB

# UTF-32 comes first: its little-endian mark starts with that of UTF-16.
_MARKS = (
    (codecs.BOM_UTF32_LE, "utf-32"),
    (codecs.BOM_UTF32_BE, "utf-32"),
    (codecs.BOM_UTF16_LE, "utf-16"),
    (codecs.BOM_UTF16_BE, "utf-16"),
)
_UNMARKED = (
    (re.compile(rb"(?:[\t\n\r -~]\0){2}"), "utf-16-le"),
    (re.compile(rb"(?:\0[\t\n\r -~]){2}"), "utf-16-be"),
)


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
    encoding = _detect_encoding(data)
    try:
        text = _normalise(data.decode(encoding))
    except UnicodeDecodeError as error:
        before = _normalise(data[: error.start].decode(encoding, "replace"))
        cause = (
            f"byte 0x{data[error.start]:02X} is not UTF-8, so the file is binary or in a legacy encoding "
            "such as Windows-1252 (ANSI)"
            if encoding == "utf-8"
            else f"damaged {encoding.upper()} text"
        )
        raise AuditError(f"{locate(path, before, len(before))}: {cause}. Save it as UTF-8.") from error
    if "\0" in text:
        where = locate(path, text, text.index("\0"))
        raise AuditError(f"{where}: a NUL byte, so the file is binary or mixes encodings. Save it as UTF-8.")
    return text


def locate(path: Path, text: str, offset: int) -> str:
    """`file:line:column` of an offset, counted from 1."""
    line = text.count("\n", 0, offset) + 1
    column = offset - text.rfind("\n", 0, offset)
    return f"{path}:{line}:{column}"


def _detect_encoding(data: bytes) -> str:
    for mark, encoding in _MARKS:
        if data.startswith(mark):
            return encoding
    return next((encoding for start, encoding in _UNMARKED if start.match(data)), "utf-8")


def _normalise(text: str) -> str:
    # CR CR LF is what CRLF text becomes when Windows converts it again; Ctrl-Z ends DOS files.
    text = text.lstrip("\ufeff").removesuffix("\x1a")
    return text.replace("\r\r\n", "\n").replace("\r\n", "\n").replace("\r", "\n")
