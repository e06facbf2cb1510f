"""maiden's `evals/*.toml`: a prompt, and substrings that the answer must contain."""

from collections.abc import Sequence
from pathlib import Path

from agent_audit.errors import AuditError
from agent_audit.formats import source
from agent_audit.formats.source import Source
from agent_audit.records.skill import Skill
from agent_audit.records.suite import Assertion, Case, Check
from agent_audit.text.data import load_toml
from agent_audit.text.phrases import find_nearest


def read_maiden(paths: Sequence[Path], skill: Skill) -> Source:
    """One case for each file, named by its stem."""
    source.check_case_count(len(paths), paths[0].parent)
    notes: list[str] = []
    found = source.read_each(paths, lambda path: [_read_case(path, notes)], skill)
    shown = paths[0] if len(paths) == 1 else paths[0].parent / "*.toml"
    return source.gather(source.label_of(shown, skill), found, notes)


def _read_case(path: Path, notes: list[str]) -> Case:
    values = load_toml(path)
    prompt, expect = values.get("prompt"), values.get("expect", [])
    if not isinstance(prompt, str) or not prompt.strip():
        raise AuditError(f'{path}: no prompt text. Add prompt = "..." at the top, above any [table].')
    for key in sorted(values.keys() - {"prompt", "expect"}):
        # Ignoring a misspelt or misplaced `expect` would leave a case that always passes.
        is_near = find_nearest(key, ["expect"], 0.7) or key.startswith("expect")
        if is_near or ("expect" not in values and key != "tags" and isinstance(values[key], list | dict)):
            raise AuditError(f'{path}: unknown key {key!r}. List the substrings as expect = ["..."].')
        notes.append(f'the key "{key}" in {path.name} is not used.')
    expect = [expect] if isinstance(expect, str) else expect
    if not isinstance(expect, list) or not all(isinstance(text, str) for text in expect):
        raise AuditError(f'{path}: expect is not a list of strings. Quote each one: expect = ["4.8", "km"].')
    assertions = tuple(
        Assertion(text=f'Contains "{text}"', check=Check(kind="contains", value=text, exact=True))
        for text in dict.fromkeys(expect)
        if text
    )
    succeeds = Assertion(text="The run succeeds", check=Check(kind="succeeds"))
    return Case(id=path.stem, prompt=prompt, assertions=assertions or (succeeds,), protocol="maiden")
