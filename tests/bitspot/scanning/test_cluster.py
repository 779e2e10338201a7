import os

import psutil
import pytest

from bitspot import jobs
from bitspot.scanning.inputs import find_sources
from bitspot.scanning.outputs import Task
from bitspot.scanning.run import ScanJob
from bitspot.scanning.search import Search
from tests.bitspot.scanning.command import noisy_frames, picture, save, save_video, scan
from tests.planted import planted_detector

distributed = pytest.importorskip("distributed")
LOOPBACK = {"host": "127.0.0.1", "dashboard_address": "127.0.0.1:0"}


@pytest.fixture(scope="module")
def cluster():
    with distributed.LocalCluster(n_workers=2, threads_per_worker=1, **LOOPBACK) as cluster:
        yield cluster


def test_a_cluster_gives_the_local_results_errors_and_pictures(here, cluster):
    for seed in range(5):
        save(here / f"in/{seed}.png", picture(20 + seed, seed=seed))
    (here / "in/2-bad.png").touch()
    save_video(here / "in/3.avi", noisy_frames([40] * 4))
    local = scan("in", "--json", "--draw", "local")
    remote = scan("in", "--json", "--draw", "remote", "--scheduler", cluster.scheduler_address)
    assert (
        (remote.status, remote.out) == (1, local.out) and len(local.rows) == 9 and "2-bad.png" in remote.err
    )
    for name in os.listdir("local"):
        assert (here / "remote" / name).read_bytes() == (here / "local" / name).read_bytes()


def test_an_error_on_a_worker_is_raised_in_its_turn(cluster):
    results = jobs.map_jobs(lambda item: 6 // item, [1, 2, 0, 3], scheduler=cluster.scheduler_address)
    assert [next(results), next(results)] == [6, 3]
    with pytest.raises(ZeroDivisionError):
        next(results)


@pytest.mark.parametrize("victim", [0, 1])
def test_results_are_the_same_when_a_worker_is_killed(here, cluster, victim):
    for seed in range(300):
        save(here / f"{seed}.png", picture(20 + seed % 50, seed=seed))
    job = ScanJob(Search(planted_detector(), threshold=10_000))
    sources = list(map(Task, find_sources(["."])))
    cluster.wait_for_workers(2, timeout=60)
    results = job.run(sources, scheduler=cluster.scheduler_address)
    remote = [next(results)]
    psutil.Process(cluster.workers[victim].pid).kill()
    remote += results
    assert [r.found.boxes.tolist() for r in remote] == [r.found.boxes.tolist() for r in job.run(sources)]


def test_a_cluster_with_no_workers_is_an_error(monkeypatch):
    monkeypatch.setattr(jobs, "WORKER_SECONDS", 0.2)
    with (
        distributed.LocalCluster(n_workers=0, **LOOPBACK) as empty,
        pytest.raises(OSError, match="no workers"),
    ):
        list(jobs.map_jobs(abs, [1], scheduler=empty.scheduler_address))
