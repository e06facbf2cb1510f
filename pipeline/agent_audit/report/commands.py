"""Spell the commands that a report advises, so that they run as printed from the current folder.

A finding's commands are data: `Step`. A note is one of our own sentences, and may hold a command with fixed flags
and the word PATH for the skill: `agent-audit run PATH --cover all`.
"""

import re
import shlex
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import get_args

from agent_audit.records.advice import Step
from agent_audit.records.options import Runner
from agent_audit.records.run import Run
from agent_audit.report.plain import near, printable

_BLANK = re.compile(r"`agent-audit ([a-z]+) PATH((?: [\w:-]+)*)`")
_PLACES = ("--suite", "--run-dir")
_MODELS = (
    *("--model", "--writer", "--judge", "--runner", "--base-url", "--price"),
    *("--max-tokens", "--context", "--trial-budget", "--max-turns"),
)
_TAKES = {
    "run": (*_MODELS, "--targets", "--rubric", "--since", "--intent", *_PLACES),
    "fix": (*_MODELS, *_PLACES),
    "trim": (*_MODELS, *_PLACES),
    "accept": (*_MODELS, "--since", *_PLACES),
    "add": _PLACES,
    "diff": ("--run-dir",),
    "triggers": ("--model", "--runner", "--base-url", "--price"),
}
_OF_ONE_RUN = ("review", "grade", "report")
_OF_ONE_MODEL = ("fix", "trim", "accept", "triggers")
_FILES = (*_PLACES, "--targets", "--rubric")

Flags = Mapping[str, Sequence[str]]


@dataclass(frozen=True)
class Commands:
    """With no `folder`, the commands are for another machine, where this run's own files are not.

    For one target of a comparison, `target` holds the flags that name it alone. It is empty if no flags can.
    With `absolute`, the commands run from any folder.
    """

    skill: Path
    tests: Path
    folder: Path | None
    flags: Flags
    mode: str
    target: Flags | None = None
    absolute: bool = False

    @classmethod
    def of(cls, run: Run, *, portable: bool = False) -> "Commands":
        summary, skill = run.summary, _name_skill(Path(run.summary.path))
        flags = dict({"--model": (summary.model,)} if run.flags is None else run.flags)
        target = _name_target(run) if "--targets" in flags else None
        if portable:
            for given in (flags, target or {}):
                given.pop("--run-dir", None)
        folder = None if portable else Path(summary.run_dir)
        return cls(skill, Path(run.config) if run.config else skill, folder, flags, summary.mode, target)

    @classmethod
    def for_skill(cls, main: Path, flags: Flags, last: Run | None) -> "Commands":
        """For a command that makes no run of its own. The models are those of the `last` run."""
        models = (
            {flag: given for flag, given in cls.of(last).flags.items() if flag in _MODELS} if last else {}
        )
        return cls(_name_skill(main), _name_skill(main), None, {**models, **flags}, "flash")

    def anywhere(self) -> "Commands":
        return replace(self, absolute=True)

    def fill(self, steps: Iterable[Step]) -> tuple[Step, ...]:
        """Each step with its whole command. One that calls a model is left out if the target is no model."""
        return tuple(
            one.model_copy(
                update={
                    "text": self.complete(one.text),
                    "command": one.verb and self.spell(one.verb, *one.arguments),
                }
            )
            for one in steps
            if self.target != {} or one.verb not in _OF_ONE_MODEL
        )

    def complete(self, sentence: str) -> str:
        """One of our own sentences, with a path and the run's settings in each command."""
        return _BLANK.sub(lambda found: f"`{self.spell(found[1], *found[2].split())}`", sentence)

    def spell(self, verb: str, *arguments: object) -> str:
        given = list(map(str, arguments))
        if verb == "review" and self.folder is None and given[-1:] == ["--pass"]:
            # The reader's own run has other replies, so they must see the one that they decide.
            given.pop()
        # Cases are only ever added to the skill's own suite, which another tool's tests do not stand in for.
        adds_cases = "--extend" in given or "--cover" in given
        path, wanted = self.tests if verb == "run" and not adds_cases else self.skill, _TAKES.get(verb, ())
        if verb in _OF_ONE_RUN:
            path, wanted = (self.folder, ()) if self.folder else (path, ("--suite",) * (verb != "report"))
        if adds_cases:
            wanted = tuple(flag for flag in wanted if flag not in ("--rubric", "--targets", *self._foreign))
        if "--model" in given:
            wanted = tuple(flag for flag in wanted if flag not in _MODELS)
        if "--resume" in given and self.mode != "flash":
            given += ["--mode", self.mode]
        flags = {**self.flags, **(self.target or {})} if verb in _OF_ONE_MODEL else self.flags
        for flag in wanted:
            if flag in flags and flag not in given:
                given += [flag, *(self._name(Path(one)) if flag in _FILES else one for one in flags[flag])]
        return " ".join(map(quote, ["agent-audit", verb, self._name(path), *given]))

    @property
    def _foreign(self) -> tuple[str, ...]:
        suites = map(Path, self.flags.get("--suite", ()))
        return ("--suite",) * any(one.suffix != ".json" or one.name == "evals.json" for one in suites)

    def _name(self, path: Path) -> str:
        return str(path.absolute()) if self.absolute else _shorten_path(path)


def say(step: Step) -> str:
    """A step whose command is spelt, as one sentence."""
    if step.command:
        return f"{step.text}: `{step.command}`"
    return step.text + "." * (not step.text.endswith("."))


def quote(word: str) -> str:
    """One word of a command. What a report could not show as it is gets the escapes that bash and zsh read."""
    if word.isprintable() and printable(word) == word:
        return shlex.quote(word)
    plain = (char if char.isalnum() or char in " ./-_" else _escape(char) for char in word)
    return f"$'{''.join(plain)}'"


def spell_path(path: Path) -> str:
    return quote(_shorten_path(path))


def relocate(run: Run, folder: Path) -> Run:
    """The run as it lies now. It may have been moved or copied since, with its skill."""
    summary = run.summary
    if Path(summary.run_dir).resolve() == folder.resolve():
        return run
    places = {"run_dir": str(folder)}
    if folder.parent.name == "run" and (main := folder.parent.parent / run.skill.main).exists():
        places["path"] = str(main)
    return run.model_copy(update={"summary": summary.model_copy(update=places)})


def _escape(char: str) -> str:
    errors = "surrogateescape" if "\udc80" <= char <= "\udcff" else "surrogatepass"
    return "".join(f"\\x{byte:02x}" for byte in char.encode(errors=errors))


def _shorten_path(path: Path) -> str:
    """A name that starts with a dash would be read as a flag."""
    short = near(path)
    return f"./{short}" if short.startswith("-") else short


def _name_skill(main: Path) -> Path:
    return main.parent if main.name.lower() == "skill.md" else main


def _name_target(run: Run) -> dict[str, tuple[str, ...]]:
    target = run.target
    model, is_model, _ = target.model.partition(" as ")
    if not is_model or target.runner not in get_args(Runner) or "#" in (target.endpoint or ""):
        return {}
    flags: dict[str, tuple[str, ...]] = {
        "--model": (model,),
        "--runner": (target.runner,),
        "--run-dir": (str(Path(run.summary.run_dir).parent),),
    }
    if target.endpoint:
        flags["--base-url"] = (target.endpoint,)
    if target.price:
        flags["--price"] = (f"{target.price.input_usd:g}", f"{target.price.output_usd:g}")
    return flags
