"""One script for all four agent programs: a loopback model that speaks their APIs and knows their tools."""

import json
import os
import re
import shlex
import shutil
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

import pytest

from agent_audit.models.select import choose_models
from agent_audit.records.options import Options
from agent_audit.targets.agents.runner import AgentRunner
from agent_audit.targets.select import choose_driver
from loopback import Body, Received, Response, Server, _error_body, _Handler, _new_id, text, tool

KEY = "sk-loopback-canary-key"
KEYS = dict.fromkeys(("ANTHROPIC_API_KEY", "OPENAI_API_KEY", "GEMINI_API_KEY"), KEY)


@dataclass(frozen=True)
class Program:
    """Each method returns the call with which this program's model does that thing."""

    runner: str
    model: str

    def shell(self, command: str) -> Response:
        if self.runner == "codex":
            return tool("exec_command", cmd=command)
        name = {"agent": "Bash", "gemini": "run_shell_command", "opencode": "bash"}[self.runner]
        return tool(name, command=command, description="A step")

    def read(self, path: object) -> Response:
        if self.runner == "codex":
            return self.shell(f"sed -n '1,220p' {shlex.quote(str(path))}")
        if self.runner == "opencode":
            return tool("read", filePath=str(path))
        return tool("Read" if self.runner == "agent" else "read_file", file_path=str(path))

    def write(self, path: object, line: str) -> Response:
        if self.runner == "codex":
            return self.shell(
                f"apply_patch <<'E'\n*** Begin Patch\n*** Add File: {path}\n+{line}\n*** End Patch\nE"
            )
        if self.runner == "opencode":
            return tool("write", filePath=str(path), content=f"{line}\n")
        return tool(
            "Write" if self.runner == "agent" else "write_file", file_path=str(path), content=f"{line}\n"
        )

    def load(self, skill: str, body: Body) -> Response:
        if self.runner == "codex":
            return self.read(find_root(body) / "agent" / "skills" / skill / "SKILL.md")
        if self.runner == "agent":
            return tool("Skill", skill=skill)
        return tool("skill" if self.runner == "opencode" else "activate_skill", name=skill)

    def call_mcp(self, server: str, name: str, **given: object) -> Response:
        spelling = {"agent": "mcp__{}__{}", "codex": "mcp__{}.{}", "gemini": "mcp_{}_{}", "opencode": "{}_{}"}
        return tool(spelling[self.runner].format(server, name), **given)

    def url(self, server: Server) -> str:
        return server.openai_url if self.model.startswith("openai:") else server.url

    async def start(
        self,
        server: Server,
        environ: Mapping[str, str] | None = None,
        hidden: Sequence[Path] = (),
        **caps: Any,
    ) -> AgentRunner:
        environ = {**os.environ, **KEYS, **(environ or {})}
        options = Options(model=self.model, base_url=self.url(server), price=(2, 10))
        route = choose_models(options, environ).route
        assert route is not None
        driver = choose_driver(self.runner, route, environ)
        await (agent := AgentRunner(driver, environ, hidden, **caps)).start()
        return agent


PROGRAMS = {
    "agent": Program("agent", "anthropic:claude-sonnet-5-6"),
    "codex": Program("codex", "openai:gpt-5.5"),
    "gemini": Program("gemini", "gemini:gemini-2.5-pro"),
    "opencode": Program("opencode", "openai:qwen3"),
}


def needs(runner: str) -> pytest.MarkDecorator:
    remedies = {"bwrap": "apt install bubblewrap"}
    remedies |= {} if runner == "agent" else {runner: "make agents"}
    remedies |= {"rg": "apt install ripgrep"} if runner == "opencode" else {}
    absent = [f"{name} is not installed: `{how}`" for name, how in remedies.items() if not shutil.which(name)]
    return pytest.mark.skipif(bool(absent), reason="; ".join(absent))


