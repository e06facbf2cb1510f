"""Pack a trial's folders as the agent left them, and unpack them for a check."""

import tarfile
from pathlib import Path

from agent_audit.limits import MIB
from agent_audit.sandbox.bubblewrap import Sandbox
from agent_audit.sandbox.trial_folder import TrialFolder, UnreadableError

MAX_BYTES = 64 * MIB
MAX_ENTRIES = 20_000
_UNPACK = (
    'tar -xpzf /opt/state --no-same-owner -C "$HOME/.." work home && '
    "tar -xpzf /opt/state --no-same-owner -C /tmp --strip-components=1 scratch"
)


def pack(folder: TrialFolder, archive: Path) -> None:
    """Raises `UnreadableError`. It is all or nothing, since a check on half a folder could be wrong."""
    used_bytes = entries = 0

    def admit(member: tarfile.TarInfo) -> tarfile.TarInfo | None:
        nonlocal used_bytes, entries
        used_bytes, entries = used_bytes + member.size, entries + 1
        if used_bytes > MAX_BYTES or entries > MAX_ENTRIES:
            raise UnreadableError(f"it is over the limit of {MAX_BYTES // MIB} MiB or {MAX_ENTRIES:,} files")
        return None if member.isdev() else member

    folder.clear_mount_points()
    try:
        archive.parent.mkdir(parents=True, exist_ok=True)
        with tarfile.open(archive, "w:gz", compresslevel=1) as packed:
            for path in (folder.work, folder.home, folder.scratch):
                packed.add(path, path.name, filter=admit)
    except (OSError, RecursionError, UnreadableError) as error:
        archive.unlink(missing_ok=True)
        raise UnreadableError(folder.shorten(str(error))[:200]) from error


async def unpack(archive: Path, folder: TrialFolder, sandbox: Sandbox) -> None:
    """Raises `UnreadableError`. A saved run may be a stranger's, so it is unpacked inside the sandbox."""
    code, output = await sandbox.run(folder, ["/bin/sh", "-c", _UNPACK], 300, shown={"/opt/state": archive})
    if code:
        raise UnreadableError(" ".join(output.split()) or f"tar exited with {code}")
