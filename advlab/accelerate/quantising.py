"""A quantised copy of a frozen module, in which the large linear layers run in int8 on one image at a time."""

from collections import Counter, OrderedDict
from collections.abc import Callable, Iterable
from contextlib import ExitStack
from dataclasses import dataclass, field
from functools import partial
from typing import Any

import torch
from torch import Tensor, nn

from advlab.accelerate import int8, packed
from advlab.networks.copies import shallow_copy

# Below this many products, rounding the input costs more than the bytes save.
LEAST_PRODUCTS = 4 * 10**6
LEAST_PRODUCTS_FOR_A_VALUE = 200  # The same for a dense layer, over each value that goes in or comes out.
LEAST_TOKENS = 16


@dataclass
class _Seen:
    """What passed through one layer."""

    before: torch.Size
    after: torch.Size
    means: list[Tensor] = field(default_factory=list)
    signed: bool = False
    norm: nn.BatchNorm2d | None = None  # The batch norm that took its output.


@torch.no_grad()
def quantised(
    module: nn.Module, run: Callable[[nn.Module, Tensor], Any], examples: Iterable[Tensor], *, forward: float
) -> tuple[nn.Module, int]:
    """Return the quantised copy, and the bytes that it adds. Its large layers' backward pass is always in int8.

    In the last share `forward` of the layers, so is the forward pass of convolutions after a ReLU. Signed inputs have
    too many outliers for that. `run(module, example)` is called on each example, to calibrate the layers.
    """
    copy, nbytes = shallow_copy(module), 0
    layers = _watched(copy, run, examples)
    for place, (layer, seen) in enumerate(layers.items()):
        if isinstance(layer, nn.Linear):
            passes = _dense(layer, seen)
        else:
            passes = _convolution(layer, seen, forward=place >= (1 - forward) * len(layers) and not seen.signed)
        if passes:
            forward_pass, backward_pass, size = passes
            layer.forward, nbytes = partial(int8.CustomBackward.apply, forward_pass, backward_pass), nbytes + size
            if seen.norm:
                seen.norm.forward = nn.Identity().forward  # type: ignore[method-assign]
    return copy, nbytes


def _watched(
    module: nn.Module, run: Callable[[nn.Module, Tensor], Any], examples: Iterable[Tensor]
) -> dict[nn.Module, _Seen]:
    """Run the examples, and return what passed through each layer that every example uses exactly once."""
    seen: dict[nn.Module, _Seen] = {}
    calls: Counter[nn.Module] = Counter()
    latest: list[tuple[Tensor, nn.Module]] = []

    def note(layer: nn.Module, given: tuple[Tensor, ...], output: Tensor) -> None:
        x = given[0]
        calls[layer] += 1
        if isinstance(layer, nn.BatchNorm2d):
            if latest and latest[0][0] is x and layer.running_var is not None:
                seen[latest[0][1]].norm = layer
            return
        record = seen.setdefault(layer, _Seen(x.shape, output.shape))
        if not isinstance(layer, nn.Linear):
            record.means.append(x.mean((0, 2, 3)))
            record.signed |= bool(x.amin() < 0) or x.shape[1] <= 3  # The image must keep every grey level.
            latest[:] = [(output, layer)]

    with ExitStack() as hooks:
        for layer in module.modules():
            if type(layer) in (nn.Conv2d, packed.Convolution, nn.Linear, nn.BatchNorm2d):
                layer._forward_hooks = OrderedDict(layer._forward_hooks)  # No longer the original's.
                hooks.enter_context(layer.register_forward_hook(note))
        count = len([run(module, example) for example in examples])
    return {layer: one for layer, one in seen.items() if calls[layer] == count == calls.get(one.norm, count)}  # type: ignore[arg-type]


Passes = tuple[int8.Layer, int8.Layer, int] | None


def _convolution(layer: Any, seen: _Seen, *, forward: bool) -> Passes:
    stride, kernel = layer.stride[0], layer.weight.shape[2:]
    plain = (layer.groups, layer.dilation, layer.padding_mode, layer.stride) == (1, (1, 1), "zeros", (stride, stride))
    if not plain or isinstance(layer.padding, str) or any(map(int.__ge__, layer.padding, kernel)):
        return None
    if seen.before[0] != 1 or seen.after.numel() * layer.weight.shape[1:].numel() < LEAST_PRODUCTS:
        return None
    weight, bias = layer.weight.to_dense(), layer.bias
    if norm := seen.norm:
        statistics: Any = (norm.running_mean, norm.running_var, norm.eps, norm.weight, norm.bias)
        weight, bias = nn.utils.fuse_conv_bn_weights(weight, bias, *statistics)
    backward_pass = int8.Transposed(weight, stride, layer.padding, seen.before, seen.after)
    if not forward:
        stock = shallow_copy(layer)
        if not norm:
            return stock, backward_pass, backward_pass.nbytes
        vars(stock).update(weight=weight, bias=bias)
        return packed.Convolution(stock, seen.before), backward_pass, backward_pass.nbytes + weight.nbytes  # type: ignore[arg-type]
    mean = torch.stack(seen.means).mean(0)
    forward_pass = int8.Convolution(weight, bias, stride, layer.padding, seen.before, mean)
    return forward_pass, backward_pass, forward_pass.nbytes + backward_pass.nbytes


def _dense(layer: nn.Linear, seen: _Seen) -> Passes:
    tokens = seen.before[:-1].numel()
    if tokens < LEAST_TOKENS or layer.weight.numel() < LEAST_PRODUCTS_FOR_A_VALUE * sum(layer.weight.shape):
        return None
    backward_pass = int8.TransposedDense(layer.weight, tokens)
    return partial(packed.linear, weight=layer.weight, bias=layer.bias), backward_pass, backward_pass.nbytes
