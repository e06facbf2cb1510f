"""Take secrets and home folders out of what a log says. It hides more than lint reports: a miss here is a leak."""

import re
from pathlib import Path
from typing import Any

from agent_audit.text.phrases import encodable
from agent_audit.text.secrets import redact

HIDDEN = "[hidden]"
_WHOLE = re.compile(
    r"-----BEGIN [A-Z ]{0,30}PRIVATE KEY[A-Z ]{0,10}-----(?s:.*?)(?:-----END [A-Z ]{0,50}-----|\Z)"
    r"|(?<=\n\[cut\]\n)[\w+/=\s\\]*+-----END [A-Z ]{0,30}PRIVATE KEY"
    r"|(?<![\w-])eyJ[\w-]{8,}+\.[\w-]{8,}+\.[\w-]*"
    r"|(?<![\w-])(?:[sr]k[-_]|xox[a-z]-|xapp-|gh[pousr]_|whsec_|ya29\.|pypi-|A[KS]IA)(?=[\w-]{0,200}[0-9A-Z])[\w-]{16,}"
    r"|(?<=hooks\.slack\.com/services/)[\w/]+"
)
_NAME = r"(?:pass(?:word|wd|phrase)|(?<![a-z])pass|[_-]pwd|secret|token|credentials?|(?:api|access|private|[_-])key)"
_SECRET_NAME = re.compile(rf"(?i)(?:{_NAME}|authorization|cookie)$")
# Each keeps its first group. A bare word after a colon is left, since that is how prose and code go on.
_AFTER_A_NAME = (
    re.compile(r"(?i)((?:authorization|cookie)\\?[\"']?: ?\\?[\"']?)[^\n\"'\\]{8,}"),
    re.compile(r"(Bearer )(?=[\w.~+/=-]{0,200}\d)[\w.~+/=-]{12,}"),
    re.compile(r"(://[^\s:@/]{0,80}:)[^\s/]{1,200}(?=@)"),
    re.compile(r"(curl [^\n]{0,200}?(?:-u|--user) ?[\"']?[^\s:]{1,80}:)[^\s\"']+"),
    re.compile(rf"(?i)({_NAME}\\?[\"']? {{0,3}}[:=] {{0,3}}\\?[\"'])[^\n\"'\\]{{4,}}"),
    re.compile(rf"(?i)({_NAME}=|--{_NAME} )[^\s\"'\\$<&=-][^\s\"'\\&]{{3,}}"),
    re.compile(rf"(?i)({_NAME}(?: ?[:=]| is) {{0,3}}`?)(?=[^\s\"'\\(]{{0,200}}\d)[^\s\"'`\\(]{{6,}}"),
)
# Those patterns are slow, and few lines have any of these.
_SIGN = re.compile("pass|pwd|secret|token|credential|key|authorization|cookie|bearer|://|curl ")
_HOME = re.compile(
    r"(?i:[a-z]:(?:\\{1,4}|/)Users(?:\\{1,4}|/))(?:[\w. -]{1,40}(?=[\\/])|[\w.-]+)"
    r"|(?:(?<![\w.~-])|(?<=\\[nt])|(?<=\.\./\.\./\.\.))(?:(?:/mnt/[a-z]|/var|/c)?/(?:home|Users)/[\w.@-]*\w|/root(?![\w.-]))"
)
# Claude Code names a project's folder after its path, with dashes for slashes.
_DASHED_HOME = re.compile(r"(?<=[/\\])(?:[A-Z]-)?-(?:home|Users)-[\w.]+")


def scrub(text: str) -> str:
    text = redact(_WHOLE.sub(HIDDEN, encodable(text)))
    if _SIGN.search(text.lower()):
        text = "\n".join(
            _hide_named(line) if _SIGN.search(line.lower()) else line for line in text.split("\n")
        )
    if len((home := Path.home()).parts) > 2:
        text = re.sub(rf"{re.escape(str(home))}(?![\w-])", "~", text)
    if any(word in text.lower() for word in ("home", "users", "/root")):
        text = _DASHED_HOME.sub("-home", _HOME.sub("~", text))
    return text


def _hide_named(line: str) -> str:
    for pattern in _AFTER_A_NAME:
        line = pattern.sub(lambda found: found[1] + HIDDEN, line)
    return line


def scrub_json(value: Any, name: str = "") -> Any:
    """`name` is the key that the value stands under."""
    if isinstance(value, dict):
        return {scrub(key): scrub_json(one, key) for key, one in value.items()}
    if isinstance(value, list):
        return [scrub_json(one, name) for one in value]
    if isinstance(value, str):
        return HIDDEN if _SECRET_NAME.search(name[-40:]) else scrub(value)
    return value


def name_log(path: Path) -> str:
    """The path as a shell would find it again, with `~` for the home folder."""
    path = path.absolute()
    for root, start in ((Path.cwd(), ""), (Path.home(), "~/")):
        if path.is_relative_to(root) and len(root.parts) > 1:
            return encodable(start + path.relative_to(root).as_posix())
    return encodable(str(path))
