"""A quicker backward pass on a CPU for the convolution that takes the image.

oneDNN fills its vector registers with channels, and an image has only one or three. So the gradient is computed for
square blocks of pixels, by a convolution that has a channel for each value in a block.
"""

import math
from collections.abc import Callable
from functools import partial
from typing import Any

import torch
from torch import Tensor, nn
from torch.nn import functional

from advlab.accelerate.int8 import CustomBackward

BLOCKS = {1: 4, 3: 2}  # The side of a block, for each number of channels.


def use_in(frozen: nn.Module) -> None:
    """Give that backward pass to each plain convolution of an image in a frozen module, in place."""
    for layer in frozen.modules():
        if type(layer) is nn.Conv2d and _suits(layer):
            layer.forward = partial(_forward, layer.forward, _Backward(layer))  # type: ignore[method-assign]


def _suits(layer: Any) -> bool:
    if layer.in_channels not in BLOCKS or isinstance(layer.padding, str) or "weight" not in layer._parameters:
        return False
    is_square = all(len(set(pair)) == 1 for pair in (layer.kernel_size, layer.stride, layer.padding))
    is_plain = (layer.groups, layer.dilation, layer.padding_mode) == (1, (1, 1), "zeros")
    fits = BLOCKS[layer.in_channels] % layer.stride[0] == 0 and layer.padding[0] < layer.kernel_size[0]
    return is_square and is_plain and fits


def _forward(stock: Callable[[Tensor], Tensor], backward: "_Backward", x: Tensor) -> Any:
    return CustomBackward.apply(stock, partial(backward, x.shape), x) if x.ndim == 4 else stock(x)


class _Backward:
    def __init__(self, layer: Any) -> None:
        side, stride, padding = layer.kernel_size[0], layer.stride[0], layer.padding[0]
        self.block = BLOCKS[layer.in_channels]
        self.stride, self.before = self.block // stride, (side - 1 - padding) // stride
        # For each row of a block and each row of the output near it: the kernel's row between them, or else zeros.
        near = torch.arange(-self.before, (self.block - 1 + padding) // stride + 1)
        taps = torch.arange(self.block)[:, None] + padding - stride * near
        taps = torch.where((taps >= 0) & (taps < side), taps, side)
        weight = functional.pad(layer.weight, (0, 1, 0, 1))[:, :, taps[:, None, :, None], taps[None, :, None, :]]
        self.kernel = weight.flatten(1, 3).transpose(0, 1).contiguous(memory_format=torch.channels_last)

    def __call__(self, shape: torch.Size, gradient: Tensor) -> Tensor:
        height, width = shape[2:]
        below, right = (
            max((math.ceil(side / self.block) - 1) * self.stride + self.kernel.shape[2] - found - 2 * self.before, 0)
            for side, found in zip(shape[2:], gradient.shape[2:], strict=True)
        )
        gradient = functional.pad(gradient, (0, right, 0, below)) if below or right else gradient
        blocks = functional.conv2d(gradient, self.kernel.to(gradient), None, self.stride, self.before)
        return functional.pixel_shuffle(blocks, self.block)[:, :, :height, :width]
