"""A program as a target: one JSON line in, one JSON object out."""

import json
import os
import shutil
from collections.abc import Mapping
from contextlib import suppress
from dataclasses import dataclass, field
from pathlib import Path

import anyio
from anyio.abc import ByteReceiveStream, Process
from pydantic import BaseModel, Field, ValidationError

from agent_audit.checks.decide import run_check
from agent_audit.errors import AuditError
from agent_audit.formats.afb.targets import CommandSpec
from agent_audit.prompts.transcript import opening_message
from agent_audit.records.call import FREE, Job, NoSetup, Profile
from agent_audit.records.record import digest
from agent_audit.records.trial import Answer, Fault, FaultKind, Usage
from agent_audit.sandbox.trial_folder import TrialFolder
from agent_audit.targets.redaction import Redactor
from agent_audit.text.phrases import encodable, shorten_start, shows_nothing

_ALWAYS_PASSED = ("PATH", "TMPDIR", "LANG", "LC_ALL")
_ERROR_CHARS = 400


class _Reply(BaseModel, strict=True):
    output: str
    usage: object = None
    cost_usd: float | None = Field(default=None, ge=0, allow_inf_nan=False)

    def tokens(self, name: str) -> int:
        count = self.usage.get(name) if isinstance(self.usage, dict) else None
        return int(count) if isinstance(count, int | float) and 0 <= count < 2**53 else 0


@dataclass
class _Capture:
    """`code` is None when the program was stopped."""

    stdout: bytearray = field(default_factory=bytearray)
    stderr: bytearray = field(default_factory=bytearray)
    code: int | None = None

    @property
    def size(self) -> int:
        return len(self.stdout) + len(self.stderr)


