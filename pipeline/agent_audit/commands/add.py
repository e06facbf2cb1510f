"""Store a case as a person's own, so that the tool never rewrites it."""

from collections.abc import Sequence

from agent_audit.audit.load import LoadedSkill
from agent_audit.audit.suite_file import SuiteFile
from agent_audit.errors import AuditError
from agent_audit.records.suite import Case
from agent_audit.store.suite import is_real
from agent_audit.store.suite_edits import KeepCase


def keep_case(loaded: LoadedSkill, case: Case, claim: str | None, expected: Sequence[str]) -> Case:
    """Add the case, or take over the stored one that has the same input."""
    if loaded.foreign:
        raise AuditError(f"{loaded.paths.suite} is another tool's file and is never rewritten. Drop --suite.")
    if not is_real(case):
        raise AuditError("The prompt is empty. Give the user's message after --prompt.")
    known = [one.id for one in loaded.suite.claims]
    if claim is not None and claim not in known:
        raise AuditError(f"--claim {claim}: the suite's rules are {', '.join(known) or 'not yet written'}.")
    suite = SuiteFile(loaded)
    suite.apply(KeepCase(case, claim, expected))
    return next(other for other in suite.current.own_cases if other.stimulus == case.stimulus)
