"""A deed that takes a tool is not held against a skill whose trial had none."""

import pytest

from harness import audit, scripted, verdicts, write_skill
from loopback import Server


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
