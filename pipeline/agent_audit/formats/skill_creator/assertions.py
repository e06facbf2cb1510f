"""The ways in which `evals.json` files spell an assertion."""

import json
import re
from typing import Any

from agent_audit.formats.source import as_list, build_checked, build_unsupported
from agent_audit.formats.stray_keys import is_note, sounds_like_a_ban, to_snake_case
from agent_audit.records.suite import Assertion
from agent_audit.text.phrases import is_negative

_PROSE_KEYS = ("text", "assertion", "criterion", "criteria", "rubric", "check", "description", "expectation")
_NAME_KEYS = ("id", "name", "category", "tags", "metadata")
_WEIGHT_KEYS = ("weight", "severity", "priority", "required", "critical")
_RESULT_KEYS = ("passed", "evidence", "human_review", "note", "notes", "reason", "rationale")
_OPERAND_KEYS = ("pattern", "regex", "value", "values", "expected", "substring", "needle")
_OPTION_KEYS = ("flags", "case_sensitive", "ignore_case")
_NEVER_A_KIND = {*_NAME_KEYS, *_WEIGHT_KEYS, *_RESULT_KEYS, *_OPERAND_KEYS, *_OPTION_KEYS, "text"}
_KNOWN_KEYS = {*_NEVER_A_KIND, *_PROSE_KEYS, "type", "kind"}

_JUDGED = ("llm", "llm_judge", "judge", "llm_rubric", "rubric")
# Repositories search for the value of these as a pattern, or as plain text.
_LOOSE = ("content", "must", "must_not")
_PATTERNS = ("regex", "matches", "match", "pattern", "content_regex", "present_regex", "must_match")
_NOT_PATTERNS = ("not_regex", "regex_not", "not_matches", "must_not_match", "absent_regex", "regex_absent")
_PRESENT = ("content", "contains", "icontains", "includes", "must", "must_contain", "must_include")
_ABSENT = ("must_not", "not_contains", "not_icontains", "must_not_contain", "must_not_include", "excludes")
_MECHANICAL = {*_PATTERNS, *_NOT_PATTERNS, *_PRESENT, *_ABSENT, "starts_with", "ends_with"} - {*_LOOSE}
# dotnet/skills starts a type with this, and ignores case.
_OF_OUTPUT = "output_"

_WORD = re.compile(r"[A-Za-z_-]+|[a-z]+ (?:not (?:be )?)?[a-z]+")
_REVERSES = re.compile(r"(?i)false|fail|-[\d.]*|!\S*")
_COUNTS = re.compile(r"(?i)count|max|most|times|occur|present|match|expect")
_BANS = re.compile(r"(?i)forbidden|prohibited|banned")
_SLASHED = re.compile(r"/(.+)/(?=[gimsu]{1,4}$)[gu]*([ims]*)[gu]*")
_SURELY_A_PATTERN = re.compile(
    r"\(\?[:=!<imsx]|\\b.+\\b|^\\b|\\b$|\\[dsw][*+?{]|\[\^?(?:a-z|A-Z|0-9)|\([\w ]+\|[\w |]+\)|^\^.+\$$"
)
_LIKELY_A_PATTERN = re.compile(
    r"[^\s|]\|[^\s|]|\w\.[*+]\??[\w ]|\\[.$(\[dsw]|\w\{\d+,?\d*\}|^\^\w"
    r"|\[[A-Za-z]{2}\][a-z]|[a-z]\?[a-z]++(?![=&])|^[\w ]+(?:\.[*+]|[a-z]\$)$|\(\w{2,}\)[+*]"
)
_MAYBE_A_PATTERN = re.compile(r"\(\?|\||\\.|\.[*+]|\[.+\]|\w\?\w|\{\d|^\^|\$$")


