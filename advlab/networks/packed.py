"""The CPU's fast path, and the only file that uses torch's private oneDNN operators.

Stock convolutions lay their weights out for the processor again on every call. Here that is done once.
An attack also gets a copy, traced from the same network, that has the backward weights packed too, does
the residual sum and the ReLU inside the convolution, and uses bfloat16 where the processor has it.
"""

import operator
from contextlib import AbstractContextManager
from typing import Any

import torch
import torchvision
from torch import Tensor, fx, nn
from torch.nn import functional

_ops = torch.ops.mkldnn
_PLAIN: tuple[Any, ...] = ("none", [], "")
_RELU: tuple[Any, ...] = ("relu", [], "")


def precision() -> torch.dtype:
    # Without instructions for it, bfloat16 is emulated and many times slower than float32.
    features = torch.cpu.get_capabilities()
    native = features.get("avx512_bf16") or features.get("amx_bf16")
    return torch.bfloat16 if native and _ops._is_mkldnn_bf16_supported() else torch.float32


class Convolution(nn.Module):
    """A frozen convolution that keeps its weights only in oneDNN's layout for inputs of one size."""

    def __init__(self, weight: Tensor, bias: Tensor | None, stride: int, padding: int, side: int) -> None:
        super().__init__()
        self.bias, self.stride, self.padding, self.side = bias, stride, padding, side
        self.geometry = ([padding] * 2, [stride] * 2, [1, 1], 1)
        self.weight = _ops._reorder_convolution_weight(weight, *self.geometry, [1, weight.shape[1], side, side])

    def forward(self, x: Tensor) -> Any:
        if torch.is_grad_enabled():  # The stock operator, so that all of autograd works.
            dense = self.weight.to_dense()
            dense.packed = self.weight
            return functional.conv2d(x, dense, self.bias, self.stride, self.padding)
        return self.fused(x)

    def fused(self, x: Tensor, residual: Tensor | None = None, after: tuple[Any, ...] = _PLAIN) -> Any:
        layer = (self.weight, self.bias, *self.geometry)
        if residual is None:
            return _ops._convolution_pointwise.default(x, *layer, *after)
        return _ops._convolution_pointwise.binary(x, residual, *layer, "add", None, *after)


def sparing_memory() -> AbstractContextManager[None]:
    """Inside this, autograd unpacks each weight again on the way back, rather than holding them all."""
    return torch.autograd.graph.saved_tensors_hooks(
        lambda saved: saved.packed if hasattr(saved, "packed") else saved.detach(), Tensor.to_dense
    )


class _TwoWay(nn.Module):
    """A convolution with its residual sum and ReLU, and its gradient with respect to the input."""

    def __init__(self, conv: Convolution, relu: bool, dtype: torch.dtype) -> None:
        super().__init__()
        weight, stride, side = conv.weight.to_dense().to(dtype), conv.stride, conv.side // conv.stride
        self.after, self.dtype = _RELU if relu else _PLAIN, dtype
        self.ahead = conv
        # bfloat16 cannot tell neighbouring grey levels apart, so the first layer reads them in float32.
        if dtype != torch.float32 and weight.shape[1] > 3:
            bias = None if conv.bias is None else conv.bias.to(dtype)
            self.ahead = Convolution(weight, bias, stride, conv.padding, conv.side)

        self.phases: Convolution | None = None
        if weight.shape[1:] == (3, 7, 7):
            # Three output channels would leave the vector units idle. The four phases of the stride make
            # twelve, in an ordinary convolution whose result is then interleaved.
            phases = functional.pixel_unshuffle(functional.pad(weight, (1, 0, 1, 0)), 2)
            self.phases = Convolution(phases.transpose(0, 1).flip(2, 3).contiguous(), None, 1, 2, side)
        else:
            self.geometry = (conv.geometry[0], [stride - 1] * 2, *conv.geometry[1:])
            shape = [1, len(weight), side, side]
            self.transposed = _ops._reorder_convolution_transpose_weight(weight, *self.geometry, shape)

    def forward(self, x: Tensor, residual: Tensor | None = None) -> Any:
        return _Differentiable.apply(self, x, residual)

    def back(self, gradient: Tensor) -> Any:
        gradient = gradient.to(self.dtype, memory_format=torch.channels_last)
        if self.phases:
            return functional.pixel_shuffle(self.phases.fused(gradient), 2)[..., 2:, 2:]
        return _ops._convolution_transpose_pointwise.default(gradient, self.transposed, None, *self.geometry, *_PLAIN)


