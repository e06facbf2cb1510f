"""Have the writer say what an edit means, and write a case that tries it."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property, partial

from pydantic import StrictBool

from agent_audit.changes.find import Difference, Edit
from agent_audit.checks.decide import describe_check, run_check
from agent_audit.generate.answers import AssertionsAnswer, Material, ProposedAssertion
from agent_audit.generate.cases import write_case
from agent_audit.generate.claims import Reading
from agent_audit.generate.proposals import Evidence, ground, restate
from agent_audit.generate.selection import sign
from agent_audit.generate.writer import Writer
from agent_audit.models.structured import sized
from agent_audit.prompts.transcript import assistant_side
from agent_audit.records.edit import EditTest, Sense
from agent_audit.records.record import Record
from agent_audit.records.result import Place
from agent_audit.records.skill import Skill
from agent_audit.records.suite import Assertion, Case, Claim
from agent_audit.records.trial import Answer
from agent_audit.skill.edit_facts import check_old_words
from agent_audit.skill.statements import heading_over, is_listed_as_wrong, lead_in_to, prose_files

_SAMPLE_CHARS = 24_000
_REWRITES = 2
# The number of a case whose message is formal and asks outright.
_SECOND_STYLE = 5


class EditAnswer(Record):
    was_rule: StrictBool
    is_rule: StrictBool
    was_kind: Sense = "order"
    now_kind: Sense = "order"
    same_meaning: StrictBool
    situation: str = sized(400, default="")
    input: Material = "nothing"
    old_assertions: tuple[ProposedAssertion, ...] = sized(2, default=())


@dataclass(frozen=True)
class EditWriter:
    """`writer` has read the skill as it is today. Each method raises `CallError` if it gets no answer."""

    writer: Writer
    changes: Difference

    async def write_test(self, edit: Edit, claim_id: str) -> EditTest:
        """The test has no case if the words order nothing, or if the writer gave none that is usable."""
        answer = await self.read(edit)
        test = EditTest(
            was_rule=answer.was_rule and edit.old is not None,
            is_rule=answer.is_rule and edit.new is not None,
            same_meaning=answer.same_meaning and edit.old is not None and edit.new is not None,
            **answer.model_dump(include={"was_kind", "now_kind"}, exclude_unset=True),
        )
        place = edit.old if test.was_rule else edit.new if test.is_rule else None
        if place is None:
            return test
        skill, kind = (
            (self.changes.old, test.was_kind) if test.was_rule else (self.changes.new, test.now_kind)
        )
        claim = state_claim(skill, place, claim_id, kind)
        reading = Reading((claim,), answer.input)
        write = partial(write_case, self.case_writer(test), reading, claim, 1, (), hint=answer.situation)
        case = await write()
        if case is None:
            return test
        evidence = Evidence(case, case.prompt, (claim,), Answer(), None, self.writer.has_tools, place.file)
        proposed = (entry.model_copy(update={"rule": claim_id}) for entry in answer.old_assertions)
        assertions = [one for entry in proposed if (one := ground(entry, evidence)) and not one.human_review]
        assertions = assertions or _state_checks(claim_id, edit.was or "", edit.now or "")
        signed = tuple(map(sign, assertions)) if test.was_rule else ()
        for _ in range(0 if test.same_meaning else _REWRITES):
            if echoed := find_echo(case.prompt, signed):
                case = await write(unsaid=echoed) or case
        case = case.model_copy(update={"id": f"edit-{edit.key}", "assertions": signed})
        return test.model_copy(update={"case": case})

    async def write_second_case(self, edit: Edit, claim_id: str, test: EditTest) -> Case | None:
        """Another message for the assertions on the old words, after the test's own has decided nothing."""
        assert edit.old is not None and test.case is not None
        first = test.case
        claim = state_claim(self.changes.old, edit.old, claim_id, test.was_kind)
        case = await self.redraft(test, first, claim)
        if case is None or case.prompt == first.prompt:
            return None
        return case.model_copy(update={"id": f"edit-{edit.key}-2", "assertions": first.assertions})

    async def redraft(self, test: EditTest, first: Case, claim: Claim) -> Case | None:
        reading = Reading((claim,), _name_material(first))
        return await write_case(self.case_writer(test), reading, claim, _SECOND_STYLE, [first.prompt])

    def doubt_pass(self, assertion: Assertion) -> str | None:
        """If the assertion can show only that a rule was lost, what to say when it passes."""
        return None

    async def rewrite(self, evidence: Evidence, was: Claim, old: Sequence[Assertion]) -> list[Assertion]:
        """Candidates to replace assertions that the claim's old words called for."""
        (claim,) = evidence.claims
        facts = {
            "was": was.rule,
            "has_tools": self.writer.has_tools,
            "now": claim.rule,
            "message": evidence.message,
            "sample": assistant_side(evidence.answer)[:_SAMPLE_CHARS],
            "old": [
                (one.text, one.check and one.check.model_dump_json(exclude_defaults=True)) for one in old
            ],
        }
        answer = await self.writer.ask("rewrite", facts, AssertionsAnswer, omit=("rule", "unmet"))
        proposed = (
            ground(entry.model_copy(update={"rule": claim.id}), evidence) for entry in answer.assertions
        )
        return [one for one in proposed if one] or propose_without_a_model(evidence)

    async def read(self, edit: Edit) -> EditAnswer:
        old, new = self.changes.old, self.changes.new
        facts = {
            "file": edit.old.file if edit.old else edit.file,
            "where": _describe_place(old, edit.old) if edit.old else _describe_place(new, edit.new),
            "is_title": edit.part == "title",
            "was": edit.was,
            "now": edit.now,
            "moved": edit.kind == "moved"
            and f"{edit.file}, {_describe_place(new, edit.new) or f'line {edit.line}'}",
            "has_tools": self.writer.has_tools,
        }
        return await self.writer.ask("edit", facts, EditAnswer, omit=("rule",))

    def case_writer(self, test: EditTest) -> Writer:
        return self._old_writer if test.was_rule else self.writer

    @cached_property
    def _old_writer(self) -> Writer:
        return replace(self.writer, skill=self.changes.old)


