"""Saves a CSV file as xlsx, xls and ods, with cells that are numbers and dates, as a spreadsheet program would."""

import csv
import datetime
import importlib
import re
import sys
from typing import Union

Cell = Union[str, int, datetime.date]
openpyxl, xlwt, opendocument, table, text = map(
    importlib.import_module, ["openpyxl", "xlwt", "odf.opendocument", "odf.table", "odf.text"]
)


def typed(cell: str) -> Cell:
    if re.fullmatch(r"\d{4}-\d\d-\d\d", cell):
        return datetime.date.fromisoformat(cell)
    return int(cell) if cell.isdigit() else cell


def main(source: str, stem: str) -> None:
    new, old, ods = openpyxl.Workbook(), xlwt.Workbook(), opendocument.OpenDocumentSpreadsheet()
    old_sheet, ods_sheet = old.add_sheet("Blad1"), table.Table(name="Blad1")
    with open(source, encoding="utf-8") as file:
        for row, cells in enumerate(csv.reader(file)):
            ods_row = table.TableRow()
            for column, value in enumerate(map(typed, cells)):
                is_date = isinstance(value, datetime.date)
                # Both of these are the built-in format 14, which shows the month first.
                new.active.cell(row + 1, column + 1, value).number_format = "mm-dd-yy" if is_date else "General"
                old_sheet.write(row, column, value, xlwt.easyxf(num_format_str="M/D/YY" if is_date else "General"))
                cell = table.TableCell(valuetype="string")
                if is_date:
                    cell = table.TableCell(valuetype="date", datevalue=str(value))
                elif isinstance(value, int):
                    cell = table.TableCell(valuetype="float", value=value)
                cell.addElement(text.P(text=str(value)))
                ods_row.addElement(cell)
            ods_sheet.addElement(ods_row)
    ods.spreadsheet.addElement(ods_sheet)
    for book, ending in [(new, "xlsx"), (old, "xls"), (ods, "ods")]:
        book.save(f"{stem}.{ending}")


main(*sys.argv[1:])
