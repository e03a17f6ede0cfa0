import sys

import numpy as np
import pandas as pd
import pytest
from PIL import Image
from scipy import stats

from benchmarks import data
from benchmarks.common import Store
from benchmarks.papers import centroid
from benchmarks.papers.reporting import compare


@pytest.fixture
def folder(tmp_path):
    rng = np.random.default_rng(0)
    present = rng.random(200) < 0.5
    table = pd.DataFrame(rng.normal(size=(200, 3)) + 4 * present[:, None])
    (tmp_path / "uci").mkdir()
    table.assign(label=np.where(present, "present", "absent")).to_csv(tmp_path / "uci/heart.csv", index=False)
    return tmp_path


def test_sheets_are_cut_row_by_row_and_labels_follow_the_class_list(tmp_path):
    home = tmp_path / "images/mnist"
    home.mkdir(parents=True)
    numbers = (np.arange(10_000) % 251).astype(np.uint8)
    Image.fromarray(numbers.reshape(100, 100).repeat(2, 0).repeat(2, 1)).save(home / "test-0.png")
    (home / "classes.txt").write_text("b\na\n")
    labels = {"split": ["train", "test", "test"], "index": [0, 1, 0], "gold": ["a", "b", "a"]}
    pd.DataFrame(labels).to_parquet(home / "labels.parquet")
    assert (data.load_images(tmp_path, "mnist", "test") == numbers[:, None, None, None]).all()
    assert data.load_labels(tmp_path, "mnist", "test").tolist() == [1, 0]


def test_the_t_test_is_paired_and_ignores_rounding():
    runs = pd.Series([60.0, 70, 80, 90, 50])
    assert compare(runs + np.array([1, 1.2, 0.9, 1.1, 1]), runs) == "w"
    assert compare(runs - 1, runs) == "l"
    assert compare(runs + np.array([1, -1, 2, -2, 1]), runs) == ""
    assert compare(runs + 1e-13, runs) == ""


def test_excess_risk_matches_a_simulation():
    rng = np.random.default_rng(0)
    signs = rng.choice([-1, 1], 200_000)
    X = rng.normal(size=(len(signs), 5)) + np.outer(signs, centroid.CENTRE)
    w, best = np.array([0.5, 0, 0.2, 0.1, -0.1]), centroid.CENTRE / 2.25
    risk, error = centroid.excess(w, 0.3)
    assert risk == pytest.approx(np.mean((X @ w + 0.3 - signs) ** 2 - (X @ best - signs) ** 2), abs=0.01)
    assert error == pytest.approx(np.mean((X @ w + 0.3) * signs < 0) - stats.norm.cdf(-(1.25**0.5)), abs=0.01)


def test_the_two_class_table_resumes_and_shows_the_published_figures(folder, monkeypatch):
    pytest.importorskip("torch")
    from benchmarks.papers import binary

    monkeypatch.setattr(binary, "RATES", [(0.2, 0.2)])
    command = ["binary", str(folder), "--out", str(folder), "--data", "heart", "--methods", "CWD"]
    for more in ([], ["ULE"]):
        monkeypatch.setattr(sys, "argv", command + more)
        binary.main()
    assert len((folder / "binary.jsonl").read_text().splitlines()) == 2 * binary.FOLDS
    assert Store(folder / "binary.jsonl").frame().groupby("method")["accuracy"].mean().min() > 90
    assert "(81.1)" in (folder / "binary.md").read_text(encoding="utf-8")


def test_the_outlier_study_measures_the_bias_of_the_reverse_term():
    pytest.importorskip("torch")
    from benchmarks.papers import outliers

    problem = outliers.make_mixture(0)
    cell = {"data": "mixture", "rate": 0.5, "outlier rate": 0.9, "share": 0.1, "seed": 0}
    keys = [cell | {"method": method} for method in ("RobVolMinNet", "VolMinNet")]
    results = pd.DataFrame([key | outliers.measure(problem, key) for key in keys])
    assert results["accuracy"].min() > 85
    assert results["T error"].is_monotonic_decreasing
    assert f"{results['T error'][0]:.3f}" in "".join(outliers.report(results))
