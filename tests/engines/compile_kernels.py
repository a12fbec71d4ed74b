"""Compiles the GPU kernels for an H100 on a machine without one, and prints their names.

The interpreter accepts code that the compiler does not. Here a launch only compiles, so results
are rubbish and the calls stay below any loop that would read them.
"""

from unittest.mock import Mock, patch

import numpy as np
import torch
import triton
from triton.backends.compiler import GPUTarget

from covey.engines.gpu.rows import GpuRows
from covey.engines.gpu.shortlists import Shortlister
from covey.measures.members import Members
from covey.measures.silhouette.gpu import own_and_nearest
from covey.methods.fuzzy.gpu import weighted_sums
from covey.methods.kmeans.gpu.tracker import GpuTracker
from covey.methods.kmeans.passes import CentreSpace

_launch = triton.JITFunction.run


def compile_only(kernel, *arguments, **options):
    print(_launch(kernel, *arguments, **options | {"warmup": True}).name)


def main():
    X = torch.rand(600, 20)
    for k, weights in ((3, None), (512, X[:, 0].double())):
        tracker = GpuTracker(X, weights)
        tracker.assign(X[:k].double().numpy())
        tracker.squares()
    GpuRows(X).gather(weighted_sums, CentreSpace(), np.ones((3, 20)), 1.5)
    for metric, columns in (("euclidean", 20), ("haversine", 2)):
        own_and_nearest(GpuRows(X[:, :columns]), Members.of(np.arange(600) % 3, 3), metric)
    everyone = torch.arange(600)
    for manhattan in (False, True):
        Shortlister(X.double(), manhattan).shortlist(everyone, 1, X[:, 0].double(), everyone.int())


if __name__ == "__main__":
    driver = Mock(**{"get_current_target.return_value": GPUTarget("cuda", 90, 32)})
    triton.runtime.driver.set_active(driver)
    with (
        patch("covey.engines.gpu.device._INTERPRETED", True),
        patch.object(triton.JITFunction, "run", compile_only),
        patch("covey.methods.kmeans.gpu.codes.magnitudes", return_value=(0.01, 1.0)),
        patch("covey.engines.gpu.sums.magnitudes", return_value=(0.01, 1.0)),
    ):
        main()
