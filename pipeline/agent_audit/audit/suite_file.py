"""The one place where an audit changes its suite."""

from agent_audit.audit.load import LoadedSkill
from agent_audit.records.suite import Case, CaseId
from agent_audit.store.suite_draft import edit_suite
from agent_audit.store.suite_edits import SuiteEdit


class SuiteFile:
    """`current` is the skill with its suite as last saved. A frozen suite, or another tool's, takes no edit."""

    def __init__(self, loaded: LoadedSkill, *, frozen: bool = False) -> None:
        self.current = loaded
        self.writable = not frozen and not loaded.foreign

    def apply(self, *edits: SuiteEdit) -> None:
        for edit in edits if self.writable else ():
            with edit_suite(self.current.paths, self.current.skill.name) as draft:
                edit.apply(draft)
        if edits and self.writable:
            self.current = self.current.reread()

    def find(self, case_id: CaseId) -> Case | None:
        return next((case for case in self.current.own_cases if case.id == case_id), None)
