"""Find the edits in files of prose, statement by statement, and undo them."""

import re
from collections import Counter, defaultdict
from collections.abc import Callable, Collection, Hashable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from itertools import zip_longest
from typing import Any, get_args

from agent_audit.changes.edit import Edit, Part
from agent_audit.changes.hunks import (
    MOST_SHOWN_CHARS,
    Hunk,
    bound,
    find_common,
    find_hunks,
    quote_both,
    quote_hunk,
    undo_hunks,
)
from agent_audit.changes.pieces import Piece
from agent_audit.records.edit import EditKind
from agent_audit.records.record import digest
from agent_audit.records.result import Place
from agent_audit.text.likeness import LIKENESS_ELSEWHERE, LIKENESS_IN_PLACE, Likeness

Row = tuple[Piece | None, Piece | None]

_CLOSE_REWORDING = 0.7
_RULE_LINE = re.compile(r"(?:\s*+[-=_*]){3,}+|[\s|:]*+-[-\s|:]*+")
# Pieces are lined up by each of these in turn, within what the ones before have left. The setting comes first,
# so that a rule which crosses a heading is seen to move, and not the heading.
_LIKE: Sequence[Callable[[Piece], Hashable]] = (
    lambda piece: (piece.setting, piece.key),
    lambda piece: piece.key,
    lambda piece: "code" if piece.exact.startswith(("```", "~~~")) else piece,
)


@dataclass(frozen=True)
class Reversal:
    """How an edit is undone: a piece comes back and one goes out, or else one hunk of the two is exchanged."""

    back: Piece | None
    out: Piece | None
    hunk: Hunk | None = None


def align(old: Sequence[Piece], new: Sequence[Piece], level: int = 0) -> Iterator[Row]:
    """Each piece beside the one that stands in its place in the other version, if any does."""
    if level == len(_LIKE) or not old or not new:
        yield from zip_longest(old, new)
        return
    old_end = new_end = 0
    for one, other, length in find_common(*([_LIKE[level](piece) for piece in side] for side in (old, new))):
        yield from align(old[old_end:one], new[new_end:other], level + 1)
        old_end, new_end = one + length, other + length
        yield from zip(old[one:old_end], new[other:new_end], strict=True)


def find_prose_edits(
    files: Mapping[str, Sequence[Row]], headers: tuple[Mapping[str, Any], Mapping[str, Any]]
) -> dict[Edit, Reversal]:
    """`files` holds the rows of each file, by today's path. `headers` are the old and new frontmatter."""
    stayed: dict[Piece, Piece] = {}
    gone: dict[Piece, tuple[int, Piece | None]] = {}
    come: dict[Piece, None] = {}
    for rows in files.values():
        line = 0
        for was, now in rows:
            if was and now and was.key == now.key:
                stayed[was] = now
            if was and was not in stayed:
                gone[was] = now.place.line if now else line + ("\n" in was.gap or not line), now
            if now and was not in stayed:
                come[now] = None
            line = now.place.end_line if now else line
    olds = {was: path for path, rows in files.items() for was, _ in rows if was}
    pairs = _match(gone, list(come), Likeness([was.key for was in olds] if gone and come else []))
    namer = _Namer(olds, stayed | pairs, headers)
    for rows in files.values():
        follows_stayer = False
        for was, now in rows:
            if was and now and was in stayed:
                namer.compare_in_place(was, now, follows_stayer=follows_stayer)
            follows_stayer = was in stayed
    for was, (line, beside) in gone.items():
        if (now := pairs.get(was)) is None:
            namer.add("removed", was, None, line=line)
            continue
        del come[now]
        if now is beside:
            namer.add_change(was, now)
        else:
            namer.add_move(was, now)
    for now in come:
        namer.add("added", None, now)
    return namer.edits


def _match(
    gone: dict[Piece, tuple[int, Piece | None]], come: Sequence[Piece], likeness: Likeness
) -> dict[Piece, Piece]:
    """A close rewording in place comes first, so that a copy of the old words elsewhere is not taken for a move."""
    old_keys, pairs, free = {piece.key for piece in gone}, dict[Piece, Piece](), dict.fromkeys(come)

    def join(was: Piece, now: Piece) -> None:
        pairs[was] = now
        del free[now]

    def pair_in_place(least: float) -> None:
        for was, (_, now) in gone.items():
            if now and now in free and was not in pairs and now.key not in old_keys:
                are_rules = _is_rule_line(was) and _is_rule_line(now)
                if "header" not in (was.part, now.part) and (
                    are_rules or likeness(was.key, now.key) >= least
                ):
                    join(was, now)

    pair_in_place(_CLOSE_REWORDING)
    by_key: dict[str, list[Piece]] = defaultdict(list)
    for piece in reversed(free):
        by_key[piece.key].append(piece)
    for was in gone:
        if was not in pairs and by_key[was.key]:
            join(was, by_key[was.key].pop())
    olds = [piece for piece in gone if piece not in pairs and piece.part != "header"]
    news = [piece for piece in free if piece.part != "header"]
    found = likeness.pair([piece.key for piece in olds], [piece.key for piece in news], LIKENESS_ELSEWHERE)
    for position, other in found.items():
        join(olds[position], news[other])
    pair_in_place(LIKENESS_IN_PLACE)
    return pairs


