"""The networks that the server holds: one copy of each, within the budget of memory. For the worker alone."""

import time
import weakref

from torch import nn

from advlab import LabError, pausing
from advlab.beyond.aims import Aim
from advlab.beyond.assistant import Assistant
from advlab.beyond.detector import Detector
from advlab.beyond.model import Aimed, Model
from advlab.networks import catalogue, devices, weights
from advlab.networks.base import Network
from advlab.networks.pretrained import Pretrained
from advlab.server import host, memory, offer

# A network that was used more lately than this is not pushed out by another, or the two would chase each other.
BUSY_SECONDS = SECOND_TRY_SECONDS = 2


class Shelved(Pretrained):
    """Its weights may be let go between two passes. The next pass loads them again."""

    def __init__(self, name: str) -> None:
        self._name, self.last_used = name, time.monotonic()
        super().__init__(name, weights.fetched(name), devices.choose(offer.device).device, memory.has_room_for_a_luxury)
        self._size = self._entry.file_bytes - 2 * self._entry.large_dense_weights

    @property
    def body(self) -> nn.Module:
        self.last_used = time.monotonic()
        while (body := self._body) is None:
            with pausing.aside(), memory.lock:
                self._load()
                self.last_used = time.monotonic()
        return body

    def _load(self) -> None:
        if self._body is not None:
            return
        self._file, size = weights.fetched(self._name), self._size
        _require_room(size, self._entry)
        self._body = self._built(halve=self.device.type == "cpu")
        host.return_freed_memory()

    @property
    def nbytes(self) -> int:
        return 0 if self._body is None else self._size + self.fast_path.nbytes

    def drop_fast_path(self) -> bool:
        return self.fast_path.drop()

    def unload(self) -> weakref.ref[object]:
        body, self._body = self._body, None
        self.fast_path.drop()
        return weakref.ref(max(body.parameters(), key=lambda part: part.numel()) if body else nn.Module())


class ShelvedModel:
    """The detector or the assistant. It stays for as long as any run has it in hand."""

    def __init__(self, kind: type[Model]) -> None:
        self._kind, self._size = kind, memory.MODEL_BYTES[kind.name]
        self._model: Model | None = None
        self._users, self._stamp = weakref.WeakSet[Aimed](), 0.0

    def aimed(self, aim: Aim) -> Aimed:
        while (model := self._model) is None:
            with pausing.aside(), memory.lock:
                if self._model is None:
                    folder = weights.fetched(self._kind.name).parent
                    _require_room(self._size, catalogue.weights_of(self._kind.name))
                    self._model, self._stamp = self._kind(folder, devices.choose(offer.device).device), time.monotonic()
                    host.return_freed_memory()
        self._users.add(aimed := model.aimed(aim))
        weakref.finalize(aimed, self._touch)
        return aimed

    def _touch(self) -> None:
        self._stamp = time.monotonic()

    @property
    def last_used(self) -> float:
        return time.monotonic() if len(self._users) else self._stamp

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


def _require_room(size: int, entry: catalogue.Weights) -> None:
    for tenant in memory.tenants if not memory.make_room(size, _is_unused) else ():
        tenant.drop_fast_path()
    if not memory.make_room(size, _is_unused):
        time.sleep(SECOND_TRY_SECONDS)  # What is in the way may be what this very visitor has just left.
    if not memory.make_room(size, _is_unused):
        raise LabError(
            f"This server has no memory to spare for {entry.title} ({entry.megabytes} MB). "
            "Choose a smaller network, or try again when it is less busy."
        )


def _is_unused(tenant: memory.Tenant) -> bool:
    return time.monotonic() - tenant.last_used >= BUSY_SECONDS


_shelved: dict[str, Shelved] = {}


def get(name: str) -> Network:
    if name in offer.OFFERS and (own := offer.OFFERS[name].network):
        return own
    if name not in _shelved:
        made = Shelved(name)
        if _shelved.setdefault(name, made) is made:
            memory.tenants.append(made)
    return _shelved[name]


_models = {kind.name: ShelvedModel(kind) for kind in (Detector, Assistant)}
memory.tenants += _models.values()


def aimed(name: str, aim: Aim) -> Aimed:
    return _models[name].aimed(aim)


def where(network: Network | Aimed) -> str:
    kind, passed_over = network.device.type, devices.choose(offer.device).passed_over
    name = {"cuda": "a CUDA GPU", "mps": "Apple's GPU (MPS)", "cpu": "the CPU"}.get(kind, kind)
    return f"{name}, since {passed_over}" if passed_over else name
