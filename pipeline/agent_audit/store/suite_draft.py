"""Change `refs/schemas.json` without losing a person's edits or another audit's.

Each change rereads the file under a lock and alters the JSON as it stands, so unknown keys and their
order survive.
"""

from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from copy import deepcopy
from typing import Any

from agent_audit.files import lock_for, write_json
from agent_audit.records.record import Record
from agent_audit.records.services import McpTool
from agent_audit.records.suite import Assertion, Case, Claim, Dropped, Suite
from agent_audit.store.assertion_rules import default_assertions_doc
from agent_audit.store.paths import SkillPaths
from agent_audit.store.suite import is_real, parse_suite
from agent_audit.text.data import load_json

_ABOUT = "The test suite that agent-audit runs for this skill. Edit it and commit it: your changes are kept."


def to_json(record: Record) -> dict[str, Any]:
    return record.model_dump(mode="json", exclude_defaults=True)


def assertion_to_json(assertion: Assertion) -> dict[str, Any]:
    return {
        "text": assertion.text,
        "passed": None,
        "evidence": None,
        "human_review": False,
        **to_json(assertion),
    }


def case_to_json(case: Case) -> dict[str, Any]:
    """The protocol's keys are always written; ours only when they say something."""
    named = {key: value for key in ("claim", "also", "style") if (value := getattr(case, key))}
    protocol: dict[str, Any] = {
        "prompt": "",
        "expected_output": "",
        "actual_output": None,
        "assertions": [],
        "verdict": None,
    }
    entry = {"id": case.id, **named, **protocol, "timing": None, **to_json(case)}
    return entry | {"assertions": [assertion_to_json(assertion) for assertion in case.assertions]}


class Draft:
    """The suite file, open for change."""

    def __init__(self, raw: dict[str, Any], suite: Suite) -> None:
        self._raw = raw
        self.suite = suite
        self._cases = {
            str(case.id): (case, entry)
            for case, entry in zip(suite.evals, raw.get("evals") or [], strict=True)
        }

    def case(self, like: Case) -> Case | None:
        """The stored case, unless it has been removed or given another prompt since it was read."""
        stored, _ = self._cases.get(str(like.id), (None, None))
        return stored if stored is not None and stored.prompt == like.prompt else None

    def add_claims(self, claims: Sequence[Claim]) -> None:
        known = {claim.id for claim in self.suite.claims}
        if new := [to_json(claim) for claim in claims if claim.id not in known]:
            self._list("claims").extend(new)

    def add_cases(self, cases: Sequence[Case]) -> None:
        """Number the cases and store them, in place of the template's placeholders first."""
        blanks = [
            (case, entry) for case, entry in self._cases.values() if not (is_real(case) or case.planned)
        ]
        numbers = [int(name) for name in self._cases if name.isdecimal()]
        for case in cases:
            if blanks and not blanks[0][0].real_assertions:
                blank, entry = blanks.pop(0)
                number = blank.id if str(blank.id).isdecimal() else max(numbers, default=0) + 1
            else:
                number, entry = max(numbers, default=0) + 1, {}
                self._list("evals").append(entry)
            numbers.append(int(number))
            entry.update(case_to_json(case.model_copy(update={"id": number})))

    def fill_case(self, planned: Case, case: Case) -> None:
        entry = self._cases[str(planned.id)][1]
        spelt = case_to_json(case.model_copy(update={"id": planned.id}))
        spelt |= {key: value for key, value in entry.items() if key not in (*spelt, "also", "needs")}
        entry.clear()
        entry.update(spelt)

    def set_fields(self, case: Case, values: Mapping[str, Any]) -> None:
        """None removes a key."""
        _update(self._cases[str(case.id)][1], values)

    def set_assertions(self, case: Case, assertions: Sequence[Assertion]) -> None:
        """Assertions that are already stored keep their JSON exactly."""
        stored, entry = self._cases[str(case.id)]
        entries = entry.get("assertions") or []
        entry["assertions"] = [
            entries[stored.assertions.index(one)] if one in stored.assertions else assertion_to_json(one)
            for one in assertions
        ]

    def set_claim(self, claim_id: str, values: Mapping[str, Any]) -> None:
        for entry in self._list("claims"):
            if entry["id"] == claim_id:
                _update(entry, values)

    def remove_claim(self, claim_id: str) -> None:
        self._raw["claims"] = [entry for entry in self._list("claims") if entry["id"] != claim_id]

    def forget_claim(self, case: Case, claim_id: str) -> None:
        entry = self._cases[str(case.id)][1]
        if claim_id in case.also:
            _update(entry, {"also": [name for name in case.also if name != claim_id] or None})
        for named in (entry, *(entry.get("assertions") or ())):
            if isinstance(named, dict) and named.get("claim") == claim_id:
                del named["claim"]

    def remove_case(self, case: Case) -> None:
        _, entry = self._cases[str(case.id)]
        self._raw["evals"] = [other for other in self._list("evals") if other is not entry]

    def set_unread(self, unread: Mapping[str, int]) -> None:
        _update(self._raw, {"unread": dict(unread) or None})

    def set_default(self, key: str, value: Any) -> None:
        if self._raw.get(key) is None:
            self._raw[key] = value

    def add_tools(self, servers: Mapping[str, Mapping[str, McpTool]]) -> None:
        self.set_default("mcp", {})
        for server, tools in servers.items():
            for name, tool in tools.items():
                self._raw["mcp"].setdefault(server, {}).setdefault(name, to_json(tool))

    def note_dropped(self, dropped: Sequence[Dropped]) -> None:
        if new := [to_json(entry) for entry in dropped if entry not in self.suite.dropped]:
            self._list("dropped").extend(new)

    def _list(self, key: str) -> list[Any]:
        self._raw[key] = self._raw.get(key) or []
        return self._raw[key]  # type: ignore[no-any-return]


def _update(entry: dict[str, Any], values: Mapping[str, Any]) -> None:
    for key, value in values.items():
        if value is None:
            entry.pop(key, None)
        else:
            entry[key] = value


@contextmanager
def edit_suite(paths: SkillPaths, skill_name: str) -> Iterator[Draft]:
    """Yield the suite as it is on disk, and save it if it changed. The block must not await."""
    with lock_for(paths.suite):
        if paths.readable_suite.exists():
            raw = load_json(paths.readable_suite)
        else:
            raw = {"$schema_doc": _ABOUT, "$assertions_doc": default_assertions_doc(), "format": 1}
            raw |= {"skill_name": skill_name, "claims": [], "evals": []}
        before = deepcopy(raw)
        suite = parse_suite(raw, paths.readable_suite).suite
        yield Draft(raw, suite)
        if raw != before:
            raw.setdefault("$assertions_doc", default_assertions_doc())
            raw.setdefault("format", 1)
            if not suite.skill_name or suite.skill_name.startswith("<"):
                raw["skill_name"] = skill_name
            write_json(paths.suite.resolve(), raw, durable=True)
