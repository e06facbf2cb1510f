"""Put stand-in programs on a trial's path, and answer them while the trial lasts."""

import asyncio
import os
import shlex
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager, suppress
from pathlib import Path

from agent_audit.limits import MIB
from agent_audit.sandbox.bubblewrap import Sandbox, find_own_python
from agent_audit.sandbox.stand_ins.responder import Responder
from agent_audit.sandbox.trial_folder import TrialFolder

_CLIENT = Path(__file__).with_name("client.py")
_SOCKET = ".responder"
# More than Linux lets a program's arguments be.
_MAX_CALL_BYTES = 8 * MIB


@asynccontextmanager
async def serve_commands(
    folder: TrialFolder, sandbox: Sandbox | None, responder: Responder
) -> AsyncIterator[None]:
    if sandbox is None or not responder.stand_ins.commands:
        yield
        return
    python, folder.libraries = (sandbox.python, []) if sandbox.python else find_own_python()
    client = folder.commands / f".{_CLIENT.name}"
    client.write_bytes(_CLIENT.read_bytes())
    for name in responder.stand_ins.commands:
        # No program is found by its name, since any may itself have a stand-in.
        command = [str(python), "-I", "-S", folder.inside(client), _SOCKET, name]
        (folder.commands / name).write_bytes(os.fsencode(f'#!/bin/sh\nexec {shlex.join(command)} "$@"\n'))
        (folder.commands / name).chmod(0o755)

    async def answer(reader: asyncio.StreamReader, writer: asyncio.StreamWriter) -> None:
        try:
            with suppress(OSError, ValueError, EOFError):
                size = min(int(await reader.readline()), _MAX_CALL_BYTES)
                name, *arguments = (await reader.readexactly(size)).decode(errors="replace").split("\0")
                reply, complaint = responder.run_command(name, arguments)
                writer.write(f"{reply.exit_code}\0{complaint}\0{reply.stdout}".encode(errors="replace"))
                await writer.drain()
        finally:
            writer.close()

    with folder.listen(folder.commands / _SOCKET) as listener:
        server = await asyncio.start_unix_server(answer, sock=listener)
        try:
            yield
        finally:
            server.close()
            (folder.commands / _SOCKET).unlink(missing_ok=True)
