"""Write an office file's text, or exit with the cause on the last line.

    python -I -S document_reader.py FILE TEXT_FILE LIBRARY_FOLDER...

The file is untrusted, so this runs as a script in a sandbox of its own. It cannot import our other modules.
"""

import sys
import zipfile
from collections.abc import Iterable, Iterator
from pathlib import Path
from typing import Any

MAX_UNPACKED_BYTES = 256 * 2**20
MAX_TEXT_CHARS = 2**20
_WORD = "{http://schemas.openxmlformats.org/wordprocessingml/2006/main}"
_WORD_SPACES = {f"{_WORD}tab": "\t", f"{_WORD}br": "\n", f"{_WORD}cr": "\n", f"{_WORD}noBreakHyphen": "-"}
# Text that Word keeps and does not show: a second copy of a text box, and the old place of moved words.
_WORD_UNSEEN = ("}Fallback", "}moveFrom", "}del", "}pPr")
_WORD_EXTRAS = ("header", "footer", "footnotes", "endnotes", "comments")


def read_workbook(path: Path) -> Iterator[str]:
    import openpyxl

    formulas = openpyxl.load_workbook(path, read_only=True)
    values = openpyxl.load_workbook(path, read_only=True, data_only=True)
    for sheet, calculated in zip(formulas.worksheets, values.worksheets, strict=True):
        yield f"Sheet: {sheet.title}"
        # Some programs state a wrong size, and the cells beyond it would be skipped.
        for one in (sheet, calculated):
            one.reset_dimensions()
        for row, results in zip(sheet.iter_rows(), calculated.iter_rows(), strict=True):
            for cell, result in zip(row, results, strict=True):
                if cell.value is None:
                    continue
                line = f"{sheet.title}!{cell.coordinate}: {getattr(cell.value, 'text', cell.value)}"
                if cell.data_type == "f":
                    is_blank = result.value is None and result.data_type != "str"
                    line += (
                        " (not calculated)"
                        if is_blank
                        else f" -> {'' if result.value is None else result.value}"
                    )
                yield line


def read_document(path: Path) -> Iterator[str]:
    import docx
    from docx.oxml.parser import parse_xml

    document = docx.Document(str(path))
    levels = {
        style.style_id: style.name[-1]
        for style in document.styles
        if (style.name or "").lower().rstrip("123456") == "heading "
    }
    yield from _read_blocks(document.element.body, levels)
    for part in document.part.package.iter_parts():
        kind = part.content_type.rpartition(".")[2].removesuffix("+xml")
        if kind in _WORD_EXTRAS:
            lines = _read_blocks(parse_xml(part.blob), levels)
            yield from (f"{kind.capitalize()}: {line}" for line in lines if line.strip())


def _read_blocks(parent: Any, levels: dict[str, str]) -> Iterator[str]:
    """python-docx's own `text` leaves out tracked insertions and content controls, so the elements are walked."""
    for child in parent:
        if child.tag == f"{_WORD}p":
            level = levels.get(child.style)
            yield ("#" * int(level) + " " if level else "") + "".join(_read_runs(child))
        elif child.tag == f"{_WORD}tr":
            cells = (" ".join(_read_blocks(cell, {})) for cell in child)
            yield " | ".join(filter(None, cells))
        else:
            yield from _read_blocks(child, levels)


def _read_runs(parent: Any) -> Iterator[str]:
    for child in parent:
        if child.tag == f"{_WORD}t":
            yield child.text or ""
        elif child.tag in _WORD_SPACES:
            yield _WORD_SPACES[child.tag]
        elif not str(child.tag).endswith(_WORD_UNSEEN):
            yield "\n" if child.tag == f"{_WORD}p" else ""
            yield from _read_runs(child)


def read_slides(path: Path) -> Iterator[str]:
    import pptx

    for number, slide in enumerate(pptx.Presentation(str(path)).slides, 1):
        yield f"Slide {number}"
        yield from _read_shapes(slide.shapes)
        if slide.has_notes_slide and (notes := slide.notes_slide.notes_text_frame) and notes.text:
            yield f"Notes: {notes.text}"


def _read_shapes(shapes: Iterable[Any]) -> Iterator[str]:
    for shape in shapes:
        if shape.has_text_frame:
            yield shape.text_frame.text.replace("\v", "\n")
        elif getattr(shape, "has_table", False):
            yield from (" | ".join(cell.text for cell in row.cells) for row in shape.table.rows)
        elif getattr(shape, "has_chart", False):
            chart = shape.chart
            yield f"Chart: {chart.chart_title.text_frame.text if chart.has_title else ''}"
            for plot in chart.plots:
                yield " | ".join(map(str, plot.categories))
                yield from (" | ".join(map(str, [series.name, *series.values])) for series in plot.series)
        else:
            yield from _read_shapes(getattr(shape, "shapes", ()))


def read_pdf(path: Path) -> Iterator[str]:
    import pypdf

    reader, has_text = pypdf.PdfReader(path), False
    for number, page in enumerate(reader.pages, 1):
        # A form without fields is filled in by notes that are laid over the page.
        marks = (mark.get_object() for mark in page.annotations or ())
        notes = [
            f"Note: {mark['/Contents']}" for mark in marks if isinstance(mark, dict) and mark.get("/Contents")
        ]
        text = "\n".join([page.extract_text().strip(), *notes]).strip()
        has_text |= bool(text)
        yield f"Page {number}\n{text}"
    for name, field in (reader.get_fields() or {}).items():
        has_text = True
        yield f"Field {name}: {field.get('/V', '')}"
    if not has_text:
        sys.exit("it has no text, only pictures or blank pages")


READERS = {
    ".xlsx": read_workbook,
    ".xlsm": read_workbook,
    ".docx": read_document,
    ".pptx": read_slides,
    ".pdf": read_pdf,
}


def _convert(path: Path, target: Path) -> None:
    if path.suffix != ".pdf":
        with zipfile.ZipFile(path) as archive:
            if sum(member.file_size for member in archive.infolist()) > MAX_UNPACKED_BYTES:
                sys.exit(f"it unpacks to more than the limit of {MAX_UNPACKED_BYTES >> 20} MiB")
    room = MAX_TEXT_CHARS
    with target.open("w", encoding="utf-8", errors="replace") as stream:
        for line in READERS[path.suffix](path):
            if (room := room - stream.write(line.replace("\0", "") + "\n")) < 0:
                sys.exit(f"its text is over the limit of {MAX_TEXT_CHARS:,} characters")


if __name__ == "__main__":
    sys.path += sys.argv[3:]
    try:
        _convert(Path(sys.argv[1]), Path(sys.argv[2]))
    except ImportError as error:
        sys.exit(f"a library that reads it is missing ({error}). Install agent-audit again")
    except Exception as error:
        cause = " ".join(str(error).split())[:200]
        sys.exit(
            f"it is damaged, locked or not a {Path(sys.argv[1]).suffix} file ({type(error).__name__}: {cause})"
        )
