"""A dense layer whose weights stay in the bfloat16 that they were published in, and are computed with in float32."""

import logging
import threading
from collections.abc import Callable
from typing import Any

import torch
from torch import Tensor, nn

from advlab.networks import int8, packed

logger = logging.getLogger(__name__)
WEIGHTS_AT_ONCE = 2_400_000
_scratch = threading.local()


class Dense(nn.Module):
    """Frozen, and on a CPU. Its answers are float32's own, in half the memory."""

    def __init__(self, stock: nn.Linear) -> None:
        super().__init__()
        self.weight, self.bias = stock.weight, None if stock.bias is None else stock.bias.float()
        self._parts = self.weight.detach().split(WEIGHTS_AT_ONCE // stock.in_features)
        self._linear: Callable[[Tensor, Tensor, Tensor | None], Tensor] = nn.functional.linear
        self._back: int8.Layer = self._exact_back

    def speed_up(self, tokens: int) -> bool:
        """With oneDNN's product ahead, and int8 on the way back. The operators are private, so both are tried."""
        if not packed.is_supported():
            return False
        part, random = self._parts[0].float(), torch.Generator().manual_seed(0)
        x, gradient = (torch.randn(1, tokens, width, generator=random) for width in self.weight.shape[::-1])
        try:
            torch.testing.assert_close(_onednn_linear(x[:, :1], part, None), x[:, :1] @ part.T, atol=1e-3, rtol=1e-3)
            back = int8.TransposedDense(self.weight.float(), tokens)
            if torch.cosine_similarity(back(gradient)[0, 0], self._exact_back(gradient[:, :1])[0, 0], 0) > 0.95:
                self._linear, self._back = _onednn_linear, back
                return True
        except Exception as error:
            logger.warning("Dense layers run without their fast path: %r", error)
        return False

    def forward(self, x: Tensor) -> Any:
        return int8.TwoWays.apply(self._ahead, self._back, x)

    def _ahead(self, x: Tensor) -> Tensor:
        if len(self._parts) == 1:
            return self._linear(x.contiguous(), _widened(self._parts[0]), self.bias)
        y = torch.cat([self._linear(x.contiguous(), _widened(part), None) for part in self._parts], -1)
        return y if self.bias is None else y + self.bias

    def _exact_back(self, gradient: Tensor) -> Tensor:
        pieces = zip(gradient.split(len(self._parts[0]), -1), self._parts, strict=True)
        return torch.stack([piece @ part.float() for piece, part in pieces]).sum(0)


def _widened(part: Tensor) -> Tensor:
    """Good until this thread's next call. Fresh memory for each layer would cost more than the conversion."""
    if not hasattr(_scratch, "floats"):
        with torch.inference_mode(False):
            _scratch.floats = torch.empty(WEIGHTS_AT_ONCE)
    floats: Tensor = _scratch.floats[: part.numel()].view(part.shape)
    return floats.copy_(part)


def _onednn_linear(x: Tensor, weight: Tensor, bias: Tensor | None) -> Any:
    return torch.ops.mkldnn._linear_pointwise.default(x, weight, bias, "none", [], "")
