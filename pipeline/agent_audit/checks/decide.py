"""Decide an assertion in code."""

import json
import re
import unicodedata
from collections.abc import Iterator, Sequence
from functools import lru_cache
from typing import Any

import regex

from agent_audit.checks.decision import Decision, decide_count, describe_range
from agent_audit.checks.files import check_files, doubt_unread, read_matching
from agent_audit.checks.patterns import REGEX_TIMEOUT_S, find_pattern_problem
from agent_audit.checks.tools import check_tools, spell_input
from agent_audit.records.suite import Check
from agent_audit.records.trial import Answer
from agent_audit.text.phrases import loose_pattern, shorten, shorten_start

__all__ = ["Decision", "describe_check", "find_flaw", "needs_tools", "run_check", "source_text"]

_FLAGS = {"i": regex.IGNORECASE, "m": regex.MULTILINE, "s": regex.DOTALL, "x": regex.VERBOSE}
_PATTERN_KINDS = ("matches", "not_matches", "count")


def run_check(check: Check, answer: Answer) -> Decision:
    try:
        if check.kind == "file_written":
            return check_files(check, answer)
        if check.kind in ("tool_used", "tool_order"):
            return check_tools(check, answer.tool_calls)
        if check.kind == "command":
            return Decision(None, "a command check needs the folder of an agent's trial")
        return doubt_unread(check, answer, _check_text(check, source_text(answer, check.source, check.path)))
    except TimeoutError:
        return Decision(None, f"the pattern ran for over {REGEX_TIMEOUT_S:g} s and was stopped. Simplify it.")
    except regex.error as error:
        return Decision(None, f"the pattern is not a valid regular expression: {error}")


def find_flaw(check: Check) -> str | None:
    """Say why the check can never be carried out, if so."""
    own = str(check.value) if check.kind in _PATTERN_KINDS else None
    for pattern in filter(None, (own, check.input_match)):
        if problem := find_pattern_problem(pattern, regex.VERBOSE if "x" in check.flags else 0):
            return f"its regular expression {problem}"
    if isinstance(check.value, dict):
        import jsonschema

        try:
            jsonschema.validators.validator_for(check.value).check_schema(check.value)
        except jsonschema.SchemaError as error:
            return f"not a valid JSON Schema: {error.message}"
    return None


def needs_tools(check: Check) -> bool:
    kinds = ("file_written", "tool_used", "tool_order", "command")
    return check.kind in kinds or check.source in ("files", "tools")


def source_text(answer: Answer, source: str, path: str | None = None) -> str:
    if source == "reply":
        return answer.output or ""
    if path is not None and source == "files":
        return read_matching(answer, path)
    files = [f"{name}\n{text or ''}" for name, text in answer.files.items()]
    tools = [f"{call.name} {spell_input(call.input)}" for call in answer.tool_calls]
    if source == "trace":
        results = [call.result for call in answer.tool_calls]
        return "\n".join([*answer.earlier, *tools, *results, *files, answer.output or ""])
    return "\n".join(files if source == "files" else tools)


def describe_check(check: Check) -> str:
    """The assertion that a phrase or length check makes, in words."""
    subject = {"reply": "The reply", "files": "A file written", "tools": "A tool call", "trace": "The trial"}
    if check.kind == "word_count":
        return f"The reply has {describe_range(check)} words"
    if isinstance(check.value, tuple):
        return f"{subject[check.source]} has, in order, " + ", ".join(f'"{part}"' for part in check.value)
    verb = {"not_contains": "does not contain"}.get(check.kind, check.kind.replace("_", " "))
    return f'{subject[check.source]} {verb} "{check.value}"'


def _compile(check: Check, value: str) -> "regex.Pattern[str]":
    return _compile_once(check.kind, value, check.flags, check.loose, check.case_sensitive)


