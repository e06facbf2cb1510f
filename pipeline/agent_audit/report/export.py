"""Saved runs in the format that was asked for."""

from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from pathlib import Path

from agent_audit.errors import AuditError
from agent_audit.files import write_atomically
from agent_audit.records.collection import Collection
from agent_audit.records.comparison import SavedComparison
from agent_audit.records.run import Run
from agent_audit.report.annotations import render_annotations
from agent_audit.report.comparison_page import render_comparison_page
from agent_audit.report.csv import render_csv
from agent_audit.report.html import render_report
from agent_audit.report.junit import render_junit
from agent_audit.report.left_out import LeftOut
from agent_audit.report.markdown import render_markdown
from agent_audit.report.page.collection import render_collection_page
from agent_audit.report.skill_creator import export_run
from agent_audit.report.terminal import render_run
from agent_audit.store.paths import REPORT_FILE
from agent_audit.text.phrases import slug

Saved = Sequence[tuple[Path, Run]]
_INDEX = "index"

# Each text format's renderer, and its file's name when --output is a folder.
TEXT_FORMATS: dict[str, tuple[Callable[[Sequence[Run], Sequence[LeftOut]], str], str]] = {
    "terminal": (lambda runs, _: "\n\n".join(map(render_run, runs)) + "\n", "report.txt"),
    "markdown": (render_markdown, "report.md"),
    "junit": (render_junit, "junit.xml"),
    "csv": (render_csv, "report.csv"),
    "github": (render_annotations, "annotations.txt"),
}


def write_pages(
    saved: Saved, output: Path | None, parents: Mapping[Path, Collection | SavedComparison]
) -> Iterator[Path]:
    """Each page goes in its run's folder, or to `output`: a .html file, or a folder to hold one per skill.

    Such a folder also gets a page for each of `parents`, the first as `index.html`, that links to the others.
    """
    is_file = output is not None and output.suffix.lower() in (".html", ".htm") and not output.is_dir()
    if is_file and len(saved) > 1:
        raise AuditError(f"--output {output} is one page, but there are {len(saved)} runs. Name a folder.")
    indexes = {} if is_file else dict(zip(parents, _name_apart(_INDEX for _ in parents), strict=True))
    names = _name_apart((run.summary.skill for _, run in saved), indexes.values())
    pages = {folder: f"{name}.html" for (folder, _), name in zip(saved, names, strict=True)}
    for folder, run in saved:
        path = folder / REPORT_FILE if output is None else output if is_file else output / pages[folder]
        write_file(path, render_report(run, folder, exported=output is not None))
        yield path
    for folder, name in indexes.items():
        if output is not None and (page := _render_parent(folder, parents[folder], pages)):
            write_file(output / f"{name}.html", page)
            yield output / f"{name}.html"


def _render_parent(
    folder: Path, parent: Collection | SavedComparison, pages: Mapping[Path, str]
) -> str | None:
    if isinstance(parent, SavedComparison):
        if parent.result is None:
            return None
        links = {name: pages[(folder / place).resolve()] for name, place in parent.runs.items()}
        return render_comparison_page(parent.title, parent.result, links, parent.started_at)
    members = tuple(
        one.model_copy(update={"report": one.report and pages.get((folder / one.report).parent.resolve())})
        for one in parent.members
    )
    return render_collection_page(parent.model_copy(update={"members": members}), exported=True)


def write_for_skill_creator(saved: Saved, output: Path) -> Iterator[Path]:
    for (_, run), name in zip(saved, _name_apart(run.summary.skill for _, run in saved), strict=True):
        folder = output / name if len(saved) > 1 else output
        export_run(run, folder)
        yield folder


def write_file(path: Path, text: str) -> None:
    try:
        if path.exists() and not path.is_file():
            # A rename would replace a pipe, such as /dev/stdout, rather than write to it.
            path.write_text(text, encoding="utf-8", errors="replace")
        else:
            write_atomically(path.resolve(), text)
    except (AuditError, OSError) as error:
        cause = getattr(error.__cause__ or error, "strerror", error)
        raise AuditError(f"{path}: cannot be written ({cause}). Name another place with --output.") from error


def _name_apart(titles: Iterable[str], reserved: Iterable[str] = ()) -> Iterator[str]:
    """File names from titles, which may repeat or hold anything."""
    taken = set(reserved)
    for title in titles:
        name = stem = slug(title, 60) or "skill"
        number = 1
        while name in taken:
            number += 1
            name = f"{stem}-{number}"
        taken.add(name)
        yield name
