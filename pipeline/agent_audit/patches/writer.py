"""What a capable model is asked when a patch is sought."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any

from pydantic import StrictBool

from agent_audit.generate.writer import Writer
from agent_audit.models.structured import Question, Shape, sized
from agent_audit.patches.changes import RefusedError, Splice, find_words, overlap, read_change
from agent_audit.patches.failures import FailingCase, Failure
from agent_audit.prompts.render import render
from agent_audit.prompts.transcript import assistant_side, keep_ends, user_side
from agent_audit.records.patch import Cause
from agent_audit.records.record import Record
from agent_audit.records.result import Place
from agent_audit.records.skill import Skill
from agent_audit.records.suite import Assertion
from agent_audit.skill.excerpt import choose_excerpt, find_unseen_files
from agent_audit.skill.statements import prose_files

MOST_EDITS, MOST_SEEN_CASES = 3, 2
_SAMPLE_CHARS = 12_000


class _Replacement(Record):
    file: str = sized(200)
    old: str = sized(600, default="")
    new: str = sized(1400, default="")


class _Edit(Record):
    idea: str = sized(160, default="")
    changes: tuple[_Replacement, ...] = sized(3, 1)


class _Repair(Record):
    why: str = sized(400, default="")
    cause: Cause = "other"
    contradiction: str = sized(600, default="")
    edits: tuple[_Edit, ...] = sized(MOST_EDITS)


class _Harm(Record):
    reason: str = sized(300, default="")
    weakens: StrictBool


class Unseen(Record):
    messages: tuple[str, ...]


class _Cut(Record):
    n: int
    safeguard: StrictBool
    all_tested: StrictBool


class _Cuts(Record):
    rules: tuple[_Cut, ...]


@dataclass(frozen=True)
class Candidate:
    """With a `refusal`, it has no changes."""

    idea: str
    changes: tuple[Splice, ...] = ()
    refusal: str | None = None

    @property
    def size(self) -> int:
        """The characters that it adds and takes out."""
        return sum(len(one.text) + one.end - one.start for one in self.changes)


@dataclass(frozen=True)
class Diagnosis:
    cause: Cause
    why: str
    contradiction: Place | None
    candidates: Sequence[Candidate]


@dataclass(frozen=True)
class PatchWriter:
    """Each method that asks the model raises `CallError` if it gets no answer."""

    writer: Writer

    @property
    def skill(self) -> Skill:
        return self.writer.skill

    @cached_property
    def _left_out(self) -> tuple[str, ...]:
        return choose_excerpt(self.skill, self.writer.model.profile).left_out

    @cached_property
    def system(self) -> str:
        """The files exactly as they are, since an edit quotes them."""
        files = {
            file: self.skill.texts[file] for file in prose_files(self.skill) if file not in self._left_out
        }
        return render("patches/system", name=self.skill.name, files=files)

    async def ask(self, prompt: str, facts: Mapping[str, Any], shape: type[Shape], **how: Any) -> Shape:
        return await self.writer.model.ask(Question(f"patches/{prompt}", self.system, facts, shape, **how))

    async def diagnose(self, failure: Failure) -> Diagnosis:
        unopened = self.is_unopened(failure)
        facts = {
            "rule": failure.rule,
            "complaint": failure.complaint,
            "place": next(iter(failure.places), None),
            "main": self.skill.main.path,
            "unopened": unopened,
            "suspects": failure.located.claim.against if failure.located else (),
            "most": MOST_EDITS,
            "failures": [
                {
                    "message": user_side(one.case, {}, has_folder=self.writer.has_tools)[:_SAMPLE_CHARS],
                    "reply": keep_ends(assistant_side(one.trial.answer), _SAMPLE_CHARS),
                    "faults": [
                        f"{a.text}: {how}" for a, how in zip(one.assertions, one.evidence, strict=True)
                    ],
                }
                for one in failure.cases[:MOST_SEEN_CASES]
            ],
        }
        answer = await self.ask("repair", facts, _Repair, temperature=0.4)
        quoted = (
            one
            for file in prose_files(self.skill)
            for one in find_words(self.skill, file, answer.contradiction)
        )
        against = next((one for one in quoted if not any(overlap(one, own) for own in failure.places)), None)
        against = against if answer.cause == "contradicted" else None
        borne_out = {"contradicted": against is not None, "unopened": unopened}.get(answer.cause, True)
        blamed = [*failure.places, *filter(None, [against])]
        candidates = [self._read_edit(edit, blamed) for edit in answer.edits[:MOST_EDITS]]
        if not borne_out:
            return Diagnosis("other", "The writer gave a cause that could not be found.", None, candidates)
        return Diagnosis(answer.cause, answer.why, against, candidates)

    def is_unopened(self, failure: Failure) -> bool:
        """True if the rule stands only in files that no failing trial saw."""
        files = {place.file for place in failure.places}
        if not files or self.skill.main.path in files:
            return False
        if self.writer.target.skill_in_prompt:
            return files <= find_unseen_files(self.skill, self.writer.target)
        calls = [call for one in failure.cases for call in one.trial.answer.tool_calls]
        return not any(file.rpartition("/")[2] in str(call.input) for file in files for call in calls)

    def _read_edit(self, edit: _Edit, blamed: Sequence[Place]) -> Candidate:
        try:
            changes = [read_change(self.skill, one.file, one.old, one.new, blamed) for one in edit.changes]
        except RefusedError as error:
            return Candidate(edit.idea, refusal=str(error))
        return Candidate(edit.idea, tuple(changes))

    async def find_harm(self, diff: str, failure: Failure, contradiction: Place | None) -> str | None:
        """How an edit weakens the skill. Added words can, and only a reader sees it."""
        tests = [one.text for case in failure.cases[:MOST_SEEN_CASES] for one in case.assertions]
        complaint = failure.complaint and f"An end to this: {failure.complaint}"
        wishes = [*dict.fromkeys(filter(None, [complaint, failure.rule, *tests]))]
        facts = {"diff": diff, "wishes": wishes, "contradiction": contradiction and contradiction.words}
        answer = await self.ask("harm", facts, _Harm)
        return (answer.reason or "no reason was given") if answer.weakens else None

    async def write_unseen(self, failure: Failure, like: FailingCase, count: int) -> Sequence[str]:
        """New messages that the same assertions fit. They are written with no sight of any edit."""
        facts = {
            "rule": failure.rule,
            "message": like.case.prompt,
            "assertions": [_spell_out(one) for one in (*like.assertions, *filter(None, [failure.job]))],
            "has_material": any(like.case.stimulus[1:]),
            "count": count,
        }
        sizes = {"messages": (count, count), "messages[]": (0, 4000)}
        return (await self.ask("unseen", facts, Unseen, temperature=0.7, sizes=sizes)).messages

    async def find_keepers(self, rules: Sequence[tuple[str, Sequence[Assertion]]]) -> list[str | None]:
        """For each rule with its assertions, why it must stay even if the model does not need it."""
        listed = [
            {"words": words, "tests": list(dict.fromkeys(map(_spell_out, ones)))} for words, ones in rules
        ]
        said = {one.n: one for one in (await self.ask("cuts", {"rules": listed}, _Cuts)).rules}
        return [_explain_keeping(said.get(number)) for number in range(1, len(rules) + 1)]


def _explain_keeping(cut: _Cut | None) -> str | None:
    if cut is None:
        return "The writer did not say whether it is a safeguard."
    if cut.safeguard:
        return "It is a safeguard."
    return None if cut.all_tested else "It says more than its assertions test."


def _spell_out(assertion: Assertion) -> str:
    check = assertion.check
    return assertion.text + (f" (checked by {check.model_dump_json(exclude_defaults=True)})" if check else "")
