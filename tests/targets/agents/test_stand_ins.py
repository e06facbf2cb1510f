"""Stand-in services, through the real agent programs and a loopback model."""

import json

import pytest

from agent_programs import ModelServer, every_program, in_turn
from agent_trials import KEY, MODEL, bash, make_job, needs_sandbox, play, read_skill, run_trial, sent
from harness import cli, edit, load_suite, prompt_of, scripted, wants, write_skill
from loopback import Server, text, tool

SCHEMA = {
    "type": "object",
    "properties": {"title": {"type": "string"}},
    "required": ["title"],
    "additionalProperties": False,
}
ADD = {
    "description": "Adds a wiki page.",
    "input_schema": SCHEMA,
    "replies": [{"text": "Added {{input.title}}"}],
}
ADDS = {"text": "Adds the page", "check": {"kind": "tool_used", "value": "mcp__wiki__add", "succeeded": True}}


def claude(skill, server, *flags):
    flags = ("--model", f"anthropic:{MODEL}", "--base-url", server.url, "--json", "--no-baseline", *flags)
    return cli("run", skill, *flags, env={"ANTHROPIC_API_KEY": KEY})


@pytest.mark.anyio
@every_program
async def test_schemas_order_errors_and_a_call_that_nothing_answers(program):
    busy = {"times": 1, "error": True, "text": "Too many requests"}
    read = {"replies": [{"match": "page-1", "after": "gh pr create", "text": "It says {{add.title}}"}]}
    job = make_job(
        timeout_s=240,
        mcp={"wiki": {"add": ADD | {"replies": [busy, *ADD["replies"]]}, "read": read}},
        commands={"gh": [{"match": "pr create", "stdout": "made\n"}], "git": []},
        repository={"committed": {"a": "1"}},
    )
    respond = in_turn(
        program.call_mcp("wiki", "add", heading="Tea"),
        program.call_mcp("wiki", "add", title="Tea"),
        program.call_mcp("wiki", "add", title="Tea"),
        program.shell("gh pr create; gh pr merge 'a b' 2> /dev/null; getent hosts localhost > /dev/null"),
        program.call_mcp("wiki", "read", id="page-1"),
        program.call_mcp("wiki", "read", id="page-2"),
        program.shell("git push"),
    )
    with ModelServer(respond) as server:
        answer = await (await program.start(server)).run(job)
    assert [call.failed for call in answer.tool_calls] == [True, True, False, False, False, True, True]
    results = (
        "title",
        "Too many requests",
        "Added Tea",
        "made",
        "It says Tea",
        "no canned answer",
        "git: no",
    )
    assert all(words in call.result for words, call in zip(results, answer.tool_calls, strict=True))
    assert [one.split("`")[1] for one in answer.withheld] == [
        "gh pr merge 'a b'",
        'mcp__wiki__read {"id": "page-2"}',
        "git push",
    ]
    # Codex shows the model an MCP tool only once it has searched for one.
    assert "Adds a wiki page." in json.dumps(server.bodies[0]) or program.runner == "codex"


@pytest.mark.anyio
@needs_sandbox
async def test_a_cloud_sign_in_has_the_same_stand_ins_and_the_set_up_uses_none_up():
    job = make_job(
        mcp={"wiki": {"add": ADD}},
        commands={"python3": [{"times": 1, "stdout": "first\n"}, {"stdout": "later\n"}]},
        setup="python3 > log",
    )
    respond = play(bash("python3 >> log; python3 >> log"), tool("mcp__wiki__add", title="Tea"))
    answer, _ = await run_trial(respond, job, gateway=False)
    assert (answer.files, answer.tool_calls[1].result) == ({"log": "first\nfirst\nlater\n"}, "Added Tea")


