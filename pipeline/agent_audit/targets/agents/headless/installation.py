"""Find an agent program on the user's PATH, and the files without which it cannot run in the sandbox."""

import json
import os
import re
import shutil
import subprocess
import tempfile
from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from agent_audit.errors import AuditError

_VERSION = re.compile(r"\d+\.\d+[\w.+-]*")


@dataclass(frozen=True)
class Installation:
    """`command` ends with the program's own file."""

    command: tuple[str, ...]
    needed: tuple[Path, ...]
    version: str


def find_installation(name: str, package: str, environ: Mapping[str, str]) -> Installation:
    """`package` is the maker's on npm."""
    search_path = environ.get("PATH", os.defpath)
    remedy = f"Install it with `npm install -g {package}`."
    if (found := shutil.which(name, path=search_path)) is None:
        raise AuditError(f"--runner {name} needs the program `{name}`, which is not on PATH. {remedy}")
    program = Path(found).resolve()
    with program.open("rb") as file:
        first_line = file.readline(200)
    interpreter: list[Path] = []
    if first_line.startswith(b"#!"):
        if b"node" not in first_line:
            raise AuditError(f"{found} is a wrapper script, which cannot run in a trial's sandbox. {remedy}")
        if (node := shutil.which("node", path=search_path)) is None:
            raise AuditError(f"{found} needs Node.js, and `node` is not on PATH. Install Node.js.")
        interpreter = [Path(node).resolve()]
    command = tuple(map(str, (*interpreter, program)))
    if root := next((p for p in program.parents if _read_manifest(p).get("name") == package), None):
        return Installation(command, (*interpreter, *_list_packages(root)), _read_manifest(root)["version"])
    helpers = sorted(program.parent.glob(f"{name}-*"))
    return Installation(command, (*interpreter, program, *helpers), _ask_version(command, remedy))


def _read_manifest(folder: Path) -> dict[str, Any]:
    try:
        return dict(json.loads((folder / "package.json").read_bytes()))
    except (OSError, ValueError, TypeError):
        return {}


def _list_packages(root: Path) -> list[Path]:
    """The package and those it depends on. Their neighbours stay out, since a skill may be among them."""
    packages = [root]
    for package in packages:
        manifest = _read_manifest(package)
        for name in (*manifest.get("dependencies", ()), *manifest.get("optionalDependencies", ())):
            places = (folder / "node_modules" / name for folder in (package, *package.parents))
            if (place := next(filter(Path.is_dir, places), None)) and place not in packages:
                packages.append(place)
    return [package for package in packages if not set(packages) & set(package.parents)]


def _ask_version(command: tuple[str, ...], remedy: str) -> str:
    with tempfile.TemporaryDirectory() as home:
        try:
            done = subprocess.run(
                [*command, "--version"],
                env={"HOME": home},
                cwd=home,
                stdin=subprocess.DEVNULL,
                capture_output=True,
                timeout=60,
            )
        except (OSError, subprocess.TimeoutExpired) as error:
            raise AuditError(f"{command[-1]} could not be run ({error}). {remedy}") from error
    if not (version := _VERSION.search(done.stdout.decode(errors="replace"))):
        raise AuditError(f"{command[-1]} does not say its version. {remedy}")
    return version[0]
