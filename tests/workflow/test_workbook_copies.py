"""In the copy of a workbook, all that hangs on a row is where it would be had the rows been written so."""

import io
import json
import re
from datetime import date, datetime, time
from zipfile import ZipFile

import numpy as np
import openpyxl
import pandas as pd
import pyarrow.parquet as pq
import pytest
from hypothesis import given
from hypothesis import strategies as st
from openpyxl.chart import BarChart, Reference
from openpyxl.comments import Comment
from openpyxl.drawing.image import Image
from openpyxl.formatting.rule import FormulaRule
from openpyxl.styles import Font
from openpyxl.workbook.defined_name import DefinedName
from openpyxl.worksheet.datavalidation import DataValidation
from openpyxl.worksheet.formula import ArrayFormula
from openpyxl.worksheet.pagebreak import Break
from openpyxl.worksheet.table import Table
from PIL import Image as Pixels

from tests.workflow.copying import MODES, N_ROWS, OLD, QUICK, TRUTH, WRONG_ROWS, Case

TITLE, QUOTED = "Zoë's rows", "'Zoë''s rows'"
SHEET = "xl/worksheets/sheet1.xml"
PAIRS = st.sampled_from(
    [(" oak", "yew\u00a0"), (7, 12.5), (False, True), (datetime(2020, 1, 1), datetime(2021, 1, 1))]
)


def picture(shade):
    Pixels.new("L", (4, 4), int(shade)).save(file := io.BytesIO(), "png")
    return Image(file)


