"""`evals/evals.json` of skill-creator and agentskills.io, and the one-case files in `evaluations/`."""

from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Any

from agent_audit.errors import AuditError
from agent_audit.formats import source
from agent_audit.formats.case_files import find_case_files, split_inline_files
from agent_audit.formats.skill_creator.assertions import forbid, read_assertion
from agent_audit.formats.source import Source
from agent_audit.formats.stray_keys import (
    ASSERTION_KEYS,
    CHECK_KEYS,
    EXPECTED_KEYS,
    LITERAL_KEYS,
    OR_A_NOTE,
    PROMPT_KEYS,
    find_stray_checks,
    is_note,
    name_stray_key,
    says_what_is_right,
)
from agent_audit.records.not_run import NOT_A_TRIGGER_TEST, NotRun
from agent_audit.records.skill import Skill
from agent_audit.records.suite import Assertion, Case, CaseId
from agent_audit.text.data import load_json, load_json_or_yaml

_LIST_KEYS = ("evals", "evaluations", "cases", "tests", "test_cases", "scenarios", "output_evals")
_LABEL_KEYS = (
    "id",
    "name",
    "eval_name",
    "title",
    "description",
    "category",
    "tags",
    "notes",
    "labels",
    "metadata",
    "expected_skill",
    "expected_skills",
    "should_trigger",
    "expect_activation",
)
_FILE_KEYS = ("files", "input_files", "attachments")
# A trial without these would answer a different question from the one the author asked.
_CHANGES_THE_TRIAL = (
    "system",
    "system_prompt",
    "history",
    "messages",
    "conversation",
    "setup",
    "setup_script",
    "fixture",
)
_OWNER_KEYS = ("skill", "skill_name", "skills")
# Among the tests of several skills, these tell whose a case is too.
_USER_KEYS = ("expected_skill", "expected_skills", "skill_invoked")
_KNOWN = {
    *PROMPT_KEYS,
    *EXPECTED_KEYS,
    *CHECK_KEYS,
    *_LABEL_KEYS,
    *_OWNER_KEYS,
    *_FILE_KEYS,
    *_CHANGES_THE_TRIAL,
    "context",
    "turns",
}


def read_evals_file(path: Path, skill: Skill, *, only_named: bool = False) -> Source:
    """The cases in one file. With `only_named`, just those that the file says are this skill's."""
    return read_evals(load_json_or_yaml(path), path, skill, only_named=only_named)


def read_evals(document: Any, path: Path, skill: Skill, *, only_named: bool = False) -> Source:
    notes: list[str] = []
    found = _read_document(document, path, skill, notes, only_named=only_named)
    return source.gather(source.label_of(path, skill), found, notes)


def read_evaluations(paths: Sequence[Path], skill: Skill) -> Source:
    """The cases in the files of one folder, each named after its file."""
    notes: list[str] = []
    found = source.read_each(paths, lambda path: _read_document(load_json(path), path, skill, notes), skill)
    source.check_case_count(len(found), paths[0].parent)
    return source.gather(source.label_of(paths[0].parent / "*.json", skill), found, notes)


def list_items(document: Any, list_keys: Sequence[str] = _LIST_KEYS) -> list[Any] | None:
    """The entries of a bare list, or of the list that a wrapper holds."""
    if isinstance(document, dict):
        return next((document[key] for key in list_keys if isinstance(document.get(key), list)), None)
    return document if isinstance(document, list) else None


def _read_document(
    document: Any, path: Path, skill: Skill, notes: list[str], *, only_named: bool = False
) -> list[Case | NotRun]:
    """A case that cannot be read does not stop the others. If there are no others, it is bad input."""
    items = list_items(document)
    is_single = items is None and isinstance(document, dict) and any(key in document for key in PROMPT_KEYS)
    if is_single:
        items = [document]
    if items is None:
        found = (
            f"the keys {', '.join(list(document)[:6]) or '(none)'}"
            if isinstance(document, dict)
            else "no list"
        )
        raise AuditError(
            f'{path}: unknown shape for a file of tests (it has {found}). Write {{"evals": [...]}}, '
            'where each case has a "prompt".'
        )
    source.check_case_count(len(items), path)
    if not items:
        notes.append("it holds no cases.")
    keys = (*_OWNER_KEYS, *_USER_KEYS) if only_named else _OWNER_KEYS
    named = [names_skill(item, skill, keys) for item in items]
    owner = names_skill(document, skill)
    file_is_ours = owner or not only_named
    is_shared = only_named or any(named)
    cases: list[Case | AuditError] = []
    for number, (item, is_ours) in enumerate(zip(items, named, strict=True), 1):
        if not isinstance(item, dict) and file_is_ours:
            cases.append(
                AuditError(f'{path}: case {number} is not an object. Write it as {{"prompt": "..."}}.')
            )
        elif is_ours is False and is_shared:
            notes += [] if only_named else ["cases that name another skill are left out."]
        elif not (is_ours or file_is_ours):
            notes += (
                [] if owner is False else ['cases with no "skill" are left out, as they may be another\'s.']
            )
        elif "should_trigger" in item and not says_what_is_right(item):
            notes.append("its trigger queries are not cases; `agent-audit triggers` runs them.")
        else:
            cases.append(_read_case(item, path.stem if is_single else number, path, skill, notes))
    errors = [one for one in cases if isinstance(one, AuditError)]
    if errors and len(errors) == len(cases):
        raise errors[0]
    label = source.label_of(path, skill)
    unread = [NotRun(kind="unreadable", what=label, reason=source.describe_error(e, path)) for e in errors]
    if isinstance(document, dict) and not is_single and (cases or file_is_ours):
        unread += _find_unread_keys(document, items, label)
    return [*(one for one in cases if isinstance(one, Case)), *unread]


