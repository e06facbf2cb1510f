"""The tests that were written for edits. They live in the runs until their edit is accepted."""

from collections.abc import Mapping
from pathlib import Path

from agent_audit.files import write_atomically
from agent_audit.records.edit import EditTest, EditTests
from agent_audit.store.runs import list_runs, peek_record

_FILE = "edits.json"
# A run that was cut short has saved only some, so a few earlier runs are read too.
_MOST_RUNS = 5


def load_edit_tests(runs: Path) -> dict[str, EditTest]:
    files = [file for folder in list_runs(runs) if (file := folder / _FILE).exists()][:_MOST_RUNS]
    saved = filter(None, (peek_record(file, EditTests) for file in reversed(files)))
    return {key: test for one in saved for key, test in one.tests.items()}


def save_edit_tests(folder: Path, tests: Mapping[str, EditTest]) -> None:
    write_atomically(
        folder / _FILE, EditTests(tests=dict(tests)).model_dump_json(indent=2, exclude_defaults=True)
    )
