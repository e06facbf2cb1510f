"""Try one change on both versions, within its share of the allowance."""

from dataclasses import dataclass, field, replace
from typing import Any

from agent_audit.changes.allowance import OutOfCallsError, Share
from agent_audit.changes.blame import count_undo_trials, measure_without
from agent_audit.changes.cases import find_echo, state_rules, write_test
from agent_audit.changes.lab import Lab
from agent_audit.changes.plan import WRITER_CALLS, list_open_edits
from agent_audit.changes.subject import Subject
from agent_audit.changes.writer import Effect
from agent_audit.errors import AuditError
from agent_audit.generate.assertions import gather_evidence
from agent_audit.generate.proposals import restate
from agent_audit.generate.selection import find_unfairness, sign
from agent_audit.records.call import CallError
from agent_audit.records.change import Change, ChangeFinding
from agent_audit.records.edit import EditTest
from agent_audit.records.result import Contrast
from agent_audit.records.suite import Assertion, Case
from agent_audit.skill.excerpt import find_unseen_files
from agent_audit.trials.case_trials import CaseTrials
from agent_audit.variants.compare import EXPECTED_LOSS, UNLIKELY_LOSS, Policy, compare, describe
from agent_audit.variants.compare_arms import Site, sample_both, take_lacks

# What a test usually takes if the judge grades it: one of a loss, of new words, and of a rule that should stay.
LOSS_TRIALS, NEW_WORDS_TRIALS, STAYING_TRIALS = 7, 6, 2
_KEPT_SHARE = 0.75
# The failures that show new words to be disobeyed.
_CONFIRMATIONS = 4


class _UntestableError(Exception):
    """Its message says why."""


