"""Read `refs/schemas.json`, naming the place of anything wrong in it."""

from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from pydantic import BaseModel, ValidationError

from agent_audit.checks.decide import find_flaw
from agent_audit.errors import AuditError
from agent_audit.limits import MAX_CASES
from agent_audit.records.services import McpTool, ToolReply
from agent_audit.records.suite import Assertion, Case, Check, Claim, Suite, User, is_blank
from agent_audit.store.migrations import migrate
from agent_audit.store.stand_ins import find_server_flaws
from agent_audit.text.data import load_json
from agent_audit.text.phrases import find_nearest

# Misspelling one of these would silently change a verdict.
_VITAL_KEYS = ("evals", "prompt", "assertions", "check", "text", "quote")


@dataclass(frozen=True)
class ReadSuite:
    suite: Suite
    notes: tuple[str, ...] = ()


def read_suite(path: Path) -> ReadSuite:
    """An absent file is an empty suite."""
    return parse_suite(load_json(path), path) if path.exists() else ReadSuite(Suite())


def parse_suite(raw: Any, path: Path) -> ReadSuite:
    if not isinstance(raw, dict):
        raise AuditError(
            f'{path}: the top level must be an object such as {{"skill_name": "...", "evals": []}}.'
        )
    if isinstance(raw.get("evals"), list) and len(raw["evals"]) > MAX_CASES:
        raise AuditError(f"{path}: more than {MAX_CASES:,} cases. Split the suite and use --suite.")
    notes = tuple(dict.fromkeys(_find_misspellings(raw, path)))
    try:
        suite = Suite.model_validate(_tidy(migrate(Suite, raw)))
    except ValidationError as error:
        raise AuditError(_explain(error, path)) from error
    if flaw := next(_find_flaws(suite), None):
        raise AuditError(f"{path}: {flaw}")
    named = {
        name for case in suite.evals for name in (case.claim, *(one.claim for one in case.assertions)) if name
    }
    if suite.claims and (unknown := sorted(named.difference(claim.id for claim in suite.claims))):
        notes += (f"{path}: no rule has the id {unknown[0]!r}, so its cases cover none. Correct the name.",)
    return ReadSuite(suite, notes)


def is_real(case: Case) -> bool:
    """False for the blank template's placeholder."""
    return not is_blank(case.prompt)


def _tidy(raw: dict[str, Any]) -> dict[str, Any]:
    """Take null as absent, a bare string as an assertion's text, and a missing id as the case's position."""
    suite = _without_nulls(raw)
    if isinstance(suite.get("evals"), list):
        # One at a time, so that a large suite is not in memory a third time.
        suite["evals"] = (_tidy_case(case, number) for number, case in enumerate(raw["evals"], 1))
    return suite


def _tidy_case(raw: Any, number: int) -> Any:
    if not isinstance(raw, dict):
        return raw
    case = {"id": number, **_without_nulls(raw)}
    if isinstance(case.get("assertions"), list):
        listed = ({"text": entry} if isinstance(entry, str) else entry for entry in case["assertions"])
        case["assertions"] = [
            _tidy_assertion(entry) if isinstance(entry, dict) else entry for entry in listed
        ]
    if isinstance(image := case.get("image"), str):
        case["image"] = {"url" if image.startswith("http") else "file": image}
    # Results belong to a run. The blank template fills these with prose.
    return {key: value for key, value in case.items() if key not in ("actual_output", "verdict", "timing")}


def _tidy_assertion(raw: dict[str, Any]) -> dict[str, Any]:
    assertion = {
        key: value for key, value in _without_nulls(raw).items() if key not in ("passed", "evidence")
    }
    if isinstance(flag := assertion.get("human_review"), str) and is_blank(flag):
        del assertion["human_review"]
    if isinstance(check := assertion.get("check"), dict):
        assertion.setdefault("text", " ".join(str(value) for value in check.values()))
    return assertion


def _without_nulls(raw: dict[str, Any]) -> dict[str, Any]:
    return {key: value for key, value in raw.items() if value is not None}


def _objects(raw: Any, key: str, place: str) -> Iterator[tuple[str, dict[str, Any]]]:
    entries = raw.get(key)
    for index, entry in enumerate(entries if isinstance(entries, list) else ()):
        if isinstance(entry, dict):
            yield f"{place}{key}[{index}].", entry


