"""The default estimator."""

from typing import Any

from sklearn.utils import check_random_state, get_tags

from truelabel import pipeline
from truelabel.features.blocks import Features
from truelabel.features.media import Media
from truelabel.inference.calibration.coefficients import Origin
from truelabel.inference.labels import Targets
from truelabel.inference.task import Task
from truelabel.models.arguments import read_arguments
from truelabel.models.base import PipelineClassifier
from truelabel.models.classifier import forget_fit
from truelabel.threads import all_cores
from truelabel.views.defaults import default_stages, training_rows
from truelabel.views.estimator import EstimatorView
from truelabel.views.view import View


class RobustClassifier(PipelineClassifier):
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
    origin : {"unknown", "judged", "recorded"}, default="unknown"
        Where the labels come from. "judged": people, rules or a model chose them, so some are wrong, and the
        verdicts may trust the model further. "recorded": they are outcomes or measurements, so a surprising one is
        most likely right. With "unknown", only noise that the data proves is acted on.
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
        origin: Origin = "unknown",
        text: Any = None,
        image: Any = None,
        encoder: Any = "auto",
        random_state: Any = 0,
    ) -> None:
        self.estimator = estimator
        self.noise_matrix = noise_matrix
        self.trusted = trusted
        self.origin = origin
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
        rows, labels, answers = read_arguments(X, y, sample_weight, checked, media, seed)
        task = Task.of(labels, self.noise_matrix, self.trusted, self.origin)
        common = {"groups": groups, "answers": answers}
        if self.estimator is None:
            max_rows = training_rows(len(labels.classes), rows.hashes.width + rows.schema.embedding_width)
            with all_cores():
                fitted = pipeline.fit(
                    rows, labels, task, self._stages, seed=seed, max_rows=max_rows, **common
                )
        else:
            view = EstimatorView(self.estimator, labels, seed)
            fitted = pipeline.fit(rows, labels, task, lambda *_: [[view]], seed=seed, **common)
        return self._keep(fitted, rows)

    def _stages(self, features: Features, targets: Targets) -> list[list[View]]:
        return default_stages(features, targets)

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        if self.estimator is None:
            tags.input_tags.sparse = tags.input_tags.allow_nan = True
        else:
            tags.input_tags = get_tags(self.estimator).input_tags
        return tags
