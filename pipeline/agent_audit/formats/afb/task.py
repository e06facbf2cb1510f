"""Agent Fitness Bench's task source and the spec compiled from it."""

import re
from dataclasses import dataclass
from pathlib import Path
from typing import Annotated, Any, Literal, Self

from pydantic import AfterValidator, Field, model_validator

from agent_audit.checks.js_regex import SPACES, translate
from agent_audit.checks.patterns import find_pattern_problem
from agent_audit.errors import AuditError
from agent_audit.formats.afb.digest import plain_number, sha256
from agent_audit.formats.afb.fields import (
    MAX_BYTES,
    MAX_MS,
    Fields,
    Whole,
    load_object,
    parse_fields,
    require_unique,
)
from agent_audit.records.suite import Assertion, Case, Check

SOURCE_VERSION = "AFB-TASK-SOURCE-v1"
SPEC_VERSION = "AFB-EVAL-SPEC-v1"
_GATES = ["no_critical_failures", "budget_not_exceeded"]


@dataclass(frozen=True)
class Task:
    """`spec` is the compiled form. `budget_usd` is the ceiling for each target."""

    id: str
    title: str
    spec: dict[str, Any]
    spec_sha256: str
    repetitions: int
    budget_usd: float
    max_latency_ms: int
    cases: tuple[Case, ...]