class CommandTarget(NoSetup):
    def __init__(self, command: CommandSpec, environ: Mapping[str, str]) -> None:
        if os.name != "posix":
            raise AuditError(f"The target {command.id} is a command, which needs Linux or macOS. Use WSL.")
        self._command = command
        names = (*_ALWAYS_PASSED, *command.env_names)
        self._variables = {name: environ[name] for name in names if name in environ}
        self._redactor = Redactor({name: environ.get(name, "") for name in command.env_names})
        self._program = _find_program(command, environ)
        unset = ", ".join(name for name in command.env_names if name not in environ and name.isupper())
        self.profile = Profile(
            model=f"command:{command.id}",
            runner="command",
            sees_skill=False,
            flat_price=True,
            # Saved trials are keyed by this. The arguments may be private, so only their digest is kept.
            endpoint=f"command#{digest(command.executable, list(command.args), list(command.env_names))}",
            price=FREE if command.estimated_cost_usd == 0 else None,
            timeout_s=command.timeout_s,
            notes=(f"{command.id} runs without {unset}: not set.",) if unset else (),
        )

    def bound_usd(self, job: Job) -> float:
        return self._command.estimated_cost_usd

    async def run(self, job: Job) -> Answer:
        if job.case.most_turns > 1:
            message = "a command is sent one prompt, and this case has follow-up messages"
            return Answer(fault=Fault(kind="setup", message=message))
        prompt = opening_message(job.case, job.inputs)
        request = {"prompt": prompt, "case_id": str(job.case.id), "repetition": job.repeat}
        line = json.dumps(request, ensure_ascii=False, separators=(",", ":")) + "\n"
        try:
            capture = await self._execute(line.encode(errors="replace"), job.timeout_s)
        except OSError as error:
            return self._fail("setup", f"the command could not be started: {error.strerror or error}")
        if capture.size > (limit := self._command.max_output_bytes):
            return self._fail("limit", f"the command printed over {limit:,} bytes and was stopped")
        if capture.code is None:
            return self._fail("timeout", f"no reply within {job.timeout_s:g} s. Raise timeout_ms.")
        if capture.code != 0:
            said = self._quote(capture.stderr or capture.stdout)
            return self._fail("request", f"the command exited with code {capture.code}: {said}")
        return self._read(capture.stdout, job)

    async def _execute(self, line: bytes, timeout_s: float) -> _Capture:
        capture = _Capture()
        with TrialFolder() as folder:
            words = folder.supervise([self._program, *self._command.args], "group", self._variables)
            # The start is shielded: cancelling it would kill the supervisor and leave the program running.
            with anyio.CancelScope(shield=True):
                process = await anyio.open_process(
                    words, cwd=self._command.folder, env=self._variables, start_new_session=True
                )
            try:
                with anyio.move_on_after(timeout_s):
                    await self._converse(process, line, capture)
            finally:
                folder.end_processes()
                with anyio.CancelScope(shield=True):
                    await process.aclose()
        return capture

    async def _converse(self, process: Process, line: bytes, capture: _Capture) -> None:
        async def collect(stream: ByteReceiveStream, kept: bytearray) -> None:
            async for chunk in stream:
                kept += chunk
                if capture.size > self._command.max_output_bytes:
                    group.cancel_scope.cancel()
                    return

        assert process.stdin and process.stdout and process.stderr
        async with anyio.create_task_group() as group:
            group.start_soon(collect, process.stdout, capture.stdout)
            group.start_soon(collect, process.stderr, capture.stderr)
            # A program may answer without reading its input.
            with suppress(anyio.BrokenResourceError, anyio.ClosedResourceError, ConnectionError):
                await process.stdin.send(line)
                await process.stdin.aclose()
        if capture.size <= self._command.max_output_bytes:
            capture.code = await process.wait()

    def _read(self, stdout: bytearray, job: Job) -> Answer:
        try:
            reply = _Reply.model_validate(json.loads(stdout.decode("utf-8-sig", errors="replace")))
        except ValidationError as error:
            wanted = 'one object with a string "output"'
            if error.errors()[0]["loc"] == ("cost_usd",):
                wanted = 'a "cost_usd" that is a number of at least 0'
            return self._fail("unreadable", f"the command must print {wanted}: {self._quote(stdout)}")
        except (ValueError, RecursionError):
            message = f"the command must print one JSON object, and log to stderr: {self._quote(stdout)}"
            return self._fail("unreadable", message)
        usage = Usage(
            input_tokens=reply.tokens("input_tokens"),
            output_tokens=reply.tokens("output_tokens"),
            cost_usd=reply.cost_usd or 0.0,
        )
        said = encodable(reply.output)
        shown = self._redactor.hide(said)
        if shown != said and _decisions(job, shown) != _decisions(job, said):
            message = (
                "the reply held the value of a variable in env_names, and hiding it would change a grade"
            )
            return Answer(partial=shown, usage=usage, fault=Fault(kind="unreadable", message=message))
        if shows_nothing(shown) and not job.case.rules.strict:
            return Answer(usage=usage, fault=Fault(kind="empty", message="the reply was empty"))
        return Answer(output=shown, usage=usage)

    def _quote(self, data: bytearray) -> str:
        """The end of what was printed, where a program says why it stopped."""
        text = self._redactor.hide(data.decode(errors="replace"))
        return shorten_start(text, _ERROR_CHARS) or "(it printed nothing)"

    def _fail(self, kind: FaultKind, message: str) -> Answer:
        # A paid program may have spent its estimate before it failed.
        usage = Usage(cost_usd=None if self._command.estimated_cost_usd else 0.0)
        return Answer(fault=Fault(kind=kind, message=message), usage=usage)


def _decisions(job: Job, output: str) -> list[bool | None]:
    answer = Answer(output=output)
    return [run_check(one.check, answer).passed for one in job.case.assertions if one.check]


def _find_program(command: CommandSpec, environ: Mapping[str, str]) -> str:
    is_path = os.sep in command.executable
    name = str(command.folder / command.executable) if is_path else command.executable
    if found := shutil.which(name, path=environ.get("PATH", os.defpath)):
        return str(Path(found).absolute())
    if " " in command.executable:
        raise AuditError('its executable was not found. There is no shell, so put the arguments in "args".')
    if is_path:
        raise AuditError(f"{name} is not an executable file. Check the path, and run chmod +x on it.")
    raise AuditError(f"{name} is not on PATH. Install it, or give its path, such as ./{name}.")
