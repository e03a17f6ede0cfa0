"""A corrected copy, read by the tool that wrote its source, differs from that only where it is corrected."""

import codecs
import csv
import io
import json
from base64 import b64decode
from datetime import date, datetime, time
from decimal import Decimal
from uuid import UUID

import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pyarrow.parquet as pq
import pytest
from hypothesis import given
from hypothesis import strategies as st

from tests.workflow.copying import MODES, N_ROWS, OLD, QUICK, TRUTH, WRONG_ROWS, Case, cycled
from truelabel import workflow

TEXTS = st.text(" ,;\t\"'\r\n\\=-01aé😀\u2028", max_size=6)
# Pairs of classes, as files spell them.
SPELLINGS = [
    (" oak", " yew"),
    ("oak  ", "yew  "),
    ("che\u0302ne", "grand\u00a0if"),
    ('5" oak', "a, b"),
    ("01", "1.0"),
]
MOMENTS = st.datetimes(datetime(1, 1, 2), datetime(9999, 12, 30))
INT64 = st.integers(-(2**63) + 1, 2**63 - 1)
DECIMALS = st.integers(-(10**37), 10**37).map(lambda n: Decimal(f"{n}e-10"))
COLUMNS = [
    (pa.uint64(), st.integers(0, 2**64 - 1)),
    (pa.int64(), INT64),
    (pa.float32(), st.floats(width=32, allow_nan=False)),
    (pa.float64(), st.floats(allow_nan=False)),
    (pa.decimal128(38, 10), DECIMALS),
    (pa.timestamp("ns", "Europe/Berlin"), st.integers(-(2**62), 2**62)),
    (pa.timestamp("us"), MOMENTS),
    (pa.date32(), st.dates()),
    (pa.time64("us"), st.times()),
    (pa.duration("ns"), INT64),
    (pa.binary(), st.binary(max_size=3)),
    (pa.string_view(), TEXTS),
    (pa.dictionary(pa.int8(), pa.string(), ordered=True), TEXTS),
    (pa.uuid(), st.uuids().map(lambda value: value.bytes)),
    (pa.list_(pa.int8()), st.lists(st.none() | st.integers(0, 9), max_size=2)),
    (
        pa.struct({"at": pa.timestamp("us"), "n": pa.string()}),
        st.fixed_dictionaries({"at": MOMENTS, "n": TEXTS}),
    ),
    (pa.map_(pa.string(), pa.int64()), st.dictionaries(TEXTS, INT64, max_size=2)),
    (pa.null(), st.none()),
]
LABELS = [pa.array(pair) for pair in SPELLINGS] + [
    pa.array([7, 2**63], pa.uint64()),
    pa.array([False, True]),
    pa.array([0.5, 1.0], pa.float32()),
    pa.array([Decimal("1.10"), Decimal("2.00")]),
    pa.array([date(2020, 1, 1), date(2021, 1, 1)]),
    pa.array([b"a" * 16, b"b" * 16], pa.uuid()),
    pa.DictionaryArray.from_arrays(pa.array([2, 0], pa.int8()), ["yew ", "unused", "oak "], ordered=True),
]
JSON = st.recursive(
    st.none() | st.booleans() | st.integers() | st.floats(allow_nan=False, allow_infinity=False) | TEXTS,
    lambda inner: (
        st.lists(inner, max_size=2) | st.dictionaries(st.sampled_from(["y", "}"]), inner, max_size=2)
    ),
    max_leaves=3,
)


def some(values):
    return st.lists(values, min_size=1, max_size=5).map(cycled)


@QUICK
@given(
    WRONG_ROWS,
    MODES,
    st.sampled_from(SPELLINGS),
    some(TEXTS),
    st.sampled_from([",", ";", "\t"]),
    st.sampled_from([csv.QUOTE_MINIMAL, csv.QUOTE_ALL, csv.QUOTE_NONNUMERIC]),
    st.sampled_from([("utf-8", b""), ("utf-8", codecs.BOM_UTF8), ("utf-16-be", codecs.BOM_UTF16_BE)]),
)
def test_delimited_text_is_what_its_writer_would_have_written(
    tmp_path_factory, wrong, mode, pair, notes, delimiter, quoting, encoding
):
    def written(rows):
        csv.writer(text := io.StringIO(), delimiter=delimiter, quoting=quoting).writerows(rows)
        return encoding[1] + text.getvalue().encode(encoding[0])

    case = Case(tmp_path_factory, "data.tsv" if delimiter == "\t" else "data.csv", wrong, mode)
    case.data.write_bytes(
        written(
            [["n", "note", "y", "z"], *([i, notes[i], pair[case.given[i]], notes[-i]] for i in range(N_ROWS))]
        )
    )
    rows = ([i, notes[i], pair[TRUTH[i]], notes[-i], pair[case.given[i]]] for i in case.kept)
    assert case.copy().read_bytes() == written([["n", "note", "y", "z", OLD], *rows])


