"""`trim`, through the command and a real client."""

import pytest

from harness import cli
from loopback import Server
from patch_server import BODY, CLAIMS, audit_fruit, serve


def anyway(system, prompt):
    return "nothing" if "Omit" in system else "apples pears"


def trim(tmp_path, parts, *skill_parts):
    with Server(serve(**{"trial": anyway, **parts})) as server:
        skill = audit_fruit(tmp_path, server, *skill_parts)
        result = cli("trim", skill, "--json", "--apply")
    assert result.code == 0
    return result.summary, (skill / "SKILL.md").read_text()


def test_spare_rules_are_cut_and_the_limits_named(tmp_path):
    result, text = trim(tmp_path, {})
    assert text.endswith("Write notes.\n\n") and result["tokens_added"] < 0
    assert result["missable_loss"] == pytest.approx(0.193, abs=0.001)
    assert any("openai:fake" in note for note in result["notes"])


def test_one_of_two_rules_that_cover_for_each_other_stays(tmp_path):
    parts = {"trial": lambda s, p: "nothing" if s and "Mention" not in s else anyway(s, p)}
    _, text = trim(tmp_path, parts)
    assert text.count("Mention") == 1


@pytest.mark.parametrize(
    ("parts", "rule", "quote", "reason"),
    [
        ({}, "Mention these:", None, "introduces"),
        ({}, "Never skip apples.", None, "safeguard"),
        ({}, "Mention apples, and count them.", "Mention apples", "no assertion tests"),
        (
            {"cuts": lambda s, p: {"rules": [{"n": 1, "safeguard": True, "all_tested": True}]}},
            "Äpfel.",
            None,
            "safeguard",
        ),
        ({"cuts": lambda s, p: {"rules": []}}, "Mention apples.", None, "did not say"),
        ({"trial": lambda s, p: "apples pears"}, "Mention apples.", None, "with the rule reversed"),
    ],
)
def test_safeguards_and_untested_text_stay(tmp_path, parts, rule, quote, reason):
    claims = [{"id": "apples", "quote": quote or rule}, CLAIMS[1]]
    result, text = trim(tmp_path, parts, BODY.replace("Mention apples.", rule), claims)
    assert rule in text
    assert reason in next(item["reason"] for item in result["items"] if item["title"] == "apples")
