"""Rows of `{output, assertion, passed}`: what `review` saves, later runs obey and `calibrate` reads."""

import json
from collections.abc import Iterable, Sequence
from pathlib import Path

from pydantic import StrictBool, ValidationError

from agent_audit.errors import AuditError
from agent_audit.files import lock_for, write_atomically
from agent_audit.records.record import OpenRecord
from agent_audit.records.suite import Assertion, Case
from agent_audit.store.migrations import key_verdicts
from agent_audit.store.paths import SkillPaths
from agent_audit.text.data import load_json
from agent_audit.text.read import read_text

_SHAPE = '{"output": "...", "assertion": "...", "passed": true}'
_MOST_PRECEDENTS = 3
_LONGEST_PRECEDENT_CHARS = 4000


class Labelled(OpenRecord):
    """`key` names the one case and check that the verdict is about. A row without it only guides a judge."""

    output: str
    assertion: str
    passed: StrictBool
    prompt: str = ""
    key: str = ""


def read_labelled(path: Path) -> list[Labelled]:
    """JSON Lines, or one JSON array."""
    text = read_text(path)
    is_array = text.lstrip().startswith("[")
    lines = [json.dumps(row) for row in load_json(path)] if is_array else text.split("\n")
    rows = []
    for number, line in enumerate(lines, 1):
        try:
            rows += [Labelled.model_validate_json(line)] if line.strip() else []
        except ValidationError as error:
            problem = error.errors()[0]
            cause = " ".join([*map(str, problem["loc"]), problem["msg"]])
            raise AuditError(
                f"{path}: row {number}: {cause}. Write each row on one line, as {_SHAPE}."
            ) from error
    if not rows:
        raise AuditError(f"{path}: there are no rows. Write one a line, as {_SHAPE}.")
    return rows


class Reviews:
    """A person's verdicts on one skill's replies. Of two on the same reply and key, the later stands."""

    def __init__(self, rows: Iterable[Labelled] = ()) -> None:
        self._by_assertion: dict[str, dict[tuple[str, str], Labelled]] = {}
        for row in rows:
            self._by_assertion.setdefault(row.assertion, {})[row.key, row.output] = row

    def __contains__(self, assertion: str) -> bool:
        return assertion in self._by_assertion

    def find(self, case: Case, assertion: Assertion, output: str) -> bool | None:
        row = self._by_assertion.get(assertion.text, {}).get((case.key_of(assertion), output))
        return None if row is None else row.passed

    def has_any(self, case: Case, assertion: Assertion) -> bool:
        """True if a person has decided this assertion of this case, on whichever reply."""
        wanted = case.key_of(assertion)
        return any(key == wanted for key, _ in self._by_assertion.get(assertion.text, ()))

    def list_precedents(self, assertions: Iterable[str], output: str) -> tuple[Labelled, ...]:
        """The latest few verdicts on these assertions, on other replies that are short enough to show whole."""
        rows = [
            row
            for assertion in assertions
            for row in self._by_assertion.get(assertion, {}).values()
            if row.output != output and len(row.output) <= _LONGEST_PRECEDENT_CHARS
        ]
        return tuple(rows[-_MOST_PRECEDENTS:])


def read_reviews(paths: SkillPaths, cases: Sequence[Case]) -> Reviews:
    return Reviews(_read_saved(paths, cases))


def add_labelled(paths: SkillPaths, cases: Sequence[Case], row: Labelled) -> None:
    """The row takes the place of an earlier verdict on the same reply and key."""
    with lock_for(paths.reviews):
        kept = [one for one in _read_saved(paths, cases) if (one.key, one.output) != (row.key, row.output)]
        write_atomically(paths.reviews, (one.model_dump_json() + "\n" for one in [*kept, row]), durable=True)


def _read_saved(paths: SkillPaths, cases: Sequence[Case]) -> list[Labelled]:
    path = paths.readable(paths.reviews)
    rows = read_labelled(path) if path.exists() and read_text(path).strip() else []
    return [Labelled(**row) for row in key_verdicts([row.model_dump() for row in rows], cases)]
