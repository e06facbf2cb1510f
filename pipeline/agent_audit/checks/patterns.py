"""Refuse a regular expression before it can do harm."""

import math
import re

import regex

from agent_audit.limits import MAX_REGEX_REPEATS

REGEX_TIMEOUT_S = 1.0


def find_pattern_problem(pattern: str, flags: int = 0) -> str | None:
    # The compiler unrolls counted repeats, and those on groups can multiply.
    counts = re.findall(r"([)}]?)\{(\d{1,12})", pattern)
    nested = math.prod(max(1, int(count)) for on_group, count in counts if on_group)
    plain = max((int(count) for on_group, count in counts if not on_group), default=1)
    if nested * max(1, plain) > MAX_REGEX_REPEATS:
        return f"repeats over the limit of {MAX_REGEX_REPEATS:,} times"
    try:
        regex.compile(pattern, flags)
    except (regex.error, RecursionError, OverflowError, ValueError, KeyError) as error:
        return f"does not compile ({error})"
    return None
