"""A collection as one page: a heat map of its scores, its trend, and a link to each agent's report."""

from urllib.parse import quote

from agent_audit.records.collection import Collection, Point, Totals
from agent_audit.report import collection as words
from agent_audit.report.page.rendering import render_page


def render_collection_page(collection: Collection) -> str:
    points = [*collection.trend, Point(number=collection.number, totals=collection.totals)]
    return render_page(
        "collection.html",
        collection=collection,
        words=words,
        parts=[*_split(collection.totals), ("unreadable", collection.totals.unreadable)],
        points=points,
        series=[(point.number, _split(point.totals)) for point in points],
        threshold=next((one.rubric.pass_threshold for one in collection.members if one.rubric), None),
        link=_link,
    )


def _split(totals: Totals) -> list[tuple[str, int]]:
    return [("passed", totals.passed), ("failed", totals.failed), ("incomplete", totals.incomplete)]


def _link(path: str) -> str:
    """Always relative, whatever the path holds."""
    return "./" + quote(path)
