"""What both Claude back ends share: the key, the address, and what a failed request means."""

import base64
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any

from agent_audit.errors import AuditError
from agent_audit.prices import cost_usd
from agent_audit.records.call import CallError, Image, Price
from agent_audit.records.trial import FaultKind, Usage
from agent_audit.targets.endpoint import check_endpoint

CONTEXT_TOKENS = 200_000
_PUBLIC_URL = "https://api.anthropic.com"
_FAILURES: dict[int, tuple[FaultKind, str]] = {
    401: ("auth", "Check ANTHROPIC_API_KEY."),
    402: ("auth", "Check the account's billing."),
    403: ("auth", "Check that ANTHROPIC_API_KEY may use this model."),
    404: ("not_found", "Check the model's name, and that the base URL does not end in /v1."),
    408: ("server", ""),
    409: ("server", ""),
    429: ("rate_limit", ""),
}


@dataclass(frozen=True)
class Access:
    """`endpoint` is None for Anthropic's own API."""

    key: str = field(repr=False)
    endpoint: str | None

    @property
    def url(self) -> str:
        return self.endpoint or _PUBLIC_URL

    def hide_key(self, text: str) -> str:
        # A short key is a stand-in for a local server, and may well be an ordinary word.
        return text.replace(self.key, "[key]") if len(self.key) >= 12 else text

    def excerpt(self, text: str) -> str:
        """A server's or a program's words, made fit for an error message."""
        return " ".join(self.hide_key(text).split())[:300].encode(errors="replace").decode()

    def explain(
        self, status: int | None, detail: str, *, usage: Usage | None, retry_after_s: float | None = None
    ) -> CallError:
        """The error for a failed request. `status` is None when no answer came."""
        if status is None:
            return CallError("connection", f"no answer from {self.url}: {self.excerpt(detail)}", usage=usage)
        kind, remedy = _FAILURES.get(status, ("server" if status >= 500 else "request", ""))
        if 300 <= status < 400:
            kind, remedy = "not_found", "Redirects are refused. Pass the final address as --base-url."
        message = f"HTTP {status} from {self.url}: {self.excerpt(detail).rstrip('.')}. {remedy}".strip()
        return CallError(kind, message, retry_after_s=retry_after_s, usage=usage)


def find_access(model: str, base_url: str | None, environ: Mapping[str, str]) -> Access:
    key = environ.get("ANTHROPIC_API_KEY", "").strip()
    if not key:
        raise AuditError(
            f"anthropic:{model} needs a key. Set ANTHROPIC_API_KEY, or use --model local, which needs none."
        )
    if not (key.isascii() and key.isprintable()) or " " in key:
        raise AuditError("ANTHROPIC_API_KEY holds a space or a character that no key has. Copy it again.")
    endpoint = base_url or environ.get("ANTHROPIC_BASE_URL")
    return Access(key, check_endpoint(endpoint) if endpoint else None)


def encode_content(texts: Sequence[str], images: Sequence[Image]) -> list[Any]:
    """The blocks of one message. The API refuses a blank text block."""
    sources = [
        {"type": "base64", "media_type": image.media_type, "data": base64.b64encode(image.data).decode()}
        for image in images
    ]
    return [
        *({"type": "image", "source": source} for source in sources),
        *({"type": "text", "text": text} for text in texts if text.strip()),
    ]


def measure(price: Price | None, *, fresh: int, output: int, read: int, written: int) -> Usage:
    """Anthropic counts cache reads and writes apart from fresh input, and `Usage` counts them together."""
    cost = cost_usd(
        price, input_tokens=fresh, output_tokens=output, cache_read_tokens=read, cache_write_tokens=written
    )
    return Usage(input_tokens=fresh + read + written, output_tokens=output, cached_tokens=read, cost_usd=cost)
