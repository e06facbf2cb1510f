"""Token counts as a server reports them. What is missing or absurd is unknown, never zero."""

import re
from functools import lru_cache

from agent_audit.models.prices import cost_usd
from agent_audit.records.call import CallError, Price, Request
from agent_audit.records.trial import Usage

_MOST_TOKENS = 100_000_000
# No server's context is smaller, so a lower count is not that of a prompt cut to fit.
_SMALLEST_CONTEXT = 1024
# No tokenizer makes fewer tokens than these: one for each word, or each three characters of a script without spaces.
_AT_LEAST_A_TOKEN = r"[\u2e80-\ud7ff]{1,3}|[^\s\u2e80-\ud7ff]+"
_SHARE_READ = 0.8


def read_count(value: object) -> int | None:
    if isinstance(value, str) and value.isdecimal() and len(value) < 10:
        value = int(value)
    if isinstance(value, int | float) and not isinstance(value, bool) and 0 <= value <= _MOST_TOKENS:
        return round(value)
    return None


def unknown_usage(price: Price | None) -> Usage:
    free = price is not None and price.input_usd == price.output_usd == 0
    return Usage(cost_usd=0.0 if free else None)


def count_usage(
    price: Price | None,
    *,
    sent: object,
    received: object,
    total: object,
    cached: object,
    written: object = None,
    reasoning: object = None,
) -> Usage:
    """Reasoning is billed as output, though some servers count it only in the total, or apart.

    `cached` and `written` are the input tokens that were read from the cache, and written to it.
    """
    read, stored = read_count(cached) or 0, read_count(written) or 0
    inputs, outputs = _count_whole(sent, read + stored), _count_whole(received, reasoning)
    if inputs is not None and (rest := (read_count(total) or 0) - inputs) > (outputs or 0):
        outputs = rest
    if not inputs or outputs is None:
        return unknown_usage(price)
    fresh = max(inputs - read - stored, 0)
    cost = cost_usd(
        price, input_tokens=fresh, output_tokens=outputs, cache_read_tokens=read, cache_write_tokens=stored
    )
    return Usage(input_tokens=inputs, output_tokens=outputs, cached_tokens=read, cost_usd=cost)


def _count_whole(whole: object, part: object) -> int | None:
    """A part that is larger than its whole was counted apart from it."""
    count, inside = read_count(whole), read_count(part) or 0
    return count + inside if count is not None and inside > count else count


@lru_cache(maxsize=16)
def _count_least_tokens(text: str) -> int:
    """Most calls of an audit share their system prompt."""
    return len(re.findall(_AT_LEAST_A_TOKEN, text))


def require_whole_prompt(request: Request, usage: Usage) -> None:
    """Some servers silently drop what does not fit their context. A reply to that says nothing of the skill."""
    read = usage.input_tokens + usage.cached_tokens
    texts = (request.system, *(message.text for message in request.messages))
    if read < _SMALLEST_CONTEXT or sum(map(len, texts)) < 2 * read:
        return
    least = sum(map(_count_least_tokens, texts))
    if read < least * _SHARE_READ:
        raise CallError(
            "limit",
            f"the server read {usage.input_tokens:,} tokens of a prompt of at least {least:,}, so it cut the "
            "prompt short. Raise the server's context, and give its size with --context.",
            usage=usage,
        )
