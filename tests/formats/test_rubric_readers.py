"""Rubric files, task files, promptfoo configs and an agent's sections."""

import json
from contextlib import suppress
from dataclasses import astuple

import pytest
import yaml
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st

from agent_audit.checks.decide import run_check
from agent_audit.errors import AuditError
from agent_audit.formats.promptfoo.assertions import read_assertion
from agent_audit.formats.promptfoo.config import AGENT_STAND_IN, is_promptfoo_config, read_promptfoo
from agent_audit.formats.rubric import read_rubric
from agent_audit.formats.task_yaml import find_category_tasks, is_task_yaml, read_task_yaml
from agent_audit.records.trial import Answer
from agent_audit.skill.read import read_skill
from agent_audit.text.sections import find_sections
from agent_collections import KEYS, TASKS, write, write_agent

ONE = "criteria:\n  fit:\n    rubric: |\n      5 - Thrives\n      1 - Dies\n"
SHARED_FOLDER = settings(suppress_health_check=[HealthCheck.function_scoped_fixture])


def test_the_default_rubric_anchors_every_score():
    rubric = read_rubric(None)
    assert (tuple(one.key for one in rubric.criteria), rubric.pass_threshold, rubric.judge_runs) == (
        KEYS,
        3.5,
        1,
    )
    assert {"".join(line[0] for line in one.rubric.split("\n")) for one in rubric.criteria} == {"54321"}


@pytest.mark.parametrize(
    ("content", "cause"),
    [
        ("", "no criteria"),
        ("criteria: [fit]", "no criteria"),
        ("criteria: {fit: good}", "not a mapping"),
        ("criteria: {fit: {name: Fit}}", "has no rubric"),
        ("criteria: {fit: {rubric: [a]}}", "not text"),
        ("criteria: {a: {name: X, rubric: r}, b: {name: X, rubric: r}}", "two criteria"),
        (ONE + "pass_threshold: 70", "from 1 to 5"),
        (ONE + "pass_treshold: 4", "Did you mean 'pass_threshold'"),
        (ONE + "judge_runs: true", "whole number"),
        (ONE.replace("5 -", "10 -"), "anchors from 1 to 10"),
        (ONE.replace("Dies", "{{agent_rules}}"), "unknown placeholder"),
    ],
)
def test_a_bad_rubric_is_named(tmp_path, content, cause):
    with pytest.raises(AuditError, match=rf"mine\.yaml.*{cause}"):
        read_rubric(write(tmp_path / "mine.yaml", content))


@pytest.mark.parametrize(
    "template",
    [
        "```markdown\n## Success Metrics\n- [fill in]\n```",
        "```markdown\n# Plan\n```html\n<p>\n```\n## Success Metrics\n- [fill in]\n```",
        "```markdown\n### Files\n```\na.css\n```\n## Success Metrics\n- [fill in]\n```",
        "````\n```\n## Success Metrics\n- [fill in]\n````",
        "```python\n[fill in]",
    ],
)
def test_sections_are_found_past_templates_and_broken_fences(template):
    sections = find_sections(
        f"# Rules Adviser\n## 📋 Your Border Deliverables\n{template}\n\n## 🚨 **2. Guardrails**\n- No ivy\n"
        "### Soil\n```sh\n# test it\n```\n## 🎯 Your Success Metrics\n- All live\n## Later\nMore"
    )
    assert sections.success_metrics == "- All live"
    assert sections.critical_rules == "- No ivy\n### Soil\n```sh\n# test it\n```"
    assert sections.deliverables == template


def test_a_synonym_counts_only_without_the_usual_heading():
    assert find_sections("## Definition of Done\nA\n## Other\nB").success_metrics == "A"
    assert find_sections("## Definition of Done\nA\n## Success criteria\nB").success_metrics == "B"


@given(
    st.lists(st.sampled_from(["```", "```md", "~~~", "```js", "## Rules", "# Output", "a:", ""]) | st.text())
)
def test_sections_hold_only_the_agents_own_lines(lines):
    body = "\n".join(lines)
    assert all(line in body for part in astuple(find_sections(body)) for line in part.split("\n"))


def test_the_narrowest_category_gives_the_tasks(tmp_path):
    skill = read_skill(write_agent(tmp_path / "garden/herbs/mint.md"))
    (tmp_path / ".git").mkdir()
    assert find_category_tasks(skill) is None
    for name in ("garden.yaml", "herbs.yml", "garden/herbs.yaml"):
        write(tmp_path / "evals/tasks" / name, TASKS)
        source = find_category_tasks(skill)
        assert source.label == f"evals/tasks/{name}"
    assert [(case.id, case.protocol, case.assertions) for case in source.cases] == [
        ("shade", "rubric", ()),
        ("clay", "rubric", ()),
    ]


def test_a_task_file_is_told_from_other_tests_and_its_faults_are_named(tmp_path):
    assert not is_task_yaml(write(tmp_path / "a.yaml", "- {prompt: Hi, expectations: [Greets]}"))
    path = write(tmp_path / "b.yaml", TASKS + "- id: bare\n")
    assert is_task_yaml(path)
    with pytest.raises(AuditError, match=r"b\.yaml: task 3 has no prompt"):
        read_task_yaml(path)


