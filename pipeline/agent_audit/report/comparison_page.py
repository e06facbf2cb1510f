"""`report.html` for a comparison of targets: the choice, the figures, and which target passed what."""

from collections import Counter
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from datetime import datetime
from urllib.parse import quote

from agent_audit.records.comparison import Comparison, Row, TargetResult
from agent_audit.report.comparison import FIGURE_MEANINGS, list_figures, list_remarks, list_sort_keys
from agent_audit.report.page.rendering import render_page
from agent_audit.report.wording import spell_dollars

_TOP, _HEIGHT, _MARK_WIDTH = 14, 200, 20


@dataclass(frozen=True)
class _Point:
    """`x` is in percent of the plot's width, and the rest in pixels. `shift` keeps it off a point at its place."""

    number: int
    target: TargetResult
    x: float
    shift: int
    y: float
    y_low: float
    y_high: float


def render_comparison_page(
    title: str, comparison: Comparison, links: Mapping[str, str], started_at: datetime | None = None
) -> str:
    """`links` maps a target's id to the path of its own report, relative to this page."""
    dearest_usd = max((one.trial_cost_usd or 0 for one in comparison.targets), default=0)
    return render_page(
        "comparison.html",
        title=title,
        started_at=started_at,
        comparison=comparison,
        links={name: quote(path) for name, path in links.items()},
        meanings=FIGURE_MEANINGS,
        figures=lambda target: zip(
            FIGURE_MEANINGS, list_figures(target, comparison), list_sort_keys(target), strict=True
        ),
        remarks=list_remarks,
        dollars=spell_dollars,
        points=_place(comparison.targets, dearest_usd),
        unplotted=[one for one in comparison.targets if one.interval is None or one.trial_cost_usd is None],
        dearest_usd=dearest_usd,
        height_of=_height_of,
        agreement_of=_agreement_of,
        count_agreements=lambda rows: Counter(map(_agreement_of, rows)).items(),
    )


def _agreement_of(row: Row) -> str:
    return "targets differ" if len({cell.status for cell in row.cells.values()}) > 1 else "all alike"


def _height_of(share: float) -> float:
    return round(_TOP + _HEIGHT * (1 - share), 1)


def _place(targets: Sequence[TargetResult], dearest_usd: float) -> list[_Point]:
    """Points carry numbers, since names would run into each other on a narrow screen."""
    points: list[_Point] = []
    for index, one in enumerate(targets):
        if one.pass_rate is None or one.interval is None or one.trial_cost_usd is None:
            continue
        # When all are free, cost orders nothing, and the targets stand side by side.
        across = one.trial_cost_usd / dearest_usd if dearest_usd else (index + 0.5) / len(targets)
        x, y = round(20 + 72 * across, 1), _height_of(one.pass_rate)
        near = sum(abs(other.x - x) < 6 and abs(other.y - y) < _MARK_WIDTH for other in points)
        shift = near * _MARK_WIDTH * (-1 if x > 50 else 1)
        points.append(
            _Point(index + 1, one, x, shift, y, _height_of(one.interval[0]), _height_of(one.interval[1]))
        )
    return points
