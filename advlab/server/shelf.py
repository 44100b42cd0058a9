"""The networks that the server holds: one copy of each, within a budget of memory. For the worker alone."""

import gc
import time
import weakref

from advlab import LabError
from advlab.networks import catalogue, devices, weights
from advlab.networks.base import Network
from advlab.networks.pretrained import Pretrained
from advlab.server import host, offer

# All four photo networks fit, or the smaller three with their fast copies. The process then stays under 2.0 GB.
BUDGET_BYTES = 800 * 10**6
# What a container must hold besides the networks: the libraries, the frames and an attack's activations.
OVERHEAD_BYTES = 900 * 10**6
# A fast copy is a luxury: it only pushes out what has lain unused for this long.
IDLE_SECONDS = 10

_loaded: dict[str, Pretrained] = {}


def get(name: str) -> Network:
    if name in offer.OFFERS and (own := offer.OFFERS[name].network):
        return own
    if name not in _loaded:
        entry, file = catalogue.entry(name), weights.fetched(name)
        if not _make_room(entry.file_bytes, 0):
            raise LabError(
                f"This server has no memory to spare for {entry.title} ({entry.megabytes} MB). "
                "Choose a smaller network, or try again when it is less busy."
            )
        host.return_freed_memory()
        device = devices.choose(offer.device).device
        _loaded[name] = Pretrained(name, file, device, has_room=lambda size: _make_room(size, IDLE_SECONDS))
    return _loaded[name]


def where(network: Network) -> str:
    kind, passed_over = network.device.type, devices.choose(offer.device).passed_over
    name = {"cuda": "a CUDA GPU", "mps": "Apple's GPU (MPS)", "cpu": "the CPU"}.get(kind, kind)
    return f"{name}, since {passed_over}" if passed_over else name


def _make_room(size: int, idle_seconds: float) -> bool:
    """Let go of fast copies, then of networks that nobody holds, the least recently used first."""
    budget = min(BUDGET_BYTES, host.memory_limit() - OVERHEAD_BYTES)

    def fits() -> bool:
        return sum(network.nbytes for network in _loaded.values()) + size <= budget

    now = time.monotonic()
    by_age = sorted(_loaded, key=lambda name: _loaded[name].last_used)
    idle = [name for name in by_age if size <= budget and now - _loaded[name].last_used >= idle_seconds]
    for name in idle:
        if not fits() and _loaded[name].drop_fast_copy():
            gc.collect()  # A traced module refers to itself.
    for name in idle:
        if not fits() and (still_held := weakref.ref(_loaded.pop(name))()):
            _loaded[name] = still_held
    return fits()
