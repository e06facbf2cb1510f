"""Checks give the verdict that a reader would, and keep a way to match byte for byte."""

import json

import pytest
from hypothesis import given, seed, settings
from hypothesis import strategies as st

from agent_audit.checks.decide import find_flaw, run_check
from agent_audit.records.suite import Check
from agent_audit.records.trial import Answer, ToolCall

DISGUISES = {"'": "’ʼ´＇", " ": "\xa0\u202f\u2800", "-": "‑−－﹣", "e": "еｅ", "4": "４", '"': "“”"}
VALUES = st.recursive(
    st.none() | st.integers() | st.text("a`~\n字"),
    lambda inner: st.dictionaries(st.text("ab"), inner),
    max_leaves=4,
)


def passes(reply, kind, value=None, **fields):
    return run_check(Check(kind=kind, value=value, **fields), Answer(output=reply)).passed


@seed(13)
@settings(max_examples=100, deadline=None)
@given(st.sampled_from(["I don't see", "re-book 45", 'say "yes"']), st.booleans(), st.data())
def test_a_disguise_changes_only_an_exact_check(phrase, loose, data):
    reply = "".join(
        data.draw(st.sampled_from(letter + DISGUISES.get(letter, "")))
        + data.draw(st.sampled_from(["", "", "\u200b", "\xad", "\ufeff", *"\u200d\u3164\U000e0041\b"]))
        for letter in phrase
    )
    for kind in ("contains", "starts_with", "ends_with", "matches"):
        assert passes(reply, kind, phrase, loose=loose)
    assert not passes(reply, "not_contains", phrase, loose=loose)
    assert passes(reply, "contains", phrase, exact=True) == (phrase in reply)


@seed(13)
@settings(max_examples=100, deadline=None)
@given(
    st.text("ab ’'\u200b\n*é字"),
    st.text("ab ’'\u200bé字", min_size=1),
    st.sampled_from(["loose", "exact", None]),
)
def test_a_check_and_its_opposite_never_agree(reply, value, option):
    fields = {option: True} if option else {}
    assert passes(reply, "contains", value, **fields) != passes(reply, "not_contains", value, **fields)


@seed(13)
@settings(max_examples=60, deadline=None)
@given(
    VALUES, st.sampled_from(["```", "````", "~~~"]), st.sampled_from(["", "json", " JSON "]), st.booleans()
)
def test_json_in_any_one_fence(value, marks, language, crlf):
    reply = f"\ufeff{marks}{language}\n{json.dumps(value, indent=1)}\n{marks}\n".replace(
        "\n", "\r\n" if crlf else "\n"
    )
    assert passes(reply, "json_schema", {"const": value})
    assert not passes(reply, "json_schema", {}, exact=True)
    assert not passes(reply * 2, "json_schema", {})


@pytest.mark.parametrize(
    ("reply", "kind", "value", "fields", "expected"),
    [
        ('say "a"', "not_contains", "“", {}, True),
        ("say “a”", "not_contains", '"', {}, True),
        ("say “a”", "not_matches", "[“”]", {}, False),
        ("it’s", "not_matches", r"[^\x00-\x7f]", {}, False),
        ("a\u200bb", "not_contains", "\u200b", {}, False),
        ("a - b", "not_contains", "—", {}, True),
        ("⚠ hot", "contains", "⚠️", {}, True),
        ("сор", "contains", "cop", {}, False),
        ("cкидка", "contains", "скидка", {}, True),
        ("ԁiscօunt", "contains", "discount", {}, True),
        ("ｶｰﾄﾞで20％", "contains", "カードで20%", {}, True),
        ("您好,", "contains", "您好，", {}, False),
        ("4 m²", "contains", "m2", {}, False),
        ("it is", "contains", "ℹ️", {}, False),
        ("R", "contains", "ℝ", {}, False),
        ("STRASSE", "contains", "straße", {"case_sensitive": False}, True),
        ("a\u2028Done\rb", "matches", "^Done$", {"flags": "m"}, True),
        ("one—two—three", "word_count", None, {"min": 3}, True),
        ("ሰላም፡ለአንተ፡ይሁን", "word_count", None, {"min": 3}, True),
        ("<!--\n# Setup\n-->", "heading", "Setup", {}, False),
        ("<!-- a -->\n# Setup", "heading", "Setup", {}, True),
        ("```sh\n> ```\n    ```\n# Setup\n```", "heading", "Setup", {}, False),
        *((line, "heading", "Setup", {}, True) for line in ("__Setup__", "**1. Setup**", "<h2>Setup</h2>")),
        ('```json {"a": 1} ```', "json_schema", {}, {}, True),
        ("19.99", "json_schema", {"multipleOf": 0.01}, {}, True),
        ("19.995", "json_schema", {"multipleOf": 0.01}, {}, False),
        ("[1, true, [1], [true]]", "json_schema", {"uniqueItems": True}, {}, True),
        ('[{"a": 1, "b": 2}, {"b": 2, "a": 1.0}]', "json_schema", {"uniqueItems": True}, {}, False),
        *(('"soon"', "json_schema", {"format": name}, {}, False) for name in ("date", "date-time", "uri")),
        ('"2026-01-02T03:04:05Z"', "json_schema", {"format": "date-time"}, {}, True),
        ("когда", "contains", "да", {"loose": True}, False),
        ("Done\r\nNext", "matches", "Done$", {"flags": "m"}, True),
        ('{"a": NaN}', "json_schema", {}, {}, False),
        ("[-Infinity]", "json_schema", {}, {}, False),
        ('{"x1": 1, "y": 1}', "json_schema", {"patternProperties": {"^x": {"type": "string"}}}, {}, False),
        (
            '{"x1": 1}',
            "json_schema",
            {"patternProperties": {"^x": {}}, "additionalProperties": False},
            {},
            True,
        ),
        (
            '{"y": 1}',
            "json_schema",
            {"patternProperties": {"^x": {}}, "additionalProperties": False},
            {},
            False,
        ),
        ("~~~sh\n# Setup\n~~~", "heading", "Setup", {}, False),
        ("```\n# Setup", "heading", "Setup", {}, False),
        ("```\nx\n```\n# Setup", "heading", "Setup", {}, True),
        ("```markdown\n# Setup\n```", "heading", "Setup", {}, True),
        ("Hi\n\nSetup\n=====", "heading", "Setup", {}, True),
        ("- Setup\n---", "heading", "Setup", {}, False),
        ("渡轮每天早上从北码头出发", "word_count", None, {"min": 5, "max": 12}, True),
        ("เรือออกจากท่าทุกเช้า", "word_count", None, {"min": 4}, True),
        ("A Bookshop", "not_contains", "bookshop", {"flags": "i"}, False),
        ("a shop", "contains", "shop", {"max": 0}, False),
        ("a shop", "contains", "shop", {"min": 2}, False),
        ("用Go订", "matches", r"\bGo\b", {"javascript": True}, True),
    ],
)
def test_what_a_reader_would_say(reply, kind, value, fields, expected):
    assert passes(reply, kind, value, **fields) is expected


