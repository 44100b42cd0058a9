"""A network of the catalogue."""

import hashlib
from collections.abc import Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from pathlib import Path

import torch
from torch import Tensor, nn

from advlab.networks import architectures, catalogue, devices
from advlab.networks.base import Network, Normalise, recorded
from advlab.networks.frozen import Accelerator

# A server may load a network anew at any moment, and the new body would not have the hooks.
_hooked: ContextVar[dict[Network, nn.Module]] = ContextVar("hooked")


class Pretrained(Network):
    """A network of the catalogue, whose module is built when it is first needed."""

    is_deterministic = True

    def __init__(self, name: str, file: Path, device: torch.device, accelerator: Accelerator | None = None) -> None:
        self.name, self._entry, self._file, self._device = name, catalogue.entry(name), file, device
        self.description, self.layers = self._entry.description, self._entry.layers
        self.normalise = Normalise(self._entry.mean, self._entry.std)
        self.accelerator = accelerator or Accelerator()
        self._body: nn.Module | None = None

    @property
    def body(self) -> nn.Module:
        """The module that runs: frozen, folded and packed."""
        if self._body is None:
            self._body = self._built()
        return self._body

    @torch.inference_mode(False)
    def _built(self, large_dense: architectures.LargeDense | None = None) -> nn.Module:
        body = architectures.folded(architectures.build(self._entry, self._file, large_dense)).to(self.device)
        if self._entry.packs:
            self.accelerator.pack(body, (self.channels, *self.size))
        return body

    @property
    def device(self) -> torch.device:
        return self._device

    @property
    def preprocessing(self) -> str:
        return f"{super().preprocessing} {self.normalise}"

    def weights_digest(self) -> str:
        return self._entry.sha256 or hashlib.sha256(self._file.read_bytes()).hexdigest()

    def stock_module(self) -> nn.Module:
        """A new one on the CPU, which is the caller's to change."""
        return architectures.build(self._entry, self._file, stock=True)

    def logits(self, batch: Tensor) -> Tensor:
        body = self._running_module()
        with devices.full_precision(self.device):
            if not torch.is_grad_enabled() and recorded.get() is None:
                return self.accelerator.exact_logits(body, self._run, batch)
            return self._run(body, batch)

    def fast_logits(self, batch: Tensor) -> Tensor:
        return self.accelerator.fast_logits(self, self.body, self._run, batch)

    @property
    def fast_error(self) -> float:
        return self.accelerator.error

    def _run(self, body: nn.Module, batch: Tensor) -> Tensor:
        given = self.normalise(batch.to(self.device, torch.float32)).contiguous(memory_format=torch.channels_last)
        logits: Tensor = body(given)
        return logits.to(batch.device, torch.float32)

    @contextmanager
    def as_plain_module(self) -> Iterator[tuple[nn.Module, Normalise]]:
        with torch.enable_grad(), devices.full_precision(self.device):  # So packed layers use the stock operator.
            yield self.body, self.normalise

    @contextmanager
    def recording(self) -> Iterator[dict[str, Tensor]]:
        token = _hooked.set({self: self.body})
        try:
            with super().recording() as outputs, self.accelerator.sparing_memory():
                yield outputs
        finally:
            _hooked.reset(token)

    def _running_module(self) -> nn.Module:
        return _hooked.get({}).get(self) or self.body
