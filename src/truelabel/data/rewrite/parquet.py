"""Copies of a Parquet file or of a folder of them, with each value as it is stored."""

from base64 import b64decode
from collections.abc import Callable, Iterator, Sequence
from contextlib import suppress
from itertools import repeat
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
import pyarrow as pa
from pyarrow import types

from truelabel.data.read.members import NO_KEY, Member
from truelabel.data.read.parquet import read_footer, without_views
from truelabel.data.read.pieces import TableFiles
from truelabel.data.read.table import Table
from truelabel.data.rewrite.edit import Edit, Reader, from_memory
from truelabel.data.rewrite.metadata import range_index, updated
from truelabel.data.rewrite.typed import text_types
from truelabel.data.write.spelling import TEXT, as_text
from truelabel.data.write.writing import write_parts

GROUP_BYTES = 12_000_000  # small files are put together into row groups of about this size
CODECS = {"UNCOMPRESSED": "NONE", "LZO": "SNAPPY", "LZ4_RAW": "LZ4", "UNKNOWN": "LZ4"}  # as Arrow writes them


def rewrite_parquet(
    source: Table | TableFiles, edit: Edit, suffix: str, out: Path, watch: Callable[[int, int], None]
) -> None:
    """Write the edited copy of one or more Parquet files, in the format that `suffix` names."""
    members = (source if isinstance(source, TableFiles) else TableFiles.open(source.path, [])).members
    if suffix != ".parquet":
        pa.array(pd.array([], "period[D]"))  # pandas tells Arrow of its periods, which are else mere counts
    same_rows = len(members) == 1 and suffix == ".parquet" and not edit.dropped.any()
    table, n_rows = StoredTable(members, source.names, same_rows=same_rows), len(edit.labels)
    first = table.files[0]
    if sum(file.footer.num_rows for file in table.files) != n_rows:
        raise ValueError(
            f"{source.path} changed while it was being read. Run this again once it is complete."
        )
    read: Reader = table.read
    if isinstance(source, Table) and source.path.is_file() and source.cells.schema == table.schema:
        read = from_memory(source.cells)

    def watched(done: int = 0) -> Iterator[pa.Table]:
        for cells in read(table.schema.names):
            yield cells
            if isinstance(source, TableFiles):
                watch(done := done + len(cells), n_rows)

    parts = edit.applied(watched(), edit.examples(read))
    if suffix != ".parquet":
        return write_parts(parts, suffix, out)
    label = table.as_stored(edit.name)
    fields = [*map(table.as_stored, table.schema.names), edit.old_field(label)]
    schema, n_kept = pa.schema(fields), n_rows - int(edit.dropped.sum())
    schema = schema.with_metadata(
        updated(first.footer, first.schema, schema, label.name, table.index_name, n_kept)
    )
    parts = (pa.Table.from_arrays(cells.columns, schema=schema) for cells in parts)
    repeating = [field.name for field in schema if not types.is_floating(field.type)]
    return write_parts(parts, suffix, out, use_dictionary=repeating, **table.options())