class _Differentiable(torch.autograd.Function):
    @staticmethod
    def forward(ctx: Any, layer: _TwoWay, x: Tensor, residual: Tensor | None) -> Any:
        dtype = layer.ahead.weight.dtype
        y = layer.ahead.fused(x.to(dtype), None if residual is None else residual.to(dtype), layer.after)
        ctx.layer = layer
        if layer.after is _RELU:
            ctx.save_for_backward(y)
        return y

    @staticmethod
    def backward(ctx: Any, gradient: Tensor) -> Any:
        if ctx.layer.after is _RELU:
            gradient = torch.ops.aten.threshold_backward.default(gradient, *ctx.saved_tensors, 0)
        return None, ctx.layer.back(gradient), gradient if ctx.needs_input_grad[2] else None


def pack_in_place(body: nn.Module, size: tuple[int, int]) -> None:
    """Swap the convolutions of a frozen ResNet or VGG on an x86 CPU. Anything else is left as it is."""
    on_x86 = torch.backends.mkldnn.is_available() and torch.cpu.get_capabilities().get("avx2")
    if not (on_x86 and isinstance(body, torchvision.models.ResNet | torchvision.models.VGG)):
        return
    sides: dict[nn.Module, int] = {}
    names = [name for name, layer in body.named_modules() if isinstance(layer, nn.Conv2d)]
    for name in names:
        body.get_submodule(name).register_forward_pre_hook(lambda conv, x: sides.update({conv: x[0].shape[-1]}))
    body(torch.empty(0, 3, *size))
    for name in names:
        conv: Any = body.get_submodule(name)
        body.set_submodule(name, Convolution(conv.weight, conv.bias, conv.stride[0], conv.padding[0], sides.pop(conv)))
    body.eval()


def attack_copy_bytes(body: nn.Module) -> int:
    """Zero for a network that is not packed. The copy has two bfloat16 weights for each, or one float32."""
    return sum(4 * layer.weight.numel() for layer in body.modules() if isinstance(layer, Convolution))


class _Tracer(fx.Tracer):
    def is_leaf_module(self, m: nn.Module, module_qualified_name: str) -> bool:
        return isinstance(m, Convolution) or super().is_leaf_module(m, module_qualified_name)


def attack_copy(body: nn.Module, dtype: torch.dtype) -> nn.Module:
    """A copy of a packed network, differentiable once and with respect to its input alone."""
    traced = fx.GraphModule(body, graph := _Tracer().trace(body))

    def layer(node: fx.Node) -> nn.Module | None:
        return body.get_submodule(str(node.target)) if node.op == "call_module" else None

    def absorb(node: fx.Node, into: Any) -> None:
        node.replace_all_uses_with(into)
        graph.erase_node(node)

    for node in list(graph.nodes):
        if isinstance(layer(node), nn.Identity | nn.Dropout):
            absorb(node, node.args[0])
        elif isinstance(layer(node), nn.AdaptiveAvgPool2d):  # The head stays in float32.
            with graph.inserting_before(node):
                node.args = (graph.call_method("float", node.args),)
        elif isinstance(layer(node), nn.MaxPool2d) and isinstance(layer(before := node.all_input_nodes[0]), nn.ReLU):
            # The two commute, and after the pooling the ReLU has a quarter of the values to go back through.
            absorb(before, before.args[0])
            with graph.inserting_after(node):
                after = graph.call_function(torch.relu)
            node.replace_all_uses_with(after)
            after.args = (node,)

    for node in list(graph.nodes):
        if not isinstance(conv := layer(node), Convolution):
            continue
        (user,) = node.users
        if user.target is operator.add and user.args[0] is node:
            user.prepend(node)
            node.args = (node.args[0], user.args[1])
            absorb(user, node)
        if relu := isinstance(layer(user := next(iter(node.users))), nn.ReLU):
            absorb(user, node)
        traced.set_submodule(str(node.target), _TwoWay(conv, relu, dtype))
    traced.recompile()
    return traced
