"""The images that an attacker may choose from: a ball around each original, inside 0-255."""

import math
import zlib
from abc import ABC, abstractmethod
from collections.abc import Iterator, Sequence
from typing import Self

import torch
from torch import Tensor

# One value for all images, or one for each.
PerImage = float | Sequence[float] | Tensor

BISECTIONS = 11


class Ball(ABC):
    """The images within `radius` of each image of the batch `original`, in some norm."""

    def __init__(self, original: Tensor, radius: PerImage) -> None:
        self.original, self.radius = original, per_image(radius, original)

    def select(self, rows: Tensor | slice) -> Self:
        """Return the balls of the images in these rows alone."""
        return type(self)(self.original[rows], self.radius[rows])

    @abstractmethod
    def steepest(self, gradient: Tensor) -> Tensor:
        """Return the step of size one, in this ball's norm, that follows the gradient furthest."""

    @abstractmethod
    def project(self, pixels: Tensor) -> Tensor:
        """Bring pixels back into the ball and into 0-255."""

    @abstractmethod
    def round(self, pixels: Tensor) -> Tensor:
        """Return an 8-bit image near these pixels that is still inside the ball. They may have a leading axis."""

    @abstractmethod
    def _random_steps(self, like: Tensor, generator: torch.Generator | None) -> Tensor:
        """Draw a step of size at most one for each image of a batch."""

    def random_point(self, seed: int | None) -> Tensor:
        """Draw a point in each ball. A draw depends on the seed and that image alone, and not on its batch.

        Without a seed, the draw comes from torch's global generator.
        """
        if seed is None:
            steps = self._random_steps(self.original, None)
        else:
            one = torch.empty(1, *self.original.shape[1:])
            steps = torch.cat([self._random_steps(one, random) for random in _generators(self.original, seed)])
        return self.project(self.original + self.radius * steps.to(self.original))


class LinfBall(Ball):
    """The L∞ ball, in which no value moves by more than `radius` grey levels."""

    def __init__(self, original: Tensor, radius: PerImage) -> None:
        super().__init__(original, radius)
        self._bounds = self._within(self.radius)
        # The darkest and the brightest 8-bit images.
        whole = self.radius.floor()
        self.corners = self._bounds if whole.equal(self.radius) else self._within(whole)

    def _within(self, radius: Tensor) -> tuple[Tensor, Tensor]:
        return (self.original - radius).clamp(min=0), (self.original + radius).clamp(max=255)

    def steepest(self, gradient: Tensor) -> Tensor:
        return gradient.sign()

    def project(self, pixels: Tensor) -> Tensor:
        return pixels.clamp(*self._bounds)

    def round(self, pixels: Tensor) -> Tensor:
        return pixels.round().clamp_(*self.corners)

    def _random_steps(self, like: Tensor, generator: torch.Generator | None) -> Tensor:
        return torch.rand(like.shape, generator=generator, device=like.device) * 2 - 1


class L2Ball(Ball):
    """The L2 ball, in which the perturbation, as one long vector of grey levels, is no longer than `radius`."""

    def steepest(self, gradient: Tensor) -> Tensor:
        return normalised(gradient, 2)

    def project(self, pixels: Tensor) -> Tensor:
        perturbation = pixels - self.original
        shrink = (self.radius / lengths(perturbation, 2).clamp(min=1e-12)).clamp(max=1)
        return (self.original + shrink * perturbation).clamp(0, 255)

    def round(self, pixels: Tensor) -> Tensor:
        # Rounding alone could leave the ball, or erase a perturbation of under half a grey level. So bisect
        # for the largest multiple of the perturbation whose rounding is no longer than the perturbation itself.
        perturbation = pixels - self.original
        allowed = lengths(perturbation, 2).clamp(max=self.radius)
        down, up = -self.original, 255 - self.original

        def rounded(scale: Tensor) -> Tensor:
            return (scale * perturbation).round_().clamp_(down, up)

        scale, stride = torch.zeros_like(allowed), (0.5 / _largest(perturbation)).clamp(2, 1e6)
        for halvings in range(BISECTIONS):
            larger = scale.add(stride, alpha=0.5**halvings)
            scale = torch.where(lengths(rounded(larger), 2) <= allowed, larger, scale)
        return rounded(scale).add_(self.original)

    def _random_steps(self, like: Tensor, generator: torch.Generator | None) -> Tensor:
        directions = normalised(torch.randn(like.shape, generator=generator, device=like.device), 2)
        return directions * torch.rand(len(like), 1, 1, 1, generator=generator, device=like.device)


def ball_around(original: Tensor, norm: str, epsilons: Sequence[float]) -> Ball:
    """Return the ball of each image's ε, which is in grey levels for "linf" and on the 0-1 scale for "l2"."""
    if norm == "l2":
        longest = math.sqrt(original[0].numel())  # From black to white.
        return L2Ball(original, [255 * min(epsilon, longest) for epsilon in epsilons])
    return LinfBall(original, epsilons)


def _generators(batch: Tensor, seed: int) -> Iterator[torch.Generator]:
    """Yield a random generator for each image, seeded by `seed` and the image's pixels."""
    start = zlib.crc32(str(seed).encode())
    for image in batch.byte().numpy(force=True):
        yield torch.Generator().manual_seed(zlib.crc32(image.tobytes(), start))


def per_image(values: PerImage, batch: Tensor) -> Tensor:
    """Turn one value for all images, or one for each, into a tensor that broadcasts over the batch."""
    return torch.as_tensor(values, dtype=batch.dtype).to(batch.device).view(-1, 1, 1, 1).expand(len(batch), 1, 1, 1)


def lengths(batch: Tensor, norm: int) -> Tensor:
    """Return each image's norm, shaped to broadcast over the batch."""
    length: Tensor = torch.linalg.vector_norm(batch, norm, dim=(-3, -2, -1), keepdim=True)
    return length


def normalised(batch: Tensor, norm: int) -> Tensor:
    """Scale each image to norm one. An image of zeros stays zero."""
    batch = batch / _largest(batch)  # Or the squares of a very steep or very flat gradient would leave float32.
    return batch / lengths(batch, norm).clamp(min=1e-6)


def _largest(batch: Tensor) -> Tensor:
    return batch.abs().amax((-3, -2, -1), keepdim=True).clamp(min=torch.finfo(batch.dtype).tiny)
