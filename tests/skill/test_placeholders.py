"""Arguments, variables and the frontmatter's settings."""

import json

import pytest

from agent_audit.skill.conduct import read_conduct
from agent_audit.skill.placeholders import split_inline_shell, take_arguments
from agent_trials import make_skill
from harness import audit, system_of, wants, write_skill
from loopback import Server, text


@pytest.mark.parametrize(
    ("body", "message", "filled"),
    [
        ("Find $ARGUMENTS.", "loan 7, it's $0", "Find loan 7, it's $0."),
        ("$ARGUMENTS | $1 | $ARGUMENTS[0] | $2", '/desk:notes "a b" c', '"a b" c | c | a b | $2'),
        (r"\$0 \\$0 \$HOME $0x", "/notes a", r"$0 \\a \$HOME $0x"),
        ("$loan for $days, $loans", "/notes 7", "7 for , $loans"),
        ("From $0 to $1.", "Oslo Bergen", "From Oslo to Bergen."),
        ("From $0 to $1.", "Take me from Oslo to Bergen", "From $0 to $1."),
        ("The fee is $1, or $0.50.", "What fee?", "The fee is $1, or $0.50."),
        ("Use $ARGUMENTS", "/notes-two x", "Use /notes-two x"),
    ],
)
def test_arguments_are_filled_in(body, message, filled):
    header = {"arguments": "loan days"} if "$loan" in body else {}
    assert take_arguments(make_skill(body=body), header, message)(body) == filled


def test_inline_shell_is_found():
    pieces = split_inline_shell("On !`git branch`, a!`no`.\n```!\npwd\nls\n```\nEnd")
    assert pieces == ["On ", "git branch", ", a!`no`.\n", "pwd\nls", "\nEnd"]


@pytest.mark.parametrize(
    ("kind", "header", "allowed"),
    [
        ("skill", "allowed-tools: Read", "Read Write Bash Agent mcp__a__b"),
        ("skill", "disallowed-tools: Write Task Bash(rm *) mcp__a", "Read Bash"),
        ("agent", "tools: Read, Bash(git:*), mcp__a__*", "Read Bash mcp__a__b"),
        ("agent", "tools: [Read, Write]\ndisallowedTools: [Write]", "Read"),
        ("agent", "tools: '*'", "Read Write Bash Agent mcp__a__b"),
        ("agent", "tools: ['read', 'editFiles']", "Read Write Bash Agent mcp__a__b"),
    ],
)
def test_tool_limits(kind, header, allowed):
    conduct = read_conduct(make_skill(header=f"{header}\n", kind=kind))
    assert " ".join(filter(conduct.allows, ("Read", "Write", "Bash", "Agent", "mcp__a__b"))) == allowed
    assert conduct.ignored == ("tools",) * ("editFiles" in header)


def test_the_chat_runner_fills_them_in_and_names_what_it_cannot_apply(tmp_path):
    body = "Date the loan $ARGUMENTS by ${CLAUDE_SKILL_DIR}/days.md. Today is !`date`."
    skill = write_skill(
        tmp_path, body, description="Dates.\neffort: low", evals=[wants("21"), wants("21", 2)]
    )
    with Server(text("21 days")) as server:
        result = audit(skill, server, "--no-baseline")
    assert sorted(map(system_of, server.bodies)) == [
        f"Date the loan request {number} by ./days.md. Today is !`date`." for number in (1, 2)
    ]
    assert "in use: effort, inline shell." in json.dumps(result.summary["notes"])
