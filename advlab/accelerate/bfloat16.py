"""A dense layer that stores its weights in bfloat16, as they were published, and computes in float32."""

import logging
import threading
from collections.abc import Callable, Sequence
from typing import Any

import torch
from torch import Tensor, nn

from advlab.accelerate import int8, packed

logger = logging.getLogger(__name__)
WEIGHTS_AT_ONCE = 2_400_000
_scratch = threading.local()


class Dense(nn.Module):
    """A frozen dense layer for the CPU, which gives float32's outputs in half the memory.

    Several layers that take the same input become one, with their outputs side by side.
    """

    def __init__(self, *stock: nn.Linear) -> None:
        super().__init__()
        self._weights, self.widths = [layer.weight.detach() for layer in stock], [layer.out_features for layer in stock]
        self._bias = None if stock[0].bias is None else torch.cat([layer.bias for layer in stock]).float()
        # What is turned into floats at once: all of them, or a very large one in parts.
        parts = [part for weight in self._weights for part in weight.split(WEIGHTS_AT_ONCE // weight.shape[1])]
        self._groups = [parts] if sum(map(Tensor.numel, parts)) <= WEIGHTS_AT_ONCE else [[part] for part in parts]
        self._linear: Callable[[Tensor, Tensor, Tensor | None], Tensor] = nn.functional.linear
        self._backward: int8.Layer = self._exact_backward

    def speed_up(self, tokens: int) -> bool:
        """Use oneDNN for the forward pass and int8 for the backward pass, and return whether that worked.

        The operators are private to torch, so both are first checked on random input of this many tokens.
        """
        if not packed.is_supported():
            return False
        weight, random = torch.cat(self._weights).float(), torch.Generator().manual_seed(0)
        x, gradient = (torch.randn(1, tokens, width, generator=random) for width in weight.shape[::-1])
        try:
            torch.testing.assert_close(packed.linear(x[:, :1], weight, None), x[:, :1] @ weight.T, atol=1e-3, rtol=1e-3)
            backward = int8.TransposedDense(weight, tokens)
            if torch.cosine_similarity(backward(gradient)[0, 0], gradient[0, 0] @ weight, 0) > 0.95:
                self._linear, self._backward = packed.linear, backward
                return True
        except Exception as error:
            logger.warning("Dense layers run without their fast path: %r", error)
        return False

    def forward(self, x: Tensor) -> Any:
        return int8.CustomBackward.apply(self._forward, self._backward, x)

    def _forward(self, x: Tensor) -> Tensor:
        if len(self._groups) == 1:
            return self._linear(x.contiguous(), _widened(self._groups[0]), self._bias)
        y = torch.cat([self._linear(x.contiguous(), _widened(group), None) for group in self._groups], -1)
        return y if self._bias is None else y + self._bias

    def _exact_backward(self, gradient: Tensor) -> Tensor:
        pieces = gradient.split([sum(map(len, group)) for group in self._groups], -1)
        return torch.stack([piece @ _widened(group) for piece, group in zip(pieces, self._groups, strict=True)]).sum(0)


class DenseOutput(nn.Module):
    """One of the layers joined in a `Dense`. The first to be called stores the outputs of all on the input tensor."""

    def __init__(self, dense: Dense, index: int) -> None:
        super().__init__()
        self.dense, self.index = dense, index

    def forward(self, x: Any) -> Any:
        if self.index not in getattr(x, "dense_outputs", {}):
            x.dense_outputs = dict(enumerate(self.dense(x).split(self.dense.widths, -1)))
        return x.dense_outputs.pop(self.index)


def _widened(parts: Sequence[Tensor]) -> Tensor:
    """Convert weights to float32 in a buffer that this thread's next call overwrites. Allocating would be slower."""
    if not hasattr(_scratch, "floats"):
        with torch.inference_mode(False):
            _scratch.floats = torch.empty(WEIGHTS_AT_ONCE)
    floats: Tensor = _scratch.floats[: sum(map(Tensor.numel, parts))].view(-1, parts[0].shape[1])
    for rows, part in zip(floats.split(list(map(len, parts))), parts, strict=True):
        rows.copy_(part)
    return floats
