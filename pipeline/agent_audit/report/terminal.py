"""A run as terminal text: the verdict, what needs action, and how much it covers."""

import json
from collections import Counter
from collections.abc import Iterable, Iterator
from pathlib import Path

import click

from agent_audit.records.result import CaseResult
from agent_audit.records.run import Run
from agent_audit.records.summary import Action, Summary
from agent_audit.report.plain import join_blocks, near, printable
from agent_audit.report.status import claim_status, run_status
from agent_audit.report.wording import ACTION_WORDS, describe_cost, describe_labels, describe_measures
from agent_audit.text.phrases import count_of, shorten

FLASH_ACTIONS = 3
_COLOURS = {"passed": "green", "failed": "red", "regression": "red", "failure": "red"}


def render_run(run: Run) -> str:
    summary = run.summary
    word = run_status(summary).upper()
    title = f"{shorten(summary.skill, 80)}: {summary.headline}" + " [mock]" * ("mock" in summary.labels)
    maiden = (result for result in run.cases if result.case.protocol == "maiden")
    return join_blocks(
        _plain(summary.changes),
        _plain(line for result in maiden for line in _maiden_lines(result)),
        [f"{_badge(word, summary.verdict)} {printable(title)}"],
        _plain([summary.stopped] if summary.stopped else []),
        *_action_blocks(summary),
        _plain(_question_lines(summary)),
        _plain(_claim_lines(summary)),
        _plain([*describe_measures(summary), *_lint_lines(run), *describe_labels(summary), *summary.notes]),
        _plain([f"{describe_cost(summary)}. Saved in {near(Path(summary.run_dir))}"]),
    )


def _plain(lines: Iterable[str]) -> list[str]:
    return [printable(line) for line in lines]


def _badge(word: str, kind: str) -> str:
    return click.style(word, fg=_COLOURS.get(kind, "yellow"), bold=True)


def _action_blocks(summary: Summary) -> Iterator[list[str]]:
    """Flash shows the top findings, and names the rest. An error is always shown."""
    findings = [action for action in summary.actions if action.kind not in ("error", "untestable")]
    hidden = findings[FLASH_ACTIONS:] if summary.mode == "flash" else []
    hidden_ids = set(map(id, hidden))
    yield from (_action_lines(action) for action in summary.actions if id(action) not in hidden_ids)
    if hidden:
        names = shorten(
            "; ".join(f"{ACTION_WORDS[action.kind].lower()} {action.title}" for action in hidden), 400
        )
        yield _plain([f"{len(hidden)} more in the report: {names}"])


def _action_lines(action: Action) -> list[str]:
    place = f"  {action.file}:{action.line}" if action.file and action.line else ""
    body = [*action.details, *([f"→ {action.advice}"] if action.advice else [])]
    head = f"{_badge(ACTION_WORDS[action.kind].upper(), action.kind)} {printable(shorten(action.title, 200) + place)}"
    return [head, *_plain(["  " + line.replace("\n", "\n    ") for line in body])]


def _maiden_lines(result: CaseResult) -> list[str]:
    name, trial = result.case.id, result.shown_trial
    if result.verdict == "passed":
        return [f"  ok   {name}"]
    if result.verdict != "failed" or trial is None:
        return [f"  {result.verdict.upper()} {name} — {result.reason or ''}"]
    missing = [
        one.assertion.check.value
        for one in result.assertions
        if one.outcome == "failed" and one.assertion.check
    ]
    answer = shorten(trial.answer.output or "", 500)
    return [f"  FAIL {name} — missing {json.dumps(missing, ensure_ascii=False)}", f"       answer: {answer}"]


def _question_lines(summary: Summary) -> Iterator[str]:
    if summary.questions:
        yield "The skill makes no claim that can be tested. For its author:"
        yield from (f"  - {question}" for question in summary.questions)


def _claim_lines(summary: Summary) -> list[str]:
    rows = [
        (
            claim_status(claim),
            f"{claim.file or ''}:{claim.line}" if claim.line else "",
            shorten(claim.current_words or claim.quote, 72),
        )
        for claim in sorted(summary.claims, key=lambda claim: (claim.file or "", claim.line or 0))
        if claim.status != "untested" or summary.mode == "comprehensive" or len(summary.claims) <= 10
    ]
    width = max((len(place) for _, place, _ in rows), default=0)
    return [f"  {status:<9} {place:<{width}}  {words}" for status, place, words in rows]


def _lint_lines(run: Run) -> list[str]:
    counts = Counter(finding.severity for finding in run.findings if finding.severity != "advice")
    found = ", ".join(count_of(number, severity) for severity, number in sorted(counts.items()))
    return [f"Lint: {found}. See them with `agent-audit lint`."] if counts else []
