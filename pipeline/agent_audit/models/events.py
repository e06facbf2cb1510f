"""Read a reply that came as server-sent events."""

import json
from contextlib import suppress
from typing import Any

_TEXTS = ("content", "reasoning_content", "reasoning", "refusal")


def read_events(data: bytes) -> list[Any]:
    """The JSON of each event. A body that was not streamed is one event."""
    is_whole = data.lstrip().startswith(b"{")
    events = []
    for piece in (
        [data] if is_whole else [line[5:] for line in data.splitlines() if line.startswith(b"data:")]
    ):
        with suppress(ValueError):
            events.append(json.loads(piece))
    return events


def join_chunks(data: bytes) -> dict[str, Any]:
    """The chat completion that a stream of chunks adds up to. One that broke off ends in "error"."""
    whole: dict[str, Any] = {}
    choice: dict[str, Any] = {} if b"[DONE]" in data[-100:] else {"finish_reason": "error"}
    message: dict[str, Any] = {}
    texts: dict[str, list[str]] = {name: [] for name in _TEXTS}
    for event in read_events(data):
        whole |= _keep_given(event)
        for part in (event.get("choices") or ())[:1]:
            choice |= _keep_given(part)
            delta = _keep_given(part.get("delta") or part.get("message") or {})
            message |= delta
            for name in texts.keys() & delta.keys():
                texts[name].append(delta[name])
    message |= {name: "".join(pieces) for name, pieces in texts.items()}
    return whole | {"choices": [choice | {"message": message}]}


def _keep_given(part: dict[str, Any]) -> dict[str, Any]:
    return {name: value for name, value in part.items() if value}
