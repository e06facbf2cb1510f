"""The bubblewrap sandbox in which a trial's commands run.

It starts empty and is given the system's programs and the trial's folders. Showing the whole disk but for a
list of paths would not do, since nobody can list every copy of a skill.
"""

import os
import re
import shutil
import subprocess
import sys
import tempfile
from collections.abc import Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, Literal

import anyio

from agent_audit.sandbox.limits import Limits
from agent_audit.sandbox.trial_folder import TrialFolder

SYSTEM_PATH = "/usr/local/sbin:/usr/local/bin:/usr/sbin:/usr/bin:/sbin:/bin"
PACKAGES = "/opt/packages"
_ALIASES = "/opt/aliases"
_PROGRAM_FOLDERS = ("bin", "sbin", "lib", "lib32", "lib64", "libexec", "include", "share")
# Not all of /etc, which holds secrets, nor /usr/src, where containers keep their application.
_SYSTEM = (
    *(f"{prefix}/{name}" for prefix in ("/usr", "/usr/local", "") for name in _PROGRAM_FOLDERS),
    *(f"/etc/{name}" for name in ("alternatives", "fonts", "group", "ld.so.cache", "localtime", "passwd")),
    # Debian's builds of these document tools do not start without their settings.
    *(f"/etc/{name}" for name in ("libreoffice", "ghostscript", "ImageMagick-6", "ImageMagick-7")),
    *(f"/var/lib/{name}" for name in ("libreoffice", "ghostscript")),
)
# Each command has a sandbox to itself, so its last folder is handed on to the next through a file.
_RUN_SCRIPT = (
    'cd "$(command -p cat /tmp/.cwd 2>/dev/null)" 2>/dev/null; trap "pwd >| /tmp/.cwd" EXIT; eval "shift; $1"'
)
_BWRAP_ERROR = re.compile(r"bwrap: .*")
_APPARMOR_SWITCH = Path("/proc/sys/kernel/apparmor_restrict_unprivileged_userns")


class SandboxError(Exception):
    """There is no working sandbox. The message is the cause."""


@dataclass(frozen=True)
class Sandbox:
    """`skill_variable` names the environment variable that holds the skill's folder."""

    program: str
    mounts: tuple[str, ...]
    skill_variable: str
    limits: Limits = field(default_factory=Limits)

    async def run(
        self, folder: TrialFolder, arguments: Sequence[str], tail_bytes: int, **extras: Any
    ) -> tuple[int, str]:
        """Run a program in a fresh sandbox, from the work folder. Returns its exit code and last output."""
        folder.clear_mount_points()
        command = self.confine(folder, arguments, **extras)
        with tempfile.TemporaryFile(dir=folder.private) as log:
            done = await anyio.run_process(
                command, stdin=subprocess.DEVNULL, stdout=log, stderr=log, check=False, start_new_session=True
            )
            log.seek(max(0, log.seek(0, os.SEEK_END) - tail_bytes))
            return done.returncode, log.read().decode(errors="replace")

    def shell(self, folder: TrialFolder) -> list[str]:
        """The command that runs a bash script, added as its last argument, from where the last one ended."""
        return self.confine(folder, ["/bin/bash", "-c", _RUN_SCRIPT, "bash"])

    def confine(
        self,
        folder: TrialFolder,
        arguments: Sequence[str],
        *,
        read: Sequence[Path] = (),
        write: Sequence[Path] = (),
        shown: Mapping[str, Path] | None = None,
        variables: Mapping[str, str] | None = None,
        scope: Literal["session", "group"] = "group",
    ) -> list[str]:
        """The command that runs a program in the sandbox. Clear the folder's mount points before each use.

        `read` and `write` are further paths, which keep their names inside. `shown` are read-only under new names.
        """
        command = [self.program, "--unshare-all", "--die-with-parent", "--new-session", "--cap-drop", "ALL"]
        command += [*self.mounts, "--proc", "/proc", "--dev", "/dev"]
        # Shared memory is a folder on disk, so that it counts against the limit.
        command += ["--bind", str(folder.shared), "/dev/shm", "--bind", str(folder.scratch), "/tmp"]
        for path in (folder.work, folder.home):
            command += ["--bind", str(path), folder.inside(path)]
        readable = {folder.inside(path): path for path in (folder.skill_tree, folder.commands)}
        readable |= {PACKAGES: folder.packages} if folder.packages else {}
        readable |= {str(path): path for path in (*folder.libraries, *read)}
        for name, path in (readable | dict(shown or {})).items():
            command += ["--ro-bind", str(path), name]
        for path in write:
            command += ["--bind", str(path), str(path)]
        usual = {
            "PATH": self.search_path(folder),
            "HOME": folder.inside(folder.home),
            "LANG": "C.UTF-8",
            self.skill_variable: folder.inside(folder.skill),
            **({"CLAUDE_PLUGIN_ROOT": folder.inside(folder.plugin)} if folder.plugin else {}),
            "GIT_EDITOR": "true",
        }
        for name, value in {**usual, **(variables or {})}.items():
            command += ["--setenv", name, value]
        command += ["--remount-ro", "/dev", "--remount-ro", "/", "--chdir", folder.inside(folder.work)]
        command += ["/bin/bash", "-c", self.limits.script, "bash", *arguments]
        return folder.supervise(command, scope, limits=self.limits)

    def search_path(self, folder: TrialFolder) -> str:
        packages = [f"{PACKAGES}/bin"] if folder.packages else []
        plugin = [folder.inside(folder.plugin / "bin")] if folder.plugin else []
        return ":".join([folder.inside(folder.commands), *packages, SYSTEM_PATH, _ALIASES, *plugin])

    @property
    def python(self) -> Path | None:
        """The Python that commands get, if the system has one."""
        return find_program("python3")


