"""The user's cache folder, for what belongs to no one skill."""

from contextlib import suppress
from pathlib import Path

import jinja2
import platformdirs
from jinja2.bccache import Bucket


def find_user_cache() -> Path:
    """The folder, made if it can be. Callers go on without it if it is not there."""
    folder = platformdirs.user_cache_path("agent-audit")
    with suppress(OSError):
        folder.mkdir(mode=0o700, parents=True, exist_ok=True)
    return folder


class CompiledTemplates(jinja2.FileSystemBytecodeCache):
    """Compiling the templates takes longer than the rest of a small audit."""

    def __init__(self) -> None:
        super().__init__(str(find_user_cache()), f"template-{jinja2.__version__}-%s")

    def load_bytecode(self, bucket: Bucket) -> None:
        with suppress(OSError, EOFError, ValueError):
            super().load_bytecode(bucket)

    def dump_bytecode(self, bucket: Bucket) -> None:
        with suppress(OSError):
            super().dump_bytecode(bucket)
