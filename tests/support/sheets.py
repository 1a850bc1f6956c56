"""Sheets as a person opens, fills in and saves them."""

import csv

import openpyxl

from support.web import careful


def read_sheet(path):
    if path.suffix == ".csv":
        with path.open(encoding="utf-8-sig", newline="") as file:
            return list(csv.DictReader(file))
    header, *rows = openpyxl.load_workbook(path).active.values
    return [dict(zip(header, row, strict=True)) for row in rows]


def save_sheet(path, rows, encoding="utf-8-sig"):
    grid = [list(rows[0]), *(list(row.values()) for row in rows)]
    if path.suffix == ".csv":
        with path.open("w", encoding=encoding, newline="") as file:
            csv.writer(file).writerows(grid)
    else:
        book = openpyxl.Workbook()
        for row in grid:
            book.active.append(row)
        book.save(path)
    return path


def fill(sheet, name, decide=careful, encoding="utf-8-sig", **cells):
    """As another person's copy, sorted the other way round."""
    rows = [
        row | {"label": decide(*(row[key] for key in ("answer", "left", "right") if key in row)), **cells}
        for row in reversed(read_sheet(sheet))
    ]
    return save_sheet(sheet.with_stem(name), rows, encoding)
