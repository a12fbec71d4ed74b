"""The GPU engine, and the Triton steps that methods share. Only this engine needs PyTorch."""

from covey.core.errors import CoveyError

try:
    import torch  # noqa: F401
    import triton  # noqa: F401
except ImportError as error:
    raise CoveyError(
        f"The GPU engine needs PyTorch and Triton ({error}). Install Covey with its gpu extra, or "
        "use the local engine."
    ) from error
