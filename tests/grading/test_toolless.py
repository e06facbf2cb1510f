"""A deed that takes a tool is not held against a skill whose trial had none."""

import json

import pytest

from harness import audit, scripted, verdicts, wants, write_skill
from loopback import Server
from plugin_folders import page, write_files


@pytest.mark.parametrize(("other", "code"), [("Greets", 0), ("Names the day", 1)])
def test_only_what_the_judge_traces_to_a_missing_tool_is_excused(tmp_path, other, code):
    case = {"id": 1, "prompt": "Save my note.", "assertions": ["Saves notes.md", other, "Greets again"]}
    skill = write_skill(tmp_path, "Keep the note.", evals=[case])

    def holds(assertion, work):
        return "Greets" in assertion or ("without a tool" in assertion and "Saves" in assertion)

    script = scripted(
        trial=lambda system, prompt: "Hello. I cannot write files here.",
        judge=lambda system, prompt: verdicts(prompt, holds),
    )
    with Server(script) as server:
        result = audit(skill, server, "--no-baseline")
    assert (result.code, result.summary["assertions"]["untestable"]) == (code, 1)
    assert "I cannot write files here" in result.out


def test_an_agent_is_not_blamed_for_the_skills_that_chat_cannot_load(tmp_path):
    write_files(tmp_path, {"agents/clerk.md": page("clerk", "Follow the house style.", "skills: style\n")})
    (tmp_path / "suite.json").write_text(json.dumps({"evals": [wants("Dear member")]}))
    with Server(scripted()) as server:
        result = audit(tmp_path / "agents" / "clerk.md", server, "--suite", tmp_path / "suite.json")
    assert result.code == 3 and "the skills that the agent starts with" in result.out


@pytest.mark.parametrize(("body", "code"), [("Ask the user which day. Then book it.", 3), ("Book it.", 1)])
def test_a_step_after_a_question_that_the_skill_orders_needs_a_user(tmp_path, body, code):
    with Server(scripted(trial=lambda *_: "Which day suits you?")) as server:
        result = audit(write_skill(tmp_path, body, evals=[wants("Booked")]), server, "--no-baseline")
    assert (result.code, "nobody was there to answer" in result.out) == (code, code == 3)


@pytest.mark.parametrize(("waiting", "code"), [("Books|Confirms", 3), ("Books", 1)])
def test_a_job_that_mostly_waited_on_an_answer_gives_no_verdict_on_the_rest(tmp_path, waiting, code):
    case = {"id": 1, "prompt": "Book it.", "assertions": ["Books it", "Confirms it", "Looks up the rooms"]}
    skill = write_skill(tmp_path, "Ask the user which day. Then book it.", evals=[case])

    def holds(assertion, work):
        return "ended by asking" in assertion and any(word in assertion for word in waiting.split("|"))

    script = scripted(trial=lambda *_: "Which day?", judge=lambda system, prompt: verdicts(prompt, holds))
    with Server(script) as server:
        assert audit(skill, server, "--no-baseline").code == code
