"""The keyless model: downloaded once, and served by a child process for the length of the audit."""

import importlib.util
import json
import secrets
import subprocess
import sys
import tempfile
from collections.abc import Mapping
from dataclasses import replace
from pathlib import Path
from typing import IO, Any

import anyio
from anyio.abc import Process
from anyio.streams.buffered import BufferedByteReceiveStream

from agent_audit.errors import AuditError
from agent_audit.models.local.grammar import build_grammar
from agent_audit.models.local.weights import DEFAULT_REPO, Weights
from agent_audit.models.openai import OpenAIModel
from agent_audit.records.call import FREE, CallError, Profile, Reply, Request

_CHILD_VARIABLES = ("PATH", "PYTHONPATH", "HOME", "SYSTEMROOT", "LD_LIBRARY_PATH", "TMPDIR", "TEMP")
_PACKAGES = ("xllamacpp", "gguf", "huggingface_hub")


class _Client(OpenAIModel):
    def _constrain(self, name: str, schema: Mapping[str, Any]) -> dict[str, Any]:
        return {"grammar": build_grammar(schema)}


class LocalModel:
    def __init__(self, source: str, environ: Mapping[str, str]) -> None:
        if not all(importlib.util.find_spec(package) for package in _PACKAGES):
            raise AuditError(
                "The local model's packages are missing. Install agent-audit with its `local` extra: "
                "pip install '.[local]' in its checkout."
            )
        threads = environ.get("AGENT_AUDIT_THREADS", "0")
        if not threads.isdecimal():
            raise AuditError(f"AGENT_AUDIT_THREADS is {threads!r}. Set it to a whole number, or unset it.")
        self._threads = int(threads)
        self.weights = Weights.locate(source or DEFAULT_REPO, environ.get("AGENT_AUDIT_MODELS"))
        self._environ = {name: environ[name] for name in _CHILD_VARIABLES if name in environ}
        self._starting = anyio.Lock()
        self._process: Process | None = None
        self._client: OpenAIModel | None = None
        self.profile = Profile(
            model=f"local:{self.weights.source}",
            price=FREE,
            context_tokens=8192,
            output_tokens=1200,
            reasoning_tokens=0,
            timeout_s=900,
            small=True,
            serial=True,
            baseline_tokens=128,
        )

    async def start(self) -> None:
        async with self._starting:
            if self._client is None:
                await self._serve()

    async def _serve(self) -> None:
        path = await anyio.to_thread.run_sync(self.weights.fetch, abandon_on_cancel=True)
        key = secrets.token_hex(16)
        with tempfile.TemporaryFile() as log:
            address = await self._launch(path, key, log)
        self._client = _Client("local", self.profile, f"{address}/v1", key)
        await self._client.start()

    async def _launch(self, path: Path, key: str, log: IO[bytes]) -> str:
        # -P keeps the current folder, which may be the skill under test, off the import path.
        command = [sys.executable, "-P", "-m", "agent_audit.models.local.server"]
        process = self._process = await anyio.open_process(
            command, stderr=log, stdin=subprocess.PIPE, env=self._environ, start_new_session=True
        )
        assert process.stdin and process.stdout
        settings = {"path": str(path), "key": key, "threads": self._threads}
        lines = BufferedByteReceiveStream(process.stdout)
        try:
            await process.stdin.send(
                json.dumps({**settings, "context_tokens": self.profile.context_tokens}).encode() + b"\n"
            )
            while not (line := await lines.receive_until(b"\n", 2**20)).startswith(b"ready "):
                pass
        except (anyio.IncompleteRead, anyio.BrokenResourceError) as error:
            log.seek(0)
            cause = " ".join(log.read().decode(errors="replace").split())[-300:]
            raise AuditError(
                f"{path}: the model did not load ({cause}). Delete the file to download it again, "
                "or name another with --model local:FILE.gguf."
            ) from error
        return line.decode().split()[1]

    async def complete(self, request: Request) -> Reply:
        if self._client is None:
            raise CallError("connection", "the local model is not running")
        reply = await self._client.complete(request)
        # The chat template, not the model's answer, puts a newline first.
        return replace(reply, text=reply.text.lstrip("\n"))

    async def close(self) -> None:
        client, process, self._client, self._process = self._client, self._process, None, None
        if process is not None:
            if process.returncode is None:
                process.kill()
            await process.aclose()
        if client is not None:
            await client.close()
