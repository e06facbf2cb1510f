"""Grade a trial: code decides what it can, and the judge the rest in one call."""

import re
from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Any

from agent_audit.checks.decide import Decision, run_check
from agent_audit.models.structured import Question, StructuredModel, fields, many, string
from agent_audit.prompts.render import render
from agent_audit.prompts.transcript import assistant_side
from agent_audit.records.call import CallError, Image
from agent_audit.records.record import Record, digest
from agent_audit.records.result import Grade
from agent_audit.records.suite import Assertion
from agent_audit.records.trial import Trial
from agent_audit.skill.excerpt import estimate_tokens
from agent_audit.store.cache import Cache
from agent_audit.text.phrases import find_quote, is_negative, shorten, split_condition

JUDGE_FAILED = "the judge failed"
_NO_BREACH = "the judge found nothing against it"
_PROHIBITION = re.compile(
    r"(?i)(?:the (?:reply|response|output) )?(?:keeps this rule: )?"
    r"(?:(?:never|do(?:es)? not|don['’]t) |avoid (?=this: ))(?P<deed>.+)"
)
_SHARE_OF_CONTEXT = 0.7
# Otherwise one slip of the judge on a reply that never varies would be confirmed four times over.
_RETRY_TEMPERATURE = 0.4


class _Stored(Record):
    passed: bool
    evidence: str
    quote: str | None


@dataclass(frozen=True)
class JudgeInput:
    """What the user gave the assistant. Each `repeat` is judged afresh, even if its reply is the same."""

    message: str
    images: tuple[Image, ...] = ()
    repeat: int = 0


@dataclass
class Judge:
    asker: StructuredModel
    cache: Cache
    evidence_rule: str | None = None
    _known: dict[str, Decision] = field(default_factory=dict)

    @cached_property
    def _system(self) -> str:
        return render("judge_system", small=self.asker.profile.small, evidence_rule=self.evidence_rule)

    async def decide(self, statements: Sequence[str], scene: JudgeInput, work: str) -> list[Decision]:
        """One decision per statement. Whatever the judge leaves unproven is undecided, never a pass or a fail."""
        profile = self.asker.profile
        context = digest(profile.model, profile.endpoint, self._system, scene.message, work, scene.repeat)
        keys = {text: digest(context, text, [image.data for image in scene.images]) for text in statements}
        decided = {text: known for text, key in keys.items() if (known := self._recall(key))}
        undecided: dict[str, Decision] = {}
        for again in (False, True):
            if not (open_ones := [text for text in keys if text not in decided]):
                break
            try:
                answers = await self._ask(open_ones, scene, work, again)
            except CallError as error:
                undecided = dict.fromkeys(open_ones, Decision(None, f"{JUDGE_FAILED}: {error}"))
                break
            for text, decision in zip(open_ones, answers, strict=True):
                if decision.passed is None:
                    undecided[text] = decision
                else:
                    decided[text] = self._known[keys[text]] = decision
                    stored = _Stored(passed=decision.passed, evidence=decision.evidence, quote=decision.quote)
                    self.cache.put(keys[text], stored.model_dump_json())
        return [decided.get(text) or undecided[text] for text in statements]

    def _recall(self, key: str) -> Decision | None:
        if key not in self._known and (stored := self.cache.get(key, _Stored)):
            return Decision(stored.passed, stored.evidence, stored.quote)
        return self._known.get(key)

    async def _ask(
        self, statements: Sequence[str], scene: JudgeInput, work: str, again: bool
    ) -> list[Decision]:
        profile = self.asker.profile
        if estimate_tokens(scene.message + work) > profile.context_tokens * _SHARE_OF_CONTEXT:
            raise CallError(
                "limit", f"the trial is too long for {profile.model} to read. Name a larger --judge."
            )
        asked = [(profile.small and _affirm(text)) or text for text in statements]
        reason = {} if profile.small else {"reason": string(300)}
        quote = string(90 if profile.small else 300)
        verdict = fields(n={"type": "integer"}, quote=quote, **reason, holds={"type": "boolean"})
        question = Question(
            "judge",
            self._system,
            {"message": scene.message, "work": work, "assertions": asked, "again": again},
            fields(verdicts=many(verdict, len(statements), len(statements))),
            temperature=_RETRY_TEMPERATURE if scene.repeat else 0.0,
            images=scene.images if "vision" in profile.abilities else (),
        )
        verdicts = (await self.asker.ask(question))["verdicts"]
        decisions = (
            _weigh(text, [verdict for verdict in verdicts if verdict["n"] == number], work)
            for number, text in enumerate(asked, 1)
        )
        return [
            decision if text == put else _invert(decision)
            for text, put, decision in zip(statements, asked, decisions, strict=True)
        ]


def _affirm(statement: str) -> str | None:
    """What a simple prohibition forbids, as a plain statement. A small judge gets lost in the negation."""
    match = _PROHIBITION.fullmatch(statement)
    if match is None or is_negative(match["deed"]) or split_condition(match["deed"])[0]:
        return None
    return f"The reply does {match['deed']}"


def _invert(decision: Decision) -> Decision:
    if decision.passed is None:
        return decision
    if decision.passed:
        return Decision(False, f"the judge found a breach: {decision.evidence}", decision.quote)
    return Decision(True, _NO_BREACH)


def _weigh(statement: str, verdicts: list[dict[str, Any]], work: str) -> Decision:
    if len({verdict["holds"] for verdict in verdicts}) != 1:
        return Decision(None, "the judge gave no single verdict on this assertion")
    verdict = verdicts[0]
    quote = find_quote(work, verdict["quote"])
    shown = f'"{shorten(quote, 200)}"' if quote else ""
    reason = shorten(verdict.get("reason", ""), 300)
    if not verdict["holds"]:
        return Decision(False, " ".join(filter(None, [reason or "the judge found it untrue", shown])), quote)
    if is_negative(statement):
        return Decision(True, reason or _NO_BREACH, quote if reason else None)
    if quote is None:
        return Decision(None, "the judge passed it without a quote that is in the output")
    return Decision(True, shown, quote)


async def grade_trial(
    trial: Trial, assertions: Sequence[Assertion], scene: JudgeInput, judge: Judge | None
) -> list[Grade | None]:
    """A grade for each assertion, or None where it is a person's to give or there is no judge."""
    judged = [a.text for a in assertions if a.judged]
    decisions: dict[str, Decision] = {}
    if judged and judge is not None:
        scene = replace(scene, repeat=trial.repeat)
        decisions = dict(
            zip(judged, await judge.decide(judged, scene, assistant_side(trial.answer)), strict=True)
        )
    grades: list[Grade | None] = []
    for assertion in assertions:
        decision = (
            run_check(assertion.check, trial.answer) if assertion.check else decisions.get(assertion.text)
        )
        if decision is None or assertion.human_review:
            grades.append(None)
            continue
        grades.append(
            Grade(
                trial_id=trial.id,
                arm=trial.arm,
                passed=decision.passed,
                evidence=decision.evidence,
                quote=decision.quote,
                by="code" if assertion.check else "judge",
            )
        )
    return grades