every_program = pytest.mark.parametrize(
    "program", [pytest.param(program, id=name, marks=needs(name)) for name, program in PROGRAMS.items()]
)


def find_root(body: Body) -> Path:
    """The trial's folder, as the model learns it."""
    return Path(re.findall(r"/[^\s\"\\]*/trial-\w+", json.dumps(body))[0])


def in_turn(*moves: Response | Callable[[Body], Response]) -> Callable[[Body], Response]:
    """For one trial: make each move in turn, then say "Done."."""
    left = iter(moves)

    def respond(body: Body) -> Response:
        move = next(left, text("Done."))
        return move(body) if callable(move) else move

    return respond


class ModelServer(Server):
    """Also speaks OpenAI's Responses and Gemini's streamed API."""

    def __init__(self, respond: Callable[[Body], Response] | Response) -> None:
        super().__init__(respond)
        self.RequestHandlerClass = _AgentHandler


class _AgentHandler(_Handler):
    def do_POST(self) -> None:
        route = self.path.partition("?")[0]
        if not route.endswith(("/responses", ":streamGenerateContent")):
            return super().do_POST()
        body = json.loads(self.rfile.read(int(self.headers["content-length"])))
        headers = {name.lower(): value for name, value in self.headers.items()}
        response = self.server.answer(Received(route, headers, body))
        if response.status != 200:
            return self._send(response, response.raw or _error_body(response))
        events = (_responses_events if route.endswith("/responses") else _gemini_events)(response)
        stream = "".join(f"data: {json.dumps(event)}\n\n" for event in events[: -1 if response.cut else None])
        return self._send(response, stream.encode(), "text/event-stream")


def _responses_events(response: Response) -> list[Body]:
    said: list[Body] = [{"type": "output_text", "text": response.text, "annotations": []}]
    items: list[Body] = [{"type": "message", "role": "assistant", "content": said}] * (
        response.text is not None
    )
    for spelt, given in response.calls:
        namespace, _, name = spelt.rpartition(".")
        call: Body = {"call_id": _new_id("call"), "name": name, "status": "completed"}
        if "script" in given:
            items.append(call | {"type": "custom_tool_call", "input": given["script"]})
        else:
            call |= {"namespace": namespace} if namespace else {}
            items.append(call | {"type": "function_call", "arguments": json.dumps(given)})
    whole: Body = {"id": _new_id("resp"), "created_at": 0, "model": "loopback"}
    events: list[Body] = [{"type": "response.created", "response": dict(whole)}]
    for index, item in enumerate(items):
        placed: Body = {"output_index": index, "item": item | {"id": _new_id("item")}}
        events.append({"type": "response.output_item.added", **placed})
        if item["type"] == "message":
            delta = {"item_id": placed["item"]["id"], "delta": response.text}
            events.append({"type": "response.output_text.delta", **delta})
        events.append({"type": "response.output_item.done", **placed})
    sent, received = response.input_tokens, response.output_tokens
    whole["usage"] = {"input_tokens": sent, "output_tokens": received, "total_tokens": sent + received}
    if response.stop == "max_tokens":
        whole["incomplete_details"] = {"reason": "max_output_tokens"}
    ending = "incomplete" if response.stop == "max_tokens" else "completed"
    return [*events, {"type": f"response.{ending}", "response": whole}]


def _gemini_events(response: Response) -> list[Body]:
    parts: list[Body] = [{"text": response.text}] * (response.text is not None)
    parts += [{"functionCall": {"name": name, "args": given}} for name, given in response.calls]
    reason = "MAX_TOKENS" if response.stop == "max_tokens" else "STOP"
    usage = {"promptTokenCount": response.input_tokens, "candidatesTokenCount": response.output_tokens}
    return [
        {"candidates": [{"content": {"role": "model", "parts": parts}}]},
        {"candidates": [{"finishReason": reason}], "usageMetadata": usage},
    ]


def with_model(program: Program, model: str) -> Program:
    return replace(program, model=model)
