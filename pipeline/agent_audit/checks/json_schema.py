"""Check that a text is JSON that fits a schema, with every pattern in the schema under a time limit."""

import json
import re
import time
from collections.abc import Callable, Iterator
from functools import partial
from typing import Any, NoReturn

import jsonschema
import referencing
from referencing.exceptions import Unresolvable

from agent_audit.checks.decision import Decision
from agent_audit.checks.json_keywords import KEYWORDS, build_formats
from agent_audit.checks.patterns import REGEX_TIMEOUT_S, compile_pattern, find_pattern_problem
from agent_audit.text.phrases import shorten, strip_invisible

_OPENING_FENCE = re.compile(r"(`{3,}+|~{3,}+)(?:[^\r\n`]*[\r\n]|(?i:json)?)")
_REFERENCES = ("$ref", "$dynamicRef", "$recursiveRef")
_HOLD_DATA = ("const", "enum", "default", "examples")
_HOLD_NAMED_SCHEMAS = (
    "properties",
    "patternProperties",
    "$defs",
    "definitions",
    "dependentSchemas",
    "dependencies",
)


def check_json(schema: dict[str, Any], text: str, *, exact: bool) -> Decision:
    """Unless `exact`, the JSON may stand in one code fence."""
    if not exact:
        text = _unfence(_trim(text))
    keys: set[str] = set()

    def note_keys(found: dict[str, Any]) -> dict[str, Any]:
        keys.update(found)
        return found

    try:
        value = json.loads(text, parse_constant=_refuse_constant, object_hook=note_keys)
    except (ValueError, RecursionError) as error:
        return Decision(False, f"not JSON: {error}")
    try:
        problem = next(_build_validator(schema, keys).iter_errors(value), None)
    except (Unresolvable, RecursionError) as error:
        return Decision(None, f"the schema has a reference that cannot be followed: {error}")
    except OverflowError:
        return Decision(None, "the JSON holds a number too large to check")
    if problem is None:
        return Decision(True, "JSON that fits the schema")
    message = re.sub(r"(?s)any of the regexes: .*", "any of the patterns", problem.message)
    return Decision(False, shorten(f"{problem.json_path}: {message}", 200))


def find_schema_flaw(schema: dict[str, Any]) -> str | None:
    patterns: list[str] = []

    def note_patterns(part: dict[str, Any]) -> dict[str, Any]:
        named = part.get("patternProperties")
        patterns.extend([part.get("pattern", ""), *(named if isinstance(named, dict) else ())])
        return part

    _rewrite(schema, note_patterns)
    for pattern in patterns:
        if isinstance(pattern, str) and (problem := find_pattern_problem(pattern)):
            return f"a pattern in its schema {problem}"
    try:
        validator: Any = jsonschema.validators.validator_for(schema)
        validator.check_schema(schema, format_checker=None)
    except jsonschema.SchemaError as error:
        return f"not a valid JSON Schema: {error.message}"
    return None


def _unfence(text: str) -> str:
    opening = _OPENING_FENCE.match(text)
    return _trim(text[opening.end() :].rstrip(text[0])) if opening and text.endswith(opening[1]) else text


def _trim(text: str) -> str:
    blank = {letter for letter in set(text) if letter.isspace() or not strip_invisible(letter)}
    return text.strip("".join(blank))


def _refuse_constant(name: str) -> NoReturn:
    raise ValueError(f"{name} is not a JSON value")


def _build_validator(schema: dict[str, Any], keys: set[str]) -> Any:
    deadline = time.process_time() + 2 * REGEX_TIMEOUT_S

    def watch_time() -> None:
        if time.process_time() > deadline:
            raise TimeoutError

    def follow_in_time(follow: Callable[..., Any], *arguments: Any) -> Any:
        # Choices that refer back to themselves take exponential time on nested data.
        watch_time()
        return follow(*arguments)

    def matches(pattern: str, text: str) -> bool:
        watch_time()
        return compile_pattern(pattern).search(text, timeout=REGEX_TIMEOUT_S) is not None

    def match_in_time(validator: Any, pattern: str, value: object, _: object) -> Iterator[Exception]:
        if isinstance(value, str) and not matches(pattern, value):
            yield jsonschema.ValidationError(f"{value!r} does not match {pattern!r}")

    def disarm(part: dict[str, Any]) -> dict[str, Any]:
        # Several keywords match `patternProperties` with no time limit, so each is given only the keys it matched.
        if isinstance(named := part.get("patternProperties"), dict):
            part["patternProperties"] = {
                rf"(?#{number})\A(?:{'|'.join(re.escape(k) for k in keys if matches(pattern, k)) or '(?!)'})\Z": inner
                for number, (pattern, inner) in enumerate(named.items())
            }
        # At a `$schema`, jsonschema would go back to a validator of its own.
        return {key: value for key, value in part.items() if key != "$schema"}

    extend: Any = jsonschema.validators.extend
    draft = jsonschema.validators.validator_for(schema)
    timed = {
        name: partial(follow_in_time, follow)
        for name, follow in draft.VALIDATORS.items()
        if name in _REFERENCES
    }
    validator = extend(draft, {"pattern": match_in_time, **timed, **KEYWORDS})
    # The registry is empty, so that a schema's references are never fetched.
    return validator(
        _rewrite(schema, disarm), registry=referencing.Registry(), format_checker=build_formats()
    )


def _rewrite(schema: Any, change: Callable[[dict[str, Any]], dict[str, Any]]) -> Any:
    """A copy of the schema, with `change` applied to it and to every schema inside it."""
    if isinstance(schema, list):
        return [_rewrite(part, change) for part in schema]
    if not isinstance(schema, dict):
        return schema
    copy = {}
    for key, value in schema.items():
        if key in _HOLD_NAMED_SCHEMAS and isinstance(value, dict):
            copy[key] = {name: _rewrite(part, change) for name, part in value.items()}
        else:
            copy[key] = value if key in _HOLD_DATA else _rewrite(value, change)
    return change(copy)