def find_echo(message: str, assertions: Sequence[Assertion]) -> str | None:
    """If a reply could pass every assertion by repeating the message, the words that it would repeat."""
    found = [
        run_check(one.check, Answer(output=message))
        for one in assertions
        if one.check and one.check.kind in ("contains", "matches")
    ]
    given_away = found and len(found) == len(assertions) and all(one.passed for one in found)
    return found[0].quote if given_away else None


def _name_material(case: Case) -> Material:
    return (
        "repository" if case.repository else "image" if case.image else "files" if case.inputs else "nothing"
    )


def propose_without_a_model(evidence: Evidence) -> list[Assertion]:
    (claim,) = evidence.claims
    return _state_checks(claim.id, claim.rule, "") or [restate(claim)]


def _state_checks(claim_id: str, was: str, now: str) -> list[Assertion]:
    return [
        Assertion(text=describe_check(check), claim=claim_id, check=check)
        for check in check_old_words(was, now)
    ]


def state_claim(skill: Skill, place: Place, name: str, kind: Sense | None) -> Claim:
    """A claim for words that the suite does not list."""
    return Claim(
        id=name,
        quote=place.words,
        file=place.file,
        line=place.line,
        forbidden=kind == "listed-as-wrong" if kind else is_listed_as_wrong(skill, place),
        kind="ban" if kind == "listed-as-wrong" else kind,
    )


def _describe_place(skill: Skill, place: Place | None) -> str:
    if place is None or place.file not in prose_files(skill):
        return ""
    above = (heading_over(skill, place), lead_in_to(skill, place))
    return ", ".join(f'under "{words.strip()}"' for words in above if words)
