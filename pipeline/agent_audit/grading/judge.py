"""Grade a trial: code decides what it can, and the judge the rest in one call."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from functools import cached_property
from typing import ClassVar, Literal

from pydantic import StrictBool

from agent_audit.checks.decide import Decision
from agent_audit.concurrency import map_ordered
from agent_audit.models.structured import Question, StructuredModel, sized
from agent_audit.prompts.render import render
from agent_audit.records.call import CallError, Image
from agent_audit.records.record import Record, digest
from agent_audit.records.suite import Assertion
from agent_audit.records.trial import Trial
from agent_audit.skill.excerpt import estimate_tokens
from agent_audit.store.cache import Cache
from agent_audit.store.reviews import Labelled, Reviews
from agent_audit.text.phrases import find_quote, has_phrase, shorten

NO_BREACH = "the judge found nothing against it"
_SHARE_OF_CONTEXT = 0.7
_USUAL_MOST_VERDICTS = 20
# Otherwise one slip of the judge on a reply that never varies would be confirmed four times over.
_RETRY_TEMPERATURE = 0.4


class _Verdict(Record):
    n: int
    about: Literal["present", "absent"] = "present"
    quote: str = sized(300)
    reason: str = sized(300, default="")
    holds: StrictBool


class _Verdicts(Record):
    verdicts: tuple[_Verdict, ...]


class _Stored(Record):
    passed: bool
    evidence: str
    quote: str | None


@dataclass(frozen=True)
class JudgeInput:
    """What the user gave the assistant. Each `repeat` is judged afresh, even if its reply is the same.

    Where the work holds the user's later messages, `own_work` is the rest, from which alone proof may come.
    """

    message: str
    images: tuple[Image, ...] = ()
    repeat: int = 0
    own_work: str | None = None


@dataclass
class Judge:
    """A capable judge, whose failure of an assertion counts like any other."""

    model: StructuredModel
    cache: Cache
    evidence_rule: str | None = None
    reviews: Reviews = field(default_factory=Reviews)
    _known: dict[str, Decision] = field(default_factory=dict)

    system_prompt: ClassVar[str] = "judge_system"
    omitted: ClassVar[tuple[str, ...]] = ()
    quote_chars: ClassVar[int] = 300
    reason_chars: ClassVar[int] = 300

    def should_read(self, trial: Trial, *, counted: bool) -> bool:
        """Whether the trial is worth a call. One that is not `counted` plays no part in any statistic."""
        return True

    def can_accuse(self, assertion: Assertion) -> bool:
        """Whether a failure of the assertion stands with no other evidence."""
        return True

    def qualify(self, passes: int) -> str | None:
        """What a reader should know of the assertions that this judge passed."""
        return None

    def needs_quote(self, statement: str, about: str) -> bool:
        """Whether a pass must be proved. What is absent cannot be quoted; `about` is the judge's word on that."""
        return about != "absent"

    def count_verdicts(self, statements: int) -> tuple[int, int]:
        """The least and most to ask for. A provider compiles each new schema, so one range serves most calls."""
        return 1, max(statements, _USUAL_MOST_VERDICTS)

    def list_precedents(self, statements: Sequence[str], work: str) -> Sequence[Labelled]:
        """A person's verdicts on the same assertions, to show the judge how they are meant."""
        return self.reviews.list_precedents(statements, work)

    @cached_property
    def _system(self) -> str:
        return render(self.system_prompt, evidence_rule=self.evidence_rule)

    async def decide(self, statements: Sequence[str], given: JudgeInput, work: str) -> list[Decision]:
        """One decision per statement. Whatever the judge leaves unproven is undecided, never a pass or a fail."""
        profile = self.model.profile
        context = digest(profile.model, profile.endpoint, self._system, given.message, work, given.repeat)
        images = [image.data for image in given.images]
        keys = {
            text: digest(
                context, text, images, *(one.model_dump_json() for one in self.list_precedents([text], work))
            )
            for text in statements
        }
        decided = {text: known for text, key in keys.items() if (known := self._recall(key))}
        undecided: dict[str, Decision] = {}
        for again in (False, True):
            if not (open_ones := [text for text in keys if text not in decided]):
                break
            try:
                answers = await self._ask(open_ones, given, work, again)
            except CallError as error:
                undecided = dict.fromkeys(
                    open_ones, Decision(None, f"the judge failed: {error}", fault=error.fault.kind)
                )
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
        self, statements: Sequence[str], given: JudgeInput, work: str, again: bool
    ) -> list[Decision]:
        profile = self.model.profile
        if estimate_tokens(given.message + work) > profile.context_tokens * _SHARE_OF_CONTEXT:
            raise CallError(
                "limit", f"the trial is too long for {profile.model} to read. Name a larger --judge."
            )
        question = Question(
            "judge",
            self._system,
            {
                "message": given.message,
                "work": work,
                "assertions": statements,
                "again": again,
                "is_conversation": given.own_work is not None,
                "precedents": self.list_precedents(statements, work),
            },
            _Verdicts,
            temperature=_RETRY_TEMPERATURE if given.repeat else 0.0,
            images=given.images if "vision" in profile.abilities else (),
            omit=self.omitted,
            sizes={"verdicts": self.count_verdicts(len(statements)), "quote": (0, self.quote_chars)},
        )
        verdicts = (await self.model.ask(question)).verdicts
        own_work, numbers = given.own_work or work, [verdict.n for verdict in verdicts]
        if len(statements) == 1:
            # With one assertion and one verdict, the verdict's number does not matter.
            return [
                self._weigh(
                    statements[0], [*verdicts] if numbers in ([0], [1] * len(numbers)) else [], own_work
                )
            ]
        if numbers and (min(numbers) < 1 or max(numbers) != len(statements)):
            # It counted from 0, or left one out and counted on, so any verdict may belong to a neighbour.
            alone = await map_ordered(lambda text: self._ask([text], given, work, again), statements)
            return [decision for (decision,) in alone]
        return [
            self._weigh(text, [verdict for verdict in verdicts if verdict.n == number], own_work)
            for number, text in enumerate(statements, 1)
        ]

    def _weigh(self, statement: str, verdicts: list[_Verdict], work: str) -> Decision:
        if len({verdict.holds for verdict in verdicts}) != 1:
            return Decision(None, "the judge gave no single verdict on this assertion")
        verdict = verdicts[0]
        quote = find_quote(work, verdict.quote)
        shown = f'"{shorten(quote, 200)}"' if quote else ""
        reason = shorten(verdict.reason, 300)
        if not verdict.holds:
            return Decision(
                False, " ".join(filter(None, [reason or "the judge found it untrue", shown])), quote
            )
        if not any(self.needs_quote(statement, one.about) for one in verdicts):
            return Decision(True, reason or NO_BREACH, quote if reason else None)
        if quote is None or _is_stray_word(quote, statement, work):
            return Decision(None, "the judge passed it without a quote that is in the output")
        return Decision(True, shown, quote)


def _is_stray_word(quote: str, statement: str, work: str) -> bool:
    """In any language, one plain word out of a longer line proves only an assertion that names it."""
    is_plain = quote.isalpha() and quote.islower() and not has_phrase(statement, quote)
    return is_plain and quote not in (line.strip("*_`.! ") for line in work.splitlines())
