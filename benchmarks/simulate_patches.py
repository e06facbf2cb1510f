"""How often `fix` and `trim` are wrong: python benchmarks/simulate_patches.py [RUNS [NAME...]]

A seeded simulated model stands behind the real commands. Each scenario's skill is audited until a run shows
what the command acts on. Every search then starts from that run, with fresh dice.
"""

import json
import random
import shutil
import sys
import tempfile
from collections.abc import Callable
from dataclasses import dataclass
from itertools import count
from pathlib import Path
from typing import Any

import anyio

from agent_audit.audit.load import load_skill
from agent_audit.audit.run import audit_skill
from agent_audit.audit.services import Services
from agent_audit.commands.fix import Search, Wish, prepare_search, seek_patch
from agent_audit.models.budget import Budget
from agent_audit.models.mock import MockModel
from agent_audit.models.scheduler import Scheduler
from agent_audit.records.call import FREE, NoSetup, Profile, Reply, Request
from agent_audit.records.options import Options
from agent_audit.records.patch import PatchKind, PatchResult
from agent_audit.records.progress import Silent
from agent_audit.records.trial import Usage
from agent_audit.targets.chat import ChatRunner
from agent_audit.targets.select import Backends

_OPTIONS = Options(cache=False)
_RULES = [f"Mention word{rule}." for rule in range(3)]
_LOW, _HIGH = 0.05, 0.95
# The writer proposes three edits. Only the last may do anything.
_EDITS = ("Be careful.", "Take your time.", "Mind the first rule.")
_PROBLEM = "It keeps leaving out the first word."


@dataclass(frozen=True)
class Scenario:
    """`chances(text, seen)` gives each rule's chance of being kept under the skill's text, or with None no skill.

    `seen` is true of the stored cases. `counts` picks the results that are counted. With a `problem`, the
    skill has no suite, and the first two chances are those of avoiding the fault and of doing the job.
    """

    title: str
    kind: PatchKind
    chances: Callable[[str | None, bool], tuple[float, float, float]]
    counts: Callable[[PatchResult], bool] = lambda result: result.patch is not None
    judged: bool = False
    problem: str | None = None


def _mended(text: str | None) -> bool:
    return _EDITS[-1] in (text or "")


def _has(text: str | None, *rules: int) -> bool:
    """With no skill every rule is kept, so each looks spare. It is the rest of the skill that gets in the way."""
    return text is None or any(_RULES[rule] in text for rule in rules)


def _cut(result: PatchResult, *rules: int) -> bool:
    return all(f"-- {_RULES[rule]}" in result.diff for rule in rules)


SCENARIOS = {
    "useless": Scenario(
        "Useless edits, for a rule kept 50% of the time, yield a patch",
        "fix",
        lambda text, seen: (0.5, _HIGH, _HIGH),
    ),
    "repair": Scenario(
        "A repair from 5% to 95% is found",
        "fix",
        lambda text, seen: (_HIGH if _mended(text) else _LOW, _HIGH, _HIGH),
    ),
    "judged": Scenario(
        "The same, with every assertion judged",
        "fix",
        lambda text, seen: (_HIGH if _mended(text) else _LOW, _HIGH, _HIGH),
        judged=True,
    ),
    "breaks": Scenario(
        "A repair that takes another rule from 95% to 5% is offered",
        "fix",
        lambda text, seen: (_HIGH, _LOW, _HIGH) if _mended(text) else (_LOW, _HIGH, _HIGH),
    ),
    "overfits": Scenario(
        "A repair that works only on the cases that its writer saw is offered",
        "fix",
        lambda text, seen: (_HIGH if _mended(text) and seen else _LOW, _HIGH, _HIGH),
    ),
    "absent": Scenario(
        "A complaint about a fault that never happens yields a patch",
        "fix",
        lambda text, seen: (1, _HIGH, _HIGH),
        problem=_PROBLEM,
    ),
    "misjudged": Scenario(
        "The same, if the fault seems to show in 15% of trials whatever the skill says",
        "fix",
        lambda text, seen: (0.85, _HIGH, _HIGH),
        problem=_PROBLEM,
    ),
    "complaint": Scenario(
        "A fault that a new rule takes from 70% to 5% is mended within 120 calls",
        "fix",
        lambda text, seen: (_HIGH if _mended(text) else 0.3, 0.99, _HIGH),
        lambda result: result.patch is not None and sum(result.calls.values()) <= 120,
        problem=_PROBLEM,
    ),
    "shirks": Scenario(
        "A repair that ends that fault, and leaves half of the replies without the job done, is offered",
        "fix",
        lambda text, seen: (1, 0.5, _HIGH) if _mended(text) else (0.3, 0.99, _HIGH),
        problem=_PROBLEM,
    ),
    "needed": Scenario(
        "trim cuts a rule whose loss takes it from 100% to 60%",
        "trim",
        lambda text, seen: (1 if _has(text, 0) else 0.6, 1, 1),
        lambda result: _cut(result, 0),
    ),
    "pair": Scenario(
        "trim cuts both of two rules that cover for each other, with a loss to 60%",
        "trim",
        lambda text, seen: (1, 1, 1) if _has(text, 0, 1) else (0.6, 0.6, 1),
        lambda result: _cut(result, 0, 1),
    ),
    "spare": Scenario(
        "trim cuts a rule that is kept 99% of the time without it",
        "trim",
        lambda text, seen: (0.99, 0.99, 0.99),
        lambda result: _cut(result, 0),
    ),
}


