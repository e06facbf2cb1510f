"""Claude Code's own sandbox, for machines on which bubblewrap cannot be had. It confines commands only."""

import os
import shlex
import shutil
import sys
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from agent_audit.errors import AuditError
from agent_audit.sandbox.trial_folder import TrialFolder

WARNING = (
    "Commands ran in Claude Code's own sandbox. They could read the whole disk but for your home, the temporary "
    "folder, the skill, its suite and its runs, and their memory, processes and disk had no limit."
)
_REQUIRED = ("sandbox-exec",) if sys.platform == "darwin" else ("bwrap", "socat")
_HELPERS = ("bash", "sh", "env", "which", "log")


@dataclass(frozen=True)
class OwnSandbox:
    """`programs` are those with which Claude Code starts it. Commands get `search_path`."""

    programs: Mapping[str, str]
    search_path: str

    @classmethod
    def find(cls, environ: Mapping[str, str]) -> "OwnSandbox":
        search_path = environ.get("PATH", os.defpath)
        found = {name: shutil.which(name, path=search_path) for name in (*_REQUIRED, *_HELPERS)}
        if missing := [name for name in _REQUIRED if not found[name]]:
            raise AuditError(
                f"Claude Code's own sandbox needs {' and '.join(missing)}. Install that, or unset AGENT_AUDIT_SANDBOX."
            )
        return cls({name: str(Path(path).absolute()) for name, path in found.items() if path}, search_path)

    def link_programs(self, folder: Path) -> None:
        folder.mkdir()
        for name, path in self.programs.items():
            (folder / name).symlink_to(path)

    def list_settings(
        self, folder: TrialFolder, hidden: Sequence[Path], secret: Iterable[str]
    ) -> dict[str, Any]:
        """`secret` names the variables that commands must not get."""
        # The temporary folder holds the other trials.
        covered = {path.resolve() for path in (*hidden, folder.root.parent)} - {Path("/")}
        writable = [str(path) for path in (folder.work, folder.home, folder.scratch)]
        return {
            "enabled": True,
            # Without these two, a command is run with no sandbox when the sandbox fails.
            "failIfUnavailable": True,
            "allowUnsandboxedCommands": False,
            "autoAllowBashIfSandboxed": False,
            "network": {"allowedDomains": [], "strictAllowlist": True},
            "filesystem": {
                "denyRead": sorted(str(path) for path in covered if not covered & set(path.parents)),
                "allowRead": [*writable, str(folder.skill_tree)],
                "allowWrite": writable,
                "denyWrite": [str(folder.skill_tree)],
            },
            "credentials": {"envVars": [{"name": name, "mode": "deny"} for name in secret]},
        }

    def write_preamble(self, folder: TrialFolder) -> str:
        """What goes before each command, since Claude Code's own environment has no programs."""
        variables = {"PATH": self.search_path, "HOME": folder.home, "CLAUDE_SKILL_DIR": folder.skill}
        variables |= {"CLAUDE_PLUGIN_ROOT": folder.plugin} if folder.plugin else {}
        return (
            f"export {shlex.join(f'{name}={value}' for name, value in variables.items())} GIT_EDITOR=true\n"
        )
