"""An index of the test folders that a collection's skills share, so that each skill reads only what may name it."""

import re
from collections import defaultdict
from collections.abc import Callable, Hashable, Iterable, Iterator
from contextlib import suppress
from pathlib import Path
from typing import Any, TypeVar, cast

from agent_audit.errors import AuditError
from agent_audit.formats.other_files import NOT_TESTS
from agent_audit.formats.plugin_eval.cases import describe_mentions, find_case_folders
from agent_audit.skill import layout
from agent_audit.text.read import read_text

Found = TypeVar("Found")

_EVALS = re.compile(r"(?i)(?<![a-z])eval(?:uation)?s?(?![a-z])")
_TESTS = re.compile(rf"{_EVALS.pattern}|(?<![a-z])(?:tests?|specs?|e2e|qa|benchmarks?)(?![a-z])")
# These hold a repository's tools, among which its evals may be.
_TOOL_FOLDERS = (".github", ".claude", "tools", "scripts")
DATA_SUFFIXES = (".json", ".jsonl", ".yaml", ".yml", ".toml")
# As in tests/skills/PLUGIN/NAME/eval.yaml.
DEEPEST = 3
_AFFIX = re.compile(r"^(?:tests?|evals?)-|[.-](?:tests?|evals?|evaluations?|cases|scenarios)$")
_WORD = re.compile(r"[\w-]+")


class SharedReads:
    """What the skills of one command would each read from the disk, read once."""

    def __init__(self) -> None:
        self._found: dict[Hashable, Any] = {}

    def once(self, read: Callable[..., Found], *arguments: Hashable) -> Found:
        if (key := (read, *arguments)) not in self._found:
            self._found[key] = read(*arguments)
        return cast(Found, self._found[key])


class NameIndex:
    """Paths by the words of their text. It may give a path that lacks the name, but misses none that has it."""

    def __init__(self) -> None:
        self._by_word: dict[str, list[Path]] = defaultdict(list)
        self._for_all: list[Path] = []

    def add(self, path: Path, text: str | None) -> None:
        """With no text, the path is given for every name."""
        if text is None:
            self._for_all.append(path)
        for word in {"", *_WORD.findall(text.lower())} if text else ():
            self._by_word[word].append(path)

    def find(self, names: Iterable[str]) -> set[Path]:
        lists = (
            [self._by_word.get(word, []) for word in _WORD.findall(name.lower()) or [""]] for name in names
        )
        return {*self._for_all, *(path for by_word in lists for path in min(by_word, key=len))}


def index_test_places(owner: Path) -> dict[str, list[Path]]:
    """The folders and files that are named like tests: by the neighbour that they name, or else under ""."""
    places, entries = defaultdict[str, list[Path]](list), list[Path]()
    for folder in (owner, *(owner / name for name in _TOOL_FOLDERS)):
        with suppress(AuditError):
            entries += layout.list_folder(folder) if folder == owner or not folder.is_symlink() else ()
    for entry in (one for one in entries if _TESTS.search(one.name) and not one.is_symlink()):
        is_file = layout.is_file(entry)
        name = fold_name(entry.stem if is_file else entry.name)
        is_other = layout.is_skill_folder(entry) or layout.is_folder(entry / ".claude-plugin")
        if not (is_other or NOT_TESTS.fullmatch(name) or layout.is_litter(entry)):
            places[name * layout.is_skill_folder(owner / name)].append(entry)
    return places


def is_for_evals(place: Path) -> bool:
    return _EVALS.search(place.name) is not None


def index_folder(top: Path) -> NameIndex:
    """Each file and folder under `top`, by its own name and by what it says."""
    index = NameIndex()
    for path in _walk(top, 0):
        said = [fold_name(path.name), fold_name(path.stem)]
        if path.suffix.lower() in DATA_SUFFIXES and may_name_a_skill(path, top):
            with suppress(AuditError):
                said.append(read_text(path))
        index.add(path, " ".join(said))
    return index


def list_evals_files(top: Path, holder: Path | None) -> list[Path]:
    """Each evals.json under `top`, but for those in a folder that is named after one of the skills in `holder`."""

    def is_a_skills(file: Path) -> bool:
        names = file.relative_to(top).parts[:-1]
        return holder is not None and any(layout.is_skill_folder(holder / name) for name in names)

    return [path for path in _walk(top, 0) if path.name == "evals.json" and not is_a_skills(path)]


def index_cases(top: Path) -> NameIndex:
    index = NameIndex()
    for folder in find_case_folders(top):
        try:
            index.add(folder, describe_mentions(folder, top))
        except AuditError:
            index.add(folder, None)
    return index


def _walk(folder: Path, depth: int) -> Iterator[Path]:
    try:
        entries = layout.list_folder(folder) if depth <= DEEPEST else []
    except AuditError:
        return
    for entry in entries:
        if not (entry.name.startswith(".") or entry.is_symlink()):
            yield entry
            if layout.is_folder(entry) and not (NOT_TESTS.fullmatch(entry.name) or layout.is_litter(entry)):
                yield from _walk(entry, depth + 1)


def may_name_a_skill(file: Path, top: Path) -> bool:
    """A folder called tests mostly holds a program's tests and their data."""
    return is_for_evals(top) or "eval" in file.stem.lower()


def fold_name(name: str) -> str:
    return _AFFIX.sub("", name.lower().replace("_", "-"))