@QUICK
@given(
    WRONG_ROWS,
    MODES,
    st.sampled_from([*SPELLINGS, (1, 2.0), (False, True), (1, "a")]),
    some(JSON),
    st.booleans(),
)
def test_json_lines_are_what_their_writer_would_have_written(
    tmp_path_factory, wrong, mode, pair, notes, plain
):
    def written(records):
        return "\r\n".join(
            ["", *(json.dumps(record, ensure_ascii=plain) for record in records), " ", ""]
        ).encode()

    case = Case(tmp_path_factory, "data.jsonl", wrong, mode)
    records = [{"note": notes[i], "y": pair[case.given[i]], "n": i} for i in range(N_ROWS)]
    case.data.write_bytes(written(records))
    expected = [records[i] | {"y": pair[TRUTH[i]], OLD: records[i]["y"]} for i in case.kept]
    assert case.copy().read_bytes() == written(expected)

    texts = pd.read_csv(case.copy("copy.csv"), dtype=str, keep_default_na=False)["note"]
    for text, note in zip(texts, (record["note"] for record in expected), strict=True):
        assert text == (note or "") if isinstance(note, str | None) else json.loads(text) == note


def test_a_new_label_has_the_usual_spelling_and_not_the_first(tmp_path_factory):
    case = Case(tmp_path_factory, "data.csv", {5}, "relabel")
    labels = ["OAK", "YEW", *np.array([" oak", " yew"])[case.given[2:]]]
    pd.DataFrame({"n": range(N_ROWS), "y": labels}).to_csv(case.data, index=False)
    assert pd.read_csv(case.copy())["y"].tolist() == [*labels[:5], " yew", *labels[6:]]


def stored_table(data, labels):
    columns = {
        f"c{i}": pa.array(data.draw(some(st.none() | values)), kind)
        for i, (kind, values) in enumerate(COLUMNS)
    }
    table = pa.table({"n": range(N_ROWS), "y": labels, **columns})
    fields = (field.with_metadata({"unit": field.name}) for field in table.schema)
    return table.cast(pa.schema(fields, {"source": "shop"}))


@QUICK
@given(WRONG_ROWS, MODES, st.sampled_from(LABELS), st.sampled_from(["ZSTD", "GZIP"]), st.data())
def test_parquet_keeps_every_type_and_value(tmp_path_factory, wrong, mode, pair, codec, data):
    case = Case(tmp_path_factory, "data.parquet", wrong, mode)
    pq.write_table(stored_table(data, pair.take(case.given)), case.data, compression=codec, row_group_size=25)
    before, after = pq.read_table(case.data), pq.read_table(copy := case.copy())
    kept = pa.concat_tables(before[row : row + 1] for row in case.kept)
    expected = kept.set_column(1, kept.field("y"), pair.take(TRUTH[case.kept]))
    expected = expected.append_column(kept.field("y").with_name(OLD), kept["y"])
    assert after.schema.equals(expected.schema, check_metadata=True)
    assert after.to_pylist() == expected.to_pylist()
    assert pq.read_metadata(copy).row_group(0).column(0).compression == codec


def means(value, spelled):
    """Tell whether a value read from JSON, with exact numbers, means a value read from Parquet."""
    match value:
        case dict():
            return value.keys() == spelled.keys() and all(means(value[key], spelled[key]) for key in value)
        case list():
            return len(value) == len(spelled) and all(map(means, value, spelled))
        case pd.Timedelta():
            return spelled * 10**9 == value.value
        case pd.Timestamp():
            return pd.Timestamp(spelled) == value
        case date() | time():
            return type(value).fromisoformat(spelled) == value
        case float():
            return float(spelled) == value or np.float32(spelled) == value
        case bytes():
            return b64decode(spelled) == value
        case UUID():
            return UUID(spelled) == value
    return value == spelled


