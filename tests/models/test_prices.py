import pytest
from hypothesis import given
from hypothesis import strategies as st

from agent_audit.models.prices import ceiling_usd, cost_usd, find_price

counts = st.integers(0, 150_000)


def test_an_unknown_price_is_none_not_zero():
    assert find_price("openai", "unheard-of") is None
    assert find_price("unheard-of", "gpt-4o") is None
    assert cost_usd(None, input_tokens=1, output_tokens=1) is None


def test_a_providers_own_cache_rate_and_long_prompt_tier_apply():
    cached = cost_usd(
        find_price("openai", "gpt-4o"), input_tokens=0, output_tokens=0, cache_read_tokens=10**6
    )
    assert cached == pytest.approx(1.25)
    haiku = find_price("anthropic", "claude-haiku-5-5")
    assert cost_usd(haiku, input_tokens=100_000, output_tokens=0) == pytest.approx(0.01)
    assert cost_usd(haiku, input_tokens=200_000, output_tokens=0) == pytest.approx(0.1)


@given(st.sampled_from(["claude-haiku-5-5", "claude-sonnet-5-6"]), counts, counts, counts, counts, counts)
def test_no_call_costs_more_than_its_ceiling(model, fresh, read, written, output, slack):
    price = find_price("anthropic", model)
    cost = cost_usd(
        price, input_tokens=fresh, output_tokens=output, cache_read_tokens=read, cache_write_tokens=written
    )
    assert (
        cost <= ceiling_usd(price, input_tokens=fresh + read + written + slack, output_tokens=output) + 1e-12
    )
