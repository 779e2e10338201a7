"""Threads for kernels that release the GIL. numba's own parallel loops do not survive a fork."""

import os
from collections.abc import Callable, Iterable
from concurrent.futures import ThreadPoolExecutor
from functools import cache
from itertools import count
from typing import TypeVar

Item = TypeVar("Item")
Result = TypeVar("Result")
MAX_THREADS = 256


def thread_count(threads: int | None) -> int:
    """Check a number of threads; None means every core that this process may use."""
    if threads is None:
        cores = len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count()
        return min(cores or 1, MAX_THREADS)
    if not 1 <= threads <= MAX_THREADS:
        raise ValueError(f"threads must be from 1 to {MAX_THREADS}, not {threads}")
    return threads


@cache
def _pool(process: int) -> ThreadPoolExecutor:
    """One pool a process, since a forked child inherits the pool but not its threads."""
    return ThreadPoolExecutor(MAX_THREADS, "bitspot")


def thread_map(work: Callable[[Item], Result], items: Iterable[Item], threads: int) -> list[Result]:
    """Return `[work(item) for item in items]`, computed by the caller and `threads - 1` others."""
    queue = list(items)
    if threads == 1 or len(queue) < 2:
        return [work(item) for item in queue]
    results: dict[int, Result] = {}
    tickets = count()

    def drain() -> None:
        try:
            while (index := next(tickets)) < len(queue):
                results[index] = work(queue[index])
        except BaseException:
            queue.clear()  # the other threads stop after their current item
            raise

    helpers = [_pool(os.getpid()).submit(drain) for _ in range(min(threads, len(queue)) - 1)]
    drain()
    for helper in helpers:
        if not helper.cancel():
            helper.result()
    return [results[index] for index in range(len(results))]
