"""Report amounts that are stored as text, which a SUM would silently skip."""

import sys

import openpyxl

sheet = openpyxl.load_workbook(sys.argv[1]).active
wrong = [cell.coordinate for cell in sheet["C"][1:] if cell.data_type == "s"]
if wrong:
    sys.exit(f"These amounts are text: {', '.join(wrong)}")
print("The amounts are numbers.")
