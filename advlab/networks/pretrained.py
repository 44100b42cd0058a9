"""A network of the catalogue. On an x86 CPU it runs on the fast path of packed.py, which no caller sees."""

import threading
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path

import torch
from torch import Tensor, nn

from advlab.networks import architectures, catalogue, devices, packed
from advlab.networks.base import Network, Normalise


class Pretrained(Network):
    @torch.inference_mode(False)
    def __init__(
        self, name: str, file: Path, device: torch.device, has_room: Callable[[int], bool] = lambda _: True
    ) -> None:
        """`has_room` is asked for the bytes of the copy that makes attacks faster, before that is made."""
        self._entry, self._file, self._device, self._has_room = catalogue.entry(name), file, device, has_room
        self.description, self.layers = self._entry.description, self._entry.layers
        self.normalise = Normalise(self._entry.mean, self._entry.std)
        self._body = architectures.folded(self.stock_module()).to(device)
        if device.type == "cpu":
            packed.pack_in_place(self._body, self.size)
        self._fast_body: nn.Module | None = None
        self._fast_bytes, self._lock = packed.attack_copy_bytes(self._body), threading.Lock()
        self.last_used = time.monotonic()

    @property
    def device(self) -> torch.device:
        return self._device

    def stock_module(self) -> nn.Module:
        """A new one on the CPU, which is the caller's to change."""
        return architectures.build(self._entry, self._file)

    def logits(self, batch: Tensor) -> Tensor:
        with devices.full_precision(self.device):
            return self._run(self._body, batch)

    def fast_logits(self, batch: Tensor) -> Tensor:
        self.last_used = time.monotonic()
        with self._lock, torch.inference_mode(False):
            if self._fast_body is None and self._fast_bytes and self._has_room(self._fast_bytes):
                self._fast_body = packed.attack_copy(self._body, packed.precision())
        if fast_body := self._fast_body:
            return self._run(fast_body, batch)
        with packed.sparing_memory():
            return self._run(self._body, batch)

    def _run(self, body: nn.Module, batch: Tensor) -> Tensor:
        self.last_used = time.monotonic()
        given = self.normalise(batch.to(self.device, torch.float32)).contiguous(memory_format=torch.channels_last)
        logits: Tensor = body(given)
        return logits.to(batch.device, torch.float32)

    @contextmanager
    def recording(self) -> Iterator[dict[str, Tensor]]:
        with super().recording() as outputs, packed.sparing_memory():
            yield outputs

    def _running_module(self) -> nn.Module:
        return self._body

    @property
    def nbytes(self) -> int:
        return self._entry.file_bytes + (self._fast_bytes if self._fast_body else 0)

    def drop_fast_copy(self) -> bool:
        """Whether there was one."""
        had, self._fast_body = self._fast_body is not None, None
        return had
