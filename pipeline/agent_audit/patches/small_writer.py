"""A small model twists the rules that it rewrites, so for one, code proposes edits from the rule's own words."""

from collections.abc import Sequence

from agent_audit.generate.writer import Writer
from agent_audit.models.structured import Question
from agent_audit.patches.changes import Splice, append_to, body_start, is_editable
from agent_audit.patches.failures import FailingCase, Failure
from agent_audit.patches.writer import Candidate, Diagnosis, PatchWriter, Unseen
from agent_audit.prompts.render import render
from agent_audit.records.result import LocatedClaim, Place
from agent_audit.records.suite import Assertion
from agent_audit.skill.statements import heading_over, lead_in_to
from agent_audit.text.phrases import shorten, split_condition


class SmallPatchWriter(PatchWriter):
    async def diagnose(self, failure: Failure) -> Diagnosis:
        if failure.located is None:
            return Diagnosis("other", "It is tied to no rule, and a small writer cannot word one.", None, ())
        skill, main = self.skill, self.skill.main.path
        rule, top = self._restate(failure.located), body_start(skill, main)
        stressed = f"IMPORTANT. This rule comes before all others: {rule}"
        checked = f"Before you answer, check that your reply keeps this rule: {rule}"
        candidates = [
            Candidate("Restate the rule at the end.", (append_to(skill, main, stressed),)),
            Candidate(
                "Restate the rule at the start, and as a last check.",
                (Splice(main, top, top, f"{stressed}\n\n"), append_to(skill, main, checked)),
            ),
        ]
        if not is_editable(skill, main):
            candidates = [Candidate(one.idea, refusal=f"{main} is a link") for one in candidates]
        if self.is_unopened(failure):
            return Diagnosis("unopened", "No failing trial saw the file that holds it.", None, candidates)
        return Diagnosis("other", "", None, candidates)

    def _restate(self, located: LocatedClaim) -> str:
        """If its heading or its list sets a condition, the rule keeps it, or it would come to bind every reply."""
        claim, place = located.claim, located.places[0]
        above = (heading_over(self.skill, place) + ":", lead_in_to(self.skill, place))
        return " ".join([*(words for words in above if split_condition(words)[0]), claim.rule])

    async def find_harm(self, diff: str, failure: Failure, contradiction: Place | None) -> str | None:
        """These edits only repeat a rule, so there is nothing for a reader to find."""
        return None

    async def write_unseen(self, failure: Failure, like: FailingCase, count: int) -> Sequence[str]:
        """It is not shown the skill, which is slow to read, nor the rule, which it would put in the message."""
        facts = {"message": shorten(like.case.prompt, 400), "count": count}
        system = render("patches/small/system", description=shorten(self.skill.description, 300))
        sizes = {"messages": (count, count), "messages[]": (0, 300)}
        question = Question("patches/small/unseen", system, facts, Unseen, 0.7, sizes=sizes)
        return (await self.writer.model.ask(question)).messages

    async def find_keepers(self, rules: Sequence[tuple[str, Sequence[Assertion]]]) -> list[str | None]:
        """Only the English word lists have screened these, so a rule in other letters stays."""
        unread = "A small writer cannot tell whether it is a safeguard."
        return [None if all(c.isascii() for c in words if c.isalpha()) else unread for words, _ in rules]


def choose_patch_writer(writer: Writer) -> PatchWriter:
    return (SmallPatchWriter if writer.model.profile.small else PatchWriter)(writer)
