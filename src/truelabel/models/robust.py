"""The default estimator."""

from typing import Any

import numpy as np
import pandas as pd
from sklearn.utils import _safe_indexing, check_random_state, get_tags, indexable

from truelabel.features.columns import Columns, Values
from truelabel.features.folds import assign_folds
from truelabel.features.inputs import as_any_table, as_table, check_length, row_index
from truelabel.features.labels import check_weights, encode_labels
from truelabel.features.media import Media
from truelabel.features.unreadable import UnreadableImagesError, skip_unreadable, skipped_notice
from truelabel.models.base import HeadClassifier
from truelabel.models.ensemble import Ensemble
from truelabel.models.own_view import FOLDS, OwnView
from truelabel.models.ridge import Examples
from truelabel.noise.head import fit_head
from truelabel.noise.matrix import check_noise_matrix
from truelabel.threads import all_cores, each, parts

MAX_TRAINING_ROWS = 150_000  # the default views learn from a sample of this size, then score every row
PREDICTED_CELLS = 1 << 16  # rows x columns in each part of a prediction


class RobustClassifier(HeadClassifier):
    """A classifier for labels that are partly wrong, which also finds the wrong ones.

    Quick models score each training row without seeing its label. From those scores a small model learns the
    true classes together with the noise matrix. One set of defaults serves every noise rate, none included.

    Parameters
    ----------
    estimator : scikit-learn classifier or pipeline, optional
        Used in place of the built-in linear, kernel and tree models. Five clones of it are fitted, on X as
        it was given.
    noise_matrix : array-like or DataFrame of shape (n_classes, n_classes), optional
        The noise, if known: entry ``[i, j]`` is P(given label j | true class i). An array follows the order
        of the sorted labels.
    text, image : column name or list of names, optional
        The columns that hold running text, and those that hold the paths of images. By default both are
        recognised. An empty list says that there are none.
    encoder : str, path, list of them or None, default="auto"
        The pretrained encoder of the texts or images: a name on Hugging Face, or a folder. "auto" takes
        DINOv2-small for images and, if the extra ``encoders`` is installed, all-MiniLM-L6-v2 for texts. With
        None, texts are read by their n-grams alone.
    random_state : int, RandomState or None, default=0
        Decides which rows are held out together.

    Attributes
    ----------
    classes_ : ndarray of shape (n_classes,)
    noise_matrix_ : ndarray of shape (n_classes, n_classes)
        Entry ``[i, j]`` is P(given label j | true class i), in the order of `classes_`.
    audit_ : Audit
        The training labels, judged.
    skipped_ : ndarray
        The positions of the rows whose image could not be read. The audit counts them as unlabelled.
    n_features_in_ : int
    feature_names_in_ : ndarray of shape (n_features_in_,)
        Only where X had column names.

    Examples
    --------
    >>> from sklearn.datasets import make_blobs
    >>> X, y = make_blobs(n_samples=200, centers=[[-5, 0], [5, 0]], random_state=0)
    >>> y[17] = 1 - y[17]
    >>> model = RobustClassifier().fit(X, y)
    >>> model.audit_.rows.query("verdict == 'wrong'").index.tolist()
    [17]
    """

    def __init__(
        self,
        estimator: Any = None,
        *,
        noise_matrix: Any = None,
        text: Any = None,
        image: Any = None,
        encoder: Any = "auto",
        random_state: Any = 0,
    ) -> None:
        self.estimator = estimator
        self.noise_matrix = noise_matrix
        self.text = text
        self.image = image
        self.encoder = encoder
        self.random_state = random_state

    def fit(self, X: Any, y: Any, sample_weight: Any = None, groups: Any = None) -> "RobustClassifier":
        """Learn the true classes and the noise, and judge every label.

        Parameters
        ----------
        X : DataFrame, array or sparse matrix of shape (n_rows, n_features)
            Numbers, categories, dates, texts, paths of images and missing values, as they are. A list or
            Series of texts or of paths will also do.
        y : array-like of shape (n_rows,)
            Labels of any one type. Rows where it is missing are predicted in the audit.
        sample_weight : array-like of shape (n_rows,), optional
            How much each row counts beside the others, in the model, the noise matrix and the noise rate.
        groups : array-like of shape (n_rows,), optional
            Rows of one group, such as one customer's, never vouch for each other's labels.
        """
        for name in [name for name in vars(self) if name.endswith("_")]:
            delattr(self, name)
        table = as_table(X) if self.estimator is None else as_any_table(X)
        classes, codes = encode_labels(y)
        check_length("X", table.shape[0], len(codes))
        weight = check_weights(sample_weight, codes)
        seed = int(check_random_state(self.random_state).randint(2**31))

        media = Media(self.text, self.image, self.encoder) if self.estimator is None else None
        columns, notices = Columns.choose(table, codes, strict=self.estimator is None, media=media)
        values = columns.read(table)
        if values.unreadable:
            classes, codes = skip_unreadable(values.unreadable, classes, codes)
            weight, notices = (
                check_weights(sample_weight, codes),
                [*notices, skipped_notice(values.unreadable)],
            )
        known = None if self.noise_matrix is None else check_noise_matrix(self.noise_matrix, classes=classes)
        limit = MAX_TRAINING_ROWS if self.estimator is None else len(codes)
        folds = assign_folds(values, codes, weight, groups=groups, seed=seed, limit=limit)
        # Inside, classes are numbered as they first occur, so that their names change nothing.
        first_seen = pd.unique(np.concatenate([codes[folds.rows], np.arange(len(classes))]))
        order = np.argsort(first_seen)
        examples = Examples(order[codes[folds.rows]], folds.weight, folds.tickets[folds.rows], len(classes))
        transition = None if known is None else known[np.ix_(first_seen, first_seen)]

        views: Ensemble | OwnView
        if self.estimator is None:
            with all_cores():
                views, trained = Ensemble.fit(values.take(folds.rows), examples, transition)
            source: Any = values
        else:
            source, notices = indexable(X)[0], []
            training = [np.setdiff1d(folds.rows, folds.rows[held]) for held in examples.held_out(FOLDS)]
            own_weight = None if sample_weight is None else weight
            views = OwnView.fit(
                self.estimator, source, order[codes], classes[first_seen], own_weight, training, seed
            )
            trained = views.scores(_take(source, folds.rows), examples.tickets)
        place = np.full(len(codes), -1)
        place[folds.rows] = np.arange(len(folds.rows))

        def out_of_sample(part: slice) -> list[np.ndarray]:
            scores = [view[place[part]] for view in trained]
            rest, labelled = place[part] < 0, codes[part] >= 0
            for rows, tickets in ((rest & labelled, folds.tickets[part][rest & labelled]), (~labelled, None)):
                if rows.any():
                    found = views.scores(_take(source, part.start + np.flatnonzero(rows)), tickets)
                    for view, new in zip(scores, found, strict=True):
                        view[rows] = new
            return scores

        with all_cores():
            head = fit_head(trained, examples.y, examples.weight, kinds=views.kinds, transition=transition)
            about = {"weight": weight, "known": known, "index": row_index(X, y), "notices": notices}
            self._conclude(
                classes,
                codes,
                head,
                out_of_sample,
                class_order=order,
                data=columns.for_display(table),
                **about,
            )
        self.columns_, self.n_features_in_ = columns, columns.n_columns
        self.skipped_ = np.array(sorted(values.unreadable), dtype=np.intp)
        self.views_ = views.for_prediction() if isinstance(views, Ensemble) else views
        if columns.names:
            self.feature_names_in_ = np.array(columns.names, dtype=object)
        return self

    def _scores(self, X: Any) -> list[np.ndarray]:
        if isinstance(self.views_, OwnView):
            return self.views_.scores(X)
        values = self.columns_.read(as_table(X), type(self).__name__)
        if values.unreadable:
            raise UnreadableImagesError(values.unreadable)
        pieces = parts(len(values), min(len(self.columns_.positions), 32), PREDICTED_CELLS)
        if len(pieces) == 1:
            return self.views_.scores(values)
        with all_cores():
            scored = each(lambda part: self.views_.scores(values.take(part)), pieces)
        return [np.concatenate(view) for view in zip(*scored, strict=True)]

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        if self.estimator is None:
            tags.input_tags.sparse = tags.input_tags.allow_nan = True
        else:
            tags.input_tags = get_tags(self.estimator).input_tags
        return tags


def _take(source: Any, rows: np.ndarray) -> Any:
    return source.take(rows) if isinstance(source, Values) else _safe_indexing(source, rows)
