"""Compile a check's regular expression, or refuse it before it can do harm."""

import math
import re
from functools import lru_cache

import regex

from agent_audit.checks.js_regex import translate
from agent_audit.limits import MAX_REGEX_REPEATS

REGEX_TIMEOUT_S = 1.0
PATTERN_KINDS = ("matches", "not_matches", "count")
_FLAGS = {"i": regex.IGNORECASE, "m": regex.MULTILINE, "s": regex.DOTALL, "x": regex.VERBOSE}


@lru_cache(maxsize=1024)
def compile_pattern(pattern: str, letters: str = "", javascript: bool = False) -> "regex.Pattern[str]":
    if javascript:
        return regex.compile(translate(pattern, letters), regex.IGNORECASE if "i" in letters else 0)
    # JSON and YAML turn a word boundary with a single backslash into a backspace, which no reply holds.
    pattern = pattern.replace("\b", r"\b")
    return regex.compile(pattern, sum(_FLAGS.get(letter, 0) for letter in set(letters)))


def find_pattern_problem(pattern: str, letters: str = "", javascript: bool = False) -> str | None:
    # The compiler unrolls counted repeats, and those on groups can multiply.
    counts = re.findall(r"([)}]?)\{(\d{1,12})", pattern)
    nested = math.prod(max(1, int(count)) for on_group, count in counts if on_group)
    plain = max((int(count) for on_group, count in counts if not on_group), default=1)
    if nested * max(1, plain) > MAX_REGEX_REPEATS:
        return f"repeats over the limit of {MAX_REGEX_REPEATS:,} times"
    try:
        compile_pattern(pattern, letters, javascript)
    except (regex.error, RecursionError, OverflowError, ValueError, KeyError) as error:
        return f"does not compile ({error})"
    return None
