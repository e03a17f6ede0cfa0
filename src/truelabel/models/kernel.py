"""A Matern kernel around some of the rows, and a small first fit that tells how many it takes."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from truelabel.models.ridge import Examples, Ridge, fit_directly
from truelabel.threads import parts

PILOT_CENTRES, PILOT_ROWS = 200, 6000
MIN_CENTRES, MAX_CENTRES = 150, 2000
WIDTH_ROWS = 200  # whose distances set a kernel's width
BLOCK_CELLS = 1 << 19  # rows x centres that are worked on at once


@dataclass(frozen=True)
class Kernel:
    """The similarity of rows to some centres, after a linear map (a matrix, or a factor for each column)."""

    metric: np.ndarray
    centres: np.ndarray

    @classmethod
    def around(cls, X: np.ndarray, metric: np.ndarray | None = None) -> "Kernel":
        """Centre a kernel on the rows of X, with a width set by the typical distance between them."""
        metric = np.ones(X.shape[1], dtype=np.float32) if metric is None else metric
        some = cls(metric, project(X[:WIDTH_ROWS], metric))
        distances = some.distances(X[:WIDTH_ROWS])
        distances = distances[distances > 0.01 * distances.max()]
        scale = np.float32(np.sqrt(3) / np.median(distances) if len(distances) else 1)
        return cls(metric * scale, project(X, metric * scale))

    @cached_property
    def _right(self) -> np.ndarray:
        """The factor that turns ``[x, |x|^2, 1]`` into squared distances, in one product."""
        return np.vstack([-2 * self.centres.T, *_square_and_one(self.centres)[::-1]])

    def blocks(self, n_rows: int) -> list[slice]:
        """Cut some rows into blocks that are small, however many centres and columns there are."""
        return parts(n_rows, max(len(self.centres), self.centres.shape[1] // 4), BLOCK_CELLS)

    def distances(self, X: np.ndarray) -> np.ndarray:
        """Return the distance of each row from each centre."""
        mapped = project(X, self.metric)
        squares = np.column_stack([mapped, *_square_and_one(mapped)]) @ self._right
        return np.sqrt(np.abs(squares, out=squares), out=squares)

    def smoothness(self, centres: np.ndarray) -> np.ndarray:
        """Return the matrix of the kernel's own norm, kept positive where its `centres` coincide."""
        return self(centres) + 1e-3 * np.eye(len(centres), dtype=np.float32)

    @np.errstate(over="ignore")
    def __call__(self, X: np.ndarray) -> np.ndarray:
        """Return ``(1 + r) exp(-r)`` of the distances."""
        distances = self.distances(X)
        similarity = np.exp(distances)
        distances += 1
        return np.divide(distances, similarity, out=similarity)


def fit_pilot(X: np.ndarray, examples: Examples, n_folds: int) -> tuple[Kernel, Ridge, int]:
    """Fit a small kernel model. Return with it the number of centres that the full one should have.

    That follows from what the second half of its own centres gained: where that is little, more would only
    cost time.
    """
    n_rows, X, examples = len(X), X[:PILOT_ROWS], examples.take(slice(PILOT_ROWS))
    kernel = Kernel.around(X[:PILOT_CENTRES])
    similarity, shape = kernel(X), kernel.smoothness(X[:PILOT_CENTRES])

    def fit(size: int, start: float) -> tuple[Ridge, float]:
        ridge = fit_directly(similarity[:, :size], examples, n_folds, shape[:size, :size], start)
        return ridge, examples.squared_error(ridge.scores(similarity[:, :size], examples.tickets))

    ridge, error = fit(len(shape), 1.0)
    _, half_error = fit((len(shape) + 1) // 2, ridge.penalty)
    gain = max(half_error - error, 0) / examples.weight.sum()
    worth_having = 3300 * gain**0.6 * (n_rows / 3000) ** 0.3  # a rule of thumb, from the benchmark tables
    return kernel, ridge, int(min(MIN_CENTRES + worth_having, MAX_CENTRES))


def project(X: np.ndarray, metric: np.ndarray) -> np.ndarray:
    """Map rows by a matrix, or by a factor for each column."""
    return X * metric if metric.ndim == 1 else X @ metric


def _square_and_one(rows: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    return np.einsum("ij,ij->i", rows, rows), np.ones(len(rows), dtype=np.float32)
