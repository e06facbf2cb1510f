"""Generate the JSON Schemas in `schemas/` from the records: `make schemas`."""

import sys
from pathlib import Path
from typing import Any

from pydantic import TypeAdapter

from agent_audit.files import write_json
from agent_audit.records.collection import Collection
from agent_audit.records.comparison import SavedComparison
from agent_audit.records.diff import Diff
from agent_audit.records.edit import EditTests, Version
from agent_audit.records.last_results import LastResults
from agent_audit.records.patch import SavedPatch
from agent_audit.records.real_use import RealUse
from agent_audit.records.run import Run
from agent_audit.records.suite import Suite
from agent_audit.records.summary import Summary
from agent_audit.store.evals_file import EvalEntry

_FILES: dict[str, Any] = {
    "suite": Suite,
    "evals": list[EvalEntry],
    "summary": Summary,
    "run": Run,
    "accepted": LastResults,
    "audited": Version,
    "edits": EditTests,
    "patch": SavedPatch,
    "real-use": RealUse,
    "collection": Collection,
    "comparison": SavedComparison,
    "diff": Diff,
}


def build_schemas() -> dict[str, dict[str, Any]]:
    dialect = {"$schema": "https://json-schema.org/draft/2020-12/schema"}
    return {f"{name}.schema.json": dialect | TypeAdapter(kind).json_schema() for name, kind in _FILES.items()}


if __name__ == "__main__":
    for file_name, schema in build_schemas().items():
        write_json(Path(sys.argv[1], file_name), schema)
