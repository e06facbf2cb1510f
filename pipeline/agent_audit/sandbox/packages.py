"""Install a suite's Python packages once, for every trial to read."""

import os
import tempfile
from collections.abc import Sequence
from pathlib import Path

import anyio

from agent_audit.records.record import digest
from agent_audit.sandbox.bubblewrap import find_program
from agent_audit.store.user_cache import find_user_cache
from agent_audit.text.phrases import shorten_start

_TIMEOUT_S = 900


class InstallError(Exception):
    """The message is the cause."""


def locate_packages(packages: Sequence[str]) -> Path:
    """The folder that holds them, if they are installed. It exists only once it is whole."""
    key = digest(sorted({name.lower().replace(" ", "") for name in packages}), str(find_program("python3")))
    return find_user_cache() / "packages" / key


async def install_packages(packages: Sequence[str]) -> None:
    """No code of the packages runs here: wheels need no build, and their Python is never started."""
    import uv

    python, folder = find_program("python3"), locate_packages(packages)
    if python is None:
        raise InstallError("the system has no python3 for the sandbox to run. Install it")
    try:
        folder.parent.mkdir(parents=True, exist_ok=True)
        # uv starts here, since it would obey a uv.toml in the folder of the skill being audited.
        with (
            tempfile.TemporaryDirectory(prefix="draft-", dir=folder.parent) as scratch,
            anyio.fail_after(_TIMEOUT_S),
        ):
            draft, program = Path(scratch, "packages"), uv.find_uv_bin()
            await _run([program, "venv", "--no-project", "--relocatable", "--python", python, draft], scratch)
            wheels = ["--only-binary", ":all:", "--link-mode", "copy", "--python", str(draft)]
            await _run([program, "pip", "install", *wheels, "--", *packages], scratch)
            # The folder is read-only in a trial, so every import would otherwise be compiled anew.
            compile_all = [str(python), "-I", "-S", "-m", "compileall", "-qq", "-j0", str(draft / "lib")]
            await anyio.run_process(compile_all, cwd=scratch, check=False)
            draft.rename(folder)
    except OSError as error:
        # Another audit may have installed the same packages meanwhile.
        if not folder.exists():
            raise InstallError(str(error) or f"it took more than {_TIMEOUT_S} s") from error


async def _run(command: Sequence[str | Path], folder: str) -> None:
    done = await anyio.run_process(command, cwd=folder, env={**os.environ, "NO_COLOR": "1"}, check=False)
    if done.returncode:
        raise InstallError(shorten_start(done.stderr.decode(errors="replace"), 400).rstrip("."))
