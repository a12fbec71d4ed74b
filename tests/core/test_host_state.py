"""Using the library leaves the process, and other libraries, as it found them."""

import subprocess
import sys

import pytest

SCENE = """
import copy, copyreg, gc, logging, os, signal, sys, threading, warnings
import dask, dask.array, dask.dataframe, distributed, numba, numpy as np, polars as pl, sklearn
import scipy.stats, sklearn.cluster, sklearn.mixture, sklearn.svm
from threadpoolctl import threadpool_info

def state():
    return {
        "environment": dict(os.environ),
        "folder and path": (os.getcwd(), list(sys.path)),
        "hooks": (sys.excepthook, sys.unraisablehook, threading.excepthook),
        "signals": [signal.getsignal(each) for each in (signal.SIGINT, signal.SIGTERM)],
        "collector": (gc.isenabled(), gc.get_threshold(), gc.get_freeze_count()),
        "logging": (logging.root.manager.disable, logging.getLogger("distributed").level),
        "numpy's seed": (np.random.get_state()[1].tolist(), np.random.get_state()[2]),
        "numpy": (np.geterr(), np.get_printoptions()),
        "numba": {key: repr(value) for key, value in vars(numba.config).items() if key.isupper()},
        "polars": (pl.Config.state(), pl.DataFrame in copyreg.dispatch_table),
        "scikit-learn": sklearn.get_config(),
        "dask": copy.deepcopy(dask.config.config),
        "thread pools": {each["filepath"]: each["num_threads"] for each in threadpool_info()},
    }

rows = np.random.default_rng(0).normal(size=(300, 2)) + np.arange(300)[:, None] % 3 * 9
before = state()
import covey
covey.analyze(rows).save(sys.argv[1])
covey.GaussianMixture(3, random_state=0).fit(rows)
covey.ReducedSVC().fit(rows, np.arange(300) % 3)
covey.analyze(dask.array.from_array(rows, chunks=100), method="kmeans", k=3)
after = state()
print([name for name in before if before[name] != after[name]])
"""


def test_no_setting_changes(tmp_path):
    pytest.importorskip("distributed", reason="the dask extra is not installed")
    assert subprocess.check_output([sys.executable, "-c", SCENE, tmp_path], text=True) == "[]\n"
