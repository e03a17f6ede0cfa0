"""Past a stated limit the command refuses at once, in a process that is short of memory and time."""

import io
import json
import os
import subprocess
import sys
import tracemalloc
import zipfile

import numpy as np
import openpyxl
import pandas as pd
import pytest
from PIL import Image
from scipy import sparse

from truelabel import RobustClassifier, audit_labels
from truelabel.workflow import fit, load_model

CAPPED = (
    "import resource as r; r.setrlimit(r.RLIMIT_AS, (3 << 30,) * 2); r.setrlimit(r.RLIMIT_CPU, (20, 20));"
    "from truelabel.cli import main; main()"
)
MAX_CELL_BYTES = 4_000_000
FIT = ["--label", "y", "--out", "run"]
PREDICT = ["predict", "model.truelabel", "new.csv", "--out", "out.csv"]


def classes(folder):
    labels = np.repeat(np.arange(25_001), 5)
    pd.DataFrame({"x": labels % 7, "y": labels}).to_csv(folder / "data.csv", index=False)
    return ["fit", "data.csv", *FIT, "--many-classes"], "the limit is 25,000 classes"


def columns(folder):
    (folder / "data.csv").write_text("".join(f"{y}{',1' * 2_000_000}\n" for y in "yab"))
    return ["fit", "data.csv", *FIT], "2,000,001 columns, and the limit is 250,000"


def cell(folder, size=MAX_CELL_BYTES + 1):
    (folder / "data.csv").write_text(f"x,y\n1,a\n{'z' * size},b\n")
    return ["fit", "data.csv", *FIT], "longer than the limit of 4 MB"


def cell_longer_than_a_block(folder):
    return cell(folder, 10 * MAX_CELL_BYTES)


def cell_in_parquet(folder):
    cells = pd.DataFrame({"x": ["1", "z" * 10 * MAX_CELL_BYTES], "y": ["a", "b"]})
    cells.to_parquet(folder / "data.parquet")
    return ["fit", "data.parquet", *FIT], "longer than the limit of 4 MB"


def add_padding(path, name, *, declared=None, method=zipfile.ZIP_DEFLATED):
    with zipfile.ZipFile(path, "a", method) as archive:
        archive.writestr(name, b" " * (60_000_000))
        archive.getinfo(name).file_size = declared or archive.getinfo(name).file_size


def unpacked_workbook(folder):
    openpyxl.Workbook().save(folder / "data.xlsx")
    add_padding(folder / "data.xlsx", "xl/sharedStrings.xml")
    return ["fit", "data.xlsx", *FIT], "data.xlsx unpacks to 60 MB"


def far_corner_of_a_sheet(folder):
    book = openpyxl.Workbook()
    book.active["A1"], book.active["XFD1048576"] = "y", "stray"
    book.save(folder / "data.xlsx")
    return ["fit", "data.xlsx", *FIT], "reaches to column XFD and row 1,048,576"


def unpacked_model(folder):
    add_padding(folder / "model.truelabel", "model.json")
    return PREDICT, "model.truelabel unpacks to 60 MB"


def model_file(folder, model, array=b""):
    with zipfile.ZipFile(folder / "model.truelabel", "w") as archive:
        archive.writestr(
            "model.json", json.dumps({"format": "truelabel model", "version": 1, "model": model})
        )
        archive.writestr("0.npy", array)
    return PREDICT, "or it is damaged"


def array_with_a_false_header(folder):
    header = {"descr": "<f8", "fortran_order": False, "shape": (10**6, 10**6)}
    np.lib.format.write_array_header_1_0(array := io.BytesIO(), header)
    return model_file(folder, {"array": "0.npy"}, array.getvalue())


def one_array_many_times(folder):
    np.save(array := io.BytesIO(), np.zeros(10**6))
    return model_file(folder, [{"array": "0.npy"}] * 1000, array.getvalue())


@pytest.mark.slow
@pytest.mark.skipif(sys.platform != "linux", reason="caps the address space")
@pytest.mark.parametrize(
    "make",
    [
        classes,
        columns,
        cell,
        cell_longer_than_a_block,
        cell_in_parquet,
        unpacked_workbook,
        far_corner_of_a_sheet,
        unpacked_model,
        array_with_a_false_header,
        one_array_many_times,
    ],
)
def test_the_command_refuses_under_a_cap(make, tmp_path):
    arguments, message = make(tmp_path)
    done = subprocess.run(
        [sys.executable, "-c", CAPPED, *arguments],
        cwd=tmp_path,
        env=os.environ | {"OMP_NUM_THREADS": "1", "OPENBLAS_NUM_THREADS": "1"},  # each thread takes addresses
        capture_output=True,
        text=True,
    )
    assert message in done.stderr.splitlines()[-1]
    assert done.returncode == 1
    assert "Traceback" not in done.stderr
    assert not (tmp_path / "run").exists()


def fit_workbook(path):
    fit(path, label="y", out=path.parent / "run")


@pytest.mark.parametrize("method", [zipfile.ZIP_DEFLATED, zipfile.ZIP_BZIP2])
@pytest.mark.parametrize(
    ("read", "name", "member"),
    [(load_model, "model", "model.json"), (fit_workbook, "data.xlsx", "xl/sharedStrings.xml")],
)
def test_a_member_that_understates_its_size_is_not_unpacked(read, name, member, method, tmp_path):
    openpyxl.Workbook().save(tmp_path / name)
    add_padding(tmp_path / name, member, declared=100, method=method)
    tracemalloc.start()
    try:
        with pytest.raises(ValueError, match=r"damaged|unusual way"):
            read(tmp_path / name)
        assert tracemalloc.get_traced_memory()[1] < 10**7
    finally:
        tracemalloc.stop()


@pytest.mark.slow
@pytest.mark.parametrize("side", [12_500, 30_000])
def test_too_large_an_image_is_unreadable_and_never_decoded(side, tiny_encoders, monkeypatch):
    Image.new("1", (1, 1)).save(file := io.BytesIO(), "BMP")
    header = file.getvalue()[:18] + side.to_bytes(4, "little") * 2 + file.getvalue()[26:]
    monkeypatch.setattr("PIL.ImageFile.ImageFile.load", lambda _: pytest.fail("It was decoded."))
    with pytest.raises(ValueError, match=r"2 images that cannot be read.*at most 150 megapixels"):
        RobustClassifier(encoder=tiny_encoders.image).fit([header] * 2, [0, 1])


def test_the_library_refuses_too_many_classes(shrink):
    shrink("classes")
    y = np.arange(21)
    with pytest.raises(ValueError, match="the limit is 20 classes"):
        RobustClassifier().fit(y[:, None], y)
    with pytest.raises(ValueError, match="the limit is 20 classes"):
        audit_labels([0, 1], np.eye(2, len(y)), classes=y)


@pytest.mark.parametrize("kind", [pd.DataFrame, sparse.csr_array])
def test_the_library_refuses_too_many_columns(kind, shrink):
    shrink("columns")  # this process has no cap on its memory
    with pytest.raises(ValueError, match="4 columns, and the limit is 3"):
        RobustClassifier().fit(kind(np.eye(4)), [0, 1, 0, 1])
