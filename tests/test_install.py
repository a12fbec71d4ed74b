"""Installs Covey as a user would. These download packages, so `make test-install` runs them."""

import json
import os
import subprocess
import sys
from pathlib import Path

import pytest

ROOT = Path(__file__).parents[1]
PYTHONS = os.environ.get("COVEY_TEST_PYTHONS", "").split()
pytestmark = pytest.mark.skipif(not PYTHONS, reason="`make test-install` runs these")


def run(*command, **options):
    return subprocess.run(command, check=True, stdout=subprocess.PIPE, **options).stdout


@pytest.mark.parametrize("python", PYTHONS or [None])
@pytest.mark.parametrize("source", ["wheel", "git"])
def test_a_read_only_install_runs_the_main_job_elsewhere(python, source, tmp_path):
    package = f"git+{ROOT.as_uri()}"
    if source == "wheel":
        run(sys.executable, "-m", "pip", "wheel", "-q", "--no-deps", "-w", tmp_path, ROOT)
        package = next(tmp_path.glob("covey-*.whl"))
    run(python, "-m", "venv", tmp_path / "env")
    scripts = tmp_path / "env" / "bin"
    run(scripts / "python", "-m", "pip", "install", "-q", package)
    (installed,) = tmp_path.glob("env/lib/*/site-packages/covey")
    run("chmod", "-R", "a-w", installed)
    before = set(installed.rglob("*"))

    options = {"cwd": tmp_path, "env": {**os.environ, "COVEY_CACHE_DIR": str(tmp_path / "cache")}}
    run(scripts / "python", ROOT / "examples" / "menu.py", "menu.csv", **options)
    command = scripts / "covey", "analyze", "menu.csv", "--out", "out", "--json"
    assert json.loads(run(*command, **options))["k"] == 4
    assert (tmp_path / "out" / "report.html").stat().st_size > 500_000
    assert set(installed.rglob("*")) == before

    compiled = {entry: entry.stat().st_mtime_ns for entry in tmp_path.glob("cache/kernels/*")}
    run(*command, **options)
    assert compiled
    assert compiled == {
        entry: entry.stat().st_mtime_ns for entry in tmp_path.glob("cache/kernels/*")
    }
    run("chmod", "-R", "u+w", installed)
