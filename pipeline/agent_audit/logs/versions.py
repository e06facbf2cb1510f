"""Which of today's rules the skill had when a conversation used it."""

import re
from collections.abc import Sequence

from agent_audit.logs.conversation import Conversation
from agent_audit.logs.privacy import scrub
from agent_audit.records.result import LocatedClaim
from agent_audit.records.skill import Skill

# The program fills these in before the model sees the text.
_FILLED_IN = re.compile(r"\$ARGUMENTS(?:\[\d+\])?|\$\{\w+\}|\$\d+|!`[^`\n]*`")


def find_shared(
    skill: Skill, claims: Sequence[LocatedClaim], conversation: Conversation
) -> list[LocatedClaim]:
    """A file that the log does not hold is taken to be today's, if the main file is."""
    versions = [_flatten(text) for text in conversation.versions]
    opened = {file: _flatten(text) for file, text in conversation.opened.items()}
    is_todays = all(_holds(text, skill.body) for text in versions)

    def is_shared(file: str, words: str) -> bool:
        if file == skill.main.path:
            return all(_holds(text, words) for text in versions)
        return _holds(opened[file], words) if file in opened else is_todays

    return [one for one in claims if any(is_shared(place.file, place.words) for place in one.places)]


def _holds(flat: str, words: str) -> bool:
    return all(_flatten(scrub(piece)) in flat for piece in _FILLED_IN.split(words))


def _flatten(text: str) -> str:
    """A rule that is only wrapped or stressed in another way is the same rule."""
    return " ".join(re.sub(r"[*_`>]", "", text).split())
