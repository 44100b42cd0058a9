"""The gradient of a loss with respect to the pixels."""

import math
import re
import warnings
from collections.abc import Callable

import torch
from torch import Tensor

from advlab import NoGradientWarning, yielding
from advlab.attacks.losses import Loss

Classifier = Callable[[Tensor], Tensor]

NO_GRADIENT = (
    "The gradient is zero for a whole image, so a gradient attack can't move it. That is no sign of robustness."
)
BLOCKED = "A layer such as round, argmax or detach blocks the gradient: pass it straight through, or attack by queries."
FLAT = "The model is flat around that image, as where all of a layer's ReLUs are off: try a random start, or queries."
NOT_A_NUMBER = "The model returned NaN for that image, as it does once its training has diverged."
# Autograd's names for the operations whose derivative is zero everywhere, or that have none.
_STEP_FUNCTIONS = re.compile(r"(Round|Floor|Ceil|Trunc|Sign|Sgn)Backward|.*NotImplemented")


class Objective:
    """A classifier and a loss, for the length of one run. With `warn`, it warns once of a zero gradient."""

    def __init__(self, classifier: Classifier, loss: Loss, *, warn: bool = True) -> None:
        self.classifier, self.loss, self._warn = classifier, loss, warn
        self.blocked: bool | None = None  # Whether an operation stops the gradient. It is known once one was zero.
        self._is_first = True

    def at(self, pixels: Tensor) -> "Point":
        """Return the point at these pixels. Nothing is computed until its logits or its gradient are read."""
        return Point(self, pixels)

    @torch.inference_mode(False)
    @torch.enable_grad()
    def evaluate(self, pixels: Tensor) -> tuple[Tensor, Tensor]:
        """Return the logits and the loss's gradient, from one forward pass and one backward pass to the input."""
        yielding.point()
        batch = (pixels / 255).requires_grad_()
        try:
            logits = self.classifier(batch)
        except RuntimeError as error:
            if "numpy()" not in str(error):  # A classifier that leaves torch has no gradient.
                raise
            logits = self.classifier(batch.detach())
        loss = self.loss(logits).sum()
        gradient = _backward(loss, batch)

        is_first, self._is_first = self._is_first, False
        if not (gradient.is_cpu or is_first):  # Reading a value would make the host wait for the GPU at every step.
            return logits.detach(), _finite(gradient)
        # The sums are cheap, and nearly always show that every gradient is finite and not all zero.
        if not all(math.isfinite(total) and total for total in gradient.sum((1, 2, 3)).tolist()):
            gradient = _finite(gradient)
            if self.blocked is None and not gradient.flatten(1).any(1).all():
                self.blocked = _is_blocked(loss, batch)
                if self._warn:
                    cause = BLOCKED if self.blocked else NOT_A_NUMBER if logits.isnan().any() else FLAT
                    warnings.warn(f"{NO_GRADIENT} {cause}", NoGradientWarning, stacklevel=1)
        return logits.detach(), gradient


class Point:
    """Pixels with their logits and gradient, both computed when either is first asked for."""

    def __init__(self, objective: Objective, pixels: Tensor) -> None:
        self.objective, self.pixels = objective, pixels
        self._found: tuple[Tensor, Tensor] | None = None

    @property
    def _evaluated(self) -> tuple[Tensor, Tensor]:
        self._found = self._found or self.objective.evaluate(self.pixels)
        return self._found

    @property
    def outputs(self) -> Tensor:
        """The classifier's outputs, just as it gave them."""
        return self._evaluated[0]

    @property
    def logits(self) -> Tensor:
        """The logits, shaped (n, classes). If the classifier gave several draws, this is their mean."""
        logits = self.outputs
        return logits.mean(0) if logits.ndim == 3 else logits

    @property
    def gradient(self) -> Tensor:
        """The gradient of the loss with respect to the pixels on the 0-1 scale."""
        return self._evaluated[1]


def _backward(loss: Tensor, batch: Tensor) -> Tensor:
    """Return the gradient of the loss, which is zero where autograd finds no path to the batch."""
    try:
        if loss.requires_grad:
            return torch.autograd.grad(loss, batch, materialize_grads=True)[0].detach()
    except RuntimeError as error:
        if "derivative for" not in str(error):  # An operator that has none, such as //.
            raise
    return torch.zeros_like(batch)


def _is_blocked(loss: Tensor, batch: Tensor) -> bool:
    """Whether every path in autograd's graph from the loss to the images is cut, or passes through a step function."""
    waiting, seen = [loss.grad_fn], set()
    while waiting:
        node = waiting.pop()
        if node is None or node in seen or _STEP_FUNCTIONS.match(node.name()):
            continue
        if getattr(node, "variable", None) is batch:
            return False
        seen.add(node)
        waiting += [earlier for earlier, _ in node.next_functions]
    return True


def _finite(gradient: Tensor) -> Tensor:
    """An infinite slope, as that of √x at 0, counts as the image's steepest finite one. An undefined one is zero."""
    limit = gradient.nan_to_num(0, 0, 0).abs().amax((1, 2, 3), keepdim=True)
    limit = torch.where(limit > 0, limit, 1)
    return gradient.nan_to_num(0).clamp(-limit, limit)
