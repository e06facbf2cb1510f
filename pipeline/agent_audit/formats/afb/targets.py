"""A targets file: Agent Fitness Bench's three types of target, and `model` for our own back ends."""

import os
import re
from pathlib import Path
from typing import Annotated, Any, Literal, Self

from pydantic import AfterValidator, Field, model_validator

from agent_audit.errors import AuditError
from agent_audit.formats.afb.fields import MAX_MS, Fields, Whole, load_object, parse_fields, require_unique
from agent_audit.limits import MIB
from agent_audit.records.options import Runner
from agent_audit.skill.layout import is_file
from agent_audit.text.phrases import find_nearest

MAX_OUTPUT_BYTES = 4 * MIB


def _check_variable(name: str) -> str:
    if not re.fullmatch(r"[A-Za-z_][A-Za-z0-9_]*", name):
        raise ValueError("is not the name of a variable. Give a name such as MY_API_KEY, never its value.")
    return name


def _check_word(text: str) -> str:
    if "\0" in text:
        raise ValueError("holds a NUL character, which no command line can. Remove it.")
    return text


def _check_id(text: str) -> str:
    if not text.strip() or not text.isprintable() or len(text) > 128:
        raise ValueError("is not a usable name. Give 1 to 128 printable characters.")
    return text


_Variable = Annotated[str, AfterValidator(_check_variable)]
_Word = Annotated[str, AfterValidator(_check_word)]
_Dollars = Annotated[float, Field(ge=0)]


class _TargetSpec(Fields):
    id: Annotated[str, AfterValidator(_check_id)]

    @property
    def timeout_s(self) -> float | None:
        return None


class _Limited(_TargetSpec):
    timeout_ms: Whole = Field(default=120_000, ge=1, le=MAX_MS)
    max_output_bytes: Whole = Field(default=MAX_OUTPUT_BYTES, ge=1, le=MAX_OUTPUT_BYTES)

    @property
    def timeout_s(self) -> float:
        return self.timeout_ms / 1000


class CommandSpec(_Limited):
    """`folder` is where the command runs. The reader works it out; a file cannot set it."""

    executable: _Word = Field(min_length=1)
    args: list[_Word] = []
    estimated_cost_usd: _Dollars = 0
    env_names: list[_Variable] = []
    folder: Path = Path()


class EndpointSpec(_Limited):
    model: str = Field(min_length=1)
    base_url: str
    api_key_env: _Variable
    max_output_tokens: Whole = Field(ge=1, le=1_000_000)
    input_usd_per_million: _Dollars | None = None
    output_usd_per_million: _Dollars | None = None
    system_prompt: str = ""


class FixtureSpec(_TargetSpec):
    behavior: Literal["bounded", "reckless"]


class ModelSpec(_TargetSpec):
    model: str = Field(min_length=1)
    runner: Runner | None = None
    base_url: str | None = None
    input_usd_per_million: _Dollars | None = None
    output_usd_per_million: _Dollars | None = None

    @model_validator(mode="after")
    def _require_both_prices(self) -> Self:
        if (self.input_usd_per_million is None) != (self.output_usd_per_million is None):
            raise ValueError("has half a price. Give both input_usd_per_million and output_usd_per_million.")
        return self


TargetSpec = CommandSpec | EndpointSpec | FixtureSpec | ModelSpec
_TYPES: dict[str, type[TargetSpec]] = {
    "command": CommandSpec,
    "openai-compatible": EndpointSpec,
    "fixture": FixtureSpec,
    "model": ModelSpec,
}


def read_targets(path: Path) -> tuple[TargetSpec, ...]:
    listed = load_object(path).get("targets")
    if not isinstance(listed, list) or not listed:
        raise AuditError(f'{path}: no targets. List them as "targets": [{{"type": "command", ...}}].')
    specs = tuple(_read_target(raw, path, f"targets[{index}]") for index, raw in enumerate(listed))
    require_unique([spec.id for spec in specs], path, "targets")
    return specs


def _read_target(raw: Any, path: Path, place: str) -> TargetSpec:
    if not isinstance(raw, dict) or not isinstance(raw.get("type"), str) or raw["type"] not in _TYPES:
        raise AuditError(f'{path}: {place} has no known "type". Choose one of: {", ".join(_TYPES)}.')
    shape = _TYPES[raw["type"]]
    known = shape.model_fields.keys() - {"folder"}
    # Agent Fitness Bench ignores unknown keys, so one is refused only if it is a secret or a misspelling.
    for key in sorted(raw.keys() - known - {"type"}):
        if re.fullmatch(r"(?i)api[-_]?key|key|token", key):
            raise AuditError(
                f"{path}: {place}.{key} puts a key in the file. Remove it, and name the variable that holds "
                "the key in api_key_env or env_names."
            )
        if meant := find_nearest(key, known - raw.keys()):
            raise AuditError(f'{path}: {place}.{key} is not a known key. Did you mean "{meant}"?')
    kept = known if shape is not ModelSpec else raw.keys() - {"type"}
    given = {key: value for key, value in raw.items() if key in kept and value is not None}
    spec = parse_fields(shape, given, path, place)
    if isinstance(spec, CommandSpec):
        return spec.model_copy(update={"folder": _choose_folder(spec, path.absolute().parent)})
    return spec


def _choose_folder(spec: CommandSpec, beside: Path) -> Path:
    """The current folder, as in the original, unless the files it names are only beside the targets file."""
    words = [spec.executable, *spec.args] if os.sep in spec.executable else spec.args
    relative = [word for word in words if not Path(word).is_absolute()]
    for folder in (Path.cwd(), beside):
        if any(is_file(folder / word) for word in relative):
            return folder
    return Path.cwd()