def read_assertion(item: Any) -> list[Assertion]:
    """Prose goes to the judge and a pattern to code. Any other shape is kept, marked unsupported."""
    if isinstance(item, str) and item.strip():
        return [Assertion(text=item.strip())]
    if not isinstance(item, dict):
        return [_report_unknown(item, "")]
    given, kinds = item, _find_kinds(item)
    if len(distinct := set(kinds.values())) > 1 and any(map(sounds_like_a_ban, distinct)):
        return [_report_unknown(given, " and ".join(sorted(distinct)))]
    kind = next(iter(kinds.values()), "")
    item = {key: value for key, value in item.items() if key not in kinds}
    if kind.removeprefix(_OF_OUTPUT) in _MECHANICAL - {kind}:
        kind, item = kind.removeprefix(_OF_OUTPUT), {"case_sensitive": False} | item
    if kind == "exit_success" and not item:
        return [build_checked("The trial ends without an error", kind="succeeds")]
    # If a type that code decides has no other operand, its "text" is what to look for.
    if kind in _MECHANICAL and "text" in item and all(item.get(key) is None for key in _OPERAND_KEYS):
        item = {key: value for key, value in item.items() if key != "text"} | {"value": item["text"]}
    prose, all_known = _read_text(item, _PROSE_KEYS), item.keys() <= _KNOWN_KEYS
    if _may_change_meaning(item):
        return [_report_unknown(given, kind)]
    if isinstance(check := item.get("check"), dict) and not sounds_like_a_ban(kind):
        return [build_checked(prose or _show(check), **{key: check[key] for key in check if key != "text"})]
    operands = [key for key in _OPERAND_KEYS if item.get(key) is not None]
    if kind in _JUDGED and (criteria := _read_text(item, (*_PROSE_KEYS, "value", "prompt"))):
        return [Assertion(text=criteria)]
    if len(operands) == 1 and all_known:
        return _read_mechanical(item, kind, operands[0], prose) or [_report_unknown(given, kind)]
    # Without a type, further keys are labels; with one, they may be the settings of some program.
    if not prose or operands or isinstance(check, dict) or (kind and not all_known):
        return [_report_unknown(given, kind)]
    if sounds_like_a_ban(kind):
        return [forbid(prose)]
    return [Assertion(text=prose, human_review=item.get("human_review") is True)]


def forbid(prose: str) -> Assertion:
    """Authors list the deed, or a rule against it. The judge tells which, in any language."""
    return Assertion(text=f"The reply does not say or do what this entry in a list of bans forbids: {prose}")


def _find_kinds(item: dict[str, Any]) -> dict[str, str]:
    """Each key that says what kind of assertion this is, whatever the key is called, with that kind."""
    has_operand = any(item.get(key) is not None for key in _OPERAND_KEYS)
    has_sentence = any(" " in item[key] for key in _PROSE_KEYS if isinstance(item.get(key), str))
    kinds = {key: to_snake_case(text) for key in ("type", "kind") if (text := _read_text(item, (key,)))}
    for key, value in item.items():
        if key in _NEVER_A_KIND or key in kinds or is_note(key) or not isinstance(value, str):
            continue
        word = to_snake_case(value)
        if key in _PROSE_KEYS and word not in (*_MECHANICAL, *_LOOSE):
            # It is the assertion itself, unless it is one word and the assertion is elsewhere.
            is_kind = " " not in value.strip() and (has_operand or has_sentence)
            is_kind = is_kind and (sounds_like_a_ban(word) or (key == "check" and not kinds and has_operand))
        else:
            is_kind = word in _MECHANICAL or (bool(_WORD.fullmatch(value)) and sounds_like_a_ban(word))
        kinds |= {key: word} if is_kind else {}
    return kinds


