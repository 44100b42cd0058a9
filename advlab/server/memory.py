"""The budget of memory, for the models and for images while they are decoded. This needs no torch.

Models that live on a GPU count against a second budget, of that GPU's memory.
"""

import gc
import threading
import time
import weakref
from collections.abc import Callable, Iterator
from contextlib import AbstractContextManager, contextmanager
from typing import Protocol

from advlab import heap
from advlab.server import host

# All four photo networks fit, or the smaller three with their fast paths. The process then stays under 2.0 GB.
BUDGET_BYTES = 600 * 10**6
# What a container must hold besides: the libraries, the frames and the attacks' activations.
OVERHEAD_BYTES = 900 * 10**6
# What these take of the budget. SmolVLM really takes more, and this leaves room to build ResNet-34's quantised copy.
MODEL_BYTES = {"detector": 300 * 10**6, "assistant": 380 * 10**6}
GPU_MODEL_BYTES = {"detector": 170 * 10**6, "assistant": 1030 * 10**6}  # There, their weights are all in float32.
GPU_SHARE = 0.5  # Of a GPU's free memory, for models. The rest is for the attacks' activations.
LEAST_HOST_BYTES = {"detector": 2100 * 10**6, "assistant": 2300 * 10**6}
# A model that has been unused for this long is idle, and is the first to be unloaded.
IDLE_SECONDS = 10
# The longest wait for a running step to finish with a model that is being unloaded.
RELEASE_SECONDS = 10


class Entry(Protocol):
    """A model in the cache, whose memory counts against the budget."""

    @property
    def last_used(self) -> float:
        """When the model was last used, by `time.monotonic`."""

    @property
    def nbytes(self) -> int:
        """What the model takes of the budget, which is 0 while it is unloaded."""

    def drop_fast_path(self) -> bool:
        """Free the faster copy, and return whether there was one."""

    def unload(self) -> weakref.ref[object]:
        """Drop the weights, and return a weak reference that dies once no running step holds them."""


class MemoryBudget:
    """It decides which of its `entries` are unloaded when something else needs memory.

    Args:
        capacity: The budget in bytes. By default it is what the host's memory allows.
    """

    def __init__(self, capacity: int | None = None) -> None:
        self._capacity = capacity
        self.entries: list[Entry] = []
        # Held while a model is loaded or an image decoded, since both need more at their peak than they keep.
        self._lock = threading.Condition()
        self._reserved = 0  # For a caller who is waiting until the models that it unloaded are free.

    @contextmanager
    def room(self, size: int, may_unload: Callable[[Entry], bool]) -> Iterator[bool]:
        """Make room for `size` bytes by unloading entries that `may_unload` accepts, and yield whether they fit."""
        with self._lock:
            self._lock.wait_for(lambda: not self._reserved or self._fits(size))
            self._make_room(size, may_unload, RELEASE_SECONDS)
            try:
                yield self._fits(size)
            finally:
                heap.return_freed_memory()

    def room_to_decode(self, size: int) -> AbstractContextManager[bool]:
        """Make room to decode an image. Any model may be unloaded for it, and is loaded again when next used."""
        return self.room(size, lambda _: True)

    def has_spare_room(self, size: int) -> bool:
        """Return whether `size` bytes fit, for something optional. It never waits, and unloads only idle models."""
        if not self._lock.acquire(blocking=False):
            return False
        try:
            idle = list(filter(_is_idle, self.entries))
            if self._fits(size - sum(entry.nbytes for entry in idle)):
                self._make_room(size, idle.__contains__, 0)
            return self._fits(size)
        finally:
            self._lock.release()

    def _used(self) -> int:
        return sum(entry.nbytes for entry in self.entries)

    def _fits(self, size: int) -> bool:
        on_host = min(BUDGET_BYTES, host.memory_limit() - OVERHEAD_BYTES)
        return self._used() + self._reserved + size <= (on_host if self._capacity is None else self._capacity)

    def _make_room(self, size: int, may_unload: Callable[[Entry], bool], timeout: float) -> None:
        """Drop idle models' fast paths, and then unload models: first the idle ones, and then the smallest."""
        if self._fits(size):
            return
        before, candidates = (
            self._used(),
            sorted(filter(may_unload, self.entries), key=lambda e: (not _is_idle(e), e.nbytes)),
        )
        for entry in filter(_is_idle, candidates):
            if not self._fits(size):
                entry.drop_fast_path()
        unloaded = [entry.unload() for entry in candidates if entry.nbytes and not self._fits(size)]
        gc.collect()
        reserved, deadline = max(size, before - self._used()), time.monotonic() + timeout
        self._reserved += reserved
        while any(weights() is not None for weights in unloaded) and time.monotonic() < deadline:
            self._lock.wait(0.02)  # This releases the lock, so whatever fits meanwhile goes ahead.
        self._reserved -= reserved
        self._lock.notify_all()
        heap.return_freed_memory()


def _is_idle(entry: Entry) -> bool:
    return time.monotonic() - entry.last_used >= IDLE_SECONDS


def host_can_hold(name: str) -> bool:
    """Return whether this machine has the memory for the "detector" or the "assistant"."""
    return host.memory_limit() >= LEAST_HOST_BYTES[name]
