"""Give an agent's sandbox the suite's packages, and say what else it lacks, before any of it is paid for."""

import re
from collections.abc import Sequence

from agent_audit.audit.context import Context
from agent_audit.audit.load import LoadedSkill, list_private
from agent_audit.records.call import Profile, Provisions
from agent_audit.records.remarks import Remarks, stop
from agent_audit.records.suite import Case, Suite
from agent_audit.records.trial import Trial
from agent_audit.sandbox.packages import InstallError, install_packages, locate_packages
from agent_audit.sandbox.supplies import find_missing_modules, find_missing_programs
from agent_audit.skill.programs import Use, find_uses, name_program
from agent_audit.text.phrases import shorten

_NOT_FOUND = re.compile(r"(?i)not found|no such file|ENOENT|not installed")


async def supply_sandbox(context: Context, said: Remarks) -> Remarks:
    """The remarks stop the audit if the packages cannot be had. What has been `said` is not printed again."""
    remarks = await _supply_packages(context)
    if remarks.stops:
        return remarks
    shortages = await list_shortages(context.loaded, context.grader.target)
    for sentence in shortages:
        if sentence not in said.notes:
            context.progress.say(sentence)
    return Remarks(notes=tuple(shortages))


async def _supply_packages(context: Context) -> Remarks:
    packages, progress = context.provisions.packages, context.progress
    if not packages or locate_packages(packages).exists():
        return Remarks()
    names = ", ".join(packages)
    question = f"Install {names} from the package index? They will run only in the sandbox."
    if not (context.options.install or progress.confirm(question)):
        return stop(
            f"The suite needs Python packages that are not installed: {names}. "
            "Check the list, then run `agent-audit run PATH --install`."
        )
    progress.show("Installing packages")
    try:
        await install_packages(packages)
    except InstallError as error:
        return stop(
            f'The packages could not be installed: {error}. Check "packages" in {context.loaded.paths.suite}.'
        )
    progress.say(f"Installed {names}")
    return Remarks()


async def list_shortages(loaded: LoadedSkill, target: Profile) -> list[str]:
    """What the skill needs and the target's sandbox lacks, in sentences."""
    if not target.sandboxed:
        return []
    suite, (programs, modules) = loaded.suite, find_uses(loaded.skill)
    cases = loaded.cases or [Case(id=0)]
    needed = dict.fromkeys(name for case in cases for name in _list_needed(suite, case, programs))
    faked = {name for case in cases for name in (*suite.commands, *case.commands)}
    groups = {
        "The skill needs {}, which the sandbox lacks. The cases that need it are not run.": list(needed),
        "The skill may need {}, which the sandbox lacks. A case that turns out to need it is not run.": [
            name for name in programs if name not in needed and name not in faked
        ],
    }
    sentences = [
        sentence.format(_list_with_places(missing, programs))
        for sentence, names in groups.items()
        if (missing := find_missing_programs(names, suite.packages))
    ]
    if suite.packages and not locate_packages(suite.packages).exists():
        sentences.append(f"The suite's packages are not installed yet: {', '.join(suite.packages)}.")
    elif modules:
        provisions = Provisions(packages=suite.packages, hidden=tuple(list_private([loaded])))
        if missing := await find_missing_modules(list(modules), provisions):
            listed = _list_with_places(missing, modules)
            sentences.append(
                f"The skill's scripts import {listed}, which the sandbox lacks. The suite's `packages` can supply them."
            )
    return sentences


def find_missing_need(context: Context, case: Case) -> str | None:
    """Why the case is not worth a trial, if it is not."""
    suite = context.loaded.suite
    missing = find_missing_programs(_list_needed(suite, case, context.programs), suite.packages)
    if not missing:
        return None
    return (
        f"not testable here: it needs {', '.join(map(name_program, missing))}, which the sandbox lacks. "
        'Install it under /usr, or correct the case\'s "programs".'
    )


def find_missed_program(context: Context, case: Case, trials: Sequence[Trial], *, failed: bool) -> str | None:
    """Say so, if every trial asked in vain for a program that the skill uses.

    If nothing `failed`, only a script's programs count: a script may report that one is missing and still
    exit with 0. A person who has listed the case's programs is taken at their word.
    """
    suite, uses, main = context.loaded.suite, context.programs, context.loaded.skill.main.path
    if failed:
        known = [*uses, *(suite.programs or ())]
    elif case.programs is None or case.generated:
        known = [name for name, use in uses.items() if use.file != main]
    else:
        return None
    complaints = [
        "\n".join(
            line
            for call in trial.answer.tool_calls
            for line in call.result.split("\n")
            if _NOT_FOUND.search(line)
        )
        for trial in trials
    ]
    for name in find_missing_programs(known, suite.packages):
        if complaints and all(
            re.search(rf"(?<![\w/.-]){re.escape(name)}(?![\w/-])", text) for text in complaints
        ):
            return f"the agent needed {name_program(name)}, which the sandbox lacks. Install it under /usr."
    return None


def _list_needed(suite: Suite, case: Case, programs: dict[str, Use]) -> list[str]:
    named = case.programs if case.programs is not None else suite.programs
    if named is None:
        named = tuple(name for name, use in programs.items() if use.required)
    return [name for name in named if name not in case.commands | suite.commands]


def _list_with_places(names: Sequence[str], uses: dict[str, Use]) -> str:
    places = (f" at {uses[name].file}:{uses[name].line}" if name in uses else "" for name in names)
    return shorten(
        ", ".join(name_program(name) + place for name, place in zip(names, places, strict=True)), 500
    )
