"""Saves workbooks as xlsx, xls and ods, with cells that are numbers and dates, as a spreadsheet program would.

It takes a JSON file: for each path, with `*` for the ending, a list of sheets. A sheet has `csv`, and may have `name`,
`hidden`, `hidden_rows`, `hidden_columns` and `flat_rows`, counted from 0. In the CSV, `@@` starts a comment,
`^` is merged with the cell above and `<` with
the one to its left, `~` before a text strikes it through, `#N/A` is an error, and `=` starts a formula with no value.
"""

import csv
import datetime
import importlib
import io
import json
import pathlib
import re
import struct
import sys
from dataclasses import dataclass, field
from typing import Any, Iterator, Union

Value = Union[str, int, datetime.date]
openpyxl, xlwt, office, opendocument, style, table, text = map(
    importlib.import_module, "openpyxl xlwt odf.office odf.opendocument odf.style odf.table odf.text".split()
)


@dataclass
class Cell:
    row: int
    column: int
    written: str
    comment: str
    height: int
    width: int

    @property
    def is_struck(self) -> bool:
        return self.written.startswith("~")

    @property
    def is_covered(self) -> bool:
        return self.written in ("^", "<")

    @property
    def value(self) -> Value:
        plain = self.written.lstrip("~")
        if re.fullmatch(r"\d{4}-\d\d-\d\d", plain):
            return datetime.date.fromisoformat(plain)
        return int(plain) if plain.isdigit() else plain


@dataclass
class Sheet:
    csv: str
    name: str = "Blad1"
    hidden: bool = False
    hidden_rows: list[int] = field(default_factory=list)
    hidden_columns: list[int] = field(default_factory=list)
    flat_rows: list[int] = field(default_factory=list)

    def rows(self) -> Iterator[list[Cell]]:
        lines = list(csv.reader(io.StringIO(self.csv)))

        def span(row: int, column: int, down: int, right: int, mark: str) -> int:
            has_more = row + down < len(lines) and lines[row + down][column + right :][:1] == [mark]
            return 1 + span(row + down, column + right, down, right, mark) if has_more else 1

        for row, line in enumerate(lines):
            yield [
                Cell(row, column, *written.partition("@@")[::2], span(row, column, 1, 0, "^"), span(row, column, 0, 1, "<"))
                for column, written in enumerate(line)
            ]

    def cells(self) -> list[Cell]:
        return [cell for row in self.rows() for cell in row if not cell.is_covered]


def as_xlsx(sheets: list[Sheet]) -> Any:
    book = openpyxl.Workbook()
    book.remove(book.active)
    for sheet in sheets:
        page = book.create_sheet(sheet.name)
        page.sheet_state = "hidden" if sheet.hidden else "visible"
        for cell in sheet.cells():
            row, column = cell.row + 1, cell.column + 1
            made = page.cell(row, column, cell.value)
            # The built-in format 14, which shows the month first.
            made.number_format = "mm-dd-yy" if isinstance(cell.value, datetime.date) else "General"
            made.font = openpyxl.styles.Font(strike=cell.is_struck)
            if cell.comment:
                made.comment = openpyxl.comments.Comment(cell.comment, "Author")
            if cell.height * cell.width > 1:
                page.merge_cells(None, row, column, row + cell.height - 1, column + cell.width - 1)
        for row in sheet.flat_rows:
            page.row_dimensions[row + 1].height = 0.1
        for row in sheet.hidden_rows:
            page.row_dimensions[row + 1].hidden = True
        for column in sheet.hidden_columns:
            page.column_dimensions[openpyxl.utils.get_column_letter(column + 1)].hidden = True
    return book


def add_xls_comments(page: Any, cells: list[Cell]) -> None:
    """xlwt writes no comments, so their records (Obj, TxO, Continue and Note) are put before the sheet's last one."""

    def record(kind: int, data: bytes) -> bytes:
        return struct.pack("<HH", kind, len(data)) + data

    objects, notes = b"", b""
    for number, cell in enumerate((cell for cell in cells if cell.comment), 1):
        objects += record(0x5D, struct.pack("<HHHH18x", 0x15, 0x12, 0x19, number))
        objects += record(0x1B6, struct.pack("<10xHH4x", len(cell.comment), 16))
        objects += record(0x3C, b"\1" + cell.comment.encode("utf-16-le")) + record(0x3C, bytes(16))
        notes += record(0x1C, struct.pack("<HHHH4x", cell.row, cell.column, 0, number))
    plain = page.get_biff_data
    page.get_biff_data = lambda: plain()[:-4] + objects + notes + record(0x0A, b"")


