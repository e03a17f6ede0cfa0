"""The default estimator."""

from dataclasses import replace
from typing import Any

import numpy as np
import pandas as pd
from sklearn.utils import check_random_state, get_tags, indexable

from truelabel.audit.review.answers import Answers, read_answers
from truelabel.audit.review.findings import Findings
from truelabel.audit.review.identity import Identity
from truelabel.features.columns import Columns
from truelabel.features.folds import assign_folds
from truelabel.features.inputs import as_any_table, as_table, check_length, row_index
from truelabel.features.labels import check_weights, encode_labels, split_weights
from truelabel.features.media import Media
from truelabel.features.table import Features
from truelabel.features.unreadable import UnreadableImagesError, skip_unreadable, skipped_notice
from truelabel.models.base import HeadClassifier, trusted_classes
from truelabel.models.correction import Correction, fit_correction
from truelabel.models.ensemble import Ensemble
from truelabel.models.out_of_sample import OutOfSample
from truelabel.models.own_view import OwnView
from truelabel.models.refit import forget_fit
from truelabel.models.ridge import Examples
from truelabel.noise.matrix import check_noise_matrix
from truelabel.parted import Parted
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
    trusted : label or list of labels, optional
        Labels that are always right, such as the positives of positive-unlabelled data. Most rows of their
        classes may then carry another label.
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
        trusted: Any = None,
        text: Any = None,
        image: Any = None,
        encoder: Any = "auto",
        random_state: Any = 0,
    ) -> None:
        self.estimator = estimator
        self.noise_matrix = noise_matrix
        self.trusted = trusted
        self.text = text
        self.image = image
        self.encoder = encoder
        self.random_state = random_state

    def fit(
        self, X: Any, y: Any, sample_weight: Any = None, groups: Any = None, checked: Any = None
    ) -> "RobustClassifier":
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
        checked : DataFrame, optional
            Rows whose true class is known, as `Audit.with_checked` takes them. Their labels are corrected, and
            the model learns from them how it errs. Pass y as it was, with its wrong labels.
        """
        forget_fit(self)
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
        trusted = trusted_classes(self.trusted, classes, known)
        shown, index = columns.for_display(table), row_index(X, y)
        identity = Identity.of(len(codes), table if shown is None else shown, index)
        answers = None if checked is None else read_answers(checked, identity, classes, codes)
        best = codes if answers is None else _corrected(codes, answers, list(values.unreadable))

        row_weight, class_weight = None, np.ones(len(classes))
        if sample_weight is not None:
            row_weight, class_weight = split_weights(weight, best, len(classes))
        limit = MAX_TRAINING_ROWS if self.estimator is None else len(codes)
        folds = assign_folds(
            values, best, weight if row_weight is None else row_weight, groups=groups, seed=seed, limit=limit
        )
        # Inside, classes are numbered as they first occur, so that their names change nothing.
        first_seen = pd.unique(np.concatenate([best[folds.rows], np.arange(len(classes))]))
        order = np.argsort(first_seen)
        examples = Examples(order[best[folds.rows]], folds.weight, folds.tickets[folds.rows], len(classes))
        noise: dict[str, Any] = {
            "transition": None if known is None else known[np.ix_(first_seen, first_seen)],
            "trusted": order[trusted].tolist(),
        }

        views: Ensemble | OwnView
        if self.estimator is None:
            with all_cores():
                views, trained = Ensemble.fit(values.take(folds.rows), examples, **noise)
            source: Any = values
        else:
            source, notices = indexable(X)[0], []
            views, trained = OwnView.fit(
                self.estimator, source, folds.rows, examples, classes[first_seen], row_weight, seed
            )
        out_of_sample = OutOfSample(views, source, folds, trained, best >= 0)

        with all_cores():
            # The head explains the labels as they were given, or corrected rows would pass for a lack of noise.
            given = np.where(codes >= 0, order[codes], -1)[folds.rows]
            head = views.fit_head(trained, given, examples.weight, **noise)
            head = replace(head, bias=head.bias + np.log(class_weight[first_seen]))
            about = {"weight": weight, "known": known, "index": index, "data": shown, "notices": notices}
            about |= {"identity": identity, "plain_views": True}
            self._conclude(
                classes,
                codes,
                head,
                Parted.of(np.arange(len(codes)), len(codes)).then(out_of_sample),
                class_order=order,
                **about,
            )
            self.correction_ = None if answers is None else self._correct(answers, out_of_sample)
        self.columns_, self.n_features_in_ = columns, columns.n_columns
        self.skipped_ = np.array(sorted(values.unreadable), dtype=np.intp)
        self.views_ = views.for_prediction() if isinstance(views, Ensemble) else views
        if columns.names:
            self.feature_names_in_ = np.array(columns.names, dtype=object)
        return self

    def _correct(self, answers: Answers, out_of_sample: OutOfSample) -> Correction:
        """Learn from the checked rows how the head errs, and bring the audit up to date."""
        beliefs = self.audit_._from_labels
        correction, predicted, scores = fit_correction(
            beliefs,
            Findings.of(answers, beliefs, self.classes_),
            out_of_sample.folds.tickets,
            lambda rows: self._from_scores(out_of_sample(rows)),
            lambda rows: _features(out_of_sample.views, out_of_sample.source, rows),
        )
        self.audit_ = self.audit_._changed(
            beliefs=replace(beliefs, predicted=predicted), answers=answers, scores=scores
        )
        self.noise_matrix_ = self.audit_.noise_matrix.to_numpy(copy=True)
        return correction

    def _probabilities(self, X: Any) -> np.ndarray:
        if isinstance(self.views_, OwnView):
            return self._predict_part(X)
        values = self.columns_.read(as_table(X), type(self).__name__)
        if values.unreadable:
            raise UnreadableImagesError(values.unreadable)
        pieces = parts(len(values), min(len(self.columns_.positions), 32), PREDICTED_CELLS)
        if len(pieces) == 1:
            return self._predict_part(values)
        with all_cores():
            return np.concatenate(each(lambda part: self._predict_part(values.take(part)), pieces))

    def _predict_part(self, source: Any) -> np.ndarray:
        p = self._from_scores(self.views_.scores(source))
        if self.correction_ is None:
            return p
        features = _features(self.views_, source, slice(None))
        return self.correction_.probabilities(p, self.correction_.scores(features))

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        if self.estimator is None:
            tags.input_tags.sparse = tags.input_tags.allow_nan = True
        else:
            tags.input_tags = get_tags(self.estimator).input_tags
        return tags


def _corrected(codes: np.ndarray, answers: Answers, unreadable: list[int]) -> np.ndarray:
    truth = answers.truth(len(codes))
    truth[unreadable] = -1
    return np.where(truth >= 0, truth, codes)


def _features(views: Ensemble | OwnView, source: Any, rows: np.ndarray | slice) -> Features | None:
    return views.features(source.take(rows)) if isinstance(views, Ensemble) else None
