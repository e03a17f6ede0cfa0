"""Work spread over threads, with results that do not depend on how many there are."""

from collections import deque
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from contextvars import ContextVar
from functools import cache
from typing import Any, TypeVar

Item = TypeVar("Item")
Result = TypeVar("Result")

_pool: ContextVar[tuple[ThreadPoolExecutor, int] | None] = ContextVar("pool", default=None)


@cache
def _blas() -> Any:
    import scipy.linalg  # noqa: F401  (its BLAS must be loaded to be found)
    from threadpoolctl import ThreadpoolController

    return ThreadpoolController().select(user_api="blas")


@contextmanager
def all_cores() -> Iterator[None]:
    """Give `each` the cores that BLAS would use, which ``OMP_NUM_THREADS`` and threadpoolctl limit.

    One task a core beats BLAS's own threads here, because most of the time goes to steps that BLAS leaves
    on one core.
    """
    if _pool.get() is not None:
        yield
        return
    count = min((library["num_threads"] for library in _blas().info()), default=4)
    pool = ThreadPoolExecutor(count)
    token = _pool.set((pool, count))
    try:
        with _blas().limit(limits=1):
            yield
    finally:
        _pool.reset(token)
        pool.shutdown(cancel_futures=True)


def core_count() -> int:
    """Return the number of threads that `each` has."""
    shared = _pool.get()
    return 1 if shared is None else shared[1]


def each(task: Callable[[Item], Result], items: Iterable[Item]) -> list[Result]:
    """Return `task` of every item, in order: on threads inside `all_cores`, and in turn elsewhere."""
    shared = _pool.get()
    return list(map(task, items) if shared is None or shared[1] == 1 else shared[0].map(task, items))


def stream(task: Callable[[Item], Result], items: Iterable[Item]) -> Iterator[Result]:
    """Yield what `each` returns, with only a few items and results in memory at a time."""
    shared = _pool.get()
    if shared is None or shared[1] == 1:
        return map(task, items)
    pool, count = shared
    return in_order((pool.submit(task, item) for item in items), ahead=count)


def in_order(futures: Iterable[Any], ahead: int) -> Iterator[Any]:
    """Yield the results of futures that are made on demand, no more than `ahead` beyond the one awaited.

    This bounds the memory. `Executor.map` (before Python 3.14) and Dask's `Client.map` submit every item at once,
    and joblib 1.6's generator ran all of 1,000 tasks while its reader held the first result.
    """
    waiting: deque[Any] = deque()
    for future in futures:
        waiting.append(future)
        if len(waiting) > ahead:
            yield waiting.popleft().result()
    while waiting:
        yield waiting.popleft().result()


def parts(n_rows: int, width: int, cells: int = 1 << 20) -> list[slice]:
    """Cut the rows into parts of about `cells` values, for rows that hold `width` values each."""
    step = max(cells // max(width, 1), 64)
    return [slice(start, min(start + step, n_rows)) for start in range(0, n_rows, step)]
