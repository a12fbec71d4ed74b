"""The GPU engine where there is no GPU. Each case needs a process of its own."""

import importlib.util
import os
import subprocess
import sys
from pathlib import Path

import pytest

_ASK_EVERYWHERE = """
import numpy as np, covey
X = np.arange(12.0).reshape(6, 2)
for call in (
    lambda: covey.KMeans(2, engine="gpu").fit(X),
    lambda: covey.FuzzyCMeans(2, engine="gpu").fit(X),
    lambda: covey.DBSCAN(engine="gpu").fit(X),
    lambda: covey.HDBSCAN(engine="gpu").fit(X),
    lambda: covey.silhouette_score(X, [0, 0, 0, 1, 1, 1], engine="gpu"),
    lambda: covey.analyze(X, engine="gpu"),
):
    try:
        call()
    except covey.CoveyError as error:
        print(error)
"""


def run(*arguments):
    settings = os.environ | {"CUDA_VISIBLE_DEVICES": "", "TRITON_INTERPRET": "0"}
    command, root = [sys.executable, *arguments], Path(__file__).parents[2]
    return subprocess.check_output(command, env=settings, cwd=root, text=True).splitlines()


def skip_without_the_extra():
    if not all(map(importlib.util.find_spec, ["torch", "triton"])):
        pytest.skip("the GPU engine needs the gpu extra: run make test-gpu")


def test_asking_without_the_extra_is_an_error():
    messages = run("-c", "import sys; sys.modules['triton'] = None" + _ASK_EVERYWHERE)
    assert ["gpu extra" in message for message in messages] == [True] * 6


def test_asking_without_a_card_is_an_error():
    skip_without_the_extra()
    assert ["an NVIDIA GPU" in message for message in run("-c", _ASK_EVERYWHERE)] == [True] * 6


def test_the_kernels_compile_without_a_card():
    skip_without_the_extra()
    compiled = run("-m", "tests.engines.compile_kernels")
    expected = {"screen", "screen_far_movers", "decide_exactly", "_mean_distances", "_bound_blocks"}
    assert expected < set(compiled)
