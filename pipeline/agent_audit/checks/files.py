"""Checks on the files that a trial wrote."""

from fnmatch import fnmatchcase

from agent_audit.checks.decision import Decision, decide_count
from agent_audit.records.suite import Check
from agent_audit.records.trial import Answer


def check_files(check: Check, answer: Answer) -> Decision:
    names = [name for name in answer.files if _glob(name, str(check.value))]
    counted = decide_count(check, len(names), "matching file")
    return Decision(counted.passed, f"{counted.evidence} (written: {', '.join(answer.files) or 'nothing'})")


def read_matching(answer: Answer, pattern: str) -> str:
    return "\n".join(text or "" for name, text in answer.files.items() if _glob(name, pattern))


def _glob(name: str, pattern: str) -> bool:
    pattern = pattern.removeprefix("./")
    return fnmatchcase(name, pattern) or fnmatchcase(name, pattern.replace("**/", ""))
