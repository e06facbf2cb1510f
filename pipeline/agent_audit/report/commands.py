"""Spell the commands that a report advises, so that they run as printed from the current folder.

Our sentences hold them in backticks, with the word PATH for the skill: `agent-audit run PATH --cover all`.
"""

import re
import shlex
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path

from agent_audit.records.run import Run
from agent_audit.report.plain import near

_ADVISED = re.compile(r"`agent-audit ([a-z]+)( PATH)?((?: --[^`\n]*)?)`")
_PLACES = ("--suite", "--run-dir")
_MODELS = (
    "--model",
    "--writer",
    "--judge",
    "--runner",
    "--base-url",
    "--price",
    "--max-tokens",
    "--context",
    "--trial-budget",
    "--max-turns",
)
_TAKES = {
    "run": (*_MODELS, "--targets", "--rubric", "--since", *_PLACES),
    "fix": (*_MODELS, *_PLACES),
    "trim": (*_MODELS, *_PLACES),
    "accept": (*_MODELS, *_PLACES),
    "add": _PLACES,
    "diff": ("--run-dir",),
    "triggers": ("--model", "--runner", "--base-url", "--price"),
    "lint": (),
}
_OF_ONE_RUN = ("review", "grade", "report")
_FILES = (*_PLACES, "--targets", "--rubric")


@dataclass(frozen=True)
class Commands:
    """With no `folder`, the commands are for another machine, where this run's own files are not."""

    skill: Path
    tests: Path
    folder: Path | None
    flags: Mapping[str, Sequence[str]]
    mode: str

    @classmethod
    def of(cls, run: Run, *, portable: bool = False) -> "Commands":
        summary, skill = run.summary, _name_skill(Path(run.summary.path))
        flags = dict({"--model": (summary.model,)} if run.flags is None else run.flags)
        if portable:
            flags.pop("--run-dir", None)
        folder = None if portable else Path(summary.run_dir)
        return cls(skill, Path(run.config) if run.config else skill, folder, flags, summary.mode)

    @classmethod
    def for_skill(cls, main: Path, flags: Mapping[str, Sequence[str]], last: Run | None) -> "Commands":
        """For a command that makes no run of its own. The models are those of the `last` run."""
        models = (
            {flag: given for flag, given in cls.of(last).flags.items() if flag in _MODELS} if last else {}
        )
        return cls(_name_skill(main), _name_skill(main), None, {**models, **flags}, "flash")

    def spell(self, verb: str, *arguments: object) -> str:
        return self._spell(verb, shlex.join(map(str, arguments)))

    def complete(self, sentence: str) -> str:
        """One of our own sentences, with a path and the run's settings in each command."""

        def fill(found: re.Match[str]) -> str:
            verb, arguments = found[1], found[3].strip()
            known = verb in _TAKES or verb in _OF_ONE_RUN
            return f"`{self._spell(verb, arguments)}`" if known else found[0]

        return _ADVISED.sub(fill, sentence)

    @property
    def _foreign(self) -> tuple[str, ...]:
        suites = map(Path, self.flags.get("--suite", ()))
        return ("--suite",) * any(one.suffix != ".json" or one.name == "evals.json" for one in suites)

    def _spell(self, verb: str, arguments: str) -> str:
        if verb == "review" and self.folder is None:
            # The reader's own run has other replies, so they must see the one that they decide.
            arguments = arguments.removesuffix(" --pass")
        given, words = arguments.split(), []
        # Cases are only ever added to the skill's own suite, which another tool's tests do not stand in for.
        adds_cases = "--extend" in given or "--cover" in given
        path = self.tests if verb == "run" and not adds_cases else self.skill
        if verb in _OF_ONE_RUN:
            path, wanted = (self.folder, ()) if self.folder else (path, ("--suite",) * (verb != "report"))
        else:
            wanted = _TAKES[verb]
        if adds_cases:
            wanted = tuple(flag for flag in wanted if flag not in ("--rubric", "--targets", *self._foreign))
        if "--resume" in given and self.mode != "flash":
            words += ["--mode", self.mode]
        for flag in wanted:
            if flag in self.flags and flag not in given:
                values = self.flags[flag]
                words += [
                    flag,
                    *(
                        (spell_path(Path(one)) for one in values)
                        if flag in _FILES
                        else map(shlex.quote, values)
                    ),
                ]
        return " ".join(filter(None, ["agent-audit", verb, spell_path(path), arguments, *words]))


def _name_skill(main: Path) -> Path:
    return main.parent if main.name.lower() == "skill.md" else main


def spell_path(path: Path) -> str:
    """As one word of a command. A name that starts with a dash would be read as a flag."""
    short = near(path)
    return shlex.quote(f"./{short}" if short.startswith("-") else short)


def relocate(run: Run, folder: Path) -> Run:
    """The run as it lies now. It may have been moved or copied since, with its skill."""
    summary = run.summary
    if Path(summary.run_dir).resolve() == folder.resolve():
        return run
    places = {"run_dir": str(folder)}
    if folder.parent.name == "run" and (main := folder.parent.parent / run.skill.main).exists():
        places["path"] = str(main)
    return run.model_copy(update={"summary": summary.model_copy(update=places)})
