"""How many rows the default views learn from. Each other row is scored by the model of its ticket's fold."""

from truelabel.noise.head_basis import MANY_CLASSES

MAX_TRAINING_ROWS = 350_000  # more would gain little for the time that they take
MAX_ROWS_OF_MANY_CLASSES = 150_000
MAX_BYTES = 1_000_000_000

# Past this many rows a network learns more than a kernel, and two folds more than four could in the same time.
LARGE_ROWS, LARGE_FOLDS = 60_000, 2

# What training holds for each row, copies included.
ROW_BYTES = 1200  # mostly the common categories, one-hot
COLUMN_BYTES = 22
CLASS_BYTES = 70  # with many classes nothing, since the rows' scores are then never held together


def training_rows(n_classes: int, n_columns: int) -> int:
    """Return the number of rows to learn from, such that training takes about `MAX_BYTES`.

    `n_columns` is the width of the numbers, categories and embedding that a row is read into.
    Thousands of dense columns take more, since iterative ridge holds a copy of them for each fold.

    Examples
    --------
    >>> training_rows(10, 50), training_rows(10, 5000) < 10_000
    (333333, True)
    """
    row_bytes = ROW_BYTES + COLUMN_BYTES * n_columns
    if n_classes > MANY_CLASSES:
        return min(MAX_ROWS_OF_MANY_CLASSES, MAX_BYTES // row_bytes)
    return min(MAX_TRAINING_ROWS, MAX_BYTES // (row_bytes + CLASS_BYTES * n_classes))
