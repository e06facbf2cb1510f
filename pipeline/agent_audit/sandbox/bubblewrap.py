"""The bubblewrap sandbox in which a trial's commands run.

Claude Code's own sandbox shows the whole disk but for a list of paths, and nobody can list every copy of a
skill. This one starts empty and is given the system's programs and the trial's folders.
"""

import os
import re
import shutil
import subprocess
import sys
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path

from agent_audit.sandbox.trial_folder import TrialFolder

SYSTEM_PATH = "/usr/local/sbin:/usr/local/bin:/usr/sbin:/usr/bin:/sbin:/bin"
_PROGRAM_FOLDERS = ("bin", "sbin", "lib", "lib32", "lib64", "libexec", "include", "share")
# Not all of /etc, which holds secrets, nor /usr/src, where containers keep their application.
_SYSTEM = (
    *(f"{prefix}/{name}" for prefix in ("/usr", "/usr/local", "") for name in _PROGRAM_FOLDERS),
    *(f"/etc/{name}" for name in ("alternatives", "fonts", "group", "ld.so.cache", "localtime", "passwd")),
)
# Each command has a sandbox to itself, so its last folder is handed on to the next through a file.
_RUN_SCRIPT = (
    'cd "$(command -p cat /tmp/.cwd 2>/dev/null)" 2>/dev/null; trap "pwd >| /tmp/.cwd" EXIT; eval "shift; $1"'
)
_BROKEN = re.compile(r"(?:Exit code \d+\n)?((?:bwrap|tether): .*)")


class SandboxError(Exception):
    """There is no working sandbox. The message is the cause."""


@dataclass(frozen=True)
class Sandbox:
    program: str
    mounts: tuple[str, ...]

    def wrap(self, folder: TrialFolder) -> list[str]:
        """The command that runs a bash script, to be added as its last argument, in this trial's sandbox."""
        command = [self.program, "--unshare-all", "--die-with-parent", "--new-session", "--cap-drop", "ALL"]
        command += [*self.mounts, "--proc", "/proc", "--dev", "/dev", "--bind", str(folder.scratch), "/tmp"]
        for flag, paths in (
            ("--bind", (folder.work, folder.home)),
            ("--ro-bind", (folder.skill, folder.commands)),
        ):
            for path in paths:
                command += [flag, str(path), str(path)]
        variables = {
            "PATH": f"{folder.commands}:{SYSTEM_PATH}",
            "HOME": str(folder.home),
            "LANG": "C.UTF-8",
            "CLAUDE_SKILL_DIR": str(folder.skill),
            "GIT_EDITOR": "true",
        }
        for name, value in variables.items():
            command += ["--setenv", name, value]
        command += ["--remount-ro", "/", "--chdir", str(folder.work), "/bin/bash", "-c", _RUN_SCRIPT, "bash"]
        return folder.tether(command, "group")


def find_sandbox(environ: Mapping[str, str], hidden: Sequence[Path]) -> Sandbox:
    """A sandbox that has just been seen to work. `hidden` paths stay out even of the system's folders."""
    program = shutil.which("bwrap", path=environ.get("PATH", os.defpath))
    if sys.platform != "linux" or program is None:
        raise SandboxError("bubblewrap, which runs on Linux only, is not installed")
    sandbox = Sandbox(str(Path(program).absolute()), _plan_mounts(hidden))
    with TrialFolder() as folder:
        try:
            probe = subprocess.run(
                [*sandbox.wrap(folder), "echo works > probe"],
                stdin=subprocess.DEVNULL,
                capture_output=True,
                timeout=30,
            )
        except (OSError, subprocess.TimeoutExpired) as error:
            raise SandboxError(f"bubblewrap could not be run ({type(error).__name__})") from error
        if not (folder.work / "probe").exists():
            cause = probe.stderr.decode(errors="replace").strip()[:200] or f"exit code {probe.returncode}"
            raise SandboxError(f"bubblewrap does not work here ({cause})")
    return sandbox


def find_breakage(output: str) -> str | None:
    """The sandbox's own complaint, if a failed command never got to run."""
    found = _BROKEN.match(output)
    return found[1] if found else None


def _plan_mounts(hidden: Sequence[Path]) -> tuple[str, ...]:
    mounts: list[str] = []
    shown: list[Path] = []
    for path in map(Path, _SYSTEM):
        if path.is_symlink():
            mounts += ["--symlink", str(path.readlink()), str(path)]
        elif path.exists():
            mounts += ["--ro-bind", str(path), str(path)]
            shown.append(path)
    covered: list[Path] = []
    for path in sorted({path.resolve() for path in hidden}):
        # A system folder itself is never covered: some service accounts have /bin as their home.
        if any(folder in path.parents for folder in shown) and not set(covered) & set(path.parents):
            if os.path.isdir(path):  # noqa: PTH112 - Path.is_dir raises when permission is lacking
                mounts += ["--tmpfs", str(path)]
            elif os.path.exists(path):  # noqa: PTH110
                mounts += ["--ro-bind", os.devnull, str(path)]
            covered.append(path)
    return tuple(mounts)
