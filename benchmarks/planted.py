"""Do suites written from bare skills catch planted faults? python benchmarks/planted.py [MODEL] [SKILL...]

Each skill is audited once, then again after each edit in its edits.toml. Beside our verdict stands the plain
method's: phrases that the model picks from one output, with no selection and no retry, on the same trials.
Results are kept in runs/planted/, and an interrupted benchmark goes on where it stopped.
"""

import json
import os
import shutil
import sys
import tomllib
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Annotated, Any

import anyio

from agent_audit.audit.load import load_skill
from agent_audit.audit.run import audit_skill
from agent_audit.audit.services import Services, open_services
from agent_audit.files import write_json
from agent_audit.models.scheduler import CallSpec, Meter
from agent_audit.models.structured import Question, sized
from agent_audit.records.call import Message, Request
from agent_audit.records.options import Options
from agent_audit.records.progress import Silent
from agent_audit.records.record import Record
from agent_audit.records.run import Run
from agent_audit.text.phrases import has_phrase

SKILLS = Path(__file__).parent / "skills"
Row = dict[str, Any]


@dataclass(frozen=True)
class Edit:
    name: str
    faulty: bool
    text: str


def read_edits(skill: Path) -> list[Edit]:
    text, edits = (skill / "SKILL.md").read_text(encoding="utf-8"), []
    for name, edit in tomllib.loads((skill / "edits.toml").read_text(encoding="utf-8")).items():
        if text.count(edit["old"]) != 1:
            raise ValueError(f"{skill / 'edits.toml'}: the old text of {name} must occur once in SKILL.md")
        edits.append(Edit(name, edit["faulty"], text.replace(edit["old"], edit["new"])))
    return edits


async def _audit(services: Services, folder: Path, text: str) -> Run:
    folder.mkdir(parents=True, exist_ok=True)
    (folder / "SKILL.md").write_text(text, encoding="utf-8")
    return await audit_skill(services, load_skill(folder, services.options))


def _outputs(run: Run) -> dict[str, str]:
    shown = {str(result.case.id): result.shown_trial for result in run.cases}
    return {name: trial.answer.output for name, trial in shown.items() if trial and trial.answer.output}


class _Phrases(Record):
    phrases: tuple[Annotated[str, sized(60)], ...] = sized(3, 3)


async def _pick_phrases(services: Services, skill_text: str, output: str) -> list[str]:
    model, schema = services.backends.writer, Question("", "", {}, _Phrases).build_schema()
    prompt = (Path(__file__).parent / "plain_method.md").read_text(encoding="utf-8") + output
    request = Request("phrases", skill_text, (Message("user", prompt),), 300, 0.0, schema)
    ticket = CallSpec("phrases", skill_text, None, model.profile.timeout_s, Meter())
    reply, _ = await services.scheduler.call(model, ticket, lambda: model.complete(request))
    return [phrase for phrase in json.loads(reply.text)["phrases"] if has_phrase(output, phrase)]


async def _measure_skill(services: Services, skill: Path, work: Path) -> list[Row]:
    bare, saved = work / "bare" / skill.name, work / "plain.json"
    text = (skill / "SKILL.md").read_text(encoding="utf-8")
    if not saved.exists():
        first = await _audit(services, bare, text)
        write_json(
            saved, {name: await _pick_phrases(services, text, out) for name, out in _outputs(first).items()}
        )
    phrases, rows = json.loads(saved.read_text(encoding="utf-8")), []
    for edit in read_edits(skill):
        folder, result = work / edit.name / skill.name, work / f"{edit.name}.json"
        if not result.exists():
            if not folder.exists():
                shutil.copytree(bare, folder)
            run = await _audit(services, folder, edit.text)
            plain = any(
                not has_phrase(out, p) for name, out in _outputs(run).items() for p in phrases.get(name, ())
            )
            names = {"skill": skill.name, "edit": edit.name, "faulty": edit.faulty}
            write_json(
                result,
                names
                | {"alarm": bool(run.summary.regressions), "exit": run.summary.exit_code, "plain": plain},
            )
        rows.append(json.loads(result.read_text(encoding="utf-8")))
        print(rows[-1], file=sys.stderr, flush=True)
    return rows


def measure(model: str, work: Path, names: Sequence[str]) -> list[Row]:
    async def run() -> list[Row]:
        async with open_services(Options(model=model, resume=True), [], Silent(), os.environ) as services:
            return [
                row for name in names for row in await _measure_skill(services, SKILLS / name, work / name)
            ]

    return anyio.run(run)


if __name__ == "__main__":
    spec, *chosen = sys.argv[1:] or ["local"]
    home = Path("runs", "planted", spec.replace("/", "--").replace(":", "-"))
    found = measure(spec, home, chosen or sorted(path.name for path in SKILLS.iterdir()))
    for label, faulty in (("faults caught", True), ("false alarms", False)):
        some = [row for row in found if row["faulty"] is faulty]
        ours, plain_ones = (sum(row[key] for row in some) for key in ("alarm", "plain"))
        print(f"{spec}: {label}: {ours} of {len(some)}; plain method: {plain_ones} of {len(some)}")
