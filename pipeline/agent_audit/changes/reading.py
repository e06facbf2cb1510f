"""Have the writer group a commit's edits into changes, and check its account in code."""

import re
from collections.abc import Iterator, Sequence

from agent_audit.changes.answers import Group
from agent_audit.changes.find import Difference, Edit
from agent_audit.changes.plan import Entry
from agent_audit.changes.unrun import may_be_wording
from agent_audit.changes.writer import ChangeWriter
from agent_audit.records.change import ChangeKind, ReadChange
from agent_audit.records.suite import Claim
from agent_audit.skill.locate import locate_claims
from agent_audit.skill.plain_changes import describe_plainly
from agent_audit.text.phrases import shorten

_WEIGHTS = ("high", "medium", "low")
_TITLE_CHARS = 200


async def read_part(
    writer: ChangeWriter, difference: Difference, items: Sequence[Entry], *, is_part: bool
) -> list[ReadChange]:
    """Each edit is in exactly one of the changes, and the weightiest come first. Raises `CallError`."""
    placed: list[tuple[Group, list[Entry]]] = []
    for again in (False, True):
        if items:
            found = _place_items((await writer.group(items, is_part=is_part or again)).changes, items)
            taken = {item for _, own in found for item in own}
            placed, items = placed + found, [item for item in items if item not in taken]
    # What the writer has passed over twice is not thereby harmless.
    placed += [(Group(edits="", **describe_plainly(item, same=False)), [item]) for item in items]
    placed.sort(key=lambda pair: _WEIGHTS.index(pair[0].weight))
    return [_check(group, [edit for item in own for edit in item.edits], difference) for group, own in placed]


def _place_items(groups: Sequence[Group], items: Sequence[Entry]) -> list[tuple[Group, list[Entry]]]:
    """An edit that is listed twice goes to the smaller change, since that is the more exact account of it."""
    listed = [list(dict.fromkeys(_read_numbers(group.edits, len(items)))) for group in groups]
    owners: dict[int, int] = {}
    for index in sorted(range(len(groups)), key=lambda n: (groups[n].kind == "wording", len(listed[n]))):
        owners = dict.fromkeys(listed[index], index) | owners
    kept = list(groups)
    for index, group in enumerate(groups):
        # If a loss is left with no edit of its own, it is still tried, as a risk of the change that has them.
        if listed[index] and index not in owners.values() and group.kind in ("altered", "removed"):
            owner = kept[owners[listed[index][0]]]
            kept[owners[listed[index][0]]] = owner.model_copy(update={"risk": owner.risk or group.was})
    own = [[items[n - 1] for n in numbers if owners[n] == index] for index, numbers in enumerate(listed)]
    return [(group, some) for group, some in zip(kept, own, strict=True) if some]


def _read_numbers(ranges: str, most: int) -> Iterator[int]:
    for first, last in re.findall(r"(\d{1,6})(?:\s*(?:[-–]|to|\.\.)\s*E?(\d{1,6}))?", ranges):
        yield from range(max(int(first), 1), min(int(last or first), most) + 1)


def _check(group: Group, edits: Sequence[Edit], difference: Difference) -> ReadChange:
    kind: ChangeKind = group.kind
    was, now, stated = group.was.strip(), group.now.strip(), None
    if kind == "wording" and not all(may_be_wording(edit, difference) for edit in edits):
        kind = "altered"
    if kind in ("removed", "moved"):
        file, stated = _find_words(group.still_stated, difference)
        if kind == "moved" and not stated:
            # The writer may not have been shown the new file whole, but code has found where the words went.
            went = (edit.new for edit in edits if edit.old and edit.new and edit.new.file != edit.old.file)
            file, stated = next(
                ((one.file, f"{one.file}:{one.line}") for one in went if one.file in difference.new.given),
                (None, None),
            )
        homes = {difference.new.main.path, *(edit.old.file for edit in edits if edit.old)}
        kind = "moved" if stated and file not in homes else "removed"
    # A writer that names no rule has not shown that there is none.
    if kind in ("altered", "removed", "moved") and not was:
        was = next((edit.was for edit in edits if edit.was), "")
    if kind == "added" and not now:
        now = next((edit.now for edit in edits if edit.now), "")
    return ReadChange(
        title=shorten(group.title, _TITLE_CHARS).rstrip(".") or f"Edits {edits[0].file}",
        kind=kind,
        edits=tuple(edit.key for edit in edits),
        was=was * (kind != "added"),
        now=now * (kind in ("added", "altered")),
        risk=group.risk.strip(),
        still_stated=stated,
    )


def _find_words(quote: str, difference: Difference) -> tuple[str | None, str | None]:
    """The file, and the file and line, in which the model is given these words today."""
    skill, words = difference.new, re.sub(r"\[\d+\] ", "", quote).strip()
    (found,) = locate_claims(skill, [Claim(id="", quote=words)]) if re.search(r"\w", words) else (None,)
    for place in found.places if found and not found.stale else ():
        if place.file in skill.given and (place.file != skill.main.path or place.line >= skill.body_line):
            return place.file, f"{place.file}:{place.line}"
    return None, None