def write_config(root, *tests, **more):
    write_agent(root / "garden/rose.md")
    default = {"vars": {"agent": "file://../garden/rose.md"}}
    config = {"prompts": ["{{agent}}\nIn French: {{ task }}"], "defaultTest": default, "tests": tests}
    return write(root / "evals/promptfooconfig.yaml", json.dumps(config | more))


def test_a_config_keeps_its_template_files_and_lists(tmp_path):
    write(tmp_path / "evals/task.txt", "Prune {{literally}}\n")
    test = {"vars": {"task": ["file://task.txt", "Water {{what}}"], "what": "figs"}}
    test["assert"] = [{"type": "contains", "value": "{{what}}"}, {"type": "javascript", "value": "1"}]
    path = write_config(tmp_path, test, providers=["echo"])
    ((agent, source),) = read_promptfoo(path)
    assert is_promptfoo_config(path) and agent == tmp_path / "garden/rose.md"
    assert [case.prompt for case in source.cases] == [
        f"{AGENT_STAND_IN}\nIn French: {task}" for task in ("Prune {{literally}}", "Water figs")
    ]
    contains, script = source.cases[0].assertions
    assert contains.check.value == "figs" and "javascript is unsupported" in script.unsupported
    assert "providers (echo) are not used" in source.notes[0]


@pytest.mark.parametrize(
    "test",
    [
        {"vars": {}},
        {"vars": {"task": "file://make.py"}},
        {"vars": {"task": "a"}, "threshold": 0.5},
        {"vars": {"task": "a"}, "options": {"transform": "output.trim()"}},
    ],
)
def test_a_test_that_cannot_be_set_up_gives_no_verdict(tmp_path, test):
    ((_, source),) = read_promptfoo(
        write_config(tmp_path, test | {"assert": [{"type": "contains", "value": "a"}]})
    )
    assert "unsupported" in source.cases[0].assertions[0].unsupported


@pytest.mark.parametrize(
    ("name", "cause"), [("../../outer.txt", "outside"), ("link.txt", "outside"), ("../.env", "secrets")]
)
def test_files_are_confined_to_the_collection(tmp_path, name, cause):
    path = write_config(tmp_path / "shelf", {"vars": {"task": f"file://{name}"}})
    path.with_name("link.txt").symlink_to(write(tmp_path / "outer.txt", "private"))
    with pytest.raises(AuditError, match=cause):
        read_promptfoo(path)


WORDS = st.text("aA.*( \n", min_size=1, max_size=3).filter(str.strip)
MEANINGS = {
    "contains": lambda reply, words: words[0] in reply,
    "icontains": lambda reply, words: words[0].lower() in reply.lower(),
    "equals": lambda reply, words: reply == words[0],
    "starts-with": lambda reply, words: reply.startswith(words[0]),
    "contains-any": lambda reply, words: any(word in reply for word in words),
    "icontains-all": lambda reply, words: all(word.lower() in reply.lower() for word in words),
}


@given(st.lists(WORDS, min_size=1, max_size=3), st.data())
def test_text_assertions_keep_their_meaning(words, data):
    reply = "".join(data.draw(st.lists(st.sampled_from(words) | WORDS, min_size=1, max_size=3)))
    for kind, holds in MEANINGS.items():
        for prefix in ("", "not-"):
            value = words if kind.endswith(("any", "all")) else words[0]
            check = read_assertion({"type": prefix + kind}, value).check
            assert run_check(check, Answer(output=reply)).passed is (holds(reply, words) != bool(prefix))


def test_an_llm_rubric_says_what_passes():
    def state(value, **fields):
        return read_assertion({"type": "llm-rubric", **fields}, value).text

    assert state("Is kind") == "The reply meets this standard: Is kind"
    assert "4 or 5" in state("Is kind.\nScore 1-5.")
    assert "80% of full marks" in state("Is kind", threshold=0.8)


NAMES = st.sampled_from(
    [
        "criteria",
        "rubric",
        "id",
        "prompt",
        "prompts",
        "tests",
        "vars",
        "assert",
        "type",
        "value",
        "options",
        "task",
    ]
)
VALUES = st.recursive(
    st.none()
    | st.booleans()
    | st.integers()
    | st.text(max_size=8)
    | st.sampled_from(["file://", "{{task}}", "regex"]),
    lambda inner: st.lists(inner, max_size=3) | st.dictionaries(NAMES, inner, max_size=4),
    max_leaves=10,
)


@SHARED_FOLDER
@given(VALUES)
def test_any_data_is_read_or_refused_by_name(tmp_path, value):
    shapes = [value, {"criteria": {"fit": value}}, [value]]
    for read, shape in zip((read_rubric, read_rubric, read_task_yaml), shapes, strict=True):
        try:
            read(write(tmp_path / "any.yaml", yaml.safe_dump(shape)))
        except AuditError as error:
            assert "any.yaml" in str(error)
    for test in (
        value,
        {"vars": {"task": value}},
        {"vars": {"task": "a"}, "assert": [{"type": "regex", "value": value}]},
    ):
        with suppress(AuditError):
            assert all(source.cases for _, source in read_promptfoo(write_config(tmp_path, test)))
