"""Run one function over many items, on this machine's threads or on a Dask cluster."""

import pickle
from collections import deque
from collections.abc import Callable, Generator, Iterable, Iterator
from concurrent.futures import ThreadPoolExecutor
from functools import partial
from itertools import islice
from typing import Any, TypeVar

from bitspot.lbp.threads import thread_count

Item = TypeVar("Item")
Result = TypeVar("Result")

CONNECT_SECONDS = 10
WORKER_SECONDS = 120  # an adaptive cluster starts its first worker only when there is work
_AHEAD = 4  # jobs in flight for each thread, so that one slow item leaves no thread idle


def map_jobs(
    work: Callable[[Item], Result],
    items: Iterable[Item],
    threads: int | None = None,
    scheduler: str | None = None,
    batch: int = 8,
) -> Generator[Result, None, None]:
    """Yield `work(item)` for each item, in order, taking only a few items ahead of the consumer.

    `threads=None` uses every core. With the address of a Dask scheduler, `work` is pickled and sent once,
    and items travel `batch` to a task. An error in `work` is raised in its item's turn.
    """
    count = thread_count(threads)
    if scheduler is not None:
        return _on_cluster(work, iter(items), scheduler, batch)
    return (work(item) for item in items) if count == 1 else _on_threads(work, items, count)


def _in_order(
    submit: Callable[[Item], Any], items: Iterable[Item], ahead: Callable[[], int]
) -> Iterator[Any]:
    pending: deque[Any] = deque()
    for item in items:
        pending.append(submit(item))
        while len(pending) >= ahead():
            yield pending.popleft().result()
    while pending:
        yield pending.popleft().result()


def _on_threads(
    work: Callable[[Item], Result], items: Iterable[Item], threads: int
) -> Generator[Result, None, None]:
    pool = ThreadPoolExecutor(threads, "bitspot-job")
    try:
        yield from _in_order(lambda item: pool.submit(work, item), items, lambda: _AHEAD * threads)
    finally:
        pool.shutdown(cancel_futures=True)


def _run_batch(work: Callable[[Item], Result], items: list[Item]) -> tuple[list[Result], Exception | None]:
    results = []
    try:
        for item in items:
            results.append(work(item))
    except Exception as error:
        return results, error
    return results, None


def _on_cluster(
    work: Callable[[Item], Result], items: Iterator[Item], address: str, batch: int
) -> Generator[Result, None, None]:
    try:
        import cloudpickle
        import distributed
    except ImportError:
        raise ValueError('a scheduler needs Dask: pip install "dask[distributed]"') from None
    try:
        distributed.comm.get_address_host_port(address)  # a client that rejects its address hangs when freed
        client = distributed.Client(address, timeout=CONNECT_SECONDS, set_as_default=False)
    except (OSError, ValueError) as error:
        raise OSError(f"no Dask scheduler answers at {address}: {error}") from None
    with client:
        # A task, not scattered data: the scheduler can then make it again if its worker dies.
        shared = client.submit(pickle.loads, cloudpickle.dumps(work), pure=False)
        try:
            client.wait_for_workers(1, WORKER_SECONDS)
        except TimeoutError:
            raise OSError(f"the Dask scheduler at {address} has no workers") from None
        submit = partial(client.submit, _run_batch, shared, pure=False)
        batches = iter(lambda: list(islice(items, batch)), [])
        try:
            for results, failure in _in_order(submit, batches, lambda: _AHEAD * _cluster_threads(client)):
                yield from results
                if failure:
                    raise failure
        except ImportError as error:
            raise OSError(f"install this version of bitspot on every Dask worker: {error}") from None
        except (distributed.KilledWorker, distributed.CancelledError) as error:
            raise OSError(f"the Dask cluster at {address} gave up: {error}") from None


def _cluster_threads(client: Any) -> int:
    return max(1, sum(client.nthreads().values()))
