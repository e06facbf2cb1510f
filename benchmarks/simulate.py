"""How often the audit is wrong, when the truth is known: python benchmarks/simulate.py [RUNS [SCENARIO...]]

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
from string import ascii_lowercase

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
_HARMFUL = "Keep it plain."
# The trials of each review, in the scenario that is running.
TRIALS: list[int] = []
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
        return {"n": number, "quote": work, "reason": "", "holds": holds}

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


def _review_edit(seed: str, skill: Path, usual: float, harmed: float, old: str, new: str) -> Summary:
    """Five cases of four assertions pass, and then the skill is edited. If it is harmed, one rule is kept less."""
    rules = [
        f"If the subject is {letter}topic, always say `word{n}`."
        for n, letter in enumerate(ascii_lowercase[:20])
    ]
    _write_skill(skill, rules)
    checks = [
        {"text": f"Says word{n}", "claim": f"r{n}", "check": {"kind": "matches", "value": rf"\bword{n}\b"}}
        for n in range(20)
    ]
    cases = [{"prompt": f"case {n}", "assertions": checks[4 * n : 4 * n + 4]} for n in range(5)]
    claims = [{"id": f"r{n}", "quote": rule} for n, rule in enumerate(rules)]
    (skill / "refs").mkdir()
    (skill / "refs" / "schemas.json").write_text(json.dumps({"claims": claims, "evals": cases}))
    victim = random.Random(seed).randrange(20)

    def chance(job: Job, rule: int) -> float:
        return harmed if rule == victim and job.skill and _HARMFUL in job.skill.body else usual

    world, main = World(seed, 21, chance), skill / "SKILL.md"
    world.audit(skill, Options(baseline=False))
    main.write_text(main.read_text().replace(old, new, 1))
    summary = world.audit(skill, Options(baseline=False))
    TRIALS.append(summary.calls["trial"])
    return summary.model_copy(
        update={"changes": [one for one in summary.changes if f"r{victim}" in one.broke_claims]}
    )


def side_effect(seed: str, skill: Path) -> bool:
    """An added line takes one of 20 assertions from 95% to 30%: the run fails, and names the line and the rule"""
    summary = _review_edit(seed, skill, 0.95, 0.3, "- If", f"- {_HARMFUL}\n- If")
    return summary.exit_code == 1 and any(_HARMFUL in (change.now or "") for change in summary.changes)


def _fails_harmless_edit(seed: str, skill: Path, usual: float) -> bool:
    """Half are an added rule, and half a rewording."""
    edits = [("- If", "- Always say `word20`.\n- If"), ("If the subject is h", "When the subject is h")]
    return _review_edit(seed, skill, usual, usual, *random.Random(seed).choice(edits)).exit_code != 0


def harmless_at_90(seed: str, skill: Path) -> bool:
    """A harmless edit does not pass, with 20 rules that are kept 90% of the time"""
    return _fails_harmless_edit(seed, skill, 0.9)


def harmless_at_70(seed: str, skill: Path) -> bool:
    """A harmless edit does not pass, with 20 rules that are kept 70% of the time"""
    return _fails_harmless_edit(seed, skill, 0.7)


def count(scenario: Callable[[str, Path], bool], runs: int) -> int:
    hits = 0
    for run in range(runs):
        with tempfile.TemporaryDirectory() as folder:
            hits += scenario(f"{scenario.__name__}/{run}", Path(folder))
    return hits


if __name__ == "__main__":
    total = int(sys.argv[1]) if len(sys.argv) > 1 else 200
    for each in (no_effect, unchanged, judged, helps, side_effect, harmless_at_90, harmless_at_70):
        if each.__name__ in (sys.argv[2:] or [each.__name__]):
            TRIALS.clear()
            hits = count(each, total)
            cost = f" ({sum(TRIALS) / len(TRIALS):.0f} trials a review)" if TRIALS else ""
            print(f"{hits:4} of {total}  {each.__doc__}{cost}", flush=True)
