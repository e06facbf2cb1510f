"""How much of the machine one trial may use."""

from dataclasses import dataclass

from agent_audit.limits import MIB

# An agent program alone has some thirty threads, and the kernel counts each as a process.
_THREADS_PER_PROCESS = 8


@dataclass(frozen=True)
class Limits:
    """Memory is what is resident. Address space is left alone, since Node reserves tens of gigabytes."""

    memory_bytes: int = 4096 * MIB
    processes: int = 512
    disk_bytes: int = 1024 * MIB

    @property
    def script(self) -> str:
        """Runs its arguments under the kernel's limits, which hold between two looks by the supervisor."""
        threads = self.processes * _THREADS_PER_PROCESS
        settings = ("-c 0", f"-f {self.disk_bytes // 1024}", f"-u {threads}")
        # A setting is refused only if the user's own limit is lower already.
        return "".join(f"ulimit {setting} 2>/dev/null; " for setting in settings) + 'exec "$@"'
