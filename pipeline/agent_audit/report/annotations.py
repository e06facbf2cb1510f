"""GitHub workflow commands, which pin each finding to its line of the skill."""

from collections.abc import Iterator, Sequence
from typing import NamedTuple

from agent_audit.records.run import Run
from agent_audit.report.places import find_skill_folder
from agent_audit.report.plain import printable
from agent_audit.report.wording import ACTION_WORDS, describe_labels
from agent_audit.text.phrases import count_of, shorten

_LEVELS = {"regression": "error", "failure": "error", "error": "warning", "claim": "warning"}
_MOST_PER_RUN = 50
_MESSAGE_ESCAPES = str.maketrans({"%": "%25", "\n": "%0A"})
_PROPERTY_ESCAPES = str.maketrans({"%": "%25", "\n": "%0A", ":": "%3A", ",": "%2C"})


class _Annotation(NamedTuple):
    level: str
    title: str
    message: str
    file: str | None = None
    line: int | None = None


def render_annotations(runs: Sequence[Run]) -> str:
    lines = []
    for run in runs:
        folder, found = find_skill_folder(run), list(_annotate(run))
        if rest := found[_MOST_PER_RUN:]:
            found[_MOST_PER_RUN:] = [
                _Annotation("notice", count_of(len(rest), "more finding"), "See report.html.")
            ]
        for one in found:
            properties = {
                "file": (folder / (one.file or run.skill.main)).as_posix(),
                "line": str(one.line or 1),
                "title": shorten(one.title, 200) + " [mock]" * ("mock" in run.summary.labels),
            }
            spelt = (f"{key}={printable(v).translate(_PROPERTY_ESCAPES)}" for key, v in properties.items())
            message = printable(one.message[:4000]).translate(_MESSAGE_ESCAPES)
            lines.append(f"::{one.level} {','.join(spelt)}::{message}\n")
    return "".join(lines)


def _annotate(run: Run) -> Iterator[_Annotation]:
    """Only a failure of the skill is an error, as only that fails the audit."""
    summary = run.summary
    if summary.stopped or summary.verdict == "incomplete":
        yield _Annotation("warning", "The audit is incomplete", summary.stopped or summary.headline)
    for action in summary.actions:
        message = "\n".join(filter(None, [*action.details, action.advice, *describe_labels(summary)]))
        title = f"{ACTION_WORDS[action.kind]}: {action.title}"
        yield _Annotation(_LEVELS.get(action.kind, "notice"), title, message, action.file, action.line)
    for finding in run.findings:
        if finding.severity != "advice":
            title = f"Lint {finding.severity}: {finding.rule}"
            yield _Annotation("warning", title, finding.message, finding.file, finding.line)
