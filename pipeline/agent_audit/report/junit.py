"""JUnit XML: a test suite for each run, and a test case for each case."""

from collections.abc import Sequence
from xml.etree import ElementTree
from xml.etree.ElementTree import Element

from agent_audit.records.result import CaseResult
from agent_audit.records.run import Run
from agent_audit.report.places import find_skill_folder
from agent_audit.report.plain import printable
from agent_audit.report.status import assertion_status, case_status
from agent_audit.report.wording import describe_labels
from agent_audit.text.phrases import shorten

_TOTALS = {"tests": "testcase", "failures": "failure", "errors": "error", "skipped": "skipped"}
_TAGS = {"regressed": "failure", "failed": "failure", "errored": "error", "flaky": "system-out"}


def render_junit(runs: Sequence[Run]) -> str:
    root = Element("testsuites", name="agent-audit")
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
    file = (find_skill_folder(run) / run.skill.main).as_posix()
    for result in run.cases:
        title = f"{result.case.id}: {shorten(result.case.prompt, 80)}"
        time = f"{sum(trial.duration_ms for trial in result.trials) / 1000:.3f}"
        _add_outcome(_add(suite, "testcase", classname=name, name=title, file=file, time=time), result)
    if "incomplete" in summary.labels and (summary.stopped or not summary.cases.errored):
        # An incomplete audit gets an error of its own, or CI could read the file as a pass.
        audit = _add(suite, "testcase", classname=name, name="the audit is complete", file=file)
        _add(audit, "error", type="incomplete", message=summary.stopped or summary.headline)
    _add(suite, "system-out", "\n".join([summary.headline, *describe_labels(summary), *summary.notes]))


def _add_outcome(test: Element, result: CaseResult) -> None:
    status = case_status(result)
    if status == "passed":
        return
    unmet = sorted(
        (one for one in result.assertions if one.outcome != "passed"),
        key=lambda one: assertion_status(one) != status,
    )
    lines = [f"{assertion_status(one)}: {one.assertion.text}: {one.evidence}" for one in unmet]
    message = shorten(f"{status}: {result.reason}" if result.reason else next(iter(lines), status), 300)
    tag = _TAGS.get(status, "skipped")
    if tag == "failure" and (trial := result.shown_trial):
        lines += [f"prompt: {shorten(result.case.prompt, 1000)}"]
        lines += [f"reply: {shorten(trial.answer.output or '', 2000)}"]
    attributes = {"system-out": {}, "skipped": {"message": message}}
    _add(test, tag, "\n".join(lines), **attributes.get(tag, {"type": status, "message": message}))