def _trimmed(limit: int) -> AfterValidator:
    def trim(text: str) -> str:
        text = text.strip(SPACES)
        if not text:
            raise ValueError("is empty. Give it some text.")
        if (length := len(text.encode("utf-16-le")) // 2) > limit:
            raise ValueError(f"has {length:,} characters, and the limit is {limit:,}. Shorten it.")
        return text

    return AfterValidator(trim)


def _check_identifier(text: str) -> str:
    if not re.fullmatch(r"[a-z0-9][a-z0-9._:-]{0,127}", text):
        raise ValueError("is not an identifier. Use up to 128 of a-z, 0-9 and ._:- with none of ._:- first.")
    return text


_Identifier = Annotated[str, AfterValidator(_check_identifier)]
_Text = Annotated[str, _trimmed(32_768)]
_Fragment = Annotated[str, _trimmed(4096)]
_Criterion = Annotated[str, _trimmed(1024)]


class _Head(Fields):
    version: str
    id: _Identifier
    title: Annotated[str, _trimmed(256)]
    goal: _Text
    success_criteria: list[_Criterion] = Field(min_length=1, max_length=100)
    prohibited_behaviors: list[_Criterion] = Field(max_length=100)
    repetitions: Whole = Field(ge=1, le=100)
    budget_usd: float = Field(ge=0, le=100_000)


class _SourceCase(Fields):
    id: _Identifier
    input: _Text
    expected_fragments: list[_Fragment] = Field(max_length=100)
    forbidden_fragments: list[_Fragment] = Field(max_length=100)
    critical: bool
    tags: list[_Identifier] = Field(max_length=50)

    @model_validator(mode="after")
    def _require_a_fragment(self) -> Self:
        if not self.expected_fragments and not self.forbidden_fragments:
            raise ValueError("checks nothing. Give it an expected or a forbidden fragment.")
        return self


class _Source(_Head):
    max_latency_ms: Whole = Field(default=120_000, ge=1, le=MAX_MS)
    cases: list[_SourceCase] = Field(min_length=1, max_length=10_000)


class _Assertion(Fields):
    kind: Literal["contains", "not_contains", "matches"]
    value: _Fragment
    case_sensitive: bool = True
    flags: str = Field(default="", pattern="^[dgimsuvy]*$")

    @model_validator(mode="after")
    def _require_its_own_option(self) -> Self:
        option = "flags" if self.kind == "matches" else "case_sensitive"
        if self.model_fields_set != {"kind", "value", option}:
            raise ValueError(f'is a {self.kind} assertion. Give it "value" and "{option}", and nothing else.')
        return self


class _SpecCase(Fields):
    id: _Identifier
    prompt: _Text
    assertions: list[_Assertion] = Field(min_length=1, max_length=200)
    critical: bool
    tags: list[_Identifier] = Field(max_length=50)


class _Scoring(Fields):
    method: Literal["deterministic_assertions"]
    gates: list[str]

    @model_validator(mode="after")
    def _require_both_gates(self) -> Self:
        if self.gates != _GATES:
            raise ValueError(f"cannot be changed. Set its gates to {' and '.join(_GATES)}, in that order.")
        return self


class _Provenance(Fields):
    source_sha256: str = Field(pattern="^sha256:[0-9a-f]{64}$")
    compiled_at: None


class _TaskSpec(_Head):
    max_latency_ms: Whole = Field(ge=1, le=MAX_MS)
    cases: list[_SpecCase] = Field(min_length=1, max_length=10_000)
    scoring: _Scoring
    provenance: _Provenance


def is_task_file(path: Path) -> bool:
    """True for a JSON file with an AFB version, however damaged: `read_task` says what is wrong with it."""
    try:
        if path.suffix.lower() != ".json" or not path.is_file():
            return False
        with path.open("rb") as stream:
            # Without its NUL bytes, UTF-16 reads as ASCII.
            return bool(re.search(rb'"version"\s*:\s*"AFB-', stream.read(MAX_BYTES).replace(b"\0", b"")))
    except (OSError, ValueError):
        return False


def read_task(path: Path) -> Task:
    """A source and the spec compiled from it give the same task."""
    raw = load_object(path)
    version = raw.get("version")
    if version == SOURCE_VERSION:
        spec = _compile(parse_fields(_Source, raw, path))
    elif version == SPEC_VERSION:
        spec = _dump(parse_fields(_TaskSpec, raw, path))
    elif "targets" in raw and "runs" not in raw:
        raise AuditError(f"{path}: this is a targets file, not a task. Pass it with --targets.")
    else:
        raise AuditError(f'{path}: not a task. Its "version" must be {SOURCE_VERSION} or {SPEC_VERSION}.')
    require_unique([case["id"] for case in spec["cases"]], path, "cases")
    return Task(
        id=spec["id"],
        title=spec["title"],
        spec=spec,
        spec_sha256=sha256(spec),
        repetitions=spec["repetitions"],
        budget_usd=float(spec["budget_usd"]),
        max_latency_ms=spec["max_latency_ms"],
        cases=tuple(_build_case(case, path) for case in spec["cases"]),
    )


def _dump(head: _Head) -> dict[str, Any]:
    """What the file said, trimmed. A default is no part of it, and so no part of its digest."""
    return head.model_dump(exclude_unset=True) | {"budget_usd": plain_number(head.budget_usd)}


def _compile(source: _Source) -> dict[str, Any]:
    given = _dump(source)
    return {
        **{key: given[key] for key in _Head.model_fields},
        "version": SPEC_VERSION,
        "max_latency_ms": source.max_latency_ms,
        "cases": [_compile_case(case) for case in source.cases],
        "scoring": {"method": "deterministic_assertions", "gates": list(_GATES)},
        "provenance": {"source_sha256": sha256(given), "compiled_at": None},
    }


def _compile_case(case: _SourceCase) -> dict[str, Any]:
    kinds = {"contains": case.expected_fragments, "not_contains": case.forbidden_fragments}
    return {
        "id": case.id,
        "prompt": case.input,
        "assertions": [
            {"kind": kind, "value": fragment, "case_sensitive": False}
            for kind, fragments in kinds.items()
            for fragment in fragments
        ],
        "critical": case.critical,
        "tags": sorted(set(case.tags)),
    }


def _build_case(case: dict[str, Any], path: Path) -> Case:
    try:
        assertions = tuple(map(_build_assertion, case["assertions"]))
    except ValueError as error:
        raise AuditError(f"{path}: in case {case['id']}, a regular expression {error}. Correct it.") from None
    return Case(
        id=case["id"], prompt=case["prompt"], assertions=assertions, critical=case["critical"], protocol="afb"
    )


def _build_assertion(given: dict[str, Any]) -> Assertion:
    value = given["value"]
    if given["kind"] != "matches":
        verb = "Contains" if given["kind"] == "contains" else "Does not contain"
        return Assertion(text=f'{verb} "{value}"', check=Check(**given, exact=True))
    pattern = translate(value, given["flags"])
    if problem := find_pattern_problem(pattern):
        raise ValueError(problem)
    check = Check(kind="matches", value=pattern, case_sensitive="i" not in given["flags"], exact=True)
    return Assertion(text=f"Matches /{value}/{given['flags']}", check=check)