class StoredFile:
    """One file, under the table's names.

    Attributes
    ----------
    fields : dict
        The field of each column, with the file's own name for it.
    index : range or None
        An index that pandas has kept in the metadata alone.
    """

    def __init__(self, member: Member) -> None:
        self._member, self._file = member, member.file
        self.schema, self.footer = read_footer(member.file.path)
        renamed = {own: name for name, own in member.own_names.items()}
        self._own = {renamed.get(own, own): own for own in member.file.names}
        self.fields = dict(zip(self._own, self.schema, strict=True))
        self.keys = {name: None if value == NO_KEY else value for name, value in member.keys.items()}
        self.index_name, self.index = range_index(self.footer)
        finer = dict(zip(self._own, self.footer.schema.to_arrow_schema(), strict=True))
        int96 = [name for name in finer if _in_nanoseconds(finer[name]) != _in_nanoseconds(self.fields[name])]
        self._fine = [name for name in int96 if self._has_nanoseconds(name)]
        self.fields |= {name: finer[name] for name in self._fine}
        if int96 and (noted := (self.footer.metadata or {}).get(b"ARROW:schema")):  # which has their zones
            schema = dict(zip(self._own, pa.ipc.read_schema(pa.py_buffer(b64decode(noted))), strict=False))
            self.fields |= {name: schema[name] for name in int96 if name in schema}

    def _has_nanoseconds(self, name: str) -> bool:
        """Tell whether 96-bit timestamps must be read in nanoseconds, which reach only from 1677 to 2262."""
        fine = far = False
        for pieces in zip(
            *(self._file.pieces([self._own[name]], unit) for unit in ("us", "ns")), strict=True
        ):
            coarse, exact = (piece.cells[0] for piece in pieces)
            fine |= not coarse.cast(exact.type, safe=False).equals(exact)  # both overflow alike
            try:
                coarse.cast(exact.type)
            except pa.ArrowInvalid:
                far = True
        if fine and far:
            raise ValueError(
                f"Column {name!r} of {self._file.path.name} holds both nanoseconds and dates outside 1677 to 2262, "
                "which no copy could keep. Export it in microseconds, or as text."
            )
        return fine

    def pieces(self, names: Sequence[str]) -> Iterator[list[pa.ChunkedArray]]:
        """Yield some columns, a few rows at a time. One that is neither stored nor a key is the `index`."""
        self._member.check_unchanged()
        stored, start = [name for name in names if name in self._own], 0
        fine = [name for name in stored if name in self._fine]
        exact = self._file.pieces([self._own[name] for name in fine], "ns") if fine else repeat(None)
        for piece, finer in zip(self._file.pieces([self._own[name] for name in stored]), exact, strict=False):
            columns = dict(zip(stored, piece.cells.columns, strict=True))
            columns |= zip(fine, finer.cells.columns if finer else (), strict=True)
            columns |= {name: pa.repeat(pa.scalar(key, TEXT), len(piece)) for name, key in self.keys.items()}
            rows = self.index[start : (start := start + len(piece))] if self.index else range(0)
            yield [
                columns[n] if n in columns else pa.array(np.arange(rows.start, rows.stop, rows.step))
                for n in names
            ]
        self._member.check_unchanged()


