"""A few cases reach many claims, and --cover reaches the rest."""

import shlex
from collections import Counter

import pytest

from harness import cli, load_suite, wants, write_skill

TOPICS = [f"{first}{last}" for first in ("al", "be", "co", "du", "ex") for last in ("m", "n", "p", "r", "t")]
GENERAL = ["Start the reply with `Hello,`", "End the reply with `The desk`", "Keep the reply under 90 words."]


def rules(topics):
    forms = ("If asked about {0}, tell them to dial {1}.", "If asked about {0}, recommend the {0}ology.")
    return [forms[n % 2].format(topic, 100 + TOPICS.index(topic)) for n, topic in enumerate(topics)]


def listed(lines):
    return "".join(f"- {line}\n" for line in lines)


@pytest.fixture
def skill(tmp_path):
    """28 rules in four files."""
    body = listed([*GENERAL, *rules(TOPICS[:15]), "Never promise a refund."])
    skill = write_skill(tmp_path, body, description="Follows a.md, b.md and c.md.")
    for name, topics in {"a": TOPICS[15:20], "b": TOPICS[20:23], "c": TOPICS[23:24]}.items():
        (skill / f"{name}.md").write_text(listed(rules(topics)))
    return skill


def run(skill, *flags):
    return cli("run", skill, "--mock", "--json", *flags).summary


def held(summary):
    return [claim for claim in summary["claims"] if claim["holds"]]


def test_flash_reaches_every_file_and_most_claims_with_five_cases(skill):
    summary, cases = run(skill), load_suite(skill)["evals"]
    assert (summary["exit_code"], len(cases), summary["coverage"]["claims_found"]) == (0, 5, 28)
    assert all(3 <= len(case["assertions"]) <= 5 for case in cases)
    assert len(held(summary)) >= 20
    assert {claim["file"] for claim in held(summary)} == {"SKILL.md", "a.md", "b.md", "c.md"}
    uses = Counter(one["claim"] for case in cases for one in case["assertions"])
    assert all(1 <= uses[claim["id"]] <= 2 for claim in summary["claims"] if claim["quote"] in GENERAL)


def test_cover_all_tests_every_claim_once_and_runs_no_mutant(skill):
    run(skill)
    before = load_suite(skill)["evals"]
    summary = run(skill, "--cover", "all", "--mode", "comprehensive")
    assert len(held(summary)) == 28 and not any(claim["mutants"] for claim in summary["claims"])
    after = load_suite(skill)["evals"]
    assert after[:5] == before
    assert "found no rule without a case" in str(run(skill, "--cover", "all")["notes"])
    assert load_suite(skill)["evals"] == after


@pytest.mark.parametrize(("cover", "lines"), [("a.md", {1, 2, 3, 4, 5}), ("a.md:4", {4})])
def test_cover_takes_a_file_or_a_line(skill, cover, lines):
    summary = run(skill, "--cover", cover)
    assert {(claim["file"], claim["line"]) for claim in held(summary)} == {("a.md", line) for line in lines}


def test_a_line_that_a_person_names_is_a_claim_whatever_the_writer_says(tmp_path):
    skill = write_skill(tmp_path, "Say `ok then`.\n\nLlamas graze uphill.")
    assert len(run(skill)["claims"]) == 1
    assert held(run(skill, "--cover", f"{skill}/SKILL.md:7"))[-1]["quote"] == "Llamas graze uphill."


@pytest.mark.parametrize(
    ("flags", "cause"),
    [(["z.md"], "one of: SKILL.md, a.md"), (["a.md:99"], "no statement"), (["all", "--frozen"], "--frozen")],
)
def test_a_cover_that_cannot_be_done_is_refused(skill, flags, cause):
    result = cli("run", skill, "--mock", "--cover", *flags)
    assert (result.code, cause in result.err, (skill / "refs").exists()) == (2, True, False)


def test_a_rule_that_the_chat_runner_had_no_room_for_is_not_testable(tmp_path):
    claims = [{"id": "r", "quote": "A renewal lasts 21 days.", "file": "policy.md"}]
    skill = write_skill(tmp_path, "Read policy.md.", claims=claims, evals=[wants("21 days", claim="r")])
    (skill / "policy.md").write_text("A renewal lasts 21 days.\n\n" + "shelves " * 20_000)
    summary = run(skill)
    assert (summary["exit_code"], summary["cases"]["untestable"], summary["claims"][0]["holds"]) == (
        3,
        1,
        None,
    )
    assert "policy.md" in summary["claims"][0]["advice"]


def test_the_coverage_gives_a_command_that_runs_and_its_price(skill):
    coverage = run(skill)["coverage"]
    summary = cli(*shlex.split(coverage["cover_command"])[1:], "--json").summary
    assert 0.8 <= coverage["cover_calls"] / sum(summary["calls"].values()) <= 2
    assert (len(held(summary)), summary["coverage"]["cover_command"]) == (28, None)


def test_a_long_skill_is_read_in_several_calls_and_the_rest_is_counted(tmp_path):
    skill = write_skill(tmp_path, "Say `ok then`.", description="Follows a.md and b.md.")
    for name in ("a", "b"):
        notes = (f"Shelf {name}{number} is oak." for number in range(250))
        (skill / f"{name}.md").write_text(listed([*rules(TOPICS[:1] if name == "a" else []), *notes]))
    (skill / "b.md").write_text((skill / "b.md").read_text() + listed(rules(TOPICS[1:2])))
    first = run(skill)
    assert (first["calls"]["claims"], first["coverage"]["unread_statements"], len(held(first))) == (5, 103, 2)
    assert run(skill)["coverage"] == first["coverage"]
    after = run(skill, "--cover", "b.md")
    assert (after["coverage"]["unread_files"], held(after)[-1]["line"]) == (["a.md"], 251)


def test_comprehensive_mode_takes_at_most_twelve_calls_a_claim(skill):
    summary = run(skill, "--mode", "comprehensive")
    assert all(claim["mutants"] for claim in summary["claims"])
    assert sum(summary["calls"].values()) <= 12 * len(summary["claims"])
