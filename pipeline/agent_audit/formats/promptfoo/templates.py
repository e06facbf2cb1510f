"""promptfoo's prompts and variables, filled in as its Nunjucks templates would be."""

import json
import re
from collections.abc import Mapping
from typing import Any

from agent_audit.errors import AuditError
from agent_audit.formats.promptfoo.files import DATA_SUFFIXES, FILE, ConfigFiles
from agent_audit.formats.source import UnsupportedError, as_list
from agent_audit.limits import MAX_MAIN_FILE_BYTES

VARIABLE = re.compile(r"\{\{\s*+(\w++(?:\.\w++)*+)\s*+\}\}")
_BARE_PATH = re.compile(r"[^\n{]+\.\w{2,5}(?::[\w.]+)?|exec:.*")
_SEPARATOR = re.compile(r"(?m)^[ \t]*---[ \t]*$")
_CHAT = re.compile(r"\s*(?:\[\s*\{\s*\"(?:role|content)\"|- +(?:role|content):)")
_DEEPEST_VARIABLE = 5


def read_templates(files: ConfigFiles, prompts: Any) -> list[str]:
    """One for each prompt. A `.txt` file holds several, between lines of three hyphens."""
    is_labelled = isinstance(prompts, dict) and not prompts.keys() & {"raw", "id"}
    templates = []
    try:
        for entry in list(prompts) if is_labelled else as_list(prompts):
            text = entry.get("raw") or entry.get("id") if isinstance(entry, dict) else entry
            if not isinstance(text, str):
                raise UnsupportedError("a prompt is not text")
            if not (text.startswith(FILE) or _BARE_PATH.fullmatch(text)):
                templates.append(text)
                continue
            for reference in files.expand(text):
                whole = files.load_text(reference)
                parts = map(str.strip, _SEPARATOR.split(whole)) if reference.endswith(".txt") else [whole]
                templates += filter(None, parts)
        if any(map(_CHAT.match, templates)):
            raise UnsupportedError("a prompt is a list of chat messages")
    except UnsupportedError as error:
        raise AuditError(f"{files.path}: {error}, which is unsupported. Write it as one template.") from None
    return templates


def list_choices(files: ConfigFiles, value: Any) -> list[Any]:
    """A variable makes one test for each of a list of strings, and for each file that a glob matches."""
    if isinstance(value, str) and value.startswith(FILE):
        return list(files.expand(value))
    return value if isinstance(value, list) and value and isinstance(value[0], str) else [value]


def fill(files: ConfigFiles, template: str, variables: Mapping[str, Any], depth: int = 0) -> str:
    """Only `{{ name }}` and `{{ name.key }}` are filled in. A variable's own text may use others."""
    size = 0

    def show(found: re.Match[str]) -> str:
        nonlocal size
        value: Any = variables
        for key in found[1].split("."):
            value = value.get(key) if isinstance(value, Mapping) else None
        # In a variable's own text promptfoo leaves an unknown name as it is. Elsewhere it is surely a mistake.
        if value is None and depth and not found[1].startswith("env."):
            return found[0]
        if value is None:
            raise UnsupportedError(f"it uses {found[0]} without a value")
        text = fill(files, _load(files, value), variables, depth + 1)
        if (size := size + len(text)) > 10 * MAX_MAIN_FILE_BYTES:
            raise UnsupportedError("its variables make a text that is too long")
        return text

    if depth > _DEEPEST_VARIABLE:
        raise UnsupportedError("its variables use each other in a circle")
    if re.search(r"\{[{%]", VARIABLE.sub("", template)) or "#}" in template.partition("{#")[2]:
        raise UnsupportedError("its template has a filter, a tag or a comment")
    return VARIABLE.sub(show, template)


def spell(value: Any) -> str:
    """A value as JavaScript turns it into text."""
    if isinstance(value, list):
        return ",".join(map(spell, value))
    if isinstance(value, dict):
        raise UnsupportedError("a mapping is used as text")
    if isinstance(value, float) and value.is_integer():
        return str(int(value))
    return "" if value is None else str(value).lower() if isinstance(value, bool) else str(value)


def _load(files: ConfigFiles, value: Any) -> str:
    if not (isinstance(value, str) and value.startswith(FILE)):
        return spell(value).removesuffix("\n")
    if value.endswith(DATA_SUFFIXES[:2]):
        return json.dumps(files.load_data(value), ensure_ascii=False, separators=(",", ":"), default=str)
    return files.load_text(value).strip()
