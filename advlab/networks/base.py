"""What every attack and page needs from a classifier."""

import math
from abc import ABC, abstractmethod
from collections.abc import Callable, Iterator, Sequence
from contextlib import AbstractContextManager, ExitStack, contextmanager
from contextvars import ContextVar
from functools import cache
from typing import Any

import numpy as np
import torch
from PIL import Image
from torch import Tensor, nn

from advlab import yielding
from advlab.images.decoding import Source
from advlab.networks import randomness
from advlab.networks.description import UNCROPPED, Border, Description, Probabilities, levels

# For a random module: the draws that an attacker's gradient is averaged over, and those that a verdict is.
GRADIENT_DRAWS, VERDICT_DRAWS = 8, 64

# What this thread is recording into. Others may be using the same network.
recorded: ContextVar[dict[str, Tensor] | None] = ContextVar("recorded", default=None)


class NotPlainError(ValueError):
    """A network is not one float32 module that takes a batch. The message is a clause that says why."""


class Network(ABC):
    """A classifier with its preprocessing, as `photos.load_network` and `photos.wrap` return it.

    `read` prepares an image for it, and `probabilities` classifies that image. Every attack takes one.
    """

    description: Description
    # The modules between its stages, from input to output, by their names in `stock_module()`.
    layers: tuple[str, ...] = ()
    # Whether the attacker must average over randomness, so that `surrogate` is not the network's own answer.
    is_random = False
    # Whether `logits` answers one image differently from call to call. A random defence does not: pixels seed it.
    has_random_module = False
    # Whether it is known to give one image the same answer every time. Any other model has to be tried for that.
    is_deterministic = False
    # The same network behind other preprocessing. An attack succeeds only if it fools these too.
    variants: Sequence["Network"] = ()

    @property
    @abstractmethod
    def device(self) -> torch.device:
        """Where its weights are."""

    @abstractmethod
    def logits(self, batch: Tensor) -> Tensor:
        """Differentiable float32 logits, on the batch's device, of (n, channels, height, width) in 0-1."""

    def fast_logits(self, batch: Tensor) -> Tensor:
        """The same by the quickest path, which may use reduced precision."""
        return self.logits(batch)

    @property
    def fast_error(self) -> float:
        """The most that `fast_logits` is expected to get any log odds wrong by.

        It is infinite if an attack's own passes do not estimate the network's probabilities.
        """
        return 0

    def surrogate(self, batch: Tensor) -> Tensor:
        """What an attacker differentiates, shaped (draws, n, classes). No verdict comes from it."""
        if not self.has_random_module:
            return self.fast_logits(batch)[None]
        with randomness.seeded_by(batch):
            return torch.stack([self.fast_logits(batch) for _ in range(GRADIENT_DRAWS)])

    def surrogate_for_run(self) -> Callable[[Tensor], Tensor]:
        """`surrogate` for one run of small steps, in which it may save work by remembering the step before."""
        return self.surrogate

    @property
    def size(self) -> tuple[int, int]:
        """The height and width of the images that it takes."""
        return self.description.size

    @property
    def channels(self) -> int:
        """1 for grey images, or 3 for RGB."""
        return self.description.channels

    @property
    def class_names(self) -> tuple[str, ...]:
        """The name of each class, in the order of the outputs."""
        return self.description.class_names

    @property
    def classes(self) -> int:
        """The number of classes."""
        return self.description.classes

    def class_name(self, index: Any) -> str:
        """Return the name of the class with this number."""
        return self.description.class_name(index)

    def read(self, source: Source, *, crop: bool = False) -> Image.Image:
        """Prepare an image for this network. One that already has the right size is not resampled.

        Args:
            source: A path, a file's bytes, a PIL image, an array or a tensor.
            crop: Cut out the centre instead of squashing the whole image. A hub model always uses its library's way.

        Returns:
            An upright 8-bit PIL image of the network's `size`.
        """
        return self.description.read(source, crop=crop)

    def pixels(self, images: Image.Image | Sequence[Image.Image]) -> Tensor:
        """An image, or several, as the attacks take them: a batch from 0 to 255."""
        values = np.stack([levels(image) for image in self.description.checked(images)])
        return torch.from_numpy(values).to(self.device).permute(0, 3, 1, 2).float()

    @torch.no_grad()
    def log_probabilities(self, pixels: Tensor) -> Tensor:
        """A random module's are those of its mean probabilities, so that one lucky draw is not a success."""
        if not self.has_random_module:
            logits = self.logits(pixels / 255)
            return _with_same_winner(logits.log_softmax(1), logits)
        with randomness.seeded("verdict"):
            return log_mean_probabilities([self.logits(pixels / 255) for _ in yielding.between(range(VERDICT_DRAWS))])

    def probabilities(self, images: Image.Image | Sequence[Image.Image]) -> Probabilities:
        """Classify images in float32. Every verdict comes from this.

        Args:
            images: An image as `read` gives it, or a list of them.

        Returns:
            A NumPy array of probabilities shaped (classes,), or for a list (n, classes).
        """
        logarithms = self.log_probabilities(self.pixels(images))
        found = _with_same_winner(logarithms.softmax(1), logarithms).numpy(force=True)
        return found[0] if isinstance(images, Image.Image) else found

    def require_batch(self, batch: Tensor) -> None:
        """Raise a ValueError unless this is a batch of images of the network's size."""
        if batch.ndim != 4 or batch.shape[1:] != (self.channels, *self.size):
            wanted = ", ".join(map(str, (self.channels, *self.size)))
            raise ValueError(f"This network takes batches shaped (n, {wanted}), not {tuple(batch.shape)}.")

    @property
    def preprocessing(self) -> str:
        """Sentences that say how an image becomes the model's input, for the record of an evaluation."""
        way = "as the model's own library does" if self.description.prepare else "by a bicubic resize"
        return f"An image is made {self.description.takes} {way}."

    def weights_digest(self) -> str | None:
        """Return a SHA-256 hash of the weights, or None if they can't be seen."""
        return None

    def as_plain_module(self) -> AbstractContextManager[tuple[nn.Module, "Normalise"]]:
        """The one float32 module that gives `logits`, and the step before it, for a method that follows its layers.

        A network that is not such a module raises `NotPlainError`.
        """
        raise NotPlainError("it is a black box or an ensemble, or has a defence or a pipeline before it")

    def stock_module(self) -> nn.Module:
        """The torch module as its own library or its owner built it. It takes what `normalise` gives."""
        raise ValueError(
            f"{self.description.title} is an ensemble, or has a defence or a pipeline before it, so it has no layers "
            "of its own. Ask a network in it."
        )

    @contextmanager
    def recording(self) -> Iterator[dict[str, Tensor]]:
        """Inside this, `logits` leaves the output of each of `layers` in the dictionary."""
        outputs: dict[str, Tensor] = {}

        def keeper(name: str) -> Any:
            def keep(_: nn.Module, __: Any, output: Any) -> None:
                first = output[0] if isinstance(output, tuple | list) and output else output
                if isinstance(first, Tensor) and recorded.get() is outputs:
                    outputs[name] = first

            return keep

        module = self._running_module()
        with ExitStack() as hooks:
            hooks.callback(recorded.reset, recorded.set(outputs))
            for name in self.layers:
                hooks.enter_context(module.get_submodule(name).register_forward_hook(keeper(name)))
            yield outputs

    def _running_module(self) -> nn.Module:
        return self.stock_module()


