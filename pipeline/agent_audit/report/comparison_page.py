"""`report.html` for a comparison of targets: the choice, the figures, and cost against pass rate."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from urllib.parse import quote

from agent_audit.files import write_atomically
from agent_audit.records.comparison import Comparison, TargetResult
from agent_audit.report.comparison import HEADINGS, list_figures, list_remarks
from agent_audit.report.page.rendering import render_page
from agent_audit.report.wording import spell_dollars
from agent_audit.store.paths import REPORT_FILE

_TOP, _HEIGHT, _LABEL_HEIGHT = 14, 200, 15


@dataclass(frozen=True)
class _Point:
    """`x` is in percent of the plot's width, and the rest in pixels from its top."""

    target: TargetResult
    x: float
    y: float
    y_low: float
    y_high: float
    y_label: float


def write_comparison_page(title: str, comparison: Comparison, links: Mapping[str, str], folder: Path) -> None:
    """`links` maps a target's id to the path of its own report, relative to `folder`."""
    dearest_usd = max((one.trial_cost_usd or 0 for one in comparison.targets), default=0)
    points = _place(comparison.targets, dearest_usd)
    page = render_page(
        "comparison.html",
        title=title,
        comparison=comparison,
        links={name: quote(path) for name, path in links.items()},
        headings=HEADINGS,
        figures=list_figures,
        remarks=list_remarks,
        dollars=spell_dollars,
        points=points,
        unplotted=[one for one in comparison.targets if one.interval is None or one.trial_cost_usd is None],
        dearest_usd=dearest_usd,
        height_of=_height_of,
    )
    write_atomically(folder / REPORT_FILE, page)


def _height_of(share: float) -> float:
    return round(_TOP + _HEIGHT * (1 - share), 1)


def _place(targets: Sequence[TargetResult], dearest_usd: float) -> list[_Point]:
    points: list[_Point] = []
    for index, one in enumerate(targets):
        if one.pass_rate is None or one.interval is None or one.trial_cost_usd is None:
            continue
        # When all are free, cost orders nothing, and the targets stand side by side.
        across = one.trial_cost_usd / dearest_usd if dearest_usd else (index + 0.5) / len(targets)
        x, y = round(14 + 80 * across, 1), _height_of(one.pass_rate)
        y_label = y + 4
        while any(abs(other.x - x) < 30 and abs(other.y_label - y_label) < _LABEL_HEIGHT for other in points):
            y_label += _LABEL_HEIGHT
        points.append(_Point(one, x, y, _height_of(one.interval[0]), _height_of(one.interval[1]), y_label))
    return points