@QUICK
@given(WRONG_ROWS, st.data())
def test_parquet_as_text_keeps_the_meaning_of_each_value(tmp_path_factory, wrong, data):
    case = Case(tmp_path_factory, "data.parquet", wrong, "drop")
    pq.write_table(table := stored_table(data, case.given), case.data)
    rows = table.to_pylist(maps_as_pydicts="strict")
    with (
        case.copy("copy.jsonl").open(encoding="utf-8") as lines,
        case.copy("copy.csv").open(encoding="utf-8", newline="") as file,
    ):
        for row, line, cells in zip(case.kept, lines, csv.DictReader(file), strict=True):
            record = json.loads(line, parse_float=Decimal)
            assert means(rows[row] | {OLD: rows[row]["y"]}, record)
            for name, value in record.items():
                if isinstance(value, str | None):
                    assert cells[name] == (value or "")
                else:
                    assert json.loads(cells[name].replace("inf", "Infinity"), parse_float=Decimal) == value


def test_views_of_texts_in_lists_and_records_keep_their_values(tmp_path_factory):
    case, view = Case(tmp_path_factory, "data.parquet", {0}, "drop"), pa.string_view()
    columns = {
        "tags": pa.array(cycled([["a"]]), pa.list_(view)),
        "box": pa.array(cycled([{"n": "b"}]), pa.struct({"n": view})),
    }
    pq.write_table(table := pa.table({"n": range(N_ROWS), "y": case.given, **columns}), case.data)
    assert pq.read_table(case.copy()).drop_columns(OLD).to_pylist() == table[1:].to_pylist()


def int96_case(tmp_path_factory, **columns):
    case = Case(tmp_path_factory, "data.parquet", {3}, "drop")
    table = pa.table({"n": range(N_ROWS), "y": case.given, **columns})
    pq.write_table(table, case.data, use_deprecated_int96_timestamps=True, store_schema=False)
    return case


def test_96_bit_timestamps_keep_far_years_and_nanoseconds(tmp_path_factory):
    far = cycled([datetime(9999, 12, 31, 23, 59, 59, 999999), datetime(1, 1, 1), None])
    fine = pa.array(cycled([1_600_000_000_123_456_789, -5]), pa.timestamp("ns"))
    case = int96_case(tmp_path_factory, far=far, nested=[[moment] for moment in far], fine=fine)
    copy = pq.read_table(path := case.copy(), coerce_int96_timestamp_unit="us")
    assert (
        copy["far"].to_pylist()
        == copy["nested"].combine_chunks().flatten().to_pylist()
        == [far[i] for i in case.kept]
    )
    assert pq.read_table(path)["fine"].combine_chunks() == fine.take(case.kept)
    assert pq.read_metadata(path).schema.column(2).physical_type == "INT96"


def test_96_bit_timestamps_keep_the_zone_that_arrow_noted(tmp_path_factory):
    case, kind = Case(tmp_path_factory, "data.parquet", {3}, "relabel"), pa.timestamp("ns", "Asia/Tokyo")
    table = pa.table({"y": case.given, "at": pa.array(range(0, N_ROWS * 10**9, 10**9), kind)})
    pq.write_table(table, case.data, flavor="spark")
    assert pl.read_parquet(case.copy())["at"].equals(pl.read_parquet(case.data)["at"], check_dtypes=True)


def test_a_model_learns_from_far_96_bit_timestamps_as_from_any(tmp_path):
    table = pa.table(
        {"end": [datetime(2020 + 7979 * int(y), 1, 1 + i % 28) for i, y in enumerate(TRUTH)], "y": TRUTH}
    )
    pq.write_table(table, spark := tmp_path / "spark.parquet", use_deprecated_int96_timestamps=True)
    pq.write_table(table, plain := tmp_path / "plain.parquet")
    for fitted, new in ((spark, plain), (plain, spark)):
        run = workflow.fit(fitted, label="y", out=tmp_path / fitted.stem).folder
        workflow.predict(run, new, out=tmp_path / "predicted.csv")
        assert pd.read_csv(tmp_path / "predicted.csv")["predicted"].tolist() == TRUTH.tolist()


def test_a_timestamp_that_no_copy_could_keep_is_refused(tmp_path_factory):
    case = int96_case(tmp_path_factory, end=pa.array([1] * (N_ROWS - 1) + [2], pa.timestamp("ns")))
    nanoseconds, day = (2).to_bytes(8, "little"), 2_440_588  # of 1970-01-01, as Parquet counts days
    pq.write_table(
        pq.read_table(case.data), case.data, use_deprecated_int96_timestamps=True, compression="none"
    )
    near, far = (nanoseconds + number.to_bytes(4, "little") for number in (day, day + 1_000_000))
    case.data.write_bytes(case.data.read_bytes().replace(near, far))
    with pytest.raises(ValueError, match=r"'end' .* both nanoseconds and dates outside"):
        case.copy()


