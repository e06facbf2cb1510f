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
from agent_audit.sandbox.check_scripts import stage_scripts
from agent_audit.sandbox.trial_folder import TrialFolder, UnreadableError, read_regular
from agent_audit.sandbox.workspace import SetupError, attach_packages
from agent_audit.text.phrases import encodable, shorten, shorten_start

TIMEOUT_S = 60
_OUTPUT_BYTES = 4000
_NOTE_BYTES = 8 * 2**20
_SCRIPTS = "/opt/evals"
_EVALS_PATH = re.compile(r"(?<![\w./$}~-])(?:\./)?evals/([\w./-]+)")
_SCRIPT_SUFFIXES = (".py", ".sh", ".js", ".mjs", ".rb", ".pl")
_WATCH = "/opt/watch_check.sh"
_RUN = f"""
bash -n -c "$1" || {{ : > /dev/shm/malformed; exit 2; }}
BASH_ENV={_WATCH} exec bash -c "$1" check
"""
_CANNOT_START = (126, 127)
# A signal ended it. A pipe that closes early and a check's own `kill` of a server are no crash.
_CRASHES = {*range(129, 160)} - {130, 141, 143}
_OWN_PYTHON = rf'^  File "(?:<string>|<stdin>|{_SCRIPTS}/.*)", line \d+.*\n'
_BROKEN_CHECK = re.compile(
    r"^ModuleNotFoundError: |^Error(?: \[\w+\])?: Cannot find (?:module|package) |^\S*python[\d.]*: No module named "
    rf"|{_OWN_PYTHON}(?: .*\n){{0,2}}(?:Syntax|Indentation|Name|Import)Error: "
    rf"|^(?:\[eval\]|\S*{_SCRIPTS}/\S*):\d+\n(?:.*\n){{0,4}}(?:Syntax|Reference)Error: "
    rf"|^{_SCRIPTS}/\S*: (?:line )?\d+: (?:[Ss]yntax error|.*: unbound variable)"
    r"|^e?grep: (?:Unmatched|Invalid|Trailing backslash|invalid option|unrecognized option)|regex parse error"
    r"|^jq: \d+ compile error|^sed: -e expression |^[gm]?awk: .*(?:syntax error|missing . near)"
    r"|^\w+: (?:invalid option|unrecognized option|unknown predicate|missing closing paren)|^syntax error at -e ",
    re.MULTILINE,
)
# Such a crash may well be the agent's fault, so it can fail a check. It cannot pass one.
_CRASHED_CHECK = re.compile(
    rf"^Traceback .*\n{_OWN_PYTHON}(?: .*\n)*+(?!AssertionError)|^\S*python[\d.]*: can't open file "
    rf"|^(?:\[eval\]|\S*{_SCRIPTS}/\S*):\d+\n(?:.*\n){{0,4}}\w*Error: "
    r"|^(?:jq: )?parse error|^jq: error|: integer (?:expression )?expected$",
    re.MULTILINE,
)
# To find nothing in a file that is not there shows nothing, unless another file is searched in its place.
_UNREAD_FILE = re.compile(r"^(?!ls:|stat:)\w+: .*(?:No such file|Is a directory).*", re.MULTILINE)
_OTHER_SEARCH = re.compile(r"\A[^!]*\|\|\s*(?:e?grep|rg)\b[^!]*\Z")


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
        with stage_scripts(scripts) as staged:
            return await _run(script, folder, sandbox, staged)


async def _run(script: str, folder: TrialFolder, sandbox: Sandbox, scripts: Path | None) -> tuple[int, str]:
    shown = {_SCRIPTS: scripts} if scripts else {}
    shown[_WATCH] = Path(__file__).with_name("watch_check.sh")
    variables = {"EVALS_DIR": _SCRIPTS, "OWN_SCRIPTS": " ".join(re.findall(rf"{_SCRIPTS}/[\w./-]+", script))}
    arguments = ["/bin/bash", "-c", _RUN, "bash", script]
    code, output = await sandbox.run(folder, arguments, _OUTPUT_BYTES, shown=shown, variables=variables)
    if limit := folder.read_broken_limit():
        raise _CannotRunError(f"it used more than {limit}")
    if missing := _read_note(folder, "missing").partition("\n")[0]:
        raise _CannotRunError(f"the sandbox has no program called {shorten(missing, 60)}")
    if code and (cause := find_start_error(folder, _show(output, folder))):
        raise _CannotRunError(cause)
    codes = {code, *map(int, filter(str.isdecimal, _read_note(folder, "codes").split()))}
    for said in (_read_note(folder, "errors"), output) if any(codes) else ():
        if _BROKEN_CHECK.search(said) or (code == 0 and _CRASHED_CHECK.search(said)):
            raise _CannotRunError(_last_lines(_show(said, folder)))
    if code == 0 and any(codes) and not _OTHER_SEARCH.search(script):
        of_the_shell = [line for line in output.splitlines() if line.startswith("check: ")]
        if unread := _UNREAD_FILE.search("\n".join([_read_note(folder, "errors"), *of_the_shell])):
            raise _CannotRunError(
                f"it would pass without reading its file ({_last_lines(_show(unread[0], folder))}). "
                "Begin with `test -f FILE &&` to require the file, or `test ! -e FILE ||` to allow its absence"
            )
    fatal = codes.intersection([*_CANNOT_START, *_CRASHES]) or {code}.intersection(range(129, 160))
    if fatal or (folder.shared / "malformed").exists():
        raise _CannotRunError(_last_lines(_show(output, folder)) or f"it exited with {max(fatal or codes)}")
    return code, _show(output, folder)


def _show(output: str, folder: TrialFolder) -> str:
    return folder.shorten(output).replace(f"{_SCRIPTS}/", "evals/").strip()


def _point_at_scripts(command: str, scripts: Path | None) -> str:
    """Put the mounted path for each `evals/FILE`. In the work folder, that would show in `git status`."""

    def point(match: re.Match[str]) -> str:
        if scripts is not None and os.path.isfile(scripts / match[1]):  # noqa: PTH113 - it may be too long
            return f"{_SCRIPTS}/{match[1]}"
        if match[1].endswith(_SCRIPT_SUFFIXES):
            raise _CannotRunError(f"the skill has no file evals/{match[1]}")
        return match[0]

    return _EVALS_PATH.sub(point, command)


def _read_note(folder: TrialFolder, name: str) -> str:
    """What `watch_check.sh` wrote down."""
    try:
        return read_regular(folder.shared / name, _NOTE_BYTES).decode(errors="replace")
    except UnreadableError:
        return ""


def _last_lines(output: str) -> str:
    return shorten_start(" / ".join(line for line in output.splitlines()[-6:] if line.strip()), 400)