class StoredTable:
    """The files of one table, with one type for each column.

    Attributes
    ----------
    schema : pyarrow.Schema
        The table's columns, then any index that all files have and the table leaves out.
    index_name : str or None
        The column that is made of an index in the metadata, because the copy could not keep it there.
    """

    def __init__(self, members: Sequence[Member], names: list[str], *, same_rows: bool) -> None:
        self.files = [StoredFile(member) for member in members]
        first = self.files[0]
        saved = [
            name for name in first.fields if name not in names and all(name in f.fields for f in self.files)
        ]
        fields = [self._field(name) for name in names + saved]
        self.index_name = None
        if (
            all(file.index is not None and file.index_name == first.index_name for file in self.files)
            and not same_rows
        ):
            row_numbers = len(self.files) > 1 or first.index == range(first.footer.num_rows)
            if first.index_name is not None or not row_numbers:
                is_free = first.index_name is not None and str(first.index_name) not in names
                self.index_name = str(first.index_name) if is_free else "__index_level_0__"
                fields.append(pa.field(self.index_name, pa.int64()))
        self.schema = pa.schema(fields)

    def read(self, names: list[str]) -> Iterator[pa.Table]:
        """Yield some columns, a part at a time."""
        schema, size = pa.schema(map(self.schema.field, names)), 0
        waiting: list[pa.Table] = []
        for columns in (columns for file in self.files for columns in file.pieces(names)):
            waiting.append(pa.Table.from_arrays(list(map(_cast, columns, schema.types)), schema=schema))
            if (size := size + waiting[-1].get_total_buffer_size()) >= GROUP_BYTES:
                yield pa.concat_tables(waiting)
                waiting, size = [], 0
        if waiting:
            yield pa.concat_tables(waiting)

    def as_stored(self, name: str) -> pa.Field:
        """Return the field of a column with the first file's own name for it, and its views if it has any."""
        field = self.schema.field(name)
        own = self.files[0].fields.get(name, field)
        # Arrow cannot write all views that lie in lists or records. Parquet itself stores them as plain texts.
        is_same = without_views(own).type == field.type and not types.is_nested(own.type)
        return field.with_name(own.name).with_type(own.type if is_same else field.type)

    def options(self) -> dict[str, Any]:
        """Return the options with which Arrow stores values as the first file does."""
        footer = next(file.footer for file in self.files if file.footer.num_rows)
        leaves = [footer.schema.column(i) for i in range(footer.num_columns)]
        codecs = [footer.row_group(0).column(i).compression for i in range(footer.num_columns)]
        codec = max(codecs, key=codecs.count)
        times = {
            leaf.physical_type
            for leaf in leaves
            if leaf.physical_type == "INT96" or leaf.logical_type.type == "TIMESTAMP"
        }
        return {
            "compression": CODECS.get(codec, codec),
            "use_deprecated_int96_timestamps": times == {"INT96"},  # Arrow writes all so, or none
            "store_decimal_as_integer": any(
                leaf.logical_type.type == "DECIMAL" and leaf.physical_type.startswith("INT")
                for leaf in leaves
            ),
            "write_time_adjusted_to_utc": any(
                leaf.logical_type.type == "TIME" and "isAdjustedToUTC=true" in str(leaf.logical_type)
                for leaf in leaves
            ),
        }

    def _field(self, name: str) -> pa.Field:
        if all(name in file.keys for file in self.files):
            keys = pa.table({name: pa.array([file.keys[name] for file in self.files], TEXT)})
            return pa.field(name, text_types([keys]).get(name, TEXT))
        fields = [without_views(file.fields.get(name, pa.field(name, TEXT))) for file in self.files]
        if all(field.type == fields[0].type for field in fields):
            return fields[0].with_name(name).with_nullable(any(field.nullable for field in fields))
        return pa.field(name, self._common_type(name))

    def _common_type(self, name: str) -> pa.DataType:
        """Return a type that holds every value of a column that the files store differently, or else text."""

        def columns() -> Iterator[pa.ChunkedArray]:
            return (c for file in self.files for (c,) in file.pieces([name]) if c.null_count < len(c))

        kinds = list(dict.fromkeys(column.type for column in columns()))
        if len(kinds) == 1:
            return kinds[0]
        return next((kind for kind in _wider_types(kinds) if all(_holds(kind, c) for c in columns())), TEXT)


def _wider_types(kinds: list[pa.DataType]) -> Iterator[pa.DataType]:
    """Yield the types that might hold the values of all `kinds` with their meaning, the likeliest first."""
    kinds = [kind.value_type if types.is_dictionary(kind) else kind for kind in kinds]
    with suppress(pa.ArrowException):
        yield pa.unify_schemas([pa.schema({"": kind}) for kind in kinds], promote_options="permissive").types[
            0
        ]
    if all(types.is_integer(kind) or types.is_floating(kind) or types.is_decimal(kind) for kind in kinds):
        yield from (pa.float64(), pa.int64(), pa.uint64(), pa.decimal128(38, 0), pa.decimal128(38, 18))
    elif all(types.is_timestamp(kind) or types.is_date(kind) for kind in kinds):
        zones = {"UTC" if getattr(kind, "tz", None) else None for kind in kinds}
        yield from (pa.timestamp(unit, *zones) for unit in ("us", "ns") if len(zones) == 1)


def _holds(kind: pa.DataType, column: pa.ChunkedArray) -> bool:
    try:
        wider = column.cast(kind)  # which checks every value, but not between decimals and floats
        if types.is_decimal(kind) == types.is_decimal(column.type):
            return True
        return as_text(wider.cast(column.type)).equals(as_text(column))
    except pa.ArrowException:
        return False


def _cast(column: pa.ChunkedArray, kind: pa.DataType) -> pa.ChunkedArray:
    if column.type == kind:
        return column
    if column.null_count == len(column):
        return pa.nulls(len(column), kind)
    return as_text(column) if kind == TEXT else column.cast(kind)


def _in_nanoseconds(field: pa.Field) -> int:
    """Count such timestamps in a field. 96-bit ones alone are so or not, as the reader chooses."""
    return str(field.type).count("timestamp[ns")
