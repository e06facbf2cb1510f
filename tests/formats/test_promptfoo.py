"""promptfoo's own readings of a config, as benchmarks/peers.py confirms them."""

import pytest

from agent_audit.checks.decide import run_check
from agent_audit.errors import AuditError
from agent_audit.formats.promptfoo.config import read_promptfoo
from agent_audit.records.trial import Answer
from peer_cases import AGENT, write_files, write_promptfoo


def read(tmp_path, tests, files=None, **more):
    config = {"prompts": ["{{agent}}"], "defaultTest": {"vars": {"agent": "file://a.md"}}, "tests": tests}
    write_files(tmp_path, {"a.md": AGENT, "promptfooconfig.json": config | more} | (files or {}))
    ((_, source),) = read_promptfoo(tmp_path / "promptfooconfig.json")
    return source


@pytest.mark.parametrize(
    ("entry", "good", "bad"),
    [
        ({"type": "contains-any", "value": '"1,200", twelve'}, "1,200", "200"),
        ({"type": "contains-all", "value": "file://words.yaml"}, "quay, pier", "pier"),
        ({"type": "contains", "value": "don't"}, "don't", "don’t"),
        ({"type": "icontains", "value": "straße"}, "STRAßE", "STRASSE"),
        ({"type": "regex", "value": r"\bGo\b"}, "用Go订", "Gone"),
        ({"type": "is-json"}, "[]", "```\n[]\n```"),
        ({"$ref": "shared.yaml#/kind"}, "thanks", "go"),
    ],
)
def test_assertions(tmp_path, entry, good, bad):
    files = {"words.yaml": "[pier, quay]", "shared.yaml": "kind: {type: contains, value: thanks}"}
    (assertion,) = read(tmp_path, [{"assert": [entry]}], files).cases[0].assertions
    assert [run_check(assertion.check, Answer(output=reply)).passed for reply in (good, bad)] == [True, False]


def test_prompts_and_variables(tmp_path):
    ((_, source),) = read_promptfoo(tmp_path / write_promptfoo(tmp_path)[1])
    asked = {case.prompt.partition("Q: ")[2] for case in source.cases}
    wanted = ["one", "two", "3,4", "5", "true", "to Oban", '["pier","quay"]', "note b", "six,seven", "Isla"]
    assert {f"{part} {value}" for part in ("first", "second") for value in wanted} <= asked
    assert {"third\n---\none.", "first from a line", "first from a file of tests"} <= asked


@pytest.mark.parametrize(
    ("target", "why"), [("#/tests", "circle"), ("#/no", "nothing"), ("/a.json", "outside")]
)
def test_a_reference_that_cannot_be_followed(tmp_path, target, why):
    with pytest.raises(AuditError, match=why):
        read(tmp_path, [{"$ref": target}])


def test_tests_that_are_not_read_are_counted(tmp_path):
    source = read(tmp_path, [{}, {"vars": {"agent": "plain"}}], scenarios=[{}])
    assert [one.unit for one in source.unread if one.blocks] == ["file", "case"]


@pytest.mark.parametrize("entry", ["file://more.csv", "file://more.py:make", {"path": "file://more.js"}])
def test_tests_from_a_sheet_or_a_program_do_not_stop_the_others(tmp_path, entry):
    source = read(tmp_path, [{}, entry])
    assert [one.check.kind for case in source.cases for one in case.assertions] == ["succeeds"]
    assert [": more." in one.what for one in source.unread] == [True]
    with pytest.raises(AuditError, match=r"more\.\S+ is unsupported"):
        read(tmp_path, [entry])


@pytest.mark.parametrize("fields", [{"asserts": [{"type": "is-json"}]}, {"assertScoringFunction": "s.js"}])
def test_a_key_that_would_change_the_verdict_is_named(tmp_path, fields):
    assert next(iter(fields)) in read(tmp_path, [fields]).cases[0].assertions[0].unsupported


def test_variables_from_several_files(tmp_path):
    files = {"a.yaml": "{x: 1, y: 1}", "b.yaml": "y: 2"}
    source = read(tmp_path, [{"vars": [*files]}], files, prompts=["{{agent}} {{x}}{{y}}"])
    assert source.cases[0].prompt.endswith(" 12")


def test_an_odd_space_after_a_colon_is_not_taken_for_a_files_name(tmp_path):
    with pytest.raises(AuditError, match=r"vars of test 1 is not a mapping.*plain space"):
        read(tmp_path, [{"vars": "agent:\xa0file://a.md"}])
