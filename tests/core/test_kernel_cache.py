import os
import subprocess
import sys

import pytest

CALLER = """
from covey.core.kernel import kernel
from made.callee import OFFSET, scaled

@kernel
def answer(x):
    return scaled(x) + OFFSET
"""
CALLEE = """
from covey.core.kernel import kernel
OFFSET = {offset}

@kernel(inline=True)
def scaled(x):
    return x * {factor}
"""
RUN = "from made.caller import answer; print(answer({}), len(answer.stats.cache_misses))"


@pytest.fixture
def package(tmp_path):
    (tmp_path / "made").mkdir()
    (tmp_path / "made/caller.py").write_text(CALLER)
    (tmp_path / "made/callee.py").write_text(CALLEE.format(factor=2, offset=0))
    return tmp_path


def start(folder, value=10, cache="cache", **environment):
    environment = {**os.environ, "COVEY_CACHE_DIR": str(folder / cache), **environment}
    command = [sys.executable, "-B", "-c", RUN.format(value)]
    return subprocess.Popen(command, cwd=folder, env=environment, stdout=subprocess.PIPE, text=True)


def run(*arguments, **options):
    """The kernel's answer, and how many times it compiled."""
    return start(*arguments, **options).communicate()[0].split()


def test_a_second_process_compiles_nothing_until_a_callee_or_flag_changes(package):
    assert run(package) == ["20", "1"]
    assert run(package) == ["20", "0"]
    (package / "made/callee.py").write_text(CALLEE.format(factor=3, offset=1))
    assert run(package) == ["31", "1"]
    assert run(package, NUMBA_OPT="1") == ["31", "1"]


def test_a_damaged_cache_is_replaced(package):
    run(package)
    for entry in (package / "cache/kernels").iterdir():
        entry.write_bytes(entry.read_bytes()[:-100])
    assert run(package) == ["20", "1"]
    assert run(package) == ["20", "0"]


def test_runs_with_nowhere_to_write(package):
    assert run(package, cache="made/caller.py/cache") == ["20", "1"]


def test_processes_can_race_on_a_cold_cache(package):
    racers = [start(package, value) for value in (10, 1.5, 10, 1.5)]
    assert [racer.communicate()[0].split()[0] for racer in racers] == ["20", "3.0", "20", "3.0"]
    assert (run(package), run(package, 1.5)) == (["20", "0"], ["3.0", "0"])
