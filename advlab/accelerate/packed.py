"""Float32 convolutions on torch's private oneDNN operators.

Stock convolutions lay their weights out for the processor again on every call. Here that is done once.
"""

import logging
from contextlib import AbstractContextManager
from typing import Any

import torch
from torch import Tensor, nn
from torch.nn import functional

logger = logging.getLogger(__name__)


def is_supported() -> bool:
    """Return whether this torch has oneDNN, and this processor has AVX2."""
    try:
        return bool(torch.backends.mkldnn.is_available() and torch.cpu.get_capabilities().get("avx2"))
    except AttributeError:
        return False


class Convolution(nn.Module):
    """A frozen convolution that keeps its weights only in oneDNN's layout for inputs of one shape."""

    def __init__(self, stock: nn.Conv2d, shape: torch.Size) -> None:
        super().__init__()
        self.bias, self.padding_mode = stock.bias, stock.padding_mode
        self.padding, self.stride = stock.padding, stock.stride
        self.dilation, self.groups = stock.dilation, stock.groups
        self.geometry: Any = (self.padding, self.stride, self.dilation, self.groups)
        self.shape, self._layouts = shape, dict[int, Tensor]()
        self.weight = self._layouts[torch.get_num_threads()] = self._laid_out(stock.weight)

    def _laid_out(self, dense: Tensor) -> Any:
        return torch.ops.mkldnn._reorder_convolution_weight(dense, *self.geometry, self.shape)

    def _for_these_threads(self) -> Tensor:
        """A few layers want another layout on another number of threads, and converting takes longer than they do."""
        if (threads := torch.get_num_threads()) not in self._layouts:
            fresh = self._laid_out(self.weight.to_dense().contiguous(memory_format=torch.channels_last))
            known = (one for one in list(self._layouts.values()) if _layout(one) == _layout(fresh))
            self._layouts[threads] = next(known, fresh)
        return self._layouts[threads]

    def forward(self, x: Tensor) -> Any:
        if torch.is_grad_enabled():  # The stock operator, so that all of autograd works.
            dense = self.weight.to_dense()
            dense.packed = self.weight
            return functional.conv2d(x, dense, self.bias, self.stride, self.padding, self.dilation, self.groups)
        return torch.ops.mkldnn._convolution_pointwise.default(
            x, self._for_these_threads(), self.bias, *self.geometry, "none", [], ""
        )


def linear(x: Tensor, weight: Tensor, bias: Tensor | None) -> Any:
    """A dense layer's forward pass. For a large one, oneDNN is quicker than the stock operator on AMD's processors."""
    return torch.ops.mkldnn._linear_pointwise.default(x.contiguous(), weight, bias, "none", [], "")


def _layout(weight: Tensor) -> bytes:
    return bytes(torch.ops.mkldnn._get_mkldnn_serialized_md(weight).numpy())


def sparing_memory() -> AbstractContextManager[None]:
    """Inside this, autograd unpacks each weight again in the backward pass, rather than holding them all."""
    return torch.autograd.graph.saved_tensors_hooks(
        lambda saved: saved.packed if hasattr(saved, "packed") else saved.detach(), Tensor.to_dense
    )


@torch.no_grad()
def pack_in_place(body: nn.Module, shape: tuple[int, int, int]) -> None:
    """Swap each convolution of a frozen module for a packed one, if that gives the same answers."""
    if not is_supported():
        return
    shapes: dict[nn.Module, torch.Size] = {}
    names = [name for name, layer in body.named_modules() if type(layer) is nn.Conv2d]
    note = lambda conv, given: shapes.update({conv: given[0].shape})  # noqa: E731
    hooks = [body.get_submodule(name).register_forward_pre_hook(note) for name in names]
    body(torch.empty(0, *shape))
    for hook in hooks:
        hook.remove()

    random = torch.Generator().manual_seed(0)
    for name in names:
        stock: Any = body.get_submodule(name)
        given = torch.Size([1, *shapes.pop(stock)[1:]])
        trial = torch.rand(given, generator=random).contiguous(memory_format=torch.channels_last)
        try:
            packed = Convolution(stock, given)
            # torch.testing would take a second to import.
            if not (packed(trial).allclose(stock(trial), 1e-3, 1e-3) and packed.weight.to_dense().equal(stock.weight)):
                raise RuntimeError("A packed convolution gave another result than the stock one.")
            _layout(packed.weight)  # Its operator must be there too.
        except Exception as error:  # The operators are private, and may change in any way.
            logger.warning("Convolutions run without being packed: %r", error)
            return
        body.set_submodule(name, packed.eval())
