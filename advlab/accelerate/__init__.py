"""Faster passes through frozen networks: int8 on a CPU, and float16 and CUDA graphs on a GPU. All of it is optional."""

from collections.abc import Callable
from contextlib import AbstractContextManager, nullcontext

import torch

from advlab.accelerate.cpu import CpuPath
from advlab.accelerate.cuda import CudaPath
from advlab.networks.frozen import Accelerator


def accelerator(
    device: torch.device,
    has_room: Callable[[int], bool] = lambda _: True,
    building: Callable[[], AbstractContextManager[None]] = nullcontext,
) -> Accelerator:
    """Return the fastest way to run one network. Each optimisation checks itself, and is left out if it fails.

    Args:
        device: Where the network's weights are.
        has_room: It is asked for the bytes of the network's reduced-precision copy, before that is made.
        building: That copy, which may take seconds to make, is made inside this context.
    """
    if device.type not in ("cpu", "cuda"):
        return Accelerator()
    return (CpuPath if device.type == "cpu" else CudaPath)(device, has_room, building)