@lru_cache(maxsize=1024)
def _compile_once(kind: str, value: str, letters: str, loose: bool, exact: bool) -> "regex.Pattern[str]":
    flags = 0 if exact and not loose else regex.IGNORECASE
    if kind in _PATTERN_KINDS:
        for letter in letters:
            flags |= _FLAGS.get(letter, 0)
        return regex.compile(value, flags)
    value = _as_seen(value)
    phrase = loose_pattern(value) if loose else regex.escape(value)
    if kind == "starts_with":
        lead = r"""[\s*_`#>"“-]*?""" if loose else r"\s*"
        phrase = rf"\A{lead}{phrase}"
    elif kind == "ends_with":
        phrase += r"""[\s\p{P}\p{So}\p{Sk}\ufe0f]*\Z""" if loose else r"\s*\Z"
    elif kind == "heading":
        phrase = rf"(?m)^ {{0,3}}(?:#{{1,6}}[ \t].*?{phrase}|\*\*[^\w\n]*{phrase}[^*\n]*\*\*:?[ \t]*$)"
    return regex.compile(phrase, flags)


def _as_seen(text: str) -> str:
    """Nobody can see a non-breaking space or a decomposed accent, so neither may fail a check."""
    return text if text.isascii() else unicodedata.normalize("NFC", text).replace("\u00a0", " ")


def _check_text(check: Check, text: str) -> Decision:
    if check.kind == "succeeds":
        return Decision(True, "the trial finished")
    if check.kind == "word_count":
        return decide_count(check, sum(1 for word in text.split() if re.search(r"\w", word)), "word")
    if check.kind == "line_count":
        return decide_count(check, sum(1 for line in text.splitlines() if line.strip()), "line")
    if isinstance(check.value, dict):
        return _check_json(check.value, text)
    if check.kind not in _PATTERN_KINDS:
        text = _as_seen(text)
    if isinstance(check.value, tuple):
        return _check_order(check, check.value, text)
    pattern = _compile(check, str(check.value))
    if check.kind == "count":
        return decide_count(check, len(pattern.findall(text, timeout=REGEX_TIMEOUT_S)), "occurrence")
    match = pattern.search(text, timeout=REGEX_TIMEOUT_S)
    wanted = not check.kind.startswith("not_")
    if match is not None:
        quote = match[0].strip()[:300]
        return Decision(wanted, f'found "{shorten(quote, 120)}"', quote or None)
    if check.kind == "starts_with":
        return Decision(False, f'starts with "{shorten(text, 70)}"')
    if check.kind == "ends_with":
        return Decision(False, f'ends with "{shorten_start(text, 70)}"')
    missing = {"heading": "no heading"}.get(check.kind, "nothing matches" if "match" in check.kind else "no")
    return Decision(not wanted, f'{missing} "{check.value}" in the {check.source}')


def _check_order(check: Check, phrases: Sequence[str], text: str) -> Decision:
    position = 0
    for index, phrase in enumerate(phrases):
        match = _compile(check, phrase).search(text, position, timeout=REGEX_TIMEOUT_S)
        if match is None:
            return Decision(False, f'no "{phrase}"' + (f' after "{phrases[index - 1]}"' if index else ""))
        position = match.end()
    return Decision(True, "found in order: " + ", ".join(f'"{phrase}"' for phrase in phrases))


def _check_json(schema: dict[str, Any], text: str) -> Decision:
    import jsonschema
    import referencing
    from referencing.exceptions import Unresolvable

    def match_in_time(validator: Any, pattern: str, value: object, _: object) -> Iterator[Exception]:
        if isinstance(value, str) and not regex.search(pattern, value, timeout=REGEX_TIMEOUT_S):
            yield jsonschema.ValidationError(f"{value!r} does not match {pattern!r}")

    fenced = re.fullmatch(r"(?s)\s*```\w*\n(.*)```\s*", text)
    try:
        value = json.loads(fenced[1] if fenced else text)
    except (ValueError, RecursionError) as error:
        return Decision(False, f"not JSON: {error}")
    extend: Any = jsonschema.validators.extend
    validator = extend(jsonschema.validators.validator_for(schema), {"pattern": match_in_time})
    try:
        # The registry is empty, so that a schema's references are never fetched.
        problem = next(validator(schema, registry=referencing.Registry()).iter_errors(value), None)
    except (Unresolvable, RecursionError) as error:
        return Decision(None, f"the schema has a reference that cannot be followed: {error}")
    if problem is None:
        return Decision(True, "JSON that fits the schema")
    return Decision(False, shorten(f"{problem.json_path}: {problem.message}", 200))
