"""Share a skill's claims out among the cases to write, so that a few cases reach many claims."""

import math
from collections import Counter
from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass, replace
from itertools import cycle, islice

from agent_audit.generate.claims import needs_setup
from agent_audit.records.suite import Case, Claim
from agent_audit.skill.literals import find_literals

FLASH_CASES = (3, 5)
COMPREHENSIVE_CASES = (12, 40)
# A case keeps this many places for claims that bind every reply, or those would be crowded out.
_PLACES_FOR_GENERAL = 2
_MOST_USES = 2
_MOST_STEPS = 12
# With thousands of claims, weighing every case for each would take quadratic time.
_MOST_CHOICES = COMPREHENSIVE_CASES[1]

Group = list[Claim]


@dataclass(frozen=True)
class Room:
    """What one case has room for: from `least` to `most` claims, in so many different `situations`.

    Claims in `spelt_out` are kept apart from others where that is free, so that fewer cases need the judge.
    """

    least: int
    most: int
    situations: int
    spelt_out: Collection[str] = ()


def find_untested(claims: Sequence[Claim], existing: Sequence[Case]) -> list[Claim]:
    """Those that no case puts to the test. A case with no assertions yet counts for the claims that it names."""
    tested: set[str | None] = set()
    for case in existing:
        exercised = (case.claim_of(one) for one in case.real_assertions if one.counts_as_evidence)
        tested.update(exercised if case.real_assertions else case.claims)
    return [claim for claim in claims if claim.id not in tested]


def choose_steps(claims: Sequence[Claim], steps: Mapping[str, int]) -> Group:
    """The claims of the main job, in its order. Each stage gets one before any gets a second, the last first."""
    turns, seen = {}, Counter[int]()
    for claim in (claim for claim in claims if claim.quote in steps):
        turns[claim.id] = seen[step := steps[claim.quote]], -step
        seen[step] += 1
    chosen = sorted((claim for claim in claims if claim.id in turns), key=lambda claim: turns[claim.id])
    return sorted(chosen[:_MOST_STEPS], key=lambda claim: steps[claim.quote])


def group_claims(
    claims: Sequence[Claim], existing: Sequence[Case], mode: str, room: Room, taken: int = 0
) -> list[Group]:
    """The claims of each case of a new or extended suite, of which so many are `taken` by other claims.

    A case is written for its first claim above all.
    """
    least, most = (count - taken for count in (FLASH_CASES if mode == "flash" else COMPREHENSIVE_CASES))
    fresh = find_untested(claims, existing)
    # If each claim can have a case, it gets one. Otherwise full cases let more claims share their mutants.
    spread = mode == "flash" or len(fresh) <= least
    if mode != "flash":
        room = replace(room, spelt_out={claim.id for claim in claims if find_literals(claim.rule)})
    groups = _Grouping(room, fresh).fill(len(fresh) if spread else 0, most)
    wanted = max(least - len(existing), FLASH_CASES[0] - taken)
    return _add_repeats(groups, claims, existing, wanted, room)


def cover_claims(claims: Sequence[Claim], existing: Sequence[Case], room: Room) -> list[Group]:
    """As few cases as reach every untested claim. One that a shared case has missed gets a case of its own."""
    tried = {name for case in existing for name in case.claims}
    untested = find_untested(claims, existing)
    fresh = [claim for claim in untested if claim.id not in tried]
    shared = _Grouping(room, fresh).fill(0 if existing else FLASH_CASES[0], len(fresh))
    return shared + [[claim] for claim in untested if claim.id in tried]


def _situation(claim: Claim) -> str | None:
    return (claim.group.casefold() or f"#{claim.id}") if needs_setup(claim) else None


def _situations(group: Collection[Claim]) -> set[str]:
    return {name for claim in group if (name := _situation(claim))}


def _fits(claim: Claim, group: Group, room: Room) -> bool:
    return len(group) < room.most and len(_situations([*group, claim])) <= room.situations


