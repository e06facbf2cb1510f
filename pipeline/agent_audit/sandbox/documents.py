"""Read xlsx, docx, pptx and PDF files as text, each in a sandbox of its own."""

from importlib.util import find_spec
from pathlib import Path, PurePosixPath

import anyio

from agent_audit.limits import MIB
from agent_audit.sandbox import document_reader
from agent_audit.sandbox.bubblewrap import Sandbox, find_own_python
from agent_audit.sandbox.trial_folder import TrialFolder, UnreadableError, read_regular

TIMEOUT_S = 60
_LIBRARIES = ("openpyxl", "et_xmlfile", "docx", "pptx", "pypdf", "lxml", "PIL", "typing_extensions")


def is_document(name: str) -> bool:
    return PurePosixPath(name).suffix.lower() in document_reader.READERS


async def read_document(name: str, data: bytes, sandbox: Sandbox | None) -> str:
    """Raises `UnreadableError`, so that a damaged file is never taken for an empty one."""
    if sandbox is None:
        raise UnreadableError("office files are opened only in the sandbox, and there is none")
    python, needed = find_own_python()
    libraries = {f"/opt/libraries/{number}": path for number, path in enumerate(_locate_libraries())}
    shown = {"/opt/reader.py": Path(document_reader.__file__), **libraries}
    with TrialFolder() as folder, anyio.move_on_after(TIMEOUT_S):
        source = f"document{PurePosixPath(name).suffix.lower()}"
        (folder.work / source).write_bytes(data)
        command = [str(python), "-I", "-S", "/opt/reader.py", source, "text", *libraries]
        code, output = await sandbox.run(folder, command, 1000, read=needed, shown=shown)
        if limit := folder.read_broken_limit():
            raise UnreadableError(f"reading it took more than {limit}")
        if code:
            raise UnreadableError(output.strip().rpartition("\n")[2] or f"its reader exited with {code}")
        return read_regular(folder.work / "text", 4 * MIB).decode(errors="replace")
    raise UnreadableError(f"reading it took more than {TIMEOUT_S} s")


def _locate_libraries() -> list[Path]:
    """The folders that they are installed in. Finding a library does not import it."""
    files = (Path(spec.origin) for name in _LIBRARIES if (spec := find_spec(name)) and spec.origin)
    return list(dict.fromkeys(file.parents[file.name == "__init__.py"] for file in files))
