"""Networks that the project loaded itself. Nobody trains them, so their passes can be made faster."""

from collections.abc import Callable
from contextlib import AbstractContextManager, nullcontext

from torch import Tensor, nn

from advlab.networks.base import Network

# Gives a module's logits for a batch in 0-1.
Run = Callable[[nn.Module, Tensor], Tensor]


class Accelerator:
    """How a frozen network runs. This one runs it as it is, and `advlab.accelerate` has a faster one."""

    error = 0.0  # The most that `fast_logits` is expected to get any log odds wrong by.

    @property
    def kind(self) -> str:
        """How `fast_logits` computes at present, in a few words."""
        return "float32"

    @property
    def nbytes(self) -> int:
        """The memory that it takes, beside the network's own."""
        return 0

    def drop(self) -> bool:
        """Give that memory back until it is next needed, and say whether there was any."""
        return False

    def pack(self, module: nn.Module, shape: tuple[int, int, int]) -> None:
        """Prepare a convolutional module, in place, for images of this (channels, height, width)."""

    def exact_logits(self, module: nn.Module, run: Run, batch: Tensor) -> Tensor:
        """The float32 logits, without a gradient."""
        return run(module, batch)

    def fast_logits(self, network: Network, module: nn.Module, run: Run, batch: Tensor) -> Tensor:
        """Differentiable logits by the quickest path, which may use reduced precision."""
        return run(module, batch)

    def sparing_memory(self) -> AbstractContextManager[None]:
        """Inside this, autograd holds no second copy of the weights."""
        return nullcontext()
