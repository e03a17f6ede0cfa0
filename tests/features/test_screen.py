"""Columns that are left out, or named, because they identify rows or give the label away."""

import numpy as np
import pandas as pd
import pytest
from scipy import sparse
from sklearn.datasets import load_digits, load_iris
from sklearn.linear_model import LogisticRegression

from truelabel import RobustClassifier

RANDOM = np.random.default_rng(0)
Y = RANDOM.integers(4, size=600)
RISING = np.cumsum(RANDOM.integers(1, 50, 600))
CHURNED = (Y == 0).astype(int)
NOISE = RANDOM.normal(size=(600, 3))
WORDS = [" ".join(words) for words in RANDOM.choice([f"w{i}" for i in range(200)], (600, 8))]
NAMES = np.array(["very good", "good", "Sci/Tech", "card_lost"])


def notices(X, y, **options):
    """Return what a fit says of columns."""
    model = RobustClassifier(encoder=None, **options).fit(X, y)
    return [notice for notice in model.audit_.notices if notice.startswith("The column")]


def found(y, text=None, **columns):
    """Return which columns a fit leaves out or names, with one beside them that it can always use."""
    X = pd.DataFrame(columns).assign(plain=np.random.default_rng(2).normal(size=len(y)))
    said = notices(X, y, text=text or [])
    return {notice.split("'")[1]: "out" if "is left out" in notice else "named" for notice in said}


@pytest.mark.parametrize(
    "order",
    [RISING, -RISING, np.where(np.arange(600) == 7, np.nan, RISING), pd.to_datetime(RISING, unit="s")],
    ids=["rising", "falling", "with a gap", "times"],
)
def test_the_order_of_a_file_sorted_by_label_is_left_out(order):
    assert found(np.sort(Y), entry=order) == {"entry": "out"}
    assert found(Y, entry=order) == {}


def test_a_measurement_whose_ranges_are_the_classes_is_kept_and_named():
    assert found(np.sort(Y), mass=RISING / 7) == {"mass": "named"}


def test_row_numbers_are_left_out_though_shuffled_and_with_repeated_rows():
    assert found(Y, n=np.random.default_rng(1).permutation(np.r_[:590, :10])) == {"n": "out"}


def test_a_sample_tells_row_numbers_from_amounts_of_the_same_span(shrink):
    shrink("training rows")
    random = np.random.default_rng(1)
    y = random.integers(3, size=1_000_000)
    assert found(y, n=random.permutation(len(y)), price=random.integers(len(y), size=len(y))) == {"n": "out"}


def test_a_one_hot_label_is_left_out():
    columns = {f"is_{label}": label == Y for label in range(1, 4)}
    assert found(Y, rare=np.arange(600) < 12, **columns) == dict.fromkeys(columns, "out")


