"""GitHub workflow commands, which pin each finding to its line of the skill."""

from collections.abc import Iterator, Sequence
from itertools import zip_longest
from typing import NamedTuple

from agent_audit.records.run import Run
from agent_audit.report.commands import Commands, say
from agent_audit.report.items import LEVELS, Level, list_items
from agent_audit.report.left_out import LeftOut
from agent_audit.report.places import find_skill_folder, name_from_root
from agent_audit.report.plain import printable
from agent_audit.report.wording import describe_labels
from agent_audit.text.phrases import count_of, shorten

# GitHub shows this many of each level for one step, and drops the rest without a word.
_MOST_PER_LEVEL = 10
_MESSAGE_ESCAPES = str.maketrans({"%": "%25", "\n": "%0A"})
_PROPERTY_ESCAPES = str.maketrans({"%": "%25", "\n": "%0A", ":": "%3A", ",": "%2C"})


class _Annotation(NamedTuple):
    level: Level
    title: str
    message: str
    file: str
    line: int | None = None
    is_lint: bool = False


def render_annotations(runs: Sequence[Run], left_out: Sequence[LeftOut] = ()) -> str:
    """The skills take turns, so that each one's worst finding is shown before any skill's second."""
    unreadable = [
        _Annotation("error", "The skill could not be read", one.reason, name_from_root(one.main))
        for one in left_out
        if one.unreadable
    ]
    own = [list(_annotate(run)) for run in runs]
    lines: list[str] = []
    for level in LEVELS:
        turns = zip_longest(*([one for one in found if one.level == level] for found in [unreadable, *own]))
        ranked = sorted((one for turn in turns for one in turn if one), key=lambda one: one.is_lint)
        if len(ranked) > _MOST_PER_LEVEL:
            rest = ranked[_MOST_PER_LEVEL - 1 :]
            places = ", ".join(
                dict.fromkeys(f"{one.file}:{one.line}" if one.line else one.file for one in rest)
            )
            title, message = count_of(len(rest), "more finding"), f"See report.html. They are at {places}"
            ranked[_MOST_PER_LEVEL - 1 :] = [rest[0]._replace(title=title, message=message)]
        lines += map(_spell, ranked)
    return "".join(lines)


def _spell(one: _Annotation) -> str:
    properties = {"file": one.file, **({"line": str(one.line)} if one.line else {}), "title": one.title}
    spelt = (f"{key}={printable(value).translate(_PROPERTY_ESCAPES)}" for key, value in properties.items())
    return f"::{one.level} {','.join(spelt)}::{printable(one.message[:4000]).translate(_MESSAGE_ESCAPES)}\n"


def _annotate(run: Run) -> Iterator[_Annotation]:
    summary, folder, commands = run.summary, find_skill_folder(run), Commands.of(run, portable=True)

    def pin(
        level: Level, title: str, message: str, file: str | None = None, line: int | None = None
    ) -> _Annotation:
        label = " [mock]" * ("mock" in summary.labels)
        return _Annotation(
            level, shorten(title, 200) + label, message, (folder / (file or run.skill.main)).as_posix(), line
        )

    if summary.stopped or summary.verdict == "incomplete":
        yield pin(
            "warning", "The audit is incomplete", commands.complete(summary.stopped or summary.headline)
        )
    elif "ungraded" in summary.labels:
        yield pin("notice", "Nothing was graded", summary.headline)
    for item in list_items(summary, commands):
        if item.steps or item.status == "fixed":
            lines = [item.reason, *item.details, *map(say, item.steps), *describe_labels(summary)]
            title = f"{item.status.capitalize()}: {item.title}"
            yield pin(item.level, title, "\n".join(filter(None, lines)), item.file, item.line)
    for finding in run.findings:
        if finding.severity != "advice":
            title = f"Lint {finding.severity}: {finding.rule}"
            yield pin("warning", title, finding.message, finding.file, finding.line)._replace(is_lint=True)
