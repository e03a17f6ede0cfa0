"""The sizes past which input is refused, before it can exhaust the memory."""

MAX_CLASSES = 25_000  # the noise matrix of so many takes 5 GB


def check_class_count(count: int, what: str) -> None:
    """Refuse too many classes. `what` holds them, and starts the message."""
    if count > MAX_CLASSES:
        raise ValueError(
            f"{what} holds {count:,} different values, and the limit is {MAX_CLASSES:,} classes. If they are "
            "amounts, group them into a few ranges. If they are names or ids, use another column as the label."
        )
