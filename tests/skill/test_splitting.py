"""Where one statement ends and the next begins, in any language and layout."""

from itertools import pairwise

import pytest
from hypothesis import given, seed, settings
from hypothesis import strategies as st

from agent_audit.skill.statements import heading_over, split_statements
from agent_trials import make_skill

SENTENCES = {
    "en": ["Ask for Dr. Smith.", "Say no.", "Save the file.", "Compare Go vs. Rust.", "Open a.md first."],
    "de": ["Nenne einen Anleger, z. B. die Nordmole.", "Grüße Gäste bzw. Kunden.", "Ändere nichts."],
    "es": ["¡Nunca ofrezcas reembolsos!", "¿Hay dudas?", "Pregunta a la Dra. Ruiz.", "Saluda siempre."],
    "fr": ["Appelez M. Dupont, p. ex. Lundi.", "Soyez poli !", "Écrivez peu."],
    "ru": ["Пиши кратко, т. е. Без воды.", "Никогда не ври."],
    "hi": ["हमेशा नमस्ते कहें।", "कभी झूठ न बोलें।"],
    "zh": ["回复必须以“您好。”开头。", "全程需要45分钟。", "不要答应退款！", "**不得超过80字。**"],
    "ja": ["「はい。」と言う。", "返金しない。"],
    "marked": ["**Never do it.**", "Run `a. B` now.", 'Start with "Dear Sir."', "See https://a.b/c?D=1 too."],
}


def statements(body):
    return [place.words for place in split_statements(make_skill(body=body), "SKILL.md")]


@seed(13)
@settings(max_examples=150, deadline=None)
@given(st.sampled_from(list(SENTENCES)), st.data())
def test_sentences_come_back_as_they_were_joined(language, data):
    sentences = data.draw(st.lists(st.sampled_from(SENTENCES[language]), min_size=1, max_size=5))
    gap = data.draw(st.sampled_from(["", "\n"] if language in ("zh", "ja") else [" ", "  ", "\n"]))
    assert statements(gap.join(sentences)) == sentences


@seed(13)
@settings(max_examples=150, deadline=None)
@given(
    st.lists(st.sampled_from([*'\n\n。.¡"“”`*<>| ', "<r>", "</r>", "Ab", "z. B.", "字", "😀", "- ", "## "]))
)
def test_statements_are_in_order_and_lose_no_prose(pieces):
    skill = make_skill(body="".join(pieces))
    places = split_statements(skill, "SKILL.md")
    assert all(one.end <= other.start for one, other in pairwise(places))
    assert all(skill.main.text[one.start : one.end] == one.words == one.words.strip() for one in places)
    if not {"## ", "`", "<", "<r>"} & set(pieces):
        assert sum(one.words.count("字") for one in places) == pieces.count("字")


@pytest.mark.parametrize(
    ("body", "expected"),
    [
        ("<rules>\n<rule>Never shout</rule>\n<rule n='2'>Wave</rule>\n</rules>", ["Never shout", "Wave"]),
        ("<rules><rule>Never shout</rule><rule>Wave</rule></rules>", ["Never shout", "Wave"]),
        ("<tone>\nBe kind. Be brief.\n\n- Wave\n</tone>", ["Be kind.", "Be brief.", "Wave"]),
        ("Put it in <answer></answer>", ["Put it in <answer></answer>"]),
        ("<b>Never</b> greet <name>", ["<b>Never</b> greet <name>"]),
        ("## Never shout\n\nGuests mind.\n## Other rules\n- Wave", ["Never shout", "Guests mind.", "Wave"]),
        ("## 禁止退款\n\n没有例外。", ["禁止退款", "没有例外。"]),
        ("Do | Don't\n--- | ---\nWave | Shout\nBow | Spit", ["Do | Don't", "Wave | Shout", "Bow | Spit"]),
        ("✅ Wave\n❌ Shout", ["✅ Wave", "❌ Shout"]),
        ("1、先问好\n2、不退款\n・挨拶", ["1、先问好", "2、不退款", "・挨拶"]),
        ("Am 3. Mai ist zu. Es kostet 3. Sag es.", ["Am 3. Mai ist zu.", "Es kostet 3.", "Sag es."]),
        ("## Never shout\n## Always wave", ["Never shout", "Always wave"]),
        ("## 绝对不要答应退款\n很贵。", ["绝对不要答应退款", "很贵。"]),
        (
            "# The ferry desk\n## Output format\n### Never offer a refund\nWhy.",
            ["Never offer a refund", "Why."],
        ),
    ],
)
def test_rules_in_elements_and_headings(body, expected):
    assert statements(body) == expected


def test_a_heading_stands_under_its_parent_and_not_its_sibling():
    skill = make_skill(body="## Rules\n### Never shout\n### Always wave")
    assert [heading_over(skill, place) for place in split_statements(skill, "SKILL.md")] == ["Rules"] * 2


def test_long_paragraphs():
    assert statements("不要退款。" * 1500) == ["不要退款。"] * 1500
    rows = [f'{number},"a","b c"' for number in range(500)]
    assert statements("\n".join(rows)) == rows
