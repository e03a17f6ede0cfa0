"""The default estimator."""

from collections.abc import Callable
from dataclasses import replace
from functools import partial
from operator import methodcaller
from typing import Any

import numpy as np
from sklearn.utils import check_random_state, get_tags
from sklearn.utils.validation import check_is_fitted

from truelabel.data.parts import Parted, same
from truelabel.features.inputs import as_table
from truelabel.features.media import Media
from truelabel.features.table import Features
from truelabel.features.unreadable import UnreadableImagesError
from truelabel.models.base import HeadClassifier, trusted_classes
from truelabel.models.correction import Correction, Seen, fit_correction
from truelabel.models.ensemble import Ensemble
from truelabel.models.labelled import Labelled, Lesson
from truelabel.models.out_of_sample import Held, HeldOut, score_held_out
from truelabel.models.own_view import OwnView
from truelabel.models.refit import forget_fit
from truelabel.noise.head import Head
from truelabel.noise.matrix import check_noise_matrix
from truelabel.review.answers import Answers, read_answers
from truelabel.review.findings import Findings
from truelabel.threads import all_cores

FEW_ROWS = 2048  # that are predicted in one piece

Views = Ensemble | OwnView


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
        seed = int(check_random_state(self.random_state).randint(2**31))
        media = Media(self.text, self.image, self.encoder) if self.estimator is None else None
        data = Labelled.of(X, y, sample_weight, media)
        classes = data.classes
        known = None if self.noise_matrix is None else check_noise_matrix(self.noise_matrix, classes=classes)
        trusted = trusted_classes(self.trusted, classes, known)
        answers = None if checked is None else read_answers(checked, data.identity, classes, data.codes)

        best = data.corrected(answers)
        lesson = Lesson.of(data, best, groups, seed, bounded=self.estimator is None)
        views, head, trained = self._learn(data, lesson, known, trusted, seed)
        held_out = HeldOut.of(lesson.folds, trained, best >= 0)
        with all_cores():
            self._conclude(
                classes,
                data.codes,
                head,
                data.rows.then(partial(score_held_out, views, data.read), held_out),
                class_order=lesson.order,
                weight=data.weight,
                known=known,
                index=data.index,
                data=data.shown,
                identity=data.identity,
                notices=data.notices,
                plain_views=True,
            )
            self.correction_ = None if answers is None else self._correct(data, answers, views, held_out)
        self.columns_, self.n_features_in_ = data.columns, data.columns.n_columns
        self.skipped_ = np.array(sorted(data.contents.unreadable), dtype=np.intp)
        self.views_ = views.for_prediction() if isinstance(views, Ensemble) else views
        if data.columns.names:
            self.feature_names_in_ = np.array(data.columns.names, dtype=object)
        return self

    def _learn(
        self, data: Labelled, lesson: Lesson, known: np.ndarray | None, trusted: list[int], seed: int
    ) -> tuple[Views, Head, list[Any]]:
        """Return the views, the head, and each view's out-of-sample scores for the rows that it learned from."""
        rows, examples, first_seen = lesson.folds.rows, lesson.examples, lesson.first_seen
        noise: dict[str, Any] = {
            "transition": None if known is None else known[np.ix_(first_seen, first_seen)],
            "trusted": lesson.order[trusted].tolist(),
        }
        views: Views
        if self.estimator is None:
            with all_cores():
                views, trained = Ensemble.fit(data.at(rows), examples, noise["transition"], noise["trusted"])
        else:
            names = data.classes[first_seen]
            views, trained = OwnView.fit(
                self.estimator, data.own, rows, examples, names, lesson.row_weight, seed
            )
        # The head explains the labels as they were given, or corrected rows would pass for a lack of noise.
        given = np.append(lesson.order, -1)[data.codes[rows]]
        with all_cores():
            head = views.fit_head(trained, given, examples.weight, **noise)
        return views, replace(head, bias=head.bias + np.log(lesson.class_weight[first_seen])), trained

    def _correct(self, data: Labelled, answers: Answers, views: Views, held_out: HeldOut) -> Correction:
        """Learn from the checked rows how the head errs, and bring the audit up to date."""
        beliefs = self.audit_._from_labels
        see = partial(_see_held_out, views, self._combiner())
        correction, predicted, scores = fit_correction(
            beliefs,
            Findings.of(answers, beliefs, self.classes_),
            held_out.tickets,
            lambda rows: see(data.at(rows), held_out[rows]),
            data.rows.then(data.read).then(see, held_out),
        )
        self.audit_ = self.audit_._changed(
            beliefs=replace(beliefs, predicted=predicted), answers=answers, scores=scores
        )
        self.noise_matrix_ = self.audit_.noise_matrix.to_numpy(copy=True)
        return correction

    def predict(self, X: Any) -> np.ndarray:
        """Return the likeliest true class of each row."""
        check_is_fitted(self, "head_")
        return self.classes_[self._by_part(X, methodcaller("argmax", axis=1))]

    def _probabilities(self, X: Any) -> np.ndarray:
        return self._by_part(X, same)

    def _by_part(self, X: Any, finish: Callable[[np.ndarray], np.ndarray]) -> np.ndarray:
        """Return what `finish` makes of the probabilities, which it gets a part of the rows at a time."""
        predict = partial(_predict, self.views_, self._combiner(), self.correction_)
        if isinstance(self.views_, OwnView):
            return finish(predict(X))
        values = self.columns_.read_whole(as_table(X), type(self).__name__)
        if values.unreadable:
            raise UnreadableImagesError(values.unreadable)
        if len(values) <= FEW_ROWS:
            return finish(predict(values))
        with all_cores():
            return (
                Parted.of(values, len(values)).then(predict).then(finish).array(max(len(self.classes_), 64))
            )

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        if self.estimator is None:
            tags.input_tags.sparse = tags.input_tags.allow_nan = True
        else:
            tags.input_tags = get_tags(self.estimator).input_tags
        return tags


# These are functions, not methods, so that a cluster is sent the model without its audit.


def _predict(views: Views, combine: Callable, correction: Correction | None, rows: Any) -> np.ndarray:
    p = combine(views.scores(rows))
    return p if correction is None else correction.probabilities(p, correction.scores(_features(views, rows)))


def _see_held_out(views: Views, combine: Callable, rows: Any, held: Held) -> Seen:
    return Seen(combine(score_held_out(views, same, rows, held)), _features(views, rows))


def _features(views: Views, rows: Any) -> Features | None:
    return views.features(rows) if isinstance(views, Ensemble) else None
