import datetime as dt
import decimal

import pandas as pd
import pyarrow as pa
import pyarrow.parquet as pq
import pytest
from openpyxl import Workbook

from tests.files.fitting import fit

CLEAN = (
    "city,amount,count,joined,member,label\n"
    "Köln,1234.5,1462,2024-01-31,true,NA\n"
    '"São Paulo, SP",12.25,7,2024-02-01,false,01\n'
    "Paris,,20000,2024-03-02,true,1.0\n"
    "Köln,-3.5,0,,false,None\n"
)
EXPECTED = {
    "city": ["Köln", "São Paulo, SP", "Paris", "Köln"],
    "amount": [1234.5, 12.25, None, -3.5],
    "count": [1462, 7, 20000, 0],
    "joined": [dt.datetime(2024, 1, 31), dt.datetime(2024, 2, 1), dt.datetime(2024, 3, 2), None],
    "member": ["true", "false", "true", "false"],
    "label": ["NA", "01", "1.0", "None"],
}
GERMAN = (
    "city;amount;count;joined;member;label\n"
    "Köln;1.234,5;1.462;31.01.2024;TRUE;NA\n"
    "São Paulo, SP;12,25;7;01.02.2024;FALSE;01\n"
    "Paris;#N/A;20.000;02.03.2024;TRUE;1.0\n"
    "Köln;-3,5;0;;FALSE;None\n"
)
STORED = EXPECTED | {"member": [True, False, True, False]}


def read(path, **options):
    """Return the columns of a file, in lower case, as a run has them."""
    audit = fit(path, **options).audit
    frame = audit.data.rename(columns=str.lower).assign(label=audit.rows["given"])
    return {name: [None if pd.isna(value) else value for value in column] for name, column in frame.items()}


def save(tmp_path, content, name="data.csv"):
    (tmp_path / name).write_bytes(content if isinstance(content, bytes) else content.encode())
    return tmp_path / name


def save_workbook(tmp_path, **sheets):
    book = Workbook()
    book.remove(book.active)
    for name, rows in sheets.items():
        sheet = book.create_sheet(name)
        for row in rows:
            sheet.append(row)
    book.save(tmp_path / "data.xlsx")
    return tmp_path / "data.xlsx"


SHEET = [list(STORED), *zip(*STORED.values(), strict=True)]
AS_PEOPLE_SAVE_IT = {
    "clean": CLEAN,
    "byte-order mark": CLEAN.encode("utf-8-sig"),
    "utf-16": CLEAN.encode("utf-16"),
    "windows-1252": CLEAN.encode("cp1252"),
    "crlf": CLEAN.replace("\n", "\r\n"),
    "cr": CLEAN.replace("\n", "\r"),
    "semicolons and decimal commas": GERMAN,
    "excel unicode text": GERMAN.replace(";", "\t").replace("\n", "\r\n").encode("utf-16"),
    "separator line": "sep=;\n" + GERMAN,
    "thousands": CLEAN.replace("1234.5", '"$1,234.50"').replace("20000", '"20,000"').replace("-3.5", "(3.5)"),
    "title": "Members, March\n\n" + CLEAN,
    "title that names the label": "Label,,,,,\n,,,,,\n" + CLEAN,
    "empty rows": CLEAN.replace("NA\n", "NA\n\n  \n,,,,,\n") + ",,,,,\n",
    "empty columns": "".join(f",{line},\n" for line in CLEAN.splitlines()),
    "month first": CLEAN.replace("2024-01-31", "1/31/24")
    .replace("2024-02-01", "2/1/24")
    .replace("2024-03-02", "3/2/24"),
    "month names": CLEAN.replace("2024-01-31", "31 Jan 2024").replace("2024-02-01", '"February 1, 2024"'),
    "header in capitals": CLEAN.replace("city,amount", "CITY , Amount").replace("label", "LABEL"),
    "decomposed accent": CLEAN.replace("ö", "o\u0308", 1),
}


@pytest.mark.parametrize("form", AS_PEOPLE_SAVE_IT)
def test_a_csv_as_people_save_it_reads_as_the_clean_one(tmp_path, form):
    assert read(save(tmp_path, AS_PEOPLE_SAVE_IT[form])) == EXPECTED


