"""Run a program with only the named variables, and end it when the trial ends.

    python -I -S supervisor.py PIPE session|group NAME,NAME,... MEMORY,PROCESSES,DISK|"" PROGRAM ARGUMENT...

PIPE is a FIFO that the audit holds open. The kernel closes it however the audit dies, SIGKILL included, and
the program is then killed. If the program cannot be started, the cause is left in the file PIPE.error.
A program that passes a limit is killed too, and the cause is left in the file `limit` beside PIPE. The limits
are watched here because the kernel's own count one process or one file at a time, and exempt root.
This file runs as a script, once per agent and per command, so it imports only what is built in.
"""
# pathlib is slow to import.
# ruff: noqa: PTH120, PTH123, PTH208

import _thread
import os
import sys
import time

_SIGKILL = 9
_SIGPIPE = 13
_SIGXFSZ = 25
_WATCH_EVERY_S = 0.5
_WRITABLE = ("work", "home", "scratch", "shared", "agent")


def _kill_group(pid: int) -> None:
    try:  # noqa: SIM105 - importing contextlib would double the start-up time
        os.killpg(pid, _SIGKILL)
    except OSError:
        pass


def _kill_when_closed(pipe: int, pid: int) -> None:
    os.set_blocking(pipe, True)
    os.read(pipe, 1)
    _kill_group(pid)


def _measure_family(pid: int, strangers: set[int]) -> tuple[int, int]:
    """The resident bytes and the number of the process's descendants, itself included.

    `strangers` gathers the machine's other processes. Reading those again at each look, for each of many trials,
    would take more processor time than the trials do.
    """
    running = {int(name) for name in os.listdir("/proc") if name.isdigit()}
    strangers &= running
    children: dict[int, list[tuple[int, int]]] = {}
    for number in running - strangers:
        try:
            with open(f"/proc/{number}/stat", "rb", buffering=0) as file:
                fields = file.read().rpartition(b")")[2].split()
            children.setdefault(int(fields[1]), []).append((number, int(fields[21])))
        except (OSError, IndexError):
            continue
    family = [(pid, 0)]
    for member, _ in family:
        family += children.pop(member, [])
    # A process whose parent ended during this look is in neither list, and is read again at the next.
    others = [0, *strangers]
    for other in others:
        others += [child for child, _ in children.pop(other, []) if child != pid]
    strangers.update(others)
    return sum(pages for _, pages in family) * os.sysconf("SC_PAGE_SIZE"), len(family)


def _measure_disk(root: str) -> int:
    """Every entry counts as a block at least, so that empty files are limited too."""
    total, folders = 0, [f"{root}/{name}" for name in _WRITABLE]
    for folder in folders:
        try:
            for entry in os.scandir(folder):
                total += max(entry.stat(follow_symlinks=False).st_blocks * 512, 4096)
                if entry.is_dir(follow_symlinks=False):
                    folders.append(entry.path)
        except OSError:
            continue
    return total


def _enforce(private: str, limits: str, pid: int, memory: int = 0, processes: int = 0) -> None:
    most_memory, most_processes, most_disk = map(int, limits.split(","))
    if memory > most_memory:
        cause = f"{most_memory >> 20:,} MiB of memory"
    elif processes > most_processes:
        cause = f"{most_processes:,} processes"
    elif _measure_disk(os.path.dirname(private)) >= most_disk:
        cause = f"{most_disk >> 20:,} MiB of disk"
    else:
        return
    with open(f"{private}/limit", "w") as file:
        file.write(cause)
    _kill_group(pid)


def _watch(private: str, limits: str, pid: int) -> None:
    strangers: set[int] = set()
    while True:
        time.sleep(_WATCH_EVERY_S)
        _enforce(private, limits, pid, *_measure_family(pid, strangers))


def _run(path: str, scope: str, names: str, limits: str, *command: str) -> int:
    if scope == "session":
        # In the audit's process group, Ctrl-C would kill this supervisor and leave the program running.
        os.setsid()
    pipe = os.open(path, os.O_RDONLY | os.O_NONBLOCK)
    kept = {name: os.environ[name] for name in names.split(",") if name in os.environ}
    # Python ignores SIGPIPE, and a pipeline that inherited that would print errors that it never does in use.
    pid = os.posix_spawn(command[0], command, kept, setpgroup=0, setsigdef=[_SIGPIPE, _SIGXFSZ])
    _thread.start_new_thread(_kill_when_closed, (pipe, pid))
    if limits:
        _thread.start_new_thread(_watch, (os.path.dirname(path), limits, pid))
    code = os.waitstatus_to_exitcode(os.waitpid(pid, 0)[1])
    _kill_group(pid)
    if limits:
        _enforce(os.path.dirname(path), limits, pid)
    return code if code >= 0 else 128 - code


if __name__ == "__main__":
    try:
        os._exit(_run(*sys.argv[1:]))
    except OSError as error:
        with open(f"{sys.argv[1]}.error", "w") as file:
            file.write(str(error))
        sys.exit(f"supervisor: {error}")
