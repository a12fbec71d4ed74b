import json
import os
import subprocess
import sys
from collections import namedtuple

import numba
import numpy as np
import psutil

from covey.core import precompile
from covey.core.precompile import KERNEL_LIST, decode_type, encode_type

Pair = namedtuple("Pair", "values count")

HELPED = """
import psutil, numpy as np, covey.core.precompile as precompile
from covey.core.extremes import column_extremes, value_range, _extend_ranges

entry = ["covey.core.extremes:_extend_ranges", "float64 2 C", "float64 1 C", "float64 1 C"]
open("list.json", "w").write(precompile.json.dumps([[entry, ["covey.gone:kernel"]]]))
precompile._HELP = precompile._HELP.replace("p.run", "p.KERNEL_LIST = p.Path('list.json'); p.run")
with precompile.compiling_in_parallel():
    value_range(np.ones(3))
    helpers = psutil.Process().children()
    psutil.wait_procs(helpers)
    column_extremes(np.ones((3, 3)))
print(len(helpers), len(_extend_ranges.stats.cache_misses))
"""


def test_types_survive_json():
    for value in (np.ones((2, 2), bool).T, None, 1.5, (1, True), Pair(np.ones(1, "u4"), (2, 3))):
        kind = numba.typeof(value)
        assert decode_type(json.loads(json.dumps(encode_type(kind)))) == kind


def test_a_helper_compiles_ahead_and_none_starts_once_the_cache_is_full(tmp_path):
    environment = os.environ | {"COVEY_CACHE_DIR": str(tmp_path), "COVEY_NUM_THREADS": "2"}
    for expected in (["1", "0"], ["0", "0"]):
        command = [sys.executable, "-c", HELPED]
        output = subprocess.check_output(command, cwd=tmp_path, env=environment, text=True)
        assert output.split() == expected


def test_a_first_task_starts_a_helper_though_nothing_is_compiled(tmp_path, monkeypatch):
    (tmp_path / "task.py").write_text("import os\ndef run(): os.mkdir(__file__ + '.done'); exit()")
    monkeypatch.syspath_prepend(tmp_path)
    monkeypatch.setattr(precompile, "default_thread_count", lambda: 2)
    earlier = set(psutil.Process().children())
    with precompile.compiling_in_parallel("task:run"):
        psutil.wait_procs(set(psutil.Process().children()) - earlier)
    assert (tmp_path / "task.py.done").is_dir()


def test_the_list_names_most_of_the_kernels_in_use(tmp_path):
    subprocess.run([sys.executable, "-m", "tests.core.first_run", tmp_path / "used"], check=True)
    used, listed = (
        {json.dumps(entry) for part in json.loads(path.read_text()) for entry in part}
        for path in (tmp_path / "used", KERNEL_LIST)
    )
    assert len(used & listed) > 0.7 * len(used | listed), "Run: python -m tests.core.first_run"
