"""Which reply a stand-in gives."""

import pytest

from agent_audit.records.services import StandIns
from agent_audit.records.suite import Case
from agent_audit.sandbox.stand_ins.responder import Responder
from harness import cli, wants, write_skill

SCHEMA = {"properties": {"title": {"type": "string"}}, "required": ["title"], "additionalProperties": False}


def respond(*layers):
    stand_ins = StandIns()
    for layer in layers:
        case = Case(id=1, **layer)
        stand_ins = stand_ins.overlay(case.mcp, case.commands)
    return Responder(stand_ins)


def wiki(**tools):
    return {"mcp": {"wiki": tools}}


def say(responder, tool, **given):
    reply = responder.call_tool("wiki", tool, given)
    return f"error: {reply.text}" if reply.error else reply.text


def test_replies_are_chosen_by_arguments_and_order():
    find = [
        {"match": 'Say "Été"', "text": "by text"},
        {"match": {"in.0.id": 7, "sort": {"enum": ["up", "down"]}}, "text": "by path"},
        {"match": {"all": True}, "text": "everything"},
        {"times": 2, "error": True, "text": "busy"},
        {"text": "nothing"},
    ]
    responder = respond(wiki(find={"replies": find}))
    assert say(responder, "find", query='say "été" now') == "by text"
    assert say(responder, "find", **{"in": [{"id": 7}], "sort": "up"}) == "by path"
    assert say(responder, "find", **{"in": [{"id": 7}]}) == "error: busy"
    assert [say(responder, "find", all=1) for _ in range(2)] == ["error: busy", "nothing"]
    assert responder.unanswered == []


def test_a_read_shows_an_earlier_write_but_not_a_rejected_one():
    responder = respond(
        wiki(
            add={
                "input_schema": SCHEMA,
                "replies": [{"text": "page-{{count}}: {{ input.title }}{{input.no}}"}],
            },
            read={"replies": [{"after": "add", "text": "{{add.title}} {{other}}"}, {"text": "empty"}]},
        )
    )
    assert (
        say(responder, "add", name="x")
        == "error: Invalid arguments for add: $: 'title' is a required property"
    )
    assert say(responder, "read") == "empty"
    assert [say(responder, "add", title=t) for t in ("{{count}}", "B")] == ["page-1: {{count}}", "page-2: B"]
    assert (say(responder, "read"), responder.unanswered) == ("B {{other}}", [])


def test_a_case_adds_replies_to_the_suites_tool_or_disconnects_its_server():
    suite = wiki(
        add={"description": "Adds.", "input_schema": SCHEMA, "replies": [{"text": "added"}]}, read="x"
    )
    responder = respond(suite, wiki(add={"replies": [{"times": 1, "error": True, "text": "down"}]}))
    assert [say(responder, "add", title="A") for _ in range(2)] == ["error: down", "added"]
    assert "Invalid arguments" in say(responder, "add") and say(responder, "read") == "x"
    assert respond(suite, wiki()).stand_ins.mcp == {}


def test_a_call_that_nothing_answers_is_noted_once():
    gh = [{"match": "pr view", "after": "pr create", "stdout": "open"}, {"match": "pr create"}]
    responder = respond(wiki(read={}, odd={"input_schema": {"$ref": "elsewhere"}}), {"commands": {"gh": gh}})
    lines = ("pr view", "pr view", "pr create", "pr view")
    assert [responder.run_command("gh", line.split())[0].exit_code for line in lines] == [1, 1, 0, 0]
    assert say(responder, "read", id=1).startswith("error") and say(responder, "odd").startswith("error")
    calls = [clause.split("`")[1] for clause in responder.unanswered]
    assert calls == ["gh pr view", 'mcp__wiki__read {"id": 1}', "mcp__wiki__odd {}"]


def test_a_new_case_borrows_what_it_and_the_suite_lack():
    old = Case(
        id=1, mcp={"wiki": {}, "chat": {"post": "sent"}}, commands={"gh": [{"stdout": "old"}], "az": []}
    )
    new = Case(id=2, commands={"gh": [{"stdout": "new"}]}).with_stand_ins_of([old], ["wiki"])
    assert (list(new.mcp), sorted(new.commands), new.commands["gh"][0].stdout) == (
        ["chat"],
        ["az", "gh"],
        "new",
    )


@pytest.mark.parametrize(
    ("tool", "said"),
    [
        ({"input_schema": {"properties": {"a": {"type": "text"}}}}, "mcp.wiki.add: not a valid JSON Schema"),
        ({"input_schema": {"type": "array"}}, "mcp.wiki.add: not the schema of a call's arguments"),
        ({"replies": [{"match": {"a": {"pattern": "("}}}]}, "mcp.wiki.add: a pattern in its schema"),
        ({"replies": [{"txt": "x"}]}, "mcp.wiki.add.replies[0].txt"),
    ],
)
def test_a_mistake_in_a_stand_in_is_named(tmp_path, tool, said):
    result = cli("run", write_skill(tmp_path, "Say hi.", evals=[wants("hi")], **wiki(add=tool)), "--mock")
    assert result.code == 2 and said in " ".join(result.err.split())
