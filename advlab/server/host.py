"""What the machine allows this process. In a container that is less than the machine has."""

import ctypes
import os
import platform
import sys
from contextlib import suppress
from functools import cache
from pathlib import Path

MOST_DESCRIPTORS = 10240  # As many as macOS allows.
# M_ARENA_MAX, M_MMAP_THRESHOLD and M_TRIM_THRESHOLD. Most of a ResNet's activations stay in the heap.
_MALLOC_OPTIONS = {-8: 1, -3: 2**20, -1: 64 * 2**20}
_CGROUP_LIMITS = (Path("/sys/fs/cgroup/memory.max"), Path("/sys/fs/cgroup/memory/memory.limit_in_bytes"))


@cache
def memory_limit() -> int:
    import psutil

    limits = [path.read_text().strip() for path in _CGROUP_LIMITS if path.exists()]
    return min([psutil.virtual_memory().total, *(int(limit) for limit in limits if limit.isdigit())])


def return_freed_memory() -> None:
    """Small frames kept among an attack's large buffers stop glibc from returning the gaps by itself."""
    if glibc := _glibc():
        glibc.malloc_trim(0)


def keep_the_heap_small() -> None:
    """Left alone, glibc keeps a heap for each thread, and every heap as large as its largest pass ever was."""
    if glibc := _glibc():
        for option, value in _MALLOC_OPTIONS.items():
            glibc.mallopt(option, value)


@cache
def _glibc() -> ctypes.CDLL | None:
    return ctypes.CDLL(None) if sys.platform == "linux" and platform.libc_ver()[0] == "glibc" else None


def cores() -> int:
    return len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1


def allow_more_descriptors() -> None:
    """Streamlit holds several for each session, also for two minutes after a reload, and macOS starts at 256."""
    if sys.platform != "win32":
        import resource

        soft, hard = resource.getrlimit(resource.RLIMIT_NOFILE)
        wanted = MOST_DESCRIPTORS if hard == resource.RLIM_INFINITY else min(hard, MOST_DESCRIPTORS)
        if 0 <= soft < wanted:
            with suppress(ValueError, OSError):
                resource.setrlimit(resource.RLIMIT_NOFILE, (wanted, hard))
