"""The defences' input transformations. Each takes a batch of one image in 0-1, a strength and a random generator.

A transformation that has no useful gradient is differentiated as if it were the identity. That is backward pass
differentiable approximation, or BPDA (Athalye, Carlini and Wagner, 2018).
"""

import torch
import torchvision  # noqa: F401  First, or two threads that import its parts at once could deadlock.
from torch import Tensor
from torch.nn import functional
from torchvision.transforms.v2.functional import gaussian_blur, pil_to_tensor

from advlab.attacks.transforms import resized_at_random
from advlab.images.round_trips import as_jpeg
from advlab.photos.network import to_image


def _bpda(image: Tensor, real: Tensor) -> Tensor:
    """Give `real` in the forward pass, and pass the gradient unchanged to `image` in the backward pass."""
    return real.detach() + (image - image.detach())


def jpeg(image: Tensor, quality: int, random: torch.Generator) -> Tensor:
    """Compress the image as a JPEG of this quality, and decode it again."""
    compressed = as_jpeg(to_image((image * 255).round().clamp(0, 255)), quality)
    return _bpda(image, pil_to_tensor(compressed).to(image)[None] / 255)


def bits(image: Tensor, count: int, random: torch.Generator) -> Tensor:
    """Round each colour to `count` bits."""
    return _bpda(image, (image * (2**count - 1)).round() / (2**count - 1))


def blur(image: Tensor, sigma: int, random: torch.Generator) -> Tensor:
    """Apply a Gaussian blur with a standard deviation of `sigma` pixels."""
    reach = min(3 * sigma, min(image.shape[-2:]) - 1)
    blurred: Tensor = gaussian_blur(image, 2 * reach + 1, float(sigma))
    return blurred


def median(image: Tensor, window: int, random: torch.Generator) -> Tensor:
    """Replace each value with the median of the `window` by `window` pixels around it."""
    padded = functional.pad(image, [window // 2] * 4, mode="replicate")
    return padded.unfold(2, window, 1).unfold(3, window, 1).flatten(4).median(4).values


def resize(image: Tensor, percent: int, random: torch.Generator) -> Tensor:
    """Shrink the image by a random amount of up to `percent`, and pad it back at a random place."""
    return resized_at_random(image, 1 - percent / 100, random)


def noise(image: Tensor, sigma: int, random: torch.Generator) -> Tensor:
    """Add Gaussian noise with a standard deviation of `sigma` grey levels."""
    return (image + sigma / 255 * torch.randn(image.shape, generator=random).to(image)).clamp(0, 1)
