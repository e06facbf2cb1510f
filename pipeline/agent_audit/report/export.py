"""Saved runs in the format that was asked for."""

from collections.abc import Callable, Iterator, Sequence
from pathlib import Path

from agent_audit.errors import AuditError
from agent_audit.files import write_atomically
from agent_audit.records.run import Run
from agent_audit.report.annotations import render_annotations
from agent_audit.report.csv import render_csv
from agent_audit.report.html import render_report
from agent_audit.report.junit import render_junit
from agent_audit.report.left_out import LeftOut
from agent_audit.report.markdown import render_markdown
from agent_audit.report.skill_creator import export_run
from agent_audit.report.terminal import render_run
from agent_audit.store.paths import REPORT_FILE
from agent_audit.text.phrases import slug

Saved = Sequence[tuple[Path, Run]]

# Each text format's renderer, and its file's name when --output is a folder.
TEXT_FORMATS: dict[str, tuple[Callable[[Sequence[Run], Sequence[LeftOut]], str], str]] = {
    "terminal": (lambda runs, _: "\n\n".join(map(render_run, runs)) + "\n", "report.txt"),
    "markdown": (render_markdown, "report.md"),
    "junit": (render_junit, "junit.xml"),
    "csv": (render_csv, "report.csv"),
    "github": (render_annotations, "annotations.txt"),
}


def write_pages(saved: Saved, output: Path | None) -> Iterator[Path]:
    """Each page goes in its run's folder, or to `output`: a .html file, or a folder to hold one per skill."""
    is_file = output is not None and output.suffix.lower() in (".html", ".htm") and not output.is_dir()
    if is_file and len(saved) > 1:
        raise AuditError(f"--output {output} is one page, but there are {len(saved)} runs. Name a folder.")
    for (folder, run), name in zip(saved, _name_runs(saved), strict=True):
        path = folder / REPORT_FILE if output is None else output if is_file else output / f"{name}.html"
        write_file(path, render_report(run, folder, exported=output is not None))
        yield path


def write_for_skill_creator(saved: Saved, output: Path) -> Iterator[Path]:
    for (_, run), name in zip(saved, _name_runs(saved), strict=True):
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


def _name_runs(saved: Saved) -> Iterator[str]:
    """File names from the skills' names, which may repeat or hold anything."""
    taken = set()
    for _, run in saved:
        name = stem = slug(run.summary.skill, 60) or "skill"
        number = 1
        while name in taken:
            number += 1
            name = f"{stem}-{number}"
        taken.add(name)
        yield name
