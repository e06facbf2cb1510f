"""Edits that no message can try: those of scripts, assets and the frontmatter, and new lint errors."""

from collections import Counter
from collections.abc import Iterator, Sequence
from pathlib import PurePosixPath

from agent_audit.changes.find import Difference, Edit
from agent_audit.changes.plan import LOADING_KEYS
from agent_audit.changes.subject import Subject
from agent_audit.lint.catalogue import REFUSED_ELSEWHERE
from agent_audit.lint.rules import lint_skill
from agent_audit.records.call import Profile
from agent_audit.records.change import Change
from agent_audit.records.result import SKILL, CaseResult
from agent_audit.records.skill import Finding, Skill
from agent_audit.skill.statements import prose_files
from agent_audit.text.phrases import count_of, name_cases

# The keys of the frontmatter that say how a skill is run.
_RUNNING_KEYS = frozenset(
    """agent allowed-tools allowedTools arguments background context disallowed-tools disallowedTools effort hooks
    isolation maxTurns mcpServers memory model permissionMode shell skills tools user-invocable""".split()  # noqa: SIM905
)
# A reply can quote these. Any other file that is not prose has to be run or opened.
_DATA_SUFFIXES = (".json", ".yaml", ".yml", ".toml", ".csv", ".tsv", ".xml", ".html", ".css", ".j2")


def changes_loading(edit: Edit) -> bool:
    return edit.header_key in LOADING_KEYS


def changes_running(edit: Edit) -> bool:
    return edit.header_key in _RUNNING_KEYS


def needs_running(edit: Edit, difference: Difference) -> bool:
    """True for an edit of a script or an asset that the old version had."""
    if edit.part != "file" or edit.old is None or edit.file in prose_files(difference.new):
        return False
    return edit.kind == "moved" or PurePosixPath(edit.file).suffix.lower() not in _DATA_SUFFIXES


def may_be_wording(edit: Edit, difference: Difference) -> bool:
    """A comment in a script may be. A new name, mode or binary is not, whatever the writer says."""
    is_of_text = edit.kind == "changed" and edit.old and edit.new and edit.old.words != edit.new.words
    return not (changes_loading(edit) or changes_running(edit)) and bool(
        is_of_text or not needs_running(edit, difference)
    )


def weigh_file(
    subject: Subject, file: str, skill: Skill, target: Profile, stored: Sequence[CaseResult]
) -> Change:
    """What the stored cases show of an edited script or asset, or of a script that uses it."""
    if "tools" not in target.abilities:
        return subject.end("not-tried", f"Only an agent can run or open {file}.", try_with="agent")
    path = PurePosixPath(file)
    users = (
        name for name, text in skill.texts.items() if path.stem in text and name not in prose_files(skill)
    )
    names = [path.name, *(PurePosixPath(name).name for name in users)]
    worked, crashed = [], []
    for result in stored:
        for trial in (trial for trial in result.trials if trial.arm == SKILL):
            calls = [
                call for call in trial.answer.tool_calls if any(name in str(call.input) for name in names)
            ]
            if any(call.failed for call in calls):
                crashed.append(result.case.id)
            elif calls and result.verdict == "passed" and any(call.name != "Read" for call in calls):
                worked.append(result.case.id)
    if len(crashed) > len(worked):
        reason = f"Calls that use {file} ended in errors in {name_cases(list(dict.fromkeys(crashed)))}."
        return subject.end("undecided", reason, blocking=True)
    if worked:
        used = name_cases(list(dict.fromkeys(worked)))
        return subject.end("no-difference", f"{file} was used in {used}, with no failure.")
    return subject.end("not-tried", f"No passing case used {file}. Add one that does.")


def find_lint_errors(earlier: Skill, skill: Skill) -> Iterator[Change]:
    """One finding for each kind of error that the earlier version had fewer of.

    A warning counts too if it stops some agent from loading the skill, since that agent's users then lose all of it.
    """
    errors = _list_errors(skill)
    known = _list_errors(earlier) if errors else []
    added = Counter(map(_identify, errors)) - Counter(map(_identify, known))
    for rule, more in Counter(rule for rule, _ in added.elements()).items():
        own = [one for one in errors if one.rule == rule]
        first = next((one for one in own if all(one.message != old.message for old in known)), own[-1])
        yield Change(
            id=rule,
            title=f"Some agents can no longer load the skill: {rule}"
            if rule in REFUSED_ELSEWHERE
            else f"Adds {count_of(more, 'lint error')}: {rule}",
            kind="altered",
            finding="lint",
            reason=first.message,
            blocking=True,
            file=first.file,
            line=first.line,
        )


def _identify(error: Finding) -> tuple[str, str]:
    """Mending one dead link does not make up for another. Other messages change with figures such as a length."""
    return error.rule, error.message * (error.rule == "link-missing")


def _list_errors(skill: Skill) -> list[Finding]:
    return [one for one in lint_skill(skill) if one.severity == "error" or one.rule in REFUSED_ELSEWHERE]