def full_book(rows, labels, old=None):
    """Write some rows from line 3 on, with one of everything that can hang on them."""
    book, last, edge = openpyxl.Workbook(), len(rows) + 2, "E" if old is None else "F"
    sheet, sums = book.active, book.create_sheet("Sums")
    sheet.title, sheet["A1"] = TITLE, "A title"
    sheet.append(["n", "y", "site", "twice", "ticket", *[OLD] * (old is not None)])
    for line, row in enumerate(map(int, rows), start=3):
        formula = f'=A{line}*2+LOG10($A{line}+1)+LEN("A{row}")+Sums!$B$9+YTD2020'
        sheet.append([row, labels[row], f"s{row // 3}", formula, f"T{row}", *(old or [])[row : row + 1]])
        sheet.cell(line, 5).hyperlink = f"https://example.invalid/T{row}"
        sheet.cell(line, 2).font = Font(bold=row % 3 == 0)
        facts = sheet.row_dimensions[line]
        facts.hidden, facts.height, facts.outlineLevel = row % 4 == 0, 15 + row, row % 3
        if row < 8:
            sheet.cell(line, 1).comment = Comment(f"About\n{row}", "Zoë")
            sheet.add_image(picture(row), f"E{line}")
    for site in range(N_ROWS // 3):
        if len(lines := 3 + np.flatnonzero(rows // 3 == site)) > 1:
            sheet.merge_cells(f"C{lines[0]}:C{lines[-1]}")
    sheet.auto_filter.ref, sheet.print_area = f"A2:{edge}{last}", f"A1:E{last}"
    sheet.row_breaks.append(Break(2 + int((rows < 20).sum())))
    sheet.conditional_formatting.add(f"A3:E{last}", FormulaRule([f"$A3>AVERAGE($A$3:$A${last},A4)"]))
    sheet.add_data_validation(
        DataValidation("custom", "LEN(B3)>0", sqref=f"B3:B{last}", prompt="Oak\nor yew")
    )
    book.defined_names["numbers"] = DefinedName("numbers", attr_text=f"{QUOTED}!$A$3:$A${last}")
    sums["A5"] = f"=SUM({QUOTED}!A3:A{last},{QUOTED}!A:A,{QUOTED}!3:{last},A3:A4,Other!A9,T[[#All],[A9]])"
    sums["A6"] = f"={QUOTED}!$A${3 + rows.tolist().index(20)}"
    (chart := BarChart()).add_data(Reference(sheet, 1, 3, 1, last))
    sums.add_chart(chart, "D9")
    return book


def seen(path):
    """Return what openpyxl finds in a workbook."""
    book = openpyxl.load_workbook(path)
    sheet, sums = book[TITLE], book["Sums"]
    rules = [(str(found.sqref), found.rules[0].formula) for found in sheet.conditional_formatting]
    return {
        "cells": [[(cell.value, cell.data_type, cell.number_format) for cell in row] for row in sheet],
        "bold": [cell.font.b for cell in sheet["B"]],
        "links": [cell.hyperlink and cell.hyperlink.target for cell in sheet["E"]],
        "comments": [cell.comment and cell.comment.text for cell in sheet["A"]],
        "lines": {
            line: (row.hidden, row.height, row.outlineLevel) for line, row in sheet.row_dimensions.items()
        },
        "merged": sorted(map(str, sheet.merged_cells.ranges)),
        "pictures": [(image.anchor._from.row, image.ref.getvalue()) for image in sheet._images],
        "areas": [sheet.auto_filter.ref, sheet.print_area, sheet.row_breaks.brk[0].id, sheet.dimensions],
        "rules": rules
        + [(str(v.sqref), v.formula1, v.prompt) for v in sheet.data_validations.dataValidation],
        "elsewhere": [
            book.defined_names["numbers"].value,
            *sums.values,
            sums._charts[0].series[0].val.numRef.f,
        ],
        "comment boxes": re.findall(rb":Row>(\d+)", members(path)["xl/drawings/commentsDrawing1.vml"])
        if sheet["A3"].comment
        else [],
    }


def members(path):
    with ZipFile(path) as archive:
        return {name: archive.read(name) for name in archive.namelist()}


def edit_members(path, edit, **more):
    edited = {name: edit(text.decode()) if name == SHEET else text for name, text in members(path).items()}
    with ZipFile(path, "w") as archive:
        for name, text in (edited | more).items():
            archive.writestr(name, text)


@QUICK
@given(WRONG_ROWS, MODES, PAIRS)
def test_all_that_hangs_on_a_row_goes_with_it(tmp_path_factory, wrong, mode, pair):
    case = Case(tmp_path_factory, "data.xlsx", wrong, mode)
    given, truth = ([pair[label] for label in labels] for labels in (case.given, TRUTH))
    full_book(np.arange(N_ROWS), given).save(case.data)
    full_book(case.kept, truth, given).save(expected := case.data.with_name("expected.xlsx"))
    assert seen(case.copy()) == seen(expected)
    assert len(case.notices) == 1


def plain_book(case, **columns):
    book = openpyxl.Workbook()
    book.active.append(["n", "y", *columns])
    for row in range(N_ROWS):
        book.active.append(
            [row, ["oak", "yew"][case.given[row]], *(c[row % len(c)] for c in columns.values())]
        )
    return book


@pytest.mark.parametrize("name", ["data.xlsx", "data.xlsm"])
def test_every_digit_and_every_other_member_stays(tmp_path_factory, name):
    case = Case(tmp_path_factory, name, {4}, "drop")
    book = plain_book(case, share=[0.25])
    book.create_sheet("Notes")["A9"] = "=SUM(A1:A8)"
    book.save(case.data)
    edit_members(
        case.data,
        lambda text: text.replace(">0.25<", ">0.30000000000000004<"),
        **{"xl/vbaProject.bin": b"\xd0"},
    )
    before, after = members(case.data), members(copy := case.copy())
    assert [name for name in before if before[name] != after[name]] == [SHEET]
    assert {cell.value for cell in openpyxl.load_workbook(copy).active["C"][1:]} == {0.1 + 0.2}


@pytest.mark.parametrize(
    "respell",
    [
        lambda text: re.sub(r"<(/?)(?=\w)", r"<\1x:", text).replace("xmlns=", "xmlns:x="),
        lambda text: re.sub(r' r="\w+"', "", text),
        lambda text: re.sub(r'<c (r="\w+") (t="\w+")', r"\n <c \2 \1", text).replace('"', "'"),
    ],
    ids=["prefixes", "no places", "another order"],
)
def test_the_xml_of_other_writers_is_edited_too(tmp_path_factory, respell):
    case = Case(tmp_path_factory, "data.xlsx", {0, 4}, "drop")
    plain_book(case).save(case.data)
    edit_members(case.data, respell)
    rows = [(row, *[["oak", "yew"][TRUTH[row]]] * 2) for row in case.kept]
    assert list(openpyxl.load_workbook(case.copy()).active.values) == [("n", "y", OLD), *rows]


def test_a_table_ends_with_its_rows_and_takes_in_the_old_labels(tmp_path_factory):
    case = Case(tmp_path_factory, "data.xlsx", {0, N_ROWS - 1}, "drop")
    book = plain_book(case)
    book.active.add_table(Table(displayName="T", ref=f"A1:B{N_ROWS + 1}"))
    book.save(case.data)
    table = openpyxl.load_workbook(case.copy()).active.tables["T"]
    assert table.ref == table.autoFilter.ref == f"A1:C{N_ROWS - 1}"
    assert table.column_names == ["n", "y", OLD]


def test_formulas_keep_their_values_and_one_that_loses_its_cell_becomes_its_value(tmp_path_factory):
    def calculated(found):  # as Excel stores a formula that was filled down
        line = int(found[1])
        first = f' ref="C2:C{N_ROWS + 1}">SUM(C1,A2)</f>' if line == 2 else "/>"
        return f'<c r="C{line}"><f t="shared" si="0"{first}<v>{sum(range(line - 1))}</v></c>'

    case = Case(tmp_path_factory, "data.xlsx", {0, 4}, "drop")
    plain_book(case, total=[0]).save(case.data)
    edit_members(case.data, lambda text: re.sub(r'<c r="C(\d+)" t="n">.*?</c>', calculated, text))
    cells = openpyxl.load_workbook(copy := case.copy()).active["C"]
    assert [cell.value for cell in cells[1:6]] == [1, "=SUM(C2,A3)", "=SUM(C3,A4)", 15, "=SUM(C5,A6)"]
    assert (
        pd.read_excel(copy, engine="openpyxl")["total"].tolist()
        == np.arange(N_ROWS).cumsum()[case.kept].tolist()
    )
    assert "2 formulas" in case.notices[-1]
    assert "'Sheet!C3', 'Sheet!C7'" in case.notices[-1]


@pytest.mark.parametrize("formula", ["=A6", "=SUM(Sheet:Last!A9)", ArrayFormula("C2:C9", "=A2:A9")])
def test_a_formula_that_cannot_follow_and_has_no_value_is_refused(tmp_path_factory, formula):
    case = Case(tmp_path_factory, "data.xlsx", {4}, "drop")
    book = plain_book(case)
    book.create_sheet("Last")
    book.active["C2"] = formula
    book.save(case.data)
    with pytest.raises(ValueError, match=r"cell C2 of sheet 'Sheet'.*Open the workbook"):
        case.copy()
    assert not case.data.with_stem("copy").exists()


def test_what_cannot_follow_the_rows_is_named(tmp_path_factory):
    case = Case(tmp_path_factory, "data.xlsx", {4}, "drop")
    book = plain_book(case)
    book.active["C2"] = '=INDIRECT("A9")'
    book.defined_names["best"] = DefinedName("best", attr_text="Sheet!$A$6")
    book.save(case.data)
    assert [cell.value for cell in openpyxl.load_workbook(case.copy()).active[2]][2:] == [
        '=INDIRECT("A9")',
        "oak",
    ]
    assert "1 reference to dropped rows" in case.notices[1]
    assert "INDIRECT" in case.notices[2]


def test_the_source_of_a_pivot_table_follows_the_rows(tmp_path_factory):
    case, cache = Case(tmp_path_factory, "data.xlsx", {4}, "drop"), "xl/pivot.xml"
    plain_book(case).save(case.data)
    listing, kind = (
        "xl/_rels/workbook.xml.rels",
        "http://schemas.openxmlformats.org/officeDocument/2006/relationships",
    )
    link = f'<Relationship Id="p" Type="{kind}/pivotCacheDefinition" Target="pivot.xml"/></Relationships>'
    source = '<pivotCacheDefinition><worksheetSource ref="A1:B61" sheet="Sheet"/></pivotCacheDefinition>'
    links = members(case.data)[listing].decode().replace("</Relationships>", link)
    edit_members(case.data, str, **{cache: source, listing: links})
    assert b'ref="A1:B60"' in members(case.copy())[cache]
    assert "pivot tables" in case.notices[-1]


def test_each_row_of_a_merged_label_can_be_filled(tmp_path_factory):
    case = Case(tmp_path_factory, "data.xlsx", {0}, "relabel")
    book = plain_book(case)
    book.active.merge_cells("B10:B12")
    book.save(case.data)
    sheet = openpyxl.load_workbook(case.copy(fill_blank=True)).active
    assert [cell.value for cell in sheet["B"][1:]] == [["oak", "yew"][label] for label in TRUTH]
    assert "Unmerged 1 range" in case.notices[-1]


def test_another_format_says_that_formulas_without_a_value_are_empty(tmp_path_factory):
    case = Case(tmp_path_factory, "data.xlsx", {0}, "relabel")
    plain_book(case, sum=["=1+1"]).save(case.data)
    assert pd.read_csv(case.copy("copy.csv"))["sum"].isna().all()
    assert "formulas that were never worked out" in case.notices[-1]


def test_in_another_format_each_cell_keeps_its_type(tmp_path_factory):
    columns = {
        "share": [0.5, 2, None],
        "zip": ["007", "12"],
        "member": [True, None],
        "day": [date(2020, 2, 29), date(9999, 12, 31)],
        "seen": [datetime(2020, 1, 1), datetime(2020, 1, 1, 12, 30)],
        "at": [time(12, 30)],
    }
    case = Case(tmp_path_factory, "data.xlsx", {0}, "drop")
    book = plain_book(case, **columns, mixed=[1, "1", None], site=["north"])
    book.active.merge_cells("J2:J3")
    book.save(case.data)
    copy = pq.read_table(case.copy("copy.parquet")).to_pydict()
    assert all(
        copy[name] == [values[row % len(values)] for row in case.kept] for name, values in columns.items()
    )
    assert copy["site"][0] == "north"
    records = list(map(json.loads, case.copy("copy.jsonl").read_text().splitlines()))
    assert [record["mixed"] for record in records[:3]] == ["1", None, 1]