def _find_unread_keys(document: dict[str, Any], items: list[Any], label: str) -> Iterator[NotRun]:
    """Beside the list of cases, a file may have another list, or checks and settings for every case."""
    read = [key for key, value in document.items() if value is items]
    for key in (*find_stray_checks(document, read), *filter(document.get, _CHANGES_THE_TRIAL)):
        yield name_stray_key(label, key, document[key], read[0])


def skill_names(skill: Skill) -> tuple[str, str]:
    """In lower case."""
    return skill.name.lower(), (skill.root.name if skill.kind == "skill" else skill.path.stem).lower()


def names_skill(item: Any, skill: Skill, keys: Sequence[str] = _OWNER_KEYS) -> bool | None:
    """Whether the entry or its checks name this skill or another, perhaps as PLUGIN:NAME. None if neither."""
    parts = [item, item.get("checks")] if isinstance(item, dict) else []
    for given in (part[key] for part in parts if isinstance(part, dict) for key in keys if part.get(key)):
        return any(_last_name(str(name)) in skill_names(skill) for name in source.as_list(given))
    return None


def _last_name(name: str) -> str:
    return name.strip().lower().removesuffix("/skill.md").rstrip("/").rpartition("/")[2].rpartition(":")[2]


def _read_case(
    item: dict[str, Any], fallback: CaseId, path: Path, skill: Skill, notes: list[str]
) -> Case | AuditError:
    given = item.get("id")
    if isinstance(given, float) and given.is_integer():
        given = int(given)
    case_id = given if type(given) is int else fallback if given in (None, "") else str(given)
    prompt = next((item[key] for key in PROMPT_KEYS if item.get(key)), None)
    if not isinstance(prompt, str) or not prompt.strip():
        return AuditError(
            f'{path}: case {case_id} has no "prompt" text. Add the message that a user would send.'
        )
    if isinstance(context := item.get("context"), str) and context.strip():
        prompt = f"Context: {context.strip()}\n\n{prompt}"
    expected = [line for key in EXPECTED_KEYS for line in source.as_list(item.get(key))]
    assertions = _read_assertions(item, expected, notes)
    turns = item.get("turns") or []
    files: tuple[str, ...] = ()
    inputs: dict[str, str] = {}
    try:
        listed, inputs = split_inline_files(
            [one for key in _FILE_KEYS for one in source.as_list(item.get(key) or None)]
        )
        files = find_case_files(listed, path, skill)
    except source.UnsupportedError as error:
        assertions = source.block(assertions, str(error))
    if not isinstance(turns, list) or not all(isinstance(turn, str) for turn in turns):
        turns, assertions = [], source.block(assertions, 'its "turns" are not strings. List the follow-ups.')
    if key := next((key for key in _CHANGES_THE_TRIAL if item.get(key)), None):
        assertions = source.block(
            assertions, f'its "{key}" cannot be given to a trial. Put it in the prompt.'
        )
    is_unwanted = any(item.get(key) is False for key in ("should_trigger", "expect_activation"))
    if is_unwanted or item.get("expected_skill", "") is None:
        assertions = source.block(assertions, NOT_A_TRIGGER_TEST)
    return Case(
        id=case_id,
        prompt=prompt,
        expected_output=_as_prose(expected) or "",
        assertions=assertions,
        files=files,
        inputs=inputs,
        turns=tuple(turns),
    )


def _read_assertions(item: dict[str, Any], expected: list[Any], notes: list[str]) -> tuple[Assertion, ...]:
    assertions: list[Assertion] = []
    stray = set(find_stray_checks(item, _KNOWN))
    for key, value in item.items():
        if value in (None, "", [], {}):
            continue
        entries = source.as_list(value)
        if key in ASSERTION_KEYS:
            assertions += [each for entry in entries for each in read_assertion(entry)]
        elif key in LITERAL_KEYS:
            assertions += read_assertion({"type": LITERAL_KEYS[key], "value": entries})
        elif key == "must_not":
            assertions += [each for entry in entries for each in _read_forbidden(entry)]
        # Whatever its name or language, a list or an object that nothing reads may be the case's checks.
        elif key in stray or (key not in _KNOWN and isinstance(value, list | dict) and not is_note(key)):
            reason = f'that key is unknown. Move what it checks to "assertions", {OR_A_NOTE}'
            assertions.append(source.build_unsupported(key, reason))
        elif key not in _KNOWN:
            notes.append(f'the key "{key}" is not used.')
    prose = _as_prose(expected)
    if prose is None:
        assertions.append(source.build_unsupported("expected_output", "it is not text. Write a sentence."))
    elif prose and all(each.unsupported for each in assertions):
        assertions.append(Assertion(text=f"The reply meets this expectation: {prose}"))
    if not assertions:
        reason = 'the case says nothing of what is right. Add "assertions" or "expected_output".'
        assertions.append(source.build_unsupported("The reply is right", reason))
    return tuple({(each.text, each.fingerprint): each for each in assertions}.values())


def _read_forbidden(entry: Any) -> list[Assertion]:
    if isinstance(entry, str) and entry.strip():
        return [forbid(entry.strip())]
    if isinstance(entry, dict) and entry.get("type") in (None, "regex", "contains", "content"):
        is_pattern = entry.get("type") == "regex"
        return read_assertion(entry | {"type": "not_regex" if is_pattern else "must_not"})
    return [source.build_unsupported(f"must_not: {entry}", "its shape is unknown. Write it as a sentence.")]


def _as_prose(lines: list[Any]) -> str | None:
    is_text = all(isinstance(line, str | int | float) for line in lines)
    return "\n".join(dict.fromkeys(map(str, lines))).strip() if is_text else None
