"""The work of reviewing a commit, as far as it is known before any call. The estimate prices this."""

import math
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from itertools import groupby

from agent_audit.changes.find import Difference, Edit
from agent_audit.records.call import Profile
from agent_audit.skill.excerpt import BYTES_PER_TOKEN
from agent_audit.text.phrases import shorten

MOST_CALLS = 150
# What is left for the changes however large the suite is.
LEAST_CALLS = 60
# The most that goes on more trials of the stored cases.
WATCHING_CALLS = 40
# For a judge or a writer that has to be asked again.
SPARE_CALLS = 6
# What one test takes of the writer: a situation, and a case.
WRITER_CALLS = 2
# The keys of the frontmatter that say when a skill is loaded.
LOADING_KEYS = frozenset(["name", "description", "when_to_use", "paths", "disable-model-invocation"])
MOST_QUERIES = 16
TRIGGER_CALLS = 2 * MOST_QUERIES + 1
_SHARE_OF_CONTEXT = 0.3
_MOST_BYTES_IN_A_PART = 200_000
_MOST_ITEMS_IN_A_PART = 800
_ITEM_BYTES = 40
# The writer has the new version in full, so a glimpse of what was added is enough.
_ADDED_CHARS = 600
_FOR_PEOPLE = (".md", ".txt")


@dataclass(frozen=True)
class Entry:
    """What the writer is shown under one number: an edit, or some additions that stand together."""

    edits: tuple[Edit, ...]
    was: str | None
    now: str | None

    @property
    def first(self) -> Edit:
        return self.edits[0]

    @property
    def size(self) -> int:
        return len(f"{self.was or ''}{self.now or ''}".encode()) + _ITEM_BYTES


@dataclass(frozen=True)
class ReviewPlan:
    """Each of the `parts` is read in one call. `allowance` is the calls for tests, or None for no limit."""

    difference: Difference
    parts: Sequence[Sequence[Entry]]
    allowance: int | None

    @property
    def changes_loading(self) -> bool:
        return any(item.first.header_key in LOADING_KEYS for part in self.parts for item in part)

    @property
    def likely_changes(self) -> int:
        """A few edits are usually a change each. Past those, about five make one."""
        items = sum(map(len, self.parts))
        return min(items, 2) + math.ceil(max(items - 2, 0) / 5)


def list_open_edits(difference: Difference) -> list[Edit]:
    return [edit for edit in difference.edits if edit.key not in difference.accepted]


def is_out_of_reach(edit: Edit, difference: Difference) -> bool:
    """True if neither version points to the file, and no script of theirs could load it."""
    return not any(
        place.file in skill.given
        or (len(skill.installed) > len(skill.given) and not place.file.endswith(_FOR_PEOPLE))
        for place, skill in ((edit.old, difference.old), (edit.new, difference.new))
        if place
    )


def list_edits_to_read(difference: Difference) -> list[Edit]:
    """Those that code alone cannot show to be harmless."""
    return [
        edit
        for edit in list_open_edits(difference)
        if not (edit.trivial or is_out_of_reach(edit, difference))
    ]


def cut_into_parts(edits: Sequence[Edit], difference: Difference, writer: Profile) -> list[list[Entry]]:
    """As few as will each fit in one call."""
    most = min(writer.context_tokens * _SHARE_OF_CONTEXT * BYTES_PER_TOKEN, _MOST_BYTES_IN_A_PART)
    parts, size = list[list[Entry]](), math.inf
    for item in _list_items(edits, difference):
        if size + item.size > most or len(parts[-1]) == _MOST_ITEMS_IN_A_PART:
            parts.append([])
            size = 0
        parts[-1].append(item)
        size += item.size
    return parts


def _list_items(edits: Sequence[Edit], difference: Difference) -> Iterator[Entry]:
    def place(edit: Edit) -> object:
        if edit.kind != "added" or edit.part == "header":
            return edit
        return edit.file, edit.file in difference.old.given and edit.setting_now.partition(" > ")[0]

    for _, together in groupby(edits, place):
        first, *rest = some = tuple(together)
        now = shorten(" ".join(edit.now or "" for edit in some), _ADDED_CHARS) if rest else first.now
        yield Entry(some, first.was, now)
