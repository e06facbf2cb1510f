"""Does a rerun catch a faulty edit, and pass a harmless one?

    python benchmarks/planted.py scripted [SEEDS]          every rule, one edit a rerun, with and without slips
    python benchmarks/planted.py MODEL FOLDER [SEED...]    five faults share a rerun, as do three rewordings; it resumes

Every skill starts bare, with a default first audit. A fault is caught if the rerun exits 1 and names its words as
`broke` or `fails`. A harmless edit is an alarm if its rerun does not exit 0, whichever edit or rule was the cause.
"""

import os
import shutil
import sys
import tempfile
from collections import Counter
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path

import anyio

from agent_audit.audit.load import load_skill
from agent_audit.audit.run import audit_skill
from agent_audit.audit.services import Services, open_services
from agent_audit.commands.accept.run import accept_edits
from agent_audit.records.edit import EditResult
from agent_audit.records.options import Options
from agent_audit.records.progress import Silent
from agent_audit.records.summary import Summary
from agent_audit.targets.chat import ChatRunner
from agent_audit.targets.select import Backends
from planted_skills import SKILLS, Edit, Obedient, Planted

SHARED_FAULTS, SHARED_REWORDINGS = 5, 3


async def _audit(services: Services, skill: Planted, folder: Path, edits: Sequence[Edit] = ()) -> Summary:
    skill.write(folder, *edits)
    return (await audit_skill(services, load_skill(folder, services.options))).summary


def _find(summary: Summary, edit: Edit) -> list[EditResult]:
    return [one for one in summary.edits if one.was == edit.rule.text or (one.now and one.now == edit.words)]


def _is_caught(summary: Summary, edit: Edit) -> bool:
    return summary.exit_code == 1 and any(one.outcome in ("broke", "fails") for one in _find(summary, edit))


async def measure_scripted(skill: Planted, slips: float, seed: int, most: int | None = None) -> Counter[str]:
    model, counts = Obedient(skill, slips, f"{skill.name}/{seed}"), Counter[str]()
    async with open_services(
        Options(), [], Silent(), {}, Backends(ChatRunner(model), model, model)
    ) as services:
        with tempfile.TemporaryDirectory() as scratch:
            await _audit(services, skill, first := Path(scratch, "first"))
            usual = sum(
                (await _audit(services, skill, shutil.copytree(first, Path(scratch, "same")))).calls.values()
            )
            for number, edit in enumerate(edit for drawn in skill.draw(seed) for edit in drawn[:most]):
                summary = await _audit(
                    services, skill, shutil.copytree(first, Path(scratch, str(number))), [edit]
                )
                counts["faults" if edit.faulty else "rewordings"] += 1
                counts["caught"] += edit.faulty and _is_caught(summary, edit)
                counts["alarms"] += not edit.faulty and summary.exit_code != 0
                counts["most added calls"] = max(
                    counts["most added calls"], sum(summary.calls.values()) - usual
                )
    return counts


async def measure_shared(services: Services, skill: Planted, work: Path, seed: int) -> Counter[str]:
    """The first audit is accepted, so that the rules which the model never kept do not count as alarms."""
    first, counts = work / "first" / skill.name, Counter[str]()
    if not (first / "refs" / "accepted.json").exists():
        await _audit(services, skill, first)
        reusing = replace(services, options=replace(services.options, reuse=True, baseline=False))
        await accept_edits(reusing, load_skill(first, reusing.options))
    faults, rewordings = skill.draw(seed)
    for name, edits in (("faults", faults[:SHARED_FAULTS]), ("rewordings", rewordings[:SHARED_REWORDINGS])):
        folder, saved = work / f"{name}-{seed}" / skill.name, work / f"{skill.name}-{name}-{seed}.json"
        if not saved.exists():
            shutil.copytree(first, folder, dirs_exist_ok=True)
            saved.write_text(
                (await _audit(services, skill, folder, edits)).model_dump_json(), encoding="utf-8"
            )
        summary = Summary.model_validate_json(saved.read_bytes())
        print(f"{skill.name}, seed {seed}, {name}: exit {summary.exit_code}, {summary.headline}", flush=True)
        for edit in edits:
            found = _find(summary, edit)
            print(
                f"  {'/'.join(one.outcome for one in found):11} {edit.rule.text} -> {edit.words}", flush=True
            )
            counts[name] += 1
            counts["caught"] += edit.faulty and _is_caught(summary, edit)
            counts["unverified faults"] += edit.faulty and all(one.outcome == "unverified" for one in found)
            counts["alarms"] += not edit.faulty and summary.exit_code != 0
    return counts


async def main(model: str, argument: str, drawn: Sequence[int]) -> None:
    skills = [Planted.read(path) for path in sorted(SKILLS.glob("*.toml"))]
    if model == "scripted":
        for slips, seeds in ((0.0, 1), (0.1, int(argument or 3))):
            each = [await measure_scripted(skill, slips, seed) for skill in skills for seed in range(seeds)]
            most = {"most added calls": max(counts["most added calls"] for counts in each)}
            print(f"Slips {slips:.0%}: {dict(sum(each, Counter[str]())) | most}", flush=True)
        return
    async with open_services(Options(model=model), [], Silent(), os.environ) as services:
        work = Path(argument or "runs/planted")
        each = [await measure_shared(services, skill, work, seed) for seed in drawn for skill in skills]
    print(dict(sum(each, Counter[str]())))


if __name__ == "__main__":
    anyio.run(
        main, "".join(sys.argv[1:2]) or "scripted", "".join(sys.argv[2:3]), [*map(int, sys.argv[3:])] or [0]
    )
