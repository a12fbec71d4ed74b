"""Use after a fork. Each scene runs in a process of its own, which is killed if it hangs."""

import os
import signal
import subprocess
import sys
import textwrap
from contextlib import suppress

import pytest

from tests.segments import customers

pytestmark = pytest.mark.skipif(sys.platform != "linux", reason="only Linux forks by default")

PRELUDE = """
import multiprocessing, os, signal, threading, time, warnings
from contextlib import suppress
from pathlib import Path
warnings.simplefilter("ignore")
fork = multiprocessing.get_context("fork")

def in_child(function):
    child = fork.Process(target=function, daemon=True)
    child.start()
    child.join()
    assert child.exitcode == 0
"""


@pytest.fixture
def play(tmp_path):
    customers().write_csv(tmp_path / "in.csv")

    def run(scene):
        command = [sys.executable, "-c", PRELUDE + textwrap.dedent(scene)]
        with subprocess.Popen(command, cwd=tmp_path, start_new_session=True) as process:
            try:
                assert process.wait(timeout=120) == 0  # time enough to compile
            finally:
                with suppress(ProcessLookupError):
                    os.killpg(process.pid, signal.SIGKILL)

    return run


def test_a_pool_analyses_assigns_and_saves_as_its_parent_does(play):
    play("""
        import covey, pandas as pd, polars as pl
        frame = pl.read_csv("in.csv")
        chunked = pl.concat(frame.iter_slices(2), rechunk=False)  # pickling it needs the pool
        array = frame.select("Income (k$)", "spending").to_numpy()
        inputs = ["in.csv", array, pd.read_csv("in.csv"), chunked]
        expected = [covey.analyze(data) for data in inputs]
        expected[0].save("parent")

        def inherited(place):
            result = expected[place]
            assert result._repr_html_().startswith("<iframe")
            assert covey.plot.scatter(result).datasets and "3 stable" in repr(result)
            result.save(f"inherited{place}")
            return result.assign(inputs[place]), result

        def afresh(folder):
            result = covey.analyze("in.csv")
            os.mkdir(folder), os.chdir(folder)
            result.save(".")
            return covey.load(".").assign(covey.read_table("../in.csv"))

        with fork.Pool(1) as pool:
            results = pool.map(covey.analyze, inputs)
            replies = pool.map(inherited, range(4))
            assigned = pool.map(expected[0].model.assign, inputs)
            assigned.append(pool.apply(afresh, ["child"]))
        for want, got, (labels, returned) in zip(expected, results, replies, strict=True):
            assert got.summary() == returned.summary() == want.summary()
            assert got.table.equals(want.table) and (labels == want.labels).all()
        assert all((labels == expected[0].labels).all() for labels in assigned)
        results[0].save("returned")
        for file in Path("parent").iterdir():
            for folder in ("child", "inherited0", "returned"):
                assert Path(folder, file.name).read_bytes() == file.read_bytes()
    """)


@pytest.mark.parametrize("parent_imports", ["covey, polars", "polars"])
def test_only_the_users_own_code_used_polars_before_the_fork(play, parent_imports):
    play(f"""
        import {parent_imports}
        expected = polars.read_csv("in.csv")["spending"].to_list()

        def read():
            import covey
            assert covey.read_table("in.csv")["spending"].to_list() == expected

        in_child(read)
    """)


def test_a_polars_frame_or_column_can_be_clustered_in_a_child(play):
    play("""
        import covey, polars as pl
        frame = pl.read_csv("in.csv").select("Income (k$)", "spending")
        expected = covey.linkage(frame, "ward")
        chunked = pl.concat(frame.iter_slices(2), rechunk=False)["spending"]

        def link():
            assert (covey.linkage(frame, "ward") == expected).all()
            assert len(covey.analyze(chunked).labels) == 180

        in_child(link)
    """)


def test_a_fork_leaves_the_pickling_of_polars_frames_alone(play):
    play("""
        import copyreg, covey, polars

        def compare():
            covey.read_table("in.csv")
            assert not {polars.DataFrame, polars.Series} & set(copyreg.dispatch_table)

        in_child(compare)
    """)


def test_a_child_that_inherits_no_polars_needs_no_helper(play):
    play("""
        import covey, psutil

        def read():
            assert len(covey.read_table("in.csv")) == 180
            assert not psutil.Process().children()

        in_child(read)
    """)


def test_warnings_and_errors_come_back_and_what_cannot_travel_is_refused(play):
    play("""
        import covey, polars as pl, pytest
        frame = pl.read_csv("in.csv")

        class OnlyHere(list):
            pass

        def fail():
            with pytest.warns(covey.CoveyWarning, match="far from") as caught:
                covey.analyze(frame).assign([[50, 1e6]])
            assert caught[0].filename == "<string>"
            with pytest.raises(covey.CoveyError, match="absent.csv"):
                covey.analyze("absent.csv")
            with pytest.raises(TypeError, match="colour"):
                covey.read_table("in.csv", colour=1)
            for data in (frame.lazy(), pl.DataFrame({"a": [object()]}), OnlyHere([[1], [2]])):
                with pytest.raises(covey.CoveyError, match="spawn"):
                    covey.analyze(data)
            with pytest.raises(covey.CoveyError, match="spawn"):
                covey.analyze("in.csv", engine="dask")

        in_child(fail)
    """)


def test_the_helper_is_reused_replaced_if_it_dies_and_ends_with_its_caller(play):
    play("""
        import covey, polars, psutil, pytest
        from covey.core import forks

        def helpers():
            covey.read_table("in.csv")
            return psutil.Process().children()

        def work():
            [first] = helpers()
            assert helpers() == [first]
            if not (grandchild := os.fork()):
                os._exit(len(helpers()) != 1)
            assert os.waitpid(grandchild, 0)[1] == 0
            first.kill()
            with pytest.raises(covey.CoveyError, match="status -9"):
                helpers()

            helpers()
            threading.Timer(0.1, os.kill, [os.getpid(), signal.SIGINT]).start()
            with pytest.raises(KeyboardInterrupt):
                forks._delegate(forks.partial(time.sleep, 600))
            assert not psutil.Process().children()

            Path("pid").write_text(str(helpers()[0].pid))
            threading.Timer(0.1, os._exit, [0]).start()
            forks._delegate(forks.partial(time.sleep, 600))

        in_child(work)
        with suppress(psutil.NoSuchProcess):  # or else the scene runs out of time
            orphan = psutil.Process(int(Path("pid").read_text()))
            while orphan.status() != psutil.STATUS_ZOMBIE:
                time.sleep(0.05)
    """)


@pytest.mark.parametrize(
    "pause",
    [
        "sys.addaudithook(lambda _, args: args[:1] == ('covey.measures.members',) and stall())",
        "from covey.core.compiler import _KernelCache as C; stall_in(C, 'load_overload')",
        "from covey.measures.members import Strata as C; stall_in(C.bounds, 'func')",
    ],
    ids=["importing", "loading a kernel", "caching a property"],
)
def test_a_fork_while_another_thread_is_at_work(play, pause):
    play(f"""
        import sys, covey, numpy as np
        is_busy = threading.Event()

        def stall():
            if not is_busy.is_set():
                is_busy.set()
                time.sleep(0.5)

        def stall_in(owner, name):
            function = getattr(owner, name)
            setattr(owner, name, lambda *args: stall() or function(*args))

        def score():
            assert covey.silhouette_score(np.arange(900)[:, None], np.arange(900) // 450) > 0.5

        {pause}
        threading.Thread(target=score).start()
        assert is_busy.wait(60)
        in_child(score)
    """)
