"""What grading and saving will need, made ready while the first calls wait for the model."""

from collections.abc import Iterator
from importlib import import_module

from agent_audit.records.last_results import LastResults
from agent_audit.records.result import AssertionResult, CaseResult, Grade
from agent_audit.records.summary import Summary
from agent_audit.records.trial import Answer, Trial
from agent_audit.text.markdown import read_blocks

_MODULES = ("lint.rules", "audit.record", "report.terminal")


def prepare_to_finish() -> Iterator[object]:
    """Each step is short, and only fills a cache that would otherwise be filled on first use."""
    for kind in (Answer, Trial, Grade, AssertionResult, CaseResult):
        yield kind.model_rebuild()
    yield read_blocks("Prose.", 1)
    for name in _MODULES:
        yield import_module(f"agent_audit.{name}")
    from agent_audit.records.run import Run
    from agent_audit.report.page.rendering import load_template
    from agent_audit.store.evals_file import EvalAssertion, EvalEntry

    for saved in (Summary, LastResults, Run, EvalAssertion, EvalEntry):
        yield saved.model_rebuild()
    for name in ("layout", "run", "case", "claim", "finding", "rules", "skill"):
        yield load_template(f"{name}.html")
