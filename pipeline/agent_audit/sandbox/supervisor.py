"""Run a program with only the named variables, and end it when the trial ends.

    python -I -S supervisor.py PIPE session|group NAME,NAME,... PROGRAM ARGUMENT...

PIPE is a FIFO that the audit holds open. The kernel closes it however the audit dies, SIGKILL included, and
the program is then killed. If the program cannot be started, the cause is left in the file PIPE.error.
This file runs as a script, once per agent and per command, so it imports only what is built in.
"""

import _thread
import os
import sys

_SIGKILL = 9
_SIGPIPE = 13


def _kill_group(pid: int) -> None:
    try:  # noqa: SIM105 - importing contextlib would double the start-up time
        os.killpg(pid, _SIGKILL)
    except OSError:
        pass


def _kill_when_closed(pipe: int, pid: int) -> None:
    os.set_blocking(pipe, True)
    os.read(pipe, 1)
    _kill_group(pid)


def _run(path: str, scope: str, names: str, *command: str) -> int:
    if scope == "session":
        # In the audit's process group, Ctrl-C would kill this supervisor and leave the program running.
        os.setsid()
    pipe = os.open(path, os.O_RDONLY | os.O_NONBLOCK)
    kept = {name: os.environ[name] for name in names.split(",") if name in os.environ}
    # Python ignores SIGPIPE, and a pipeline that inherited that would print errors that it never does in use.
    pid = os.posix_spawn(command[0], command, kept, setpgroup=0, setsigdef=[_SIGPIPE])
    _thread.start_new_thread(_kill_when_closed, (pipe, pid))
    code = os.waitstatus_to_exitcode(os.waitpid(pid, 0)[1])
    _kill_group(pid)
    return code if code >= 0 else 128 - code


if __name__ == "__main__":
    try:
        os._exit(_run(*sys.argv[1:]))
    except OSError as error:
        with open(f"{sys.argv[1]}.error", "w") as file:  # noqa: PTH123 - pathlib is slow to import
            file.write(str(error))
        sys.exit(f"supervisor: {error}")
