"""Getting the default network ready while a visitor reads the home page, so that their first attack is no slower."""

import os
import threading
from contextlib import suppress

from advlab import LabError, photos
from advlab.networks import catalogue, weights
from advlab.server import host
from advlab.server.runtime import Runtime

SWITCH = "ADVLAB_PRELOAD"
LEAST_HOST_BYTES = 4 * 10**9  # On a smaller host, a class that stays with the digits needs the memory more.
DELAY_SECONDS = 1.5  # The page is drawn first.

_begun = threading.Lock()


def begin(runtime: Runtime) -> None:
    """Start preloading, on a host with memory to spare. Only the first call does anything."""
    if _begun.acquire(blocking=False) and os.environ.get(SWITCH) != "0" and host.memory_limit() >= LEAST_HOST_BYTES:
        timer = threading.Timer(DELAY_SECONDS, _preload, [runtime])
        timer.daemon = True
        timer.start()


def _preload(runtime: Runtime) -> None:
    """Nothing is downloaded unasked. Any failure is left for the visitor's own attack to report."""

    def attack() -> None:
        next(photos.pgd(runtime.network(catalogue.DEFAULT), photos.sample(), 0, steps=2))

    with suppress(LabError):
        if weights.is_on_disk(catalogue.DEFAULT):
            weights.in_background(catalogue.DEFAULT).result.result()
            runtime.worker.call(attack)
