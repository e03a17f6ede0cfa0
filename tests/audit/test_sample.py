import numpy as np
import pandas as pd
import pytest

from tests.planted import blobs
from truelabel import RobustClassifier


@pytest.fixture(scope="module")
def case():
    """Random flips, and a consistent mistake that the model learns."""
    X, truth, given = blobs(1500, rate=0.05)
    given = np.where((truth == 1) & (X[:, 1] > 0), 0, given)
    return X, truth, given, RobustClassifier().fit(X, given).audit_


def answered(audit, truth, n=100, seed=0):
    sample = audit.sample_to_check(n, random_state=seed)
    return sample.assign(label=truth[sample["row"]])


def test_a_sample_asks_for_labels_without_suggesting_any(case):
    *_, given, audit = case
    sample = audit.sample_to_check(100)
    assert list(sample) == [
        "row",
        "given",
        "label",
        "x0",
        "x1",
        "fingerprint",
        "draw",
        "probability",
        "frozen",
    ]
    assert sample["row"].nunique() == 100
    assert sample["label"].isna().all()
    assert (sample["given"] == given[sample["row"]]).all()
    assert (1 / sample["probability"]).sum() == pytest.approx(len(given))
    assert abs(np.corrcoef(np.arange(100), audit.rows["p_wrong"][sample["row"]])[0, 1]) < 0.3


def test_the_seed_decides_the_draw(case):
    audit = case[-1]
    pd.testing.assert_frame_equal(
        audit.sample_to_check(random_state=3), audit.sample_to_check(random_state=3)
    )
    assert set(audit.sample_to_check(random_state=3)["row"]) != set(audit.sample_to_check()["row"])


def test_intervals_cover_the_truth_and_beat_a_simple_random_sample(case):
    _, truth, given, audit = case
    rate = (truth != given).mean()
    accuracy = audit.with_checked(answered(audit, truth, len(truth))).accuracy
    checked = [audit.with_checked(answered(audit, truth, seed=seed)) for seed in range(150)]
    rates = np.array([found.noise_rate for found in checked])
    assert audit.noise_rate < rate / 2
    assert rates.mean() == pytest.approx(rate, abs=0.006)
    assert rates.std() < 0.75 * np.sqrt(rate * (1 - rate) / 100)
    for name, value in (("noise_rate_interval", rate), ("accuracy_interval", accuracy)):
        low, high = np.transpose([getattr(found, name) for found in checked])
        assert ((low <= value) & (value <= high)).mean() >= 0.92


def test_a_sample_without_errors_is_no_proof_of_none():
    X, truth, _ = blobs(2000)
    audit = RobustClassifier().fit(X, truth).audit_
    found = audit.with_checked(answered(audit, truth))
    assert found.noise_rate == 0
    assert found.noise_rate_interval == (0, pytest.approx(0.035, abs=0.004))
    one_error = answered(audit, truth)
    one_error.iloc[0, one_error.columns.get_loc("label")] = (one_error["given"].iloc[0] + 1) % 3
    assert audit.with_checked(one_error).noise_rate_interval[0] < 0.001


def test_checking_every_row_leaves_no_doubt(case):
    _, truth, given, audit = case
    rate = pytest.approx((truth != given).mean())
    for checked in (answered(audit, truth, 5000), pd.DataFrame({"row": range(1500), "label": truth})):
        found = audit.with_checked(checked)
        assert (found.noise_rate, *found.noise_rate_interval) == (rate,) * 3
        assert found.sample_to_check().empty


def test_a_second_draw_takes_other_rows_and_narrows_the_interval(case):
    _, truth, _, audit = case
    first = audit.with_checked(answered(audit, truth))
    second = first.with_checked(answered(first, truth))
    assert second.checked.sum() == 200
    assert np.ptp(second.noise_rate_interval) < 0.85 * np.ptp(first.noise_rate_interval)


def test_a_sample_measures_the_same_under_another_model(case):
    X, truth, given, audit = case
    sample = answered(audit, truth)
    first = audit.with_checked(sample)
    refitted = RobustClassifier(random_state=5).fit(X, given, checked=sample).audit_
    assert refitted.noise_rate_interval == first.noise_rate_interval
    assert refitted.accuracy_interval == first.accuracy_interval


def test_weights_count_in_the_measured_rate():
    X, truth, given = blobs(400)
    weight = np.where(truth != given, 4.0, 1.0)
    audit = RobustClassifier().fit(X, given, sample_weight=weight).audit_
    found = audit.with_checked(answered(audit, truth))
    assert found.noise_rate == pytest.approx(np.average(truth != given, weights=weight), abs=0.02)


@pytest.mark.parametrize(
    "spoil",
    [
        lambda sample: sample[:60],
        lambda sample: sample.assign(label=sample["label"].where(sample["label"] != sample["given"])),
        lambda sample: sample[sample["label"] == sample["given"]],
        lambda sample: sample[["row", "label"]],
        lambda sample: sample.assign(frozen=sample["frozen"].str[:-3] + "aaa"),
    ],
    ids=["stopped early", "only corrections", "only confirmations", "bare", "damaged"],
)
def test_a_spoiled_sample_gives_no_interval(case, spoil):
    _, truth, _, audit = case
    found = audit.with_checked(spoil(answered(audit, truth)))
    assert found.noise_rate_interval is None
    assert found.accuracy_interval is None
    assert "no fair sample" in found.notices[-1]


def test_the_top_suspects_give_no_interval_and_move_none(case):
    _, truth, _, audit = case
    queue = audit.queue_to_check(30)
    assert queue["row"].tolist() == audit.ranking[:30].tolist()
    queue["label"] = truth[queue["row"]]
    assert audit.with_checked(queue).noise_rate_interval is None
    assert not set(audit.with_checked(queue).queue_to_check()["row"]) & set(queue["row"])
    fair = audit.with_checked(answered(audit, truth))
    assert fair.with_checked(queue).noise_rate_interval == fair.noise_rate_interval


def test_a_few_skipped_rows_widen_the_interval_by_their_share(case):
    _, truth, _, audit = case
    sample = answered(audit, truth)
    whole, skipped = audit.with_checked(sample), audit.with_checked(sample[4:])
    share = (1 / sample["probability"][:4]).sum() / 1500
    widening = np.ptp(skipped.noise_rate_interval) - np.ptp(whole.noise_rate_interval)
    assert widening == pytest.approx(share, abs=0.012)


def test_a_sample_finished_in_a_later_round_is_fair(case):
    _, truth, _, audit = case
    sample = answered(audit, truth)
    found = audit.with_checked(sample[:50]).with_checked(sample[50:])
    assert found.noise_rate_interval == audit.with_checked(sample).noise_rate_interval


def test_a_sample_of_other_labels_or_of_less_data_measures_nothing(case):
    X, truth, given, audit = case
    sample = answered(audit, truth)
    corrected = RobustClassifier().fit(X, truth).audit_.with_checked(sample)
    more, _, labels = blobs(500, seed=1)
    grown = RobustClassifier().fit(np.vstack([X, more]), np.append(given, labels)).audit_.with_checked(sample)
    for found in (corrected, grown):
        assert found.checked.sum() == 100
        assert found.noise_rate_interval is None
        assert "no longer measures" in found.notices[-1]
