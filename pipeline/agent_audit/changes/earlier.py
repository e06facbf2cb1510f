"""Find the version of a skill that its edits are measured from, and which of them a person has accepted."""

from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path

from agent_audit.changes.base import Base, read_base
from agent_audit.changes.find import Difference, Edit, find_changes
from agent_audit.errors import AuditError
from agent_audit.files import write_json
from agent_audit.records.edit import Version
from agent_audit.records.last_results import LastResults
from agent_audit.records.record import digest
from agent_audit.records.skill import Skill
from agent_audit.skill.git_changes import list_messages
from agent_audit.skill.git_commits import find_commit, find_last_change
from agent_audit.skill.versions import restore, to_version
from agent_audit.store.migrations import complete_version, was_accepted_as_it_is
from agent_audit.store.paths import SkillPaths
from agent_audit.store.runs import decode_record, peek_record
from agent_audit.text.data import load_json
from agent_audit.text.read import read_bytes

_REMEDY = "Restore it from version control, or delete it and accept the skill again."


def find_base(skill: Skill, paths: SkillPaths, since: str) -> Base | None:
    """The skill where this branch left `since`. None means that the branch adds the skill."""
    return read_base(find_commit(skill.path, since, "--since", is_base=True), skill, paths)


def read_intent(skill: Skill, since: str) -> str:
    """The messages of the commits that have touched the skill since this branch left `since`, oldest first."""
    messages = list_messages(find_commit(skill.path, since, "--since", is_base=True), skill)
    return "\n\n".join(dict.fromkeys(filter(None, messages)))


def find_edits(
    skill: Skill, paths: SkillPaths, base: Base | None, accepted: LastResults | None, tests: Sequence[Path]
) -> Difference | None:
    """The edits since `base`; else since the last accept or the first audit; else since `tests` were last committed.

    None means that no earlier version is known.
    """
    audited, is_accepted = _read_audited(paths), accepted is not None
    if base is not None:
        changes = find_changes(base.label, base.skill, skill)
        if changes.edits and audited and is_accepted and not _list_altered(audited):
            return replace(changes, accepted=_list_accepted(changes, base, audited))
        return changes
    if audited and (altered := _list_altered(audited)):
        raise AuditError(
            f"{paths.readable(paths.audited)}: its copy of {altered[0]} was changed after it was saved, "
            f"as by a search and replace. {_REMEDY}"
        )
    if version := audited or (None if is_accepted else peek_record(paths.first_audited, Version)):
        label = "the last accept" if is_accepted else "the first audit"
        return find_changes(label, _restore(version, skill), skill)
    if accepted is not None:
        is_unedited = was_accepted_as_it_is(load_json(paths.readable(paths.accepted)), skill)
        return find_changes("the last accept", skill, skill) if is_unedited else None
    commit = find_last_change(*tests)
    if committed := commit and read_base(commit, skill, paths):
        return find_changes(f"its tests were committed ({committed.label})", committed.skill, skill)
    return None


def list_edits_before(base: Base) -> list[Edit]:
    """Those that were merged before the branch began, and that the suite has not yet followed."""
    edits = find_changes("", _restore(base.audited, base.skill), base.skill).edits if base.audited else ()
    return [edit for edit in edits if not edit.trivial]


def _list_accepted(changes: Difference, base: Base, audited: Version) -> set[str]:
    """The keys of the edits that a person accepted on this branch, and that have not been touched since."""

    def list_keys(version: Skill) -> set[str]:
        same = version is changes.new
        return {edit.key for edit in (changes if same else find_changes("", base.skill, version)).edits}

    accepted = _restore(audited, changes.new)
    keys = list_keys(accepted)
    if base.audited and audited.accepted_against != base.skill.digest:
        # The base may have moved on since its own last accept. Going back to that version is nobody's decision.
        keys -= list_keys(_restore(base.audited, changes.new))
    later = find_changes("", accepted, changes.new).edits
    touched = {
        edit.new for edit in later if edit.new and edit.part in ("prose", "title") and not edit.trivial
    }
    return {edit.key for edit in changes.edits if edit.key in keys and edit.new not in touched}


def _list_altered(version: Version) -> list[str]:
    """A text that held a secret may have been masked since."""
    texts = {path: text for path, text in version.texts.items() if path not in version.secret}
    return [path for path, mark in version.digests.items() if path in texts and digest(texts[path]) != mark]


def _restore(version: Version, skill: Skill) -> Skill:
    is_same = version.model_copy(update={"digests": {}}) == to_version(skill)
    return skill if is_same else restore(complete_version(version, skill), skill)


def _read_audited(paths: SkillPaths) -> Version | None:
    path = paths.readable(paths.audited)
    return decode_record(read_bytes(path), Version, path, _REMEDY) if path.exists() else None


def save_version(skill: Skill, paths: SkillPaths, *, with_suite: bool, base: Base | None = None) -> None:
    """A version `with_suite` is committed with it, so that a fresh clone knows it. Otherwise it stays with the runs.

    Give `base` if a person has accepted the edits since it.
    """
    path = paths.audited if with_suite else paths.first_audited
    saved = peek_record(path, Version)
    against = base.skill.digest if base else saved and saved.accepted_against
    digests = {name: digest(text) for name, text in skill.texts.items()}
    version = to_version(skill).model_copy(update={"digests": digests, "accepted_against": against})
    write_json(path, version.model_dump(exclude_none=True), durable=with_suite)
