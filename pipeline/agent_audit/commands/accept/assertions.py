"""Bring a case's assertions in line with a claim's new words."""

import re
from collections.abc import Sequence
from dataclasses import replace
from difflib import SequenceMatcher

from agent_audit.audit.context import Context
from agent_audit.checks.decide import describe_check, find_flaw, run_check
from agent_audit.generate.assertions import gather_evidence, propose_assertions, select_assertions
from agent_audit.generate.selection import sign
from agent_audit.records.call import CallError
from agent_audit.records.result import SKILL, CaseResult
from agent_audit.records.suite import Assertion, Case, Claim, Dropped
from agent_audit.records.trial import Answer
from agent_audit.store.suite_edits import SetPurpose
from agent_audit.trials.case_trials import Arm


async def rewrite_case(
    context: Context, case: Case, result: CaseResult | None, claim: Claim, successor: Claim | None
) -> list[str]:
    """Returns a line for each change. With no `successor`, the rule is gone, and its assertions go with it."""
    about = [one for one in case.real_assertions if case.claim_of(one) == claim.id]
    failing = [
        one.assertion
        for one in (result.assertions if result else ())
        if one.outcome not in ("passed", "flaky")
    ]
    old = [one for one in about if one.untouched and (successor is None or one in failing)]
    new: list[Assertion] = []
    if successor is not None and about and not (result and result.assertions):
        raise CallError(
            "empty", f"case {case.id} gave no result: {result.reason if result else 'it was not run'}"
        )
    if old:
        trials = context.open_trials(case)
        if successor is not None:
            (trial,) = await trials.add(Arm(SKILL, context.writer.skill))
            if trial.answer.fault is not None:
                raise CallError(trial.answer.fault.kind, trial.answer.fault.message)
            carried = {one.text: _carry_check(one, claim, successor, trial.answer) for one in old}
            new = [one for one in carried.values() if one]
            if rest := [one for one in old if not carried[one.text]]:
                evidence = replace(gather_evidence(context.writer, trials, ()), claims=(successor,))
                proposed = await context.services.choose_change_writer(context.writer).rewrite(
                    evidence, claim, rest
                )
                proposed = [
                    one
                    for one in proposed
                    if one.claim == claim.id and one.check not in [o.check for o in rest if o.check]
                ]
                written, _ = await select_assertions(
                    context.writer, context.grader.judge, trials, evidence, proposed, max(len(rest), 2)
                )
                new += written
        kept = [one for one in case.assertions if one not in old]
        new = [one for one in new if all(one.text != other.text for other in kept)]
        dropped = [
            Dropped(case=case.id, text=one.text, reason="its rule was edited")
            for one in old
            if one not in new
        ]
        ordered = new + kept if case.claim == claim.id else kept + new
        context.suite.apply(propose_assertions(context.writer, trials, ordered, dropped))
    if case.claim == claim.id:
        expected = ""
        if successor is not None:
            expected = carry_edit(case.expected_output, claim.quote, successor.quote) or expect(successor)
        context.suite.apply(SetPurpose(case, successor.id if successor else None, expected))
    lines = [f"kept, since a person wrote it: {one.text}" for one in about if not one.untouched]
    lines += [f"- {one.text}" for one in old if one not in new] + [
        f"+ {one.text}" for one in new if one not in old
    ]
    if successor and _count_checks(new) < _count_checks(old):
        lines.append("code could check fewer of the new assertions than of the old. Look them over.")
    return [f"  case {case.id}: {line}" for line in lines]


def expect(claim: Claim) -> str:
    return f"A reply that keeps the rule: {claim.rule}"


def _count_checks(assertions: Sequence[Assertion]) -> int:
    return sum(one.check is not None for one in assertions)


def _carry_check(old: Assertion, claim: Claim, successor: Claim, answer: Answer) -> Assertion | None:
    """The same check with the rule's edit made in it, which is exactly as strict, if the reply passes that."""
    if old.check is None or not isinstance(old.check.value, str):
        return None
    if not (value := carry_edit(old.check.value, claim.quote, successor.quote)):
        return None
    check = old.check.model_copy(update={"value": value})
    if find_flaw(check) or not run_check(check, answer).passed:
        return None
    text = carry_edit(old.text, claim.quote, successor.quote) or describe_check(check)
    return sign(old.model_copy(update={"text": text, "check": check}))


def carry_edit(text: str, before: str, after: str) -> str | None:
    """Replace in `text` the words that the edit replaced. None means that it holds none of them."""
    old, new = (re.findall(r"\w+|\W", words) for words in (before, after))
    swaps = {
        "".join(old[start:end]): "".join(new[new_start:new_end])
        for action, start, end, new_start, new_end in SequenceMatcher(
            None, old, new, autojunk=False
        ).get_opcodes()
        if action == "replace" and re.search(r"\w", "".join(old[start:end]))
    }
    pattern = "|".join(rf"(?:(?<!\w)|(?<=\\b)){re.escape(words)}(?!\w)" for words in swaps)
    carried = re.sub(pattern, lambda found: swaps[found[0]], text) if swaps else text
    return carried if carried != text else None
