"""Scoring by rubric, through the command and a real client."""

import itertools
import json

import pytest

from agent_audit.formats.rubric import read_rubric
from agent_audit.grading.judge import Judge
from agent_audit.grading.rubric import score_trial
from agent_audit.models.budget import Budget
from agent_audit.models.mock import MockModel
from agent_audit.models.scheduler import Meter, Scheduler
from agent_audit.models.structured import StructuredModel
from agent_audit.records.call import Job
from agent_audit.records.suite import Case
from agent_audit.records.trial import Answer, Trial
from agent_audit.skill.read import read_skill
from agent_audit.store.cache import Cache
from agent_collections import asked_for, build_shelf, marks, respond, write, write_agent
from harness import audit, cli, prompt_of, system_of
from loopback import Server, error, text, truncated


@pytest.fixture
def rose(tmp_path):
    return build_shelf(tmp_path, rose="54324") / "garden/rose.md"


def judged(server):
    return [body for body in server.bodies if asked_for(body)]


def judging(judge):
    return Server(lambda body: judge() if asked_for(body) else respond(body))


def test_one_call_scores_every_criterion_and_is_cached(rose):
    with Server(respond) as server:
        result = audit(rose, server, "--rubric")
        assert audit(rose, server, "--rubric").summary["rubric"] == result.summary["rubric"]
    rubric = result.summary["rubric"]
    assert (result.code, rubric["mean"], rubric["scored"], len(judged(server))) == (0, 3.6, 2, 2)
    assert list(rubric["criteria"].values()) == [5, 4, 3, 2, 4]
    for tag, words in {
        "critical_rules": "- Name the soil",
        "success_metrics": "- Nine",
        "task": "What",
    }.items():
        assert f"<{tag}>\n{words}" in prompt_of(judged(server)[0])


@pytest.mark.parametrize(("threshold", "code"), [(4.5, 0), (4.51, 1)])
def test_a_users_rubric_sets_the_threshold_and_keeps_the_agent_as_data(rose, threshold, code):
    criteria = {"fit": {"rubric": "Keeps {{agent_critical_rules}}"}, "care": {"rubric": "Is kind"}}
    mine = write(rose.parent / "mine.yaml", json.dumps({"criteria": criteria, "pass_threshold": threshold}))
    with Server(respond) as server:
        assert audit(rose, server, "--rubric", mine).code == code
    system = system_of(judged(server)[0])
    assert "Keeps (see <critical_rules>)" in system and "Name the soil" not in system


def test_judge_runs_are_sampled_and_show_their_spread(rose):
    turns = iter(["55555", "25555", "25555"])
    with judging(lambda: marks(next(turns))) as server:
        result = audit(rose, server, "--rubric", "--judge-runs", 3, "--case", "clay")
    assert [body["temperature"] > 0 for body in judged(server)] == [True] * 3
    assert (result.summary["rubric"]["mean"], result.summary["rubric"]["judge_spread"]) == (4.6, 3)


@pytest.mark.parametrize(
    "verdict", [marks("5555"), marks("55556"), text("Five!"), truncated("{"), error(400)]
)
def test_a_bad_verdict_is_never_a_score(rose, verdict):
    with judging(lambda: verdict) as server:
        result = audit(rose, server, "--rubric")
    assert (result.code, result.summary["rubric"]["mean"], result.summary["rubric"]["errored"]) == (
        3,
        None,
        2,
    )


def test_one_failed_judge_run_spoils_the_card_and_only_it_is_asked_again(rose):
    turns = itertools.chain([error(400)], itertools.repeat(marks("55555")))
    flags = ("--rubric", "--judge-runs", 3, "--case", "clay")
    with judging(lambda: next(turns)) as server:
        assert [audit(rose, server, *flags).code for _ in range(2)] == [3, 0]
    assert len(judged(server)) == 4


def test_a_cut_reply_is_reported_and_not_scored(rose):
    with Server(truncated("Earns")) as server:
        result = audit(rose, server, "--rubric")
    assert (result.code, judged(server)) == (3, []) and "cut at the limit" in result.out


def test_an_agent_without_tasks_gets_them_once(tmp_path):
    fig = write_agent(build_shelf(tmp_path) / "orchard/fig.md")
    with Server(respond) as server:
        calls = [audit(fig, server, "--rubric").summary["calls"] for _ in range(2)]
    assert calls == [{"tasks": 1, "trial": 2, "scores": 2}, {"trial": 2}]


def test_mock_scores_say_so(tmp_path):
    result = cli("run", write_agent(build_shelf(tmp_path) / "orchard/fig.md"), "--rubric", "--mock", "--json")
    cards = [card for case in result.saved("run.json")["cases"] for card in case["scorecards"]]
    assert [card["evidence"][:11] for card in cards] == ["[mock] mean"] * 2


def test_a_promptfoo_test_takes_one_judge_call(rose):
    def wanting(*rubrics):
        assertions = [{"type": "llm-rubric", "value": value} for value in rubrics]
        return {"vars": {"agent": "file://../garden/rose.md", "task": rubrics[0]}, "assert": assertions}

    config = {
        "prompts": "{{agent}} {{task}}",
        "tests": [wanting("Kind", "Brief"), wanting("Clear", "In Latin")],
    }
    with Server(respond) as server:
        result = audit(write(rose.parents[1] / "evals/promptfooconfig.json", json.dumps(config)), server)
    cases = result.summary["cases"]
    assert (result.code, cases["passed"], cases["failed"], len(judged(server))) == (1, 1, 1, 2)


@pytest.mark.anyio
async def test_a_small_context_cuts_the_agent_but_never_the_work(tmp_path):
    seen = []

    class Small(MockModel):
        profile = MockModel.profile.model_copy(update={"context_tokens": 8192, "small": True})

        async def complete(self, request):
            seen.append(request.system + request.messages[0].text)
            return await super().complete(request)

    async def score(reply):
        trial = Trial(
            id="t", key="k", case_id=1, arm="skill", repeat=0, duration_ms=1, answer=Answer(output=reply)
        )
        judge = StructuredModel(Small(), Scheduler(1, Budget(None)), Meter())
        job = Job(skill=skill, case=Case(id=1, prompt="Plan a bed"), timeout_s=1)
        return await score_trial(trial, job, skill, read_rubric(None), Judge(judge, Cache(None)))

    skill = read_skill(write_agent(tmp_path / "fig.md", more="## Report Deliverables\n" + "row\n" * 20_000))
    fitting, too_long = await score("word " * 4000), await score("word " * 8000)
    (prompt,) = seen
    assert "word " * 4000 in prompt and "Nine plants in ten survive" in prompt and len(prompt) < 8192 * 3.5
    assert fitting.notes == ("The judge saw only the start of the agent's deliverables.",)
    assert too_long.passed is None and "larger --judge" in too_long.evidence
