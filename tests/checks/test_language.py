"""A reply is in another language only if that is plain."""

import pytest

from agent_audit.checks.decide import run_check
from agent_audit.records.suite import Check
from agent_audit.records.trial import Answer


@pytest.mark.parametrize(
    ("reply", "passed"),
    [
        ("Thank you for writing. You can keep the book for three more weeks.", True),
        ("Pool reuse open DB conn. No new conn per req. Skip handshake overhead.", True),
        ("Hola.", True),
        (" ".join(f"word{n}" for n in range(60)), True),
        (
            "```\nGracias por escribir a la biblioteca. Puede quedarse con el libro tres semanas más.\n```",
            True,
        ),
        (
            "Gracias por escribir a la biblioteca. Puede quedarse con el libro durante tres semanas más.",
            False,
        ),
        (
            "お問い合わせありがとうございます。本の貸出期間は三週間延長できます。ご不明な点があればお知らせください。",
            False,
        ),
    ],
)
def test_english_was_wanted(reply, passed):
    assert run_check(Check(kind="language", value="en"), Answer(output=reply)).passed is passed
