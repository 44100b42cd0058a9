"""The C library's heap, which holds on to memory that has been freed. Apart from glibc's, it is left alone."""

import ctypes
import math
import platform
import sys
from functools import cache

LEAST_WORKING_BYTES = 30 * 10**6
_M_TRIM_THRESHOLD, _M_MMAP_THRESHOLD, _M_ARENA_MAX = -1, -3, -8


def return_freed_memory() -> None:
    """Give freed memory back to the system. glibc does not, when small objects lie between large freed buffers."""
    if glibc := _glibc():
        glibc.malloc_trim(0)


class Trimmer:
    """It keeps a job that repeats the same work at the memory that its first round took.

    Small objects that last, such as results and torch's compiled kernels, split up the heap's free space. New tensors
    then go elsewhere, and the process grows although it holds no more than before.
    """

    def __init__(self) -> None:
        import psutil

        self._process, self._peak = psutil.Process(), 0
        self._working: int | None = None
        self._limit = math.inf

    def check(self) -> None:
        """Call this after each step. It returns freed memory if the process has outgrown the first round."""
        self._peak = max(self._peak, resident := self._process.memory_info().rss)
        if resident > self._limit:
            self.trim()

    def trim(self) -> None:
        """Call this after each round."""
        return_freed_memory()
        resident = self._process.memory_info().rss
        self._working = self._working or max(self._peak - resident, LEAST_WORKING_BYTES)
        self._limit = resident + self._working


def tune(*, thrifty: bool) -> None:
    """Make all threads share one heap.

    With `thrifty`, large tensors are allocated outside it. That is a tenth slower, but the heap does not fragment.
    """
    if glibc := _glibc():
        glibc.mallopt(_M_ARENA_MAX, 1)
        glibc.mallopt(_M_TRIM_THRESHOLD, 64 * 2**20)
        glibc.mallopt(_M_MMAP_THRESHOLD, (1 if thrifty else 32) * 2**20)


@cache
def _glibc() -> ctypes.CDLL | None:
    return ctypes.CDLL(None) if sys.platform == "linux" and platform.libc_ver()[0] == "glibc" else None
