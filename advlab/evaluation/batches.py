"""How many images an evaluation attacks at once."""

import math

import torch

from advlab.networks import devices
from advlab.networks.base import GRADIENT_DRAWS, Network

# On a CPU a batch holds about this many pixel values, 512 digits or 4 images of 224x224, and so stays in the cache.
CPU_VALUES, LARGEST_ON_CPU = 650_000, 512
LARGEST_ON_GPU = 1024
GPU_SHARE = 0.5  # Of its free memory. The rest is for the backward pass, and for other programs.
SEARCH_COPIES = 24  # An attack keeps about this many float32 tensors of each image's size.


def usual_size(network: Network, largest_on_cpu: int | None = None) -> int:
    """Return the batch size that suits the network's device. On a GPU it follows from the memory that is free."""
    if network.device.type != "cuda":
        values = math.prod(network.description.shape[:3]) * GRADIENT_DRAWS**network.has_random_module
        return min(max(CPU_VALUES // values, 1), largest_on_cpu or LARGEST_ON_CPU)
    fitting = int(GPU_SHARE * devices.free_bytes(network.device) / _bytes_for_each_image(network))
    return min(1 << max(fitting.bit_length() - 1, 0), LARGEST_ON_GPU)  # A power of two, which needs no padding.


@torch.inference_mode(False)
@torch.enable_grad()
def _bytes_for_each_image(network: Network) -> int:
    """Measure what a float32 forward pass of one image keeps for its backward pass, and add the attack's own state."""
    image = torch.full((1, network.channels, *network.size), 0.5, device=network.device, requires_grad=True)
    before = torch.cuda.memory_allocated(network.device)
    try:
        logits = network.logits(image)
    except RuntimeError:  # A module that leaves torch has no gradient, and so keeps nothing.
        return SEARCH_COPIES * image.nbytes
    kept = torch.cuda.memory_allocated(network.device) - before - logits.nbytes
    return max(kept, 0) * int(GRADIENT_DRAWS**network.has_random_module) + SEARCH_COPIES * image.nbytes
