import os
import subprocess
import sys
import textwrap

import pytest

from covey.core.disk_cache import cached_bytes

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


def run_code(folder, code):
    environment = {**os.environ, "COVEY_CACHE_DIR": str(folder / "cache")}
    command = [sys.executable, "-B", "-c", textwrap.dedent(code)]
    return subprocess.check_output(command, cwd=folder, env=environment, text=True).split()


def test_a_file_that_changes_between_import_and_call_does_not_poison_the_cache(package):
    edit = CALLEE.format(factor=3, offset=0)
    code = f"""
        from made.caller import answer
        open("made/callee.py", "w").write({edit!r})
        print(answer(10))
    """
    assert run_code(package, code) == ["20"]
    assert run(package) == ["30", "1"]


def test_a_new_comment_or_neighbour_compiles_nothing(package):
    run(package)
    source = "# A comment.\n" + CALLEE.format(factor=2, offset=0) + "\ndef neighbour(): pass\n"
    (package / "made/callee.py").write_text(source)
    assert run(package) == ["20", "0"]


def test_reordering_the_fields_of_a_named_tuple_compiles_again(package):
    code = """
        from collections import namedtuple
        from covey.core.kernel import kernel
        Pair = namedtuple("Pair", {!r})
        print(kernel(lambda pair: pair.a)(Pair(a=1, b=2)))
    """
    assert [run_code(package, code.format(fields)) for fields in ("a b", "b a")] == [["1"], ["1"]]


@pytest.mark.parametrize(
    "change",
    [
        "sys.modules['covey.core.compiler'] = None",
        "del numba.core.compiler.CompileResult._rebuild, numba.core.compiler.CompileResult._reduce",
        "import covey.core.compiler as c; c.read_entry = lambda _: None; c._KernelLibrary = None",
    ],
    ids=["a module moves", "the cache's calls go", "the compiler's classes change"],
)
def test_kernels_compile_afresh_if_numbas_private_calls_change(package, change):
    run(package)
    code = f"import sys, numba.core.compiler; {change}; {RUN.format(10)}"
    assert run_code(package, code) == ["20", "1"]


def test_read_only_arrays_share_a_kernels_code_and_stay_read_only_for_other_functions(package):
    code = """
        import numba, numpy as np, pytest
        from covey.core.kernel import kernel

        first = kernel(lambda values, pair: values[0, 0] + pair[0][0, 0])

        @numba.njit
        def overwrite(values):
            values[0, 0] = 0

        overwrite(np.ones((2, 2)))
        frozen = np.ones((2, 2))
        frozen.flags.writeable = False
        for values in (frozen, np.ones((2, 2)), frozen):
            assert first(values, (values, 1)) == 2
        with pytest.raises(numba.TypingError):
            overwrite(frozen)
        print(len(first.signatures), frozen.sum())
    """
    assert run_code(package, code) == ["1", "4.0"]


def test_a_truncated_file_is_made_again(tmp_path, monkeypatch):
    monkeypatch.setenv("COVEY_CACHE_DIR", str(tmp_path))
    assert cached_bytes("script.js", lambda: b"first") == b"first"
    assert cached_bytes("script.js", lambda: b"second") == b"first"
    [entry] = tmp_path.iterdir()
    entry.write_bytes(entry.read_bytes()[:-1])
    assert cached_bytes("script.js", lambda: b"third") == b"third"
