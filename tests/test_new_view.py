"""What a contributor meets on adding a view, as docs/how-it-works.md shows it."""

import logging

import numpy as np
import pytest

from tests.planted import blobs
from truelabel import RobustClassifier, workflow
from truelabel.views.view import FoldView


def with_view(operation="affine", **attributes):
    class Centroids(FoldView):
        name, kind = "centroids", "logit"

        def fit_fold(self, X, targets, node, fold):
            centroids = targets.matrix().T @ X / targets.matrix().sum(axis=0)[:, None]
            return node.then(operation, weights=centroids.T, bias=-0.5 * np.square(centroids).sum(axis=1))

    class Extended(RobustClassifier):
        def _stages(self, features, targets):
            return [[type("Changed", (Centroids,), attributes)()]]

    return Extended()


def test_a_new_view_is_weighed_and_saved(tmp_path, caplog):
    X, y, given = blobs(200)
    with caplog.at_level(logging.DEBUG, "truelabel"):
        workflow.save_model(with_view().fit(X, given), tmp_path / "model")
    assert caplog.records[-1].args["centroids"][0] > 1
    assert workflow.load_model(tmp_path / "model").score(X, y) > 0.98


@pytest.mark.parametrize("slip", [{"operation": "cos"}, {"block": "Dense"}, {"kind": "probabilities"}])
def test_a_slip_in_a_view_is_named(slip):
    with pytest.raises(ValueError, match=repr(*slip.values())):
        with_view(**slip).fit(*blobs(60)[:2])


def test_a_subclass_that_predicts_otherwise_is_not_saved_as_ours(tmp_path):
    class Inverted(RobustClassifier):
        def predict(self, X):
            return 2 - super().predict(X)

    with pytest.raises(TypeError, match="not a Inverted"):
        workflow.save_model(Inverted().fit(*blobs(60)[:2]), tmp_path / "model")