@pytest.mark.parametrize(
    ("text", "encoding", "told"), [("tea", "ascii", 0), ("thé", "utf-8", 0), ("thé", "cp1252", 1)]
)
def test_only_a_legacy_encoding_gets_a_notice(tmp_path, text, encoding, told):
    summary = fit(save(tmp_path, f"x,label\n1,{text}\n2,z\n".encode(encoding))).summary
    assert (summary["classes"][0], sum("Windows-1252" in notice for notice in summary["notices"])) == (
        text,
        told,
    )


def test_parquet_reads_as_the_csv(tmp_path):
    stored = STORED | {
        "city": pa.array(STORED["city"]).dictionary_encode(),
        "amount": [None if value is None else decimal.Decimal(f"{value:.3f}") for value in STORED["amount"]],
        "joined": pa.array(STORED["joined"]).cast(pa.date32()),
    }
    pq.write_table(pa.table(stored), tmp_path / "data.parquet")
    assert read(tmp_path / "data.parquet") == EXPECTED


def test_json_lines_read_as_the_csv(tmp_path):
    text = pd.DataFrame(STORED).to_json(orient="records", lines=True, date_format="iso")
    assert read(save(tmp_path, text.replace('"label":"1.0"', '"label":1.0'), "data.jsonl")) == EXPECTED


def test_the_sheet_with_the_label_is_read_below_its_title(tmp_path):
    assert read(save_workbook(tmp_path, Notes=[["Ask", "Ann"]], Data=[["Members"], [], *SHEET])) == EXPECTED


def test_two_sheets_with_the_label_need_a_choice(tmp_path):
    path = save_workbook(tmp_path, May=SHEET[:3], June=SHEET)
    with pytest.raises(ValueError, match=r"'May', 'June'.*--sheet"):
        read(path)
    assert read(path, sheet="june") == EXPECTED


def test_a_stored_fraction_keeps_its_point_among_typed_decimal_commas(tmp_path):
    path = save_workbook(tmp_path, Data=[["x", "label"], [1.234, 731], ["12,5", "1"], ["7,25", 3]])
    assert read(path) == {"x": [1.234, 12.5, 7.25], "label": ["731", "1", "3"]}


def test_a_quoted_line_break_stays_in_its_cell(tmp_path):
    path = save(tmp_path, 'n,text,label\n1,"one,\ntwo",a\n2,three,b\n')
    assert read(path)["text"] == ["one,\ntwo", "three"]


def test_quotes_in_an_unquoted_tsv_do_not_join_rows(tmp_path):
    path = save(tmp_path, 'text\tlabel\n"so\ta\nit is"\tb\n"Hi" she said\ta\n', "data.tsv")
    assert read(path)["text"] == ['"so', 'it is"', '"Hi" she said']


def test_names_that_differ_only_in_case_are_not_confused(tmp_path):
    path = save(tmp_path, "a,A,a\n1,2,3\n4,5,6\n")
    assert fit(path, label="A").audit.data.to_dict("list") == {"a": [1, 4], "a (2)": [3, 6]}
    assert fit(path, label="a").summary["classes"] == ["1", "4"]


@pytest.mark.parametrize(
    ("name", "content", "message"),
    [
        ("data.csv", "", "is empty"),
        ("data.csv", "\n\n", "is empty"),
        ("data.csv", "x,label\n", "no rows"),
        ("data.csv", "x,label", "no rows"),
        ("data.csv", "x,label\n1,a\n2,b,c\n", "3 values where the header has 2: '2,b,c'"),
        ("data.csv", 'label,x\na,"one\nb,two\na,three\n', "line 2 .* not closed"),
        ("data.csv", "x,lable\n1,a\n", "no column 'label'. Did you mean 'lable'"),
        ("data.jsonl", '{"label": 1}\n{"label": \n', "Line 2"),
        ("data.parquet", "x,label\n1,a\n", "damaged, or is not a .parquet file"),
        ("data.xlsx", "x,label\n1,a\n", "cannot be opened as a workbook"),
        ("data.docx", "x", "reads .csv"),
    ],
)
def test_a_file_that_cannot_be_read_gets_a_message_with_the_cause(tmp_path, name, content, message):
    with pytest.raises(ValueError, match=message):
        fit(save(tmp_path, content, name))
