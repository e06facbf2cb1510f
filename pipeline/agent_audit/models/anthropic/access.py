"""What both Claude back ends share: the key, the address, the profile, and the shape of content and usage."""

import base64
import re
from collections.abc import Mapping, Sequence
from typing import Any

from agent_audit.errors import AuditError
from agent_audit.models.anthropic.sign_in import (
    ALIASES,
    LONG_CONTEXT,
    PUBLIC_URL,
    expand_alias,
    explain_unused,
    sign_in,
)
from agent_audit.models.endpoint import Access
from agent_audit.models.prices import cost_usd, find_price
from agent_audit.records.call import CallError, Image, Price, Profile
from agent_audit.records.trial import Usage

# The model within a cloud's id, such as us.anthropic.claude-x-v1:0 or claude-x@20260101.
_WITHIN_CLOUD_ID = re.compile(r"claude-.*?(?=-v[0-9]|@|$)")


def find_model(
    name: str, base_url: str | None, environ: Mapping[str, str], price: Price | None
) -> tuple[Access, Profile]:
    """How to reach the model, and its profile under the chat runner."""
    access = sign_in(base_url, environ)
    if access is None:
        raise AuditError(
            f"anthropic:{name} needs a key. Set ANTHROPIC_API_KEY, or use --model local, which needs none."
            + explain_unused(environ)
        )
    name = LONG_CONTEXT.sub("", name)
    # A proxy may have a model of its own by a short name.
    is_pinned = environ.get(f"ANTHROPIC_DEFAULT_{name.upper()}_MODEL")
    if name in ALIASES and (access.cloud or access.url == PUBLIC_URL or is_pinned):
        name = expand_alias(name, access.cloud, environ)
    listed = found[0] if access.cloud and (found := _WITHIN_CLOUD_ID.search(name)) else name
    given = access.cloud or base_url or environ.get("ANTHROPIC_BASE_URL")
    return access, Profile(
        model=f"anthropic:{name}",
        endpoint=access.url if given else None,
        abilities=("vision",),
        price=price or find_price("anthropic", listed),
        context_tokens=200_000,
    )


def explain_failed_sign_in(access: Access, cause: str, usage: Usage) -> CallError:
    """The error for a cloud's credentials that could not be had."""
    message = f"signing in failed: {access.excerpt(cause).rstrip('.')}. {access.remedies[401]}"
    return CallError("auth", message, usage=usage)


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
