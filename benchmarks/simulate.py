"""How often the audit is wrong, when the truth is known: python benchmarks/simulate.py [RUNS]

A seeded simulated model stands behind the real pipeline, which writes the suite and selects its assertions.
"""

import json
import random
import re
import sys
import tempfile
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path

import anyio

from agent_audit.audit.load import load_skill
from agent_audit.audit.run import audit_skill
from agent_audit.audit.services import Services
from agent_audit.models.budget import Budget
from agent_audit.models.mock import MockModel
from agent_audit.models.scheduler import Scheduler
from agent_audit.records.call import FREE, Job, Profile, Reply, Request
from agent_audit.records.options import Options
from agent_audit.records.progress import Silent
from agent_audit.records.summary import Summary
from agent_audit.records.trial import Usage
from agent_audit.targets.chat import ChatRunner
from agent_audit.targets.select import Backends

_WORD = re.compile(r"word(\d+)")
_COMPREHENSIVE = Options(mode="comprehensive", mutants="none", cache=False)


@dataclass
class World:
    """A model that says each rule's word with the probability `chance(job, rule)`, and judges nearly rightly."""

    seed: str
    rules: int
    chance: Callable[[Job, int], float]
    judge_slips: float = 0.0
    profile = Profile(model="simulated", price=FREE, mock=True)

    def __post_init__(self) -> None:
        self._dice = random.Random(self.seed)

    async def start(self) -> None:
        """There is nothing to prepare."""

    async def close(self) -> None:
        """There is nothing to release."""

    async def complete(self, request: Request) -> Reply:
        if request.purpose == "trial":
            job = request.facts["job"]
            said = [
                f"word{rule}" for rule in range(self.rules) if self._dice.random() < self.chance(job, rule)
            ]
            return Reply(" ".join(["reply", *said]), Usage())
        if request.purpose == "judge":
            listed = enumerate(request.facts["assertions"], 1)
            verdicts = [self._judge(number, text, request.facts["work"]) for number, text in listed]
            return Reply(json.dumps({"verdicts": verdicts}), Usage())
        if request.purpose == "vet":
            return Reply('{"rule_applies": true, "assertion_fair": true}', Usage())
        return await MockModel().complete(request)

    def _judge(self, number: int, assertion: str, work: str) -> dict[str, object]:
        true = set(_WORD.findall(assertion)) <= set(_WORD.findall(work))
        holds = true != (self._dice.random() < self.judge_slips)
        return {"n": number, "quote": "reply", "reason": "", "holds": holds}

    def audit(self, skill: Path, options: Options) -> Summary:
        async def run() -> Summary:
            services = Services(
                options, Backends(ChatRunner(self), self, self), Scheduler(8, Budget(None)), Silent()
            )
            return (await audit_skill(services, load_skill(skill, options))).summary

        return anyio.run(run)


def _write_skill(folder: Path, rules: list[str]) -> None:
    body = "".join(f"- {rule}\n" for rule in rules)
    (folder / "SKILL.md").write_text(f"---\nname: simulated\ndescription: Uses words.\n---\n{body}")


def _conditional_rules(count: int) -> list[str]:
    """These only suggest a word, so a check for it is kept only if the skill's reply beat the baseline's."""
    return [f"If the subject is {rule}topic, use `word{rule}`." for rule in range(count)]


def _accuses(summary: Summary) -> bool:
    wrong = any(claim.status in ("guarded", "broken") for claim in summary.claims)
    return wrong or bool(summary.regressions) or summary.exit_code == 1


def no_effect(seed: str, skill: Path) -> bool:
    """A skill with no effect is called helps or hurts"""
    _write_skill(skill, _conditional_rules(20))
    ease = [random.Random(f"{seed}/{rule}").uniform(0.3, 0.7) for rule in range(20)]
    world = World(seed, 20, lambda job, rule: ease[rule])
    return world.audit(skill, _COMPREHENSIVE).lift.verdict != "undecided"


def unchanged(seed: str, skill: Path) -> bool:
    """Rules kept 90% of the time, whatever the skill says, get a false guarded, broken, regression or exit 1"""
    _write_skill(skill, [f"Always say `word{rule}`." for rule in range(5)])
    world = World(seed, 5, lambda job, rule: 0.9)
    return any(
        _accuses(world.audit(skill, options)) for options in (Options(), Options(mode="comprehensive"))
    )


def judged(seed: str, skill: Path) -> bool:
    """50 true assertions, on replies that never vary and a judge that is right 98% of the time, get one"""
    _write_skill(skill, [f"Always say `word{rule}`." for rule in range(5)])
    cases = [
        {"prompt": f"case {n}", "assertions": [f"Says word{rule}" for rule in range(5)]} for n in range(10)
    ]
    (skill / "refs").mkdir()
    (skill / "refs" / "schemas.json").write_text(json.dumps({"evals": cases}))
    world = World(seed, 5, lambda job, rule: 1.0, judge_slips=0.02)
    return any(_accuses(world.audit(skill, Options(cache=cache))) for cache in (True, False))


def helps(seed: str, skill: Path) -> bool:
    """A skill with 20 rules, of which 70% beat the baseline and 5% lose to it, is found to help"""
    _write_skill(skill, _conditional_rules(20))
    fates = random.Random(seed).choices([(1.0, 0.0), (0.0, 1.0), (1.0, 1.0)], [70, 5, 25], k=20)
    world = World(seed, 20, lambda job, rule: fates[rule][job.skill is None])
    return world.audit(skill, _COMPREHENSIVE).lift.verdict == "helps"


def count(scenario: Callable[[str, Path], bool], runs: int) -> int:
    hits = 0
    for run in range(runs):
        with tempfile.TemporaryDirectory() as folder:
            hits += scenario(f"{scenario.__name__}/{run}", Path(folder))
    return hits


if __name__ == "__main__":
    total = int(sys.argv[1]) if len(sys.argv) > 1 else 200
    for each in (no_effect, unchanged, judged, helps):
        print(f"{count(each, total):4} of {total}  {each.__doc__}", flush=True)
