"""Iterative solvers for ``mean loss + alpha * |weights|^2``.

scikit-learn's solvers take no target outside [-1, 1], which a correction gives. On plain labels, its
`LogisticRegression` takes 1.4 to 2.6 times as long as `minimise` on dense data, and 11 times on sparse.
"""

import warnings

import numpy as np
from scipy import optimize
from scipy.sparse.linalg import LinearOperator, cg
from sklearn.exceptions import ConvergenceWarning

from truelabel.models.linear.design import DesignMatrix
from truelabel.models.linear.margins import Loss, curvature, label_slope

TOLERANCE = 1e-4  # On the gradient in preconditioned weights, so it does not depend on the features' units.


def minimise(
    design: DesignMatrix,
    loss: Loss,
    targets: np.ndarray,
    alpha: float,
    max_iter: int,
    *,
    reward: np.ndarray | float = 0.0,
    start: np.ndarray | float = 0.0,
) -> tuple[np.ndarray, int]:
    """Return the weights that minimise the risk less ``sum(reward * weights)``, and the steps taken.

    Row y of `targets` is the target of the rows labelled y.
    """
    shape = len(design.squares), targets.shape[1]
    preconditioner = design.preconditioner(curvature(loss), alpha)

    def objective(move: np.ndarray) -> tuple[float, np.ndarray]:
        weights = start + preconditioner @ move.reshape(shape)
        value, gradient = design.risk(weights, loss, targets)
        value += np.vdot(alpha * weights - reward, weights)
        return value, (preconditioner.T @ (gradient + 2 * alpha * weights - reward)).ravel()

    result = optimize.minimize(
        objective,
        np.zeros(shape).ravel(),
        jac=True,
        method="L-BFGS-B",
        options={"maxiter": max_iter, "gtol": TOLERANCE, "ftol": 1e-8},
    )
    if result.nit >= max_iter:
        warnings.warn(
            f"The fit had not converged after {max_iter} steps. Standardise the features, or raise alpha or "
            "max_iter.",
            ConvergenceWarning,
            stacklevel=2,
        )
    return start + preconditioner @ result.x.reshape(shape), result.nit


def stochastic_descent(
    design: DesignMatrix,
    loss: Loss,
    targets: np.ndarray,
    alpha: float,
    n_steps: int,
    batch_size: int,
    rng: np.random.RandomState,
) -> np.ndarray:
    """Return muSGD's weights: the label part of each step is exact, and only the rest is sampled.

    Steps shrink as 1 / step number, within a ball that holds the minimum of the clean risk. The second half
    of the path is averaged.
    """
    label_gradient = label_slope(loss) * design.centroid(targets[design.codes])
    strength = 2 * alpha
    cumulative = design.share.cumsum()[:-1]
    sampled = len(design.codes) > batch_size
    weights, average = np.zeros((2, *label_gradient.shape))
    for step in range(1, n_steps + 1):
        batch = design.X[cumulative.searchsorted(np.sort(rng.random(batch_size)))] if sampled else None
        slopes = loss(design.scores(weights, batch), np.zeros(1))[1]
        weights *= 1 - 1 / step
        weights -= (design.centroid(slopes, batch) + label_gradient) / (strength * step)
        weights /= max(1.0, float(np.sqrt(strength * np.vdot(weights, weights))))
        if 2 * step > n_steps:
            average += weights
    return average / (n_steps - n_steps // 2)


def centroid_shift(
    design: DesignMatrix, centroid: np.ndarray, weights: np.ndarray, radius: float, ridge: float
) -> np.ndarray:
    """Return the move of the centroid, within LICS's ellipsoid, that most favours these weights.

    The ellipsoid is ``shift' S shift <= radius``, with S the covariance of the centroid. `ridge` is added to
    the covariance of the rows, which may be singular.
    """
    m, w = centroid.ravel(), weights.ravel()

    def covariance(vector: np.ndarray) -> np.ndarray:
        return design.centroid(design.scores(vector[:, None])).ravel() - m * (m @ vector) + ridge * vector

    shape = len(w), len(w)
    diagonal = LinearOperator(shape, lambda vector: vector / (design.squares + ridge))
    direction = cg(LinearOperator(shape, covariance), w, M=diagonal, rtol=1e-3, maxiter=50)[0]
    reach = w @ direction
    return (direction * np.sqrt(radius * design.n_rows / reach) if reach > 0 else 0 * w)[:, None]
