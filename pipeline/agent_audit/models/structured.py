"""Calls to the writer and the judge, whose answers are JSON of a known shape."""

from collections.abc import Collection, Mapping
from dataclasses import dataclass, field, replace
from functools import partial
from typing import Any, Generic, TypeVar

from pydantic import Field

from agent_audit.models.json_answer import find_problem, read_answer
from agent_audit.models.prices import bound_usd
from agent_audit.models.scheduler import CallSpec, Meter, Scheduler
from agent_audit.prompts.render import render
from agent_audit.records.call import CallError, Image, Message, Model, Profile, Reply, Request
from agent_audit.records.record import Record

Shape = TypeVar("Shape", bound=Record)


def sized(most: int, least: int = 0, **field: Any) -> Any:
    """The length to ask of a string or a list. Providers take it as a hint, so it is not held against an answer."""
    return Field(json_schema_extra={"size": [least, most]}, **field)


@dataclass(frozen=True)
class Question(Generic[Shape]):
    """`prompt` names the template that is rendered with `facts`.

    The fields of `shape` that are in `omit` are not asked for, and keep their defaults. `sizes` gives some
    fields another least and most length.
    """

    prompt: str
    system: str
    facts: Mapping[str, Any]
    shape: type[Shape]
    temperature: float = 0.0
    images: tuple[Image, ...] = ()
    omit: Collection[str] = ()
    sizes: Mapping[str, tuple[int, int]] = field(default_factory=dict)

    def build_schema(self) -> dict[str, Any]:
        """The subset of JSON Schema that every provider takes: no references, and every field required."""
        whole = self.shape.model_json_schema()

        def simplify(part: dict[str, Any], name: str = "") -> dict[str, Any]:
            if "$ref" in part:
                part = whole["$defs"][part["$ref"].rpartition("/")[2]]
            plain: dict[str, Any] = {key: part[key] for key in ("type", "enum") if key in part}
            size = self.sizes.get(name) or part.get("size")
            if part["type"] == "object":
                asked = {
                    key: simplify(one, key) for key, one in part["properties"].items() if key not in self.omit
                }
                plain |= {"properties": asked, "required": [*asked], "additionalProperties": False}
            elif part["type"] == "array":
                plain |= {"items": simplify(part["items"], f"{name}[]")}
                plain |= {"minItems": size[0], "maxItems": size[1]} if size else {}
            elif size:
                plain["maxLength"] = size[1]
            return plain

        return simplify(whole)


@dataclass(frozen=True)
class StructuredModel:
    model: Model
    scheduler: Scheduler
    meter: Meter
    timeout_s: float | None = None

    @property
    def profile(self) -> Profile:
        return self.model.profile

    async def ask(self, question: Question[Shape]) -> Shape:
        """Raises `CallError` if two tries give no answer of the question's shape."""
        schema, cap = question.build_schema(), self.profile.output_tokens
        for temperature in (question.temperature, max(question.temperature, 0.5)):
            request = Request(
                purpose=question.prompt.rpartition("/")[2],
                system=question.system,
                messages=(Message("user", render(question.prompt, **question.facts), question.images),),
                max_tokens=cap,
                temperature=temperature,
                schema=schema,
                facts=question.facts,
                find_problem=partial(find_problem, question.shape, schema),
            )
            reply = await self.scheduler.within_means(self.profile, cap, partial(self._send, request))
            if (answer := read_answer(reply, question.shape, schema)) is not None:
                return answer
            if reply.truncated and self.profile.least_output_tokens is not None:
                cap *= 2
        if reply.truncated:
            raise CallError(
                "truncated",
                f"{self.profile.model}'s answer was cut at the token limit. Raise --max-tokens, or a small --budget.",
            )
        raise CallError(
            "unreadable", f"{self.profile.model} did not answer in the JSON asked for: {reply.text[:80]!r}"
        )

    async def _send(self, request: Request, cap: int) -> Reply:
        request = replace(request, max_tokens=cap)
        bound, timeout_s = bound_usd(self.profile.price, request), self.timeout_s or self.profile.timeout_s
        spec = CallSpec(request.purpose, request.system, bound, timeout_s, self.meter)
        return (await self.scheduler.call(self.model, spec, partial(self.model.complete, request)))[0]
