"""A model server on 127.0.0.1 for the real clients to talk to.

It speaks Anthropic Messages (`url`) and OpenAI chat completions (`openai_url`), streamed or not:

    with Server(steps(tool("Read", file_path="notes.txt"), text("done"))) as server:
        ...
    assert len(server.requests) == 2

The answer is a function of the request's body, so concurrent clients cannot race for a queue.
Message Batches are answered by the same function, and each of their requests is listed in `requests`.
"""

import json
import socket
import sys
import threading
import uuid
from collections.abc import Callable, Mapping
from dataclasses import dataclass, field, replace
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from typing import Any

Body = dict[str, Any]
BATCHES = "/v1/messages/batches"
ERROR_NAMES = {
    400: "invalid_request_error",
    401: "authentication_error",
    403: "permission_error",
    404: "not_found_error",
    429: "rate_limit_error",
    529: "overloaded_error",
}


@dataclass(frozen=True)
class Response:
    """What to answer, in neither vendor's words. `input_tokens` excludes both cache counts."""

    text: str | None = None
    thinking: str | None = None
    calls: tuple[tuple[str, Body], ...] = ()
    stop: str = "end_turn"
    status: int = 200
    headers: Mapping[str, str] = field(default_factory=dict)
    raw: bytes | None = None
    delay_s: float = 0
    drop: bool = False
    cut: bool = False
    input_tokens: int = 1000
    output_tokens: int = 100
    cache_read_tokens: int = 0
    cache_write_tokens: int = 0


@dataclass(frozen=True)
class Received:
    """One request. Header names are in lower case."""

    path: str
    headers: dict[str, str]
    body: Body


@dataclass
class Batch:
    """`results` are the lines of its results file. It ends once the server's `batches_end` is set."""

    id: str
    results: list[Body]
    polls: int = 0


def text(value: str, **fields: Any) -> Response:
    return Response(text=value, **fields)


def tool(name: str, /, **arguments: Any) -> Response:
    return Response(calls=((name, arguments),), stop="tool_use")


def saying(value: str, response: Response) -> Response:
    """The same tool call, with text before it."""
    return replace(response, text=value)


def truncated(value: str) -> Response:
    return Response(text=value, stop="max_tokens")


def error(status: int, message: str = "loopback error", headers: Mapping[str, str] | None = None) -> Response:
    return Response(text=message, status=status, headers=headers or {})


def delayed(response: Response, delay_s: float) -> Response:
    """Wait before answering. Closing the server ends the wait."""
    return replace(response, delay_s=delay_s)


def dropped() -> Response:
    """Hang up without a word."""
    return Response(drop=True)


def cut(value: str) -> Response:
    """Send this text and then stop, without the events or bytes that end a reply."""
    return Response(text=value, cut=True)


def steps(*responses: Response) -> Callable[[Body], Response]:
    """Answer by how many assistant turns the request holds. The last response repeats."""

    def respond(body: Body) -> Response:
        taken = sum(message["role"] == "assistant" for message in body["messages"])
        return responses[min(taken, len(responses) - 1)]

    return respond


class Server(ThreadingHTTPServer):
    """Serves while used as a context manager. `peak` is the most requests that were open at once."""

    daemon_threads = True
    request_queue_size = 128

    def __init__(self, respond: Callable[[Body], Response] | Response) -> None:
        super().__init__(("127.0.0.1", 0), _Handler)
        self.respond = respond
        self.requests: list[Received] = []
        self.batches: dict[str, Batch] = {}
        self.batches_end = threading.Event()
        self.batches_end.set()
        # Given a batch call's method and path, a response to send in place of the real one.
        self.batch_fault: Callable[[str, str], Response | None] = lambda method, route: None
        self.peak = 0
        self.url = f"http://127.0.0.1:{self.server_port}"
        self.openai_url = f"{self.url}/v1"
        self._open = 0
        self._lock = threading.Lock()
        self._closing = threading.Event()
        self._crashes: list[BaseException] = []

    @property
    def bodies(self) -> list[Body]:
        return [request.body for request in self.requests]

    def answer(self, request: Received) -> Response:
        with self._lock:
            self.requests.append(request)
            self._open += 1
            self.peak = max(self.peak, self._open)
        try:
            response = self.respond(request.body) if callable(self.respond) else self.respond
            self._closing.wait(response.delay_s)
            return response
        finally:
            with self._lock:
                self._open -= 1

    def handle_error(self, request: Any, client_address: Any) -> None:
        # A cancelled client hangs up. Anything else is a broken test, and must not pass as a network fault.
        crash = sys.exception()
        if crash and not isinstance(crash, ConnectionError):
            self._crashes.append(crash)

    def __enter__(self) -> "Server":
        threading.Thread(target=self.serve_forever, args=(0.02,), daemon=True).start()
        return self

    def __exit__(self, *exception: object) -> None:
        self._closing.set()
        self.shutdown()
        self.server_close()
        if self._crashes:
            raise self._crashes[0]


