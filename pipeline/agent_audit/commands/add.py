"""Store a case as a person's own, so that the tool never rewrites it."""

from collections.abc import Sequence

from agent_audit.audit.load import LoadedSkill, select_cases
from agent_audit.errors import AuditError
from agent_audit.records.run import Run
from agent_audit.records.suite import Assertion, Case
from agent_audit.store.suite import is_real
from agent_audit.store.suite_draft import edit_suite


def find_saved_case(run: Run, case_id: str) -> Case:
    return select_cases([result.case for result in run.cases], [case_id])[0]


def keep_case(loaded: LoadedSkill, case: Case, claim: str | None, expected: Sequence[str]) -> Case:
    """Add the case, or take over the stored one that has the same input."""
    if loaded.foreign:
        raise AuditError(f"{loaded.paths.suite} is another tool's file and is never rewritten. Drop --suite.")
    if not is_real(case):
        raise AuditError("The prompt is empty. Give the user's message after --prompt.")
    known = [one.id for one in loaded.suite.claims]
    if claim is not None and claim not in known:
        raise AuditError(f"--claim {claim}: the suite's claims are {', '.join(known) or 'not yet written'}.")
    with edit_suite(loaded.paths, loaded.skill.name) as draft:
        stored = next((other for other in draft.suite.evals if other.stimulus == case.stimulus), None)
        kept = [one.model_copy(update={"generated": None}) for one in (stored or case).real_assertions]
        kept += [Assertion(text=text) for text in expected if all(text != one.text for one in kept)]
        marks = {"generated": None, "claim": claim or (stored or case).claim}
        if stored is None:
            draft.add_cases([case.model_copy(update={**marks, "assertions": tuple(kept)})])
        else:
            draft.set_fields(stored, marks)
            draft.set_assertions(stored, kept)
    return next(other for other in loaded.reread().own_cases if other.stimulus == case.stimulus)
