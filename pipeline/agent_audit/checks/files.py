"""Checks on the files that a trial wrote."""

import re
from fnmatch import fnmatchcase

import regex

from agent_audit.checks.decision import Decision, decide_count
from agent_audit.checks.patterns import REGEX_TIMEOUT_S
from agent_audit.records.suite import Check
from agent_audit.records.trial import Answer
from agent_audit.text.phrases import shorten

# One find settles these, whatever the other files hold.
_SEARCHES = ("contains", "not_contains", "matches", "not_matches", "heading")
_NOT_CALCULATED = " (not calculated)\n"


def check_files(check: Check, answer: Answer) -> Decision:
    names = [
        name for name in answer.files if (_glob_by_folder if check.exact else _glob)(name, str(check.value))
    ]
    names = [name for name in names if not (check.created and name in answer.edited)]
    counted = decide_count(check, len(names), "matching file")
    return Decision(counted.passed, f"{counted.evidence} (written: {', '.join(answer.files) or 'nothing'})")


def read_matching(answer: Answer, pattern: str) -> str:
    return "\n".join(text or "" for name, text in answer.files.items() if _glob(name, pattern))


def doubt_unread(check: Check, answer: Answer, decision: Decision) -> Decision:
    """A text check's decision, unless it could change with text that was not read."""
    if check.source not in ("files", "trace") or check.kind == "succeeds" or decision.passed is None:
        return decision
    if decision.quote is not None and check.kind in _SEARCHES:
        return decision
    path = check.path if check.source == "files" else None
    texts = {name: text for name, text in answer.files.items() if path is None or _glob(name, path)}
    blank = [name for name, text in texts.items() if text is None]
    # A picture beside a report has no text to miss. If there is nothing else, there is nothing to check.
    nothing_read = check.source == "files" and len(blank) == len(texts)
    if name := next((name for name in blank if name in answer.unread or nothing_read), None):
        cause = answer.unread.get(name, "it is binary data. Use a command check")
        return Decision(None, f"{name} cannot be read as text: {cause}")
    is_number = check.kind in _SEARCHES and re.fullmatch(r"[-+]?[\d.,]*\d", str(check.value))
    if is_number and any(_NOT_CALCULATED in (text or "") for text in texts.values()):
        return Decision(
            None, f"{check.value} may be a formula's result, and the workbook was never calculated"
        )
    # `claude plugin eval` fails a grader on a file that is not there, even one that wants something absent.
    if check.source == "files" and not texts and (decision.passed is False or check.javascript):
        written = shorten(", ".join(answer.files), 120) or "nothing"
        return Decision(False, f"no file matches {path or '*'} (written: {written})")
    return decision


def _glob(name: str, pattern: str) -> bool:
    pattern = pattern.removeprefix("./")
    return fnmatchcase(name, pattern) or fnmatchcase(name, pattern.replace("**/", ""))


def _glob_by_folder(name: str, pattern: str) -> bool:
    """As a shell reads a glob: only `**` reaches into folders."""
    wildcards = {"**/": "(?:.*/)?", "**": ".*", "*": "[^/]*", "?": "[^/]"}
    parts = re.findall(r"(?s)\*\*/|\*\*|.", pattern)
    whole = "".join(wildcards.get(part) or re.escape(part) for part in parts)
    return regex.fullmatch(whole, name, timeout=REGEX_TIMEOUT_S) is not None
