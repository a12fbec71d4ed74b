import multiprocessing
import subprocess
import sys
import threading
import time
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest

from covey.core.errors import CoveyError
from covey.core.memory import require_memory
from covey.core.threads import (
    container_cores,
    in_background,
    limit_threads,
    map_blocks,
    map_threads,
)
from covey.methods.kmeans import kmeans


def test_blocks_come_back_in_order_even_when_nested():
    with limit_threads(4):
        nested = map_threads(lambda n: map_blocks(lambda *span: span, n, 2), [0, 1, 5])
    assert nested == [[], [(0, 1)], [(0, 2), (2, 4), (4, 5)]]


@pytest.mark.parametrize("n_jobs", [1, 2])
def test_a_background_task_takes_another_thread_only_if_one_is_allowed(n_jobs):
    with limit_threads(n_jobs):
        thread, failure = in_background(threading.current_thread), in_background(lambda: 1 / 0)
    assert (thread() is threading.current_thread()) == (n_jobs == 1)
    with pytest.raises(ZeroDivisionError):
        failure()


@pytest.mark.parametrize("n_jobs", [1, 3])
def test_n_jobs_is_the_number_of_threads(n_jobs):
    together = threading.Barrier(n_jobs, timeout=30)
    with limit_threads(n_jobs):
        used = map_threads(lambda _: (together.wait(), threading.get_ident())[1], range(6))
    assert len(set(used)) == n_jobs


def test_an_interrupt_stops_the_blocks_that_have_not_started():
    done = []

    def task(item):
        if item == 3:
            raise KeyboardInterrupt
        time.sleep(0.001)
        done.append(item)

    with limit_threads(2), pytest.raises(KeyboardInterrupt):
        map_threads(task, range(5000))
    assert len(done) < 2500


@pytest.mark.parametrize(
    ("files", "cores"),
    [
        ({"cpu.max": "150000 100000"}, 2),
        ({"cpu.max": "max 100000"}, 256),
        ({"cpu/cpu.cfs_quota_us": "300000", "cpu/cpu.cfs_period_us": "100000"}, 3),
        ({"cpu/cpu.cfs_quota_us": "-1", "cpu/cpu.cfs_period_us": "100000"}, 256),
    ],
)
def test_reads_a_containers_cpu_limit(tmp_path, files, cores):
    (tmp_path / "cpu").mkdir()
    for name, text in files.items():
        (tmp_path / name).write_text(text + "\n")
    assert container_cores(tmp_path) == cores


def threaded_fit(_=None):
    with limit_threads(2):
        return kmeans(np.random.default_rng(0).random((80_000, 3)), 5).inertia


def test_concurrent_callers_get_the_same_answer():
    with ThreadPoolExecutor(4) as callers:
        assert set(callers.map(threaded_fit, range(4))) == {threaded_fit()}


@pytest.mark.skipif("fork" not in multiprocessing.get_all_start_methods(), reason="no fork here")
@pytest.mark.filterwarnings("ignore:.*fork")
def test_works_after_a_fork():
    expected = threaded_fit()
    with multiprocessing.get_context("fork").Pool(1) as pool:
        assert pool.apply_async(threaded_fit).get(60) == expected


def test_a_job_past_the_free_memory_is_refused_with_its_size():
    with pytest.raises(CoveyError, match=r"This needs 1,000,000.0 GB .* Sample first"):
        require_memory(1e15, "This", "Sample first.")


def test_a_library_that_sets_omp_num_threads_later_does_not_slow_covey():
    code = (
        "import os; os.environ.pop('COVEY_NUM_THREADS', 0); os.environ['OMP_NUM_THREADS'] = '3'\n"
        "import covey; os.environ['OMP_NUM_THREADS'] = '1'\n"
        "from covey.core.threads import thread_count; print(thread_count())"
    )
    assert subprocess.check_output([sys.executable, "-c", code]).strip() == b"3"


def test_a_fit_in_a_thread_that_outlives_the_main_thread():
    code = """if True:
        import threading, covey, numpy as np

        def fit():
            threading.main_thread().join()
            with covey.limit_threads(2):
                print(len(covey.KMeans(3).fit_predict(np.arange(80_000.0)[:, None])))

        threading.Thread(target=fit).start()
    """
    assert subprocess.check_output([sys.executable, "-c", code]).strip() == b"80000"