INDEXES = {
    "customers": pd.RangeIndex(1000, 1000 + 2 * N_ROWS, 2, name="customer"),
    "named like a column": pd.RangeIndex(N_ROWS, name="n"),
    "a slice": pd.RangeIndex(5, 5 + N_ROWS),
    "days": pd.date_range("2020", periods=N_ROWS, tz="Asia/Tokyo"),
    "levels": pd.MultiIndex.from_product([["a", "b"], range(N_ROWS // 2)], names=["shop", None]),
    "row numbers": None,
}


@pytest.mark.parametrize("mode", ["drop", "relabel"])
@pytest.mark.parametrize("index", INDEXES)
def test_pandas_gets_its_index_and_types_back(tmp_path_factory, index, mode):
    case = Case(tmp_path_factory, "data.parquet", {0, 7}, mode)
    labels = pd.array(["oak", "yew"], pd.CategoricalDtype(["oak", "ash", "yew"], ordered=True))
    frame = pd.DataFrame({"n": pd.array(range(N_ROWS), "UInt8"), "y": labels[case.given]}, INDEXES[index])
    frame["month"] = pd.period_range("2020", periods=N_ROWS, freq="M")
    frame.to_parquet(case.data)
    expected = pd.read_parquet(case.data).assign(y=labels[TRUTH], **{OLD: labels[case.given]}).iloc[case.kept]
    expected = expected.reset_index(drop=True) if index == "row numbers" else expected
    pd.testing.assert_frame_equal(pd.read_parquet(case.copy()), expected)
    as_text = pd.read_csv(case.copy("copy.csv"))
    assert as_text["month"].tolist() == expected["month"].astype(str).tolist()
    assert index != "customers" or as_text["customer"].tolist() == expected.index.tolist()


@pytest.mark.parametrize(
    ("names", "label", "added"),
    [
        (pd.RangeIndex(2), "1", "1_before_truelabel"),
        (pd.MultiIndex.from_tuples([(1, "n"), (2, "y")]), "('2', 'y')", (2, OLD)),
    ],
)
def test_pandas_gets_back_names_that_are_no_text(tmp_path_factory, names, label, added):
    case = Case(tmp_path_factory, "data.parquet", {0}, "relabel")
    pd.DataFrame(np.c_[np.arange(N_ROWS), case.given], columns=names).to_parquet(case.data)
    assert list(pd.read_parquet(case.copy(label=label)).columns) == [*names, added]


def test_polars_gets_its_types_back(tmp_path_factory):
    case = Case(tmp_path_factory, "data.parquet", {0, 7}, "relabel")
    labels = pl.Series(["oak", "yew"], dtype=pl.Enum(["oak", "ash", "yew"]))
    frame = pl.DataFrame({"n": range(N_ROWS), "y": labels[case.given]}).with_columns(
        kind=pl.col("n").cast(pl.String).cast(pl.Categorical),
        pair=pl.concat_list("n", "n").cast(pl.Array(pl.Int64, 2)),
        at=pl.col("n").cast(pl.Datetime("ns", "UTC")),
    )
    frame.write_parquet(case.data)
    copy, expected = (
        pl.read_parquet(case.copy()),
        frame.with_columns(y=labels[TRUTH], **{OLD: labels[case.given]}),
    )
    assert copy.schema == expected.schema
    assert copy.equals(expected)


def test_the_schemas_of_other_programs_name_the_added_column_or_go(tmp_path_factory):
    case, spark = (
        Case(tmp_path_factory, "data.parquet", {0}, "drop"),
        "org.apache.spark.sql.parquet.row.metadata",
    )
    fields, classes = (
        [{"name": name, "type": "long"} for name in "ny"],
        {"names": ["a", "b"], "_type": "ClassLabel"},
    )
    facts = {
        spark: {"type": "struct", "fields": fields},
        "huggingface": {"info": {"features": {"y": classes}}, "fingerprint": "1f"},
        "parquet.avro.schema": {"fields": fields},
    }
    metadata = {key: json.dumps(value) for key, value in facts.items()}
    pq.write_table(pa.table({"n": range(N_ROWS), "y": case.given}, metadata=metadata), case.data)
    assert {
        key.decode(): json.loads(value) for key, value in pq.read_schema(case.copy()).metadata.items()
    } == {
        spark: {"type": "struct", "fields": [*fields, {"name": OLD, "type": "long"}]},
        "huggingface": {"info": {"features": {"y": classes, OLD: classes}}},
    }


def test_the_parts_of_a_folder_get_types_that_lose_nothing(tmp_path_factory):
    columns = {  # the value in each of two parts, and the type that holds both
        "gap": (1, 1.5, pa.float64()),
        "id": (2**60 + 1, 2.0, pa.int64()),
        "both": (2**60 + 1, 0.5, pa.decimal128(38, 18)),
        "signs": (pa.scalar(2**63, pa.uint64()), 1, pa.uint64()),
        "money": (Decimal("12345678901234567.89"), 0.5, pa.decimal128(38, 18)),
        "end": (pa.scalar(1000, pa.timestamp("ns")), datetime(9999, 12, 31), pa.timestamp("us")),
        "late": (pa.scalar(None, pa.string()), 3, pa.int64()),
    }
    case, half = Case(tmp_path_factory, "parts", {0, 40}, "drop"), N_ROWS // 2
    for part, year in enumerate(["2020", "__HIVE_DEFAULT_PARTITION__"]):
        (folder := case.data / f"year={year}").mkdir(parents=True)
        rows = pd.RangeIndex(part * half, (part + 1) * half, name="customer")
        table = pa.Table.from_pandas(pd.DataFrame({"n": rows, "y": case.given[rows]}, rows))
        for name, values in (columns | {"code": (7, "X9")}).items():
            table = table.append_column(name, pa.repeat(values[part], half))
        pq.write_table(table, folder / "0.parquet")
    copy = pq.read_table(path := case.copy("copy.parquet"))
    for name, (first, last, kind) in (
        columns | {"code": ("7", "X9", pa.large_string()), "year": (2020, None, pa.int64())}
    ).items():
        first = first.as_py() if isinstance(first, pa.Scalar) else first
        assert (copy[name][0].as_py(), copy[name][-1].as_py(), copy[name].type) == (first, last, kind)
    assert pd.read_parquet(path).index.tolist() == case.kept.tolist()


@pytest.mark.parametrize("out", ["copy.parquet", "copy.jsonl"])
def test_csv_gets_a_type_only_where_that_changes_nothing(tmp_path_factory, out):
    typed = {
        "count": (["-3", "", str(2**60 + 1)], [-3, None, 2**60 + 1]),
        "share": (["0.30000000000000004", "2", "1e-05"], [0.1 + 0.2, 2.0, 1e-5]),
        "price": (["1.50", "20.00", ""], [1.5, 20.0, None]),
        "member": (["True", "false", ""], [True, False, None]),
        "day": (["9999-12-31", "", "2020-02-29"], [date(9999, 12, 31), None, date(2020, 2, 29)]),
    }
    codes = [
        ["007", "1"],
        ["1.10", "1.1"],
        ["2e5", "1"],
        ["1" * 20, "1"],
        ["0." + "3" * 20, "1"],
        ["2021-02-29", ""],
    ]
    columns = typed | {f"code {i}": (texts, texts) for i, texts in enumerate(codes)}
    case = Case(tmp_path_factory, "data.csv", {5}, "relabel")
    frame = pd.DataFrame({"n": range(N_ROWS), "y": np.array(["1", "1.0"])[case.given]})
    frame.assign(**{name: cycled(texts) for name, (texts, _) in columns.items()}).to_csv(
        case.data, index=False
    )
    path = case.copy(out)
    rows = (
        pq.read_table(path).to_pylist()
        if "parquet" in out
        else map(json.loads, path.read_text().splitlines())
    )
    for i, row in enumerate(rows):
        expected = {name: values[i % len(values)] for name, (_, values) in columns.items()}
        expected |= {"n": i, "y": ["1", "1.0"][TRUTH[i]], OLD: frame["y"][i]}
        assert json.dumps(row, default=str, sort_keys=True) == json.dumps(
            expected, default=str, sort_keys=True
        )
    assert i == N_ROWS - 1


def test_json_lines_as_parquet_keep_their_types(tmp_path_factory):
    case = Case(tmp_path_factory, "data.jsonl", {5}, "relabel")
    values = {
        "id": 2**64 - 1,
        "huge": 10**30,
        "share": 0.1 + 0.2,
        "zip": "123",
        "member": True,
        "box": [1, {"a": 2.5}],
    }
    records = [{"n": i, "y": int(y)} | (values if i else {}) for i, y in enumerate(case.given)]
    case.data.write_text("\n".join(map(json.dumps, records)))
    rows = pq.read_table(case.copy("copy.parquet")).to_pylist()
    assert rows[0] == {"n": 0, "y": 0, OLD: 0} | dict.fromkeys(values)
    assert rows[5] == {"n": 5, "y": 1, OLD: 0} | values | {"box": '[1, {"a": 2.5}]'}
