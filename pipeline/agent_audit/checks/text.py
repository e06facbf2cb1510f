"""Checks on words, patterns and lengths."""

import re
from collections.abc import Sequence
from functools import lru_cache

import regex

from agent_audit.checks.decision import Decision, decide_count
from agent_audit.checks.patterns import PATTERN_KINDS, REGEX_TIMEOUT_S, compile_pattern
from agent_audit.records.suite import Check
from agent_audit.text.as_seen import as_seen
from agent_audit.text.fences import blank_out_code
from agent_audit.text.phrases import loose_pattern, shorten, shorten_start
from agent_audit.text.words import split_words

_NAMES_CHARACTERS = re.compile(r"\\[uUxNpPr0]|\[:|\[\^? -~")


def check_text(check: Check, text: str) -> Decision:
    if check.kind == "word_count":
        return decide_count(check, len(split_words(as_seen(text))), "word")
    if check.kind == "line_count":
        return decide_count(check, sum(1 for line in as_seen(text).splitlines() if line.strip()), "line")
    if not _is_exact(check):
        text = as_seen(text)
    if isinstance(check.value, tuple):
        return _check_order(check, check.value, text)
    if check.kind == "heading":
        text = blank_out_code(text)
    pattern = _compile(check, str(check.value))
    if check.min is not None or check.max is not None:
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
    place = {"final": "last message", "paths": "paths written"}.get(check.source, check.source)
    return Decision(not wanted, f'{missing} "{check.value}" in the {place}')


def _is_exact(check: Check) -> bool:
    """A check on the characters themselves, such as a ban on curly quotes, must tell look-alikes apart."""
    if check.exact or check.javascript:
        return True
    value = "".join(check.value or "")
    if check.kind in PATTERN_KINDS:
        words = re.sub(r"\\.|\(\?\w+\)|\{[\d,]+\}", "", value)
        is_on_quotes = not any(map(str.isalnum, words)) and any(mark in words for mark in "\"'")
        return is_on_quotes or as_seen(value) != value or _NAMES_CHARACTERS.search(value) is not None
    if len(value) > 1 and any(map(str.isalnum, value)):
        return False
    # An emoji is the same with or without its variation selector.
    is_plain_mark = value.isascii() and not value.isalnum()
    return is_plain_mark or as_seen(value) in ("", "...") or as_seen(value) != value.replace("\ufe0f", "")


def _compile(check: Check, value: str) -> "regex.Pattern[str]":
    any_case = check.loose or not check.case_sensitive or "i" in check.flags
    if check.kind in PATTERN_KINDS:
        return compile_pattern(
            value, check.flags + "i" * (any_case and "i" not in check.flags), check.javascript
        )
    if _is_exact(check):
        return _compile_phrase(check.kind, value, check.loose and value.isascii(), regex.I * any_case)
    # With full case folding, STRASSE is straße.
    return _compile_phrase(check.kind, as_seen(value), check.loose, (regex.I | regex.FULLCASE) * any_case)


@lru_cache(maxsize=1024)
def _compile_phrase(kind: str, value: str, loose: bool, flags: int) -> "regex.Pattern[str]":
    phrase = loose_pattern(value) if loose else regex.escape(value)
    if kind == "starts_with":
        lead = r"""[\s*_`#>"“-]*?""" if loose else r"\s*"
        phrase = rf"\A{lead}{phrase}"
    elif kind == "ends_with":
        phrase += r"""[\s\p{P}\p{So}\p{Sk}\ufe0f]*\Z""" if loose else r"\s*\Z"
    elif kind == "heading":
        marked = rf"(?:> ?)*+(?:#{{1,6}}[ \t]|<h[1-6]\b).*?{phrase}"
        bold = rf"(?=(?:\*{{2,3}}[^*\n]++\*{{2,3}}|__[^_\n]++__):?[ \t]*$).*?{phrase}"
        underlined = rf"(?<=\A *|\n[ \t]*\n *)(?![-*+>|] )(?=.*\n {{0,3}}(?:=+|-{{2,}})[ \t]*$).*?{phrase}"
        phrase = rf"(?m)^ {{0,3}}(?:{marked}|{bold}|{underlined})"
    return regex.compile(phrase, flags)


def _check_order(check: Check, phrases: Sequence[str], text: str) -> Decision:
    position = 0
    for index, phrase in enumerate(phrases):
        match = _compile(check, phrase).search(text, position, timeout=REGEX_TIMEOUT_S)
        if match is None:
            return Decision(False, f'no "{phrase}"' + (f' after "{phrases[index - 1]}"' if index else ""))
        position = match.end()
    return Decision(True, "found in order: " + ", ".join(f'"{phrase}"' for phrase in phrases))
