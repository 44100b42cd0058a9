"""A copy of a network that computes in float16. bfloat16 would not do, because it can't tell all grey levels apart."""

import logging
from collections.abc import Sequence
from contextlib import ExitStack
from copy import deepcopy
from typing import Any

import torch
from torch import Tensor, nn

from advlab.accelerate.int8 import CustomBackward
from advlab.attacks.gradients import Classifier
from advlab.networks.frozen import Run

logger = logging.getLogger(__name__)

# Gradients are this many times larger inside the copy, so that small ones do not underflow (loss scaling).
GRADIENT_SCALE = 128
# Activations must be able to grow by this factor, as they may under attack, before they overflow.
HEADROOM = 16


def classifier(module: nn.Module, run: Run, examples: Sequence[Tensor]) -> Classifier | None:
    """Return a channels-last float16 copy, which takes and gives float32, or None if the module does not suit one."""
    copy = nn.utils.convert_conv2d_weight_memory_format(deepcopy(module).half(), torch.channels_last)
    copy.register_forward_pre_hook(lambda _, given: CustomBackward.apply(Tensor.half, _unscaled, *given))

    def logits(batch: Tensor) -> Tensor:
        found: Tensor = CustomBackward.apply(Tensor.float, lambda gradient: gradient * GRADIENT_SCALE, run(copy, batch))
        return found

    try:
        largest = _largest_activation(copy, run, examples)
    except torch.OutOfMemoryError:
        raise
    except (RuntimeError, TypeError) as error:  # Some modules make float32 tensors of their own.
        logger.info("The network can't run in float16: %r", error)
        return None
    return logits if largest * HEADROOM < torch.finfo(torch.float16).max else None


def _unscaled(gradient: Tensor) -> Tensor:
    return gradient.float() / GRADIENT_SCALE


@torch.no_grad()
def _largest_activation(module: nn.Module, run: Run, examples: Sequence[Tensor]) -> float:
    peaks = list[Tensor]()

    def note(_: nn.Module, __: Any, output: Any) -> None:
        if isinstance(output, Tensor) and output.is_floating_point() and output.numel():
            peaks.append(output.abs().max())

    with ExitStack() as hooks:
        for part in module.modules():
            hooks.enter_context(part.register_forward_hook(note))
        for example in examples:
            run(module, example)
    return float(torch.stack(peaks).max())
