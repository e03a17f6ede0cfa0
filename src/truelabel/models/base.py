"""What the estimators that call the pipeline share: their fitted attributes, prediction and pickling."""

from collections.abc import Callable
from dataclasses import asdict
from operator import methodcaller
from typing import Any, Self

import numpy as np
from sklearn.utils.validation import check_is_fitted

from truelabel.audit.result import Audit
from truelabel.data.parts import Parted, same
from truelabel.features.encoders.source import Encoder
from truelabel.features.inputs import as_table
from truelabel.features.rows import Rows
from truelabel.features.schema import Schema
from truelabel.features.unreadable import UnreadableImagesError
from truelabel.graph.node import Node
from truelabel.models.classifier import Classifier
from truelabel.pickling import unnumbered
from truelabel.pipeline import Fitted
from truelabel.threads import all_cores

FEW_ROWS = 2048  # that are predicted in one piece


class PipelineClassifier(Classifier):
    """A classifier of the true class that predicts through a graph. A subclass ends its `fit` with `_keep`."""

    def _keep(self, fitted: Fitted, rows: Rows) -> Self:
        """Set the fitted attributes."""
        self.audit_: Audit = fitted.audit
        self.classes_, self.noise_matrix_ = (
            fitted.audit.classes,
            fitted.audit.noise_matrix.to_numpy(copy=True),
        )
        self.graph_, self.n_features_in_ = fitted.graph, rows.schema.n_columns
        self.columns_: Any = rows.schema  # None for a network of images
        self.row_hashes_ = np.sort(rows.hashes.keys[fitted.training])
        self.skipped_ = np.array(sorted(rows.hashes.unreadable), dtype=np.intp)
        if rows.schema.names:
            self.feature_names_in_ = np.array(rows.schema.names, dtype=object)
        return self

    def predict_proba(self, X: Any) -> np.ndarray:
        """Return the probability of each true class.

        Returns
        -------
        ndarray of shape (n_rows, n_classes)
            In the order of `classes_`.
        """
        check_is_fitted(self, "graph_")
        return self._predict(X, same)

    def predict(self, X: Any) -> np.ndarray:
        """Return the likeliest true class of each row."""
        check_is_fitted(self, "graph_")
        return self.classes_[self._predict(X, methodcaller("argmax", axis=1))]

    def _predict(self, X: Any, finish: Callable[[np.ndarray], np.ndarray]) -> np.ndarray:
        """Return what `finish` makes of the probabilities, which it gets a part of the rows at a time."""
        if not self.graph_.reads_values:
            return finish(self.graph_(X))
        values = self.columns_.read_whole(as_table(X), type(self).__name__)
        if values.unreadable:
            raise UnreadableImagesError(values.unreadable)
        if len(values) <= FEW_ROWS:
            return finish(self.graph_(values))
        with all_cores():
            return (
                Parted.of(values, len(values))
                .then(self.graph_)
                .then(finish)
                .array(max(len(self.classes_), 64))
            )

    def __getstate__(self) -> dict[str, Any]:
        # The graph and the schema as plain data, as in the model file, so that a pickle names no inner class.
        state = dict(super().__getstate__())
        if "graph_" in state:
            state |= {"graph_": self.graph_.to_data(), "columns_": self.columns_ and asdict(self.columns_)}
        return state

    def __setstate__(self, state: dict[str, Any]) -> None:
        state = {"origin": "unknown"} | unnumbered(state)
        if "graph_" in state:
            schema = state["columns_"]
            schema = schema and Schema(
                **schema | {"encoders": [Encoder(**own) for own in schema["encoders"]]}
            )
            state = state | {"graph_": Node.from_data(state["graph_"]), "columns_": schema}
        super().__setstate__(state)
