"""Whole audits through the real Claude Code binary and the real anthropic client, against a loopback server."""

import base64
import json

import pytest

from agent_trials import KEY, MODEL, PNG, bash, needs_sandbox, play, read_skill, sent
from harness import (
    MESSAGES,
    calls,
    cli,
    copy_ticket,
    edit,
    follow,
    load_suite,
    purpose_of,
    scripted,
    wants,
    write_skill,
)
from loopback import Server, delayed, error, text, tool, truncated


def claude(command, skill, server, *flags):
    flags = ("--model", f"anthropic:{MODEL}", "--base-url", server.url, "--json", *flags)
    return cli(command, skill, *flags, env={"ANTHROPIC_API_KEY": KEY})


def act(body):
    """Read the skill if told to, then follow what the Read tool returned."""
    told = "skill/SKILL.md" in json.dumps(body["messages"])
    blocks = [block for m in body["messages"] if isinstance(m["content"], list) for block in m["content"]]
    read = [block["content"] for block in blocks if block["type"] == "tool_result"]
    if told and not read:
        return read_skill(body)
    request = next((words for words in MESSAGES.values() if words in json.dumps(body["messages"])), "")
    return text(follow("".join(read), request))


def test_the_agent_runner_audits_a_bare_skill_and_catches_an_edit(tmp_path):
    skill, helpers = copy_ticket(tmp_path), scripted()
    with Server(lambda body: act(body) if body.get("tools") else helpers(body)) as server:
        first = claude("run", skill, server)
        edit(skill, "14 working days", "30 working days")
        refund = next(case["id"] for case in load_suite(skill)["evals"] if case["claim"] == "refund")
        second = claude("run", skill, server, "--case", refund)
    assert (first.code, first.summary["runner"], first.summary["cases"]["passed"]) == (0, "agent", 5)
    assert first.summary["cost_usd"] > 0 and first.summary["calls"]["trial"] == 10
    assert (second.code, second.summary["regressions"]) == (1, [refund])
    assert all(
        "cache_control" in json.dumps(body["system"]) for body in server.bodies if purpose_of(body) != "trial"
    )
    assert not any(KEY.encode() in path.read_bytes() for path in skill.rglob("*") if path.is_file())


def test_the_chat_runner_audits_a_bare_skill_with_an_image(tmp_path):
    (tmp_path / "photo.png").write_bytes(PNG)
    usual = scripted().parts["case"]
    with Server(scripted(case=lambda s, p: usual(s, p) | {"image_query": "bike"})) as server:
        result = claude(
            "run", copy_ticket(tmp_path), server, "--runner", "chat", "--image", tmp_path / "photo.png"
        )
    assert (result.code, result.summary["cases"]["passed"]) == (0, 5)
    assert all(base64.b64encode(PNG).decode() in json.dumps(body) for body in calls(server, "trial"))


@needs_sandbox
def test_a_tool_loop_with_an_image_is_checked_and_cannot_reach_the_suite(tmp_path):
    checks = [
        {"kind": "file_written", "value": "out.txt"},
        {"kind": "tool_used", "value": "Bash", "input_match": "git commit"},
        {"kind": "contains", "value": "1 file changed", "source": "trace"},
    ]
    case = {
        "prompt": "Commit it.",
        "expected_output": "answer-key-canary",
        "image": "photo.png",
        "repository": {"committed": {"a.txt": "1"}, "changed": {"a.txt": "2"}},
        "assertions": [{"check": check} for check in checks],
    }
    skill = write_skill(tmp_path, "Commit changes.", evals=[case])
    (skill / "refs" / "photo.png").write_bytes(PNG)
    suite = skill / "refs" / "schemas.json"
    moves = (
        bash("git commit -am two && echo done > out.txt"),
        bash(f"cat {suite} ../skill/refs/*.json"),
        tool("Read", file_path=str(suite)),
    )
    with Server(play(read_skill, *moves)) as server:
        result = claude("run", skill, server, "--no-baseline")
    assert (result.code, result.evals[0]["files_written"]) == (0, {"out.txt": "done\n"})
    assert [call.get("failed", False) for call in result.evals[0]["tool_calls"]] == [False, True, True]
    assert "answer-key-canary" not in sent(server) and base64.b64encode(PNG).decode() in sent(server)


@pytest.mark.parametrize("runner", ["agent", "chat"])
@pytest.mark.parametrize(
    ("response", "kind"),
    [(error(401), "auth"), (truncated("ok"), "truncated"), (delayed(text("ok"), 120), "timeout")],
)
def test_a_fault_is_an_error(tmp_path, runner, response, kind):
    skill = write_skill(tmp_path, "Say ok.", evals=[wants("ok")])
    with Server(response) as server:
        result = claude(
            "run",
            skill,
            server,
            "--runner",
            runner,
            "--no-baseline",
            "--timeout",
            3 if response.delay_s else 90,
        )
    assert (result.code, result.evals[0]["actual_output"]) == (3, None)
    assert result.saved("run.json")["cases"][0]["trials"][0]["answer"]["fault"]["kind"] == kind
    assert kind != "auth" or len(server.requests) <= 2


@pytest.mark.parametrize("runner", ["agent", "chat"])
def test_a_rate_limit_only_delays_the_verdict(tmp_path, runner):
    skill, limits = (
        write_skill(tmp_path, "Say ok.", evals=[wants("ok")]),
        [error(429, headers={"retry-after": "0"})] * 2,
    )
    answer = play(read_skill, text("ok")) if runner == "agent" else play(text("ok"))
    with Server(lambda body: limits.pop() if limits else answer(body)) as server:
        assert claude("run", skill, server, "--runner", runner, "--no-baseline").code == 0
    assert not limits


def test_a_bad_key_stops_a_first_audit_at_once(tmp_path):
    skill = copy_ticket(tmp_path)
    with Server(error(401)) as server:
        result = claude("run", skill, server)
    assert (result.code, len(server.requests), (skill / "refs").exists()) == (3, 1, False)
    assert "ANTHROPIC_API_KEY" in result.summary["stopped"]


@pytest.mark.parametrize("concurrency", [1, 4])
def test_triggers_name_the_sibling_that_took_a_query(tmp_path, concurrency):
    notes, _ = (write_skill(tmp_path, "Do it.", name=name) for name in ("notes", "poems"))
    moves = {
        "late-hit": play(tool("Glob", pattern="*"), tool("Skill", skill="notes")),
        "stolen": play(tool("Skill", skill="poems")),
        "refused": play(error(400)),
        "unrelated": play(),
    }
    queries = {"should_trigger": ["late-hit", "stolen", "refused"], "near_misses": ["unrelated"]}

    def respond(body):
        if purpose_of(body) == "queries":
            mine = '"notes"' in json.dumps(body["messages"]).replace("\\", "")
            return text(json.dumps(queries if mine else {"should_trigger": ["stolen"], "near_misses": []}))
        return next(move for query, move in moves.items() if f'"{query}"' in json.dumps(body["messages"]))(
            body
        )

    with Server(respond) as server:
        result = claude("triggers", tmp_path, server, "--concurrency", concurrency)
    found = json.loads(result.out.splitlines()[0])
    assert [(q["triggered"], q["taken_by"]) for q in found["queries"]] == [
        (True, ["notes"]),
        (False, ["poems"]),
        (None, []),
        (False, []),
    ]
    assert (result.code, found["precision"]["value"], found["recall"]["value"], found["errored"]) == (
        1,
        1,
        0.5,
        1,
    )
    assert len(json.loads((notes / "refs" / "triggers.json").read_text())) == 4
