"""What both Claude back ends share: the key, the address, the profile, and the shape of content and usage."""

import base64
from collections.abc import Mapping, Sequence
from typing import Any

from agent_audit.errors import AuditError
from agent_audit.models.endpoint import Access, check_endpoint, read_key
from agent_audit.models.prices import cost_usd, find_price
from agent_audit.records.call import Image, Price, Profile
from agent_audit.records.trial import Usage

_PUBLIC_URL = "https://api.anthropic.com"
_REMEDIES = {
    401: "Check ANTHROPIC_API_KEY.",
    403: "Check that ANTHROPIC_API_KEY may use this model.",
    404: "Check the model's name, and that the base URL does not end in /v1.",
}


def find_model(
    name: str, base_url: str | None, environ: Mapping[str, str], price: Price | None
) -> tuple[Access, Profile]:
    """How to reach the model, and its profile under the chat runner."""
    key = read_key(environ, "ANTHROPIC_API_KEY")
    if not key:
        raise AuditError(
            f"anthropic:{name} needs a key. Set ANTHROPIC_API_KEY, or use --model local, which needs none."
        )
    if " " in key:
        raise AuditError("ANTHROPIC_API_KEY holds a space, which no key has. Copy it again.")
    given = base_url or environ.get("ANTHROPIC_BASE_URL")
    endpoint = check_endpoint(given) if given else None
    return Access(endpoint or _PUBLIC_URL, key, _REMEDIES), Profile(
        model=f"anthropic:{name}",
        endpoint=endpoint,
        abilities=("vision",),
        price=price or find_price("anthropic", name),
        context_tokens=200_000,
    )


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
