"""promptfoo's assertions as ours. One whose meaning cannot be kept is named, and gives no verdict."""

import re
from collections.abc import Mapping
from typing import Any

from agent_audit.formats.promptfoo.templates import spell
from agent_audit.formats.source import build_checked, build_unsupported
from agent_audit.records.suite import Assertion
from agent_audit.text.phrases import shorten

_ON_FIVE_POINTS = re.compile(
    r"(?im)\b(?:score|rate|rating|scale)\b[^.\n]{0,20}\b1 ?(?:-|–|to) ?5\b|^ *5 [-–] "
)
_PHRASES = re.compile(r"(i?)contains(?:-(any|all))?")
_LISTED = re.compile(r'"((?:[^"\\]|\\.)*+)"(?=\s*+(?:,|\Z))|([^,\s](?:[^,]*[^,\s])?)')
_CHANGES_MEANING = ("transform", "contextTransform", "rubricPrompt")


def read_assertion(entry: Mapping[str, Any], value: Any) -> Assertion:
    """`value` is the entry's own, with its files and variables filled in."""
    kind = str(entry.get("type"))
    text = shorten(kind if value is None else f"{kind}: {value}", 200)
    if key := next((key for key in _CHANGES_MEANING if entry.get(key)), None):
        return build_unsupported(text, f"its {key} is not run. Remove it, or check this with promptfoo.")
    plain = kind.removeprefix("not-")
    if kind == "is-json" and isinstance(value, dict | None):
        return build_checked(text, kind="json_schema", value=value or {}, exact=True)
    if kind == "equals" and isinstance(value, dict | list):
        return build_checked(text, kind="json_schema", value={"const": value}, exact=True)
    if plain not in ("llm-rubric", "equals", "starts-with", "regex") and not _PHRASES.fullmatch(plain):
        return build_unsupported(text, f"the type {kind} is unsupported. Check it with promptfoo.")
    listed = plain.endswith(("-any", "-all"))
    if listed and isinstance(value, str):
        value = [found[2] or found[1].replace('\\"', '"') for found in _LISTED.finditer(value)]
    values = value if listed and isinstance(value, list) else [value]
    if not values or not all(type(one) in (str, int, float, bool) and str(one) for one in values):
        return build_unsupported(text, "its value is empty or is not text. Correct it.")
    words, negated = [spell(one) for one in values], kind != plain
    if plain == "llm-rubric":
        return _read_rubric(words[0], entry.get("threshold"), negated)
    return _read_text_check(text, plain, words, negated)


def _read_rubric(rubric: str, threshold: Any, negated: bool) -> Assertion:
    """promptfoo's grader passes or fails a rubric, so each becomes a statement that is true or false."""
    scaled = _ON_FIVE_POINTS.search(rubric) is not None
    rubric = " ".join(rubric.split())
    if threshold is None:
        bar = " (4 or 5 on its scale)" if scaled else ""
    elif type(threshold) in (int, float) and 0 <= threshold <= 1:
        bar = f" (at least {threshold:.0%} of full marks)"
    elif type(threshold) in (int, float) and scaled and threshold <= 5:
        bar = f" (at least {threshold:g} on its scale)"
    else:
        return build_unsupported(rubric, f"its threshold is {threshold!r}. Give a number from 0 to 1.")
    verb = "does not meet" if negated else "meets"
    return Assertion(text=f"The reply {verb} this standard{bar}: {rubric}")


def _read_text_check(text: str, kind: str, words: list[str], negated: bool) -> Assertion:
    phrases = _PHRASES.fullmatch(kind)
    check = "not_matches" if negated else "matches"
    if kind == "regex":
        return build_checked(text, kind=check, value=words[0], javascript=True)
    same_case = not (phrases and phrases[1])
    if phrases and not phrases[2]:
        check = "not_contains" if negated else "contains"
        return build_checked(text, kind=check, value=words[0], case_sensitive=same_case, exact=True)
    escaped = [re.escape(word) for word in words]
    patterns = {
        "equals": rf"\A{escaped[0]}\Z",
        "starts-with": rf"\A{escaped[0]}",
        "any": "|".join(escaped),
        "all": r"(?s)\A" + "".join(f"(?=.*?{word})" for word in escaped),
    }
    pattern = patterns[phrases[2] if phrases else kind]
    return build_checked(text, kind=check, value=pattern, case_sensitive=same_case, exact=True)
