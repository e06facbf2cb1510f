"""The header of a Markdown file: a YAML block, recovered key by key if need be, or a pasted table."""

import json
import re
from contextlib import suppress
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from agent_audit.errors import AuditError
from agent_audit.limits import MAX_FRONTMATTER_CHARS
from agent_audit.records.skill import Finding, Severity, Skill
from agent_audit.text.yaml_values import YamlError, YamlLimitError, parse_yaml

TOOL_KEYS = ("allowed-tools", "allowedTools", "allowed_tools", "tools")

_OPENING = re.compile(r"(?:\s++|<!--(?>.*?-->))*+(---[^\S\n]*)(?:\n|\Z)", re.DOTALL)
_CLOSING = re.compile(r"^---[^\S\n]*$", re.MULTILINE)
_KEY = re.compile(r"""(["']?)([A-Za-z_][\w.-]*)\1[ \t]*:(?!//)(.*)""")
_TEXT_KEYS = ("name", "description")
_USUAL_KEYS = {*_TEXT_KEYS, *TOOL_KEYS, "model", "color", "license", "metadata", "version", "hooks"}
_TABLE_RULE = re.compile(r"\|[:| ]*-[-:| ]*")


@dataclass(frozen=True)
class Frontmatter:
    """`body_line` is the first line after the header. `name` and `description` are never numbers."""

    values: dict[str, Any] = field(default_factory=dict)
    body_line: int = 1
    findings: tuple[Finding, ...] = ()
    is_table: bool = False


def split_frontmatter(text: str, path: Path) -> Frontmatter | None:
    """The header of `text`, or None if it has none. One that is never closed is an error."""
    opening = _OPENING.match(text)
    if opening is None:
        return _read_table(text, path)
    first = text.count("\n", 0, opening.start(1)) + 1
    closing = _CLOSING.search(text, opening.end())
    if closing is None:
        raise _unclosed(path, first)
    block = text[opening.end() : closing.start()]
    if len(block) > MAX_FRONTMATTER_CHARS:
        raise AuditError(
            f"{path}:{first}: the frontmatter is over the limit of {MAX_FRONTMATTER_CHARS:,} characters. "
            "Close it with --- and move the rest to the body."
        )
    try:
        values, findings = _read_block(block, path, first)
    except YamlLimitError as error:
        raise AuditError(f"{path}:{first + error.line}: in the frontmatter, {error}") from error
    if opening.start(1):
        message = "Claude Code ignores frontmatter that does not open the file. Remove what is before ---."
        findings.insert(0, _finding("frontmatter-not-first", "error", path, first, message))
    return Frontmatter(values, first + block.count("\n") + 2, tuple(findings))


def find_key_line(skill: Skill, key: str) -> int:
    """The line of the main file that sets a header key, or 1."""
    header = (skill.main.text or "").split("\n", skill.body_line)[: skill.body_line - 1]
    start = re.compile(rf"""(?:\| *)?["']?{re.escape(key)}["']? *[:|]""")
    return next((number for number, line in enumerate(header, 1) if start.match(line)), 1)


def _read_block(block: str, path: Path, first: int) -> tuple[dict[str, Any], list[Finding]]:
    try:
        return _parse_map(block), []
    except YamlLimitError:
        raise
    except YamlError as error:
        whole = error
    values: dict[str, Any] = {}
    findings = []
    for line, key, lines in _split_entries(block, path, first):
        if key in values:
            message = f"`{key}` is set twice, which YAML forbids. Keep one of the two."
            findings.append(_finding("frontmatter-invalid", "error", path, line, message))
        try:
            values[key] = _parse_map("\n".join(lines) + "\n")[key]
        except (YamlError, KeyError):
            after_colon = "\n".join([lines[0].partition(":")[2], *lines[1:]])
            raw = after_colon.strip()
            values[key] = _take_literally(raw)
            findings.append(_report_recovery(key, raw, after_colon.startswith(" "), path, line))
    if not findings:
        message = f"The frontmatter has a fault: {whole}"
        findings.append(_finding("frontmatter-invalid", "error", path, first + whole.line, message))
    return values, findings


def _parse_map(text: str) -> dict[str, Any]:
    values = parse_yaml(text)
    if values is None:
        return {}
    if not isinstance(values, dict):
        raise YamlError(1, 1, "text that is not a map", "Write `key: value` lines.")
    if mistyped := [key for key in _TEXT_KEYS if isinstance(values.get(key), int | float)]:
        as_text = parse_yaml(text, typed=False)
        values |= {key: as_text[key] for key in mistyped}
    return values


