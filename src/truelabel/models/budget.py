"""How many rows the default views learn from. Each other row is scored by the model of its ticket's fold."""

MAX_TRAINING_ROWS = 150_000  # more would gain little for the time that they take
MAX_BYTES = 1_200_000_000

# What training holds for each row, copies included.
ROW_BYTES = 3000  # mostly the common categories, one-hot
COLUMN_BYTES = 28
CLASS_BYTES = 100
MAX_HELD_CLASSES = 128  # with more, the rows' scores are worked out in parts and never held together


def training_rows(n_classes: int, n_columns: int) -> int:
    """Return the number of rows to learn from, such that training takes about `MAX_BYTES` at most.

    `n_columns` is the width of the numbers, categories and embedding that a row is read into.

    Examples
    --------
    >>> training_rows(10, 50), training_rows(10, 5000) < 10_000
    (150000, True)
    """
    for_classes = CLASS_BYTES * n_classes if n_classes <= MAX_HELD_CLASSES else 0
    return min(MAX_TRAINING_ROWS, MAX_BYTES // (ROW_BYTES + COLUMN_BYTES * n_columns + for_classes))