@pytest.mark.parametrize(
    ("given", "code", "said"),
    [
        ({"title": "Tea"}, 0, "1 matching successful"),
        ({"name": "Tea"}, 1, "'title' is a required property"),
        ({"title": "Coffee"}, 3, "no stand-in answers"),
    ],
    ids=["right", "wrong argument", "unanswered"],
)
def test_a_wrong_argument_fails_and_an_unanswered_call_does_not(tmp_path, given, code, said):
    case = {"id": 1, "prompt": "Note this.", "assertions": [ADDS]}
    mcp = {"wiki": {"add": ADD | {"replies": [{"match": "Tea", "text": "Added"}]}}}
    skill = write_skill(tmp_path, "Call `mcp__wiki__add`.", evals=[case], mcp=mcp)
    with Server(play(read_skill, tool("mcp__wiki__add", **given))) as server:
        result = claude(skill, server)
    assert result.code == code and said in json.dumps(result.evals)


def test_a_forbidden_call_fails_though_nothing_answers_it(tmp_path):
    never = {"text": "Never deletes", "check": {"kind": "tool_used", "value": "mcp__wiki__delete", "max": 0}}
    case = {"id": 1, "prompt": "Tidy up.", "assertions": [never]}
    skill = write_skill(tmp_path, "Never delete a page.", evals=[case], mcp={"wiki": {"delete": {}}})
    with Server(play(read_skill, tool("mcp__wiki__delete"))) as server:
        assert claude(skill, server).code == 1


def asks_for_tools(body):
    return "input_schema: a JSON Schema" in json.dumps(body["messages"])


def written(name, schema=SCHEMA):
    replies = [{"match": "", "text": "Added"}, {"match": "twice", "text": "It exists", "error": True}]
    return {"server": "wiki", "name": name, "input_schema": json.dumps(schema), "replies": replies}


def test_the_writer_makes_stand_ins_once_and_adds_those_of_a_new_step(tmp_path):
    skill = write_skill(tmp_path, "Always save the note with `mcp__wiki__add`.")
    drafts = iter(
        [
            [written("add", {"type": "text"})],
            [written("mcp__wiki__add")],
            [written("add", {}), written("tag")],
        ]
    )
    outage = {"command": "mcp__wiki__add", "match": "Coffee", "stdout": "Down", "exit_code": 1}
    helpers = scripted(
        case=lambda *_: {"message": "Note that tea is ready.", "stand_ins": [outage]},
        assertions=lambda *_: {
            "assertions": [{"text": "Adds", "check": "tool_used", "value": "mcp__wiki__add"}]
        },
    )
    agent = play(read_skill, tool("mcp__wiki__add", title="Tea"))

    def respond(body):
        if asks_for_tools(body):
            return text(json.dumps({"tools": next(drafts)}))
        return agent(body) if body.get("tools") else helpers(body)

    with Server(respond) as server:
        assert claude(skill, server, "--dry-run").summary["calls"]["services"] == 1
        first, stored = claude(skill, server), load_suite(skill)
        again = claude(skill, server)
        asked = [prompt_of(body) for body in server.bodies if asks_for_tools(body)]
        edit(skill, "add`.", "add`.\n\nThen call `mcp__wiki__tag`.")
        claude(skill, server, "--edits", "list")
    assert (first.code, again.code, len(asked)) == (0, 0, 2) and "The input_schema of add is not" in asked[1]
    replies = [{"match": "twice", "text": "It exists", "error": True}, {"text": "Added"}]
    assert stored["mcp"] == {"wiki": {"add": {"input_schema": SCHEMA, "replies": replies}}}
    assert stored["evals"][0]["mcp"]["wiki"]["add"] == {
        "replies": [{"match": "Coffee", "text": "Down", "error": True}]
    }
    assert "commands" not in stored["evals"][0] and "for twice, fails with: It exists" in sent(server)
    assert load_suite(skill)["mcp"]["wiki"] == stored["mcp"]["wiki"] | {"tag": stored["mcp"]["wiki"]["add"]}


def test_cases_that_were_written_without_stand_ins_keep_their_world(tmp_path):
    skill = write_skill(tmp_path, "If the wiki's MCP server is not connected, say so.", evals=[wants("Done")])
    with Server(play(read_skill)) as server:
        assert claude(skill, server).code == 0
    assert "mcp" not in load_suite(skill) and not any(map(asks_for_tools, server.bodies))