class _Handler(BaseHTTPRequestHandler):
    protocol_version = "HTTP/1.1"
    disable_nagle_algorithm = True
    server: Server

    def log_message(self, *arguments: Any) -> None:
        pass

    def do_POST(self) -> None:
        size = int(self.headers.get("content-length", 0))
        data = self.rfile.read(size)
        if len(data) < size:
            raise ConnectionResetError
        route = self.path.partition("?")[0]
        if route == BATCHES:
            return self._serve_batch(route, data)
        if route not in ("/v1/messages", "/v1/chat/completions"):
            return self._send(error(404), _error_body(error(404, f"no route {route}")))
        body = json.loads(data)
        headers = {name.lower(): value for name, value in self.headers.items()}
        response = self.server.answer(Received(route, headers, body))
        if response.drop:
            self.close_connection = True
            return self.connection.shutdown(socket.SHUT_RDWR)
        if response.raw is not None:
            return self._send(response, response.raw)
        if response.status != 200:
            return self._send(response, _error_body(response))
        anthropic = route == "/v1/messages"
        whole = (_message if anthropic else _completion)(response, body["model"])
        if not body.get("stream"):
            return self._send(response, json.dumps(whole).encode(), short=response.cut)
        events = _message_events(whole) if anthropic else _completion_events(whole)
        stream = "".join(events[:-3] if response.cut else events)
        return self._send(response, stream.encode(), "text/event-stream")

    def do_GET(self) -> None:
        self._serve_batch(self.path.partition("?")[0], b"")

    def _serve_batch(self, route: str, data: bytes) -> None:
        if fault := self.server.batch_fault(self.command, route):
            return self._send(fault, fault.raw or _error_body(fault))
        name, _, part = route.removeprefix(f"{BATCHES}/").partition("/")
        batch = self._create_batch(json.loads(data)) if data else self.server.batches.get(name)
        if batch is None:
            return self._send(error(404), _error_body(error(404, f"nothing at {route}")))
        if part == "results":
            # The API promises no order.
            lines = "".join(json.dumps(line) + "\n" for line in reversed(batch.results))
            return self._send(Response(), lines.encode(), "application/binary")
        batch.polls += not data
        ended = not data and self.server.batches_end.is_set()
        status = {
            "id": batch.id,
            "type": "message_batch",
            "processing_status": "ended" if ended else "in_progress",
            "results_url": f"{self.server.url}{BATCHES}/{batch.id}/results" if ended else None,
        }
        return self._send(Response(), json.dumps(status).encode())

    def _create_batch(self, body: Body) -> Batch:
        batch = Batch(_new_id("msgbatch"), [])
        headers = {name.lower(): value for name, value in self.headers.items()}
        for request in body["requests"]:
            response = self.server.answer(Received(BATCHES, headers, request["params"]))
            if response.raw is not None:
                result = json.loads(response.raw)
            elif response.status != 200:
                result = {"type": "errored", "error": json.loads(_error_body(response))}
            else:
                result = {"type": "succeeded", "message": _message(response, request["params"]["model"])}
            if not response.drop:
                batch.results.append({"custom_id": request["custom_id"], "result": result})
        self.server.batches[batch.id] = batch
        return batch

    def _send(
        self, response: Response, data: bytes, kind: str = "application/json", short: bool = False
    ) -> None:
        self.send_response(response.status)
        for name, value in {"content-type": kind, "content-length": len(data), **response.headers}.items():
            self.send_header(name, str(value))
        self.end_headers()
        self.wfile.write(data[: len(data) // 2] if short else data)
        self.close_connection |= short


def _error_body(response: Response) -> bytes:
    detail = {"type": ERROR_NAMES.get(response.status, "api_error"), "message": response.text}
    return json.dumps({"type": "error", "error": detail}).encode()


def _new_id(prefix: str) -> str:
    # Claude Code merges messages that share an id.
    return f"{prefix}_{uuid.uuid4().hex[:24]}"


def _message(response: Response, model: str) -> Body:
    said = [] if response.text is None else [{"type": "text", "text": response.text}]
    if response.thinking is not None:
        said.insert(0, {"type": "thinking", "thinking": response.thinking, "signature": "c2ln"})
    calls = [
        {"type": "tool_use", "id": _new_id("toolu"), "name": name, "input": arguments}
        for name, arguments in response.calls
    ]
    return {
        "id": _new_id("msg"),
        "type": "message",
        "role": "assistant",
        "model": model,
        "content": said + calls,
        "stop_reason": response.stop,
        "stop_sequence": None,
        "usage": {
            "input_tokens": response.input_tokens,
            "output_tokens": response.output_tokens,
            "cache_read_input_tokens": response.cache_read_tokens,
            "cache_creation_input_tokens": response.cache_write_tokens,
        },
    }


def _message_events(message: Body) -> list[str]:
    opening = {
        **message,
        "content": [],
        "stop_reason": None,
        "usage": {**message["usage"], "output_tokens": 1},
    }
    events: list[tuple[str, Body]] = [("message_start", {"message": opening})]
    for index, block in enumerate(message["content"]):
        if block["type"] == "text":
            empty, delta = {"text": ""}, {"type": "text_delta", "text": block["text"]}
        elif block["type"] == "thinking":
            empty, delta = {"thinking": ""}, {"type": "thinking_delta", "thinking": block["thinking"]}
        else:
            empty, delta = (
                {"input": {}},
                {"type": "input_json_delta", "partial_json": json.dumps(block["input"])},
            )
        events.append(("content_block_start", {"index": index, "content_block": block | empty}))
        events.append(("content_block_delta", {"index": index, "delta": delta}))
        events.append(("content_block_stop", {"index": index}))
    ending = {"stop_reason": message["stop_reason"], "stop_sequence": None}
    spent = {"output_tokens": message["usage"]["output_tokens"]}
    events += [("message_delta", {"delta": ending, "usage": spent}), ("message_stop", {})]
    return [f"event: {name}\ndata: {json.dumps({'type': name, **fields})}\n\n" for name, fields in events]


def _completion(response: Response, model: str) -> Body:
    message: Body = {"role": "assistant", "content": response.text}
    if response.calls:
        message["tool_calls"] = [
            {
                "id": _new_id("call"),
                "type": "function",
                "function": {"name": name, "arguments": json.dumps(given)},
            }
            for name, given in response.calls
        ]
    reasons = {
        "end_turn": "stop",
        "max_tokens": "length",
        "tool_use": "tool_calls",
        "refusal": "content_filter",
    }
    prompt_tokens = response.input_tokens + response.cache_read_tokens + response.cache_write_tokens
    return {
        "id": _new_id("chatcmpl"),
        "object": "chat.completion",
        "model": model,
        "choices": [
            {"index": 0, "message": message, "finish_reason": reasons.get(response.stop, response.stop)}
        ],
        "usage": {
            "prompt_tokens": prompt_tokens,
            "completion_tokens": response.output_tokens,
            "total_tokens": prompt_tokens + response.output_tokens,
            "prompt_tokens_details": {"cached_tokens": response.cache_read_tokens},
        },
    }


def _completion_events(completion: Body) -> list[str]:
    choice = completion["choices"][0]
    head = {"id": completion["id"], "object": "chat.completion.chunk", "model": completion["model"]}
    chunks = [
        {"choices": [{"index": 0, "delta": choice["message"], "finish_reason": None}]},
        {"choices": [{"index": 0, "delta": {}, "finish_reason": choice["finish_reason"]}]},
        {"choices": [], "usage": completion["usage"]},
    ]
    return [*(f"data: {json.dumps(head | chunk)}\n\n" for chunk in chunks), "data: [DONE]\n\n"]
