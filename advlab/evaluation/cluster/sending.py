"""What a worker is sent, and what it does with that: the model once, and then batches of images."""

import io
import pickle
import platform
import threading
import uuid
from collections.abc import Callable, Sequence
from contextlib import suppress
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import Any, TypeVar

import cloudpickle
import torch
from cachetools import LRUCache
from torch import Tensor

import advlab
from advlab import accelerate, photos
from advlab.accelerate.fast_path import FastPath
from advlab.evaluation.datasets import Skipped
from advlab.evaluation.executors import InProcess, Task, Update
from advlab.evaluation.results import Result, Settings
from advlab.images.decoding import Source
from advlab.networks.base import Network
from advlab.networks.pretrained import Pretrained

T = TypeVar("T")

MOST_MODELS = 3  # Evaluations may share a cluster, and a client that is killed leaves its model behind.

# On a worker: the executors of the evaluations that are under way, by their model's key.
_loaded = LRUCache[str, InProcess](MOST_MODELS)
_loading = threading.Lock()


@dataclass(frozen=True)
class Model:
    """A network in the form in which it reaches the workers, with what they must find it to be."""

    pickled: bytes  # A function that loads the network, or else the network, and then the surrogates.
    weights: str | None
    key: str
    version: str

    @classmethod
    def of(cls, here: InProcess, load: Callable[[], Network] | None) -> "Model":
        """Pack the network of this process, or the function that loads it."""
        try:
            _Pickler(file := io.BytesIO()).dump((load or here.network, here.surrogates))
        except Exception as error:  # A model may hold anything.
            raise ValueError(
                f"This model can't be sent to a cluster ({error}). Use the command advlab evaluate with "
                "file.py:function, so that each worker loads the model itself."
            ) from error
        return cls(file.getvalue(), here.network.weights_digest(), uuid.uuid4().hex, advlab.__version__)

    def executor(self) -> InProcess:
        """On a worker, return the executor for this model. Only the first call loads it."""
        with _loading:
            if self.key not in _loaded:
                _loaded[self.key] = self._load()
            return _loaded[self.key]

    def _load(self) -> InProcess:
        if advlab.__version__ != self.version:
            raise ValueError(f"A worker has advlab {advlab.__version__}, and this machine has {self.version}.")
        try:
            given, surrogates = pickle.loads(self.pickled)
            network = given if isinstance(given, Network) else given()
        except Exception as error:
            cause = error.__cause__ or error
            raise ValueError(
                f"The model loads here, but not on the worker on {platform.node()}: {type(cause).__name__}: {cause}"
            ) from error
        if network.weights_digest() != self.weights:
            raise ValueError(
                "A worker has loaded other weights than this machine. Check that both read the same checkpoint, and "
                "that no layer is left with random weights."
            )
        return InProcess(network, surrogates)


class _Pickler(cloudpickle.Pickler):  # type: ignore[misc]
    """It leaves out what suits only this processor, and puts what is on a GPU on the worker's own."""

    def reducer_override(self, value: Any) -> Any:
        if isinstance(value, Pretrained):
            return partial(photos.load_network, device=value.device.type), (value.name,)
        if isinstance(value, FastPath):
            return accelerate.accelerator, (value.device,)
        if isinstance(value, torch.device):
            return torch.device, (value.type,)
        if type(value) is Tensor and value.is_cuda:
            return Tensor.cuda, (value.detach().cpu(),)
        return super().reducer_override(value)


def forget(key: str) -> None:
    """On a worker, free a model."""
    _loaded.pop(key, None)


def describe(model: Model, largest_on_cpu: int | None) -> tuple[str, int]:
    """On a worker, return the model's device and the size of batch that suits it."""
    executor = model.executor()
    return executor.device, executor.batch_size(largest_on_cpu)


def attack(model: Model, settings: Settings, tasks: Sequence[Task]) -> Update | None:
    """On a worker, attack one batch. Return None if it names files that this worker does not have."""
    if not all(task.item.source.is_here() for task in tasks if isinstance(task.item.source, _File)):
        return None
    results, unreadable = list[Result](), list[Skipped]()
    for update in model.executor().run(settings, [tasks]):
        results += update.results
        unreadable += update.unreadable
    return Update(results, unreadable)


def portable(task: Task, *, by_path: bool) -> Task:
    """Return the task with its image in a form that can be sent. With `by_path`, a file is only named."""
    try:
        source = _portable_source(task.item.source(), by_path=by_path)
    except ValueError as error:
        source = partial(_refuse, str(error))
    return task._replace(item=task.item._replace(source=source))


def _portable_source(image: Any, *, by_path: bool) -> Callable[[], Any]:
    if isinstance(image, Path):
        with suppress(OSError):  # The worker then fails to read it too, and says why.
            return _File(image.resolve(), _stamp(image)) if by_path else partial(itself, image.read_bytes())
    # A row of a tensor would be pickled with all the other rows.
    return partial(itself, image.detach().cpu().clone() if isinstance(image, Tensor) else image)


def itself(value: T) -> T:
    """Return the value. Unlike a lambda, this can be pickled by name."""
    return value


def _refuse(reason: str) -> Source:
    raise ValueError(reason)


@dataclass(frozen=True)
class _File:
    path: Path
    stamp: tuple[int, int]

    def __call__(self) -> Path:
        return self.path

    def is_here(self) -> bool:
        with suppress(OSError):
            return _stamp(self.path) == self.stamp
        return False


def _stamp(file: Path) -> tuple[int, int]:
    found = file.stat()
    return found.st_size, int(found.st_mtime)
