"""The processor that kernels compile for. NUMBA_CPU_NAME and NUMBA_CPU_FEATURES override it."""

from llvmlite import binding
from numba.core import codegen, config

CPU_NAME: str = config.CPU_NAME or binding.get_host_cpu_name()
CPU_FEATURES: str = (
    codegen.get_host_cpu_features() if config.CPU_FEATURES is None else config.CPU_FEATURES
)


def has_feature(name: str) -> bool:
    return f"+{name}" in CPU_FEATURES.split(",")


REGISTER_BYTES = 64 if has_feature("avx512bw") else 32 if has_feature("avx2") else 16
LANES_64 = REGISTER_BYTES // 8
LANES_32 = REGISTER_BYTES // 4
