"""Small schema-constrained calls to the writer and the judge."""

import json
import re
from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from functools import cache
from typing import Any

from agent_audit.models.prices import bound_usd
from agent_audit.models.scheduler import CallSpec, Meter, Scheduler
from agent_audit.prompts.render import render
from agent_audit.records.call import CallError, Image, Message, Model, Profile, Request

Schema = dict[str, Any]


def fields(**properties: Schema) -> Schema:
    return {
        "type": "object",
        "properties": properties,
        "required": [*properties],
        "additionalProperties": False,
    }


def string(max_length: int) -> Schema:
    """A small model loops without a length limit."""
    return {"type": "string", "maxLength": max_length}


def one_of(values: Iterable[str]) -> Schema:
    return {"type": "string", "enum": list(values)}


def many(item: Schema, least: int, most: int) -> Schema:
    return {"type": "array", "items": item, "minItems": least, "maxItems": most}


@dataclass(frozen=True)
class Question:
    """`purpose` names the prompt file, which is rendered with `facts`."""

    purpose: str
    system: str
    facts: Mapping[str, Any]
    schema: Schema
    temperature: float = 0.0
    images: tuple[Image, ...] = ()


@dataclass(frozen=True)
class StructuredModel:
    model: Model
    scheduler: Scheduler
    meter: Meter
    timeout_s: float | None = None

    @property
    def profile(self) -> Profile:
        return self.model.profile

    async def ask(self, question: Question) -> dict[str, Any]:
        """Return an answer of the schema's shape, or raise `CallError`."""
        prompt = render(question.purpose, **question.facts)
        for temperature in (question.temperature, max(question.temperature, 0.5)):
            request = Request(
                purpose=question.purpose,
                system=question.system,
                messages=(Message("user", prompt, question.images),),
                max_tokens=self.profile.output_tokens,
                temperature=temperature,
                schema=question.schema,
                facts=question.facts,
            )
            text, truncated = await self._send(request)
            if answer := _parse(text, question.schema):
                return answer
        if truncated:
            raise CallError("truncated", f"{self.profile.model}'s answer was cut at the token limit")
        raise CallError(
            "unreadable", f"{self.profile.model} did not answer in the JSON asked for: {text[:80]!r}"
        )

    async def _send(self, request: Request) -> tuple[str, bool]:
        timeout_s = self.timeout_s or self.profile.timeout_s
        spec = CallSpec(
            request.purpose, request.system, bound_usd(self.profile.price, request), timeout_s, self.meter
        )
        reply, _ = await self.scheduler.call(self.model, spec, lambda: self.model.complete(request))
        return reply.text, reply.truncated


def _parse(text: str, schema: Schema) -> dict[str, Any] | None:
    """Read the first JSON object, past any thinking or code fence around it."""
    text = re.sub(r"\A\s*<think>.*?</think>", "", text, flags=re.DOTALL)
    try:
        found, _ = json.JSONDecoder().raw_decode(text, text.index("{"))
        answer: dict[str, Any] = json.loads(json.dumps(found, ensure_ascii=False).encode(errors="replace"))
    except (ValueError, RecursionError):
        return None
    return answer if _shape_validator()(schema).is_valid(answer) else None


@cache
def _shape_validator() -> Any:
    """Providers treat sizes as hints, so only types and keys are held against an answer."""
    import jsonschema

    hints = ("maxLength", "minItems", "maxItems", "additionalProperties")
    extend: Any = jsonschema.validators.extend
    return extend(jsonschema.Draft202012Validator, dict.fromkeys(hints, lambda *_: None))
