"""JSON, YAML and TOML files as plain values. Every error reads `file:line:column: cause. Remedy.`"""

import json
import math
import re
import tomllib
from pathlib import Path
from typing import Any

from agent_audit.errors import AuditError
from agent_audit.limits import MAX_FILE_BYTES, MAX_NESTING
from agent_audit.text.read import locate, read_text
from agent_audit.text.yaml_values import YamlError, parse_yaml

_TOO_DEEP = f"nested deeper than the limit of {MAX_NESTING}. Flatten it."
_FENCED = "a Markdown code fence around the data. Remove the ``` lines."
_ODD_SPACES = "\xa0\u2007\u202f\u200b\u3000\ufeff"
_SURROGATE = re.compile("[\ud800-\udfff]")
_SURROGATE_ESCAPE = re.compile(r"\\u[dD][89a-fA-F]")
_JSON_TOKEN = re.compile(r'("(?:[^"\\]++|\\.)*+")(\s*+:)?|[\[\]{}]|[-+.\w]++')
_DEEP_TOML_KEY = re.compile(
    rf"""(?m)^[ \t\[]*+(?:(?:[\w-]++|"[^"\n]*+"|'[^'\n]*+') *+\. *+){{{MAX_NESTING}}}"""
)
_MAX_NUMBER_CHARS = 400
_TRAILING_COMMA = "a trailing comma, which JSON does not allow. Remove it."
# What the text at a syntax error starts with, and the problem that this shows.
_NOT_JSON = {
    ("//", "/*", "#"): "a comment, which JSON does not allow. Remove it.",
    ("<<<<<<<", "=======", ">>>>>>>"): "a merge conflict marker. Finish the merge.",
    ("```",): _FENCED,
    ("'",): "a single quote. JSON strings need double quotes.",
    ("True", "False", "None"): "a Python word. JSON spells them true, false and null.",
}


def load_json_or_yaml(path: Path) -> Any:
    return load_json(path) if path.suffix.lower() == ".json" else load_yaml(path)


def load_json(path: Path, max_bytes: int = MAX_FILE_BYTES) -> Any:
    """Strict JSON that can be written back unchanged: no duplicate keys, NaN or half characters."""
    text = read_text(path, max_bytes)
    if not text.strip():
        raise AuditError(f"{path}:1:1: the file is empty. Put JSON in it, or delete it.")
    try:
        value = json.loads(
            text, object_pairs_hook=_build_object, parse_constant=_parse_finite, parse_float=_parse_finite
        )
    except json.JSONDecodeError as error:
        offset, problem = _explain_json(error)
        raise AuditError(f"{locate(path, text, offset)}: {problem}") from error
    except (ValueError, RecursionError) as error:
        raise AuditError(_find_json_flaw(path, text) or f"{path}:1:1: {_TOO_DEEP}") from error
    # The scan is slow, so it runs only if the value is too deep or the text escapes a surrogate.
    if (_is_too_deep(value) or _SURROGATE_ESCAPE.search(text)) and (flaw := _find_json_flaw(path, text)):
        raise AuditError(flaw)
    return value


def load_yaml(path: Path) -> Any:
    """One YAML document as JSON values; None for an empty file."""
    text = read_text(path)
    try:
        return parse_yaml(text)
    except YamlError as error:
        if text.startswith("```"):
            raise AuditError(f"{path}:1:1: {_FENCED}") from error
        # After a colon or in the indentation, such a space trips the parser on a later line.
        odd = re.search(rf"(?m)(?:^ *-?|^[ \w-]+:)([{_ODD_SPACES}])", text)
        if odd and text.count("\n", 0, odd.start()) < error.line:
            raise AuditError(f"{locate(path, text, odd.start(1))}: {_explain_typography(odd[1])}") from error
        raise AuditError(f"{path}:{error.line}:{error.column}: {error}") from error


def load_toml(path: Path) -> dict[str, Any]:
    text = read_text(path)
    # The parser's time and memory grow with the square of a dotted key's length.
    if key := _DEEP_TOML_KEY.search(text):
        raise AuditError(f"{locate(path, text, key.start())}: {_TOO_DEEP}")
    try:
        value = tomllib.loads(text)
    except tomllib.TOMLDecodeError as error:
        offset, problem = _explain_toml(str(error), text)
        raise AuditError(f"{locate(path, text, offset)}: {problem}") from error
    except RecursionError as error:
        raise AuditError(f"{path}:1:1: {_TOO_DEEP}") from error
    except ValueError as error:
        raise AuditError(f"{path}:1:1: a number is too long. Put quotes around it.") from error
    if _is_too_deep(value):
        raise AuditError(f"{path}:1:1: {_TOO_DEEP}")
    return value


