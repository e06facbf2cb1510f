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


ARGUMENTS = (
    r'pages: [{"content": "## Fix\nOn 401s, wait five minutes.\tSay \"sorry\" '
    r'at the caf\u00e9\u2014Never retry \ud83d\ude00 in C:\new folder"}]'
)


@pytest.mark.parametrize(
    ("quote", "passage"),
    [
        ("On 401s, wait five minutes.", "On 401s, wait five minutes"),
        (r"Fix\nOn 401s", r"Fix\nOn 401s"),
        ("Fix\nOn 401s", r"Fix\nOn 401s"),
        ('Say "sorry" at the café', r"Say \"sorry\" at the caf\u00e9"),
        (r"minutes.\tSay", r"minutes.\tSay"),
        ("Never retry 😀 in", r"Never retry \ud83d\ude00 in"),
        (r"in C:\new folder", r"in C:\new folder"),
        ("new folder", "new folder"),
        ("On 401s, wait ten minutes.", None),
        ("ever retry", None),
    ],
)
def test_an_escape_in_a_tool_call_stands_for_its_character(quote, passage):
    assert find_quote(ARGUMENTS, quote) == passage
