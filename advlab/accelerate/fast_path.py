"""What every device's fast path shares: a copy of a network that is made when first needed, and checked against it."""

import logging
import threading
from abc import ABC, abstractmethod
from collections.abc import Callable, Iterator, Sequence
from contextlib import AbstractContextManager
from dataclasses import dataclass
from functools import partial

import torch
from torch import Tensor, nn

from advlab import ASSETS
from advlab.attacks.gradients import Classifier
from advlab.networks import devices
from advlab.networks.base import Network
from advlab.networks.frozen import Accelerator, Run

logger = logging.getLogger(__name__)

LEAST_PIXELS = 96 * 96  # For smaller images, reduced precision gains nothing.
LEAST_SIMILARITY = 0.85  # The cosine between the copy's gradient and the true one.
MOST_NOISE = 0.1  # In logits, on a clean image.
# Along an attack the error in log odds grows to many times that noise. docs/methods.md has the measurements.
NOISE_TO_ERROR = 14
SAMPLE_FILES = ("cat.png", "coffee.png", "flower.png", "temple.png", "rocket.png")  # One checks, the rest calibrate.

_one_at_a_time = threading.Lock()


@dataclass(frozen=True)
class Copy:
    """A faster copy of a network, with a few words on how it computes and the memory that it takes."""

    logits: Classifier
    kind: str
    nbytes: int


class FastPath(Accelerator, ABC):
    """An accelerator that keeps a faster copy of its network for attacks, if there is room and the copy is accurate."""

    def __init__(
        self,
        device: torch.device,
        has_room: Callable[[int], bool],
        building: Callable[[], AbstractContextManager[None]],
    ) -> None:
        self.device, self._has_room, self._building, self._reserved = device, has_room, building, 0
        self._copy: Copy | None = None
        self._possible, self._drops = True, 0
        self.error = 0.0

    @abstractmethod
    def _candidates(self, network: Network, module: nn.Module, run: Run, examples: Sequence[Tensor]) -> Iterator[Copy]:
        """Yield copies to try, the fastest first. `examples` are images in 0-1 to calibrate them on."""

    @abstractmethod
    def _most_bytes(self, module: nn.Module) -> int:
        """Estimate the peak memory that making a copy takes."""

    @property
    def kind(self) -> str:
        return copy.kind if (copy := self._copy) else super().kind

    @property
    def nbytes(self) -> int:
        return copy.nbytes if (copy := self._copy) else self._reserved

    def drop(self) -> bool:
        had, self._copy, self._drops = self._copy is not None, None, self._drops + 1
        return had

    def _faster_copy(self, network: Network, module: nn.Module, run: Run) -> Copy | None:
        """Return the copy, after making it if that is needed and possible."""
        if self._copy is None and self._possible and (self._reserved or self._has_room(self._most_bytes(module))):
            with self._building(), _one_at_a_time:
                self._build(network, module, run)
        return self._copy

    def _build(self, network: Network, module: nn.Module, run: Run) -> None:
        drops, size = self._drops, self._most_bytes(module)
        if self._copy is None and self._possible and self._has_room(size):
            self._reserved = size
            try:
                made = self._checked(network, module, run)
                self._possible, self._copy = made is not None, made if drops == self._drops else None
            finally:
                self._reserved = 0

    @torch.inference_mode(False)
    def _checked(self, network: Network, module: nn.Module, run: Run) -> Copy | None:
        """Return the first copy that agrees with the network, or else None.

        Some operators are private and a module may be built in any way, so an error only turns the fast path off.
        """
        try:
            check, *examples = (network.pixels(network.read(ASSETS / "photos" / name)) / 255 for name in SAMPLE_FILES)
            with self.sparing_memory(), devices.full_precision(network.device):
                logits, gradient = _logits_and_gradient(partial(run, module), check)
            for copy in self._candidates(network, module, run, examples):
                found, direction = _logits_and_gradient(copy.logits, check, int(logits.argmax()))
                noise, similarity = float((found - logits).std()), torch.cosine_similarity(direction, gradient, 0)
                logger.info("%s: noise %.4f, similarity %.3f", copy.kind, noise, similarity)
                if noise <= MOST_NOISE and similarity >= LEAST_SIMILARITY:
                    self.error = NOISE_TO_ERROR * noise
                    return copy
        except torch.OutOfMemoryError:
            raise  # It says nothing about the copy, and the caller may be able to free memory.
        except Exception as error:
            logger.warning("%s runs without its fast path: %r", network.description.title, error)
        return None


def takes_large_images(network: Network) -> bool:
    """Return whether the network's images are large enough for reduced precision to save time."""
    return network.size[0] * network.size[1] >= LEAST_PIXELS


@torch.enable_grad()
def _logits_and_gradient(classifier: Classifier, image: Tensor, label: int | None = None) -> tuple[Tensor, Tensor]:
    image = image.clone().requires_grad_()
    (logits,) = classifier(image)
    margin = logits[logits.argmax() if label is None else label] - logits.mean()
    return logits.detach(), torch.autograd.grad(margin, image)[0].flatten()
