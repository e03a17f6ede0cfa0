"""Work spread over a Dask cluster, inside `on_cluster`, and over this machine's threads elsewhere."""

import pickle
from collections.abc import Callable, Iterable, Iterator
from contextlib import ExitStack, contextmanager
from contextvars import ContextVar
from importlib import metadata
from itertools import cycle
from pathlib import Path
from typing import Any, TypeVar

from truelabel.threads import in_order, stream

Item = TypeVar("Item")
Result = TypeVar("Result")

WAIT_SECONDS = 15  # for the scheduler to answer, and again for a first worker

_client: ContextVar[Any] = ContextVar("client", default=None)


@contextmanager
def on_cluster(scheduler: Any) -> Iterator[None]:
    """Have a Dask cluster read, encode and score the rows of any fit or prediction inside the block.

    Parameters
    ----------
    scheduler : str, dask.distributed.Client or None
        The scheduler's address, such as ``"tcp://10.0.0.1:8786"``. None changes nothing.
    """
    if scheduler is None:
        yield
        return
    try:
        import dask
        import distributed
    except ModuleNotFoundError:
        raise ModuleNotFoundError(
            'Working on a cluster needs Dask. Install it with: pip install "truelabel[dask]"',
            name="distributed",
        ) from None
    with ExitStack() as stack:
        # Rows and models are sent to the workers on purpose.
        stack.enter_context(dask.config.set({"distributed.admin.large-graph-warning-threshold": "1 TB"}))
        client = scheduler if isinstance(scheduler, distributed.Client) else None
        client = client or stack.enter_context(_connect(distributed, str(scheduler)))
        _check_workers(client)
        stack.callback(_client.reset, _client.set(client))
        try:
            yield
        except distributed.KilledWorker:
            raise OSError(
                "Workers kept dying on one part of the data. Give each more memory, or fewer threads."
            ) from None
        except Exception as error:
            if client.status == "running" and not isinstance(error, distributed.client.FutureCancelledError):
                raise
            raise ConnectionError(
                "The scheduler has gone, or has cancelled the work. Run this again."
            ) from error


def is_on_cluster() -> bool:
    """Tell whether `spread` sends its work to a cluster."""
    return _client.get() is not None


def spread(task: Callable[[Item], Result], items: Iterable[Item]) -> Iterator[Result]:
    """Yield `task` of every item, in order, with only a few items and results in memory at a time.

    A cluster gets the task once, however large the model that it holds.
    """
    if (client := _client.get()) is None:
        return stream(task, items)
    import cloudpickle

    # Submitted, not scattered, so that Dask can make it again if the worker that holds it is lost.
    shared = client.submit(pickle.loads, cloudpickle.dumps(task), pure=False)
    # Items are dealt to the threads in turn, or Dask would send them all to the worker that holds the task.
    threads = [worker for worker, count in client.nthreads().items() for _ in range(count)]
    futures = (
        client.submit(
            _call, shared, cloudpickle.dumps(item), pure=False, workers=worker, allow_other_workers=True
        )
        for item, worker in zip(items, cycle(threads or [None]))
    )
    return in_order(futures, ahead=2 * len(threads))


def check_shared(path: Path) -> None:
    """Refuse a file that the workers are to read, if any of them cannot see it."""
    if (client := _client.get()) is not None:
        for worker, found in client.run(path.exists).items():
            if not found:
                raise FileNotFoundError(
                    f"The worker {worker} has no file {path}. Keep the data where every worker sees it under "
                    "the same path."
                )


def _call(task: Callable[[Any], Result], item: bytes) -> Result:
    return task(pickle.loads(item))


def _connect(distributed: Any, address: str) -> Any:
    try:
        return distributed.Client(address, timeout=WAIT_SECONDS, set_as_default=False)
    except (OSError, ValueError):
        raise ConnectionError(
            f"No Dask scheduler answers at {address!r}. Start one with `dask scheduler`, and name the address "
            "that it prints, such as tcp://10.0.0.1:8786."
        ) from None


def _check_workers(client: Any) -> None:
    try:
        client.wait_for_workers(1, timeout=WAIT_SECONDS)
    except TimeoutError:
        raise ConnectionError(
            f"The scheduler has no workers. Start some with `dask worker {client.scheduler.address}`."
        ) from None
    own = metadata.version("truelabel")
    for worker, version in client.run(metadata.version, "truelabel", on_error="return").items():
        if version != own:
            found = f"truelabel {version}" if isinstance(version, str) else "no truelabel"
            raise ImportError(f"The worker {worker} has {found}. Install truelabel {own} on every worker.")
