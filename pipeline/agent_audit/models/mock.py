"""A scripted stand-in for a model. It exercises the pipeline and says nothing about a skill's worth."""

import json
import re
from collections.abc import Mapping
from functools import cached_property
from typing import Any

from agent_audit.models.mock_edits import read_edit
from agent_audit.records.call import FREE, Job, NoSetup, Profile, Reply, Request
from agent_audit.records.skill import Skill
from agent_audit.records.trial import Usage
from agent_audit.skill.literals import find_literals
from agent_audit.skill.statements import split_statements
from agent_audit.text.phrases import is_negative, key_words, split_condition

_Phrases = tuple[list[str], list[str], list[str]]
_ORDER = re.compile(r"(?i)\b(?:must|always|never|do not|don't|should|only|use|write|give|list|keep|ask)\b")


class MockModel(NoSetup):
    profile = Profile(model="mock", price=FREE, abilities=("vision",), mock=True)

    @cached_property
    def _phrases(self) -> dict[str, _Phrases]:
        """`_find_phrases` by the skill's digest, since parsing Markdown costs more than the rest of a trial."""
        return {}

    async def complete(self, request: Request) -> Reply:
        if request.purpose == "trial":
            return Reply(self._answer(request.facts["job"]), Usage())
        script = {
            "claims": _claims,
            "case": _case,
            "assertions": _assertions,
            "tasks": _tasks,
            "edit": read_edit,
            "judge": _judge,
        }
        answer = script[request.purpose](request.facts) if request.purpose in script else {}
        return Reply(json.dumps(_complete(answer, request.schema or {})), Usage())

    def _answer(self, job: Job) -> str:
        """Call the first tool and quote it, then say whatever the skill spells out."""
        tool = job.allowed_tools[0] if job.allowed_tools else "echo"
        returned = "echoed" if tool == "echo" else f"{tool} ran"
        quote = f'[mock] {tool} returned "{returned}: {job.case.prompt}"'
        if job.skill is None or job.case.protocol == "maiden":
            return quote
        if job.skill.digest not in self._phrases:
            self._phrases[job.skill.digest] = _find_phrases(job.skill)
        first, middle, last = self._phrases[job.skill.digest]
        return "\n".join([*first, quote, *middle, *last])


def _find_phrases(skill: Skill) -> _Phrases:
    """What the skill says that a reply must start with, contain and end with."""
    first: list[str] = []
    middle: list[str] = []
    last: list[str] = []
    for place in split_statements(skill, skill.main.path):
        for literal in find_literals(place.words):
            check = literal.checks[0]
            words = "\n".join(check.value) if isinstance(check.value, tuple) else check.value
            if isinstance(words, str):
                {"starts_with": first, "ends_with": last}.get(check.kind, middle).append(words)
    return first[:1], middle, last[:1]


def _claims(facts: Mapping[str, Any]) -> dict[str, Any]:
    chosen = [
        {"n": number, "id": "", "scope": "always"}
        for number, place in enumerate(facts["passages"], 1)
        if find_literals(place.words) or _ORDER.search(place.words)
    ]
    return {"claims": chosen[: facts["most"]]}


def _case(facts: Mapping[str, Any]) -> dict[str, Any]:
    situation = split_condition(facts["rule"])[0] or f"help with {facts['name']}"
    return {"message": f"[mock] request {facts['number']}: {situation}", "expected": "[mock] Keeps the rule."}


def _tasks(facts: Mapping[str, Any]) -> dict[str, Any]:
    return {f"task_{number}": f"[mock] task {number} for {facts['name']}" for number in (1, 2)}


def _assertions(facts: Mapping[str, Any]) -> dict[str, Any]:
    """If code proposed no check for the case, add a placeholder, so that the judge is exercised too."""
    if facts["present"]:
        return {}
    return {"assertions": [{"rule": facts["own"] or "expected", "text": "", "check": "judge"}]}


def _judge(facts: Mapping[str, Any]) -> dict[str, Any]:
    """An assertion holds if it is a prohibition, or shares a word with some line of the work."""
    verdicts = []
    for number, assertion in enumerate(facts["assertions"], 1):
        lines = [line for line in facts["work"].splitlines() if key_words(line) & key_words(assertion)]
        negative = is_negative(assertion)
        quote = "" if negative or not lines else lines[0]
        verdicts.append(
            {"n": number, "quote": quote, "reason": "[mock] verdict", "holds": negative or bool(lines)}
        )
    return {"verdicts": verdicts}


def _complete(value: Any, schema: Mapping[str, Any]) -> Any:
    """Give every field that the script left out the plainest value of its type."""
    if schema.get("type") == "object":
        return {key: _complete((value or {}).get(key), inner) for key, inner in schema["properties"].items()}
    if schema.get("type") == "array":
        return [_complete(item, schema["items"]) for item in value or []]
    if value is not None:
        return value
    return schema["enum"][0] if "enum" in schema else {"string": "", "integer": 0}.get(schema["type"], False)
