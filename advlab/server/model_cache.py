"""The entries of a server's model cache. Each loads its weights when they are needed, and can unload them."""

import threading
import time
import weakref
from collections.abc import Iterator
from contextlib import contextmanager
from importlib import import_module

import torch
from torch import nn

from advlab import LabError, accelerate
from advlab.accelerate import int16_dense
from advlab.beyond.assistant import Assistant
from advlab.beyond.detector import Detector
from advlab.beyond.goals import BeyondGoal
from advlab.beyond.model import AttackedModel, Model
from advlab.networks import catalogue, weights
from advlab.networks.pretrained import Pretrained
from advlab.server import memory, scheduler
from advlab.server.memory import MemoryBudget

# A network that was used within this time is not unloaded for another, or the two would keep evicting each other.
BUSY_SECONDS = SECOND_TRY_SECONDS = 2


class CachedNetwork(Pretrained):
    """A network of the catalogue. Its weights may be unloaded between two passes, and the next pass loads them."""

    def __init__(self, name: str, device: torch.device, budget: MemoryBudget) -> None:
        self._budget, self._loading, self.last_used = budget, threading.Lock(), time.monotonic()
        faster = accelerate.accelerator(device, budget.has_spare_room, scheduler.outside_the_queue)
        super().__init__(name, weights.fetched(name), device, faster)
        self._size = self._entry.file_bytes - 2 * self._entry.large_dense_weights * (device.type == "cpu")
        budget.entries.append(self)

    @property
    def body(self) -> nn.Module:
        self.last_used = time.monotonic()
        while (body := self._body) is None:
            with scheduler.outside_the_queue(), self._loading:
                if self._body is None:
                    self._file = weights.fetched(self.name)
                    with _required_room(self._budget, self._size, self._entry):
                        self._body = self._built(int16_dense.Dense if self.device.type == "cpu" else None)
                        self.last_used = time.monotonic()
        return body

    @property
    def nbytes(self) -> int:
        return 0 if self._body is None else self._size + self.accelerator.nbytes

    def drop_fast_path(self) -> bool:
        return self.accelerator.drop()

    def unload(self) -> weakref.ref[object]:
        body, self._body = self._body, None
        self.accelerator.drop()
        return weakref.ref(max(body.parameters(), key=lambda part: part.numel()) if body else nn.Module())


class CachedModel:
    """The detector or the vision-language model. It stays loaded for as long as any run is using it."""

    def __init__(self, name: str, device: torch.device, budget: MemoryBudget) -> None:
        self._name, self._device, self._budget, self._loading = name, device, budget, threading.Lock()
        self._size = (memory.GPU_MODEL_BYTES if device.type == "cuda" else memory.MODEL_BYTES)[name]
        self._users, self._last_used = weakref.WeakSet[AttackedModel](), 0.0
        self._model: Model | None = None
        budget.entries.append(self)

    def with_goal(self, goal: BeyondGoal) -> AttackedModel:
        """Load the model if necessary, and return it with the loss for this goal."""
        while (model := self._model) is None:
            with scheduler.outside_the_queue(), self._loading:
                if self._model is None:
                    import_module("torchvision")  # First, or two threads that import its parts could deadlock.
                    folder = weights.fetched(self._name).parent
                    kind = Detector if self._name == Detector.name else Assistant
                    with _required_room(self._budget, self._size, catalogue.weights_of(self._name)):
                        self._model, self._last_used = kind(folder, self._device), time.monotonic()
        self._users.add(attacked := model.with_goal(goal))
        weakref.finalize(attacked, self._touch)
        return attacked

    def _touch(self) -> None:
        self._last_used = time.monotonic()

    @property
    def last_used(self) -> float:
        return time.monotonic() if len(self._users) else self._last_used

    @property
    def nbytes(self) -> int:
        return 0 if self._model is None else self._size

    def drop_fast_path(self) -> bool:
        return False

    def unload(self) -> weakref.ref[object]:
        if len(self._users) or self._model is None:
            return weakref.ref(nn.Module())
        model, self._model = self._model, None
        return weakref.ref(model)


@contextmanager
def _required_room(budget: MemoryBudget, size: int, model: catalogue.Weights) -> Iterator[None]:
    """Make room for a model, or raise LabError.

    The first try unloads unused models, the second follows dropping every fast path, and the third follows a wait.
    """
    for wait in (0, 0, SECOND_TRY_SECONDS):  # The model in the way may be one that this visitor has just left.
        time.sleep(wait)
        with budget.room(size, lambda entry: time.monotonic() - entry.last_used >= BUSY_SECONDS) as fits:
            if fits:
                yield
                return
            for entry in budget.entries:
                entry.drop_fast_path()
    raise LabError(
        f"This server has no memory to spare for {model.title} ({model.megabytes} MB). "
        "Choose a smaller network, or try again when it is less busy."
    )
