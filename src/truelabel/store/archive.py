"""A zip archive of JSON and arrays, which holds plain values only. Reading it runs no code."""

import datetime
import json
import math
from collections import defaultdict
from collections.abc import Callable, Collection
from decimal import Decimal
from os import PathLike, fspath
from pathlib import Path
from typing import Any, NamedTuple
from uuid import UUID
from zipfile import ZIP_DEFLATED, ZipFile, ZipInfo

import numpy as np
import pandas as pd
from scipy import sparse

from truelabel.data.limits import check_unpacked_size
from truelabel.store.upgrade import checked_csr

CONTENT = "model.json"


class _Form(NamedTuple):
    """How a type that JSON lacks is taken apart into a list, and put together from its items."""

    type: Any
    parts: Callable[[Any], list[Any]]
    build: Callable[..., Any]


def _zone(moment: pd.Timestamp) -> str | None:
    """Return the name of its time zone, which is zoneinfo's or, before pandas 3, pytz's."""
    return getattr(moment.tz, "key", None) or getattr(moment.tz, "zone", None)


def _timestamp(text: str, zone: str | None) -> pd.Timestamp:
    return pd.Timestamp(text).tz_convert(zone) if zone else pd.Timestamp(text)


def _iso(value: Any) -> list[str]:
    return [value.isoformat()]


# Each is written as {"$name": parts}. Those after the frame are what labels can be. A subclass stands before its base.
_FORMS = {
    "$csr": _Form(sparse.csr_array, lambda m: [m.data, m.indices, m.indptr, m.shape], checked_csr),
    "$frame": _Form(pd.DataFrame, lambda f: [f.to_numpy(float), list(f.index), list(f)], pd.DataFrame),
    "$timestamp": _Form(pd.Timestamp, lambda t: [t.isoformat(), _zone(t)], _timestamp),
    "$datetime": _Form(datetime.datetime, _iso, datetime.datetime.fromisoformat),
    "$date": _Form(datetime.date, _iso, datetime.date.fromisoformat),
    "$time": _Form(datetime.time, _iso, datetime.time.fromisoformat),
    "$timedelta": _Form(pd.Timedelta, lambda d: [str(d)], pd.Timedelta),
    "$duration": _Form(datetime.timedelta, lambda d: [d.days, d.seconds, d.microseconds], datetime.timedelta),
    "$period": _Form(pd.Period, lambda p: [str(p), p.freqstr], pd.Period),
    "$interval": _Form(pd.Interval, lambda i: [i.left, i.right, i.closed], pd.Interval),
    "$decimal": _Form(Decimal, lambda d: [str(d)], Decimal),
    "$uuid": _Form(UUID, lambda u: [str(u)], UUID),
    "$bytes": _Form(bytes, lambda b: [b.hex()], bytes.fromhex),
}


def write_archive(content: dict[str, Any], path: Path) -> None:
    """Write some values. The same ones give the same bytes, and equal arrays are stored once."""
    arrays: dict[str, np.ndarray] = {}
    alike: dict[Any, list[str]] = defaultdict(list)

    def name_of(array: np.ndarray) -> str:
        names = alike[array.dtype, array.shape, np.isfortran(array), array.flat[:64].tobytes()]
        for name in names:
            if arrays[name] is array or arrays[name].tobytes() == array.tobytes():
                return name
        names.append(name := f"arrays/{len(arrays)}.npy")
        arrays[name] = array
        return name

    def encode(value: Any) -> Any:
        if isinstance(value, np.ndarray) and not value.dtype.hasobject:
            return {"$array": name_of(value)}
        if isinstance(value, np.ndarray):
            return {"$objects": value.tolist()} if value.ndim == 1 else value.tolist()
        if isinstance(value, np.datetime64 | np.timedelta64):
            return pd.Index([value])[0]
        if isinstance(value, np.generic):
            return value.tolist()
        if isinstance(value, PathLike):
            return fspath(value)
        for name, form in _FORMS.items():
            if isinstance(value, form.type):
                return {name: form.parts(value)}
        if hasattr(value, "__array__"):
            return np.asarray(value)
        if isinstance(value, Collection):
            return list(value)
        raise ValueError(
            f"A model file holds plain data only, so it cannot hold a {type(value).__name__}. "
            "Store this model with pickle."
        )

    text = json.dumps(content, default=encode, separators=(",", ":"))
    with ZipFile(path, "w") as archive:
        archive.writestr(ZipInfo(CONTENT), text, ZIP_DEFLATED, 1)
        for name, array in arrays.items():
            with archive.open(ZipInfo(name), "w", force_zip64=True) as member:
                np.save(member, array, allow_pickle=False)
    check_unpacked_size(archive, path)  # or it could not be opened again


def read_content(archive: ZipFile) -> Any:
    """Return the JSON, as it is stored."""
    with archive.open(CONTENT) as file:  # to its end, it would be unpacked past its declared size
        return json.loads(file.read(archive.getinfo(CONTENT).file_size))


def read_array(archive: ZipFile, name: str) -> np.ndarray:
    """Return an array of numbers, unless its header claims more or less than is there."""
    with archive.open(name) as file:
        np.lib.format.read_magic(file)
        shape, _, dtype = np.lib.format.read_array_header_1_0(file)
        if file.tell() + math.prod(shape) * max(dtype.itemsize, 1) != archive.getinfo(name).file_size:
            raise ValueError(f"The header of {name} does not match its size.")
        file.seek(0)
        return np.lib.format.read_array(file, allow_pickle=False)


def decode(value: Any, array: Callable[[str], np.ndarray]) -> Any:
    """Return the values that some JSON stands for, given the `array` of each name."""
    if isinstance(value, list):
        return [decode(item, array) if isinstance(item, list | dict) else item for item in value]
    if not isinstance(value, dict):
        return value
    if "$array" in value:
        return array(value["$array"])
    if "$objects" in value:
        return np.fromiter(decode(value["$objects"], array), object)
    for name in value.keys() & _FORMS.keys():
        return _FORMS[name].build(*decode(value[name], array))
    return {key: decode(item, array) for key, item in value.items()}
