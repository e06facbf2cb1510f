"""What a model call costs, and the most that it could."""

import json
from typing import Any

from agent_audit.records.call import Price, Request

CACHE_WRITE_FACTOR = 1.25
CACHE_READ_FACTOR = 0.1
# Providers scale a large image down, so one image costs at most about this many tokens.
IMAGE_TOKENS = 6000
# Role markers, and the instructions that a provider adds for structured output.
_TOKENS_PER_MESSAGE = 16
_TOKENS_PER_SCHEMA = 1000

# genai-prices lacks these. The rates (input, output, cache read) are those of claude-agent-sdk's binary.
_OWN_PRICES = {
    ("anthropic", "claude-opus-5-6"): (4, 20, 0.2),
    ("anthropic", "claude-sonnet-5-6"): (2, 10, 0.1),
}


class _Rates(Price):
    """What a prompt of more than `above_tokens` pays, for all of its tokens."""

    above_tokens: int = 0
    cache_read_usd: float
    cache_write_usd: float


class _ListPrice(Price):
    """A published price, with the cache rates and long-prompt tiers that two figures cannot hold."""

    tiers: tuple[_Rates, ...]


def find_price(provider: str, model: str) -> Price | None:
    """The list price, or None when it is not known. Nothing is fetched."""
    if own := _OWN_PRICES.get((provider, model)):
        sent, received, cached = own
        rates = _Rates(
            input_usd=sent,
            output_usd=received,
            cache_read_usd=cached,
            cache_write_usd=sent * CACHE_WRITE_FACTOR,
        )
        return _ListPrice(input_usd=sent, output_usd=received, tiers=(rates,))

    import genai_prices

    try:
        listed = genai_prices.calc_price(genai_prices.Usage(), model, provider_id=provider).model_price
    except LookupError:
        return None
    fresh, output, read, write = (
        getattr(listed, f"{name}_mtok", None) for name in ("input", "output", "cache_read", "cache_write")
    )
    if fresh is None or output is None:
        return None
    starts = {tier.start for rate in (fresh, output, read, write) for tier in getattr(rate, "tiers", ())}
    tiers = tuple(
        _Rates(
            above_tokens=start,
            input_usd=_rate_at(fresh, start),
            output_usd=_rate_at(output, start),
            cache_read_usd=_rate_at(fresh if read is None else read, start),
            cache_write_usd=_rate_at(fresh if write is None else write, start),
        )
        for start in sorted({0, *starts})
    )
    return _ListPrice(input_usd=tiers[0].input_usd, output_usd=tiers[0].output_usd, tiers=tiers)


def cost_usd(
    price: Price | None,
    *,
    input_tokens: int,
    output_tokens: int,
    cache_read_tokens: int = 0,
    cache_write_tokens: int = 0,
) -> float | None:
    """The cost of one call. `input_tokens` excludes both cache counts."""
    if price is None:
        return None
    rates = _reached_tiers(price, input_tokens + cache_read_tokens + cache_write_tokens)[-1]
    return (
        input_tokens * rates.input_usd
        + output_tokens * rates.output_usd
        + cache_read_tokens * rates.cache_read_usd
        + cache_write_tokens * rates.cache_write_usd
    ) / 1e6


def is_cached(price: Price | None) -> bool:
    """Whether the vendor is known to cache a prompt's shared start. A price that was typed in does not say."""
    return isinstance(price, _ListPrice)


def bound_usd(price: Price | None, request: Request) -> float | None:
    """The most that one call can cost. A token is at least one byte, so bytes stand in for tokens."""
    texts = [request.system, *(message.text for message in request.messages)]
    tokens = sum(len(text.encode(errors="replace")) + _TOKENS_PER_MESSAGE for text in texts)
    tokens += IMAGE_TOKENS * sum(len(message.images) for message in request.messages)
    if request.schema is not None:
        tokens += len(json.dumps(dict(request.schema))) + _TOKENS_PER_SCHEMA
    return ceiling_usd(price, input_tokens=tokens, output_tokens=request.max_tokens)


def ceiling_usd(price: Price | None, *, input_tokens: int, output_tokens: int) -> float | None:
    """The most that a call of up to these sizes can cost, however the cache treats it."""
    if price is None:
        return None
    return max(
        (input_tokens * max(rates.input_usd, rates.cache_write_usd) + output_tokens * rates.output_usd) / 1e6
        for rates in _reached_tiers(price, input_tokens)
    )


def _reached_tiers(price: Price, prompt_tokens: int) -> list[_Rates]:
    if isinstance(price, _ListPrice):
        return [tier for tier in price.tiers if tier.above_tokens < max(prompt_tokens, 1)]
    return [
        _Rates(
            input_usd=price.input_usd,
            output_usd=price.output_usd,
            cache_read_usd=price.input_usd * CACHE_READ_FACTOR,
            cache_write_usd=price.input_usd * CACHE_WRITE_FACTOR,
        )
    ]


def _rate_at(rate: Any, start: int) -> float:
    """One figure of genai-prices, which is a number or a base with tiers."""
    reached = [tier.price for tier in getattr(rate, "tiers", ()) if tier.start <= start]
    return float(reached[-1] if reached else getattr(rate, "base", rate))
