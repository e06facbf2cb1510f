from agent_audit.records.result import Grade
from agent_audit.records.suite import Assertion, Check
from agent_audit.records.trial import Answer, ToolCall
from agent_audit.variants.compare import describe
from agent_audit.variants.compare_arms import Tally, _count


def test_the_call_that_a_check_counted_is_the_quote():
    links = Assertion(text="Links it", check=Check(kind="tool_used", value="update", input_match="hub"))
    fetch, link, other = (
        ToolCall(name=name, input={"id": page})
        for name, page in (("fetch", "hub"), ("update", "hub"), ("update", "new"))
    )
    before, after = Tally([], {}), Tally([], {})
    for tally, calls in ((before, (fetch, link, other)), (after, (fetch, other))):
        grade = Grade(trial_id="1", arm="skill", passed=link in calls, evidence="", by="code")
        _count(tally, Answer(output="Saved.", tool_calls=calls), [(links, grade)])
    found = describe(links.fingerprint, before, after)
    assert (found.before_quote, found.after_quote) == ("[Tool call: update]\nid: hub", None)
    assert found.before_quote in found.before_reply
