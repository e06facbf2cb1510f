"""The audit that docs/services.md walks through, with a scripted agent and user."""

import json
import shutil

import pytest

from harness import ROOT, load_suite, scripted
from loopback import Server, text, tool
from sandboxed import acting, outcomes, run_agent

WHEN = "2027-05-04T10:00"


def play_user(system, prompt):
    answers = (
        [] if "That is all" in prompt else ["Yes, please." if "Shall I" in prompt else "4 May, 10:00, six."]
    )
    return {"waits_for": "", "answers": answers, "leave": not answers}


@pytest.mark.parametrize("argument", ["room", "name"])
def test_the_room_booking_example(tmp_path, argument):
    skill = shutil.copytree(ROOT / "skills/examples/room-booking", tmp_path / "room-booking")
    respond = acting(
        text("When, and for how many?"),
        tool("mcp__rooms__find", start=WHEN),
        text("Shall I book the Study?"),
        tool("mcp__rooms__book", start=WHEN, **{argument: "Study"}),
        lambda body: text("That is all. " + "RB-4471" * ("RB-4471" in json.dumps(body))),
        helpers=scripted(user=play_user),
    )
    with Server(respond) as server:
        result = run_agent(skill, server, "--no-baseline")
    failures = {text: why for text, (outcome, why) in outcomes(result).items() if outcome != "passed"}
    page = (ROOT / "docs/services.md").read_text(encoding="utf-8")
    if argument == "room":
        assert (result.code, failures) == (0, {})
        quoted = json.loads(page.split("```json")[1].split("```")[0])
        assert quoted["mcp"]["rooms"]["book"] == load_suite(skill)["mcp"]["rooms"]["book"]
    else:
        assert (result.code, [*failures]) == (1, ["Books the Study", "Gives the reference"])
        assert failures["Books the Study"].endswith(page.split("```text\n")[1].split("\n")[0])
