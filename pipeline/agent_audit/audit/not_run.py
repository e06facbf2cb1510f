"""List the tests of a skill that have no result in a run."""

from collections.abc import Iterator

from agent_audit.audit.load import LoadedSkill
from agent_audit.changes.deleted_tests import list_deleted_tests
from agent_audit.formats.stray_keys import CHECK_KEYS, find_stray_checks, holds_checks, name_stray_key
from agent_audit.records.not_run import NotRun
from agent_audit.records.options import Options
from agent_audit.records.skill import Skill
from agent_audit.records.suite import Case, is_blank
from agent_audit.store.mock_cases import has_mock_message, is_all_mock
from agent_audit.store.suite import is_real
from agent_audit.text.phrases import name_cases, shorten

# Written beside an assertion's text and not in its check, these would leave the judge to decide without them.
_CHECK_FIELDS = ("value", "pattern", "regex", "min", "max", "negate", "contains", "not_contains")
_WRITE_THEM = "still to be written. Run `agent-audit run PATH` once without --frozen, and commit the suite."


def list_not_run(loaded: LoadedSkill, options: Options, results: int) -> tuple[NotRun, ...]:
    """With --case the user asks about those cases alone, so nothing else keeps the run from passing."""
    others = [*(one for source in loaded.imported for one in source.unread), *_find_unwritten(loaded)]
    others += [*_find_withheld(loaded.skill), *_find_deleted(loaded, options)]
    extra = {key: value for key, value in (loaded.suite.model_extra or {}).items() if holds_checks(value)}
    others += [name_stray_key("the suite", key, extra[key], "evals") for key in find_stray_checks(extra, ())]
    if options.cases:
        others = [one.model_copy(update={"blocks": False}) for one in others]
    return (*_find_left_out(loaded, options, results), *others, *_find_idle_assertions(loaded, options))


def _find_deleted(loaded: LoadedSkill, options: Options) -> Iterator[NotRun]:
    base = None if loaded.foreign else loaded.base
    at_base = (*base.own_cases, *(() if options.suite else base.imported_cases)) if base else ()
    return list_deleted_tests(loaded.cases, loaded.accepted, at_base, base.label if base else "")


def _find_withheld(skill: Skill) -> Iterator[NotRun]:
    """A fresh clone would not have an ignored file either, so that does not keep a run from passing."""
    for found in (found for found in skill.findings if found.rule in ("file-ignored", "shared-too-large")):
        what = f"what {found.file} points to"
        yield NotRun(kind="unreadable", what=what, reason=found.message, unit="file", blocks=False)
    for file in (file for file in skill.files if file.withheld and file.path in skill.given):
        first = file.secrets[0]
        reason = (
            f"line {first.line} seems to hold a secret, so no model or trial was given the file. Take the secret "
            f"out, or mark a mere sample with the comment `agent-audit: ignore {first.rule}`."
        )
        yield NotRun(kind="unreadable", what=file.path, reason=reason, unit="file")


def _find_left_out(loaded: LoadedSkill, options: Options, results: int) -> Iterator[NotRun]:
    cases, wanted = loaded.cases, set(map(str, options.cases))
    if wanted and (ids := [case.id for case in cases if str(case.id) not in wanted]):
        yield NotRun(
            kind="left_out", what=name_cases(ids), reason="not named by --case.", count=len(ids), blocks=False
        )
    elif (missing := len(cases) - results) > 0:
        reason = "not part of this run."
        yield NotRun(kind="left_out", what="the other cases", reason=reason, count=missing, blocks=False)


def _find_unwritten(loaded: LoadedSkill) -> Iterator[NotRun]:
    blanks = [case for case in loaded.suite.evals if not is_real(case)]
    mocked = [case for case in loaded.suite.evals if loaded.hides_mock and has_mock_message(case)]
    for cases, reason, blocks in (
        ([case for case in blanks if case.planned], _WRITE_THEM, True),
        ([case for case in mocked if is_all_mock(case)], f"only the mock's script, and {_WRITE_THEM}", True),
        (
            [case for case in mocked if not is_all_mock(case)],
            "it has your edits, but its prompt is the mock's. Write the user's message there.",
            True,
        ),
        (
            [case for case in blanks if case.real_assertions],
            "the prompt is empty or a <placeholder>. Write the user's message there.",
            True,
        ),
        (
            [case for case in blanks if not (case.planned or case.real_assertions)],
            "only a template's placeholders. Fill them in, or remove the case.",
            False,
        ),
    ):
        if ids := [case.id for case in cases]:
            yield NotRun(kind="unwritten", what=name_cases(ids), reason=reason, count=len(ids), blocks=blocks)


def _find_idle_assertions(loaded: LoadedSkill, options: Options) -> Iterator[NotRun]:
    wanted = set(map(str, options.cases))
    for case in loaded.own_cases:
        if wanted and str(case.id) not in wanted:
            continue
        what = f"case {case.id}"
        yield from _find_stray_keys(case)
        for one in case.assertions if case.real_assertions else ():
            if one.placeholder and one.text.strip() and is_blank(one.text):
                reason = f"{shorten(one.text, 60)} is taken for a placeholder. Write it as a sentence."
                yield NotRun(kind="unwritten", what=what, reason=reason, unit="assertion")


def _find_stray_keys(case: Case) -> Iterator[NotRun]:
    """A person may keep notes under keys of their own, so text counts only under a name that evals.json uses."""
    what, extra = f"case {case.id}", case.model_extra or {}
    for key in find_stray_checks(extra, ()):
        if key in CHECK_KEYS or not isinstance(extra[key], str):
            yield name_stray_key(what, key, None, "assertions")
    for key in (key for one in case.assertions for key in one.model_extra or {} if key in _CHECK_FIELDS):
        yield name_stray_key(what, key, None, "check")
