import json
import subprocess
import sys

import numpy as np
import pytest
from PIL import Image

from benchmarks.networks import cells, cifar, real_noise
from benchmarks.networks.grids import FULL_SIZE, HARDEST, in_order


def write(path, image):
    path.parent.mkdir(parents=True, exist_ok=True)
    Image.fromarray(image).save(path, quality=95)


def last_result(folder):
    return json.loads((folder / "results.jsonl").read_text().splitlines()[-1])["figures"]


def test_animal10n_is_read_and_trained_from_its_layout(pictures, tmp_path):
    for split, labels in {"training": pictures.y, "testing": pictures.true[:30]}.items():
        for row, label in enumerate(labels):
            write(tmp_path / split / f"{label}_img_{row}.jpg", pictures.X[row])
    options = f"--methods cwd --network mlp --size 4 --epochs 12 --workers 0 --out {tmp_path}"
    real_noise.main(["animal10n", str(tmp_path), *options.split()])
    assert last_result(tmp_path)["last"] > 90


def test_clothing1m_is_streamed_from_its_layout_without_the_clean_validation_set(pictures, tmp_path):
    names = [f"images/{row % 10}/{row:02d}/{row},1.jpg" for row in range(240)]
    for name, image in zip(names, pictures.X, strict=True):
        write(tmp_path / name, image)
    for kind, labels in {"noisy": pictures.y, "clean": pictures.true}.items():
        (tmp_path / f"{kind}_label_kv.txt").write_text("".join(map("{} {}\n".format, names, labels)))
    (tmp_path / "noisy_train_key_list.txt").write_text("\n".join(names[:200]))
    (tmp_path / "clean_test_key_list.txt").write_text("\n".join(names[200:]))
    (X, y), (_, truth) = real_noise.load_clothing1m(tmp_path, 224)
    assert (X[np.arange(2)].shape, list(y), list(truth)) == (
        (2, 224, 224, 3),
        list(pictures.y[:200]),
        list(pictures.true[200:]),
    )
    options = f"--methods sr --network wide-mlp --size 4 --epochs 8 --workers 0 --out {tmp_path}"
    real_noise.main(["clothing1m", str(tmp_path), *options.split()])
    assert last_result(tmp_path)["last"] > 60


def test_the_most_telling_cells_come_first():
    published = [cell for _, cell in in_order(FULL_SIZE) if cell.method != "auto"]
    assert [(cell.data, cell.noise, cell.method) for cell in published[:3]] == [
        ("cifar10", HARDEST, method) for method in ("robvolminnet", "volminnet", "ce")
    ]


def test_the_grid_stops_when_time_is_up_and_continues_later(pictures, tmp_path, monkeypatch, capsys):
    monkeypatch.setattr(
        cells, "load_split", lambda folder, name, split: (pictures.X[:60], pictures.true[:60])
    )
    command = f"cifar DATA --grids reduced --methods auto ce --epochs 1 --out {tmp_path}".split()
    for more, missing in [("--minutes 0", 4), ("", 2), ("", 2)]:
        monkeypatch.setattr(sys, "argv", command + more.split())
        cifar.main()
        assert capsys.readouterr().out.count("not run") == missing
    assert len((tmp_path / "results.jsonl").read_text().splitlines()) == 2


@pytest.mark.slow
def test_the_networks_and_their_benchmark_import_on_a_bare_gpu_host():
    absent = {"lightgbm", "sklearn", "truelabel.data.read"}
    code = f"import sys, benchmarks.networks.cifar; print({absent} & set(sys.modules))"
    assert subprocess.check_output([sys.executable, "-c", code], text=True).strip() == "set()"
