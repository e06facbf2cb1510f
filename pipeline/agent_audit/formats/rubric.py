"""Rubric files: anchored criteria scored 1 to 5, a pass threshold and a number of judge runs."""

import re
from collections.abc import Callable, Iterable
from pathlib import Path
from typing import Any

from agent_audit.errors import AuditError
from agent_audit.records.rubric import HIGHEST_SCORE, LOWEST_SCORE, Criterion, Rubric
from agent_audit.text.data import load_yaml
from agent_audit.text.phrases import find_nearest

MAX_CRITERIA = 20
MAX_JUDGE_RUNS = 25
# Each placeholder, and the part of the agent that it stands for.
PLACEHOLDERS = {
    "agent_name": "name",
    "agent_description": "description",
    "agent_critical_rules": "critical_rules",
    "agent_deliverable_format": "deliverables",
    "agent_success_metrics": "success_metrics",
}
_PLACEHOLDER = re.compile(r"\{\{\s*+(\w++)\s*+\}\}")
_ANCHOR = re.compile(r"(?m)^[ \t]*+(\d{1,3}) ?[-–—:=] ")
_DEFAULT = Path(__file__).with_name("default_rubric.yaml")


def read_rubric(path: Path | None) -> Rubric:
    """The rubric in `path`, or the built-in one."""
    path = path or _DEFAULT
    raw = load_yaml(path)
    entries = raw.get("criteria") if isinstance(raw, dict) else None
    if not isinstance(entries, dict) or not entries:
        raise AuditError(
            f"{path}: no criteria. Under `criteria:`, give each one a key, and under that a `rubric:` text."
        )
    if len(entries) > MAX_CRITERIA:
        raise AuditError(f"{path}: {len(entries)} criteria is over the limit of {MAX_CRITERIA}. Merge some.")
    _refuse_misspelt(raw, ("criteria", "pass_threshold", "judge_runs"), f"{path}")
    criteria = tuple(_read_criterion(key, entry, f"{path}: criteria.{key}") for key, entry in entries.items())
    names = [criterion.name for criterion in criteria]
    if repeated := next((name for name in names if names.count(name) > 1), None):
        raise AuditError(f"{path}: two criteria are named {repeated!r}. Rename one.")
    threshold, runs = raw.get("pass_threshold", 3.5), raw.get("judge_runs", 1)
    if type(threshold) not in (int, float) or not LOWEST_SCORE <= threshold <= HIGHEST_SCORE:
        raise AuditError(
            f"{path}: pass_threshold is {threshold!r}. Give a number from 1 to 5, without quotes."
        )
    if type(runs) is not int or not 1 <= runs <= MAX_JUDGE_RUNS:
        raise AuditError(
            f"{path}: judge_runs is {runs!r}. Give a whole number from 1 to {MAX_JUDGE_RUNS}, without quotes."
        )
    return Rubric(criteria=criteria, pass_threshold=threshold, judge_runs=runs)


def fill_placeholders(text: str, show: Callable[[str], str]) -> str:
    """Replace each placeholder by what `show` gives for that part of the agent."""
    return _PLACEHOLDER.sub(lambda found: show(PLACEHOLDERS.get(found[1], found[1])), text)


def _read_criterion(key: str, entry: Any, where: str) -> Criterion:
    if not isinstance(entry, dict):
        raise AuditError(f"{where} is not a mapping. Give it `name:`, `description:` and `rubric:`.")
    known = ("name", "description", "rubric")
    _refuse_misspelt(entry, known, where)
    for field in known:
        if not isinstance(entry.get(field), str | None):
            raise AuditError(f"{where}.{field} is not text. Write it in quotes, or as a `|` block.")
    name, description, text = ((entry.get(field) or "").strip() for field in known)
    if not text:
        raise AuditError(f"{where} has no rubric. Add `rubric: |` with lines from `5 - …` down to `1 - …`.")
    # Anchors on another scale would be read as ours, and give a wrong verdict.
    anchors = {int(number) for number in _ANCHOR.findall(text)}
    if len(anchors) > 1 and (min(anchors), max(anchors)) != (LOWEST_SCORE, HIGHEST_SCORE):
        raise AuditError(
            f"{where}.rubric has anchors from {min(anchors)} to {max(anchors)}, but scores run from 1 to 5. "
            "Rewrite them on that scale."
        )
    for placeholder in _PLACEHOLDER.findall(f"{description}\n{text}"):
        if placeholder not in PLACEHOLDERS:
            raise AuditError(
                f"{where}: unknown placeholder {{{{{placeholder}}}}}. Use one of: {', '.join(PLACEHOLDERS)}."
            )
    return Criterion(key=key, name=" ".join(name.split()) or key, description=description, rubric=text)


def _refuse_misspelt(keys: Iterable[str], known: tuple[str, ...], where: str) -> None:
    """Other keys are allowed, but one that is nearly ours would silently leave a default in force."""
    for key in keys:
        if key not in known and (near := find_nearest(key, known, 0.75)):
            raise AuditError(f"{where}: unknown key {key!r}. Did you mean {near!r}?")
