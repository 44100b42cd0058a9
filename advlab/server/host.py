"""The limits of the machine on this process: memory, cores and open files. A container may lower them."""

import os
import sys
from contextlib import suppress
from functools import cache
from pathlib import Path

MOST_DESCRIPTORS = 10240  # As many as macOS allows.
_CGROUP_LIMITS = (Path("/sys/fs/cgroup/memory.max"), Path("/sys/fs/cgroup/memory/memory.limit_in_bytes"))


@cache
def memory_limit() -> int:
    """Return the bytes of memory that the machine, or the container, allows."""
    import psutil

    limits = [path.read_text().strip() for path in _CGROUP_LIMITS if path.exists()]
    return min([psutil.virtual_memory().total, *(int(limit) for limit in limits if limit.isdigit())])


def cores() -> int:
    """Return the number of cores that this process may use."""
    return len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1


def allow_more_descriptors() -> None:
    """Raise the limit on open files, which on macOS starts at 256.

    Streamlit holds several for each session, and keeps them for two minutes after a reload.
    """
    if sys.platform != "win32":
        import resource

        soft, hard = resource.getrlimit(resource.RLIMIT_NOFILE)
        wanted = MOST_DESCRIPTORS if hard == resource.RLIM_INFINITY else min(hard, MOST_DESCRIPTORS)
        if 0 <= soft < wanted:
            with suppress(ValueError, OSError):
                resource.setrlimit(resource.RLIMIT_NOFILE, (wanted, hard))
