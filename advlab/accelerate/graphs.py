"""CUDA graphs: a pass through a network is captured once, and then replayed with one call.

For a small batch, launching a network's hundreds of kernels takes several times as long as running them.
"""

import logging
import threading
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from functools import cache
from typing import Any

import torch
from torch import Tensor
from torch.utils._python_dispatch import TorchDispatchMode
from torch.utils._pytree import tree_leaves

from advlab.attacks.gradients import Classifier

logger = logging.getLogger(__name__)

# 32 photos. In a larger batch the kernels take longer than their launches, and a graph would only hold on to memory.
MOST_VALUES = 32 * 3 * 224 * 224
SIZE_STEP = 32
MOST_DIFFERENCE = 0.02  # Between a graph's result and the plain one, as a share of the latter's length.

_one_capture_at_a_time = threading.Lock()


def padded_size(count: int) -> int:
    """Round up a batch's size to one of a few. Each new size costs a capture, and cuDNN's choice of kernels."""
    return 1 << (count - 1).bit_length() if count <= SIZE_STEP else -(-count // SIZE_STEP) * SIZE_STEP


@dataclass(frozen=True)
class _Pass:
    """A captured forward or backward pass, with the tensors that it always reads from and writes to."""

    graph: torch.cuda.CUDAGraph
    given: Tensor
    result: Tensor

    def __call__(self, values: Tensor) -> Tensor:
        self.given[: len(values)].copy_(values)
        self.graph.replay()
        return self.result[: len(values)].to(values.device, copy=True)


class Graphed:
    """A frozen classifier that replays graphs where it can, and otherwise runs as it is.

    All its graphs share one pool of memory, so only the activations of the latest forward pass exist. If a gradient is
    wanted for an earlier one, as when several draws are averaged, that forward pass is replayed first.
    """

    def __init__(self, classifier: Classifier, device: torch.device, *, differentiable: bool) -> None:
        self._classifier, self._device, self._differentiable = classifier, device, differentiable
        self._passes: dict[tuple[int, ...], list[_Pass]] = {}
        self._lock, self._stream = threading.Lock(), torch.cuda.current_stream(device)
        self._latest: Tensor | None = None
        self.works, self.nbytes = True, 0

    def __call__(self, batch: Tensor) -> Tensor:
        if not (count := len(batch)):
            return self._classifier(batch)
        shape = torch.Size((padded_size(count), *batch.shape[1:]))
        if shape.numel() <= MOST_VALUES and (passes := self._captured(shape)):
            logits: Tensor = _Replay.apply(self, passes, batch)
            return logits
        if shape[0] > count:
            batch = torch.cat([batch, batch[:1].detach().expand(shape[0] - count, -1, -1, -1)])
        return self._classifier(batch)[:count]

    def forward(self, passes: list[_Pass], batch: Tensor) -> Tensor:
        """Replay the forward pass, and return the logits."""
        with self._in_turn():
            self._latest = batch
            return passes[0](batch)

    def backward(self, passes: list[_Pass], batch: Tensor, gradient: Tensor) -> Tensor:
        """Replay the backward pass for a batch that `forward` was given, and return the batch's gradient."""
        with self._in_turn():
            if self._latest is not batch:
                passes[0](batch)
            self._latest = None  # The backward pass reuses the activations' memory.
            return passes[1](gradient)

    @contextmanager
    def _in_turn(self) -> Iterator[None]:
        """Keep other threads, and work that was queued on another stream, from using the pool at the same time."""
        with self._lock:
            if (stream := torch.cuda.current_stream(self._device)) != self._stream:
                stream.wait_stream(self._stream)
                self._stream = stream
            yield

    def _captured(self, shape: torch.Size) -> list[_Pass] | None:
        if self.works and shape not in self._passes:
            with _one_capture_at_a_time, self._in_turn(), torch.cuda.device(self._device):
                try:
                    if self.works and shape not in self._passes:
                        self._latest = None
                        self._passes[shape] = self._capture(shape)
                except torch.OutOfMemoryError:
                    raise
                except Exception as error:  # Such as a module that reads a value on the host in its forward pass.
                    logger.warning("A network runs without CUDA graphs: %s", str(error).partition("\n")[0])
                    self.works = False
        return self._passes.get(shape)

    @torch.inference_mode(False)
    def _capture(self, shape: torch.Size) -> list[_Pass]:
        """Capture the passes for batches of this shape, and check them against the plain ones on random input."""
        random = torch.Generator().manual_seed(0)
        trial = torch.rand(shape[1:], generator=random).to(self._device).expand(shape)
        batch = trial.clone(memory_format=torch.channels_last).requires_grad_(self._differentiable)
        pool = next((passes[0].graph.pool() for passes in self._passes.values()), None)

        with torch.set_grad_enabled(self._differentiable), torch.autocast("cuda", enabled=False), _side_stream():
            # Running once first also lets cuDNN and cuBLAS set themselves up, which they can't do during a capture.
            wanted = [self._classifier(batch)]
            weights = torch.randn(wanted[0].shape, generator=random).to(self._device) / wanted[0].shape[1] ** 0.5
            wanted += torch.autograd.grad(wanted[0], batch, weights) if self._differentiable else ()
            wanted, reserved = [value.detach() for value in wanted], torch.cuda.memory_reserved()

            with RefuseHostWork():  # type: ignore[no-untyped-call]
                self._classifier(batch)
            graph, logits = _graph_of(lambda: self._classifier(batch), pool)
            passes = [_Pass(graph, batch.detach(), logits.detach())]
            if self._differentiable:
                graph, gradient = _graph_of(lambda: torch.autograd.grad(logits, batch, weights)[0], graph.pool())
                passes.append(_Pass(graph, weights, gradient))
            self.nbytes += max(torch.cuda.memory_reserved() - reserved, 0)

            for captured, truth in zip(passes, wanted, strict=True):
                captured.graph.replay()
                if not (captured.result - truth).norm() <= MOST_DIFFERENCE * truth.norm():
                    raise RuntimeError("A replayed pass gave another result than the plain one.")
        return passes


class RefuseHostWork(TorchDispatchMode):
    """It raises at any operation that a graph can't hold. A capture that fails halfway may leave CUDA unusable."""

    def __torch_dispatch__(self, func: Any, types: Any, args: Any = (), kwargs: Any = None) -> Any:
        result = func(*args, **kwargs or {})
        reads_values = {torch.Tag.data_dependent_output, torch.Tag.dynamic_output_shape} & set(func.tags)
        tensors = [value for value in tree_leaves((args, kwargs, result)) if isinstance(value, Tensor)]
        if reads_values or any(tensor.device.type == "cpu" and tensor.ndim for tensor in tensors):
            raise RuntimeError(f"Its operation {func} needs the host.")
        return result


class _Replay(torch.autograd.Function):
    @staticmethod
    def forward(ctx: Any, graphed: Graphed, passes: list[_Pass], batch: Tensor) -> Tensor:
        ctx.graphed, ctx.passes, ctx.batch = graphed, passes, batch.detach()
        return graphed.forward(passes, ctx.batch)

    @staticmethod
    def backward(ctx: Any, gradient: Tensor) -> tuple[None, None, Tensor]:
        return None, None, ctx.graphed.backward(ctx.passes, ctx.batch, gradient)


def _graph_of(function: Callable[[], Tensor], pool: Any) -> tuple[torch.cuda.CUDAGraph, Tensor]:
    """Capture a call. `torch.cuda.graph` would also wait for every thread's work, and empty the memory cache."""
    graph = torch.cuda.CUDAGraph()
    graph.capture_begin(pool, capture_error_mode="relaxed")  # Other threads may go on using the GPU.
    try:
        return graph, function()
    finally:
        graph.capture_end()


@contextmanager
def _side_stream() -> Iterator[None]:
    """The default stream can't be captured."""
    usual, side = torch.cuda.current_stream(), _stream_for_captures(torch.cuda.current_device())
    side.wait_stream(usual)
    try:
        with torch.cuda.stream(side):
            yield
    finally:
        usual.wait_stream(side)


@cache
def _stream_for_captures(device: int) -> torch.cuda.Stream:
    return torch.cuda.Stream(device)
