"""Decide a `command` check, in a fresh sandbox on a copy of what the agent left behind."""

import os
import re
from pathlib import Path

import anyio

from agent_audit.checks.decision import Decision
from agent_audit.records.call import Provisions
from agent_audit.records.trial import Answer
from agent_audit.sandbox.archive import unpack
from agent_audit.sandbox.bubblewrap import Sandbox, SandboxError, find_start_error, plan_sandbox
from agent_audit.sandbox.trial_folder import TrialFolder, UnreadableError, read_regular
from agent_audit.sandbox.workspace import SetupError, attach_packages
from agent_audit.text.phrases import encodable, shorten, shorten_start

TIMEOUT_S = 60
_SCRIPTS = "/opt/evals"
_EVALS_PATH = re.compile(r"(?<![\w./$}~-])(?:\./)?evals/([\w./-]+)")
_SCRIPT_SUFFIXES = (".py", ".sh", ".js", ".mjs", ".rb", ".pl")
# A missing program is noted as it happens, since `!`, a pipe or `||` would hide its exit code.
_RUN = """
command_not_found_handle() { echo "$1" >> /dev/shm/missing; echo "$1: command not found" >&2; return 127; }
export -f command_not_found_handle
bash -n -c "$1" || { : > /dev/shm/malformed; exit 2; }
exec bash -c "$1"
"""
_CANNOT_START = (126, 127)
_BROKEN_CHECK = re.compile(
    r"^ModuleNotFoundError: |^Error: Cannot find module "
    rf'|^  File "(?:<string>|<stdin>|{_SCRIPTS}/.*)", line \d+.*\n(?: .*\n){{0,2}}'
    r"(?:Syntax|Indentation|Name|Import)Error: ",
    re.MULTILINE,
)


class _CannotRunError(Exception):
    """The check says nothing about the trial."""


async def run_command_check(command: str, answer: Answer, provisions: Provisions) -> Decision:
    """Exit code 0 passes and any other fails, unless the command itself could not run."""
    name = f"`{shorten(command, 160)}`"
    try:
        with anyio.fail_after(TIMEOUT_S):
            code, output = await _run_on_end_state(command, answer, provisions)
    except TimeoutError:
        return Decision(None, f"{name} could not be run: it took more than {TIMEOUT_S} s")
    except (_CannotRunError, SandboxError, SetupError) as error:
        return Decision(None, f"{name} could not be run: {error}")
    return Decision(code == 0, f"{name} exited with {code}" + (f": {_last_lines(output)}" if output else ""))


async def _run_on_end_state(command: str, answer: Answer, provisions: Provisions) -> tuple[int, str]:
    state, run, scripts = answer.end_state, provisions.run_folder, provisions.scripts
    if state is not None and state.problem:
        raise _CannotRunError(f"the trial's folder was not kept, because {state.problem}")
    if state is None or state.archive is None or run is None or not (run / state.archive).is_file():
        raise _CannotRunError("the trial's folder is not kept with this run. Run the trial again")
    script = _point_at_scripts(encodable(command).replace("\0", ""), scripts)
    sandbox = plan_sandbox(os.environ, [*provisions.hidden, Path.home()], "SKILL_DIR")
    with TrialFolder(Path(state.root)) as folder:
        try:
            await unpack(run / state.archive, folder, sandbox)
        except UnreadableError as error:
            raise _CannotRunError(f"the trial's folder could not be restored ({error})") from error
        attach_packages(folder, provisions.packages)
        return await _run(script, folder, sandbox, scripts)


async def _run(script: str, folder: TrialFolder, sandbox: Sandbox, scripts: Path | None) -> tuple[int, str]:
    shown = {_SCRIPTS: scripts} if scripts is not None and scripts.is_dir() else {}
    arguments = ["/bin/bash", "-c", _RUN, "bash", script]
    code, output = await sandbox.run(folder, arguments, 4000, shown=shown, variables={"EVALS_DIR": _SCRIPTS})
    is_broken = code != 0 and _BROKEN_CHECK.search(output)
    output = folder.shorten(output).replace(f"{_SCRIPTS}/", "evals/").strip()
    if limit := folder.read_broken_limit():
        raise _CannotRunError(f"it used more than {limit}")
    if missing := _read_missing(folder):
        raise _CannotRunError(f"the sandbox has no program called {missing}")
    if code and (cause := find_start_error(folder, output)):
        raise _CannotRunError(cause)
    # Above 128, a signal ended it.
    if is_broken or code in _CANNOT_START or 128 < code < 160 or (folder.shared / "malformed").exists():
        raise _CannotRunError(_last_lines(output) or f"it exited with {code}")
    return code, output


def _point_at_scripts(command: str, scripts: Path | None) -> str:
    """Put the mounted path for each `evals/FILE`. In the work folder, that would show in `git status`."""

    def point(match: re.Match[str]) -> str:
        if scripts is not None and os.path.isfile(scripts / match[1]):  # noqa: PTH113 - it may be too long
            return f"{_SCRIPTS}/{match[1]}"
        if match[1].endswith(_SCRIPT_SUFFIXES):
            raise _CannotRunError(f"the skill has no file evals/{match[1]}")
        return match[0]

    return _EVALS_PATH.sub(point, command)


def _read_missing(folder: TrialFolder) -> str:
    try:
        return shorten(
            read_regular(folder.shared / "missing", 100_000).decode(errors="replace").split("\n")[0], 60
        )
    except UnreadableError:
        return ""


def _last_lines(output: str) -> str:
    return shorten_start(" / ".join(line for line in output.splitlines()[-6:] if line.strip()), 400)
