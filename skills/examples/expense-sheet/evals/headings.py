"""Exit with 0 if the workbook's headings are the right ones, in bold."""

import sys

import openpyxl

found = [(cell.value, cell.font.bold) for cell in openpyxl.load_workbook("expenses.xlsx").active[1]]
print(f"Headings, and whether each is bold: {found}")
sys.exit(found != [("Date", True), ("Item", True), ("Amount", True)])
