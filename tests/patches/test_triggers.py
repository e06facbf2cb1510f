"""`fix --triggers`, through the real Claude Code binary against a loopback server."""

import json

from agent_trials import KEY, MODEL, play
from harness import cli, write_skill
from loopback import Server, text, tool

BETTER = "Writes notes: minutes of meetings too."


def respond(body):
    asked = body.get("output_config", {}).get("format", {}).get("schema", {}).get("properties", ())
    if "descriptions" in asked:
        return text(json.dumps({"why": "It never says minutes.", "descriptions": ["<b>Notes</b>", BETTER]}))
    if "near_misses" in asked:
        return text(
            json.dumps({"should_trigger": [f"jot-{n}" for n in range(7)], "near_misses": ["rhyme-0"]})
        )
    shown = json.dumps(body)
    return play(tool("Skill", skill="notes" if "jot-" in shown and BETTER in shown else "poems"))(body)


def test_a_description_wins_back_stolen_queries_that_it_never_saw(tmp_path):
    notes, _ = (write_skill(tmp_path, "Do it.", name=name) for name in ("notes", "poems"))
    (notes / "refs").mkdir()
    (notes / "refs" / "triggers.json").write_text('[{"query": "jot-known", "should_trigger": true}]')
    with Server(respond) as server:
        flags = ("--triggers", "--model", f"anthropic:{MODEL}", "--base-url", server.url, "--json")
        offered = cli("fix", notes, *flags, "--concurrency", 2, env={"ANTHROPIC_API_KEY": KEY})
        resumed = cli("fix", notes, *flags, "--resume", env={"ANTHROPIC_API_KEY": KEY})
    (item,) = offered.summary["items"]
    assert (offered.code, item["before"]["passes"], item["after"]) == (0, 1, {"passes": 8, "trials": 8})
    assert item["tried"][0]["fate"].startswith("not tried") and offered.summary["calls"]["trigger"] == 18
    assert "jot-known (went to poems)" in json.dumps(server.bodies)
    assert "jot-known" not in [one["message"] for one in item["samples"]]
    assert (resumed.summary["calls"], resumed.summary["diff"]) == ({}, offered.summary["diff"])
    assert cli("fix", notes, "--triggers", "--apply").code == 0
    assert f'description: "{BETTER}"\n' in (notes / "SKILL.md").read_text()


def test_it_needs_an_agent(tmp_path):
    result = cli("fix", write_skill(tmp_path, "Do it."), "--triggers", "--model", "mock")
    assert result.code == 2 and "agent runner" in result.err
