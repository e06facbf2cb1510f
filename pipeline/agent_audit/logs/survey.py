"""Read the logs once, for free: which of them are to be graded, and how large they are."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from pathlib import Path

from agent_audit.errors import AuditError
from agent_audit.logs.conversation import read_conversation
from agent_audit.logs.privacy import name_log
from agent_audit.records.progress import Progress
from agent_audit.records.skill import Skill
from agent_audit.skill.excerpt import estimate_tokens
from agent_audit.text.phrases import count_of, shorten


@dataclass
class Survey:
    """`tokens` has the size of each conversation that loaded the skill. None is kept, so memory stays small."""

    read: int = 0
    tokens: dict[Path, int] = field(default_factory=dict)
    unreadable: list[Path] = field(default_factory=list)
    torn: int = 0
    cut: int = 0
    unversioned: int = 0

    @property
    def notes(self) -> Sequence[str]:
        names = shorten(", ".join(map(name_log, self.unreadable[:5])), 400)
        more = f" and {len(self.unreadable) - 5} more" * (len(self.unreadable) > 5)
        notes = [f"Unreadable, or no log of Claude Code or Codex: {names}{more}"] * bool(names)
        for count, noun, sentence in (
            (self.torn, "line", "{} could not be read. A log that is still being written ends in one."),
            (self.cut, "long conversation", "Only the start and the end of {} were graded."),
            (self.unversioned, "log", "The skill's text is missing from {}, so today's was assumed."),
        ):
            notes += [sentence.format(count_of(count, noun))] * bool(count)
        return notes


def survey_logs(logs: Sequence[Path], skill: Skill, most_chars: int, progress: Progress) -> Survey:
    """Raises `AuditError` if there is no log that can be read."""
    survey = Survey()
    for number, log in enumerate(logs):
        progress.show("Reading logs", number, len(logs))
        try:
            conversation = read_conversation(log, skill, most_chars)
        except AuditError:
            survey.unreadable.append(log)
            if len(survey.unreadable) == len(logs):
                raise
            continue
        survey.read += 1
        survey.torn += conversation.torn
        if conversation.loaded and conversation.steps[-1].kind != "note":
            survey.tokens[log] = estimate_tokens(conversation.show())
            survey.cut += conversation.cut > 0
            survey.unversioned += not conversation.versions
    return survey
