"""What every estimator does before it is fitted again."""

from sklearn.base import BaseEstimator


def forget_fit(estimator: BaseEstimator) -> None:
    """Remove the fitted attributes, so that the next fit keeps nothing from the one before."""
    for name in [name for name in vars(estimator) if name.endswith("_") and not name.startswith("_")]:
        delattr(estimator, name)
