"""Ctrl-C in the library, during jobs that would otherwise run for many minutes."""

import os
import subprocess
import sys

import pytest

SCENE = """
import faulthandler, os, sys, signal, covey, numpy as np
from functools import partial

def halves(rows):
    return np.arange(len(rows)) % 2

rows = np.random.default_rng(0).random((200_000, 64), np.float32)
signal.signal(signal.SIGINT, signal.default_int_handler)
signal.signal(signal.SIGVTALRM, lambda *_: os.kill(os.getpid(), signal.SIGINT))
jobs = (
    covey.KMeans(300, n_init=20, tol=0).fit,
    covey.FuzzyCMeans(300, tol=0).fit,
    covey.DBSCAN(2.0).fit,
    covey.HDBSCAN().fit,
    *(partial(covey.linkage, method=name) for name in ("single", "average", "centroid", "ward")),
    lambda rows: covey.silhouette_samples(rows, halves(rows)),
    covey.GaussianMixture(30, tol=0, init_params="random_from_data").fit,
    lambda rows: covey.ReducedSVC(kernel="sigmoid").fit(rows, halves(rows)),
)
is_svm = sys.argv[1] == "svm"
for job in jobs[-1:] if is_svm else jobs[:-1]:
    job(rows[:1000])  # compiles
    faulthandler.dump_traceback_later(45, exit=True)
    signal.setitimer(signal.ITIMER_VIRTUAL, 0.7)  # of processor time, so the job is under way
    try:
        job(rows)
    except KeyboardInterrupt:
        print("stopped", flush=True)
    faulthandler.cancel_dump_traceback_later()
if is_svm:
    os._exit(0)  # scikit-learn's solver cannot be stopped, and Python would wait for it
faulthandler.dump_traceback_later(45, exit=True)  # no thread may keep the process alive
"""


@pytest.mark.skipif(os.name != "posix", reason="needs interval timers")
@pytest.mark.parametrize(("jobs", "count"), [("own", 10), ("svm", 1)])
def test_ctrl_c_stops_each_long_job_and_the_next_one_runs(jobs, count):
    done = subprocess.run([sys.executable, "-c", SCENE, jobs], stdout=subprocess.PIPE, check=True)
    assert done.stdout.split() == [b"stopped"] * count
