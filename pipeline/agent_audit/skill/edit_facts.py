"""What an edit's words show without a model to read them. Only the small writer and the mock rely on this."""

import re

from agent_audit.records.suite import Check
from agent_audit.skill.literals import find_literals
from agent_audit.text.phrases import has_phrase, is_negative

# Quoted text, a figure, an address, or a name inside a sentence.
_FACT = re.compile(
    r'`([^`\n]+)`|"([^"\n]+)"|(\S+[@/]\S*\w|\d+(?:[ .,:/-]\d+)*)|(?<=[a-z,] )([A-Z]\w+(?: [A-Z]\w+)*)'
)


def list_lost_facts(was: str, now: str) -> list[str]:
    facts = (next(filter(None, found)) for found in _FACT.findall(was))
    return [fact for fact in facts if not has_phrase(now, fact)]


def plainly_differ(was: str, now: str) -> bool:
    return bool(list_lost_facts(was, now) or list_lost_facts(now, was)) or is_negative(was) != is_negative(
        now
    )


def check_old_words(was: str, now: str) -> list[Check]:
    """Checks for what the old words spell out: for what the edit took away, if it took anything."""
    still = [check for literal in find_literals(now) for check in literal.checks]
    lost = [literal.checks[-1] for literal in find_literals(was) if literal.checks[0] not in still]
    lost = [check for check in lost if check not in still]
    if not lost and not is_negative(was):
        lost = [Check(kind="contains", value=fact, loose=True) for fact in list_lost_facts(was, now)]
    return lost or (
        [] if plainly_differ(was, now) else [literal.checks[-1] for literal in find_literals(was)]
    )