@dataclass(frozen=True)
class _Grouping:
    """Puts each claim in the case that it suits best."""

    room: Room
    claims: Sequence[Claim]

    def fill(self, least: int, most: int) -> list[Group]:
        """Start with `least` cases, or as many as the claims need, and never have more than `most`."""
        needed = max(len(self.claims) / self.room.most, len(_situations(self.claims)) / self.room.situations)
        groups: list[Group] = [[] for _ in range(min(most, max(least, math.ceil(needed))))]
        leaders = self._choose_leaders(len(groups))
        for group, claim in zip(groups, leaders, strict=False):
            group.append(claim)
        unfilled = list(groups)
        for claim in self._queue(leaders, len(groups)):
            fitting = (group for group in unfilled if _fits(claim, group, self.room))
            if roomy := list(islice(fitting, _MOST_CHOICES)):
                chosen = min(roomy, key=lambda group: _rank_misfit(claim, group, self.room))
                chosen.append(claim)
                if len(chosen) >= self.room.most:
                    unfilled = [group for group in unfilled if group is not chosen]
            elif len(groups) < most:
                groups.append([claim])
                unfilled.append(groups[-1])
        places = {claim.id: place for place, claim in enumerate(self.claims)}
        return sorted(filter(None, groups), key=lambda group: places[group[0].id])

    def _choose_leaders(self, count: int) -> list[Claim]:
        """Every file gets a case before any gets a second, and likewise every situation."""
        ordered = sorted(self.claims, key=lambda claim: not needs_setup(claim))
        files, situations, turns = Counter[str | None](), Counter[str | None](), {}
        for claim in ordered:
            name = _situation(claim)
            repeat = situations[name] if name and files[claim.file] else 0
            turns[claim.id] = (bool(files[claim.file]), name is None, repeat, files[claim.file])
            situations[name] += 1
            files[claim.file] += not repeat
        return sorted(ordered, key=lambda claim: turns[claim.id])[:count]

    def _queue(self, leaders: Sequence[Claim], cases: int) -> list[Claim]:
        """One claim of each file not yet reached, some general ones, then the rest by situation."""
        placed = {claim.id for claim in leaders}
        firsts = {claim.file: claim for claim in reversed([*leaders, *self.claims])}
        general = [claim for claim in self.claims if not needs_setup(claim)][: _PLACES_FOR_GENERAL * cases]
        early = [*(claim for claim in self.claims if firsts[claim.file] is claim), *general]
        depths, seen = {}, Counter[str | None]()
        for claim in self.claims:
            depths[claim.id] = seen[claim.file]
            seen[claim.file] += 1
        rest = sorted(self.claims, key=lambda claim: depths[claim.id])
        names = dict.fromkeys(_situation(claim) for claim in (*leaders, *early, *rest))
        ranks = {name: rank if name else len(names) for rank, name in enumerate(names)}
        rest.sort(key=lambda claim: ranks[_situation(claim)])
        return [claim for name, claim in {c.id: c for c in (*early, *rest)}.items() if name not in placed]


def _rank_misfit(claim: Claim, group: Group, room: Room) -> tuple[bool, bool, bool, int]:
    """Lower is better. A message is most believable with no new situation, or else with one from the same file."""
    mixes = (claim.id in room.spelt_out) != all(other.id in room.spelt_out for other in group)
    name = _situation(claim)
    elsewhere = name is not None and all(other.file != claim.file for other in group)
    return name not in _situations(group), mixes, elsewhere, len(group)


def _add_repeats(
    groups: list[Group], claims: Sequence[Claim], existing: Sequence[Case], wanted: int, room: Room
) -> list[Group]:
    """Make up the number of cases, and the claims of each, with the claims that are least used."""
    led = Counter([*(case.claim for case in existing), *(group[0].id for group in groups)])
    again = sorted(claims, key=lambda claim: (led[claim.id], not needs_setup(claim)))
    groups = groups + [[claim] for claim in islice(cycle(again), max(0, wanted - len(groups)))]
    if len(claims) > COMPREHENSIVE_CASES[0]:
        uses = Counter(name for case in existing for name in case.claims)
        uses.update(claim.id for group in groups for claim in group)
        for group in (group for group in groups if len(group) < room.least):
            for claim in sorted(claims, key=lambda claim: _rank_misfit(claim, group, room)):
                is_spare = uses[claim.id] < _MOST_USES and claim not in group
                if len(group) < room.least and is_spare and _fits(claim, group, room):
                    group.append(claim)
                    uses[claim.id] += 1
    return groups
