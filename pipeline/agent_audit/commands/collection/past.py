"""Set a collection against its baseline and earlier collections, where those measured the same thing."""

from collections.abc import Mapping, Sequence

from agent_audit.commands.collection.totals import count_totals
from agent_audit.records.collection import Collection, Earlier, Member, Point, Settings

_MOST_POINTS = 11


def list_mismatches(settings: Settings | None, other: Collection) -> list[str]:
    """Why `other` is not comparable. The mode and the judge runs change only how much is measured."""
    if settings is None or other.settings is None:
        return []
    names = [name for name in settings.list_differences(other.settings) if name not in ("mode", "judge_runs")]
    return names + ["rubric"] * ((settings.rubric is None) != (other.settings.rubric is None))


def attach_earlier(members: Sequence[Member], sources: Mapping[str, Collection]) -> list[Member]:
    """Give each member that lacks one its result in the first source that decided it."""
    known: dict[tuple[str, bool], Earlier] = {}
    for source, collection in sources.items():
        for one in collection.members:
            if _is_decided(one):
                result = Earlier(source=source, verdict=one.verdict, mean=one.mean)
                known.setdefault((one.path, one.rubric is None), result)
    return [
        one.model_copy(update={"earlier": one.earlier or known.get((one.path, one.rubric is None))})
        if _is_decided(one)
        else one
        for one in members
    ]


def trace_trend(members: Sequence[Member], newest_first: Sequence[Collection]) -> tuple[Point, ...]:
    """A collection with half of these agents or fewer is left out, as its totals describe other agents."""
    paths = {member.path for member in members}
    points = []
    for collection in newest_first:
        shared = [member for member in collection.members if member.path in paths]
        if 2 * len(shared) > len(paths):
            points.append(
                Point(number=collection.number, saved_on=collection.saved_on, totals=count_totals(shared))
            )
    return tuple(reversed(points[:_MOST_POINTS]))


def _is_decided(member: Member) -> bool:
    return member.verdict != "incomplete" and "ungraded" not in member.labels
