"""JUnit XML: a test suite for each run, and a test case for each change and each case, worst first."""

from collections.abc import Sequence
from xml.etree import ElementTree
from xml.etree.ElementTree import Element

from agent_audit.records.result import CaseResult
from agent_audit.records.run import Run
from agent_audit.records.suite import CaseId
from agent_audit.report.changes import describe_review
from agent_audit.report.commands import Commands, say
from agent_audit.report.items import ReportItem, list_items
from agent_audit.report.left_out import LeftOut
from agent_audit.report.places import find_skill_folder, name_from_root
from agent_audit.report.plain import printable
from agent_audit.report.status import assertion_status, case_status
from agent_audit.report.wording import describe_labels, describe_measures
from agent_audit.text.phrases import shorten

_TOTALS = {"tests": "testcase", "failures": "failure", "errors": "error", "skipped": "skipped"}
_TAGS = {"failed": "failure", "errored": "error", "flaky": "system-out", "fixed": "system-out"}


def render_junit(runs: Sequence[Run], left_out: Sequence[LeftOut] = ()) -> str:
    root = Element("testsuites", name="agent-audit")
    for one in left_out:
        name = name_from_root(one.main)
        test = _add(
            _add(root, "testsuite", name=name),
            "testcase",
            classname=name,
            name="the skill is audited",
            file=name,
        )
        _add(test, "error" if one.unreadable else "skipped", message=one.reason)
    for run in runs:
        _add_suite(root, run)
    for group in (root, *root):
        group.attrib |= {total: str(len(group.findall(f".//{tag}"))) for total, tag in _TOTALS.items()}
    ElementTree.indent(root)
    return f'<?xml version="1.0" encoding="UTF-8"?>\n{ElementTree.tostring(root, encoding="unicode")}\n'


def _add(parent: Element, tag: str, text: str = "", /, **attributes: str) -> Element:
    """XML has no way to write most control codes, so they are spelt out."""
    element = ElementTree.SubElement(parent, tag, {key: printable(attributes[key]) for key in attributes})
    element.text = printable(text) or None
    return element


def _add_suite(root: Element, run: Run) -> None:
    summary = run.summary
    name = summary.skill + " [mock]" * ("mock" in summary.labels)
    started = run.started_at.strftime("%Y-%m-%dT%H:%M:%S")
    suite = _add(root, "testsuite", name=name, time=f"{summary.duration_s:.3f}", timestamp=started)
    properties = _add(suite, "properties")
    facts = {"model": summary.model, "runner": summary.runner, "labels": " ".join(summary.labels)}
    for key, value in facts.items():
        _add(properties, "property", name=key, value=value)
    folder, commands = find_skill_folder(run), Commands.of(run, portable=True)
    file = (folder / run.skill.main).as_posix()
    items = list_items(summary, commands)
    # A case takes its rank, and its next steps, from the first finding that tells of it.
    found: dict[CaseId, tuple[int, ReportItem]] = {}
    ranks: dict[Element, int] = {}
    for rank, item in enumerate(items):
        for case in item.action.cases if item.action else item.change.cases if item.change else ():
            found.setdefault(case, (rank, item))
        if change := item.change:
            place = (
                {"file": (folder / change.file).as_posix(), "line": str(change.line)} if change.file else {}
            )
            test = _add(
                suite, "testcase", classname=name, name=f"change: {shorten(change.title, 200)}", **place
            )
            _add_change(test, item, blocks=change.blocking)
            ranks[test] = rank
    for result in run.cases:
        title = f"{result.case.id}: {shorten(result.case.prompt, 80)}"
        time = f"{sum(trial.duration_ms for trial in result.trials) / 1000:.3f}"
        test = _add(suite, "testcase", classname=name, name=title, file=file, time=time)
        ranks[test], about = found.get(result.case.id, (len(items), None))
        _add_outcome(test, result, list(map(say, about.steps)) if about else [])
    suite[1:] = sorted(ranks, key=ranks.__getitem__)
    for one in summary.not_run:
        test = _add(suite, "testcase", classname=name, name=f"not run: {shorten(one.what, 120)}", file=file)
        _add(test, "error" if one.blocks else "skipped", message=commands.complete(one.reason))
    if "incomplete" in summary.labels and (summary.stopped or suite.find(".//error") is None):
        # An incomplete audit gets an error of its own, or CI could read the file as a pass.
        audit = _add(suite, "testcase", classname=name, name="the audit is complete", file=file)
        _add(
            audit, "error", type="incomplete", message=commands.complete(summary.stopped or summary.headline)
        )
    remarks = map(commands.complete, [*describe_measures(summary), *describe_labels(summary), *summary.notes])
    _add(
        suite,
        "system-out",
        "\n".join(
            [summary.headline, *filter(None, [describe_review(summary)]), *summary.rewritten, *remarks]
        ),
    )


def _add_change(test: Element, item: ReportItem, *, blocks: bool) -> None:
    story = "\n".join([f"{item.status}: {item.reason}", *item.details, *map(say, item.steps)])
    message = shorten(f"{item.status}: {item.reason}", 300)
    if blocks:
        _add(test, "failure" if item.level == "error" else "error", story, type=item.status, message=message)
    elif item.status in ("passed", "redundant"):
        _add(test, "system-out", story)
    else:
        _add(test, "skipped", story, message=message)


def _add_outcome(test: Element, result: CaseResult, steps: Sequence[str]) -> None:
    status = case_status(result)
    if status == "passed":
        return
    unmet = sorted(
        (one for one in result.assertions if one.outcome != "passed" or one.fixed),
        key=lambda one: assertion_status(one) != status,
    )
    lines = [f"{assertion_status(one)}: {one.assertion.text.rstrip('.')}: {one.evidence}" for one in unmet]
    message = shorten(f"{status}: {result.reason}" if result.reason else next(iter(lines), status), 300)
    tag = _TAGS.get(status, "skipped")
    if tag == "failure" and (trial := result.shown_trial):
        lines += [f"prompt: {shorten(result.case.prompt, 1000)}"]
        lines += [f"reply: {shorten(trial.answer.output or '', 2000)}"]
    attributes = {"system-out": {}, "skipped": {"message": message}}
    _add(test, tag, "\n".join([*lines, *steps]), **attributes.get(tag, {"type": status, "message": message}))
