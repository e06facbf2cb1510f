"""A patched text as the file's own bytes, and as a patch that `git apply` takes."""

import base64
import hashlib
import json
import re
import zlib
from codecs import BOM_UTF16_LE
from collections.abc import Iterator, Mapping
from difflib import SequenceMatcher, diff_bytes, unified_diff
from pathlib import Path
from string import ascii_lowercase, ascii_uppercase

from agent_audit.files import write_atomically
from agent_audit.records.skill import Skill, SkillFile
from agent_audit.skill.layout import find_repository

_LINE_END = re.compile(r"(\r\r\n|\r\n|\r|\n)")
_BINARY_LINE_BYTES = 52


def encode_like(file: SkillFile, text: str) -> bytes:
    """`text` in the file's encoding. Its byte-order mark stays, and each line keeps the end that it had."""
    encoding = json.detect_encoding(file.data).removesuffix("-sig")
    if encoding in ("utf-16", "utf-32"):
        encoding += "-le" if file.data.startswith(BOM_UTF16_LE) else "-be"
    raw = file.data.decode(encoding)
    mark, stop = raw[: len(raw) - len(raw.lstrip("\ufeff"))], "\x1a" * raw.endswith("\x1a")
    parts = _LINE_END.split(raw[len(mark) : len(raw) - len(stop)])
    old, ends, new = parts[::2], parts[1::2], text.split("\n")
    usual = max(dict.fromkeys(ends), key=ends.count, default="\n")
    new_ends = [usual] * len(new)
    for was, now, size in SequenceMatcher(None, old[:-1], new, autojunk=False).get_matching_blocks():
        new_ends[now : now + size] = ends[was : was + size]
    new_ends[-1] = ""
    return (mark + "".join(map(str.__add__, new, new_ends)) + stop).encode(encoding)


def write_texts(skill: Skill, texts: Mapping[str, str]) -> None:
    for file in skill.files:
        if file.path in texts:
            write_atomically(skill.root / file.path, encode_like(file, texts[file.path]), durable=True)


def find_patch_root(skill: Skill) -> Path:
    """Inside a repository, git reads a patch's paths from its top."""
    return find_repository(skill.root) or skill.root


def render_patch(skill: Skill, texts: Mapping[str, str]) -> bytes:
    root, pieces = find_patch_root(skill), list[bytes]()
    for file in skill.files:
        if file.path in texts:
            name, after = (
                (skill.root / file.path).relative_to(root).as_posix(),
                encode_like(file, texts[file.path]),
            )
            old, new = _quote(f"a/{name}"), _quote(f"b/{name}")
            pieces.append(b"diff --git %s %s\n" % (old, new))
            pieces += _binary(file.data, after) if b"\0" in file.data else _hunks(file.data, after, old, new)
    return b"".join(pieces)


def _quote(name: str) -> bytes:
    raw = name.encode(errors="surrogateescape")
    escaped = re.sub(rb'[^ -~]|["\\]', lambda match: b"\\%03o" % match[0][0], raw)
    return raw if escaped == raw and b" " not in raw else b'"%s"' % escaped


def _hunks(before: bytes, after: bytes, old: bytes, new: bytes) -> Iterator[bytes]:
    was, now = (re.findall(rb"[^\n]*\n|[^\n]+", data) for data in (before, after))
    for line in diff_bytes(unified_diff, was, now, old, new):
        yield line if line.endswith(b"\n") else line + b"\n\\ No newline at end of file\n"


def _binary(before: bytes, after: bytes) -> Iterator[bytes]:
    """To git, UTF-16 is binary data."""
    was, now = (hashlib.sha1(b"blob %d\0%s" % (len(data), data)).hexdigest() for data in (before, after))
    yield f"index {was}..{now}\nGIT binary patch\nliteral {len(after)}\n".encode()
    packed = zlib.compress(after)
    for start in range(0, len(packed), _BINARY_LINE_BYTES):
        piece = packed[start : start + _BINARY_LINE_BYTES]
        length = (ascii_uppercase + ascii_lowercase)[len(piece) - 1]
        yield length.encode() + base64.b85encode(piece, pad=True) + b"\n"
    yield b"\n"