@dataclass
class Probe:
    """With `of_risk`, it tries what else the change may have spoilt, and not what it does."""

    lab: Lab
    subject: Subject
    share: Share
    of_risk: bool = False
    _test: EditTest | None = None
    _paid: dict[tuple[object, ...], int] = field(default_factory=dict)
    _facts: dict[str, Any] = field(default_factory=dict)
    _unrelated: dict[str, bool] = field(default_factory=dict)

    @property
    def _effect(self) -> Effect:
        return self.subject.risk if self.of_risk else self.subject.effect

    async def run(self) -> Change:
        subject, lab = self.subject, self.lab
        unseen = find_unseen_files(lab.difference.new, lab.target)
        if not self.of_risk and all(edit.file in unseen for edit in subject.edits):
            reason = f"{subject.edits[0].file} does not fit in the prompt of {lab.target.label}."
            return subject.end("not-tried", reason, try_with="agent")
        try:
            found = await self._try()
            # A test that decided nothing is written anew next time.
            if self._test and found.finding != "undecided":
                lab.saved.keep_test(self._key, self._test)
            return found
        except OutOfCallsError:
            finding: ChangeFinding = "undecided" if self._facts else "not-tried"
            reason = (
                "The allowance of calls ran out before it was decided."
                if self._facts
                else "It was beyond the allowance of calls."
            )
            return self._end(finding, reason, try_with="all")
        except _UntestableError as error:
            return subject.end("not-tried", str(error))
        except (CallError, AuditError) as error:
            return self._end("errored", f"It could not be tried: {error}", try_with="again")

    async def _try(self) -> Change:
        subject, effect = self.subject, self._effect
        should_stay = effect.should_stay
        is_loss = bool(effect.was) and (subject.is_unmentioned_loss or not effect.now)
        trials = STAYING_TRIALS if should_stay else LOSS_TRIALS if is_loss else NEW_WORDS_TRIALS
        await self.share.reserve(
            WRITER_CALLS + 2 * trials, patient=subject.is_unmentioned_loss and not self.of_risk
        )
        test, site = await self._open(None)
        if should_stay:
            return await self._try_staying(site)
        if not is_loss:
            return await self._try_new_words(test, site)
        found = await self._try_old_words(site)
        if found.finding == "undecided" and subject.is_unmentioned_loss:
            first, (retest, resite) = found, await self._open(site.case)
            found = await self._try_old_words(resite)
            # A pass on one message does not explain away a drop on another.
            had_dropped = first.tried is not None and first.tried.outcome == "undecided"
            if found.finding == "kept-anyway" and had_dropped:
                found = first
            else:
                test, site = retest, resite
        if effect.now and found.finding in ("kept-anyway", "undecided"):
            new_side = await self._try_new_words(test, site)
            # That the new words are obeyed does not show that nothing was lost with the old.
            is_settled = found.finding == "kept-anyway" and new_side.finding != "undecided"
            return new_side if is_settled or new_side.fails else found
        return found

    @property
    def _key(self) -> str:
        return self.subject.read.key + "-risk" * self.of_risk

    async def _open(self, earlier: Case | None) -> tuple[EditTest, Site]:
        """The change's test, or with `earlier` a second one, and its assertions on the old words."""
        lab, key = self.lab, self._key + "-2" * bool(earlier)
        await self.share.spend(WRITER_CALLS)
        saved = None if earlier else lab.saved.find_test(key)
        test = saved or await write_test(lab, self._effect, self.subject.change.id, key, earlier)
        if test.case is None:
            raise _UntestableError("The writer gave no usable case for it.")
        if reason := lab.why_not_testable(test.case):
            raise _UntestableError(f"{reason[0].upper()}{reason[1:].rstrip('.')}.")
        self._test = test
        trials = lab.open_trials(test.case, ())
        return test, Site(test.case, trials, test.case.assertions, beside=test.for_new_words)

    async def _pay(self, site: Site, old: int, new: int) -> None:
        """For the trials that bring each version to these counts, and for the judge's calls on them."""
        judged = frozenset(one.text for one in (*site.assertions, *site.beside) if one.judged)
        calls = 0
        for arm, count in (("old", old), ("new", new)):
            prices = {
                "trials": self.lab.count_calls(site.case),
                judged: any(one.judged for one in site.assertions),
            }
            for what, each in prices.items():
                paid = self._paid.get((site.case.id, arm, what), 0)
                calls += max(count - paid, 0) * each
                self._paid[site.case.id, arm, what] = max(count, paid) if each else paid
        await self.share.spend(calls)

    async def _weigh_lacks(self, site: Site, old: int, new: int) -> Site:
        """If only some trials went without a thing, it leaves their failures open, unless it is beside the point."""
        lab = self.lab
        lacks = await take_lacks(site, [lab.old, lab.new], (old, new))
        if lacks and (
            unweighed := frozenset.union(*lacks) - frozenset.intersection(*lacks) - self._unrelated.keys()
        ):
            await self.share.spend(1)
            said = await lab.writer.is_unrelated(sorted(unweighed), self._effect, site.case.prompt)
            self._unrelated |= dict.fromkeys(unweighed, said)
        return replace(site, overlooked=frozenset(filter(self._unrelated.get, self._unrelated)))

    async def _compare(self, site: Site, policy: Policy) -> tuple[Assertion, Contrast]:
        lab = self.lab
        for looks, look in enumerate(policy.looks, 1):
            await self._pay(site, *look)
            site = await self._weigh_lacks(site, *look)
            found = await compare(lab.judge, [site], lab.old, lab.new, policy, looks)
            assertion, contrast = found.each[0]
            self._show(site.trials, assertion, contrast)
            if not found.may_tell:
                break
        if contrast.outcome == "errored":
            raise CallError("empty", contrast.error or "no trial could be graded")
        return assertion, contrast

    async def _try_old_words(self, site: Site) -> Change:
        """Did the old version do this, and does the new one not?"""
        subject = self.subject
        assertion, contrast = await self._compare(site, EXPECTED_LOSS)
        old_rule, _ = state_rules(self.lab, self._effect, subject.change.id)
        if not contrast.before.passes and old_rule and not any(one.judged for one in site.assertions):
            # A check may be too literal, so the judge is asked about the rule itself.
            site = Site(site.case, site.trials, (sign(restate(old_rule)),))
            assertion, contrast = await self._compare(site, EXPECTED_LOSS)
        counts = f"{contrast.before} trials before, and {contrast.after} now"
        if contrast.outcome == "worse":
            return self._end(
                "works" if subject.change.meant else "lost", f"The old rule was kept in {counts}."
            )
        if not contrast.before.passes:
            return self._end(
                "undecided", "The old version did not do it either, on the message that was tried."
            )
        if contrast.outcome != "no-worse" or contrast.after.share < _KEPT_SHARE:
            return self._end("undecided", f"The old rule was kept in {counts}, which does not settle it.")
        if doubt := self._doubt_pass(site, assertion):
            return self._end("undecided", doubt)
        finding: ChangeFinding = "no-difference" if subject.change.meant else "kept-anyway"
        return self._end(finding, f"The rule is gone, but this model keeps it anyway: {counts}.")

    def _doubt_pass(self, site: Site, assertion: Assertion) -> str | None:
        """Why passing the test does not show that a rule which is gone is still kept."""
        if not self.lab.judge.can_accuse(assertion):
            return "Only the small judge says that it is still kept."
        if find_echo(site.case.prompt, site.assertions):
            return "Its test's message gives the answer away."
        return self.lab.writer.doubt_pass(assertion)

    async def _try_new_words(self, test: EditTest, old_site: Site) -> Change:
        """Does the new version do this, and did the old one not?"""
        lab = self.lab
        site = Site(old_site.case, old_site.trials, test.for_new_words, beside=old_site.assertions)
        each = NEW_WORDS_TRIALS // 2
        await self._pay(site, each, each)
        site = await self._weigh_lacks(site, each, each)
        before, after = await sample_both(lab.judge, [site], [lab.old, lab.new], (each, each))
        if not all(after.count(one.fingerprint).passes for one in site.assertions):
            await self._pay(site, each, _CONFIRMATIONS)
            before, after = await sample_both(lab.judge, [site], [lab.old, lab.new], (each, _CONFIRMATIONS))
        found = [(one, describe(one.fingerprint, before, after)) for one in site.assertions]
        assertion, contrast = min(found, key=lambda pair: (pair[1].after.share > 0.5, pair[1].before.share))
        old, new = contrast.before, contrast.after
        self._show(site.trials, assertion, contrast)
        if (error := after.error or before.error) and min(old.trials, new.trials) < each - 1:
            raise CallError("empty", error)
        if new.share > 0.5:
            if old.share > 0.5:
                return self._end(
                    "no-difference", f"The old version did this already: {old} trials, and {new} now."
                )
            return self._end("works", f"The new rule is kept in {new} trials, against {old} before.")
        if new.passes or new.trials < _CONFIRMATIONS or not lab.judge.can_accuse(assertion):
            return self._end(
                "undecided", f"The new rule was kept in only {new} trials, against {old} before."
            )
        if lacks := {clause for one in site.trials.all for clause in one.answer.withheld} - site.overlooked:
            return self._end("undecided", f"The new rule was not kept, but {min(lacks)}.")
        if unfair := await self._find_unfairness(site, assertion):
            return self._end("undecided", f"Its test shows nothing, since {unfair}.")
        return self._end("not-obeyed", f"The model does not obey it: {new} trials, and {old} before.")

    async def _find_unfairness(self, site: Site, assertion: Assertion) -> str | None:
        await self.share.spend(1)
        writer, (_, rule) = (
            self.lab.writer.writer,
            state_rules(self.lab, self._effect, self.subject.change.id),
        )
        assert rule is not None
        evidence = replace(gather_evidence(writer, site.trials, ()), claims=(rule,))
        return await find_unfairness(assertion, evidence, writer)

    async def _try_staying(self, site: Site) -> Change:
        """Is a rule that should be as it was still kept as often?"""
        lab, subject = self.lab, self.subject
        assertion, contrast = await self._compare(site, UNLIKELY_LOSS)
        counts = f"{contrast.before} trials before, and {contrast.after} now"
        if contrast.outcome != "worse":
            return self._end_staying(contrast)
        if self.of_risk:
            return self._end(
                "side-effect", f'It makes another rule worse, "{subject.read.risk}": kept in {counts}.'
            )
        if len(subject.edits) < len(list_open_edits(lab.difference)):
            await self.share.spend(
                count_undo_trials(contrast) * (self.lab.count_calls(site.case) + assertion.judged)
            )
            alone = Site(site.case, site.trials, (assertion,))
            if await measure_without(lab, alone, [subject], contrast) < 0.5:
                return self._end("undecided", "Another change makes its test fail.")
        return self._end("lost", f"It should have changed nothing, but the old rule was kept in {counts}.")

    def _end_staying(self, contrast: Contrast) -> Change:
        read, kept = self.subject.read, f"kept in {contrast.after} trials"
        if contrast.outcome != "no-worse":
            return self._end("undecided", f"The old rule was {kept}, and in {contrast.before} before.")
        if not contrast.after.passes:
            return self.subject.end("not-tried", "Neither version did it, on the message that was tried.")
        if read.kind == "moved" and self.lab.target.skill_in_prompt:
            reason = (
                f"It now stands only at {read.still_stated}, which an agent may not open in time. "
                f"It was {kept}, but this runner puts every file in the prompt."
            )
            return self._end("kept-anyway", reason, try_with="agent")
        if read.still_stated:
            return self._end("still-stated", f"It is still stated at {read.still_stated}, and was {kept}.")
        return self._end("wording", f"The rule is kept as before: {contrast.after} trials.")

    def _show(self, trials: CaseTrials, assertion: Assertion, contrast: Contrast) -> None:
        self._facts = {"prompt": trials.job.case.prompt, "assertion": assertion.text, "tried": contrast}

    def _end(self, finding: ChangeFinding, reason: str, **facts: Any) -> Change:
        return self.subject.end(finding, reason, **self._facts, **facts)
