"""Everything that the visitors of one server share: the scheduler, the model cache and the memory budget."""

import gc
import platform
import sys
from collections.abc import Hashable, Iterator
from contextlib import contextmanager
from dataclasses import replace
from types import ModuleType
from typing import TYPE_CHECKING, Any

from cachetools import LRUCache

from advlab.networks.cache import ModelCache
from advlab.runs import available
from advlab.server import scheduler
from advlab.server.memory import GPU_SHARE, MemoryBudget
from advlab.server.worker import Limits, Worker

if TYPE_CHECKING:
    from advlab.beyond.goals import BeyondGoal
    from advlab.beyond.model import AttackedModel
    from advlab.networks.base import Network
    from advlab.networks.devices import Choice

PUBLIC_ANSWERS_MEGABYTES = 8


def answer_cache(megabytes: float) -> LRUCache[Hashable, Any]:
    """Return a cache of about this size, for values that have `nbytes`."""
    return LRUCache(megabytes * 10**6, getsizeof=lambda answer: answer.nbytes)


def _may_use_mps(device: str | None) -> bool:
    """Two threads that use Apple's GPU at once can abort the process. This must be known before torch is imported."""
    return device.startswith("mps") if device else (sys.platform, platform.machine()) == ("darwin", "arm64")


class Runtime:
    """The state of one server. The jobs on its worker get their models from it, and nothing else may.

    Args:
        limits: The worker's limits on its queue and its frames.
        device: Where models run, as `--device` gives it. By default it is the best device that works.
    """

    def __init__(self, limits: Limits | None = None, device: str | None = None) -> None:
        limits = replace(limits or Limits(), exclusive=True) if _may_use_mps(device) else limits
        self.worker, self.memory, self._models, self._device = Worker(limits), MemoryBudget(), ModelCache(), device
        self.public_answers = answer_cache(PUBLIC_ANSWERS_MEGABYTES)
        self._imported: tuple[ModuleType, Choice] | None = None

    def network(self, name: str) -> "Network":
        """Return a network of the catalogue, or the one that `--model` gave."""
        model_cache, choice = self._with_torch
        if name in available.MODELS and (own := available.MODELS[name].network):
            return own
        budget = self.model_memory
        network: Network = self._models.get(name, lambda: model_cache.CachedNetwork(name, choice.device, budget))
        return network

    def attacked_model(self, name: str, goal: "BeyondGoal") -> "AttackedModel":
        """Return the "detector" or the "assistant", with the loss for this goal."""
        model_cache, choice = self._with_torch
        cached = self._models.get(name, lambda: model_cache.CachedModel(name, choice.device, self.model_memory))
        model: AttackedModel = cached.with_goal(goal)
        return model

    @property
    def model_memory(self) -> MemoryBudget:
        """The budget that the models count against: a GPU's own if they live on one, and otherwise the host's."""
        device = self._with_torch[1].device
        if device.type != "cuda":
            return self.memory
        from advlab.networks import devices

        return self._models.get(device, lambda: MemoryBudget(int(GPU_SHARE * devices.free_bytes(device))))

    def where(self, network: "Network | AttackedModel") -> str:
        """Describe in words the device that a network runs on, and why a better one was passed over."""
        kind, passed_over = network.device.type, self._with_torch[1].passed_over
        name = {"cuda": "a CUDA GPU", "mps": "Apple's GPU (MPS)", "cpu": "the CPU"}.get(kind, kind)
        return f"{name}, since {passed_over}" if passed_over else name

    @property
    def _with_torch(self) -> tuple[ModuleType, "Choice"]:
        """The module of cache entries, and the device. Importing torch takes seconds, so it waits until now."""
        if self._imported is None:
            with scheduler.outside_the_queue(), _without_collections():
                from advlab.networks import devices
                from advlab.server import model_cache

                self.worker.share_cores = devices.share_cores
                self._imported = model_cache, devices.choose(self._device)
        return self._imported


@contextmanager
def _without_collections() -> Iterator[None]:
    """An import makes many objects that last, and the garbage collector would go through them again and again."""
    was_enabled = gc.isenabled()
    gc.disable()
    try:
        yield
    finally:
        if was_enabled:
            gc.enable()
