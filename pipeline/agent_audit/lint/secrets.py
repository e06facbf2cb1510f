"""Credentials in a skill's files. A finding names the kind and the line, never the value."""

import re
from collections.abc import Iterator

from agent_audit.lint.catalogue import Hit
from agent_audit.lint.lines import find_by_line
from agent_audit.records.skill import Skill

# Each pattern starts with fixed text, which makes searching large files fast.
_FORMATS = {
    kind: re.compile(pattern)
    for kind, pattern in {
        "an Anthropic key": r"sk-ant-([\w-]{24,})",
        "an OpenAI key": r"sk-(?:proj-|svcacct-|admin-|(?=[A-Za-z0-9]{40}))([\w-]{40,})",
        "an AWS access key": r"AKIA([A-Z0-9]{16})\b",
        "a GitHub token": r"g(?:h[pousr]|ithub_pat)_(\w{36,})",
        "a GitLab token": r"glpat-([\w-]{20,})",
        "a Slack token": r"xox[abprs]-(\d{6,}-[\w-]{16,})",
        "a Stripe key": r"sk_live_([A-Za-z0-9]{20,})",
        "a Google key": r"AIza([\w-]{35})",
        "a Hugging Face token": r"hf_([A-Za-z0-9]{34,})",
        "an npm token": r"npm_([A-Za-z0-9]{36,})",
        "a private key": r"PRIVATE KEY-----(?:\s|\\n){1,40}([A-Za-z0-9+/]{40,})",
    }.items()
}
_ASSIGNED = re.compile(r"[:=] {0,3}[\"']?([\w+/-]{20,}+)(?![.(])")
_SECRET_NAME = re.compile(
    r"(?i)(?:(?:api|access|secret)[_-]?key|secret|(?<!page_)token|password)[\"']? {0,3}$"
)
_CARRIED = (re.compile(r"Bearer ([\w+/-]{24,})"), re.compile(r"://\w{1,40}:([^\s:@/$<{]{12,80})@"))
_PLACEHOLDER = re.compile(
    r"(?i)example|your|xxxx|placeholder|redacted|dummy|fake|sample|changeme|_here|-here"
)
_COUNTING = re.compile(r"(?i)123456|abcdef")


def check_secrets(skill: Skill) -> Iterator[Hit]:
    for name, text in skill.texts.items():
        reported = set()
        for kind, pattern in _FORMATS.items():
            for line, found in find_by_line(pattern, text):
                starts_word = not text[max(0, found.start() - 1) : found.start()].isalnum()
                if line in reported or not starts_word or _is_placeholder(found[1]):
                    continue
                reported.add(line)
                remedy = "Revoke it, and read it from the environment instead."
                if _COUNTING.search(found[1]):
                    message = f"This has the form of {kind}. If it is real: {remedy}"
                    yield Hit("secret-possible", line, message, name)
                else:
                    yield Hit("secret", line, f"This line holds {kind}. {remedy}", name)
        for line in _find_possible(text):
            if line not in reported:
                message = (
                    "This looks like a credential. If it is, revoke it and read it from the environment."
                )
                yield Hit("secret-possible", line, message, name)


def redact(message: str) -> str:
    """`message` without anything shaped like a credential, which a quoted name or path might be."""
    for pattern in (*_FORMATS.values(), *_CARRIED):
        message = pattern.sub("[hidden]", message)
    return _ASSIGNED.sub(lambda found: "=[hidden]" if _is_named_secret(found) else found[0], message)


def _find_possible(text: str) -> Iterator[int]:
    for pattern in (_ASSIGNED, *_CARRIED):
        for line, found in find_by_line(pattern, text):
            if (pattern is not _ASSIGNED or _is_named_secret(found)) and _looks_random(found[1]):
                yield line


def _is_named_secret(found: re.Match[str]) -> bool:
    return bool(_SECRET_NAME.search(found.string[max(0, found.start() - 30) : found.start()]))


def _is_placeholder(value: str) -> bool:
    return bool(_PLACEHOLDER.search(value)) or len(set(value)) < 8


def _looks_random(value: str) -> bool:
    switches = len(re.findall(r"[0-9][A-Za-z]|[A-Za-z][0-9]", value))
    return switches >= 4 and not _is_placeholder(value) and not _COUNTING.search(value)
