"""Read the files that a promptfoo config refers to, by `file://`, a bare path, a glob or `$ref`."""

import glob
import os
import re
from dataclasses import dataclass
from itertools import count, islice
from pathlib import Path
from typing import Any
from urllib.parse import unquote

from agent_audit.errors import AuditError
from agent_audit.formats.source import UnsupportedError
from agent_audit.limits import MAX_MAIN_FILE_BYTES, MAX_SKILL_FILES
from agent_audit.skill import layout
from agent_audit.skill.belonging import Belonging
from agent_audit.text.data import load_json_lines, load_json_or_yaml
from agent_audit.text.read import read_text

FILE = "file://"
DATA_SUFFIXES = (".yaml", ".yml", ".json")
_NOT_TEXT = re.compile(r"(?i)\.(?:[cm]?[jt]s|py|rb|go|sh|pdf|png|jpe?g|gif|webp|mp[34]|wav)(?::[\w.]+)?$")
_DEEPEST_REFERENCE = 30
_MOST_REFERRED_VALUES = 1_000_000


@dataclass(frozen=True)
class ConfigFiles:
    """`path` is the config, and `root` the folder that no reference may lead out of."""

    path: Path
    root: Path

    def locate(self, reference: str) -> Path:
        name = reference.removeprefix(FILE)
        found = Path(os.path.realpath(self.path.parent / name.replace("\0", "")))
        if not found.is_relative_to(self.root):
            raise AuditError(f"{self.path}: {reference} leads outside {self.root}. Copy the file in.")
        if any(layout.is_secret(Path(part)) or part == ".git" for part in found.relative_to(self.root).parts):
            raise AuditError(f"{self.path}: {reference} may hold secrets, and is never read. Remove it.")
        if Belonging(self.path).ignored([found]):
            raise AuditError(f"{self.path}: git ignores {reference}, so it is never read. Add it to git.")
        return found

    def expand(self, reference: str) -> list[str]:
        """The `file://` reference of each file that a glob matches. A plain path stands for itself."""
        name = reference.removeprefix(FILE)
        if "*" not in name:
            return [FILE + name]
        self.locate(name)
        names = glob.iglob(name, root_dir=self.path.parent, recursive=True)  # noqa: PTH207
        found = sorted(islice(names, MAX_SKILL_FILES + 1))
        if not 0 < len(found) <= MAX_SKILL_FILES:
            raise AuditError(
                f"{self.path}: {reference} matches {'too many' if found else 'no'} files. Correct it."
            )
        return [FILE + one for one in found if not layout.is_folder(self.locate(one))]

    def load_text(self, reference: str) -> str:
        if _NOT_TEXT.search(reference) or "*" in reference:
            raise UnsupportedError(f"{reference} is not one file of plain text")
        return read_text(self.locate(reference), MAX_MAIN_FILE_BYTES)

    def load_data(self, value: Any) -> Any:
        if not isinstance(value, str):
            return value
        if value.lower().endswith(".jsonl"):
            return load_json_lines(self.locate(value))
        if not value.lower().endswith(DATA_SUFFIXES) or "*" in value:
            raise AuditError(f"{self.path}: {value} is unsupported here. Name one YAML or JSON file.")
        return self.load_document(self.locate(value))

    def mapping(self, value: Any, what: str) -> dict[str, Any]:
        if isinstance(value, str) and not re.search(r":\s", value):
            value = self.load_data(value)
        if not isinstance(value, dict | None):
            raise AuditError(
                f"{self.path}: {what} is not a mapping. Write it as `key: value` lines, with a plain space "
                "after each colon."
            )
        return value or {}

    def load_document(self, path: Path) -> Any:
        """The file's data, with each `$ref` replaced by what it points at."""
        documents, referred = {path: load_json_or_yaml(path)}, count()

        def resolve(value: Any, file: Path, depth: int) -> Any:
            if depth > _DEEPEST_REFERENCE or (depth and next(referred) > _MOST_REFERRED_VALUES):
                raise AuditError(
                    f"{file}: its `$ref`s form a circle or repeat too often. Write the values out."
                )
            if isinstance(value, list):
                return [resolve(one, file, depth) for one in value]
            if not isinstance(value, dict):
                return value
            # A provider's tools have schemas with references of their own, and providers are not used.
            own = {
                k: v if k in ("providers", "provider") else resolve(v, file, depth) for k, v in value.items()
            }
            if not isinstance(reference := own.get("$ref"), str):
                return own
            name, _, pointer = reference.partition("#")
            home = self.locate(str(file.parent / name.removeprefix(FILE))) if name else file
            if home not in documents:
                documents[home] = load_json_or_yaml(home)
            found = resolve(_follow(documents[home], pointer, file), home, depth + 1)
            del own["$ref"]
            return found | own if isinstance(found, dict) else found

        return resolve(documents[path], path, 0)


def _follow(document: Any, pointer: str, file: Path) -> Any:
    try:
        for step in unquote(pointer).split("/")[1:]:
            key = step.replace("~1", "/").replace("~0", "~")
            document = document[int(key) if isinstance(document, list) else key]
    except (LookupError, TypeError, ValueError):
        raise AuditError(f"{file}: the `$ref` to #{pointer} points at nothing. Correct it.") from None
    return document
