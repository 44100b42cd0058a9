"""The fast path on a CPU: packed convolutions, per-core batching, and a copy that is quantised to int8."""

from collections.abc import Iterator, Sequence
from contextlib import AbstractContextManager
from functools import partial

from torch import Tensor, nn

from advlab.accelerate import packed, per_core, quantising
from advlab.accelerate.fast_path import Copy, FastPath, takes_large_images
from advlab.networks.base import Network
from advlab.networks.frozen import Run

BUILDING_BYTES = 80 * 10**6
# By the share of the layers whose forward pass is quantised. The first layers' errors grow the most.
KINDS = {1: "int8", 0.75: "int8, apart from the first layers' forward pass", 0: "int8 in the backward pass"}


class CpuPath(FastPath):
    """The accelerator for a CPU. It packs a network's convolutions, and keeps a quantised copy for its attacks."""

    _is_packed = False

    def pack(self, module: nn.Module, shape: tuple[int, int, int]) -> None:
        packed.pack_in_place(module, shape)
        self._is_packed = True

    def sparing_memory(self) -> AbstractContextManager[None]:
        return packed.sparing_memory()

    def exact_logits(self, module: nn.Module, run: Run, batch: Tensor) -> Tensor:
        if self._is_packed and len(batch) > 1:
            return per_core.each_image(partial(run, module), batch)
        return run(module, batch)

    def fast_logits(self, network: Network, module: nn.Module, run: Run, batch: Tensor) -> Tensor:
        suits = packed.is_supported() and takes_large_images(network) and len(batch)
        if suits and (copy := self._faster_copy(network, module, run)):
            return per_core.each_image(copy.logits, batch)
        with packed.sparing_memory():
            return run(module, batch)

    def _candidates(self, network: Network, module: nn.Module, run: Run, examples: Sequence[Tensor]) -> Iterator[Copy]:
        for forward, kind in KINDS.items():
            quantised, nbytes = quantising.quantised(module, run, examples, forward=forward)
            if nbytes:
                yield Copy(partial(run, quantised), kind, nbytes)

    def _most_bytes(self, module: nn.Module) -> int:
        """A quantised copy takes a byte a weight for each pass, and more for strided layers."""
        convolutions = [part for part in module.modules() if isinstance(part, nn.Conv2d | packed.Convolution)]
        return BUILDING_BYTES + sum(9 * part.weight.numel() // 4 for part in convolutions)
