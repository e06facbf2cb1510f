"""Find a model's JSON answer among the reasoning, prose and code fences around it."""

import json
import re
from collections.abc import Iterator, Mapping
from contextlib import suppress
from itertools import islice
from typing import Any, TypeVar

from pydantic import ValidationError

from agent_audit.models.reasoning import strip_reasoning
from agent_audit.records.call import Reply
from agent_audit.records.record import Record
from agent_audit.records.trial import Usage

Shape = TypeVar("Shape", bound=Record)

_OPENING = re.compile(r'\{\s*"')
_MOST_OBJECTS = 200


def read_answer(reply: Reply, shape: type[Shape], schema: Mapping[str, Any]) -> Shape | None:
    """The one answer of this shape. Two that differ are none, since either could be a draft or a quotation."""
    try:
        found = [json.loads(reply.text)]
    except (ValueError, RecursionError):
        # JSON inside a reply that was cut may be a draft within reasoning that never ended.
        objects = () if reply.truncated else islice(_find_objects(_skip_reasoning(reply.text)), _MOST_OBJECTS)
        found = [one for one in objects if one.keys() & schema["properties"].keys()]
    answers: list[Shape] = []
    for one in found:
        with suppress(ValueError, RecursionError):
            spelt = json.dumps(_match_enums(one, schema), ensure_ascii=False)
            answers.append(shape.model_validate_json(spelt.encode(errors="replace")))
    return answers[0] if answers and all(one == answers[0] for one in answers) else None


def find_problem(shape: type[Shape], schema: Mapping[str, Any], text: str) -> str | None:
    """Why `read_answer` finds no answer in this text, in words that its writer can act on."""
    if read_answer(Reply(text, Usage()), shape, schema) is not None:
        return None
    cause = ""
    try:
        shape.model_validate_json(text[max(text.find("{"), 0) : text.rfind("}") + 1] or text)
    except ValidationError as error:
        first = error.errors()[0]
        cause = f" ({': '.join(filter(None, ['.'.join(map(str, first['loc'])), first['msg']]))})"
    return f"the answer was not one JSON object that fits the schema{cause}"


def _skip_reasoning(text: str) -> str:
    """An answer may quote a closing mark, and then nothing after that mark is JSON."""
    rest = strip_reasoning(text)
    quoted = text.lstrip().startswith(("{", "```")) and not _OPENING.search(rest)
    return text if quoted else rest


def _find_objects(text: str) -> Iterator[dict[str, Any]]:
    """Each outermost object. What cannot be read is given as an empty one."""
    at = 0
    while opening := _OPENING.search(text, at):
        try:
            found, at = json.JSONDecoder().raw_decode(text, opening.start())
        except (ValueError, RecursionError) as error:
            found, at = {}, max(getattr(error, "pos", 0), opening.end())
        yield found


def _match_enums(value: Any, schema: Mapping[str, Any]) -> Any:
    """Providers may change the case of an enum's value, and a model held to no schema writes "4" as 4."""
    if isinstance(value, dict):
        return {
            key: _match_enums(one, schema.get("properties", {}).get(key, {})) for key, one in value.items()
        }
    if isinstance(value, list):
        return [_match_enums(one, schema.get("items", {})) for one in value]
    if isinstance(value, str | int) and value not in (choices := schema.get("enum", ())):
        return next((one for one in choices if str(one).lower() == str(value).lower()), value)
    return value
