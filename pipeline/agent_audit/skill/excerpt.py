"""Choose which of a skill's files fit in a model's context."""

from dataclasses import dataclass

from agent_audit.records.call import Profile
from agent_audit.records.skill import Skill
from agent_audit.skill.statements import prose_files

# Lower than the usual 4, so that tokens are overestimated and an excerpt does not overflow.
BYTES_PER_TOKEN = 3.5
# The rest of the context is for the case and the reply.
_SHARE_OF_CONTEXT = 0.5
# Every trial pays for what is included, so a large context is not filled just because it is there.
_MOST_REFERENCE_BYTES = 120_000


@dataclass(frozen=True)
class Excerpt:
    """`fits` is false when even the main file leaves no room for a reply."""

    references: tuple[str, ...]
    left_out: tuple[str, ...]
    fits: bool


def choose_excerpt(skill: Skill, profile: Profile) -> Excerpt:
    """Of the files that the skill points to, take the nearest first, and prose before code."""
    body_bytes = len(skill.body.encode())
    room = min(
        profile.context_tokens * _SHARE_OF_CONTEXT * BYTES_PER_TOKEN - body_bytes, _MOST_REFERENCE_BYTES
    )
    prose = prose_files(skill)
    others = [file for file in skill.files[1:] if file.path in skill.given]
    others.sort(
        key=lambda file: (skill.distances[file.path], file.path not in skill.body, file.path not in prose)
    )
    references, left_out = [], []
    for file in others:
        if file.text is not None and (size := len(file.text.encode())) <= room:
            references.append(file.path)
            room -= size
        else:
            left_out.append(file.path)
    fits = body_bytes / BYTES_PER_TOKEN + profile.output_tokens < profile.context_tokens
    return Excerpt(tuple(references), tuple(left_out), fits)


def find_unseen_files(skill: Skill, target: Profile) -> frozenset[str]:
    """The files that the target is not shown, and cannot open."""
    return frozenset(choose_excerpt(skill, target).left_out if target.skill_in_prompt else ())


def estimate_tokens(text: str) -> int:
    return round(len(text.encode()) / 4)
