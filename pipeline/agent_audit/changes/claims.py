"""Tie claims to the edits of their words."""

from collections import defaultdict
from collections.abc import Sequence

from agent_audit.changes.find import Difference, Edit
from agent_audit.records.result import LocatedClaim, Place
from agent_audit.records.skill import Skill
from agent_audit.records.suite import Claim
from agent_audit.skill.locate import WordIndex, locate_claims, overlap
from agent_audit.skill.statements import split_statements


def follow_claims(skill: Skill, claims: Sequence[Claim], changes: Difference | None) -> list[LocatedClaim]:
    """Where each claim stands today. One whose words were edited stands where the edit put them."""
    links = link_claims(changes, claims) if changes and claims else {}
    edited = {
        name: [*dict.fromkeys(_widen(skill, e.new) for e in edits if e.kind == "changed" and e.new)]
        for name, edits in links.items()
    }
    return locate_claims(skill, claims, edited)


def _widen(skill: Skill, place: Place) -> Place:
    """A hunk of a code block stands for the whole statement that it is in."""
    statements = split_statements(skill, place.file) if place.file in skill.texts else []
    return next((one for one in statements if one.start <= place.start and place.end <= one.end), place)


def link_claims(changes: Difference, claims: Sequence[Claim]) -> dict[str, list[Edit]]:
    """For each claim, the edits of the statements that held its words."""
    by_line: dict[tuple[str, int], list[Edit]] = defaultdict(list)
    for edit in changes.edits:
        if edit.old and edit.part in ("prose", "title", "pointer") and not edit.trivial:
            for line in range(edit.old.line, edit.old.end_line + 1):
                by_line[edit.old.file, line].append(edit)
    index, links = WordIndex(changes.old, claims), {}
    for claim in claims if by_line else ():
        places = [place for words in (claim.quote, *claim.also) for place in index.find(claim, words)]
        near = (
            (edit, place)
            for place in places
            for line in range(place.line, place.end_line + 1)
            for edit in by_line[place.file, line]
        )
        if edits := dict.fromkeys(edit for edit, place in near if edit.old and overlap(edit.old, place)):
            links[claim.id] = list(edits)
    return links