def test_a_wider_category_of_the_label_is_kept_and_named():
    assert found(Y, family=Y // 2) == {"family": "named"}


def test_a_copy_of_the_label_is_left_out_where_half_of_it_is_blank():
    assert found(Y, copy=np.where(np.arange(600) % 2, Y, np.nan)) == {"copy": "out"}


def test_a_copy_of_the_label_is_left_out_with_three_rows_a_class():
    y = np.arange(600) % 200
    assert found(y, copy=7 * y) == {"copy": "out"}


def test_a_copy_of_the_label_is_left_out_where_it_is_read_as_text():
    assert found(Y, text="about", about=[f"a request of kind {label}" for label in Y]) == {"about": "out"}


@pytest.mark.parametrize(
    ("values", "blank"),
    [
        (RANDOM.choice(["price", "moved"], 600), ""),
        (np.full(600, "left"), None),
        (WORDS, "N/A"),
        (NOISE[:, 0], np.nan),
        (pd.to_datetime(RANDOM.integers(900, size=600), unit="D"), pd.NaT),
    ],
    ids=["reason", "mark", "comment", "amount", "date"],
)
def test_a_column_that_is_filled_for_one_class_of_two_is_left_out(values, blank):
    assert found(CHURNED, why=pd.Series(values).where(CHURNED == 1, blank)) == {"why": "out"}
    assert found(CHURNED, why=pd.Series(values).where(NOISE[:, 1] > 0.6, blank)).get("why") != "out"


def test_a_column_that_is_blank_for_some_classes_of_many_is_named():
    assert found(Y, refund=np.where(Y < 2, NOISE[:, 0], np.nan)) == {"refund": "named"}


def test_a_column_that_is_filled_for_most_of_one_class_alone_is_named():
    refund = np.where((CHURNED == 1) & (NOISE[:, 1] < 0.7), NOISE[:, 0], np.nan)
    assert found(CHURNED, refund=refund) == {"refund": "named"}


def test_a_placeholder_for_one_class_is_named():
    assert found(CHURNED, refund=CHURNED * NOISE[:, 0]) == {"refund": "named"}


def test_blanks_that_meet_a_very_rare_class_by_chance_are_not_named():
    rare = np.arange(600) < 2
    assert found(rare.astype(int), x=np.where(rare, np.nan, NOISE[:, 0])) == {}


@pytest.mark.parametrize(
    "order",
    [
        np.arange(600) // 25,
        pd.to_datetime(3600 * np.arange(600) + RANDOM.integers(20_000, size=600), unit="s"),
    ],
    ids=["pages", "nearly rising times"],
)
def test_a_rough_order_of_a_sorted_file_is_left_out_unless_the_rows_are_shuffled(order):
    assert found(np.sort(Y), entry=order) == {"entry": "out"}
    rows = np.random.default_rng(1).permutation(600)
    assert found(np.sort(Y)[rows], entry=order[rows]).get("entry") != "out"


def test_a_serial_number_with_a_range_for_each_class_is_left_out_in_any_order():
    rows = np.random.default_rng(1).permutation(600)
    assert found(np.sort(Y)[rows], line=RISING[rows]) == {"line": "out"}


@pytest.mark.parametrize("block", [40, 90_000])
def test_whole_numbers_in_a_block_for_each_class_are_named(block):
    account = 100_000 * Y + np.random.default_rng(1).integers(block, size=600)
    assert found(Y, account=account) == {"account": "named"}


@pytest.mark.parametrize(
    "read",
    [np.asarray, lambda x: x // 1000, lambda x: pd.to_datetime(x // 10, unit="D")],
    ids=["income", "age", "birth"],
)
def test_a_measurement_that_the_file_is_sorted_by_and_the_classes_are_bands_of_is_kept(read):
    amounts = np.sort(np.random.default_rng(1).integers(10_000, 99_000, 600))
    assert found(np.digitize(amounts, [40_000, 70_000]), x=read(amounts)) == {"x": "named"}


def test_an_earlier_version_of_the_label_is_named_and_a_good_predictor_is_not():
    def copy(changed):
        return NAMES[np.where(np.random.default_rng(1).random(600) < changed, (Y + 1) % 4, Y)]

    assert found(Y, label_old=copy(0.07), predictor=copy(0.2)) == {"label_old": "named"}


@pytest.mark.parametrize(
    "form", ["[{name}] {text}", "{text} " * 30 + "(routed to {name})"], ids=["first", "last"]
)
@pytest.mark.parametrize("column", ["text", 0])
def test_a_text_that_holds_its_own_label_is_named(form, column):
    def said(names):
        texts = [form.format(name=name, text=text) for name, text in zip(names, WORDS, strict=True)]
        return notices(pd.DataFrame({column: texts}), Y)

    tags = np.array(["Sports", "World news", "Sci/Tech", "card_lost"])
    assert "tell each row's label" in said(tags[Y])[0]
    assert said(tags[np.where(NOISE[:, 0] > 1, (Y + 1) % 4, Y)]) == []


@pytest.mark.parametrize("hold", [np.asarray, pd.DataFrame, sparse.csr_array])
def test_a_copy_of_the_label_among_numbered_columns_is_left_out(hold):
    model = RobustClassifier().fit(hold(np.insert(NOISE, 1, 3 - Y, axis=1)), Y)
    assert list(model.columns_.kinds) == ["0", "2", "3"]
    assert "column 1 is left out" in model.audit_.notices[0]


def test_wrong_labels_are_found_in_an_array_that_holds_a_copy_of_them():
    true = (NOISE[:, 0] > 0).astype(int)
    given = true ^ (np.arange(600) % 10 == 0)
    X = np.column_stack([given, NOISE + 3 * true[:, None]])
    model = RobustClassifier().fit(X, given)
    assert (model.audit_.rows["verdict"] == "wrong")[given != true].mean() > 0.9
    assert (model.predict(X) == true).mean() > 0.95


def test_an_array_of_nothing_but_the_label_is_kept_and_named():
    (notice,) = notices(Y[:, None].astype(float), Y)
    assert "column 0 all but settles the label" in notice


@pytest.mark.parametrize("load", [load_iris, load_digits])
def test_honest_data_gets_no_notice(load):
    X, y = load(return_X_y=True)
    assert notices(X, y) == notices(pd.DataFrame(X).add_prefix("x"), y) == []


def test_the_names_of_the_classes_and_the_order_of_the_columns_change_nothing():
    y = np.sort(Y)
    columns = {
        "page": np.arange(600) // 25,
        "refund": np.where(y == 1, NOISE[:, 0], np.nan),
        "x": NOISE[:, 1],
    }
    renamed = found(np.array([2, 0, 3, 1])[y], **dict(reversed(columns.items())))
    assert found(y, **columns) == renamed == {"page": "out", "refund": "named"}


def test_a_copy_of_the_label_that_the_users_estimator_gets_is_named():
    frame = pd.DataFrame({"x": NOISE[:, 0], "copy": Y, "row": np.arange(600)})
    said = RobustClassifier(LogisticRegression()).fit(frame / 100, Y).audit_.notices
    assert [notice[:22] for notice in said if "column" in notice] == ["Drop the column 'copy'"]
