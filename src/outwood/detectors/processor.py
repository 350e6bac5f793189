"""What this machine's vector registers hold, told without importing numba."""

import os
from functools import cache

import numpy as np
from numpy.typing import DTypeLike

from outwood.detectors.base import Array

CACHE_LINE = 64
# numba uses none on these.
_WITHOUT_AVX = ("generic", "corei7-avx", "core-avx-i", "sandybridge", "ivybridge", "nocona")


@cache
def features() -> str:
    """Those that numba compiles for."""
    from llvmlite import binding

    if (asked := os.environ.get("NUMBA_CPU_FEATURES")) is not None:
        return asked
    name = os.environ.get("NUMBA_CPU_NAME") or binding.get_host_cpu_name()
    if name.lower() in _WITHOUT_AVX or os.environ.get("NUMBA_ENABLE_AVX") == "0":
        return ""
    try:
        return str(binding.get_host_cpu_features().flatten())
    except RuntimeError:
        return str(name)


def register_width() -> int:
    """In float32."""
    return 16 if "+avx512f" in features() else 8 if "+avx" in features() else 4


def lanes() -> int:
    """The rows in a tile. Eight registers are enough to hide latency, and few enough not to spill."""
    return 8 * register_width()


def can_shuffle() -> bool:
    """Whether one instruction gives each lane of a register its pick from another."""
    return "+avx2" in features()


def room(size: int, kind: DTypeLike) -> Array:
    """Zeros that start on a cache line, so that no vector load straddles two."""
    spare = np.zeros(size + CACHE_LINE, kind)
    skip = -spare.ctypes.data % CACHE_LINE // spare.itemsize
    return spare[skip : skip + size]
