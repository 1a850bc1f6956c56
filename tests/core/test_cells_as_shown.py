"""A workbook's numbers and dates reach text fields as the sheet shows them, and other fields as their values."""

import datetime as dt
import random
from zipfile import ZipFile

import xlwt
from openpyxl import Workbook
from support.files import read_rows

from assay.files.number_formats import formatted
from assay.files.shapes import CASE, PREDICTION, RowReader, Table

SHOWN = [
    (0.85, "0%", "85%"),
    (0.125, "0%", "13%"),
    (0.853, "0.00%", "85.30%"),
    (1.005, "0.00", "1.01"),
    (1200, '"¥"#,##0.00;[Red]\\-"¥"#,##0.00', "¥1,200.00"),
    (-1200.5, "#,##0.00_);(#,##0.00)", "(1,200.50)"),
    (-3, "0.0", "-3.0"),
    (5, '_ [$€-2]\\ * #,##0.00_ ;_ * "-"??_ ', "€ 5.00"),
    (30, 'General"元"', "30元"),
    (7, "000", "007"),
    (13800138000, "000-0000-0000", "138-0013-8000"),
    (1234567, '0.0,,"M"', "1.2M"),
    (12345, "0.00E+00", "1.23E+04"),
    (0.5, "# ?/?", "0.5"),
    (0.5, "[>1]0;0%", "0.5"),
    (dt.time(8, 30), "h:mm", "8:30"),
    (dt.time(20, 5), "h:mm AM/PM", "8:05 PM"),
    (dt.timedelta(hours=36, minutes=5), "[h]:mm", "36:05"),
    (dt.date(2025, 10, 9), 'yyyy"年"m"月"d"日";@', "2025年10月9日"),
    (dt.date(2025, 10, 9), "d-mmm-yy", "9-Oct-25"),
    (dt.date(2025, 10, 9), "mm-dd-yy", "2025-10-09"),
    (dt.datetime(2025, 10, 9, 8, 3), "yyyy/m/d hh:mm", "2025/10/9 08:03"),
]


def workbook(path, header, cells):
    book = Workbook()
    sheet = book.create_sheet("用例 & cases")
    sheet.append(header)
    for number, (value, code) in enumerate(cells, 2):
        sheet.append([f"q{number}", *[value] * (len(header) - 1)])
        for cell in sheet[number][1:]:
            cell.number_format = code
    book.save(path)
    return path


def records(shape, path):
    return [record for _, record in RowReader(shape, Table(path))]


def test_text_fields_are_read_as_shown(tmp_path):
    path = workbook(tmp_path / "a.xlsx", ["input", "ground_truth", "must_contain", "answer"], [x[:2] for x in SHOWN])
    expected = [text for *_, text in SHOWN]
    assert [(case.ground_truth, *case.must_contain) for case in records(CASE, path)] == [(x, x) for x in expected]
    assert [one.answer for one in records(PREDICTION, path)] == expected


def test_numbers_keep_their_value(tmp_path):
    path = workbook(tmp_path / "a.xlsx", ["input", "sampling_probability", "score", "latency_ms"], [(0.853, "0%")])
    [case], [answer] = records(CASE, path), records(PREDICTION, path)
    assert (case.sampling_probability, case.extra["score"], answer.latency_ms) == (0.853, 0.853, 0.853)


def test_a_redacted_copy_keeps_what_was_shown(tmp_path, cli):
    path = workbook(tmp_path / "a.xlsx", ["input", "ground_truth", "answer", "score"], [(0.85, "0%")])
    cli("data", "redact", path, "--out", tmp_path / "b.jsonl")
    assert read_rows(tmp_path / "b.jsonl") == [{"input": "q2", "ground_truth": "85%", "answer": "85%", "score": 0.85}]


def test_an_old_workbook_is_read_as_shown(tmp_path):

    book = xlwt.Workbook()
    sheet = book.add_sheet("cases")
    sheet.write(0, 0, "input")
    sheet.write(0, 1, "ground_truth")
    for row, (value, code) in enumerate([(0.85, "0%"), (dt.time(8, 30), "h:mm"), (30, '0.0"元"')], 1):
        sheet.write(row, 0, f"q{row}")
        sheet.write(row, 1, value, xlwt.easyxf(num_format_str=code))
    book.save(str(tmp_path / "a.xls"))
    assert [case.ground_truth for case in records(CASE, tmp_path / "a.xls")] == ["85%", "8:30", "30.0元"]


def test_an_open_document_is_read_as_shown(tmp_path):
    def cell(text, kind='"string"'):
        return f"<table:table-cell office:value-type={kind}><text:p>{text}</text:p></table:table-cell>"

    spaces = (f'xmlns:{x}="urn:oasis:names:tc:opendocument:xmlns:{x}:1.0"' for x in ("office", "table", "text"))
    rows = [cell("input") + cell("ground_truth"), cell("q") + cell("85%", '"percentage" office:value="0.85"')]
    table = "".join(f"<table:table-row>{row}</table:table-row>" for row in rows)
    body = f'<office:spreadsheet><table:table table:name="s">{table}</table:table></office:spreadsheet>'
    with ZipFile(tmp_path / "a.ods", "w") as file:
        file.writestr("mimetype", "application/vnd.oasis.opendocument.spreadsheet")
        file.writestr("META-INF/manifest.xml", "<manifest/>")
        file.writestr("content.xml", f"<office:document-content {' '.join(spaces)}>{body}</office:document-content>")
    assert [case.ground_truth for case in records(CASE, tmp_path / "a.ods")] == ["85%"]


def test_any_format_code_gives_text_or_nothing():
    chance = random.Random(1)
    parts = [*'0#?.,%/;"\\_*[]@$ ymdhsE+年', "[h]", "[$-804]", "AM/PM", "General", "E+00", "aaa", '""']
    values = [0, -1.5, 1e308, 1e-300, 45000.5, dt.time(1), dt.date.max, dt.datetime.max, dt.timedelta(days=-2)]
    for _ in range(5000):
        code = "".join(chance.choices(parts, k=chance.randint(0, 7)))
        assert isinstance(formatted(chance.choice(values), code), str | None)


def test_a_placeholder_is_no_reference(tmp_path):
    rows = ["几楼？,/", "几点？,-", "多少钱？,无", "哪天？,#N/A", "有副作用吗？,无", "几度？,-3"]
    (tmp_path / "a.csv").write_text("\n".join(["input,ground_truth", *rows]), encoding="utf-8")
    assert [case.ground_truth for case in records(CASE, tmp_path / "a.csv")] == [None, None, "无", None, "无", "-3"]
