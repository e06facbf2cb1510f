"""What the mock says as a target: whatever the skill and its reference files spell out."""

from dataclasses import dataclass
from typing import Self

from agent_audit.records.call import Profile
from agent_audit.records.skill import Skill
from agent_audit.skill.excerpt import find_unseen_files
from agent_audit.skill.literals import find_literals
from agent_audit.skill.statements import is_listed_as_wrong, prose_files, split_statements
from agent_audit.text.phrases import key_words, split_condition


@dataclass(frozen=True)
class _Phrase:
    """`cues` are the words of its rule's situation. A `general` one is in the main file, and waits for nothing."""

    kind: str
    words: str
    cues: frozenset[str]
    general: bool

    def fit(self, message: set[str]) -> float:
        return len(self.cues & message) / (len(self.cues) or 1)


@dataclass(frozen=True)
class MockRules:
    phrases: tuple[_Phrase, ...]
    most_words: int | None

    @classmethod
    def read(cls, skill: Skill, profile: Profile) -> Self:
        unseen = find_unseen_files(skill, profile)
        files = (file for file in prose_files(skill) if file not in unseen)
        phrases, limits = [], []
        for place in (place for file in files for place in split_statements(skill, file)):
            condition = split_condition(place.words)[0]
            for literal in () if is_listed_as_wrong(skill, place) else find_literals(place.words):
                check = literal.checks[0]
                words = "\n".join(check.value) if isinstance(check.value, tuple) else check.value
                if isinstance(words, str):
                    cues = key_words(condition) or key_words(place.words) - key_words(words)
                    general = place.file == skill.main.path and not condition
                    phrases.append(_Phrase(check.kind, words, frozenset(cues), general))
                elif check.max is not None:
                    limits.append(check.max)
        return cls(tuple(phrases), min(limits, default=None))

    def reply(self, message: str, filler: str) -> str:
        """If the skill limits its words, the phrases that fit the message least are left out."""
        asked = key_words(message)
        ranked = sorted(self.phrases, key=lambda phrase: -max(phrase.fit(asked), 0.9 * phrase.general))
        first, last = (
            [phrase.words for phrase in ranked if phrase.kind == kind][:1]
            for kind in ("starts_with", "ends_with")
        )
        middle = [phrase for phrase in ranked if phrase.kind not in ("starts_with", "ends_with")]
        if self.most_words is not None:
            spare = self.most_words - len(" ".join([*first, filler, *last]).split())
            middle = [phrase for phrase in middle if (spare := spare - len(phrase.words.split())) >= 0]
        said = set(middle)
        return "\n".join(
            [*first, filler, *(phrase.words for phrase in self.phrases if phrase in said), *last]
        )
