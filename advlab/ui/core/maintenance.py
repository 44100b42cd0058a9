"""Set-up and periodic clean-up that the server's process needs once, however many visitors come."""

import gc
import threading
import time
from contextlib import suppress
from itertools import count

from threadpoolctl import threadpool_limits

from advlab import LabError, classroom, heap
from advlab.images import decoding
from advlab.server import host
from advlab.ui.core import jobs, temporary_uploads

CHECK_SECONDS = 0.2
COLLECTION_SECONDS = 30
SLACK_BYTES = 64 * 10**6
TIGHT_BYTES = 1250 * 10**6

_begun = threading.Lock()


def begin() -> None:
    """Set the process up, and start its clean-up threads. Only the first call does anything."""
    if _begun.acquire(blocking=False):
        # Each visitor has a thread already, and a pool of spinning BLAS threads would only slow the worker.
        threadpool_limits(1, "blas")
        host.allow_more_descriptors()
        heap.tune(thrifty=False)
        temporary_uploads.install()
        decoding.room_for = jobs.RUNTIME.memory.room_to_decode
        threading.Thread(target=_give_memory_back, name="advlab-memory", daemon=True).start()
        threading.Thread(target=_forget_old_rooms, name="advlab-rooms", daemon=True).start()


def _forget_old_rooms() -> None:
    time.sleep(COLLECTION_SECONDS)  # Leave the processor to the first page.
    while True:
        with suppress(LabError):
            classroom.forget_old_rooms()
        time.sleep(3600)


def _give_memory_back() -> None:
    import psutil

    process, floor = psutil.Process(), 0
    for check in count(1):
        time.sleep(CHECK_SECONDS)
        if due := check % round(COLLECTION_SECONDS / CHECK_SECONDS) == 0:
            temporary_uploads.sweep()
            gc.collect()  # Expired sessions are reference cycles, and with torch loaded Python seldom collects.
        # Returned memory must be faulted in again, so return it only periodically or after the process has grown.
        if due or process.memory_info().rss > floor + SLACK_BYTES:
            heap.return_freed_memory()
            floor = process.memory_info().rss
            heap.tune(thrifty=floor > min(TIGHT_BYTES, 0.6 * host.memory_limit()))
