"""Check a request before it leaves the trial, and bound its cost.

A command in the sandbox can reach the gateway, so a request is untrusted. The model's server must not be made to
fetch, search or run anything for it: that would be a way onto the network, and is billed apart from tokens.
"""

import json
import re
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from typing import Any

from agent_audit.models.prices import IMAGE_TOKENS, ceiling_usd
from agent_audit.records.call import Profile
from agent_audit.targets.agents.gateway.dialects import WITHHELD, Dialect, Json, keep

# What these hold is the agent's own data, which the server does not act on.
_OPAQUE = (
    *("inputschema", "inputexamples", "parameters", "parametersjsonschema", "args", "response"),
    *("schema", "responseschema", "responsejsonschema"),
)
_OWN_TOOLS = ("custom", "function", "namespace")
_REFERENCES = ("fileid", "fileurl", "fileuri", "serverurl")
_SERVER_TYPE = re.compile(r"(web_search|web_fetch|code_execution|advisor)_\d+|mcp_toolset|item_reference")
_FIELD = re.compile(r"\w{1,40}", re.ASCII)
_MEDIA_TYPE = re.compile(r"data:([^;,]*)")
# The instructions that a provider adds for tools, and the most that one image comes to on any model.
_ADDED_TOKENS = 2000
_LARGEST_IMAGE_TOKENS = 8 * IMAGE_TOKENS


class RefusedRequestError(Exception):
    """The message is what the sender is told."""


@dataclass(frozen=True)
class Screened:
    """`text` is what is sent. `bound_usd` is None if the price is unknown. `dropped` are its unknown fields."""

    body: Json
    text: str
    bound_usd: float | None
    dropped: frozenset[str] = frozenset()


def screen(
    data: bytes, dialect: Dialect, model: str, profile: Profile, amend: Callable[[Json], None] | None = None
) -> Screened:
    """What `amend` adds to the request is checked and priced with the rest."""
    try:
        body = keep(asked := json.loads(data), dialect.fields)
        if amend is not None:
            amend(body)
        if "model" in dialect.fields and body.get("model") != model:
            raise RefusedRequestError(
                f"this trial may use only {model}, and {body.get('model')} was asked for"
            )
        output_tokens = dialect.limit(body, profile.output_tokens)
        extra_tokens = sum(_check(key, part, profile) for key, part in _walk("", body))
        text = json.dumps(body, ensure_ascii=False).encode(errors="replace")
    except (ValueError, LookupError, TypeError, AttributeError, RecursionError) as error:
        raise RefusedRequestError("the request is not of a form that the model takes") from error
    # A token is at least one byte, so bytes stand in for tokens.
    input_tokens = len(text) + extra_tokens + _ADDED_TOKENS
    bound_usd = ceiling_usd(profile.price, input_tokens=input_tokens, output_tokens=output_tokens)
    dropped = frozenset(filter(_FIELD.fullmatch, asked)).difference(dialect.fields, WITHHELD)
    return Screened(body, text.decode(), bound_usd, dropped)


def _walk(key: str, value: Any) -> Iterator[tuple[str, Json]]:
    """Each object with the key that it stands under. Gemini takes a key in either of two spellings."""
    if isinstance(value, list):
        for item in value:
            yield from _walk(key, item)
    elif isinstance(value, dict):
        yield key, value
        for name, item in value.items():
            if _fold(name) not in _OPAQUE and (name, value.get("type")) != ("input", "tool_use"):
                yield from _walk(_fold(name), item)


def _fold(name: str) -> str:
    return name.replace("_", "").lower()


def _check(key: str, part: Json, profile: Profile) -> int:
    """Returns how many tokens the part may cost beyond its size in bytes, which is negative for a large image."""
    fields = {_fold(name): value for name, value in part.items()}
    kind = part.get("type")
    if (key == "tools" and not _is_own_tool(part)) or _SERVER_TYPE.fullmatch(str(kind)):
        raise RefusedRequestError(
            f"a tool that the model's server runs ({kind or ', '.join(part)}) is not allowed"
        )
    inline = [fields[name] for name in ("url", "imageurl", "filedata") if isinstance(fields.get(name), str)]
    addresses = [value for value in inline if not value.startswith("data:")]
    if addresses or any(fields.get(name) for name in _REFERENCES) or (key, set(part)) == ("input", {"id"}):
        raise RefusedRequestError("the model's server may not be sent to fetch a file or an address")
    if key == "cachecontrol":
        # A longer life doubles the price of a cache write, which the bound does not allow for.
        part.pop("ttl", None)
    media = [(_MEDIA_TYPE.findall(value)[0], value) for value in inline]
    if isinstance(fields.get("data"), str) and (
        declared := fields.get("mediatype") or fields.get("mimetype")
    ):
        media.append((declared, fields["data"]))
    # A small PDF can hold many pages, so anything but an image may fill the context.
    return sum(
        _LARGEST_IMAGE_TOKENS - len(data) if declared.startswith("image/") else profile.context_tokens
        for declared, data in media
    )


def _is_own_tool(tool: Json) -> bool:
    if "type" in tool:
        return tool["type"] in _OWN_TOOLS or (tool["type"], tool.get("execution")) == (
            "tool_search",
            "client",
        )
    return "input_schema" in tool or set(tool) <= {"functionDeclarations"}