def _build_object(pairs: list[tuple[str, Any]]) -> dict[str, Any]:
    built = dict(pairs)
    if len(built) < len(pairs):
        raise ValueError("duplicate key")
    return built


def _parse_finite(text: str) -> float:
    if not math.isfinite(number := float(text)):
        raise ValueError("not finite")
    return number


def _is_too_deep(value: Any) -> bool:
    level = [value] if isinstance(value, dict | list) else []
    for _ in range(MAX_NESTING):
        level = [
            child
            for parent in level
            for child in (parent.values() if isinstance(parent, dict) else parent)
            if isinstance(child, dict | list)
        ]
    return bool(level)


def _find_json_flaw(path: Path, text: str) -> str | None:
    """The first thing that Python's parser accepts, or rejects without a position, and we do not."""
    open_keys: list[set[str]] = []
    for token in _JSON_TOKEN.finditer(text):
        word, problem = token[0], None
        if word in ("[", "{"):
            open_keys.append(set())
            problem = _TOO_DEEP if len(open_keys) > MAX_NESTING else None
        elif word in ("]", "}"):
            open_keys.pop()
        elif token[1]:
            string = json.loads(token[1])
            if _SURROGATE.search(string):
                problem = "this string holds half of a character (a lone surrogate). Remove its \\u escape."
            elif token[2] and string in open_keys[-1]:
                problem = f"duplicate key {string!r}, so one value would be lost. Keep one of the two."
            elif token[2]:
                open_keys[-1].add(string)
        elif word not in ("true", "false", "null") and not _is_usable_number(word):
            problem = f"{word[:20]} is not a number that JSON can hold. Use a finite number or null."
        if problem:
            return f"{locate(path, text, token.start())}: {problem}"
    return None


def _is_usable_number(word: str) -> bool:
    try:
        return len(word) <= _MAX_NUMBER_CHARS and math.isfinite(float(word))
    except ValueError:
        return False


def _explain_json(error: json.JSONDecodeError) -> tuple[int, str]:
    text, at = error.doc, error.pos
    rest, before = text[at : at + 12], text[:at].rstrip()
    if rest.startswith(("]", "}")) and before.endswith(","):
        return len(before) - 1, _TRAILING_COMMA
    if "trailing comma" in error.msg:
        return at, _TRAILING_COMMA
    for starts, explanation in _NOT_JSON.items():
        if rest.startswith(starts):
            return at, explanation
    if problem := _explain_typography(rest[:1]):
        return at, problem
    if error.msg.startswith("Unterminated") or (
        error.msg.startswith("Invalid control") and not text[at:].strip()
    ):
        return at, 'this string is never closed. Add the closing ", or restore the end of the file.'
    if error.msg.startswith("Invalid control"):
        return at, 'a line break or tab inside a string. Add the closing ", or write it as \\n or \\t.'
    if error.msg.startswith("Invalid \\"):
        return at, "a backslash that starts no JSON escape. Write \\\\ for a backslash."
    if error.msg == "Extra data":
        return at, "more text after the JSON value. Remove it, or put the values in one [list]."
    if not rest.strip():
        return at, "the JSON stops early. Close its brackets, or restore the end of the file."
    return at, f"not valid JSON ({error.msg.lower()}). Check the commas, quotes and brackets here."


def _explain_toml(message: str, text: str) -> tuple[int, str]:
    at = len(text)
    if place := re.search(r"\(at line (\d+), column (\d+)\)$", message):
        above = text.split("\n")[: int(place[1]) - 1]
        at = sum(len(line) + 1 for line in above) + int(place[2]) - 1
    cause = message.rpartition(" (at ")[0] or message
    if text.startswith("```", at):
        return at, _FENCED
    if cause.startswith("Cannot overwrite"):
        return at, "a duplicate key. Keep one of the two."
    if "\\" in cause or "hex value" in cause:
        return at, f"not valid TOML ({cause}). Close the string, and write \\\\ for a backslash."
    general = f'not valid TOML ({cause}). Write each entry as key = "value".'
    return at, _explain_typography(text[at : at + 1]) or general


def _explain_typography(character: str) -> str | None:
    if character and character in "“”„‘’":
        return 'a curly (smart) quote. Replace it with a straight " and turn off smart quotes.'
    if character and character in _ODD_SPACES:
        return f"a non-breaking or invisible space (U+{ord(character):04X}). Replace it with a plain space."
    return None


def load_json_lines(path: Path) -> list[Any]:
    values = []
    for number, line in enumerate(read_text(path).split("\n"), 1):
        try:
            values += [json.loads(line)] if line.strip() else []
        except (ValueError, RecursionError) as error:
            raise AuditError(f"{path}:{number}: not JSON. Write one whole object on each line.") from error
    return values
