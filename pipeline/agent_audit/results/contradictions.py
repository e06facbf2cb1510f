"""Rules that contradict each other. The writer named them with the claims, so a rerun only looks for their words."""

from collections.abc import Iterator, Sequence

from agent_audit.records.advice import step
from agent_audit.records.result import ClaimResult, LocatedClaim, Place
from agent_audit.records.skill import Skill
from agent_audit.records.summary import Action
from agent_audit.skill.locate import locate_claims
from agent_audit.text.phrases import shorten


def find_contradictions(skill: Skill, located: LocatedClaim) -> tuple[Place, ...]:
    """Once either side is reworded, what the writer said of the two no longer counts."""
    claim = located.claim
    others = [
        claim.model_copy(update={"quote": words, "also": ()}) for words in claim.against if words.strip()
    ]
    found = () if located.stale else locate_claims(skill, others)
    return tuple(one.places[0] for one in found if not one.stale)


def list_contradictions(claims: Sequence[ClaimResult]) -> Iterator[Action]:
    """Each pair once, though both its rules may name the other."""
    seen = set()
    for claim in sorted(claims, key=lambda claim: claim.holds is not False):
        for other in claim.against:
            if (pair := frozenset({(claim.file, claim.quote), (other.file, other.words)})) in seen:
                continue
            seen.add(pair)
            steps = [step("Take one out, or say in one of them when it applies")]
            steps += [step("To seek such a patch", "fix", "--claim", claim.id)] * (claim.holds is False)
            yield Action(
                kind="claim",
                title=claim.id,
                reason="Another rule contradicts it, so no reply can keep both",
                claim=claim.id,
                file=claim.file,
                line=claim.line,
                details=(
                    f"rule: {shorten(claim.quote, 200)}",
                    f"but {other.file}:{other.line} says: {shorten(other.words, 200)}",
                ),
                steps=tuple(steps),
            )
