"""A model's server: where a key and a skill may be sent, and what a failed request means."""

import ipaddress
import math
from collections.abc import Mapping
from contextlib import suppress
from dataclasses import dataclass, field
from urllib.parse import urlsplit

from agent_audit.errors import AuditError
from agent_audit.records.call import CallError
from agent_audit.records.trial import FaultKind, Usage
from agent_audit.text.phrases import encodable

_KINDS: dict[int, FaultKind] = {
    401: "auth",
    402: "auth",
    403: "auth",
    404: "not_found",
    408: "server",
    409: "server",
    429: "rate_limit",
}


@dataclass(frozen=True)
class Access:
    """`remedies` says what to do about an HTTP status, in this vendor's terms."""

    url: str
    key: str = field(repr=False)
    remedies: Mapping[int, str]

    def clean(self, text: str) -> str:
        """A server's or a program's words, without the key."""
        # A short key is not hidden, since it is a placeholder for a local server and may be an ordinary word.
        return encodable(text.replace(self.key, "[key]") if len(self.key) >= 12 else text)

    def excerpt(self, text: str) -> str:
        """`clean`, and short enough for an error message."""
        return " ".join(self.clean(text).split())[:300]

    def explain(
        self, status: int | None, detail: str, *, usage: Usage | None, retry_after_s: float | None = None
    ) -> CallError:
        """The error for a failed request. `status` is None when no answer came."""
        if status is None:
            return CallError("connection", f"no answer from {self.url}: {self.excerpt(detail)}", usage=usage)
        kind = _KINDS.get(status, "server" if status >= 500 else "request")
        remedy = self.remedies.get(status, "Check the account's billing." if status == 402 else "")
        if 300 <= status < 400:
            kind, remedy = "not_found", "Redirects are refused. Pass the final address as --base-url."
        message = f"HTTP {status} from {self.url}: {self.excerpt(detail).rstrip('.')}. {remedy}".strip()
        return CallError(kind, message, retry_after_s=retry_after_s, usage=usage)


def read_key(environ: Mapping[str, str], variable: str, shown: str | None = None) -> str:
    """The key, or "" if there is none. An error calls the variable `shown`."""
    key = environ.get(variable, "").strip()
    if not (key.isascii() and key.isprintable()):
        raise AuditError(f"{shown or variable} holds a character that no key has. Copy it again.")
    return key


def read_wait_s(headers: Mapping[str, str]) -> float | None:
    for name, per_second in (("retry-after-ms", 1000), ("retry-after", 1)):
        with suppress(KeyError, ValueError):
            if 0 <= (wait_s := float(headers[name]) / per_second) < math.inf:
                return wait_s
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
    if "@" in url or "?" in url:
        raise AuditError("The base URL holds credentials or a query. Put the key in an environment variable.")
    if not well_formed or not url.isprintable() or " " in url:
        raise AuditError(f"{url} is not an address. Give a base URL such as http://127.0.0.1:8080/v1.")
    if parts.scheme == "http" and not is_loopback(url):
        raise AuditError(f"{url}: plain HTTP is allowed only on this machine. Use https://.")
    return url.rstrip("/")
