"""The fast path on an NVIDIA GPU: a channels-last copy in float16, and CUDA graphs for small batches."""

from collections.abc import Iterator, Sequence
from functools import partial

from torch import Tensor, nn

from advlab.accelerate import float16
from advlab.accelerate.fast_path import Copy, FastPath, takes_large_images
from advlab.accelerate.graphs import Graphed
from advlab.networks.base import Network
from advlab.networks.copies import shallow_copy
from advlab.networks.frozen import Run


class CudaPath(FastPath):
    """The accelerator for a CUDA device."""

    _exact: tuple[nn.Module, Graphed] | None = None

    @property
    def kind(self) -> str:
        graphs = self._copy and isinstance(self._copy.logits, Graphed) and self._copy.logits.works
        return super().kind + " with CUDA graphs" * bool(graphs)

    @property
    def nbytes(self) -> int:
        classifiers = (self._copy and self._copy.logits, self._exact and self._exact[1])
        return super().nbytes + sum(one.nbytes for one in classifiers if isinstance(one, Graphed))

    def drop(self) -> bool:
        had, self._exact = self._exact is not None, None
        return super().drop() or had

    def exact_logits(self, module: nn.Module, run: Run, batch: Tensor) -> Tensor:
        if (exact := self._exact) is None or exact[0] is not module:
            exact = self._exact = module, Graphed(partial(run, module), self.device, differentiable=False)
        return exact[1](batch)

    def fast_logits(self, network: Network, module: nn.Module, run: Run, batch: Tensor) -> Tensor:
        copy = self._faster_copy(network, module, run)
        return copy.logits(batch) if copy else run(module, batch)

    def _candidates(self, network: Network, module: nn.Module, run: Run, examples: Sequence[Tensor]) -> Iterator[Copy]:
        graphed = partial(Graphed, device=self.device, differentiable=True)
        if takes_large_images(network) and (halved := float16.classifier(module, run, examples)):
            yield Copy(graphed(halved), "float16", _weight_bytes(module) // 2)
        yield Copy(graphed(partial(run, shallow_copy(module))), "float32", 0)

    def _most_bytes(self, module: nn.Module) -> int:
        return _weight_bytes(module)  # The weights are copied first, and then narrowed.


def _weight_bytes(module: nn.Module) -> int:
    return sum(weight.nbytes for weight in module.parameters())
