"""Whatever a file holds, a reader gives a value or an AuditError, and the value can be saved."""

import json
import tempfile
from contextlib import contextmanager
from pathlib import Path

import yaml
from hypothesis import given
from hypothesis import strategies as st

from agent_audit.errors import AuditError
from agent_audit.formats.existing import read_existing_tests, read_trigger_queries
from agent_audit.lint.rules import RULES, lint_path
from agent_audit.skill.needs import infer_needs
from agent_audit.skill.read import read_skill
from agent_audit.text.data import load_json, load_toml, load_yaml
from skill_folders import write_skill

PIECES = [
    *("---\n", "\n", "name: ", "description: ", "tools: ", "metadata:\n  ", "hooks: ", "| name | ", "<<: "),
    *("&a ", "*a", "!!int ", "? ", "- ", '"a"', "\\ud800", "NaN", "1", "a = ", "```\n", "[a](", "%00", " #"),
    *"[]{}()|>'\"`:,\\\t\r\x85\u2028\ufeff é",
]
TEXTS = st.lists(st.sampled_from(PIECES), max_size=25).map("".join)
BYTES = st.binary(max_size=40) | st.builds(str.encode, TEXTS, st.sampled_from(["utf-8", "utf-16"]))
KEYS = [
    *("id", "prompt", "query", "assertions", "must_not", "must_contain", "expected_output", "files", "turns"),
    *(
        "should_trigger",
        "skill",
        "type",
        "pattern",
        "value",
        "check",
        "kind",
        "text",
        "flags",
        "name",
        "path",
    ),
    *("tool", "min", "max", "match", "target", "before", "after", "input_match", "criteria", "add_dirs"),
    *("scaffold_script", "context", "source", "exists"),
]
WORDS = [
    "regex",
    "llm",
    "tool_used",
    "tool_order",
    "file_exists",
    "contains",
    "files",
    "file",
    "..",
    "\0",
    "(",
]
VALUES = st.recursive(
    st.none() | st.booleans() | st.integers(-1, 3) | st.sampled_from(WORDS) | TEXTS,
    lambda inner: st.lists(inner, max_size=3) | st.dictionaries(st.sampled_from(KEYS), inner, max_size=4),
    max_leaves=6,
)
FIELDS = st.dictionaries(st.sampled_from(KEYS), VALUES, max_size=4)


@contextmanager
def value_or_refusal(files):
    with tempfile.TemporaryDirectory() as folder:
        root = write_skill(Path(folder).resolve(), files)
        try:
            yield root
        except AuditError as error:
            assert str(root) in str(error)


@given(BYTES, st.sampled_from([load_json, load_yaml, load_toml]))
def test_data_files(data, load):
    with value_or_refusal({"data": data}) as root:
        assert json.dumps(load(root / "data"), ensure_ascii=False, default=str).encode()


@given(st.builds("---\nname: a\n{}\n---\n{}".format, TEXTS, TEXTS) | BYTES)
def test_main_files(content):
    with value_or_refusal({"SKILL.md": content}) as root:
        assert all(finding.rule in RULES and finding.line > 0 for finding in lint_path(root / "SKILL.md"))
        skill = read_skill(root)
        assert json.dumps([skill.header, infer_needs(skill)], ensure_ascii=False, allow_nan=False).encode()


def check_cases(files):
    with value_or_refusal(files) as root:
        skill = read_skill(root)
        for source in read_existing_tests(skill):
            assert all(case.model_dump_json() and case.assertions for case in source.cases)
        assert all(query.query for query in read_trigger_queries(skill))


@given(FIELDS, FIELDS)
def test_evals_files(case, assertion):
    check_cases({"evals/evals.json": [{"prompt": "hi", "assertions": [assertion]} | case]})


@given(FIELDS, st.sampled_from(WORDS), FIELDS)
def test_case_folders(settings, kind, grader):
    document = {"prompt": "hi", "graders": [{"type": kind} | grader]} | settings
    check_cases({"evals/a/case.yaml": yaml.safe_dump(document)})


@given(TEXTS)
def test_maiden_files(text):
    check_cases({"evals/a.toml": f'prompt = "hi"\nexpect = {text}'})
