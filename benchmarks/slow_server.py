"""A model server that waits, answers "ok", and costs almost no CPU: slow_server.py LATENCY_S

It speaks OpenAI's chat completions, and Anthropic's Messages both streamed and whole. It prints its port.
GET /count returns the number of answers since the last time it was asked.
"""

import asyncio
import json
import re
import sys
from contextlib import suppress
from typing import Any

_COMPLETION = {
    "id": "chatcmpl-1",
    "object": "chat.completion",
    "created": 0,
    "model": "slow",
    "choices": [{"index": 0, "message": {"role": "assistant", "content": "ok"}, "finish_reason": "stop"}],
    "usage": {"prompt_tokens": 1500, "completion_tokens": 1, "total_tokens": 1501},
}
_MESSAGE = {
    "id": "msg_1",
    "type": "message",
    "role": "assistant",
    "model": "slow",
    "content": [{"type": "text", "text": "ok"}],
    "stop_reason": "end_turn",
    "stop_sequence": None,
    "usage": {"input_tokens": 1500, "output_tokens": 1},
}
_EVENTS: dict[str, dict[str, Any]] = {
    "message_start": {"message": _MESSAGE | {"content": [], "stop_reason": None}},
    "content_block_start": {"index": 0, "content_block": {"type": "text", "text": ""}},
    "content_block_delta": {"index": 0, "delta": {"type": "text_delta", "text": "ok"}},
    "content_block_stop": {"index": 0},
    "message_delta": {
        "delta": {"stop_reason": "end_turn", "stop_sequence": None},
        "usage": {"output_tokens": 1},
    },
    "message_stop": {},
}


def _respond(body: str, kind: str = "application/json") -> bytes:
    return f"HTTP/1.1 200 OK\r\ncontent-type: {kind}\r\ncontent-length: {len(body)}\r\n\r\n{body}".encode()


_COMPLETED, _WHOLE = _respond(json.dumps(_COMPLETION)), _respond(json.dumps(_MESSAGE))
_STREAMED = _respond(
    "".join(
        f"event: {name}\ndata: {json.dumps({'type': name} | rest)}\n\n" for name, rest in _EVENTS.items()
    ),
    "text/event-stream",
)


def _choose_answer(head: bytes, body: bytes) -> bytes:
    if not head.startswith(b"POST /v1/messages"):
        return _COMPLETED
    return _STREAMED if re.search(rb'"stream": *true', body) else _WHOLE


async def serve(latency_s: float) -> None:
    count = 0

    async def talk(reader: asyncio.StreamReader, writer: asyncio.StreamWriter) -> None:
        nonlocal count
        with suppress(asyncio.IncompleteReadError, ConnectionError):
            while head := await reader.readuntil(b"\r\n\r\n"):
                length = re.search(rb"(?i)content-length: *(\d+)", head)
                body = await reader.readexactly(int(length[1]) if length else 0)
                if head.startswith(b"GET /count"):
                    answer, count = _respond(str(count)), 0
                else:
                    answer, count = _choose_answer(head, body), count + 1
                    await asyncio.sleep(latency_s)
                writer.write(answer)
        writer.close()

    server = await asyncio.start_server(talk, "127.0.0.1", 0, backlog=256)
    print(server.sockets[0].getsockname()[1], flush=True)
    await server.serve_forever()


if __name__ == "__main__":
    asyncio.run(serve(float(sys.argv[1])))
