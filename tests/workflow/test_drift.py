"""Columns that change their form between `fit` and `predict`."""

import numpy as np
import pandas as pd
import pytest

from truelabel import workflow
from truelabel.data.read import pieces

N = 300


@pytest.fixture(scope="module")
def orders():
    rng = np.random.default_rng(0)
    vip, share, weight = rng.random(N) < 0.5, rng.integers(100, size=N), rng.normal(0, 200, N).round(1)
    zips = rng.choice(["01067", "02625", "80331", "SW1"], N)
    score = vip + (zips == "01067") + share / 50 + weight / 200
    return pd.DataFrame(
        {
            "vip": np.where(vip, "TRUE", "FALSE"),
            "paid": rng.integers(2, size=N),
            "zip": zips,
            "share": [f"{value}%" for value in share],
            "weight": [f"{value} kg" for value in weight],
            "price": rng.normal(50, 10, N).round(2),
            "day": pd.Timestamp("2023-01-01") + pd.to_timedelta(rng.integers(60, size=N), "D"),
            "note": rng.choice(["", "late"], N),
            "buyer": [f"b{number}" for number in rng.integers(1000, size=N)],
            "label": np.where(score > np.median(score), "a", "b"),
        }
    )


@pytest.fixture(scope="module")
def fitted(orders, tmp_path_factory):
    path = tmp_path_factory.mktemp("drift") / "orders.csv"
    orders.to_csv(path, index=False)
    return workflow.fit(path, label="label", out=path.parent / "run").folder


@pytest.fixture(params=["whole", "streamed"])
def predict(request, fitted, tmp_path, monkeypatch):
    if request.param == "streamed":
        monkeypatch.setattr(pieces, "MAX_WHOLE_BYTES", 0)

    def predict(frame, folder=fitted):
        frame.to_csv(tmp_path / "new.csv", index=False)
        found = workflow.predict(folder, tmp_path / "new.csv", out=tmp_path / "out.csv")
        return pd.read_csv(found.path), found.notices

    return predict


def test_other_spellings_give_the_same_predictions_and_no_notice(predict, orders):
    expected, notices = predict(orders)
    assert notices == []
    assert (expected["predicted"] == orders["label"]).mean() > 0.9
    found, notices = predict(
        orders.assign(
            vip=(orders["vip"] == "TRUE").astype(int),
            paid=orders["paid"].map({0: "No", 1: "Yes"}),
            zip=orders["zip"].str.lstrip("0"),
            weight=orders["weight"].str.removesuffix(" kg"),
        )
    )
    assert notices == []
    pd.testing.assert_frame_equal(found, expected)


def test_later_dates_usual_blanks_and_new_rare_categories_need_no_notice(predict, orders):
    buyers = orders["buyer"].where(orders.index % 5 == 0, "new " + orders["buyer"])
    assert predict(orders.assign(day=orders["day"] + pd.Timedelta(days=3000), note="", buyer=buyers))[1] == []


@pytest.mark.parametrize(
    ("change", "notice"),
    [
        ({"price": None, "day": None, "zip": None}, "though filled in training: 'day', 'price', 'zip'"),
        ({"zip": "Dresden"}, "'zip', 100% of the values are new to the model and tell it nothing: 'Dresden'"),
        ({"price": lambda rows: rows["price"] + 5000}, "'price', most numbers lie far outside"),
        ({"price": lambda rows: rows["price"] * 1000}, "'price', the numbers are about 1,000 times"),
        (
            {"price": lambda rows: rows["price"].astype(str) + "%"},
            "'price', the numbers are about a hundredth",
        ),
    ],
)
def test_a_changed_column_is_named(predict, orders, change, notice):
    (found,) = predict(orders.assign(**change))[1]
    assert notice in found


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ({"share": lambda rows: rows["share"].str.rstrip("%")}, r"'share' .* Write \d+ as \d+% or as 0\.\d+"),
        (
            dict.fromkeys(["vip", "paid", "zip", "share", "price"]),
            "'paid', 'price', .* 5 of the model's 9 columns",
        ),
    ],
)
def test_meaningless_rows_are_refused_unless_they_are_few(predict, orders, change, message, tmp_path):
    with pytest.raises(ValueError, match=message):
        predict(orders.assign(**change))
    assert not (tmp_path / "out.csv").exists()
    found, (notice,) = predict(orders.assign(**change)[:5])
    assert len(found) == 5
    assert "'share'" in notice


def test_a_second_unit_is_named(predict, orders):
    with pytest.raises(ValueError, match=r"'weight' must hold numbers.*'3 lb'"):
        predict(orders.assign(weight=orders["weight"].mask(orders.index == 7, "3 lb")))


@pytest.mark.slow
def test_a_network_names_a_changed_column_too(predict, orders, tmp_path):
    pytest.importorskip("torch")
    orders.to_csv(tmp_path / "orders.csv", index=False)
    run = workflow.train(tmp_path / "orders.csv", label="label", out=tmp_path / "run", recipe={"epochs": 1})
    (notice,) = predict(orders.assign(zip="Dresden"), run.folder)[1]
    assert "'zip'" in notice


def test_a_model_learns_from_a_column_with_a_unit(predict, orders, tmp_path):
    heavy = np.where(orders["weight"].str.startswith("-"), "light", "heavy")
    orders[["weight", "price"]].assign(label=heavy).to_csv(tmp_path / "orders.csv", index=False)
    run = workflow.fit(tmp_path / "orders.csv", label="label", out=tmp_path / "run")
    assert (predict(orders, run.folder)[0]["predicted"] == heavy).mean() > 0.95
