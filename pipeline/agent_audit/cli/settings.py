"""Defaults for flags, from `agent-audit.toml` or `[tool.agent-audit]` in `pyproject.toml`."""

from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

import click
from click.core import ParameterSource

from agent_audit.errors import AuditError
from agent_audit.records.options import Options
from agent_audit.report.plain import printable
from agent_audit.text.data import load_toml
from agent_audit.text.phrases import find_nearest

# Each key is a flag's name, with its option's name and type.
_KEYS: dict[str, tuple[str, type | tuple[type, ...]]] = {
    "mode": ("mode", str),
    "runner": ("runner", str),
    "mutants": ("mutants", str),
    "frozen": ("frozen", bool),
    "baseline": ("baseline", bool),
    "repeat": ("repeat", int),
    "concurrency": ("concurrency", int),
    "timeout": ("timeout_s", (int, float)),
    "max-tokens": ("max_tokens", int),
    "context": ("context", int),
    "max-turns": ("max_turns", int),
    "model": ("model", str),
    "writer": ("writer", str),
    "judge": ("judge", str),
    "base-url": ("base_url", str),
    "budget": ("budget_usd", (int, float)),
    "trial-budget": ("trial_budget_usd", (int, float)),
    "run-dir": ("run_dir", str),
    "targets": ("targets", str),
}
_WANTED: dict[object, str] = {str: "text in quotes", bool: "true or false", int: "a whole number"}
# These choose what is run or loaded, where keys and files go, or how much is spent.
_TRUSTED_KEYS = ("model", "writer", "judge", "base-url", "budget", "trial-budget", "run-dir", "targets")


def read_options(flags: Mapping[str, Any], paths: Sequence[Path]) -> Options:
    """A flag on the command line wins over the file. Settings for flags that the command lacks are passed over."""
    context = click.get_current_context()
    values: dict[str, Any] = {}
    given = set()
    for flag, value in flags.items():
        name = flag.removeprefix("no_")
        values[name] = value if name == flag else not value
        if context.get_parameter_source(flag) is not ParameterSource.DEFAULT:
            given.add(name)
    if values.pop("mock", False):
        if values["model"] not in (None, "mock"):
            raise click.UsageError("--mock and --model name different models. Drop one of them.")
        values["model"] = "mock"
        given |= {"model", "writer", "judge", "base_url", "runner"}
    if found := _find_settings(Path.cwd()):
        settings = _check(*found, trusted=not _belongs_to_a_skill(found[0], paths))
        # The file's server and helpers go with the file's model, not with one named on the command line.
        if "model" in given and "model" in settings and settings["model"] != values["model"]:
            given |= {"base_url", "max_tokens", "context", "runner", "writer", "judge"}
        values |= {name: value for name, value in settings.items() if name in values and name not in given}
    return Options(**values)


def _find_settings(start: Path) -> tuple[Path, Any] | None:
    for folder in (start, *start.parents):
        if (path := folder / "agent-audit.toml").is_file():
            return path, load_toml(path)
        if (path := folder / "pyproject.toml").is_file() and b"agent-audit]" in path.read_bytes():
            tools = load_toml(path).get("tool")
            if isinstance(tools, dict) and "agent-audit" in tools:
                return path, tools["agent-audit"]
        if (folder / ".git").exists():
            break
    return None


def _belongs_to_a_skill(file: Path, paths: Sequence[Path]) -> bool:
    """True for a file in a skill's folder or a plugin's, or in a folder that is being audited as a whole."""
    folder = file.parent.resolve()
    if (folder / ".claude-plugin").is_dir() or any(folder.is_relative_to(path.resolve()) for path in paths):
        return True
    return any(
        (above / name).is_file() for above in (folder, *folder.parents) for name in ("SKILL.md", "skill.md")
    )


def _check(path: Path, table: Any, *, trusted: bool) -> dict[str, Any]:
    if not isinstance(table, dict):
        raise AuditError(f"{path}: tool.agent-audit must be a table. Write it as [tool.agent-audit].")
    settings: dict[str, Any] = {}
    for written, value in table.items():
        key = written.replace("_", "-")
        if key in _TRUSTED_KEYS and not trusted:
            warning = (
                f"warning: {path} is part of what is audited, so its {key} is ignored. Pass --{key} instead."
            )
            click.echo(printable(warning), err=True)
            continue
        if key not in _KEYS:
            meant = find_nearest(key, _KEYS, 0.6)
            remedy = f"Did you mean {meant}?" if meant else f"The settings are: {', '.join(_KEYS)}."
            raise AuditError(f"{path}: {written} is not a setting. {remedy}")
        name, kind = _KEYS[key]
        if not isinstance(value, kind) or isinstance(value, bool) != (kind is bool):
            raise AuditError(f"{path}: {written} is {value!r}. Give {_WANTED.get(kind, 'a number')}.")
        settings[name] = path.parent / str(value) if name in ("run_dir", "targets") else value
    try:
        Options(**settings)
    except AuditError as error:
        raise AuditError(f"{path}: {error}") from error
    return settings
