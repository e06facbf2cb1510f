"""Tell whether data that no reader takes may hold tests, so that it is counted and not passed over."""

import re
from collections.abc import Collection, Iterator, Mapping
from functools import lru_cache
from typing import Any, Literal

from agent_audit.records.not_run import NotRun
from agent_audit.text.phrases import find_nearest

OR_A_NOTE = "or start its name with _ if it checks nothing."
PROMPT_KEYS = ("prompt", "query", "question", "input")
EXPECTED_KEYS = ("expected_output", "expected", "ground_truth", "expected_outcome")
ASSERTION_KEYS = (
    "expectations",
    "assertions",
    "scorers",
    "expected_behavior",
    "expected_behaviors",
    "rubric",
    "success_criteria",
    "checks",
    "assert",
)
LITERAL_KEYS = {
    **dict.fromkeys(("must_contain", "must_include", "should_contain", "expected_contains"), "contains"),
    **dict.fromkeys(("must_not_contain", "must_not_include", "should_not_contain"), "not_contains"),
    **{kind: kind for kind in ("contains", "not_contains", "regex")},
}
CHECK_KEYS = (*ASSERTION_KEYS, *LITERAL_KEYS, "must_not")

_SOUNDS_LIKE_CHECKS = re.compile(r"(?i)assert|expect|grader|criteri|rubric|scor|check|must|forbid|should")
_BAN = re.compile(
    r"(?:^|_)(?:not?|never|dont|doesnt|negat[a-z]*|inver[st][a-z]*|absen[a-z]*|avoid[a-z]*|forbid[a-z]*|anti"
    r"|ban(?:s|ned)?|prohibit[a-z]*|disallow[a-z]*|deny|exclu[a-z]*|lacks?|without|unwanted|unexpected|omits?"
    r"|penalt[a-z]+|red_flags?|fails?_(?:if|when|on)|(?:must|should|does)no?t[a-z]*|not(?:contain|match|includ)[a-z]*)(?:_|$)"
)
# These are about which skill gets loaded, which `agent-audit triggers` tests.
_ON_TRIGGERS = re.compile(r"(?i).*(?:trigger.*|skills?)")


def says_what_is_right(item: Mapping[str, Any]) -> bool:
    return any(item.get(key) for key in (*CHECK_KEYS, *EXPECTED_KEYS))


def holds_checks(data: Any) -> bool:
    """True if any object in it, however deep, says what is right."""
    waiting = [data]
    while waiting:
        if isinstance(value := waiting.pop(), dict):
            if says_what_is_right(value):
                return True
            waiting += value.values()
        elif isinstance(value, list):
            waiting += value
    return False


def to_snake_case(name: str) -> str:
    return re.sub(r"(?<=[a-z])(?=[A-Z])|[ -]+", "_", name.strip()).lower()


def sounds_like_a_ban(name: str) -> bool:
    words = re.sub(r"\W", "_", re.sub("['’]", "", to_snake_case(name)))
    return name.startswith("!") or _BAN.search(words) is not None


def is_note(key: object) -> bool:
    """The author's way to say that a key is for people."""
    return str(key).startswith(("_", "$"))


def find_stray_checks(item: Mapping[str, Any], read: Collection[str]) -> Iterator[str]:
    """The keys, besides those that are `read`, whose name or content says that they check something."""
    for key, value in item.items():
        may_check = value and isinstance(value, list | dict | str) and key not in read and not is_note(key)
        if (
            may_check
            and not _ON_TRIGGERS.fullmatch(str(key))
            and (_is_named_so(str(key)) or holds_checks(value))
        ):
            yield key


def name_stray_key(what: str, key: str, value: Any, home: str) -> NotRun:
    """It counts as the cases that it lists, or else as one assertion."""
    entries = value if isinstance(value, list) else ()
    cases = sum(isinstance(one, dict) and any(map(one.get, PROMPT_KEYS)) for one in entries)
    reason = f'the key "{key}" is not read. Move what it holds into "{home}", {OR_A_NOTE}'
    unit: Literal["case", "assertion"] = "case" if cases else "assertion"
    return NotRun(kind="unreadable", what=what, reason=reason, unit=unit, count=cases or 1)


@lru_cache(maxsize=256)
def _is_named_so(key: str) -> bool:
    return (
        key in CHECK_KEYS
        or sounds_like_a_ban(key)
        or bool(_SOUNDS_LIKE_CHECKS.search(key) or find_nearest(key, CHECK_KEYS))
    )