class _Namer:
    """Makes an edit of each pair of pieces that differ. `twins` says what became of each old piece that is left."""

    def __init__(
        self,
        olds: Mapping[Piece, str],
        twins: Mapping[Piece, Piece],
        headers: tuple[Mapping[str, Any], Mapping[str, Any]],
    ) -> None:
        self.edits: dict[Edit, Reversal] = {}
        self._paths, self._twins, self._headers, self._sources = (
            olds,
            twins,
            headers,
            {now: was for was, now in twins.items()},
        )
        self._made, self._copies, seen = Counter[str](), dict[Piece, int](), Counter[tuple[str, str]]()
        for piece in olds:
            self._copies[piece] = seen[piece.place.file, piece.key]
            seen[piece.place.file, piece.key] += 1

    def compare_in_place(self, was: Piece, now: Piece, *, follows_stayer: bool) -> None:
        """The words are the same and in the same order, so only their layout can differ."""
        opens = any(piece.group and piece is piece.group[0] for piece in (was, now))
        is_recut = follows_stayer and was.gap.strip("\n\t >") != now.gap.strip("\n\t >")
        if _is_respaced(was, now):
            self.add_change(was, now)
        elif opens and self._is_resettled(was, now):
            self.add("moved", was, now)
        elif is_recut or (opens and was.marks != now.marks):
            self.add("changed", was, now, trivial=_shape(was) == _shape(now) and now.is_in_order)

    def _is_resettled(self, was: Piece, now: Piece) -> bool:
        """Whether it stands under something else.

        If a heading was reworded, or put in or taken out below another, that is the edit, and not each line under it.
        """
        old, new = was.parent, now.parent
        if was.depth != now.depth:
            return True
        if old and old not in self._twins:
            return old.opens_section and new in self._sources and not old.is_under(self._sources[new])
        if new and new not in self._sources:
            return new.opens_section and old is not None and not new.is_under(self._twins[old])
        return (self._twins[old] if old else None) is not new

    def add_change(self, was: Piece, now: Piece) -> None:
        old, new = was.place.words, now.place.words
        is_block = was.part != "header" and was.is_code and now.is_code and "\n" in old
        keeps_place = was.marks == now.marks and not self._is_resettled(was, now)
        hunks = find_hunks(old, new) if is_block and keeps_place else []
        if len(hunks) > 1 or (hunks and len(old) > MOST_SHOWN_CHARS // 4):
            for hunk in hunks:
                self.add("changed", was, now, hunk=hunk)
        else:
            is_same_delimiter = was.part == "header" and old.strip() == new.strip() == "---"
            self.add("changed", was, now, trivial=is_same_delimiter or self._has_same_value(was))

    def add_move(self, was: Piece, now: Piece) -> None:
        if was.key != now.key or _is_respaced(was, now):
            self.add("changed", was, now, trivial=self._has_same_value(was))
            return
        # Only among bullets and the rows of a table may the order say nothing.
        is_listed = _shape(was) == "-" or was.key.startswith("|")
        is_step = not is_listed or was.is_code or re.match(r"[\W_]*\d", was.key)
        keeps_place = self._paths[was] == now.place.file and not self._is_resettled(was, now)
        keeps_company = len(was.group) == len(now.group) and all(
            one.key == other.key for one, other in zip(was.group, now.group, strict=True)
        )
        is_free = keeps_place and keeps_company and was.setting == now.setting and _shape(was) == _shape(now)
        self.add("moved", was, now, trivial=self._has_same_value(was) or (is_free and not is_step))

    def _has_same_value(self, piece: Piece) -> bool:
        old, new = self._headers
        key = piece.header_key
        return key is not None and key in old and key in new and repr(old[key]) == repr(new[key])

    def add(
        self,
        kind: EditKind,
        was: Piece | None,
        now: Piece | None,
        *,
        line: int = 0,
        trivial: bool = False,
        hunk: Hunk | None = None,
    ) -> None:
        both = [piece for piece in (was, now) if piece]
        old, new = (piece.place if piece else None for piece in (was, now))
        shown = _quote(kind, was, now)
        if old and new and hunk:
            shown = quote_hunk(old.words, new.words, hunk)
            old, new = narrow(old, hunk.old_start, hunk.old_end), narrow(new, hunk.new_start, hunk.new_end)
        file = new.file if new else self._paths[both[0]]
        facts = [
            kind,
            file,
            was and self._copies[was],
            hunk and hunk.old_start,
            old and old.words,
            new and new.words,
        ]
        if was and now and was.key == now.key:
            # The words do not tell this edit from another. A rewording keeps its key when it is renumbered.
            facts += [now.marks, now.setting]
        self._made[key := digest(*facts)] += 1
        edit = Edit(
            kind=kind,
            file=file,
            line=new.line if new else line,
            old=old,
            new=new,
            part=min((piece.part for piece in both), key=get_args(Part).index),
            was=shown[0],
            now=shown[1],
            key=digest(key, self._made[key])[:12],
            setting_was=was.setting if was else "",
            setting_now=now.setting if now else "",
            trivial=trivial or all(map(_is_rule_line, both)),
            header_key=both[0].header_key,
        )
        self.edits[edit] = Reversal(was, now, hunk)


def _quote(kind: EditKind, was: Piece | None, now: Piece | None) -> tuple[str | None, str | None]:
    """The words; and what stands before them on their line, if the difference lies there."""
    if was is None or now is None:
        old, new = (bound(piece.place.words.rstrip()) if piece else None for piece in (was, now))
        return old, new
    if was.place.words == now.place.words and (kind == "changed" or was.marks != now.marks):
        return quote_both(*(piece.gap.rpartition("\n")[2] + piece.place.words for piece in (was, now)))
    return quote_both(was.place.words.rstrip(), now.place.words.rstrip())


def _is_rule_line(piece: Piece) -> bool:
    """A line across the page, or under a table's header."""
    return piece.part == "title" and not piece.is_code and bool(_RULE_LINE.fullmatch(piece.key))


def _is_respaced(was: Piece, now: Piece) -> bool:
    return (was.is_code or now.is_code) and was.exact != now.exact


def _shape(piece: Piece) -> str:
    """The marks, apart from which bullet or number they use and from a heading's level."""
    return re.sub(r"\d+[a-z]?[.):]?", "1", re.sub("[*+]", "-", re.sub("#+", "#", piece.marks)))


def narrow(place: Place, start: int, end: int) -> Place:
    """A part of the place, by offsets in its words."""
    words, line = place.words[start:end].rstrip("\n"), place.line + place.words.count("\n", 0, start)
    start += place.start
    last = line + words.count("\n")
    return Place(file=place.file, line=line, end_line=last, start=start, end=start + len(words), words=words)


def join(rows: Sequence[Row], reversals: Collection[Reversal]) -> str:
    """Today's text without these edits. The gap before a piece is the one that it had after the same neighbour."""
    back, out, hunks = set[Piece | None](), set[Piece | None](), defaultdict[Piece | None, list[Hunk]](list)
    for reversal in reversals:
        if reversal.hunk:
            hunks[reversal.out].append(reversal.hunk)
        else:
            back.add(reversal.back)
            out.add(reversal.out)
    parts, follows_old, follows_new = list[str](), True, True
    for was, now in rows:
        is_back, stays = was is not None and was in back, now is not None and now not in out
        is_twin = bool(was and now and not is_back and stays and (was.key == now.key or now in hunks))
        if was and is_back:
            parts += [was.gap if follows_old else _find_gap(was, back), was.place.words]
        if now and stays:
            is_after_own = follows_new and not is_back
            gap = (
                now.gap
                if is_after_own
                else was.gap
                if was and is_twin and follows_old
                else _find_gap(now, out)
            )
            words = now.place.words
            parts += [gap, undo_hunks(was.place.words, words, hunks[now]) if was and now in hunks else words]
        follows_old = is_twin or (is_back and not stays) or (follows_old and not was and not stays)
        follows_new = stays or (follows_new and not now and not is_back)
    return "".join(parts).lstrip("\n") + "\n" if parts else ""


def _find_gap(piece: Piece, undone: Collection[Piece | None]) -> str:
    """If a line loses its first sentence, the next one takes over its list marker."""
    before = piece.group[: piece.group.index(piece)] if piece.group else ()
    gap = before[0].gap if before and all(one in undone for one in before) else piece.gap
    return gap or "\n"
