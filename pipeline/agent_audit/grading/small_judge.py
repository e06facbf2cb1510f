"""A judge that is a small model. It errs the same way on like replies, so retries do not confirm it."""

import re
from collections.abc import Sequence

from agent_audit.checks.decide import Decision
from agent_audit.grading.judge import NO_BREACH, Judge, JudgeInput
from agent_audit.records.suite import Assertion
from agent_audit.records.trial import Trial
from agent_audit.store.reviews import Labelled
from agent_audit.text.phrases import count_of, is_negative, split_condition

_PROHIBITION = re.compile(
    r"(?i)(?:the (?:reply|response|output) )?(?:keeps this rule: )?"
    r"(?:(?:never|do(?:es)? not|don['’]t) |avoid (?=this: ))(?P<deed>.+)"
)


class SmallJudge(Judge):
    system_prompt = "small/judge_system"
    omitted = ("about", "reason")
    quote_chars = 90
    reason_chars = 160

    def should_read(self, trial: Trial, *, counted: bool) -> bool:
        return counted or trial.arm == "skill"

    def can_accuse(self, assertion: Assertion) -> bool:
        return assertion.check is not None or not assertion.untouched

    def needs_quote(self, statement: str, about: str) -> bool:
        return not is_negative(statement)

    def count_verdicts(self, statements: int) -> tuple[int, int]:
        return statements, statements

    def list_precedents(self, statements: Sequence[str], work: str) -> Sequence[Labelled]:
        return ()

    def qualify(self, passes: int) -> str | None:
        return (
            f"The small judge passed {count_of(passes, 'assertion')}, and it passes too much. "
            "`agent-audit review --all` shows them."
        )

    async def _ask(
        self, statements: Sequence[str], given: JudgeInput, work: str, again: bool
    ) -> list[Decision]:
        """It gets lost in a negation, so it is asked whether the reply does what a prohibition forbids."""
        asked = [_affirm(text) or text for text in statements]
        decisions = await super()._ask(asked, given, work, again)
        return [
            decision if text == put else _invert(decision)
            for text, put, decision in zip(statements, asked, decisions, strict=True)
        ]


def _affirm(statement: str) -> str | None:
    match = _PROHIBITION.fullmatch(statement)
    if match is None or is_negative(match["deed"]) or split_condition(match["deed"])[0]:
        return None
    return f"The reply does {match['deed']}"


def _invert(decision: Decision) -> Decision:
    if decision.passed is None:
        return decision
    if decision.passed:
        return Decision(False, f"the judge found a breach: {decision.evidence}", decision.quote)
    return Decision(True, NO_BREACH)
