"""Have the judge decide assertions on a trial, with the pictures that it made."""

from collections.abc import Sequence
from contextlib import suppress
from pathlib import PurePosixPath

from agent_audit.checks.decision import Decision
from agent_audit.errors import AuditError
from agent_audit.grading.judge import Judge, JudgeInput
from agent_audit.prompts.transcript import assistant_side, show_file, show_situation
from agent_audit.records.call import Image, Job
from agent_audit.records.trial import NOT_A_FILE, Answer, Trial
from agent_audit.trials.images import read_image

MAX_IMAGES = 6
_IMAGE_SUFFIXES = (".png", ".jpg", ".jpeg", ".gif", ".webp")


async def judge_trial(judge: Judge, statements: Sequence[str], job: Job, trial: Trial) -> list[Decision]:
    answer, (given, work) = trial.answer, show_trial(judge, job, trial)
    decisions = await judge.decide(statements, given, work)
    none_shown = len(given.images) == len(job.images)
    unseen = {name: "the judge was not shown this image" for name in _list_images(answer) if none_shown}
    unseen |= {name: cause for name, cause in answer.unread.items() if cause != NOT_A_FILE}
    return [_doubt(decision, answer, unseen) for decision in decisions]


def show_trial(judge: Judge, job: Job, trial: Trial) -> tuple[JudgeInput, str]:
    """What the assistant was given, and its work. A judge with vision also gets the images that it made."""
    answer, work = trial.answer, assistant_side(trial.answer)
    sees = "vision" in judge.model.profile.abilities
    images = _load_images(_list_images(answer), answer, job) if sees else {}
    if images:
        work = f"[The last images attached are files that the assistant wrote: {', '.join(images)}]\n\n{work}"
    message, own = show_situation(job), assistant_side(answer, with_user=False) if answer.messages else None
    if not answer.in_order:
        later = "\n\n".join(job.case.turns)
        message += f"\n\n[Later messages. In which turn each tool was called is not known]\n{later}"
    return JudgeInput(message, (*job.images, *images.values()), trial.repeat, own), work


def _list_images(answer: Answer) -> list[str]:
    return [name for name in answer.files if PurePosixPath(name).suffix.lower() in _IMAGE_SUFFIXES]


def _load_images(names: Sequence[str], answer: Answer, job: Job) -> dict[str, Image]:
    images: dict[str, Image] = {}
    for name in names[:MAX_IMAGES]:
        if (run := job.provisions.run_folder) and name in answer.kept:
            path = (run / answer.kept[name]).resolve()
            with suppress(AuditError):
                images |= {name: read_image(path)} if path.is_relative_to(run.resolve()) else {}
    return images


def _doubt(decision: Decision, answer: Answer, unseen: dict[str, str]) -> Decision:
    """While a file is unseen, a verdict stands only on words that the judge found somewhere else."""
    if not unseen or decision.passed is None:
        return decision
    notices = "\n".join(f"[File written: {name}]\n{show_file(answer, name)}" for name in unseen)
    if decision.quote and decision.quote not in notices:
        return decision
    name, cause = next(iter(unseen.items()))
    return Decision(None, f"it may depend on {name}, which cannot be read: {cause}")
