"""Runs compiled loops on several threads.

Plain threads around kernels that release the GIL are safe after a fork and inside other pools,
which numba's own threading layers are not.
"""

from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from typing import TypeVar

from numba import config

T = TypeVar("T")

# Several spans a thread, so that a slow core does not hold up the rest.
SPANS_PER_THREAD = 4


def in_spans(work: Callable[[int, int], T], total: int, least: int, threads: int | None) -> list[T]:
    """Call `work(start, stop)` over `range(total)`, in multiples of `least`. Results keep their order."""
    threads = threads or config.NUMBA_NUM_THREADS
    if threads == 1 or total <= least:
        return [work(0, total)]
    step = least * -(-total // (least * threads * SPANS_PER_THREAD))
    with ThreadPoolExecutor(threads) as pool:
        return list(pool.map(lambda start: work(start, min(start + step, total)), range(0, total, step)))
