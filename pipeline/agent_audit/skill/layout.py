"""What a file or folder is, going by its name and place: a main file, a test, a secret or litter."""

import os
import re
from pathlib import Path

from agent_audit.text.read import unreadable

MAIN_FILE = "SKILL.md"
# Where else authors keep skill-creator's file of tests.
STRAY_TEST_FILES = ("evals.json", "eval/evals.json", "test/evals.json", "tests/evals.json")

_LITTER = re.compile(
    r"\.git|\.hg|\.svn|\.agent-audit|\.idea|\.vscode|\.venv|\.tox|\.hypothesis|\.\w+_cache|node_modules"
    r"|__pycache__|__macosx|\.ipynb_checkpoints|\.ds_store|thumbs\.db|desktop\.ini"
    r"|\._.*|\.#.*|#.*#|~\$.*|.*~|.*\.(?:swp|swo|pyc|orig|rej|bak|tmp)|.*:zone\.identifier",
    re.IGNORECASE,
)
_SECRET = re.compile(
    r"(?!.*\.(?:example|sample|template|dist)$)(?:\.env(?:[.-].*)?|.*\.env|\.envrc|[._]netrc|\.npmrc|\.pypirc"
    r"|\.git-credentials|\.ssh|\.aws|\.?credentials\.json|id_(?:rsa|dsa|ecdsa|ed25519)|.*\.(?:p12|pfx))",
    re.IGNORECASE,
)
# A leading dot and any suffix are allowed, so that these files' locks, drafts and copies match too.
_TESTS_AND_RUNS = re.compile(
    r"run|evals|evaluations|agent-audit\.toml|refs/audit-images"
    r"|refs/\.?(?:(?:schemas|accepted|audited|triggers)\.json|reviews\.jsonl)[^/]*",
    re.IGNORECASE,
)
_DOCUMENT = re.compile(
    r"(?:readme|changelog|changes|contributing|licen[cs]e|code[-_]of[-_]conduct|index|claude|agents)"
    r"(?:[._-][a-z]{2}(?:[_-][a-z]{2,4})?)?\.md",
    re.IGNORECASE,
)
_PROMPT_NAMES = ("instructions.md", "agent.md", "system.md", "prompt.md", "system_prompt.md")


def list_folder(folder: Path) -> list[Path]:
    """The folder's entries, sorted by name."""
    try:
        return sorted(folder.iterdir(), key=lambda entry: entry.name)
    except (OSError, ValueError) as error:
        raise unreadable(folder, error) from error


def real_path(path: Path) -> Path:
    """An absolute path without links. A missing file, and a link that dangles or loops, is an error."""
    try:
        return Path(os.path.realpath(path, strict=True))
    except (OSError, ValueError) as error:
        raise unreadable(path, error) from error


def find_repository(path: Path) -> Path | None:
    """The root of the git repository that holds `path`."""
    return next((folder for folder in (path, *path.parents) if (folder / ".git").exists()), None)


def is_folder(path: Path) -> bool:
    return os.path.isdir(path)  # noqa: PTH112 - Path.is_dir raises on long names and closed folders


def is_file(path: Path) -> bool:
    return os.path.isfile(path)  # noqa: PTH113 - Path.is_file raises on long names and closed folders


def is_main_file(path: Path) -> bool:
    return path.name.lower() == MAIN_FILE.lower()


def is_skill_folder(folder: Path) -> bool:
    return is_file(folder / MAIN_FILE)


def pick_main_file(entries: list[Path]) -> Path | None:
    """The SKILL.md among a folder's entries, in any letter case. The exact spelling wins."""
    found = [entry for entry in entries if is_main_file(entry) and not is_folder(entry)]
    return min(found, key=lambda entry: entry.name != MAIN_FILE, default=None)


def pick_maiden_prompt(folder: Path) -> Path | None:
    """The prompt of a maiden agent: beside `evals/*.toml`, the one Markdown file that can be it."""
    tests = folder / "evals"
    if not is_folder(tests) or not any(entry.suffix.lower() == ".toml" for entry in list_folder(tests)):
        return None
    pages = [entry for entry in list_folder(folder) if entry.suffix.lower() == ".md" and is_file(entry)]
    named = [page for page in pages if page.name.lower() in _PROMPT_NAMES]
    found = named or [page for page in pages if not is_document(page) and not is_litter(page)]
    return found[0] if len(found) == 1 else None


def is_named_as_agent(path: Path) -> bool:
    """True where the name or folder alone says that a file is an agent."""
    if path.name.lower().endswith(".agent.md"):
        return True
    return path.suffix.lower() == ".md" and path.parent.name == "agents" and not is_document(path)


def is_document(path: Path) -> bool:
    """A README, CLAUDE.md or the like. It helps to tell an agent from the pages beside it, and excuses nothing."""
    return (path.stem.isupper() and path.suffix.lower() == ".md") or is_readme(path)


def is_readme(path: Path) -> bool:
    """True for the pages that every repository has, in any language."""
    return bool(_DOCUMENT.fullmatch(path.name))


def is_litter(path: Path) -> bool:
    return bool(_LITTER.fullmatch(path.name)) or is_file(path / "pyvenv.cfg")


def is_secret(path: Path) -> bool:
    return bool(_SECRET.fullmatch(path.name))


def is_test_or_run(path: Path, skill_folder: Path) -> bool:
    """True for the places in a skill's folder where tests and results are kept."""
    name = path.relative_to(skill_folder).as_posix()
    if _TESTS_AND_RUNS.fullmatch(name) or name in STRAY_TEST_FILES:
        return True
    # An earlier --run-dir may have put results anywhere.
    run = re.fullmatch(r"run-(\d+)", path.name)
    return run is not None and any(is_file(path / name) for name in ("run.json", f"evals-{run[1]}.json"))
