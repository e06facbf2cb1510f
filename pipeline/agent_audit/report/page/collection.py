"""A collection as one page: a heat map of its scores, its trend, and a link to each agent's report."""

from collections import Counter

from agent_audit.records.collection import Collection, Point, Totals
from agent_audit.report import collection as words
from agent_audit.report.page.links import link_to
from agent_audit.report.page.rendering import render_page
from agent_audit.report.status import run_status


def render_collection_page(collection: Collection, *, exported: bool = False) -> str:
    own = Point(number=collection.number, saved_on=collection.saved_on, totals=collection.totals)
    points = [*collection.trend, own]
    return render_page(
        "collection.html",
        collection=collection,
        words=words,
        parts=[*_split(collection.totals), ("errored", collection.totals.unreadable)],
        counts=Counter(map(run_status, collection.members)),
        points=points,
        series=[(point.number, _split(point.totals)) for point in points],
        threshold=next((one.rubric.pass_threshold for one in collection.members if one.rubric), None),
        link=link_to,
        exported=exported,
    )


def _split(totals: Totals) -> list[tuple[str, int]]:
    return [("passed", totals.passed), ("failed", totals.failed), ("incomplete", totals.incomplete)]
