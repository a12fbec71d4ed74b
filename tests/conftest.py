import json
import os
from pathlib import Path

import numpy as np
import pytest
from hypothesis import HealthCheck, settings

settings.register_profile(
    "covey",
    derandomize=True,
    deadline=None,
    max_examples=int(os.environ.get("COVEY_TEST_EXAMPLES", 40)),
    database=None,
    suppress_health_check=list(HealthCheck),
)
settings.load_profile("covey")

DATA = Path(__file__).parent / "data"
SHARED = Path(__file__).parents[2] / "shared" / "data"


@pytest.fixture(scope="session")
def shared():
    """The folder of public data that sits beside the checkout."""
    if not SHARED.is_dir():
        pytest.skip("../shared/data is absent")
    return SHARED


@pytest.fixture(scope="session")
def four_groups():
    """The generated four-group set, scaled as R's scale() does."""
    rows = np.loadtxt(DATA / "four_groups.csv", delimiter=",", skiprows=1)
    return (rows - rows.mean(axis=0)) / rows.std(axis=0, ddof=1)


@pytest.fixture(scope="session")
def r_answers():
    """R's results on `four_groups`."""
    return json.loads((DATA / "four_groups.json").read_text())


@pytest.fixture(scope="module")
def dask_client():
    """A scheduler and two worker processes on loopback."""
    distributed = pytest.importorskip("distributed", reason="the dask extra is not installed")
    options = {"host": "127.0.0.1", "dashboard_address": "127.0.0.1:0", "silence_logs": 50}
    with (
        distributed.LocalCluster(n_workers=2, threads_per_worker=1, **options) as cluster,
        distributed.Client(cluster) as client,
    ):
        yield client


@pytest.fixture
def load(tmp_path):
    """Saves text or bytes as a file, and reads it."""
    from covey.files.read import load_table

    def save_and_load(content, saved_as="utf-8", name="table.csv", **options):
        path = tmp_path / name
        path.write_bytes(content if isinstance(content, bytes) else content.encode(saved_as))
        return load_table(path, **options)

    return save_and_load