def _split_entries(block: str, path: Path, first: int) -> list[tuple[int, str, list[str]]]:
    """Each top-level key with its line number and its lines."""
    entries: list[tuple[int, str, list[str]]] = []
    in_prose = after_heading = False
    previous = ""
    for number, line in enumerate(block.split("\n"), first + 1):
        key = _KEY.fullmatch(line)
        # Unindented prose often holds `user:` or `Context:`, which are not keys.
        if key and (not in_prose or key[2] in _USUAL_KEYS):
            entries.append((number, key[2], [line]))
            in_prose = after_heading = False
        elif line.startswith("#"):
            after_heading = after_heading or not previous.strip()
        else:
            if line.strip():
                in_prose = in_prose or not (line[0].isspace() or line[0] in "-]}")
                if in_prose and after_heading:
                    # If prose follows a heading the header was never closed: the --- found is in the body.
                    raise _unclosed(path, first)
            if entries:
                entries[-1][2].append(line)
        previous = line
    if not entries:
        raise AuditError(
            f"{path}:{first + 1}: the frontmatter sets no keys. Write `name:` and `description:` lines, "
            "unindented."
        )
    return entries


def _take_literally(raw: str) -> Any:
    with suppress(YamlError):
        # Indentation made of tabs or non-breaking spaces, or no space after the colon.
        spaced = re.sub(r"(?m)^[\t\xa0 ]*", "  ", raw)
        if raw.startswith(("- ", "|\n", "|-\n", ">\n", ">-\n")):
            return parse_yaml(spaced + "\n", typed=False)
    text = " ".join(filter(None, map(str.strip, raw.split("\n"))))
    with suppress(ValueError, RecursionError):
        # JSON writes an emoji as two escapes, which YAML parsers refuse.
        if text.startswith('"') and isinstance(decoded := json.loads(text), str) and decoded.encode():
            return decoded
    return text[1:-1] if len(text) > 1 and text[0] == text[-1] and text[0] in "\"'" else text


def _report_recovery(key: str, raw: str, has_space: bool, path: Path, line: int) -> Finding:
    # If a one-line value only lacks quotes it is accepted, as lenient readers accept it.
    if has_space and "\n" not in raw and not raw.startswith(("'", '"')) and not _is_left_open(raw):
        message = (
            f"The value of `{key}` is not valid YAML without quotes, so strict readers reject the file. "
            "Put it in quotes."
        )
        return _finding("frontmatter-unquoted", "warning", path, line, message)
    message = (
        f"`{key}` is not valid YAML, and Claude Code may then drop every field. "
        "Write `key: value`, quote the value, and indent its further lines with spaces."
    )
    return _finding("frontmatter-invalid", "error", path, line, message)


def _is_left_open(raw: str) -> bool:
    return raw.startswith(("[", "{")) and raw.count("[") + raw.count("{") > raw.count("]") + raw.count("}")


def _read_table(text: str, path: Path) -> Frontmatter | None:
    """Frontmatter copied from a rendered page: a row for each key, or a row of keys over one of values."""
    if not re.match(r"\s*\|\s*\**(name|description)\**\s*\|", text, re.IGNORECASE):
        return None
    lines = text[:MAX_FRONTMATTER_CHARS].split("\n")
    start = end = next((index for index, line in enumerate(lines) if line.strip()), 0)
    rows: list[str] = []
    while end < len(lines) and (line := lines[end].strip()):
        is_open = bool(rows) and not rows[-1].endswith("|")
        if is_open and (line == "|" or (not line.startswith("|") and _row_closes(lines, end))):
            rows[-1] += f" {line}"
        elif not line.startswith("|"):
            break
        elif not _TABLE_RULE.fullmatch(line):
            rows.append(line)
        end += 1
    cells = [[cell.strip() for cell in re.split(r"(?<!\\)\|", row.strip("|"))] for row in rows]
    if len(cells) == 2 and set(_TEXT_KEYS) <= {cell.strip("*").lower() for cell in cells[0]}:
        pairs = list(zip(*cells, strict=False))
    else:
        pairs = [tuple(part.strip() for part in row.strip("|").partition("|")[::2]) for row in rows]
    values = {key.strip("*"): value.replace("\\|", "|") for key, value in pairs}
    message = (
        "The header is a table, which Claude Code reads as body text. "
        "Rewrite it as `key: value` lines between two --- lines."
    )
    finding = _finding("frontmatter-table", "warning", path, start + 1, message)
    return Frontmatter(values, end + 1, (finding,), is_table=True)


def _row_closes(lines: list[str], index: int) -> bool:
    """Whether the lines from `index` go on to end a table row, rather than being the body."""
    for line in map(str.strip, lines[index : index + 20]):
        if not line or (line.startswith("|") and line != "|"):
            return False
        if line.endswith("|"):
            return True
    return False


def _unclosed(path: Path, line: int) -> AuditError:
    return AuditError(f"{path}:{line}: the frontmatter is never closed. Add a --- line after its last key.")


def _finding(rule: str, severity: Severity, path: Path, line: int, message: str) -> Finding:
    return Finding(rule=rule, severity=severity, file=path.name, line=line, message=message)
