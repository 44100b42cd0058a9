"""The one budget of memory, for the networks and for pictures while they are decoded. This needs no torch."""

import gc
import threading
import time
import weakref
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import Protocol

from advlab.server import host

# All four photo networks fit, or the smaller three with their fast paths. The process then stays under 2.0 GB.
BUDGET_BYTES = 600 * 10**6
# What a container must hold besides: the libraries, the frames and the attacks' activations.
OVERHEAD_BYTES = 900 * 10**6
# What these take of the budget. The assistant really takes more, and this leaves room to build ResNet-34's twin.
MODEL_BYTES = {"detector": 240 * 10**6, "assistant": 380 * 10**6}
LEAST_HOST_BYTES = {"detector": 1700 * 10**6, "assistant": 2300 * 10**6}
# What has been used more lately than this is in use, and makes way only for a picture, and only for a while.
IDLE_SECONDS = 10
# The longest wait for a step in hand to finish with a network.
RELEASE_SECONDS = 10


class Tenant(Protocol):
    @property
    def last_used(self) -> float: ...

    @property
    def nbytes(self) -> int: ...

    def drop_fast_path(self) -> bool: ...

    def unload(self) -> weakref.ref[object]:
        """The reference dies when the memory is free."""


tenants: list[Tenant] = []
# Held while a network is loaded or a picture decoded, since both need more at their peak than they keep.
lock = threading.RLock()


def _fits(size: int) -> bool:
    budget = min(BUDGET_BYTES, host.memory_limit() - OVERHEAD_BYTES)
    return sum(tenant.nbytes for tenant in tenants) + size <= budget


def make_room(size: int, may_go: Callable[[Tenant], bool]) -> bool:
    """Let go of fast paths and then of networks: first the idle ones, and then those that come back quickest."""
    if _fits(size):
        return True
    now = time.monotonic()
    leaving = sorted(filter(may_go, tenants), key=lambda one: (now - one.last_used < IDLE_SECONDS, one.nbytes))
    for tenant in leaving:
        if not _fits(size) and now - tenant.last_used >= IDLE_SECONDS:
            tenant.drop_fast_path()
    going = [tenant.unload() for tenant in leaving if tenant.nbytes and not _fits(size)]
    gc.collect()
    while any(weights() is not None for weights in going) and time.monotonic() < now + RELEASE_SECONDS:
        time.sleep(0.02)
    host.return_freed_memory()
    return _fits(size)


def has_room_for_a_luxury(size: int) -> bool:
    """It never waits, and only pushes out what lies idle."""
    if not lock.acquire(blocking=False):
        return False
    try:
        now = time.monotonic()
        idle = [tenant for tenant in tenants if tenant.nbytes and now - tenant.last_used >= IDLE_SECONDS]
        return _fits(size - sum(tenant.nbytes for tenant in idle)) and make_room(size, idle.__contains__)
    finally:
        lock.release()


@contextmanager
def room_to_decode(size: int) -> Iterator[None]:
    """No picture is refused for it: networks make way, and are loaded again afterwards."""
    with lock:
        make_room(size, lambda _: True)
        try:
            yield
        finally:
            host.return_freed_memory()