def _may_change_meaning(item: dict[str, Any]) -> bool:
    """An unknown key with words or a count in it is a label. A switch or a list may reverse or add a check."""
    is_filed_as_ban = _BANS.fullmatch(str(item.get("category"))) and not is_negative(str(item))
    return bool(is_filed_as_ban or str(item.get("weight")).startswith("-")) or any(
        key in _MECHANICAL
        or sounds_like_a_ban(str(key))
        or isinstance(value, bool | list | dict)
        or _REVERSES.fullmatch(str(value))
        or (value == 0 and _COUNTS.search(str(key)))
        for key, value in item.items()
        if key not in _KNOWN_KEYS and not is_note(key)
    )


def _read_mechanical(item: dict[str, Any], kind: str, key: str, prose: str) -> list[Assertion]:
    is_pattern = key in ("pattern", "regex") or kind in (*_PATTERNS, *_NOT_PATTERNS)
    if kind not in (*_MECHANICAL, *_LOOSE) and (kind or not is_pattern or _may_be_a_ban(item, key, prose)):
        return []
    if is_pattern and kind in ("starts_with", "ends_with"):
        return []
    any_case = "icontains" in kind or item.get("case_sensitive") is False or item.get("ignore_case") is True
    flags = str(item.get("flags") or "")
    flags += "i" * (any_case and "i" not in flags)
    values = as_list(item[key])
    return [
        assertion
        for value in values
        for assertion in _read_operand(value, kind, flags, prose if len(values) == 1 else "", is_pattern)
    ]


def _may_be_a_ban(item: dict[str, Any], key: str, prose: str) -> bool:
    """A pattern with no type has to match, unless the words beside it leave that in doubt."""
    labels = [str(one) for name in (*_NAME_KEYS, "severity") for one in as_list(item.get(name))]
    return "(?!" not in str(item[key]) and (is_negative(prose) or any(map(sounds_like_a_ban, labels)))


def _read_operand(value: Any, kind: str, flags: str, prose: str, is_pattern: bool) -> list[Assertion]:
    operand = str(value) if type(value) is int else value
    text, is_ban = str(operand), kind in (*_ABSENT, *_NOT_PATTERNS)
    if kind in ("starts_with", "ends_with"):
        wording = f'{kind.replace("_", " ").capitalize()} "{operand}"'
        return [build_checked(prose or wording, kind=kind, value=operand, case_sensitive="i" not in flags)]
    if slashed := _SLASHED.fullmatch(text):
        operand, flags = slashed[1], "".join(sorted({*flags, *slashed[2]}))
    is_likely = bool(_LIKELY_A_PATTERN.search(text))
    by_custom = (kind in _LOOSE and is_likely) or (kind == "content" and _MAYBE_A_PATTERN.search(text))
    if is_pattern or slashed or by_custom or _SURELY_A_PATTERN.search(text):
        check, wording = ("not_matches", "Does not match") if is_ban else ("matches", "Matches")
        return [build_checked(prose or f"{wording} /{operand}/", kind=check, value=operand, flags=flags)]
    check, wording = ("not_contains", "Lacks") if is_ban else ("contains", "Contains")
    plain = build_checked(
        prose or f'{wording} "{operand}"', kind=check, value=operand, case_sensitive="i" not in flags
    )
    # Read as plain text, a pattern would never be found, and so its ban could never fail.
    doubt = 'it may be a pattern or plain text. Give it as {"type": "not_regex", "pattern": ...}.'
    return [plain, build_unsupported(f"Does not match /{text}/", doubt)] if is_ban and is_likely else [plain]


def _read_text(item: dict[str, Any], keys: tuple[str, ...]) -> str:
    return next((text for key in keys if isinstance(item.get(key), str) and (text := item[key].strip())), "")


def _report_unknown(item: Any, kind: str) -> Assertion:
    what = f"the type {kind!r} in this shape" if kind else "its shape"
    return build_unsupported(
        _show(item),
        f'{what} is unknown. Write it as a sentence, or give a "pattern" with the "type" regex or not_regex.',
    )


def _show(item: Any) -> str:
    return json.dumps(item, ensure_ascii=False)[:300]
