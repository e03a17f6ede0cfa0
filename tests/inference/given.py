"""The inference on scores that are known exactly, by way of an estimator that hands its input on."""

import numpy as np
from sklearn.base import BaseEstimator, ClassifierMixin

from truelabel import RobustClassifier


class Logits(ClassifierMixin, BaseEstimator):
    def fit(self, X, y):
        self.classes_ = np.arange(X.shape[1])
        return self

    def decision_function(self, X):
        return X


class Probabilities(Logits):
    def predict_proba(self, X):
        return X


def fitted(scores, y, kind="logit", **known):
    return RobustClassifier(Logits() if kind == "logit" else Probabilities(), **known).fit(scores, y)
