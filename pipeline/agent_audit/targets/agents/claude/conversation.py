"""One conversation with one Claude Code process. Importing this module loads the SDK."""

import logging
import re
from collections import deque
from collections.abc import AsyncIterator, Sequence
from contextlib import suppress
from typing import TYPE_CHECKING, Any

import anyio
import claude_agent_sdk as sdk

from agent_audit.models.anthropic.access import encode_content, explain_failed_sign_in, measure
from agent_audit.records.call import CallError
from agent_audit.records.trial import Fault, FaultKind, Usage
from agent_audit.sandbox.bubblewrap import Sandbox, find_start_error
from agent_audit.targets.agents.caps import OUT_OF_TURNS, OVERSPENT
from agent_audit.targets.agents.claude.options import ClaudeSettings, build_options
from agent_audit.targets.agents.claude.questions import Questions
from agent_audit.targets.agents.driver import ENDINGS, AgentTask, Turn
from agent_audit.targets.agents.transcript import Transcript
from agent_audit.text.phrases import shows_nothing

if TYPE_CHECKING:
    from agent_audit.targets.agents.gateway.server import Gateway

_INTERRUPT_GRACE_S = 5
# Claude Code caps the main agent's turns. The gateway's cap leaves room for subagents.
_AGENTS_PER_TURN = 5
_OWN_SANDBOX_FAILED = "Sandbox is required but failed to initialize"
_NO_CREDENTIALS = "cloud_credential_error"
_LIMITS = {"error_max_turns": OUT_OF_TURNS, "error_max_budget_usd": OVERSPENT}
# A program, a module, or a file of the author's own project.
_MISSING = re.compile(
    r": ([\w.+-]{1,60}): (?:command )?not found|No module named '([\w.]{1,60})'"
    r"|(\.claude/[\w./-]{1,120})'?: (?:not found|No such file|\[Errno 2\])"
)
_EXIT_CODE_LINE = re.compile(r"\AExit code \d+\n")
# Claude Code fetches Google's token by itself, so that is not among the secrets that we know.
_BEARER_TOKEN = re.compile(r"(?<=Bearer )[\w.~+/=-]{12,}")

# The SDK logs the end of every trial as a fatal error, which Python prints when a logger has no handler.
logging.getLogger(sdk.__name__).addHandler(logging.NullHandler())