@pytest.mark.parametrize(
    "schema",
    [
        {"patternProperties": {"^(a|aa)+$": {}}},
        {"patternProperties": {"^(a|aa)+$": {}}, "unevaluatedProperties": False},
        {"propertyNames": {"$schema": "http://json-schema.org/draft-07/schema#", "pattern": "^(a|aa)+$"}},
    ],
)
def test_a_slow_pattern_anywhere_in_a_schema_is_stopped(schema):
    assert passes(json.dumps({"a" * 80 + "!": 1}), "json_schema", schema) is None


def test_a_schema_that_doubles_its_work_at_each_level_is_stopped():
    nested = {"type": "array", "items": {"$ref": "#"}}
    assert passes("[" * 40 + "1" + "]" * 40, "json_schema", {"anyOf": [nested, nested]}) is None


def test_long_replies_are_decided():
    assert passes("```\n" + "`" * 10**6 + "x", "json_schema", {}) is False
    assert passes(json.dumps([{"a": n} for n in range(30_000)]), "json_schema", {"uniqueItems": True})
    assert passes("a" + "\u0301\u0316" * 200_000 + " b", "contains", "b")


@pytest.mark.parametrize("source", ["tools", "trace"])
@pytest.mark.parametrize(
    ("value", "found"),
    [('commit -m "Fix"', True), ("add .\ngit", True), ("Push it", False), ('"command": "git add', True)],
)
def test_tool_calls_are_read_as_the_writer_is_shown_them(source, value, found):
    given = {"command": 'git add .\ngit commit -m "Fix"', "description": "Push it"}
    answer = Answer(output="Done", tool_calls=(ToolCall(name="Bash", input=given),))
    checks = (Check(kind=kind, value=value, source=source) for kind in ("contains", "not_contains"))
    assert [run_check(check, answer).passed for check in checks] == [found, not found]


@pytest.mark.parametrize(
    ("fields", "named"),
    [
        ({"kind": "starts_with", "value": "a", "min": 2}, "min"),
        ({"kind": "not_contains", "value": "a", "max": 2}, "max"),
        ({"kind": "contains", "value": "a", "path": "*.md"}, "path"),
        ({"kind": "contains", "value": "a", "input_match": "b"}, "input_match"),
        ({"kind": "word_count", "value": "a", "max": 2}, "value"),
        ({"kind": "file_written", "value": "a", "succeeded": True}, "succeeded"),
    ],
)
def test_a_field_that_would_be_ignored_is_refused(fields, named):
    assert f'"{named}"' in find_flaw(Check(**fields))


def test_the_last_message_and_new_files():
    call = ToolCall(name="Write", input={"content": "x"})
    files = {"old.txt": "", "out/a.md": ""}
    answer = Answer(
        output="Draft. Saved.", final="Saved.", files=files, edited=("old.txt",), tool_calls=(call,)
    )
    checks = {
        Check(kind="starts_with", value="Saved", source="final"): True,
        Check(kind="contains", value="old", source="paths"): False,
        Check(kind="file_written", value="*.md"): True,
        Check(kind="file_written", value="*.md", exact=True): False,
        Check(kind="file_written", value="**/*.md", exact=True): True,
        Check(kind="tool_used", value="Write", input_match='"content":"x"', javascript=True): True,
    }
    assert {check: run_check(check, answer).passed for check in checks} == checks
