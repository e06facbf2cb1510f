"""How statements are cut out of a skill, what they spell out, and how they are found again."""

import pytest
from hypothesis import given
from hypothesis import strategies as st

from agent_audit.generate.claims import is_unconditional
from agent_audit.generate.small.rule_ranking import rank_rules
from agent_audit.records.suite import Claim
from agent_audit.skill.literals import find_literals
from agent_audit.skill.locate import locate_claims
from agent_audit.skill.statements import is_listed_as_wrong, split_statements
from agent_audit.store.assertion_rules import AssertionRules
from agent_audit.variants.mutants import mutate
from agent_trials import make_skill


def statements(body):
    return [place.words for place in split_statements(make_skill(body=body), "SKILL.md")]


@pytest.mark.parametrize(
    ("rule", "expected"),
    [
        ("Start the reply with `Hi there,`", [("starts_with", "Hi there,", True)]),
        ('Always end your answer with "Bye now"', [("ends_with", "Bye now", True)]),
        ("Start each bullet with `[x] done`", [("contains", "done", False)]),
        ("Keep the reply under 80 words.", [("word_count", 79, True)]),
        ("Write no more than 50 words.", [("word_count", 50, False)]),
        ("Keep each bullet under 12 words.", []),
        ("If they have no receipt, say returns take 30 days.", [("contains", "30 days", True)]),
        ("If the order is over $50, thank them.", []),
        ("Add a footer `Refs: <id>`.", [("contains", "Refs:", True)]),
        ('Never say "no problem".', []),
        ('Say hello, for example "Hiya".', []),
        ('Say "yes" or "maybe".', []),
        ('Use "add" instead of "added".', []),
        ('Replace "utilize" with "use".', []),
        ("Give 3 bullets.", []),
        ("Give at least 10 ideas.", []),
        ("Read `notes/style.md` first.", []),
        ("```\nDone: [what]\nNext: [what]\n```", [("order", ("Done:", "Next:"), True)]),
        ("For example:\n```\n## Done\n[what]\n## Next\n```", [("order", ("## Done", "## Next"), False)]),
        ("```bash\n# Stage it\ngit add <file>\n# Commit it\n```", []),
    ],
)
def test_what_a_rule_spells_out(rule, expected):
    found = [
        (one.checks[0].kind, one.checks[0].value or one.checks[0].max, one.ordered)
        for one in find_literals(rule)
    ]
    assert found == expected


def test_statements():
    body = '# T\nBe brief, e.g. One line. Say "Hi. Bye".\n- Wrap\n  here.\n\n'
    body += "Use:\n```\n# a\n```\n| a | b |\n|-|-|\n```\nOpen."
    assert statements(body) == [
        "Be brief, e.g. One line.",
        'Say "Hi. Bye".',
        "Wrap\n  here.",
        "Use:\n```\n# a\n```",
        "| a | b |",
        "Open.",
    ]


@given(
    st.lists(
        st.sampled_from(["- ", "A b. ", "C", "\n", "\n\n", "```", "# ", "| ", ":", '"', "1. ", "é"]),
        max_size=25,
    )
)
def test_every_statement_is_found_again_where_it_was(pieces):
    skill = make_skill(body="".join(pieces))
    for place in split_statements(skill, "SKILL.md"):
        assert skill.main.text[place.start : place.end] == place.words
        (anchor,) = locate_claims(skill, [Claim(id="a", quote=place.words, line=place.line)])
        assert (anchor.stale, anchor.places[0].line) == (False, place.line)


@pytest.mark.parametrize(
    ("body", "wrong", "unconditional"),
    [
        ("## Rules\n- Use slang", False, True),
        ("Never:\n- Shout\n- Use slang", True, True),
        ("## Red flags\n- Use slang", True, True),
        ("## Red flags\nInstead:\n- Use slang", False, True),
        ("## Do's and don'ts\n- Use slang", False, True),
        ("If they are young:\n- Use slang", False, False),
        ("## When they are young\n- Use slang", False, False),
        ("If they are young, relax. Use slang", False, False),
    ],
)
def test_a_statements_surroundings(body, wrong, unconditional):
    skill = make_skill(body=body)
    place = split_statements(skill, "SKILL.md")[-1]
    assert (is_listed_as_wrong(skill, place), is_unconditional(skill, place)) == (wrong, unconditional)


def test_code_picks_rules_and_not_background():
    body = "## Overview\nBikes are old.\nBe helpful.\n"
    body += "## Rules\n| a | never |\n\n- Never shout.\n- Start the reply with `Hi all`"
    skill = make_skill(body=body)
    statements = split_statements(skill, "SKILL.md")
    assert [statements[number - 1].words for number in rank_rules(skill, statements)] == [
        "Start the reply with `Hi all`",
        "Never shout.",
    ]


@pytest.mark.parametrize(
    ("body", "stale", "words"),
    [
        ("Intro.\n\n- Refunds take\n  **14** days.", False, "Refunds take\n  **14** days."),
        ("- Wave.\n- Refunds take 114 days.", True, "Refunds take 114 days."),
        ("- Refunds take 14 days, unless sold.", True, "Refunds take 14 days, unless sold."),
        ("- Repairs take 14 days.\n- Wave.", True, None),
    ],
)
def test_finding_a_claim_after_an_edit(body, stale, words):
    claims = [
        Claim(id="a", quote="Refunds take 14 days.", line=5),
        Claim(id="b", quote="Repairs take 14 days."),
    ]
    anchor = locate_claims(make_skill(body=body), claims)[0]
    assert (anchor.stale, anchor.places[0].words if anchor.places else None) == (stale, words)


def test_a_mutant_loses_every_whole_statement_of_its_claim():
    skill = make_skill(
        body="- If late, say sorry twice.\n- Read r.md.",
        files={"r.md": "Smile. Apologise twice.\n\nNod. Apologise twice. Go.\n"},
    )
    (anchor,) = locate_claims(skill, [Claim(id="a", quote="say sorry twice", also=("Apologise twice.",))])
    mutant, diff = mutate(skill, anchor)
    assert (mutant.body, mutant.texts["r.md"]) == ("- Read r.md.\n", "Smile.\n\nNod. Go.\n")
    assert "-- If late, say sorry twice." in diff and mutant.digest != skill.digest


@pytest.mark.parametrize(
    ("rule", "counts"),
    [
        ("Write 2-4 assertions.", (2, 4)),
        ("Three to five per case", (3, 5)),
        ("At most two assertions", (2, 2)),
        ("At least 6 short assertions", (6, 6)),
        ("Keep to 80 words", (3, 5)),
    ],
)
def test_the_count_in_a_persons_rules(rule, counts):
    rules = AssertionRules.read({"rule": rule})
    assert (rules.least, rules.most, rules.changed) == (*counts, True)
