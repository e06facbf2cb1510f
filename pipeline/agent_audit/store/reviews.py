"""Rows of `{output, assertion, passed}`: what `review` saves and `calibrate` reads."""

import json
from pathlib import Path

from pydantic import StrictBool, ValidationError

from agent_audit.errors import AuditError
from agent_audit.files import lock_for, write_atomically
from agent_audit.records.record import Record
from agent_audit.text.data import load_json
from agent_audit.text.read import read_text

_SHAPE = '{"output": "...", "assertion": "...", "passed": true}'


class Labelled(Record):
    output: str
    assertion: str
    passed: StrictBool
    prompt: str = ""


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


def add_labelled(path: Path, row: Labelled) -> None:
    with lock_for(path):
        earlier = read_text(path).rstrip("\n") if path.exists() else ""
        write_atomically(path, f"{earlier}\n{row.model_dump_json()}\n".lstrip("\n"), durable=True)