class World(NoSetup):
    profile = Profile(model="simulated", price=FREE, mock=True)

    def __init__(self, scenario: Scenario, seed: str) -> None:
        self._scenario, self._dice = scenario, random.Random(seed)

    def open_services(self, options: Options = _OPTIONS) -> Services:
        return Services(options, Backends(ChatRunner(self), self, self), Scheduler(8, Budget(None)), Silent())

    async def complete(self, request: Request) -> Reply:
        facts = request.facts
        answer: dict[str, Any]
        if request.purpose == "trial":
            job = facts["job"]
            text = job.skill and job.skill.body
            chances = enumerate(self._scenario.chances(text, job.case.prompt.startswith("stored")))
            kept = [
                n
                for n, chance in chances
                if self._dice.random() < chance and f"Omit word{n}" not in (text or "")
            ]
            return Reply(" ".join(["reply", *(f"word{n}" for n in kept)]), Usage())
        if request.purpose == "repair":
            changes = ({"file": "SKILL.md", "old": "", "new": words} for words in _EDITS)
            answer = {"cause": "buried", "edits": [{"idea": one["new"], "changes": [one]} for one in changes]}
        elif request.purpose == "invite":
            cases = [{"message": f"stored {len(facts['tried']) + n}"} for n in range(facts["count"])]
            answer = {"assertion": "Says word0", "job": "Says word1", "cases": cases}
        elif request.purpose == "judge":
            words = enumerate((text.split()[-1] for text in facts["assertions"]), 1)
            answer = {
                "verdicts": [
                    {"n": n, "quote": facts["work"], "holds": word in facts["work"]} for n, word in words
                ]
            }
        elif request.purpose == "reverse":
            answer = {"opposite": facts["rule"].replace("Mention", "Omit")}
        else:
            return await MockModel().complete(request)
        return Reply(json.dumps(answer), Usage())


def _write_skill(folder: Path, *, judged: bool) -> None:
    (folder / "refs").mkdir(parents=True)
    body = "".join(f"- {rule}\n" for rule in _RULES)
    (folder / "SKILL.md").write_text(
        f"---\nname: simulated\ndescription: Uses words.\n---\nWrite notes.\n\n{body}"
    )
    claims = [{"id": f"rule-{n}", "quote": rule} for n, rule in enumerate(_RULES)]
    cases = []
    for n in range(len(_RULES)):
        check = {} if judged else {"check": {"kind": "contains", "value": f"word{n}"}}
        assertion = {"text": f"Says word{n}", **check}
        cases.append({"id": n + 1, "claim": f"rule-{n}", "prompt": f"stored {n}", "assertions": [assertion]})
    (folder / "refs" / "schemas.json").write_text(json.dumps({"claims": claims, "evals": cases}))


async def _audit_until_ready(name: str, skill: Path) -> Search:
    scenario = SCENARIOS[name]
    if scenario.problem:
        _write_skill(skill, judged=True)
        shutil.rmtree(skill / "refs")
        return prepare_search(skill, _OPTIONS, Wish("fix", problem=scenario.problem))
    for attempt in count():
        shutil.rmtree(skill, ignore_errors=True)
        _write_skill(skill, judged=scenario.judged)
        services = World(scenario, f"{name}/audit/{attempt}").open_services()
        summary = (await audit_skill(services, load_skill(skill, _OPTIONS))).summary
        if [claim.holds for claim in summary.claims] == [scenario.kind == "trim", True, True]:
            break
    return prepare_search(skill, _OPTIONS, Wish(scenario.kind))


def measure(name: str, runs: int) -> tuple[int, int]:
    """How many runs are counted, and the most calls that one made beyond the suite's rerun."""
    scenario = SCENARIOS[name]

    async def search_often(skill: Path) -> tuple[int, int]:
        search, hits, most = await _audit_until_ready(name, skill), 0, 0
        for run in range(runs):
            result = await seek_patch(World(scenario, f"{name}/{run}").open_services(), search)
            shutil.rmtree(result.run_dir)
            hits += scenario.counts(result)
            most = max(most, sum(result.calls.values()) - result.rerun_calls)
        return hits, most

    with tempfile.TemporaryDirectory() as folder:
        return anyio.run(search_often, Path(folder) / "simulated")


if __name__ == "__main__":
    total = int(sys.argv[1]) if len(sys.argv) > 1 else 200
    for each in sys.argv[2:] or SCENARIOS:
        told, (found, calls) = SCENARIOS[each], measure(each, total)
        print(f"{found:4} of {total}  {told.title} (at most {calls} calls beyond the rerun)", flush=True)
