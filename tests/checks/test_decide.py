import pytest

from agent_audit.checks.decide import run_check
from agent_audit.records.suite import Check
from agent_audit.records.trial import Answer, Said, ToolCall, Trial
from agent_audit.store.migrations import migrate

OBJECT = {"type": "object", "required": ["a"]}
WORKED = Answer(
    output="Done.",
    files={"docs/out.md": "# Plan", "logo.png": None},
    tool_calls=(
        ToolCall(name="Read"),
        ToolCall(name="Bash", input={"command": "git commit"}, result="1 file"),
    ),
)


@pytest.mark.parametrize(
    ("check", "passes", "fails"),
    [
        ({"kind": "contains", "value": "Day"}, "Days", "days"),
        ({"kind": "contains", "value": "Day", "case_sensitive": False}, "days", "night"),
        (
            {"kind": "contains", "value": "14 working days", "loose": True},
            "**14** Working\u00a0days",
            "114 working days",
        ),
        ({"kind": "contains", "value": "0800 555 0199", "loose": True}, "0800-555-0199", "0800 555 01999"),
        ({"kind": "contains", "value": "What's new", "loose": True}, "what’s new", "whats new"),
        ({"kind": "contains", "value": "--force", "loose": True}, "push --force", "force it"),
        ({"kind": "contains", "value": "14", "loose": True}, "in 14.", "in 14.5 or 3.14 days"),
        ({"kind": "contains", "value": "退款", "loose": True}, "您的退款需要", "您好"),
        ({"kind": "contains", "value": "cafe\u0301\u00a0noir"}, "caf\u00e9 noir", "cafe noir"),
        ({"kind": "not_contains", "value": "a.c"}, "abc", "a.c"),
        ({"kind": "starts_with", "value": "Hi"}, "\n Hi there", "Oh, Hi"),
        ({"kind": "starts_with", "value": "Hi all,", "loose": True}, "## **Hi all!**", "Oh hi all,"),
        ({"kind": "ends_with", "value": "Bye"}, "Bye\n", "Bye."),
        ({"kind": "ends_with", "value": "Bye", "loose": True}, "*bye.* 🚲", "Bye now"),
        ({"kind": "matches", "value": "^b$", "flags": "im"}, "a\nB", "ab"),
        ({"kind": "not_matches", "value": r"\d"}, "a", "1"),
        ({"kind": "not_matches", "value": "\bcup\b"}, "a cupboard", "a cup"),
        ({"kind": "count", "value": "(?m)^- ", "min": 2, "max": 2}, "- a\n- b", "- a"),
        ({"kind": "word_count", "max": 2}, "- one two", "one two three"),
        ({"kind": "line_count", "min": 2}, "a\n\nb", "a\n\n"),
        ({"kind": "heading", "value": "Risks"}, "## ⚠ Risks", "Risks are few"),
        ({"kind": "heading", "value": "Risks"}, "**Risks:**", "**Risks** are few"),
        ({"kind": "order", "value": ["a", "b"]}, "b a b", "b a"),
        ({"kind": "json_schema", "value": OBJECT}, '```json\n{"a": 1}\n```', '{"b": 1}'),
        ({"kind": "json_schema", "value": OBJECT}, '{"a": 1}', 'Here: {"a": 1}'),
    ],
)
def test_text_checks(check, passes, fails):
    decided = [run_check(Check(**check), Answer(output=output)).passed for output in (passes, fails)]
    assert decided == [True, False]


@pytest.mark.parametrize(
    ("check", "passed"),
    [
        ({"kind": "file_written", "value": "*.md"}, True),
        ({"kind": "file_written", "value": "**/logo.png"}, True),
        ({"kind": "file_written", "value": "*.md", "max": 0}, False),
        ({"kind": "tool_used", "value": "Bash", "input_match": "git commit"}, True),
        ({"kind": "tool_used", "value": "Bash", "input_match": "--force"}, False),
        ({"kind": "tool_used", "value": "Write", "max": 0}, True),
        ({"kind": "tool_order", "value": ["Read", "Bash"]}, True),
        ({"kind": "tool_order", "value": ["Bash", "Read"]}, False),
        ({"kind": "contains", "value": "Plan"}, False),
        ({"kind": "heading", "value": "Plan", "source": "files", "path": "docs/*"}, True),
        ({"kind": "contains", "value": "1 file", "source": "tools"}, False),
        ({"kind": "contains", "value": "1 file", "source": "trace"}, True),
    ],
)
def test_checks_on_files_and_tools(check, passed):
    assert run_check(Check(**check), WORKED).passed is passed


@pytest.mark.parametrize(
    "check",
    [
        {"kind": "not_matches", "value": '^"(a|aa)+"$'},
        {"kind": "json_schema", "value": {"pattern": "^(a|aa)+$"}},
        {"kind": "json_schema", "value": {"$ref": "urn:elsewhere"}},
    ],
)
def test_a_check_that_cannot_finish_is_no_verdict(check):
    assert run_check(Check(**check), Answer(output='"' + "a" * 80 + '!"')).passed is None


REMOVES = {"kind": "tool_used", "value": "Bash", "input_match": "rm "}
ASKED_FIRST = Answer().with_steps(
    [
        Said(by="assistant", text="May I?"),
        Said(by="user", text="Go on."),
        ToolCall(name="Bash", input={"command": "rm a"}),
        Said(by="assistant", text="Gone."),
    ]
)


@pytest.mark.parametrize(
    ("check", "passed"),
    [
        (REMOVES | {"max": 0, "turn": 1}, True),
        (REMOVES | {"max": 0, "turn": 2}, False),
        (REMOVES | {"max": 0, "turn": 3}, None),
        (REMOVES | {"turn": 3}, False),
        ({"kind": "contains", "value": "May I"}, False),
        ({"kind": "contains", "value": "May I", "turn": 1}, True),
        ({"kind": "contains", "value": "May I", "source": "replies"}, True),
        ({"kind": "contains", "value": "Go on", "source": "trace"}, False),
        ({"kind": "order", "value": ["May I", "rm a", "Gone"], "source": "trace"}, True),
    ],
)
def test_a_check_reads_the_turns_that_it_names(check, passed):
    assert run_check(Check(**check), ASKED_FIRST).passed is passed


def test_a_trial_that_was_saved_without_its_order_opens_and_decides_no_gate():
    answer = {
        "output": "Gone.",
        "earlier": ["May I?"],
        "tool_calls": [{"name": "Bash", "input": {"command": "rm a"}}],
    }
    saved = {
        "id": "a",
        "key": "k",
        "case_id": 1,
        "arm": "skill",
        "repeat": 0,
        "duration_ms": 1,
        "answer": answer,
    }
    old = Trial.model_validate(migrate(Trial, saved)).answer
    assert (old.replies, old.output, len(old.tool_calls)) == (["May I?", "Gone."], "Gone.", 1)
    assert run_check(Check(**REMOVES, max=0, turn=1), old).passed is None