def find_program(name: str) -> Path | None:
    """The system's program of that name, if it can be reached from inside the sandbox."""
    found = shutil.which(name, path=SYSTEM_PATH)
    real = Path(found).resolve() if found else None
    return real if real and any(real.is_relative_to(path) for path in _SYSTEM) else None


def find_own_python() -> tuple[Path, list[Path]]:
    """This process's interpreter without its packages, and what `confine` must `read` for it to run."""
    program, prefix = Path(sys.executable).resolve(), Path(sys.base_prefix).resolve()
    needed = (program, prefix / "lib", prefix / "lib64")
    return program, [p for p in needed if p.exists() and not any(map(p.is_relative_to, _SYSTEM))]


def plan_sandbox(environ: Mapping[str, str], hidden: Sequence[Path], skill_variable: str) -> Sandbox:
    """A sandbox that may not work. `hidden` paths stay out even of the system's folders."""
    program = shutil.which("bwrap", path=environ.get("PATH", os.defpath))
    if sys.platform != "linux":
        raise SandboxError("bubblewrap runs on Linux only")
    if program is None:
        raise SandboxError("bubblewrap is not installed (`sudo apt install bubblewrap` installs it)")
    return Sandbox(str(Path(program).absolute()), _plan_mounts(hidden), skill_variable)


def find_sandbox(environ: Mapping[str, str], hidden: Sequence[Path], skill_variable: str) -> Sandbox:
    """`plan_sandbox`, for one that has just been seen to work."""
    sandbox = plan_sandbox(environ, hidden, skill_variable)
    with TrialFolder() as folder:
        try:
            command = [*sandbox.shell(folder), "echo works > probe"]
            probe = subprocess.run(command, stdin=subprocess.DEVNULL, capture_output=True, timeout=30)
        except (OSError, subprocess.TimeoutExpired) as error:
            raise SandboxError(f"bubblewrap could not be run ({type(error).__name__})") from error
        if not (folder.work / "probe").exists():
            cause = probe.stderr.decode(errors="replace").strip()[:200] or f"exit code {probe.returncode}"
            raise SandboxError(f"bubblewrap does not work here ({cause}). {suggest_remedy()}")
    return sandbox


def suggest_remedy(switch: Path = _APPARMOR_SWITCH) -> str:
    """What to do about a bubblewrap that is installed and blocked. It has no full stop."""
    with suppress(OSError):
        if switch.read_text().strip() == "1":
            return (
                "AppArmor forbids user namespaces, as on Ubuntu 24.04. Allow them with "
                f"`sudo sysctl -w kernel.{switch.name}=0`, or give the GitHub Action `bubblewrap: true`"
            )
    return (
        "It needs user namespaces. Start a container with `--security-opt seccomp=unconfined --security-opt "
        "apparmor=unconfined --security-opt systempaths=unconfined`, or run the audit outside it"
    )


def find_start_error(folder: TrialFolder, output: str) -> str | None:
    """Given the output of a failed command, the cause if its sandbox never started."""
    found = _BWRAP_ERROR.match(output)
    return found[0] if found else folder.read_start_error()


def _plan_mounts(hidden: Sequence[Path]) -> tuple[str, ...]:
    mounts = ["--ro-bind", str(Path(__file__).with_name("hosts")), "/etc/hosts"]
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
    if python := find_program("python3"):
        mounts += ["--symlink", str(python), f"{_ALIASES}/python"]
    return tuple(mounts)
