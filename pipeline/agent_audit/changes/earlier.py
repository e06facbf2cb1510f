"""Find the version of a skill that its edits are measured from."""

from collections.abc import Iterator
from contextlib import suppress
from dataclasses import replace

from agent_audit.changes.find import Difference, find_changes
from agent_audit.errors import AuditError
from agent_audit.files import write_json
from agent_audit.records.edit import Version
from agent_audit.records.last_results import LastResults
from agent_audit.records.record import Record
from agent_audit.records.skill import Skill
from agent_audit.results.regressions import digest_lines
from agent_audit.skill.versions import restore, to_version
from agent_audit.store.paths import RUN_FILE, SkillPaths
from agent_audit.store.runs import decode_record, list_finished, peek_record
from agent_audit.text.read import read_bytes


class _Audited(Record):
    """The part of a saved run that holds the skill."""

    skill: Version


def find_edits(
    skill: Skill, paths: SkillPaths, accepted: LastResults | None, since: str | None
) -> Difference | None:
    """The edits since the version at `since`; else the one last accepted; else the one first audited.

    None means that no earlier version is known.
    """
    own = _find_own_edits(skill, paths, accepted)
    if since is None:
        return own
    from agent_audit.skill.git_history import find_commit, read_file_at, read_skill_at

    commit = find_commit(skill.path, since, "--since")
    if read_file_at(commit, skill.path) is None:
        # The branch adds the skill, so its own history is all that it has.
        return own
    then = restore(to_version(read_skill_at(commit, skill)), skill)
    taken = find_changes(since, then, own.old).edits if own and accepted else ()
    return replace(find_changes(since, then, skill), accepted={edit.key for edit in taken})


def _find_own_edits(skill: Skill, paths: SkillPaths, accepted: LastResults | None) -> Difference | None:
    for version in _list_versions(skill, paths, accepted):
        if accepted is None or accepted.lines == digest_lines(version.texts):
            label = "the first audit" if accepted is None else "the last accept"
            return find_changes(
                label, skill if version == to_version(skill) else restore(version, skill), skill
            )
    return None


def _list_versions(skill: Skill, paths: SkillPaths, accepted: LastResults | None) -> Iterator[Version]:
    """The likeliest first. The later ones serve suites that were saved without their version."""
    if (path := paths.readable(paths.audited)).exists():
        remedy = "Restore it from version control, or delete it and accept the skill again."
        yield decode_record(read_bytes(path), Version, path, remedy)
    if accepted is not None:
        yield to_version(skill)
    if first := peek_record(paths.first_audited, Version):
        yield first
    for folder in reversed(list_finished(paths.runs)):
        if run := peek_record(folder / RUN_FILE, _Audited):
            yield run.skill
    if accepted is not None:
        from agent_audit.skill.git_history import find_last_change, read_skill_at

        with suppress(AuditError):
            yield to_version(read_skill_at(find_last_change(paths.readable(paths.accepted)), skill))


def save_version(skill: Skill, paths: SkillPaths, *, with_suite: bool) -> None:
    """A version `with_suite` is committed with it, so that a fresh clone knows it. Otherwise it stays with the runs."""
    write_json(
        paths.audited if with_suite else paths.first_audited,
        to_version(skill).model_dump(),
        durable=with_suite,
    )
