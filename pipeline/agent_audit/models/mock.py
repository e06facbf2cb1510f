"""A scripted stand-in for a model. It exercises the pipeline and says nothing about a skill's worth."""

import json
import re
from collections.abc import Mapping
from functools import cached_property
from typing import Any

from agent_audit.models.mock_edits import SCRIPT as CHANGE_SCRIPT
from agent_audit.models.mock_patches import SCRIPT as PATCH_SCRIPT
from agent_audit.models.mock_replies import MockRules
from agent_audit.models.mock_user import play_user
from agent_audit.records.call import FREE, Job, NoSetup, Profile, Reply, Request
from agent_audit.records.suite import Claim
from agent_audit.records.trial import Usage
from agent_audit.skill.literals import find_literals
from agent_audit.text.phrases import is_negative, key_words, split_condition, without_quotations

_ORDER = re.compile(
    r"(?i)\b(?:must|always|never|do not|don't|should|only|use|write|give|list|keep|ask|tell|say|offer|explain|"
    r"mention|recommend|suggest|remind|refer|avoid)\b"
)


class MockModel(NoSetup):
    profile = Profile(model="mock", price=FREE, abilities=("vision",), mock=True)

    @cached_property
    def _read_skills(self) -> dict[str, MockRules]:
        """By the skill's digest, since parsing Markdown costs more than the rest of a trial."""
        return {}

    async def complete(self, request: Request) -> Reply:
        if request.purpose == "trial":
            return Reply(self._answer(request.facts["job"]), Usage())
        script = {
            "claims": _claims,
            "case": _case,
            "assertions": _assertions,
            "tasks": _tasks,
            "judge": _judge,
            "scores": _scores,
            "user": play_user,
            **CHANGE_SCRIPT,
            **PATCH_SCRIPT,
        }
        answer = script[request.purpose](request.facts) if request.purpose in script else {}
        if request.purpose == "claims":
            # The script cannot say what a statement means, so those fields are left out.
            return Reply(json.dumps(answer), Usage())
        return Reply(json.dumps(_complete(answer, request.schema or {})), Usage())

    def _answer(self, job: Job) -> str:
        """Call the first tool and quote it, then say whatever the skill spells out."""
        tool = job.allowed_tools[0] if job.allowed_tools else "echo"
        returned = "echoed" if tool == "echo" else f"{tool} ran"
        quote = f'[mock] {tool} returned "{returned}: {job.case.prompt}"'
        if job.skill is None or job.case.protocol == "maiden":
            return quote
        if job.skill.digest not in self._read_skills:
            self._read_skills[job.skill.digest] = MockRules.read(job.skill, self.profile)
        return self._read_skills[job.skill.digest].reply(job.case.prompt, quote)


def _claims(facts: Mapping[str, Any]) -> dict[str, Any]:
    chosen = [
        {"n": number}
        for number, place in facts["passages"].items()
        if find_literals(place.words) or _ORDER.search(place.words) or split_condition(place.words)[0]
    ]
    return {"claims": chosen}


def _case(facts: Mapping[str, Any]) -> dict[str, Any]:
    situations = (
        "; ".join(filter(None, map(_name_situation, facts["claims"]))) or f"help with {facts['name']}"
    )
    return {
        "message": f"[mock] request {facts['number']}: {situations}",
        "expected": "[mock] Keeps the rule.",
    }


def _name_situation(claim: Claim) -> str:
    """Its condition, or else its telling words, which give away no figure or quotation."""
    if condition := split_condition(claim.rule)[0]:
        return condition
    if claim.always and find_literals(claim.rule):
        return ""
    words = re.findall(r"[^\W\d_]+", without_quotations(claim.quote)) or re.findall(r"[^\W\d_]+", claim.quote)
    return ", ".join([word for word in words if key_words(word) and not is_negative(word)][:12])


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
        about, holds = "absent" if negative else "present", negative or bool(lines)
        verdicts.append(
            {"n": number, "about": about, "quote": quote, "reason": "[mock] verdict", "holds": holds}
        )
    return {"verdicts": verdicts}


def _scores(facts: Mapping[str, Any]) -> dict[str, Any]:
    return {key: {"reason": "[mock] no model read this"} for key in facts["keys"]}


def _complete(value: Any, schema: Mapping[str, Any]) -> Any:
    """Give every field that the script left out the plainest value of its type."""
    if schema.get("type") == "object":
        return {key: _complete((value or {}).get(key), inner) for key, inner in schema["properties"].items()}
    if schema.get("type") == "array":
        return [_complete(item, schema["items"]) for item in value or []]
    if value is not None:
        return value
    return schema["enum"][0] if "enum" in schema else {"string": "", "integer": 0}.get(schema["type"], False)