def _with_same_winner(rounded: Tensor, exact: Tensor) -> Tensor:
    """A softmax rounds very close scores to a tie. Raise the true winner by the least amount that breaks it."""
    winners = exact.argmax(1, keepdim=True)
    if (lost := rounded.argmax(1, keepdim=True) != winners).any():
        top = rounded.amax(1, keepdim=True)
        return rounded.scatter(1, winners, torch.where(lost, top.nextafter(top + 1), top))
    return rounded


def log_mean_probabilities(logits: Sequence[Tensor]) -> Tensor:
    """The logarithm of the mean of several answers' probabilities."""
    return torch.stack(list(logits)).log_softmax(2).logsumexp(0) - math.log(len(logits))


def require_network(given: object) -> None:
    """Raise a ValueError unless this is a `Network`."""
    if not isinstance(given, Network):
        raise ValueError(f"The network must come from load_network or wrap, and this is {type(given).__name__}.")


class Normalise(nn.Module):
    """(x − mean) / std for each channel, after any crop. It is inside the network, so that ε is in pixel units."""

    def __init__(
        self,
        mean: Sequence[float],
        std: Sequence[float],
        order: Sequence[int] | None = None,
        border: Border = UNCROPPED,
    ) -> None:
        super().__init__()
        self.mean, self.std, self.border = tuple(mean), tuple(std), border
        self.order = None if order is None or list(order) == sorted(order) else list(order)  # Some networks take BGR.

    def __str__(self) -> str:
        mean, std = (", ".join(f"{value:.4g}" for value in values) for values in (self.mean, self.std))
        crop = f" after a crop of {tuple(self.border)} pixels at the left, right, top and bottom" * any(self.border)
        return f"Its values in 0-1 are normalised with mean {mean} and std {std}{crop}."

    def forward(self, batch: Tensor) -> Tensor:
        offset, scale = _offset_and_scale(self.mean, self.std, batch.device, batch.dtype)
        if any(self.border):
            batch = nn.functional.pad(batch, [-side for side in self.border])
        return torch.addcmul(offset, batch[:, self.order] if self.order else batch, scale)


@cache  # Copying them to a GPU at every pass would make the host wait for it.
@torch.inference_mode(False)
def _offset_and_scale(
    means: tuple[float, ...], stds: tuple[float, ...], device: torch.device, dtype: torch.dtype
) -> tuple[Tensor, Tensor]:
    mean, std = (torch.tensor(values, dtype=dtype).view(-1, 1, 1) for values in (means, stds))
    return (-mean / std).to(device), (1 / std).to(device)
