"""The audit that docs/files.md walks through, with a scripted agent."""

import shutil

import pytest

from agent_trials import bash, needs_sandbox
from harness import ROOT
from loopback import Server
from sandboxed import acting, make_index, outcomes, run_agent

MAKE = """python - <<'END'
import openpyxl
book = openpyxl.Workbook()
for row in (["Date", "Item", "Amount"], ["2026-03-02", "Train", 41.5], ["", "Total", "=SUM(C2:C2)"]):
    book.active.append(row)
for cell in book.active[1]:
    cell.font = openpyxl.styles.Font(bold={bold})
book.save("expenses.xlsx")
END
python $CLAUDE_SKILL_DIR/scripts/validate.py expenses.xlsx"""


@needs_sandbox
@pytest.mark.parametrize("bold", [True, False])
def test_the_expense_sheet_example(tmp_path, bold):
    skill = shutil.copytree(ROOT / "skills/examples/expense-sheet", tmp_path / "expense-sheet")
    index = make_index(tmp_path / "wheels", "openpyxl", "et_xmlfile")
    with Server(acting(bash(MAKE.format(bold=bold)))) as server:
        result = run_agent(skill, server, "--install", env=index)
    failures = {text: why for text, (outcome, why) in outcomes(result).items() if outcome != "passed"}
    assert (result.code, [*failures]) == ((0, []) if bold else (1, ["Has bold headings"]))
    assert all(why in (ROOT / "docs/files.md").read_text(encoding="utf-8") for why in failures.values()), (
        failures
    )
