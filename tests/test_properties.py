"""What holds for any table, through the command's functions and its files."""

from unicodedata import normalize

import numpy as np
import pandas as pd
from hypothesis import given as for_all
from hypothesis import settings
from hypothesis import strategies as st

from tests.planted import customers
from truelabel import audit_labels, workflow

AWKWARD = ["NA", "None", "01", "1.0", "=1+1", "-", "'x", "<b>", 'a,"b"', "row", "猫"]
NAMES = st.sampled_from(AWKWARD) | st.text(st.characters(categories=["Ll", "Nd"]), min_size=1, max_size=5)


def fit(frame, folder):
    frame.to_csv(folder / "data.csv", index=False)
    return workflow.fit(folder / "data.csv", label="y", out=folder / "run")


@settings(max_examples=8, deadline=None, derandomize=True)
@for_all(
    names=st.lists(NAMES, min_size=3, max_size=3, unique_by=lambda name: normalize("NFKC", name).casefold()),
    columns=st.permutations(range(6)),
    seed=st.integers(0, 999),
)
def test_renaming_classes_and_reordering_columns_changes_only_names(names, columns, seed, tmp_path_factory):
    frame, _, given = customers(150, seed=seed)
    first = fit(frame.assign(y=given), tmp_path_factory.mktemp("first")).audit
    second = fit(
        frame.assign(y=np.array(names)[given]).iloc[:, columns], tmp_path_factory.mktemp("second")
    ).audit
    np.testing.assert_allclose(second.rows["p_wrong"], first.rows["p_wrong"], atol=1e-9)
    np.testing.assert_allclose(second.noise_matrix.loc[names, names], first.noise_matrix, atol=1e-9)
    assert second.rows["suggested"].tolist() == [names[int(label)] for label in first.rows["suggested"]]


@settings(max_examples=12, deadline=None, derandomize=True)
@for_all(
    n_rows=st.integers(12, 400),
    rate=st.sampled_from([0, 0.2, 0.7]),
    columns=st.sets(st.sampled_from(["plan", "joined", "active", "visits"])),
    seed=st.integers(0, 999),
)
def test_saving_and_loading_changes_no_prediction(n_rows, rate, columns, seed, tmp_path_factory):
    frame, _, given = customers(n_rows, rate, seed)
    run = fit(frame[["spend", *sorted(columns)]].assign(y=given), tmp_path_factory.mktemp("saved"))
    new = customers(50, seed=seed + 1)[0]
    loaded = workflow.load_model(run.folder / "model.truelabel")
    np.testing.assert_array_equal(loaded.predict_proba(new), run.model.predict_proba(new))
    np.testing.assert_allclose(pd.read_csv(run.folder / "noise_matrix.csv", index_col=0).sum(axis=1), 1)


@settings(max_examples=40, deadline=None, derandomize=True)
@for_all(
    n_rows=st.integers(2, 40),
    n_classes=st.sampled_from([2, 3, 20, 200]),
    spread=st.sampled_from([0.002, 1, 1e6]),
    seed=st.integers(0, 999),
)
def test_the_matrix_is_finite_with_rows_that_sum_to_one(n_rows, n_classes, spread, seed):
    rng = np.random.default_rng(seed)
    probabilities = rng.dirichlet(np.full(n_classes, spread), n_rows)
    audit = audit_labels(rng.integers(n_classes, size=n_rows), probabilities, classes=range(n_classes))
    assert (audit.noise_matrix.to_numpy() >= 0).all()
    np.testing.assert_allclose(audit.noise_matrix.sum(axis=1, skipna=False), 1, atol=1e-6)
    assert audit.rows["p_wrong"].between(0, 1).all()
