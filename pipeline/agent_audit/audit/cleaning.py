"""Take private files out of the copies of a skill that were saved before they were known to be private."""

import json
import re
from collections.abc import Collection, Iterator
from contextlib import suppress
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any

from agent_audit.audit.load import LoadedSkill
from agent_audit.files import lock_for, write_atomically, write_json, writing
from agent_audit.records.edit import Version
from agent_audit.records.progress import Progress
from agent_audit.records.record import Record
from agent_audit.records.skill import Skill
from agent_audit.report.plain import near
from agent_audit.results.regressions import read_accepted
from agent_audit.skill.versions import restore
from agent_audit.store.paths import REPORT_FILE, RUN_FILE, SkillPaths
from agent_audit.store.runs import list_finished, list_runs, peek_record
from agent_audit.store.suite import read_suite
from agent_audit.store.suite_draft import edit_suite
from agent_audit.text.data import load_json
from agent_audit.text.secrets import MASK, find_secrets

# Once this is among the runs, they are searched again only if the saved version needs cleaning.
_SEARCHED = ".screened"
# A shorter piece, or one with no digit or space, also turns up in other text by chance.
_DISTINCTIVE_CHARS = 8
_NEVER_PRIVATE = ("started_at", "path", "run_dir", "suite_path", "model")
# A reply or a test repeats a value without its line.
_QUOTED = re.compile(r"[\"'`]([^\"'`\n]*)[\"'`]")


class _SavedRun(Record):
    skill: Version


@dataclass
class _Leak:
    """The private files of one saved copy, the text that gives them away, and the copy without them."""

    clean: Version
    files: list[str] = field(default_factory=list)
    values: set[str] = field(default_factory=set)
    lines: set[str] = field(default_factory=set)


def clean_saved_copies(loaded: LoadedSkill, progress: Progress, *, frozen: bool = False) -> LoadedSkill:
    """What was found is said at once, since the command may not end well, and is kept among the notes."""
    skill, paths = loaded.skill, loaded.paths
    notes, is_dirty = [], False
    for path in dict.fromkeys((paths.readable(paths.audited), paths.first_audited)):
        if (version := peek_record(path, Version)) is None or not (leak := _find_leak(version, skill)).files:
            continue
        is_dirty, stays = True, path != paths.first_audited and (frozen or path != paths.audited)
        if not stays:
            write_json(path, leak.clean.model_dump(), durable=True)
            if not frozen and not loaded.foreign:
                _clean_suite(skill, paths, leak)
                loaded = replace(loaded.reread(), accepted=read_accepted(paths))
        notes.append(_tell(path, leak.files, stays=stays))
    found = list(dict.fromkeys(_clean_runs(skill, paths, again=is_dirty)))
    if untold := [file for file in found if not any(file in note for note in notes)]:
        notes.append(_tell(paths.runs, untold, stays=False))
    for note in notes:
        progress.say(note)
    return replace(loaded, notes=(*notes, *loaded.notes)) if notes else loaded


def _tell(place: Path, files: Collection[str], *, stays: bool) -> str:
    state = (
        "It is still there: run once without --frozen, where the skill can be written."
        if stays
        else "It is now taken out, with the tests that were written from it, but git's history still has it."
    )
    return (
        f"Replace any key that is in {', '.join(files)}. Private text from there was copied into {near(place)}, "
        f"and may have been sent to a model. {state}"
    )


def _find_leak(version: Version, skill: Skill) -> _Leak:
    kept = {file.path: file for file in restore(version, skill).files}
    texts, marks, secret = dict(version.texts), dict(version.binaries or {}), list(version.secret)
    leak = _Leak(version)
    for path, text in version.texts.items():
        file = kept.get(skill.main.path if path == version.main else path)
        if file is not None and (not file.secrets or file.text == text):
            continue
        leak.files.append(path)
        leak.values |= {text[one.start : one.end] for one in find_secrets(text)}
        secret += [path] * (file is not None)
        if file is not None and file.text is not None:
            texts[path] = file.text
            continue
        del texts[path]
        marks |= {path: file.digest} if file else {}
        pieces = (piece.strip() for piece in (*text.split("\n"), *_QUOTED.findall(text)))
        leak.lines |= {one for one in pieces if len(one) >= _DISTINCTIVE_CHARS and re.search(r"[\d ]", one)}
    public = "\n".join((*texts.values(), *skill.texts.values())) if leak.lines else ""
    leak.lines = {line for line in leak.lines if line not in public}
    binaries = None if version.binaries is None else marks
    leak.clean = version.model_copy(update={"texts": texts, "binaries": binaries, "secret": tuple(secret)})
    return leak


