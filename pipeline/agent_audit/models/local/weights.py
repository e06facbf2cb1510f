"""Find, download or build the GGUF file for a `local` model spec."""

import re
import sys
from dataclasses import dataclass
from pathlib import Path

import platformdirs
from filelock import FileLock

from agent_audit.errors import AuditError

DEFAULT_REPO = "HuggingFaceTB/SmolLM3-3B"
DEFAULT_DOWNLOAD = "about 2 GB, or 6.2 GB where only the original weights can be had"
_READY_MADE = {DEFAULT_REPO: "ggml-org/SmolLM3-3B-GGUF"}
_QUANT_PREFERENCE = ("q4_0", "q4_k_m", "q8_0")


@dataclass(frozen=True)
class Weights:
    """`source` is a Hugging Face repository or a GGUF file."""

    source: str
    cache: Path

    @classmethod
    def locate(cls, source: str, home: str | None) -> "Weights":
        if source.lower().endswith(".gguf"):
            if not Path(source).expanduser().is_file():
                raise AuditError(
                    f"{source}: no such file. Give the path of a GGUF model, or a repository name."
                )
        elif not re.fullmatch(r"\w[\w.-]*/\w[\w.-]*", source):
            raise AuditError(f"local:{source} is neither a FILE.gguf nor a Hugging Face OWNER/NAME.")
        return cls(source, Path(home) if home else platformdirs.user_cache_path("agent-audit") / "models")

    @property
    def path(self) -> Path:
        if self.source.lower().endswith(".gguf"):
            return Path(self.source).expanduser()
        return self.cache / f"{self.source.replace('/', '--')}.gguf"

    def fetch(self) -> Path:
        """Return the file, making it first if need be. Two processes never build it at once."""
        if self.path.exists():
            return self.path
        from httpx2 import HTTPError

        try:
            self.cache.mkdir(parents=True, exist_ok=True)
            with FileLock(self.path.with_suffix(".lock")):
                if not self.path.exists():
                    self._build()
        except (OSError, HTTPError) as error:
            cause = " ".join(str(error).split())[:300]
            raise AuditError(
                f"Could not get {self.source}: {cause} Check the name, the network and the free space in "
                f"{self.cache}, or pass --model local:FILE.gguf."
            ) from error
        return self.path

    def _build(self) -> None:
        import huggingface_hub as hub

        from agent_audit.models.local.gguf import convert

        print(f"Downloading {self.source}. This happens once.", file=sys.stderr)
        partial = self.path.with_suffix(".partial")
        partial.unlink(missing_ok=True)
        if ready := _find_ready_made(_READY_MADE.get(self.source, self.source)):
            Path(hub.hf_hub_download(*ready, local_dir=self.cache / "downloads")).replace(partial)
        else:
            folder = hub.snapshot_download(self.source, allow_patterns=["*.json", "*.safetensors", "*.jinja"])
            convert(Path(folder), partial, self.source)
        partial.replace(self.path)


def _find_ready_made(repo: str) -> tuple[str, str] | None:
    import huggingface_hub as hub
    from httpx2 import HTTPError

    try:
        names = hub.list_repo_files(repo)
    except (OSError, HTTPError):
        return None
    whole = [name for name in names if name.endswith(".gguf") and "-of-" not in name and "mmproj" not in name]
    preferred = [name for quant in _QUANT_PREFERENCE for name in whole if quant in name.lower()]
    return (repo, (preferred or whole)[0]) if whole else None
