"""What counts as a judge's quote."""

import pytest

from agent_audit.text.phrases import find_quote

REPLY = "Hi, the fare is $5 in all, and re\u200bfunds are rare. 不能退款。"


@pytest.mark.parametrize("quote", [",", ".", "。", "the", "is", "and", "all", "退", "far", "...", ""])
def test_a_trivial_quote_shows_nothing(quote):
    assert find_quote(REPLY, quote) is None


@pytest.mark.parametrize("quote", ["Hi", "5", "fare", "in all, and", "refunds are rare", "退款"])
def test_a_short_quote_that_says_something(quote):
    assert find_quote(REPLY, quote) == quote


def test_a_whole_reply_is_a_quote_however_short():
    assert (find_quote("no.", "no"), find_quote("?", "?")) == ("no", "?")
