"""Rules on the files that a skill points to."""

import posixpath
import re
from collections.abc import Iterator, Sequence

from agent_audit.limits import MAX_MAIN_FILE_BYTES
from agent_audit.lint.catalogue import Hit
from agent_audit.records.skill import Skill
from agent_audit.skill import layout
from agent_audit.text.markdown import Block, find_code_spans, find_links, read_blocks

_RELATIVE_LINK = re.compile(r"\](?:\(|: +)(?!https?:|#)[^\s)]{0,300}[./]")
_SKILL_FOLDER = re.compile(r"^(?:\$\{?CLAUDE_SKILL_DIR\}?|\{baseDir\})/")
_NOT_A_FILE = re.compile(
    r"^(?:[A-Za-z][\w+.-]*:|[/~#]|www\.)|[<>{}\[\]$*|]|\.\.\.|\bpath/to\b|\.(?:com|org|io)(?:/|$)"
)
_BUNDLED = ("references", "reference", "refs", "scripts", "assets")
_NAMED_FILE = re.compile(
    rf"(?:^|[\s\"']|SKILL_DIR\}}?/|baseDir\}}/|skill>/)(?:\./)?((?:{'|'.join(_BUNDLED)})/[\w./-]+\.\w{{1,5}})(?![\w*<{{])"
)
_ILLUSTRATES = re.compile(
    r"(?i)\b(?:e\.g|examples?|for instance|such as|like|creates?|writes?|saves?|generates?|adds?|outputs?)\b"
)


def check_links(skill: Skill) -> Iterator[Hit]:
    # If nothing in the text looks like a path, the slow parse is skipped.
    signs = ("](", "]:", *(f"{folder}/" for folder in _BUNDLED)) if skill.kind == "skill" else ()
    if any(sign in skill.body for sign in signs) or _RELATIVE_LINK.search(skill.body):
        blocks = read_blocks(skill.texts[skill.main.path], skill.body_line)
        yield from _check_page(skill, skill.main.path, blocks)
        if skill.kind == "skill":
            yield from _check_named_files(skill, blocks)
    for name, text in ((file.path, file.text) for file in skill.files[1:] if file.text):
        # A template is skipped, because its links are relative to wherever it will be copied.
        is_template = re.search(r"(?i)template|^assets/|^examples/", name)
        is_page = name.endswith(".md") and len(text) <= MAX_MAIN_FILE_BYTES
        if is_page and not is_template and _RELATIVE_LINK.search(text):
            yield from _check_page(skill, name, read_blocks(text, 1))


def _check_page(skill: Skill, page: str, blocks: Sequence[Block]) -> Iterator[Hit]:
    seen = set()
    for block in blocks:
        for line, written in find_links(block):
            target = re.split("[#?]", _SKILL_FOLDER.sub("", written))[0].replace("\\", "/")
            if (
                target in seen
                or _NOT_A_FILE.search(target)
                or not re.search(r"\.[A-Za-z]\w{0,4}$|/$", target)
            ):
                continue
            seen.add(target)
            path = posixpath.normpath(posixpath.join(posixpath.dirname(page), target))
            if path.startswith("..") and skill.kind == "skill":
                if page == skill.main.path:
                    message = f"{target} is outside the skill, so it is not installed with it. Bundle a copy."
                    yield Hit("link-outside", line, message)
            elif not _exists(skill, path) and not _exists(skill, target):
                is_ours = skill.kind == "skill" and path.split("/")[0] in _BUNDLED
                is_sure = (
                    page == skill.main.path and not block.doubtful and not _may_illustrate(block, written)
                )
                message = f"The link to {target} leads to no file. Add the file, or fix the link."
                if is_ours or not block.doubtful:
                    yield Hit(
                        "link-missing" if is_ours and is_sure else "link-unresolved", line, message, page
                    )


def _may_illustrate(block: Block, target: str) -> bool:
    return bool(_ILLUSTRATES.search(block.text.partition(target)[0].rpartition("[")[0][-80:]))


def _check_named_files(skill: Skill, blocks: Sequence[Block]) -> Iterator[Hit]:
    seen = set()
    for block in blocks:
        for line, before, code in find_code_spans(block):
            for path in _NAMED_FILE.findall(code):
                if path in seen or f"{path})" in block.text:
                    continue
                seen.add(path)
                if not _exists(skill, path) and not _ILLUSTRATES.search(before):
                    yield Hit("file-missing", line, f"{path} is not in the skill. Add it, or fix the path.")


def _exists(skill: Skill, path: str) -> bool:
    return layout.is_file(skill.root / path) or layout.is_folder(skill.root / path)
