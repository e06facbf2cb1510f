"""Find credentials in text, and take them out."""

import re
from collections.abc import Iterable, Iterator
from dataclasses import dataclass

MASK = "REDACTED"

_BREAK = r"(?:\s|\\[nr]){1,40}+"
_KEY_HEADERS = rf"(?:{_BREAK}[\w-]{{1,20}}: [^\n\\]{{1,100}}+){{0,4}}+"
_KEY_LINES = (
    rf"[A-Za-z0-9+/]{{40,}}=*(?:{_BREAK}(?:[A-Za-z0-9+/=]{{40,}}|[A-Za-z0-9+/=]+(?={_BREAK}-----END)))*"
)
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
        "a private key": rf"PRIVATE KEY(?: BLOCK)?-----{_KEY_HEADERS}{_BREAK}({_KEY_LINES})",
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


@dataclass(frozen=True)
class Secret:
    """A value, from `start` to `end`, that is introduced `at` or before its start.

    `kind` is None unless it has a vendor's format. One that is not `sure` may be a sample.
    """

    at: int
    start: int
    end: int
    kind: str | None
    sure: bool


def find_secrets(text: str) -> list[Secret]:
    """In the order of the text. No two overlap."""
    found: list[Secret] = []
    for secret in sorted([*_find_formats(text), *_find_possible(text)], key=lambda one: one.start):
        if not found or secret.start >= found[-1].end:
            found.append(secret)
    return found


def mask_secrets(text: str, secrets: Iterable[Secret]) -> str:
    """Every copy of each value is replaced. Every line keeps its number."""
    for value in sorted({text[secret.start : secret.end] for secret in secrets}, key=len, reverse=True):
        text = text.replace(value, MASK + "\n" * value.count("\n"))
    return text


def redact(message: str) -> str:
    """`message` without anything shaped like a credential, which a quoted name or path might be."""
    for pattern in (*_FORMATS.values(), *_CARRIED):
        message = pattern.sub("[hidden]", message)
    return _ASSIGNED.sub(lambda found: "=[hidden]" if _is_named_secret(found) else found[0], message)


def _find_formats(text: str) -> Iterator[Secret]:
    for kind, pattern in _FORMATS.items():
        for found in pattern.finditer(text):
            starts_word = not text[max(0, found.start() - 1) : found.start()].isalnum()
            # A whole private key is long enough to hold a placeholder's word by chance.
            opening = found[1][:100]
            if starts_word and not _is_placeholder(opening):
                start = found.start(1) if found[0].startswith("PRIVATE") else found.start()
                yield Secret(found.start(), start, found.end(1), kind, sure=not _COUNTING.search(opening))


def _find_possible(text: str) -> Iterator[Secret]:
    for pattern in (_ASSIGNED, *_CARRIED):
        for found in pattern.finditer(text):
            if (pattern is not _ASSIGNED or _is_named_secret(found)) and _looks_random(found[1]):
                yield Secret(found.start(), *found.span(1), kind=None, sure=False)


def _is_named_secret(found: re.Match[str]) -> bool:
    return bool(_SECRET_NAME.search(found.string[max(0, found.start() - 30) : found.start()]))


def _is_placeholder(value: str) -> bool:
    return bool(_PLACEHOLDER.search(value)) or len(set(value)) < 8


def _looks_random(value: str) -> bool:
    switches = len(re.findall(r"[0-9][A-Za-z]|[A-Za-z][0-9]", value))
    return switches >= 4 and not _is_placeholder(value) and not _COUNTING.search(value)
