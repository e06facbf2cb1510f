"""A model's server: where a key and a skill may be sent, and what a failed request means."""

import ipaddress
import math
import re
import time
from collections.abc import Mapping
from contextlib import suppress
from dataclasses import dataclass, field
from typing import Literal
from urllib.parse import urlsplit

from agent_audit.errors import AuditError
from agent_audit.records.call import CallError
from agent_audit.records.trial import FaultKind, Usage
from agent_audit.text.phrases import encodable

Cloud = Literal["bedrock", "vertex", "foundry"]

_KINDS: dict[int, FaultKind] = {
    401: "auth",
    402: "auth",
    403: "auth",
    404: "not_found",
    408: "server",
    409: "server",
    429: "rate_limit",
}
_OVERLOADED = (429, 502, 503, 504, 529)
# Vendors send a spent quota as a 400, a 403 or a 429, so only its code or its words tell it from a rate limit.
_QUOTA_CODE = re.compile(
    r"insufficient_quota|exceeded_current_quota|spend_limit|billing_(?:hard_limit|not_active)|budget_exceeded"
    r"|Arrearage|PerDay|per-day"
)
_QUOTA_WORDS = re.compile(
    r"(?i)spend(?:ing)? (?:limit|cap)|usage limit|credit balance|key limit exceeded|budget has been exceeded"
    r"|(?:exceeded your|insufficient|out of) (?:current )?(?:quota|credits|balance|funds)"
    r"|(?:daily|weekly|monthly) (?:quota|limit)|余额不足"
)
_FLAGGED = re.compile(r"(?i)flagged|moderation|content[_ ](?:filter|policy|management)")
_REMEDIES_BY_WORDS = (
    (re.compile(r"(?i)anthropic-workspace-id"), "Set ANTHROPIC_WORKSPACE_ID."),
    (re.compile(r"(?i)context (?:length|size|window)|prompt is too long"), "Give its size with --context."),
    (re.compile(r"max_(?:completion_|output_)?tokens|maxOutputTokens"), "Lower --max-tokens."),
)
# A shorter secret is not hidden, since it is a placeholder for a local server and may be an ordinary word.
_SHORTEST_SECRET = 12


class OverloadError(CallError):
    """The server is busy whatever it is asked, so a long wait may help."""


@dataclass(frozen=True)
class Access:
    """How a model is reached. `remedies` says what to do about an HTTP status, in this vendor's terms.

    `headers` are what each request needs, the key included. A `cloud` has its own client sign each request
    instead. `variables` let the vendor's agent program sign in by itself. `secrets` are hidden like the key.
    """

    url: str
    key: str = field(repr=False)
    remedies: Mapping[int, str]
    headers: Mapping[str, str] = field(default_factory=dict, repr=False)
    variables: Mapping[str, str] = field(default_factory=dict, repr=False)
    secrets: tuple[str, ...] = field(default=(), repr=False)
    cloud: Cloud | None = None

    def clean(self, text: str) -> str:
        """A server's or a program's words, without any credential."""
        for secret in sorted((self.key, *self.secrets), key=len, reverse=True):
            if len(secret) >= _SHORTEST_SECRET:
                text = text.replace(secret, "[key]")
        return encodable(text)

    def excerpt(self, text: str) -> str:
        """`clean`, and short enough for an error message."""
        return " ".join(self.clean(text).split())[:300]

    def explain(
        self,
        status: int | None,
        detail: str,
        *,
        usage: Usage | None,
        retry_after_s: float | None = None,
        code: str = "",
    ) -> CallError:
        """The error for a failed request. `status` is None when no answer came. `code` may be the whole body."""
        if status is None:
            return CallError("connection", f"no answer from {self.url}: {self.excerpt(detail)}", usage=usage)
        kind = _KINDS.get(status, "server" if status >= 500 else "request")
        remedy = self.remedies.get(status, "Check the account's billing." if status == 402 else "")
        said = f"{code} {detail}"
        # Gemini words a limit for each minute like a spent quota, but then says how long to wait.
        spent = _QUOTA_CODE.search(said) or (retry_after_s is None and _QUOTA_WORDS.search(detail))
        if 300 <= status < 400:
            kind, remedy = "not_found", "Redirects are refused. Pass the final address as --base-url."
        elif status in (400, 403, 429) and spent:
            kind, remedy = (
                "quota",
                "Raise the account's limit or wait for it to reset. A run then goes on with --resume.",
            )
        elif status in (400, 403) and _FLAGGED.search(said):
            kind, remedy = "refusal", ""
        elif kind == "request":
            remedy = next((words for sign, words in _REMEDIES_BY_WORDS if sign.search(detail)), remedy)
        message = f"HTTP {status} from {self.url}: {self.excerpt(detail).rstrip('.')}. {remedy}".strip()
        error = OverloadError if status in _OVERLOADED and kind != "quota" else CallError
        return error(kind, message, retry_after_s=retry_after_s, usage=usage)


def read_key(environ: Mapping[str, str], variable: str, shown: str | None = None) -> str:
    """The key, or "" if there is none. An error calls the variable `shown`."""
    key = environ.get(variable, "").strip()
    if not (key.isascii() and key.isprintable()):
        raise AuditError(f"{shown or variable} holds a character that no key has. Copy it again.")
    return key


def read_wait_s(headers: Mapping[str, str]) -> float | None:
    """How long the server asks us to wait. A date is read by the server's own clock, if it gives that."""
    for name, per_second in (("retry-after-ms", 1000), ("retry-after", 1)):
        with suppress(KeyError, ValueError):
            if 0 <= (wait_s := float(headers[name]) / per_second) < math.inf:
                return wait_s
    if (until := _read_date(headers.get("retry-after"))) is None:
        return None
    return max(until - (_read_date(headers.get("date")) or time.time()), 0.0)


def _read_date(text: str | None) -> float | None:
    if not text:
        return None
    from email.utils import mktime_tz, parsedate_tz

    with suppress(ValueError, OverflowError):
        if parts := parsedate_tz(text):
            return mktime_tz(parts)
    return None


def is_loopback(url: str) -> bool:
    try:
        host = urlsplit(url).hostname or ""
        return host == "localhost" or ipaddress.ip_address(host).is_loopback
    except ValueError:
        return False


def check_endpoint(url: str) -> str:
    """Return the address if it is HTTPS, or HTTP on this machine, with no credentials in it."""
    try:
        parts = urlsplit(url)
        well_formed = bool(parts.hostname) and parts.port != 0 and parts.scheme in ("http", "https")
    except ValueError:
        well_formed = False
    if "?api-version=" in url:
        raise AuditError(
            "The base URL is of Azure's older kind. Use https://RESOURCE.openai.azure.com/openai/v1."
        )
    if "@" in url or "?" in url:
        raise AuditError("The base URL holds credentials or a query. Put the key in an environment variable.")
    if not well_formed or not url.isprintable() or " " in url:
        raise AuditError(f"{url} is not an address. Give a base URL such as http://127.0.0.1:8080/v1.")
    if parts.scheme == "http" and not is_loopback(url):
        raise AuditError(f"{url}: plain HTTP is allowed only on this machine. Use https://.")
    return url.rstrip("/")
