"""Links between saved pages. They are relative, so that a folder of runs can be moved or uploaded whole."""

import os
import re
from contextlib import suppress
from pathlib import Path
from urllib.parse import quote

from markupsafe import Markup

from agent_audit.errors import AuditError
from agent_audit.files import write_atomically
from agent_audit.store.parents import add_parent, list_parents
from agent_audit.store.paths import REPORT_FILE

_INERT_SUFFIXES = (
    *(".xlsx", ".docx", ".pptx", ".pdf", ".zip", ".png", ".jpg", ".jpeg", ".gif", ".webp"),
    *(".txt", ".md", ".csv", ".tsv", ".json"),
)
_WAY_UP = re.compile(r'<span class="up">.*?</span>')


def link_to(path: str) -> str:
    """Always relative, whatever the path holds."""
    return "./" + quote(path, errors="surrogateescape")


def link_to_file(path: str) -> str | None:
    """None for a file that could hold a script, since a browser may open a local file that it was told to save."""
    return link_to(path) if Path(path).suffix.lower() in _INERT_SUFFIXES else None


def link_between(start: Path, folder: Path) -> str:
    """From a page in `start` to the page in `folder`."""
    return link_to(Path(os.path.relpath(folder.resolve() / REPORT_FILE, start.resolve())).as_posix())


def show_way_up(folder: Path | None) -> Markup:
    """A link to the latest collection or comparison that holds the run."""
    if folder is None or not (parents := list_parents(folder)):
        return Markup('<span class="up"></span>')
    words = "All agents" if parents[-1].name.startswith("collection") else "All targets"
    return Markup('<span class="up"><a href="{}">← {}</a></span>').format(
        link_between(folder, parents[-1]), words
    )


def adopt_run(folder: Path, parent: Path) -> None:
    """Link a saved run to its parent. The link is put into its page, as rendering it again would take far longer."""
    # A run that was merged from a read-only download just goes without the link.
    with suppress(AuditError, OSError, UnicodeError):
        page = (folder / REPORT_FILE).read_text(encoding="utf-8")
        add_parent(folder, parent)
        write_atomically(folder / REPORT_FILE, _WAY_UP.sub(lambda _: show_way_up(folder), page, count=1))
