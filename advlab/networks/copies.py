"""Running a module without changing it: a second module on the same weights, and a passing switch of mode."""

from collections.abc import Iterator
from contextlib import contextmanager

import torch
from torch import nn


def shallow_copy(module: nn.Module) -> nn.Module:
    """It shares the module's weights and hooks, but has its own mode, statistics and attributes."""
    if isinstance(module, torch.jit.ScriptModule):
        return module
    other = object.__new__(type(module))
    own = vars(module)  # Not through setattr, which a compiled module passes on to the original.
    parts = {name: None if part is None else shallow_copy(part) for name, part in own["_modules"].items()}
    buffers = {name: None if value is None else value.clone() for name, value in own["_buffers"].items()}
    vars(other).update(own, _modules=parts, _buffers=buffers)
    return other


def frozen_copy(module: nn.Module, layout: torch.memory_format) -> nn.Module:
    """Return a shallow copy whose weights need no gradient, with those of its convolutions in this memory format."""
    copy = shallow_copy(module)
    for part in copy.modules():
        if not isinstance(part, torch.jit.ScriptModule):  # That is still the caller's own.
            weights = {name: value if value is None else value.detach() for name, value in part._parameters.items()}
            if type(part) is nn.Conv2d and (weight := weights.get("weight")) is not None:
                weights["weight"] = weight.to(memory_format=layout)
            vars(part)["_parameters"] = weights
    return copy


@contextmanager
def evaluating(module: nn.Module) -> Iterator[bool]:
    """Keep a module in eval mode, and then put each part's mode back.

    It gives whether any part was training or is a quantisation observer, which learns in any mode.
    """
    parts = list(module.modules())
    training = [part for part in parts if getattr(part, "training", False)]
    try:
        for part in training:
            part.training = False
        yield bool(training) or any(hasattr(part, "observer_enabled") for part in parts)
    finally:
        for part in training:
            part.training = True