class ClaudeSession:
    def __init__(
        self,
        settings: ClaudeSettings,
        task: AgentTask,
        transcript: Transcript,
        sandbox: Sandbox | None,
        gateway: "Gateway | None",
    ) -> None:
        self._settings = settings
        self._task = task
        self._gateway = gateway
        self._transcript = transcript
        self._stderr: deque[str] = deque(maxlen=3)
        self._questions = Questions(task, transcript)
        options = build_options(settings, task, transcript.folder, sandbox, gateway, self._questions)
        options.stderr = self._stderr.append
        self._client = sdk.ClaudeSDKClient(options)
        self._result: sdk.ResultMessage | None = None
        self._in_turn = False
        self._answered = False
        self._api_error: str | None = None
        self._retry: dict[str, Any] | None = None
        self._fault: Fault | None = None

    @property
    def usage(self) -> Usage:
        """Claude Code's running totals. The cost is unknown if a turn ended without reporting them."""
        models = list((self._result.model_usage or {}).values()) if self._result else []
        usage = measure(
            self._settings.profile.price,
            fresh=sum(model["inputTokens"] for model in models),
            output=sum(model["outputTokens"] for model in models),
            read=sum(model["cacheReadInputTokens"] for model in models),
            written=sum(model["cacheCreationInputTokens"] for model in models),
        )
        # For a model that it does not know, Claude Code reports a guess as if it were the cost.
        listed = all(dict(model).get("costBasis") == "list" for model in models)
        if self._in_turn:
            return usage.model_copy(update={"cost_usd": None})
        if listed and self._settings.profile.price == self._settings.list_price:
            return usage.model_copy(update={"cost_usd": sum(model["costUSD"] for model in models)})
        return usage

    async def run(self) -> tuple[Usage, Fault | None]:
        try:
            with anyio.CancelScope(deadline=self._task.deadline) as timer:
                await self._client.connect()
                await self._ban(self._task.conduct.never)
                turn: Turn | None = self._task.opening
                while turn is not None:
                    await self._take_turn(encode_content(*turn))
                    turn = None if self._must_stop() else await self._task.next_turn(self._transcript)
                    if turn is not None:
                        await self._ban(())
            if timer.cancelled_caught:
                self._fault = self._fault or ENDINGS["timeout"]
            if self._in_turn and self._gateway is None:
                await self._interrupt()
        except Exception as error:
            # The SDK reports some failures of its process as a bare Exception.
            if not isinstance(error, sdk.ClaudeSDKError | OSError) and type(error) is not Exception:
                raise
            self._fail("setup", f"Claude Code stopped: {' '.join(self._stderr) or error}")
        finally:
            self._transcript.folder.end_processes()
            with anyio.CancelScope(shield=True):
                await self._drain()
                await self._client.disconnect()
        if self._fault is None:
            self._raise_api_failure()
        return self.usage, self._fault

    def _must_stop(self) -> bool:
        failed = self._result is not None and self._result.is_error
        return failed or self._fault is not None or self._retry is not None or self._task.is_done()

    async def _take_turn(self, content: list[Any]) -> None:
        async def prompt() -> AsyncIterator[dict[str, Any]]:
            message = {"role": "user", "content": content}
            yield {"type": "user", "message": message, "parent_tool_use_id": None}

        if self._gateway is not None:
            self._gateway.allow(self._task.max_turns * _AGENTS_PER_TURN)
        self._in_turn = True
        await self._client.query(prompt())
        async for message in self._client.receive_messages():
            self._observe(message)
            if isinstance(message, sdk.ResultMessage):
                self._questions.record_answers()
                return self._check_result(message)
            if self._must_stop():
                return None
        return self._fail("setup", f"Claude Code ended in mid-turn. {' '.join(self._stderr)}")

    async def _ban(self, rules: Sequence[str]) -> None:
        """A skill's bans end at the user's next message, and settings given at the start could not be taken back."""
        if self._task.system is None and self._task.conduct.never:
            # The SDK has no method for this request.
            assert self._client._query is not None
            request = {"subtype": "apply_flag_settings", "settings": {"permissions": {"deny": list(rules)}}}
            await self._client._query._send_control_request(request)

    async def _interrupt(self) -> None:
        """An interrupted agent reports what it spent, and a killed one does not."""
        with anyio.move_on_after(_INTERRUPT_GRACE_S), suppress(Exception):
            await self._client.interrupt()
            async for message in self._client.receive_messages():
                if isinstance(message, sdk.ResultMessage):
                    self._result, self._in_turn = message, False
                    return

    async def _drain(self) -> None:
        """The SDK leaves its pipes open unless they have ended, and a sandbox takes a moment to let go of them."""
        with anyio.move_on_after(_INTERRUPT_GRACE_S), suppress(Exception):
            async for _ in self._client.receive_messages():
                pass

    def _observe(self, message: sdk.Message) -> None:
        if isinstance(message, sdk.ResultMessage):
            self._result, self._in_turn = message, False
        elif isinstance(message, sdk.SystemMessage) and message.subtype == "api_retry":
            # Before the first answer a restart loses nothing, so the scheduler retries: it can slow every trial.
            restart = not self._answered or message.data.get("error_status") in (401, 403)
            # Claude Code says why it has no credentials only once its own retries are over.
            if restart and message.data.get("error") != _NO_CREDENTIALS:
                self._retry = message.data
        elif isinstance(message, sdk.SystemMessage) and message.subtype == "hook_response":
            if found := _MISSING.search(str(message.data.get("stderr"))):
                self._transcript.withheld.append(
                    f"a hook needed {found[found.lastindex or 0]}, which the sandbox lacks"
                )
        elif isinstance(message, sdk.AssistantMessage) and message.parent_tool_use_id is not None:
            for block in message.content:
                if isinstance(block, sdk.ToolUseBlock):
                    self._transcript.add_call(block.id, block.name, block.input, by_subagent=True)
        elif isinstance(message, sdk.AssistantMessage) and (message.error or message.model == "<synthetic>"):
            self._api_error = message.error
        elif isinstance(message, sdk.AssistantMessage):
            self._answered = True
            self._questions.observe(message.message_id)
            for block in message.content:
                if isinstance(block, sdk.TextBlock):
                    self._transcript.add_text(block.text)
                elif isinstance(block, sdk.ThinkingBlock):
                    self._transcript.add_thinking(block.thinking)
                elif isinstance(block, sdk.ToolUseBlock):
                    self._transcript.add_call(block.id, block.name, block.input)
        elif isinstance(message, sdk.UserMessage) and isinstance(message.content, list):
            for block in message.content:
                if isinstance(block, sdk.ToolResultBlock):
                    self._observe_result(block, message.tool_use_result)

    def _observe_result(self, block: sdk.ToolResultBlock, details: object) -> None:
        text = block.content or ""
        if isinstance(text, list):
            text = "\n".join(part.get("text", f"[{part.get('type')}]") for part in text)
        # Claude Code takes exit code 1 from grep, diff or test for no error. The other programs do not.
        excused = isinstance(details, dict) and bool(details.get("returnCodeInterpretation"))
        is_error = bool(block.is_error) and block.tool_use_id not in self._questions.unanswered
        self._transcript.add_result(block.tool_use_id, text, is_error or excused)
        call = self._transcript.calls.get(block.tool_use_id)
        failed = call and call.name == "Bash" and call.failed
        if failed and self._settings.own_sandbox and _OWN_SANDBOX_FAILED in text:
            self._fail("setup", text)
        elif failed and (cause := find_start_error(self._transcript.folder, _EXIT_CODE_LINE.sub("", text))):
            self._fail("setup", f"the sandbox did not start: {cause}")

    def _check_result(self, result: sdk.ResultMessage) -> None:
        if result.subtype in _LIMITS:
            self._fault = self._fault or _LIMITS[result.subtype]
        elif result.stop_reason == "refusal":
            self._fault = ENDINGS["refusal"]
        elif self._api_error == "max_output_tokens" or result.stop_reason == "max_tokens":
            self._fault = ENDINGS["truncated"]
        elif result.terminal_reason == "api_error":
            return
        elif result.is_error:
            cause = result.errors or result.result or result.terminal_reason
            full = result.terminal_reason in ("prompt_too_long", "blocking_limit")
            self._fail("limit" if full else "setup", f"Claude Code gave up: {cause}")
        elif shows_nothing(self._transcript.reply):
            self._fault = ENDINGS["empty"]

    def _raise_api_failure(self) -> None:
        explain, result = self._settings.access.explain, self._result
        failed = self._retry is not None or (result is not None and result.terminal_reason == "api_error")
        if failed and self._gateway is not None and self._gateway.failure is not None:
            raise self._gateway.failure
        if self._retry is not None:
            status, delay_ms = self._retry.get("error_status"), self._retry.get("retry_delay_ms")
            detail = str(self._retry.get("error")).replace("_", " ") if status else "the connection failed"
            wait_s = delay_ms / 1000 if delay_ms and status == 429 else None
            raise explain(status, detail, usage=self.usage, retry_after_s=wait_s)
        if result is None or result.terminal_reason != "api_error":
            return
        access, said = self._settings.access, _BEARER_TOKEN.sub("[key]", result.result or "")
        if self._api_error == _NO_CREDENTIALS:
            raise explain_failed_sign_in(access, said.removeprefix("API Error: "), self.usage)
        if result.api_error_status is None and self._api_error != "server_error":
            raise CallError("request", access.excerpt(said), usage=self.usage)
        raise explain(result.api_error_status, said, usage=self.usage)

    def _fail(self, kind: FaultKind, message: str) -> None:
        message = self._settings.access.excerpt(self._transcript.folder.shorten(message))
        self._fault = self._fault or Fault(kind=kind, message=message)
