"""Embeddings kept on disk, by the hash of what was encoded."""

import os
import sqlite3
import time
import warnings
from collections.abc import Iterator, Mapping, Sequence
from contextlib import closing, contextmanager
from pathlib import Path

import numpy as np

VARIABLE = "TRUELABEL_CACHE"
STORED = np.dtype("<f2")
WAIT_SECONDS = 60  # for another run to finish writing
SECONDS_BETWEEN_WRITES = 1.0
KEYS_A_QUERY = 900


def cache_folder() -> Path:
    """Return the folder that ``TRUELABEL_CACHE`` names, or else truelabel's among the user's caches."""
    if named := os.environ.get(VARIABLE):
        return Path(named).expanduser()
    from platformdirs import user_cache_path

    return user_cache_path("truelabel", appauthor=False)


class Cache:
    """One SQLite file, whose transactions keep it whole when runs are killed or overlap.

    A cache that cannot be used costs only time, so that is a warning.
    """

    def __init__(self, name: str) -> None:
        self.path, self.usable = cache_folder() / "embeddings" / f"{name}.sqlite", True
        self.waiting: dict[bytes, np.ndarray] = {}
        self.written = time.monotonic()

    def get(self, keys: Sequence[bytes]) -> dict[bytes, np.ndarray]:
        """Return the embeddings that are held, of those asked for."""
        found: dict[bytes, np.ndarray] = {}
        with self._forgiving(), closing(self._connect()) as database:
            for start in range(0, len(keys), KEYS_A_QUERY):
                some = keys[start : start + KEYS_A_QUERY]
                query = f"SELECT key, vector FROM embeddings WHERE key IN ({','.join('?' * len(some))})"
                found |= {key: np.frombuffer(vector, STORED) for key, vector in database.execute(query, some)}
        return found

    def add(self, vectors: Mapping[bytes, np.ndarray]) -> None:
        """Keep some embeddings: on disk within a second or so, or at `close`."""
        self.waiting |= vectors
        if time.monotonic() - self.written > SECONDS_BETWEEN_WRITES:
            self.close()

    def close(self) -> None:
        """Write what is still waiting."""
        rows = [(key, vector.astype(STORED).tobytes()) for key, vector in self.waiting.items()]
        self.waiting, self.written = {}, time.monotonic()
        if not self.usable:
            return
        with self._forgiving(), closing(self._connect()) as database, database:
            database.executemany("INSERT OR IGNORE INTO embeddings VALUES (?, ?)", rows)

    def _connect(self) -> sqlite3.Connection:
        self.path.parent.mkdir(mode=0o700, parents=True, exist_ok=True)  # It holds what the user's data says.
        database = sqlite3.connect(self.path, timeout=WAIT_SECONDS)
        try:
            database.execute(
                "CREATE TABLE IF NOT EXISTS embeddings (key BLOB PRIMARY KEY, vector BLOB NOT NULL)"
            )
        except sqlite3.Error:
            database.close()
            raise
        return database

    @contextmanager
    def _forgiving(self) -> Iterator[None]:
        try:
            yield
        except (OSError, sqlite3.Error) as error:
            self.usable = False
            warnings.warn(
                f"The embeddings are not kept, because {self.path} cannot be used ({error}). Delete it, or name "
                f"another folder in {VARIABLE}.",
                RuntimeWarning,
                stacklevel=1,
            )
