"""A search's folder, `fix-N` or `trim-N` beside the runs, and the answers that let it resume."""

from collections.abc import Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from pathlib import Path
from typing import TypeVar

from pydantic import ValidationError

from agent_audit.errors import AuditError
from agent_audit.files import lock_for, write_atomically, writing
from agent_audit.models.structured import Question, Shape, StructuredModel
from agent_audit.prompts.render import render
from agent_audit.records.patch import PatchKind, PatchPlan, SavedPatch
from agent_audit.records.record import Record, digest
from agent_audit.store.paths import PLAN_FILE
from agent_audit.store.runs import list_numbered, make_numbered, peek_record

SAVED_FILE, PATCH_FILE = "patch.json", "skill.patch"
Kept = TypeVar("Kept", bound=Record)


def name_command(kind: PatchKind) -> str:
    return "trim" if kind == "trim" else "fix"


def list_searches(runs: Path, kind: PatchKind) -> Iterator[tuple[Path, PatchPlan]]:
    """Newest first."""
    for folder in list_numbered(runs, name_command(kind)):
        if (plan := peek_record(folder / PLAN_FILE, PatchPlan)) and plan.kind == kind:
            yield folder, plan


def find_saved(runs: Path, kind: PatchKind) -> tuple[Path, SavedPatch] | None:
    """The newest search that came to its end."""
    found = (
        (folder, peek_record(folder / SAVED_FILE, SavedPatch)) for folder, _ in list_searches(runs, kind)
    )
    return next(((folder, saved) for folder, saved in found if saved), None)


@contextmanager
def open_folder(runs: Path, plan: PatchPlan, *, resume: bool) -> Iterator[Path]:
    from filelock import Timeout

    folder = next((one for one, was in list_searches(runs, plan.kind) if resume and was == plan), None)
    with writing(runs):
        runs.mkdir(parents=True, exist_ok=True)
        folder = folder or make_numbered(runs, name_command(plan.kind))
    try:
        lock = lock_for(folder).acquire(blocking=False)
    except Timeout:
        raise AuditError(f"{folder} is in use by another command. Wait for it to end.") from None
    with lock:
        write_atomically(folder / ".gitignore", "*\n")
        write_atomically(folder / PLAN_FILE, plan.model_dump_json(indent=2) + "\n")
        yield folder


class Answers:
    """Paid answers other than trials, each saved as it arrives."""

    def __init__(self, folder: Path) -> None:
        self._folder = folder / "answers"

    def get(self, key: str, kind: type[Kept]) -> Kept | None:
        with suppress(OSError, ValidationError):
            return kind.model_validate_json((self._folder / f"{key}.json").read_bytes())
        return None

    def put(self, key: str, answer: Record) -> None:
        write_atomically(self._folder / f"{key}.json", answer.model_dump_json())


@dataclass(frozen=True, kw_only=True)
class RememberingModel(StructuredModel):
    """A resumed search must get the same edits and cases again, or its saved trials would be of no use."""

    answers: Answers

    async def ask(self, question: Question[Shape]) -> Shape:
        key = digest(self.profile.model, question.system, render(question.prompt, **question.facts))
        if (answer := self.answers.get(key, question.shape)) is None:
            answer = await super().ask(question)
            self.answers.put(key, answer)
        return answer
