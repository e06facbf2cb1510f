"""Try one edit that no stored case has shown to break anything."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from pathlib import PurePosixPath
from typing import Any

from agent_audit.audit.case import why_not_testable
from agent_audit.audit.context import Context
from agent_audit.changes.edit_tests import EditWriter, find_echo, state_claim
from agent_audit.changes.find import Difference, Edit
from agent_audit.changes.old_and_new import BEFORE, Contrast, compare_versions, find_culprits
from agent_audit.errors import AuditError
from agent_audit.generate.assertions import write_assertions
from agent_audit.generate.proposals import restate
from agent_audit.generate.selection import sign
from agent_audit.records.call import CallError
from agent_audit.records.edit import EditOutcome, EditResult, EditTest
from agent_audit.records.result import SKILL, CaseResult
from agent_audit.records.suite import Assertion, Case
from agent_audit.skill.excerpt import find_unseen_files
from agent_audit.skill.layout import is_document
from agent_audit.text.phrases import name_cases
from agent_audit.trials.case_trials import Arm, CaseTrials
from agent_audit.variants.compare_arms import Site

_DATA_SUFFIXES = (".json", ".yaml", ".yml", ".toml", ".csv", ".tsv", ".xml", ".html", ".css", ".j2")
_SHOWN_CHARS = 4000


def describe_difference(trials: CaseTrials, difference: Contrast) -> dict[str, Any]:
    """The fields of an `EditResult` that show what was tried."""
    telling = {"before": difference.before, "after": difference.after}
    replies = {name: reply[:_SHOWN_CHARS] for name, reply in telling.items() if reply is not None}
    facts = {"assertion": difference.assertion.text, "reason": difference.evidence}
    return _show_replies(trials) | replies | facts


def _show_replies(trials: CaseTrials) -> dict[str, Any]:
    arms = {"before": trials.answered(BEFORE), "after": trials.answered(SKILL)}
    replies = {name: (some[0].answer.output or "")[:_SHOWN_CHARS] for name, some in arms.items() if some}
    return {"prompt": trials.job.case.prompt, **replies}


@dataclass(frozen=True)
class EditTrial:
    context: Context
    writer: EditWriter
    changes: Difference
    edit: Edit
    listed: EditResult

    async def run(
        self, known: EditTest | None, stored: Sequence[CaseResult]
    ) -> tuple[EditResult, EditTest | None]:
        """`known` is the test that an earlier run wrote for the edit, and `stored` the suite's results."""
        if settled := self._settle_without_a_test(stored):
            return settled, None
        try:
            test = known or await self.writer.write_test(self.edit, self.listed.id)
            if not test.was_rule and not test.is_rule:
                return self._end("no-rule", "it orders nothing"), test
            trial = replace(self, listed=self.listed.model_copy(update={"same_meaning": test.same_meaning}))
            if test.case is None:
                return trial._end("unverified", "the writer gave no usable case for it"), test
            return await trial._try(test, test.case)
        except (CallError, AuditError) as error:
            return self._end("unverified", f"it could not be tested: {error}"), None

    def _settle_without_a_test(self, stored: Sequence[CaseResult]) -> EditResult | None:
        edit, path = self.edit, PurePosixPath(self.edit.file)
        if self.listed.outcome == "accepted":
            return self.listed
        if edit.part == "header":
            return self._end("no-rule", "it is in the frontmatter, which says when the skill is loaded")
        if edit.kind == "moved" and not edit.in_new_light:
            return self._end("kept", "it moved within its section", same_meaning=True)
        target = self.context.grader.target
        if edit.part != "file" and edit.file in find_unseen_files(self.changes.new, target):
            return self._end("unverified", f"{edit.file} does not fit in the prompt of {target.label}")
        if edit.part != "file":
            return None
        is_named = any(path.name in text for text in self.changes.new.texts.values())
        if (
            edit.kind == "added"
            or is_document(self.changes.new.root / path)
            or (edit.kind == "removed" and not is_named)
        ):
            return self._end("no-rule", "no instruction depends on it")
        if path.suffix.lower() in _DATA_SUFFIXES and (edit.was or edit.now):
            return None
        names = [
            path.name,
            *(
                PurePosixPath(file).name
                for file, text in self.changes.new.texts.items()
                if path.stem in text and not file.endswith(".md")
            ),
        ]
        users = [
            result.case.id
            for result in stored
            if result.verdict == "passed"
            and any(
                name in str(call.input)
                for trial in result.trials
                for call in trial.answer.tool_calls
                for name in names
            )
        ]
        if users:
            return self._end("kept", f"it was used in {name_cases(users)}, with no failure")
        return self._end(
            "unverified", "no passing case used this file. Add one that does, or accept the edit"
        )

    async def _try(self, test: EditTest, case: Case) -> tuple[EditResult, EditTest]:
        if reason := why_not_testable(self.context, case):
            return self._end("unverified", reason), test
        trials = self.context.open_trials(case)
        old_side = None
        if test.was_rule:
            old_side, test, trials = await self._try_two_messages(test, trials)
        if old_side and (old_side.outcome == "broke" or test.same_meaning or not test.is_rule):
            return old_side, test
        new_side, test = await self._try_new_words(test, trials)
        # That the new words hold does not show that nothing was lost with the old.
        doubtful = old_side and old_side.outcome == "unverified" and new_side.outcome != "fails"
        return old_side if old_side and doubtful else new_side, test

    async def _try_two_messages(
        self, test: EditTest, trials: CaseTrials
    ) -> tuple[EditResult, EditTest, CaseTrials]:
        """If the first message decides nothing, a second is tried. Returns the test and trials that decided."""
        first, found = await self._try_old_words(test, trials)
        if first.outcome != "unverified" or found.finding in ("errored", "lost"):
            return first, test, trials
        case = await self.writer.write_second_case(self.edit, self.listed.id, test)
        if case is None or why_not_testable(self.context, case):
            return first, test, trials
        retest, retrials = test.model_copy(update={"case": case}), self.context.open_trials(case)
        second, _ = await self._try_old_words(retest, retrials)
        # A pass on one message does not explain away a drop on another.
        may_clear = test.same_meaning or found.finding != "unclear"
        if second.outcome == "broke" or (second.outcome == "kept" and may_clear):
            return second, retest, retrials
        return first, test, trials

    async def _try_old_words(self, test: EditTest, trials: CaseTrials) -> tuple[EditResult, Contrast]:
        assert self.edit.old is not None
        case, judge, expected = trials.job.case, self.context.grader.judge, not test.same_meaning
        rule = sign(restate(state_claim(self.changes.old, self.edit.old, self.listed.id, test.was_kind)))
        # If even the old version fails the assertions, the judge is asked about the rule itself.
        for assertions in filter(None, (case.assertions, (rule,))):
            site = Site(case, trials, assertions)
            found = await compare_versions(judge, site, self.changes, loss_expected=expected)
            if found.finding != "unfit":
                break
        facts, doubt = describe_difference(trials, found), None
        if found.finding == "lost" and not expected:
            site = replace(site, assertions=(found.assertion,))
            if self.edit not in await find_culprits(judge, site, self.changes, [self.edit]):
                doubt = "another edit makes its test fail"
        elif found.finding == "kept" and expected:
            doubt = self._doubt_pass(site, found.assertion)
        elif found.finding == "errored":
            doubt = next((trial.answer.fault.message for trial in trials.all if trial.answer.fault), None)
        if doubt:
            return self._end("unverified", **facts | {"reason": doubt}), found
        outcomes: dict[str, EditOutcome] = {"lost": "broke", "kept": "kept"}
        return self._end(outcomes.get(found.finding, "unverified"), **facts), found

    def _doubt_pass(self, site: Site, assertion: Assertion) -> str | None:
        """Why passing the test does not show that a rule whose meaning has changed is still kept."""
        if not self.context.grader.judge.can_accuse(assertion):
            return "only the small judge says that it is still kept"
        if find_echo(site.case.prompt, site.assertions):
            return "its test's message gives the answer away"
        return self.writer.doubt_pass(assertion)

    async def _try_new_words(self, test: EditTest, trials: CaseTrials) -> tuple[EditResult, EditTest]:
        assert self.edit.new is not None
        grader, arm = self.context.grader, Arm(SKILL, self.changes.new)
        (first,) = await trials.take(arm, 1, ())
        if first.answer.fault is not None:
            raise CallError(first.answer.fault.kind, first.answer.fault.message)
        if not test.for_new_words:
            claim = state_claim(self.changes.new, self.edit.new, self.listed.id, test.now_kind)
            bare = trials.job.case.model_copy(update={"assertions": (), "expected_output": claim.rule})
            fresh = CaseTrials(replace(trials.job, case=bare), None, [first])
            written = await write_assertions(self.context.writer, grader.judge, fresh, [claim])
            test = test.model_copy(update={"for_new_words": written.after.assertions})
        case = trials.job.case.model_copy(update={"assertions": test.for_new_words})
        results = await grader.grade(case, trials, [arm], 1)
        worst = min(results, key=lambda one: (one.outcome != "failed", one.outcome in ("passed", "flaky")))
        if worst.outcome != "failed" and not any(one.assertion.counts_as_evidence for one in results):
            return self._end(
                "unverified", "its situation did not arise in its test", **_show_replies(trials)
            ), test
        outcomes: dict[str, EditOutcome] = {"failed": "fails", "passed": "holds", "flaky": "holds"}
        facts = _show_replies(trials) | {"assertion": worst.assertion.text, "reason": worst.evidence}
        return self._end(outcomes.get(worst.outcome, "unverified"), **facts), test

    def _end(self, outcome: EditOutcome, reason: str, **facts: Any) -> EditResult:
        blocking = outcome in ("broke", "fails") or (outcome == "unverified" and not self.listed.same_meaning)
        return self.listed.model_copy(
            update={"outcome": outcome, "reason": reason, "blocking": blocking, **facts}
        )
