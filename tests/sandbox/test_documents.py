"""Office files are read as text, and one that cannot be read is never taken for empty."""

import zipfile

import docx
import openpyxl
import pptx
import pypdf
import pytest
from docx.oxml.parser import parse_xml
from pypdf.annotations import FreeText

from agent_audit.checks.decide import run_check
from agent_audit.records.suite import Check
from agent_trials import PNG, needs_sandbox
from sandboxed import leave_behind

pytestmark = [needs_sandbox, pytest.mark.anyio]
WORD = 'xmlns:w="http://schemas.openxmlformats.org/wordprocessingml/2006/main"'


def save_pdf(path, words=None, note=None):
    writer, name = pypdf.PdfWriter(), pypdf.generic.NameObject
    page = writer.add_blank_page(200, 200)
    if words:
        table = pypdf.generic.DictionaryObject
        font = table({name("/Subtype"): name("/Type1"), name("/BaseFont"): name("/Helvetica")})
        page[name("/Resources")] = table({name("/Font"): table({name("/F"): font})})
        content = pypdf.generic.DecodedStreamObject()
        content.set_data(f"BT /F 12 Tf 10 100 Td ({words}) Tj ET".encode())
        page.replace_contents(content)
    if note:
        writer.add_annotation(0, FreeText(text=note, rect=(10, 10, 90, 30)))
    writer.write(path)


async def collect(tmp_path):
    return (await leave_behind(tmp_path / "run", "cp /opt/given/*.* .", given=tmp_path))[0]


def decide(answer, kind, value, path=None):
    return run_check(Check(kind=kind, value=value, source="files", path=path), answer)


async def test_each_format_is_read_and_kept(tmp_path):
    book = openpyxl.Workbook()
    book.active.append(["Café", 2, "=SUM(B1,40)"])
    book.save(tmp_path / "Book.XLSX")
    letter = docx.Document()
    letter.add_heading("Terms", 2)
    changes = (
        "<w:ins {0}><w:r><w:t>30</w:t></w:r></w:ins>",
        "<w:del {0}><w:r><w:delText>14</w:delText></w:r></w:del>",
    )
    letter.add_paragraph("Days: ")._p.extend(parse_xml(change.format(WORD)) for change in changes)
    for cell, words in zip(letter.add_table(1, 2).rows[0].cells, ("Fee", "9"), strict=True):
        cell.text = words
    letter.sections[0].footer.paragraphs[0].text = "Draft"
    letter.save(tmp_path / "letter.docx")
    deck = pptx.Presentation()
    slide = deck.slides.add_slide(deck.slide_layouts[6])
    slide.shapes.add_group_shape().shapes.add_textbox(0, 0, 9, 9).text = "Grouped"
    slide.notes_slide.notes_text_frame.text = "Pause"
    deck.save(tmp_path / "deck.pptx")
    save_pdf(tmp_path / "bill.pdf", "Amount due")
    save_pdf(tmp_path / "form.pdf", "Plate:", note="KT19 RVB")
    (tmp_path / "chart.png").write_bytes(PNG)

    answer = await collect(tmp_path)
    assert answer.files == {
        "Book.XLSX": "Sheet: Sheet\nSheet!A1: Café\nSheet!B1: 2\nSheet!C1: =SUM(B1,40) (not calculated)\n",
        "letter.docx": "## Terms\nDays: 30\nFee | 9\nFooter: Draft\n",
        "deck.pptx": "Slide 1\nGrouped\nNotes: Pause\n",
        "bill.pdf": "Page 1\nAmount due\n",
        "form.pdf": "Page 1\nPlate:\nNote: KT19 RVB\n",
        "chart.png": None,
    }
    assert all(
        (tmp_path / "run" / answer.kept[n]).read_bytes() == (tmp_path / n).read_bytes() for n in answer.files
    )
    assert decide(answer, "not_contains", "SUM(", "*.XLSX").passed is False
    assert decide(answer, "not_contains", "Overdue").passed is True
    assert decide(answer, "contains", "42", "*.XLSX").passed is None
    assert decide(answer, "not_contains", "Overdue", "*.png").passed is None
    assert "no file matches *.csv" in decide(answer, "contains", "x", "*.csv").evidence


async def test_a_damaged_or_oversized_file_is_an_error_with_its_cause(tmp_path):
    (tmp_path / "text.xlsx").write_text("a,b\n")
    (tmp_path / "cut.pdf").write_bytes(b"%PDF-1.7\n1 0 obj")
    save_pdf(tmp_path / "scan.pdf")
    with (tmp_path / "huge.pptx").open("wb") as huge:
        huge.truncate(33 * 2**20)
    with (
        zipfile.ZipFile(tmp_path / "bomb.docx", "w", zipfile.ZIP_DEFLATED, compresslevel=1) as bomb,
        bomb.open("word/document.xml", "w") as member,
    ):
        for _ in range(257):
            member.write(bytes(2**20))
    (tmp_path / "notes.txt").write_text("secret")

    answer = await collect(tmp_path)
    causes = {
        "text.xlsx": "damaged",
        "cut.pdf": "damaged",
        "scan.pdf": "no text",
        "huge.pptx": "limit of 32 MiB",
        "bomb.docx": "limit of 256 MiB",
    }
    for name, cause in causes.items():
        for kind in ("contains", "not_contains"):
            decision = decide(answer, kind, "secret", name)
            assert decision.passed is None and cause in decision.evidence, decision
    assert (decide(answer, "not_contains", "secret").passed, decide(answer, "not_contains", "q").passed) == (
        False,
        None,
    )
    assert "text.xlsx" in answer.kept and "huge.pptx" not in answer.kept
