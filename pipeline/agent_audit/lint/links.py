"""Rules on the files that a skill points to."""

import os
import posixpath
import re
from collections.abc import Iterator, Sequence
from functools import cached_property
from itertools import chain
from pathlib import Path

from agent_audit.limits import MAX_MAIN_FILE_BYTES
from agent_audit.lint.catalogue import Hit
from agent_audit.records.skill import Skill
from agent_audit.skill.belonging import Belonging
from agent_audit.text.markdown import Block, find_code_spans, find_links, read_blocks
from agent_audit.text.pointers import Home, is_shared

_RELATIVE_LINK = re.compile(r"\](?:\(|: +)(?!https?:|#)[^\s)]{0,300}[./]|@[\w./-]{1,300}\.\w")
_SKILL_FOLDER = re.compile(r"^(?:\$\{?CLAUDE_SKILL_DIR\}?|\{baseDir\})/")
_PLUGIN_ROOT = re.compile(r"\$\{?CLAUDE_PLUGIN_ROOT\}?/")
_NOT_A_FILE = re.compile(
    r"^(?:[A-Za-z][\w+.-]*:|[/~#]|www\.)|[<>{}\[\]$*|]|\.\.\.|\bpath/to\b|\.(?:com|org|io)(?:/|$)"
)
_BUNDLED = ("references", "reference", "refs", "scripts", "assets")
_IN_BUNDLE = rf"(?:{'|'.join(_BUNDLED)})/"
_FILE = r"[\w./-]{1,300}\.\w{1,5}"
_NAMED_FILE = re.compile(
    rf"(?:^|[\s\"']|SKILL_DIR\}}?/|baseDir\}}/|skill>/)(?:\./)?((?:{_IN_BUNDLE}|{_PLUGIN_ROOT.pattern}){_FILE})(?![\w*<{{])"
)
# An address, a package or a decorator also follows an @, so the path must look like one of a skill's.
_IMPORT = re.compile(
    rf"(?<![\w.@/\\+-])@((?:\.\.?/|{_IN_BUNDLE}|\$\{{?CLAUDE_\w+\}}?/){_FILE}|[\w./-]{{1,300}}\.(?:md|txt))(?![\w<{{/])"
)
_CODE_SPAN = re.compile(r"`[^`]*`")
_ILLUSTRATES = re.compile(
    r"(?i)\b(?:e\.g|examples?|for instance|such as|like|creates?|writes?|saves?|generates?|adds?|outputs?)\b"
)


def check_links(skill: Skill) -> Iterator[Hit]:
    places = _Places(skill)
    # If nothing in the text looks like a path, the slow parse is skipped.
    signs = ("](", "]:", *(f"{folder}/" for folder in _BUNDLED)) if skill.kind == "skill" else ()
    if any(sign in skill.body for sign in (*signs, "PLUGIN_ROOT")) or _RELATIVE_LINK.search(skill.body):
        blocks = read_blocks(skill.texts[skill.main.path], skill.body_line)
        yield from _check_page(places, skill.main.path, blocks)
        yield from _check_named_files(places, blocks)
    for name, text in ((file.path, file.text) for file in skill.files[1:] if not is_shared(file.path)):
        # A template is skipped, because its links are relative to wherever it will be copied.
        is_page = name.endswith(".md") and not re.search(r"(?i)template|^assets/|^examples/", name)
        if is_page and text and len(text) <= MAX_MAIN_FILE_BYTES and _RELATIVE_LINK.search(text):
            yield from _check_page(places, name, read_blocks(text, 1))
        if is_page and name not in skill.given and re.match("references?/|refs/", name):
            message = f"Nothing in {skill.main.path} leads to this file, so no model reads it. Point to it."
            yield Hit("file-unreached", 1, message, name)


