import itertools
import socket
import threading

import pytest

from bitspot import jobs
from bitspot.jobs import map_jobs


@pytest.mark.parametrize("threads", [1, 3])
def test_results_are_in_order_and_few_items_are_taken_ahead(threads):
    items = itertools.count()
    results = map_jobs(lambda item: item * item, items, threads)
    assert list(itertools.islice(results, 100)) == [item * item for item in range(100)]
    results.close()
    assert next(items) <= 100 + 4 * threads


def test_a_slow_item_keeps_its_place_while_others_run():
    second_done = threading.Event()

    def work(item):
        return second_done.wait(20) if item == 0 else second_done.set()

    assert list(map_jobs(work, range(2), 2)) == [True, None]


@pytest.mark.parametrize("threads", [1, 3])
def test_an_error_is_raised_in_its_turn(threads):
    results = map_jobs(lambda item: 6 // item, [1, 2, 0, 3], threads)
    assert [next(results), next(results)] == [6, 3]
    with pytest.raises(ZeroDivisionError):
        next(results)


def test_a_scheduler_that_does_not_answer_is_named(monkeypatch):
    pytest.importorskip("distributed")
    monkeypatch.setattr(jobs, "CONNECT_SECONDS", 0.2)
    with socket.socket() as unused:
        unused.bind(("127.0.0.1", 0))
        with pytest.raises(OSError, match="no Dask scheduler answers"):
            list(map_jobs(abs, [1], scheduler=f"tcp://127.0.0.1:{unused.getsockname()[1]}"))
