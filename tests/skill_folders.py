"""Builds small skills on disk."""

import json
from pathlib import Path

HEADER = "---\nname: demo\ndescription: Scales recipes.\n---\n"
MAIN = HEADER + "Give amounts in grams.\n"


def write_tree(root: Path, files: dict) -> Path:
    """Text and bytes are written as they are, a Path becomes a symbolic link, and the rest is JSON."""
    for name, content in files.items():
        path = root / name
        path.parent.mkdir(parents=True, exist_ok=True)
        if isinstance(content, Path):
            path.symlink_to(content)
        elif isinstance(content, bytes):
            path.write_bytes(content)
        else:
            path.write_bytes((content if isinstance(content, str) else json.dumps(content)).encode())
    return root


def write_skill(parent: Path, files: dict | None = None) -> Path:
    return write_tree(parent / "demo", {"SKILL.md": MAIN} | (files or {}))