class _Places:
    """What is at a path. The skill's files come before the disk, so an earlier version is judged by its own."""

    def __init__(self, skill: Skill) -> None:
        self.skill = skill
        self.home = Home(skill.root.as_posix(), skill.plugin)

    def name(self, written: str, page: str) -> str:
        if (found := _PLUGIN_ROOT.match(written)) and self.skill.plugin:
            return self.home.name(self.skill.plugin, written[found.end() :])
        inner = _SKILL_FOLDER.sub("", written)
        return self.home.name(posixpath.dirname(page) if inner == written else "", inner)

    def exists(self, path: str) -> bool:
        if path in self._names:
            return True
        place = self._locate(path)
        if not self._belonging.exists(place):
            return False
        real = self._belonging.resolve(place)
        return self._belonging.is_file(real) or self._belonging.is_folder(real)

    def is_in_reach(self, path: str) -> bool:
        return self._locate(path).is_relative_to(self._belonging.boundary)

    def _locate(self, path: str) -> Path:
        return Path(os.path.normpath(self.skill.root / path))

    @cached_property
    def _belonging(self) -> Belonging:
        return Belonging(self.skill.path)

    @cached_property
    def _names(self) -> set[str]:
        paths = [Path(file.path) for file in self.skill.files]
        return {place.as_posix() for path in paths for place in (path, *path.parents)}


def _check_page(places: _Places, page: str, blocks: Sequence[Block]) -> Iterator[Hit]:
    skill, seen = places.skill, set()
    is_main = page == skill.main.path
    for block in blocks:
        for line, written in chain(find_links(block), _find_imports(block)):
            target = re.split("[#?]", written)[0].replace("\\", "/")
            path = places.name(target, page)
            bare = _SKILL_FOLDER.sub("", target) if skill.plugin is None else _strip_roots(target)
            if target in seen or _NOT_A_FILE.search(bare) or not re.search(r"\.[A-Za-z]\w{0,4}$|/$", bare):
                continue
            seen.add(target)
            leaves = is_shared(path) and skill.kind == "skill"
            if leaves and not places.is_in_reach(path):
                if is_main:
                    message = f"{target} is outside the skill, so it is not installed with it. Bundle a copy."
                    yield Hit("link-outside", line, message)
            elif not places.exists(path) and not places.exists(bare):
                is_ours = leaves or (skill.kind == "skill" and path.split("/")[0] in _BUNDLED)
                is_sure = is_main and not block.doubtful and not _may_illustrate(block, written)
                message = f"The link to {target} leads to no file. Add the file, or fix the link."
                if is_ours or not block.doubtful:
                    yield Hit(
                        "link-missing" if is_ours and is_sure else "link-unresolved", line, message, page
                    )


def _strip_roots(target: str) -> str:
    return _PLUGIN_ROOT.sub("", _SKILL_FOLDER.sub("", target))


def _find_imports(block: Block) -> Iterator[tuple[int, str]]:
    for offset, line in enumerate(block.text.split("\n") if "@" in block.text and not block.is_code else ()):
        yield from ((block.line + offset, path) for path in _IMPORT.findall(_CODE_SPAN.sub("", line)))


def _may_illustrate(block: Block, target: str) -> bool:
    before = block.text.partition(target)[0]
    return bool(_ILLUSTRATES.search((before if before.endswith("@") else before.rpartition("[")[0])[-80:]))


def _check_named_files(places: _Places, blocks: Sequence[Block]) -> Iterator[Hit]:
    skill, seen = places.skill, set()
    for block in blocks:
        for line, before, written in _find_named_files(block):
            is_placed = skill.plugin is not None if _PLUGIN_ROOT.match(written) else skill.kind == "skill"
            if written in seen or f"{written})" in block.text or not is_placed:
                continue
            seen.add(written)
            if not places.exists(places.name(written, "")) and not _ILLUSTRATES.search(before):
                yield Hit("file-missing", line, f"{written} is not in the skill. Add it, or fix the path.")


def _find_named_files(block: Block) -> Iterator[tuple[int, str, str]]:
    """The line of each path in code or in plain prose, the words before it, and the path."""
    for number, before, code in find_code_spans(block):
        yield from ((number, before, path) for path in _NAMED_FILE.findall(code))
    for offset, line in enumerate(() if block.is_code or "](" in block.text else block.text.split("\n")):
        for found in _NAMED_FILE.finditer(words := _CODE_SPAN.sub("", line)):
            if not words.startswith("["):
                yield block.line + offset, words[max(0, found.start() - 200) : found.start()], found[1]