def _clean_suite(skill: Skill, paths: SkillPaths, leak: _Leak) -> None:
    """Remove the rules that quote a private file, with the tests of them that no person has changed."""
    if not paths.suite.exists():
        return
    before = _list_keys(paths)
    with edit_suite(paths, skill.name) as draft:
        private = set(leak.files) - leak.clean.texts.keys()
        names = {claim.id for claim in draft.suite.claims if claim.file in private}
        for case in draft.suite.evals if names else ():
            kept = [one for one in case.assertions if not (one.untouched and case.claim_of(one) in names)]
            is_theirs = case.claim in names or (case.assertions and not kept)
            if is_theirs and case.untouched and all(one.untouched for one in kept):
                draft.remove_case(case)
                continue
            if len(kept) < len(case.assertions):
                draft.set_assertions(case, kept)
            for name in names:
                draft.forget_claim(case, name)
        for name in names:
            draft.remove_claim(name)
    with lock_for(paths.suite):
        if (clean := _scrub(raw := load_json(paths.suite), leak.values)) != raw:
            write_json(paths.suite.resolve(), clean, durable=True)
    if paths.accepted.exists():
        gone, raw = before - _list_keys(paths), load_json(paths.accepted)
        results = {key: one for key, one in raw.get("results", {}).items() if key not in gone}
        if (clean := _scrub(raw | {"results": results}, leak.values)) != raw:
            write_json(paths.accepted, clean, durable=True)


def _list_keys(paths: SkillPaths) -> set[str]:
    return {case.key_of(one) for case in read_suite(paths.suite).suite.evals for one in case.assertions}


def _clean_runs(skill: Skill, paths: SkillPaths, *, again: bool) -> Iterator[str]:
    """Yields the private files. A run's page is deleted, as `report` makes it again."""
    if ((paths.runs / _SEARCHED).exists() and not again) or not (finished := list_finished(paths.runs)):
        return
    pieces: set[str] = set()
    for folder in finished:
        if (run := peek_record(folder / RUN_FILE, _SavedRun)) and (
            leak := _find_leak(run.skill, skill)
        ).files:
            pieces |= leak.values | leak.lines
            raw = json.loads((folder / RUN_FILE).read_bytes())
            raw["skill"]["texts"] = leak.clean.texts
            write_atomically(folder / RUN_FILE, json.dumps(raw))
            with writing(folder):
                (folder / REPORT_FILE).unlink(missing_ok=True)
            yield from leak.files
    if pieces:
        for folder in list_runs(paths.runs):
            for path in (*folder.glob("*.json"), *folder.glob("*.jsonl")):
                _scrub_file(path, pieces)
        with writing(paths.cache):
            for path in paths.runs.glob(f"{paths.cache.name}*"):
                path.unlink()
    write_atomically(paths.runs / _SEARCHED, "")


def _scrub_file(path: Path, pieces: Collection[str]) -> None:
    with suppress(OSError, ValueError):
        data = path.read_bytes()
        saved = [json.loads(one) for one in (data.splitlines() if path.suffix == ".jsonl" else [data])]
        if (clean := _scrub(saved, sorted(pieces, key=len, reverse=True))) != saved:
            write_atomically(path, (json.dumps(one) + "\n" for one in clean))


def _scrub(value: Any, pieces: Collection[str]) -> Any:
    if isinstance(value, dict):
        return {
            key: inner if key in _NEVER_PRIVATE else _scrub(inner, pieces) for key, inner in value.items()
        }
    if isinstance(value, list):
        return [_scrub(inner, pieces) for inner in value]
    for piece in pieces if isinstance(value, str) else ():
        value = value.replace(piece, MASK)
    return value
