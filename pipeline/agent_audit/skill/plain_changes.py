"""Group a commit's edits and match them to its message with no model. Only the small writer and the mock do so.

Each function returns what a capable writer would answer.
"""

import math
import re
from collections import Counter
from collections.abc import Callable, Mapping, Sequence
from difflib import SequenceMatcher
from pathlib import PurePosixPath
from typing import Any, Protocol

from agent_audit.skill.edit_facts import list_lost_facts
from agent_audit.text.phrases import count_of, has_phrase, is_negative, key_words, shorten

# Up to this many, edits are changes of their own. Past it, those of one section and kind are put together.
FEW_EDITS = 12
_LEAST_WORDS_RESTATED = 4
_RARE_WORDS_FOR_ONE = 8
# Any commit message may have these.
_OF_ANY_MESSAGE = key_words(
    """add added change changes clean cleanup delete drop edit everything expected fix ignore improve intended
    lost make meant minor never not nothing only pass refactor remove removed review rule say shorten simplify
    skill small tell test text tidy update word wording"""
)


class Words(Protocol):
    @property
    def was(self) -> str | None: ...
    @property
    def now(self) -> str | None: ...


class PlacedWords(Words, Protocol):
    @property
    def file(self) -> str: ...
    @property
    def part(self) -> str: ...
    @property
    def setting_was(self) -> str: ...
    @property
    def setting_now(self) -> str: ...


class Numbered(Words, Protocol):
    @property
    def first(self) -> PlacedWords: ...


def group_plainly(
    items: Sequence[Numbered], texts: Mapping[str, str], same: Callable[[int], bool]
) -> dict[str, Any]:
    """`same` says whether the old and new words of the item at an index mean the same."""
    whole, groups = (
        " ".join(" ".join(texts.values()).split()),
        dict[object, list[tuple[int, dict[str, Any]]]](),
    )
    for index, item in enumerate(items):
        edit, told = item.first, describe_plainly(item, same=bool(item.was and item.now) and same(index))
        words = (item.was or "").split()
        if told["kind"] == "removed" and len(words) >= _LEAST_WORDS_RESTATED and " ".join(words) in whole:
            told["still_stated"] = item.was
        place: object = index
        if not told["was"] and not told["now"]:
            place = None
        elif edit.part in ("file", "pointer"):
            place = (edit.file, edit.part)
        elif len(items) > FEW_EDITS and edit.part != "header":
            section = edit.file in texts and (edit.setting_was or edit.setting_now).partition(" > ")[0]
            place = (edit.file, section, told["kind"], "still_stated" in told)
        elif told["kind"] == "altered":
            place = told["title"]
        groups.setdefault(place, []).append((index + 1, told))
    return {"changes": [_join(group) for group in groups.values()]}


def _join(group: Sequence[tuple[int, dict[str, Any]]]) -> dict[str, Any]:
    told, others = group[0][1], sum(one["title"] != group[0][1]["title"] for _, one in group)
    title = told["title"] + f", with {count_of(others, 'more edit')}" * bool(others)
    return {
        **told,
        "title": title,
        "edits": ", ".join(str(number) for number, _ in group),
        "weight": "medium",
    }


def describe_plainly(item: Numbered, *, same: bool) -> dict[str, Any]:
    edit, was, now = item.first, item.was or "", item.now or ""
    kind = "added" if not was else "removed" if not now else "wording" if same else "altered"
    if was == now and is_negative(edit.setting_was) != is_negative(edit.setting_now):
        kind = "altered"
    title = _write_title(edit, was, now)
    if edit.part == "header" or (edit.part == "title" and is_negative(was) == is_negative(now)):
        return {"kind": "wording", "title": title, "was": "", "now": ""}
    if kind == "wording" and edit.part != "prose":
        kind = "altered"
    # Of additions that stand together, the first is the one that is tried.
    return {"kind": kind, "title": title, "was": was, "now": edit.now or ""}


def _write_title(edit: PlacedWords, was: str, now: str) -> str:
    if edit.part == "pointer":
        return f"{'Now points' if now else 'No longer points'} to {edit.file}"
    if edit.part == "file" and not (was and now):
        return f"{'Adds' if now else 'Removes'} {edit.file}"
    if not (was and now):
        return f'{"Adds" if now else "Removes"} "{shorten(was or now, 90)}"'
    if was == now:
        return f'Moves "{shorten(was, 60)}"' + f" under {shorten(edit.setting_now, 40)}" * bool(
            edit.setting_now
        )
    old, new = was.split(), now.split()
    steps = [step for step in SequenceMatcher(None, old, new).get_opcodes() if step[0] != "equal"]
    if not steps:
        return f"Changes the layout of code in {edit.file}"
    start, after = steps[0][1], len(old) - steps[-1][2]
    # One word on each side says what the changed ones are about.
    shown = (" ".join(words[max(start - 1, 0) : len(words) - after + 1]).rstrip(".") for words in (old, new))
    return 'Changes "{}" to "{}"'.format(*(shorten(words, 60) for words in shown))


def mention_plainly(
    intent: str, effects: Sequence[Sequence[PlacedWords]], texts: Mapping[str, str]
) -> dict[str, Any]:
    """An effect is mentioned if, for each of its edits, some line has its new figure or name, or its rare words."""
    lines, whole = [line.strip() for line in intent.splitlines() if line.strip()], "\n".join(texts.values())
    counts = Counter(stem for word in whole.split() for stem in key_words(word))
    mentions = []
    for number, edits in enumerate(effects, 1):
        found = [next(filter(_make_test(edit, counts), lines), None) for edit in edits]
        mentions.append({"n": number, "quote": found[0] or "", "describes_it": all(found)})
    return {"mentions": mentions}


def _make_test(edit: PlacedWords, counts: Counter[str]) -> Callable[[str], bool]:
    was, now = edit.was or "", edit.now or ""
    if edit.part in ("file", "pointer") and not (was and now and list_lost_facts(now, was)):
        return lambda line: has_phrase(line, PurePosixPath(edit.file).stem)
    if was and edit.part != "header" and (facts := list_lost_facts(now, was)):
        return lambda line: 2 * sum(has_phrase(line, fact) for fact in facts) > len(facts)
    own = Counter(stem for word in now.split() for stem in key_words(word))
    stems = key_words(f"{was} {now}") - _OF_ANY_MESSAGE
    rare = {stem for stem in stems if counts[stem] <= own[stem] and re.search(r"\d\d|\w{3}|[^\0-\x7f]", stem)}
    least = math.ceil(len(rare) / _RARE_WORDS_FOR_ONE) if rare else max(2, len(stems) // 2)
    return lambda line: len((rare or stems) & key_words(line)) >= min(least, 3)