def _find_misspellings(raw: dict[str, Any], path: Path) -> Iterator[str]:
    objects: list[tuple[str, dict[str, Any], type[BaseModel]]] = [("", raw, Suite)]
    objects += [(place, claim, Claim) for place, claim in _objects(raw, "claims", "")]
    for place, case in _objects(raw, "evals", ""):
        objects.append((place, case, Case))
        objects += [(inner, entry, Assertion) for inner, entry in _objects(case, "assertions", place)]
    known = {
        kind: {f.alias or name for name, f in kind.model_fields.items()} for kind in {o[2] for o in objects}
    }
    seen: set[tuple[str, frozenset[str]]] = set()
    for place, entry, kind in objects:
        for key in sorted(entry.keys() - known[kind]):
            absent = frozenset(known[kind] - entry.keys())
            if (key, absent) in seen or key.startswith(("_", "$")):
                continue
            seen.add((key, absent))
            if kind is Case and key in User.model_fields:
                yield f'{path}: {place}{key} has no effect there. Put it inside the case\'s "user".'
            elif meant := find_nearest("mcp" if key.lower().startswith("mcp") else key, absent):
                message = f'{path}: {place}{key} is not a known key. Did you mean "{meant}"?'
                if meant in _VITAL_KEYS:
                    raise AuditError(f"{message} To keep it as a note of your own, start it with _.")
                yield f"{message} It is kept and has no effect."
    if "evals" not in raw and (
        lists := [k for k, v in raw.items() if k not in known[Suite] and _holds_cases(v)]
    ):
        raise AuditError(f'{path}: cases are under "{lists[0]}". Rename that key to "evals".')


def _holds_cases(value: object) -> bool:
    return isinstance(value, list) and any(isinstance(entry, dict) and "prompt" in entry for entry in value)


def _explain(error: ValidationError, path: Path) -> str:
    problem = error.errors()[0]
    # A union adds the name of the member that was tried.
    steps = [
        step for step in problem["loc"] if not str(step).startswith(("tuple[", "dict[", "[key]", "McpTool"))
    ]
    steps = steps[:-1] if steps[-1:] in (["int"], ["str"]) else steps
    place = "".join(f"[{step}]" if isinstance(step, int) else f".{step}" for step in steps).lstrip(".")
    cause = (
        problem["msg"].removeprefix("Value error, ").replace("tuple", "list").replace("dictionary", "object")
    )
    if place == "format":
        return f"{path}: format {problem['input']!r} is not one that this agent-audit reads. Upgrade it."
    if problem["type"] == "extra_forbidden":
        owners: dict[str, tuple[type[BaseModel], str]] = {
            "user": (User, "user"),
            "check": (Check, "check"),
            "replies": (ToolReply, "reply"),
        }
        parent = next((step for step in reversed(steps[:-1]) if isinstance(step, str)), "")
        kind, noun = owners.get(parent, (McpTool, "tool"))
        meant = find_nearest(str(steps[-1]), kind.model_fields, 0.6)
        cause = f"not a key of a {noun}" + (f'; did you mean "{meant}"' if meant else "")
    elif problem["type"] == "missing":
        cause = "this key is missing"
    elif problem["type"] != "value_error" and not isinstance(problem["input"], dict | list):
        cause += f", not {str(problem['input'])[:40]!r}"
    return f"{path}: {place}: {cause}. Correct it there; the file has not been changed."


def _find_flaws(suite: Suite) -> Iterator[str]:
    for label, ids in (("claims", [c.id for c in suite.claims]), ("evals", [str(c.id) for c in suite.evals])):
        seen: set[str] = set()
        for index, name in enumerate(ids):
            if name in seen:
                yield f"{label}[{index}]: the id {name} is used twice. Give each its own."
            seen.add(name)
    yield from find_server_flaws(suite.mcp or {}, "mcp")
    for index, case in enumerate(suite.evals):
        yield from find_server_flaws(case.mcp, f"evals[{index}].mcp")
        if "prompt" not in case.model_fields_set and case.real_assertions:
            yield f'evals[{index}]: it has assertions but no "prompt". Add the user\'s message.'
        if not case.assertions and (case.model_extra or {}).get("expectations"):
            yield f'evals[{index}].expectations: this file calls them "assertions". Rename the key.'
        for number, assertion in enumerate(case.assertions):
            if (check := assertion.check) is None:
                continue
            too_late = (check.turn or 1) > case.most_turns and f"the case has no turn {check.turn}"
            if flaw := find_flaw(check) or too_late:
                yield f"evals[{index}].assertions[{number}].check: {flaw}. Correct it there."