def as_xls(sheets: list[Sheet]) -> Any:
    book = xlwt.Workbook(style_compression=2)
    for sheet in sheets:
        page = book.add_sheet(sheet.name)
        page.visibility = int(sheet.hidden)
        for cell in sheet.cells():
            number_format = "M/D/YY" if isinstance(cell.value, datetime.date) else "General"
            look = xlwt.easyxf("font: struck_out on" if cell.is_struck else "", number_format)
            value = xlwt.Formula(cell.written[1:]) if cell.written.startswith("=") else cell.value
            if value == "#N/A":
                page.row(cell.row).set_cell_error(cell.column, 0x2A)
            elif cell.height * cell.width > 1:
                page.write_merge(cell.row, cell.row + cell.height - 1, cell.column, cell.column + cell.width - 1, value, look)
            else:
                page.write(cell.row, cell.column, value, look)
        add_xls_comments(page, sheet.cells())
        for row in sheet.flat_rows:
            page.row(row).height = 2
        for row in sheet.hidden_rows:
            page.row(row).hidden = True
        for column in sheet.hidden_columns:
            page.col(column).hidden = True
    return book


def ods_cell(cell: Cell) -> Any:
    if cell.is_covered:
        return table.CoveredTableCell()
    made = table.TableCell(numberrowsspanned=cell.height, numbercolumnsspanned=cell.width)
    if cell.comment:
        comment = office.Annotation()
        comment.addElement(text.P(text=cell.comment))
        made.addElement(comment)
    if cell.written.startswith("="):
        made.setAttribute("formula", f"of:{cell.written}")
        return made
    if cell.is_struck:
        made.setAttribute("stylename", "struck")
    if isinstance(cell.value, datetime.date):
        made.setAttribute("valuetype", "date")
        made.setAttribute("datevalue", str(cell.value))
    elif isinstance(cell.value, int):
        made.setAttribute("valuetype", "float")
        made.setAttribute("value", cell.value)
    elif cell.value == "#N/A":
        made.attributes[(table.TABLENS.replace("table", "office"), "value-type")] = "error"
    # Scripts often leave out the type of a text, which shows all the same.
    elif cell.value != "ja":
        made.setAttribute("valuetype", "string")
    made.addElement(text.P(text=str(cell.value)))
    return made


def as_ods(sheets: list[Sheet]) -> Any:
    book = opendocument.OpenDocumentSpreadsheet()
    for name, family, properties in [
        ("unseen", "table", style.TableProperties(display="false")),
        ("flat", "table-row", style.TableRowProperties(rowheight="0.004cm")),
        ("struck", "table-cell", style.TextProperties(textlinethroughstyle="solid")),
    ]:
        look = style.Style(name=name, family=family)
        look.addElement(properties)
        book.automaticstyles.addElement(look)
    for sheet in sheets:
        page = table.Table(name=sheet.name, **({"stylename": "unseen"} if sheet.hidden else {}))
        for column in range(20):
            page.addElement(table.TableColumn(visibility="collapse" if column in sheet.hidden_columns else "visible"))
        for number, cells in enumerate(sheet.rows()):
            row = table.TableRow(visibility="filter" if number in sheet.hidden_rows else "visible")
            if number in sheet.flat_rows:
                row.setAttribute("stylename", "flat")
            for cell in cells:
                row.addElement(ods_cell(cell))
            row.addElement(table.TableCell(numbercolumnsrepeated=16000))
            page.addElement(row)
        rest = table.TableRow(numberrowsrepeated=1_000_000)
        rest.addElement(table.TableCell(numbercolumnsrepeated=16384))
        page.addElement(rest)
        book.spreadsheet.addElement(page)
    return book


def main(orders: str) -> None:
    for pattern, given in json.loads(pathlib.Path(orders).read_text(encoding="utf-8")).items():
        for ending, make in [("xlsx", as_xlsx), ("xls", as_xls), ("ods", as_ods)]:
            path = pathlib.Path(pattern.replace("*", ending))
            path.parent.mkdir(exist_ok=True)
            make([Sheet(**sheet) for sheet in given]).save(str(path))


main(*sys.argv[1:])
