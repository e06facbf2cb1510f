"""Tests that lie outside the skill's folder, and what `show` says of those that cannot run."""

import json
import subprocess

import pytest

from agent_audit.commands.collection.pick import pick_changed
from agent_audit.formats.existing import read_existing_tests
from agent_audit.skill.read import read_skill
from harness import cli
from skill_folders import MAIN, write_skill, write_tree

CASE = {"prompt": "Halve it", "assertions": ["Says 100 g"]}
SCENARIOS = (
    "scenarios:\n- prompt: Halve it\n  assertions: [{type: output_contains, value: g}]\n  rubric: [Halves]\n"
)


def lay_out(tmp_path, files):
    other = MAIN.replace("demo", "other")
    write_tree(
        tmp_path / "plugins", {"food/skills/other/SKILL.md": other, "drink/skills/demo/SKILL.md": MAIN}
    )
    return write_skill(write_tree(tmp_path, files) / "plugins" / "food" / "skills")


def count(skill):
    sources = read_existing_tests(read_skill(skill))
    return sum(len(one.cases) for one in sources), sum(len(one.unread) for one in sources)


@pytest.mark.parametrize(
    ("path", "content"),
    [
        ("tests/food/demo/eval.yaml", SCENARIOS),
        (
            "evaluations/demo.json",
            {"output_evals": [{"prompt": "Halve it", "expected_behaviors": ["Halves"]}]},
        ),
        ("evals/demo/evals.json", {"evals": [CASE]}),
        ("evals/demo.json", [{"input": "Halve it", "expected": "100 g"}]),
        ("tests/Demo/EVAL.YML", SCENARIOS.replace("\n", "\r\n").encode("utf-16")),
        ("evals/demo.eval.jsonl", json.dumps(CASE)),
        ("evals/evals.json", {"skill_name": "demo", "evals": [CASE]}),
        ("evals/all.json", [CASE | {"skill": "Demo "}, CASE | {"skill": "other"}, CASE]),
        ("evals/scenarios/a.json", {"evals": [CASE | {"checks": {"skill_invoked": "food:demo"}}]}),
        ("evals/demo/half/case.yaml", "execution: {prompt: hi}\ngraders: [{type: regex, pattern: a}]"),
        ("plugins/food/test/demo_evals.json", [CASE]),
        ("plugins/food/skills/demo/tests/cases.yaml", SCENARIOS),
        *(
            (path, [CASE])
            for path in (
                "__tests__/demo/evals.json",
                "e2e/demo/cases.json",
                "skill-evals/demo.json",
                ".github/Evals/demo.json",
                "plugins/food/skills/demo-evals/evals.json",
                "plugins/food/skills/demo.evals.json",
                "plugins/food/skills/demo/eval.json",
                "plugins/food/skills/demo/test-prompts.json",
            )
        ),
    ],
)
def test_tests_that_name_the_skill_are_its_own(tmp_path, path, content):
    assert count(lay_out(tmp_path, {path: content})) == (1, 0)


@pytest.mark.parametrize(
    ("path", "content"),
    [
        ("tests/drink/demo/eval.yaml", SCENARIOS),
        ("tests/food/other/eval.yaml", SCENARIOS),
        ("evaluations/demo-two.json", [CASE]),
        ("evaluations/demo.json", {"skill": "other", "evals": [CASE]}),
        ("evals/evals.json", "{damaged"),
        ("tests/demo/parser.json", [{"input": "1", "expected": "2"}]),
        ("tests/demo/sql.json", [{"query": "select 1", "expected": "1"}]),
        ("tests/demo/request.json", {"prompt": "A sample", "size": 3}),
        ("tests/demo/fixtures/evals.json", [CASE]),
        ("eval-results/demo/evals.json", [CASE]),
        ("plugins/food/skills/other-evals/evals.json", [CASE]),
        ("plugins/food/skills/other/eval.json", [CASE]),
    ],
)
def test_other_files_are_not(tmp_path, path, content):
    assert count(lay_out(tmp_path, {path: content})) == (0, 0)


@pytest.mark.parametrize(
    ("path", "content"),
    [
        ("evaluations/demo.json", '{"evals": [{"prompt": "Halve it"'),
        ("evals/all.json", {"skill_name": "demo", "odd": {"one": CASE}}),
        ("evals/demo.json", [CASE | {"fixture": "kitchen"}]),
        ("evals/demo.yaml", "- Prompt: Halve it\n  Expect: 100 g\n"),
        ("tests/demo/eval.yaml", "scenarios: ["),
        ("evals/demo.csv", "prompt,expected\nHalve it,100 g\n"),
    ],
)
def test_what_is_its_own_and_cannot_be_read_is_named(tmp_path, path, content):
    skill = lay_out(tmp_path, {path: content})
    assert count(skill) == (0, 1)
    assert path in cli("show", skill, "--json").summary["not_run"][0]


def test_the_only_skill_of_a_repository_has_its_evals(tmp_path):
    assert count(write_skill(write_tree(tmp_path, {"evals/evals.json": [CASE]}) / "skills")) == (1, 0)


def test_show_names_each_case_that_cannot_run(tmp_path):
    cases = [CASE, {"id": 2, "assertions": ["Greets"]}, CASE | {"id": 3, "files": ["gone.txt"]}]
    shown = cli("show", write_skill(tmp_path, {"evals/evals.json": cases})).out
    assert 'case 2 has no "prompt"' in shown and "case 3: its input file gone.txt is missing" in shown


def test_a_change_to_them_picks_their_skill(tmp_path):
    skill = lay_out(tmp_path, {"tests/food/demo/eval.yaml": SCENARIOS})
    for arguments in ("init -b main", "add .", "-c user.name=t -c user.email=t@example.com commit -m t"):
        subprocess.run(["git", *arguments.split()], cwd=tmp_path, check=True, capture_output=True)
    write_tree(tmp_path, {"tests/food/demo/eval.yaml": SCENARIOS.replace("Halves", "Doubles")})
    assert pick_changed(sorted(tmp_path.rglob("SKILL.md")), "main") == [skill / "SKILL.md"]


@pytest.mark.parametrize("place", ["benchmarks/skills/demo", "tests/demo", "evals/old/demo"])
def test_a_namesake_among_the_tests_keeps_its_own(tmp_path, place):
    files = {f"{place}/SKILL.md": MAIN, f"{place}/refs/schemas.json": {"evals": [CASE]}}
    assert count(lay_out(tmp_path, files | {f"{place}/evals.json": [CASE]})) == (0, 0)
