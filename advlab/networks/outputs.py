"""Finding the logits in whatever a module returns."""

from collections.abc import Callable, Mapping
from typing import Any

import torch
from torch import Tensor
from torch.overrides import TorchFunctionMode

_SOFTMAXES = (torch.nn.functional.softmax, torch.softmax, Tensor.softmax, torch.special.softmax)


class OutputError(ValueError):
    """The module ran, but what it returned holds no logits."""


def scores_in(output: Any) -> Tensor:
    """A tensor itself, an entry or attribute named "logits", the only tensor of a dictionary, or a tuple's first."""
    if isinstance(output, Tensor):
        return output
    if (named := output.get("logits") if isinstance(output, Mapping) else getattr(output, "logits", None)) is not None:
        return scores_in(named)
    parts = output.values() if isinstance(output, Mapping) else output if isinstance(output, tuple | list) else ()
    tensors = [part for part in parts if isinstance(part, Tensor) and part.is_floating_point() and part.ndim]
    if not tensors or (isinstance(output, Mapping) and len(tensors) > 1):
        found = (
            f"a dictionary of {', '.join(map(repr, output))}" if isinstance(output, Mapping) else type(output).__name__
        )
        raise OutputError(f'The module returns {found}. Pass one that returns the logits, or has them under "logits".')
    return tensors[0]


def checked_rows(scores: Tensor, pictures: int) -> Tensor:
    """Shaped (pictures, classes)."""
    lengths = [length for length in scores.shape if length != 1]
    if not scores.is_floating_point():
        raise OutputError(
            "The module returns whole numbers. Pass one that returns a logit for each class, not the class."
        )
    if scores.numel() == pictures:
        raise OutputError(
            "The module has one output for each picture. Pass one with a logit for each class: "
            "for a single logit z shaped (n, 1), that is torch.cat([torch.zeros_like(z), z], 1)."
        )
    if lengths[:-1] != [pictures] * (pictures > 1):
        raise OutputError(
            f"For {pictures} picture{'s' * (pictures > 1)} the module returns the shape {tuple(scores.shape)}. "
            "Pass one that returns one row of logits for each picture, shaped (n, classes): average any crops."
        )
    return scores.reshape(pictures, -1)


def are_probabilities(rows: Tensor) -> bool:
    return bool((rows >= 0).all() and ((rows.float().sum(1) - 1).abs() < 0.02).all())


class Tap(TorchFunctionMode):
    """Watches a forward pass: for the input of its last softmax, and if asked, to undo its own `no_grad`."""

    def __init__(self, *, keep_gradient: bool) -> None:
        super().__init__()
        self.keep_gradient = keep_gradient
        self.softmax: tuple[Tensor, Tensor] | None = None

    def __torch_function__(self, func: Callable[..., Any], types: Any, args: Any = (), kwargs: Any = None) -> Any:
        if self.keep_gradient and not torch.is_grad_enabled() and func is not torch._C._set_grad_enabled:
            with torch.inference_mode(False), torch.enable_grad():
                result = func(*args, **kwargs or {})
        else:
            result = func(*args, **kwargs or {})
        if func in _SOFTMAXES and args:
            self.softmax = (args[0], result)
        return result

    def logits_of(self, probabilities: Tensor) -> Tensor:
        """A saturated softmax has no gradient, and its input has. Failing that, the logarithm is as good a logit."""
        if self.softmax and self.softmax[1].numel() == probabilities.numel():
            before, after = (tensor.reshape(probabilities.shape) for tensor in self.softmax)
            if torch.equal(after.to(probabilities.dtype), probabilities):
                return before
        return probabilities.float().clamp(min=torch.finfo(torch.float32).tiny).log()
