"""What a plugin declares of itself. Nothing here is checked: a file that cannot be read declares nothing."""

import re
from collections.abc import Mapping
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from agent_audit.errors import AuditError
from agent_audit.skill import layout
from agent_audit.text.data import load_json


@dataclass(frozen=True)
class Manifest:
    root: Path
    values: Mapping[str, Any] = field(default_factory=dict)

    @property
    def name(self) -> str:
        return re.sub(r"[^\w.-]+", "-", str(self.values.get("name") or self.root.name), flags=re.ASCII)

    def list_places(self, key: str) -> list[Path]:
        """The paths inside the plugin that a key names."""
        named = self.values.get(key)
        texts = [one for one in (named if isinstance(named, list) else [named]) if isinstance(one, str)]
        return [
            self.root / text for text in texts if not text.startswith("/") and ".." not in Path(text).parts
        ]

    def list_servers(self) -> set[str]:
        """The names of its MCP servers."""
        files = map(_read_object, [self.root / ".mcp.json", *self.list_places("mcpServers")])
        maps = [self.values.get("mcpServers"), *(file.get("mcpServers", file) for file in files)]
        return {name for servers in maps if isinstance(servers, dict) for name in servers}


def read_manifest(root: Path, skill_folder: Path) -> Manifest:
    """A marketplace may stand in for plugin.json, with an entry that lists the skill."""
    for path in sorted(root.glob(".*-plugin/plugin.json")):
        return Manifest(root, _read_object(path))
    entries = _read_object(root / ".claude-plugin" / "marketplace.json").get("plugins")
    listed = (
        [Manifest(root, one) for one in entries if isinstance(one, dict)] if isinstance(entries, list) else []
    )
    owners = (one for one in listed if any(map(skill_folder.is_relative_to, one.list_places("skills"))))
    return next(owners, listed[0] if len(listed) == 1 else Manifest(root))


def _read_object(path: Path) -> dict[str, Any]:
    try:
        value = load_json(path) if layout.is_file(path) else None
    except AuditError:
        return {}
    return value if isinstance(value, dict) else {}
