"""Where the GPU tests run: on a card if there is one, and otherwise under Triton's interpreter."""

import os

import pytest

_REASON = "the GPU engine needs the gpu extra: run make test-gpu"
torch = pytest.importorskip("torch", reason=_REASON)
if not torch.cuda.is_available():
    os.environ["TRITON_INTERPRET"] = "1"  # read as Triton is imported
pytest.importorskip("triton", reason=_REASON)

INTERPRETED = os.environ.get("TRITON_INTERPRET") == "1"
DEVICE = "cpu" if INTERPRETED else "cuda"
# The interpreter works on masked lanes too, in NumPy, which warns of what it finds there.
MARKS = [pytest.mark.filterwarnings("ignore::RuntimeWarning:triton")]


def sized(interpreted, on_card):
    return interpreted if INTERPRETED else on_card


def on_device(array):
    return torch.tensor(array, device=DEVICE)
