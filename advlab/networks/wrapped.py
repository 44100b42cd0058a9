"""A network around somebody's own torch module, which is left exactly as they have it."""

import hashlib
import math
import threading
import warnings
from collections import Counter
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import contextmanager, nullcontext, suppress
from itertools import chain

import numpy as np
import torch
from PIL import Image
from torch import Tensor, nn

from advlab.networks import devices, outputs, randomness
from advlab.networks.base import VERDICT_DRAWS, Network, Normalise, NotPlainError
from advlab.networks.copies import evaluating, shallow_copy
from advlab.networks.description import Description

ClassNames = Sequence[str] | Mapping[int, str] | None

RANDOM = (
    "The module is random even in eval mode, so its own answers will not repeat. Attacks follow its mean gradient, "
    f"and probabilities are the mean of {VERDICT_DRAWS} draws. If it is not meant to be random, look for a dropout "
    "without training=self.training, or a module that was traced while training."
)
# For a channels-last batch torch reorders the convolutions' weights at every pass, which pays only up to this many.
MOST_REORDERED = 10**6
TRIAL_DRAWS = 16  # A module that flips a coin agrees with itself this often only once in 30,000 times.


class Wrapped(Network):
    """It tries the module on a few images first, to learn how it must be called and read."""

    _one_at_a_time = threading.RLock()  # A module's mode is switched for each pass, and it may keep state of its own.

    @torch.inference_mode(False)
    def __init__(
        self,
        module: nn.Module,
        normalise: Normalise,
        size: tuple[int, int],
        channels: int,
        class_names: ClassNames,
        title: str,
        prepare: Callable[[Image.Image], Image.Image] | None = None,
    ) -> None:
        self.module, self.normalise, names = module, normalise, listed_names(class_names)
        self.layers = () if isinstance(module, torch.jit.ScriptModule) else tuple(_stages(module))
        widths = [part.out_features for part in module.modules() if isinstance(part, nn.Linear)]
        self._likely_classes = len(names) if names else widths[-1] if widths else None
        self._ends_squashed = self._hides_gradient = False
        self._layout = torch.contiguous_format
        # Weights that were made in inference mode can't be differentiated through, but copies of them can.
        self._copies = {name: value.clone() for name, value in _state(module) if value.is_inference()}

        trial = torch.rand(2, channels, *size, generator=torch.Generator().manual_seed(0))
        trial[1] = trial[1] / 4 + 0.6
        taps = [outputs.Tap(), outputs.Tap()]
        generators_before = randomness.state()
        rows = [self._tried(image, tap) for image, tap in zip(trial.split(1), taps, strict=True)]
        alone, self._draws = torch.cat(rows), randomness.state() != generators_before
        self.is_random = self.has_random_module = self._varies(trial[:1], rows[0])
        if self.is_random:
            warnings.warn(RANDOM, stacklevel=4)
        self._takes_batches = self._keeps_images_apart(trial, alone)
        self._ends_squashed = outputs.are_probabilities(alone) or taps[0].unsquashed(rows[0]) is not None
        self._hides_gradient = self._gains_by_undoing_no_grad(trial[:1])
        self._try_channels_last(trial)

        classes = alone.shape[1]
        if names is not None and len(names) != classes:
            raise ValueError(f"class_names has {len(names)} names, but the module has {classes} outputs.")
        names = tuple(map(str, names or range(classes)))
        self.description = Description(title, size, channels, names, prepare, normalise.border)

    @property
    def device(self) -> torch.device:
        return next((value.device for _, value in _state(self.module)), torch.device("cpu"))

    @property
    def preprocessing(self) -> str:
        return f"{super().preprocessing} {self.normalise}"

    def weights_digest(self) -> str:
        digest = hashlib.sha256()
        for name, value in _state(self.module):
            dense = value.detach().cpu()
            dense = dense.dequantize() if dense.is_quantized else dense.to_dense()
            digest.update(name.encode() + dense.flatten().contiguous().view(torch.uint8).numpy().tobytes())
        return digest.hexdigest()

    def stock_module(self) -> nn.Module:
        return self.module

    def logits(self, batch: Tensor) -> Tensor:
        with devices.full_precision(self.device):
            return self._logits(batch)

    def fast_logits(self, batch: Tensor) -> Tensor:
        return self._logits(batch, is_checked=batch.is_cpu)  # The check would make the host wait for a GPU.

    @contextmanager
    def as_plain_module(self) -> Iterator[tuple[nn.Module, Normalise]]:
        if self._draws or self.is_random:
            raise NotPlainError("it draws random numbers")
        if not self._takes_batches:
            raise NotPlainError("it does not take a batch and keep its images apart")
        if (dtype := self._weights_type()) != torch.float32:
            raise NotPlainError(f"its weights are {dtype} and not float32")
        with self._one_at_a_time, _evaluating(self.module) as module, devices.full_precision(self.device):
            yield module, self.normalise

    def _logits(self, batch: Tensor, *, is_checked: bool = True) -> Tensor:
        self.require_batch(batch)
        logits = self._run(batch) if self._takes_batches else torch.cat([self._run(one) for one in batch.split(1)])
        if is_checked and not (logits < torch.inf).all():
            raise ValueError("The module returned NaN or infinity for this image, so it has no verdict.")
        return logits.to(batch.device, torch.float32)

    def _weights_type(self) -> torch.dtype:
        floats = Counter(
            value.dtype for _, value in _state(self.module) if value.is_floating_point() and value.ndim > 1
        )
        return floats.most_common(1)[0][0] if floats else torch.float32

    def _run(self, batch: Tensor, tap: outputs.Tap | None = None) -> Tensor:
        dtype, device = self._weights_type(), self.device
        batch = batch.to(device, torch.promote_types(dtype, torch.float32))
        given = self.normalise(batch).to(dtype).clone(memory_format=self._layout)
        if tap is None and (self._ends_squashed or self._hides_gradient):
            tap = outputs.Tap(keep_gradient=self._hides_gradient and given.requires_grad)
        with self._one_at_a_time, randomness.one_draw(device), _evaluating(self.module) as module, tap or nullcontext():
            output = torch.func.functional_call(module, self._copies, given) if self._copies else module(given)
        rows = outputs.checked_rows(outputs.scores_in(output, self._likely_classes), len(batch))
        if tap is None or not self._ends_squashed:
            return rows
        logits = tap.unsquashed(rows)
        return rows.float().clamp(min=torch.finfo(torch.float32).tiny).log() if logits is None else logits

    @torch.no_grad()
    def _tried(self, image: Tensor, tap: outputs.Tap) -> Tensor:
        try:
            return self._run(image, tap)
        except outputs.OutputError:
            raise
        except Exception as error:
            _, channels, height, width = image.shape
            raise ValueError(
                f"The module fails on a batch shaped (1, {channels}, {height}, {width}). Pass the size= and channels= "
                f"that it was made for, if they differ, as in wrap(module, size=28, channels=1). Its error: {error}"
            ) from error

    def _varies(self, image: Tensor, answer: Tensor) -> bool:
        """If the module draws random numbers, even a rare or slight difference between its answers counts."""
        with randomness.seeded(0):
            others = (self._tried(image, outputs.Tap()) for _ in range(TRIAL_DRAWS if self._draws else 1))
            return any(not _close(other, answer, exactly=self._draws) for other in others)

    @torch.no_grad()
    def _keeps_images_apart(self, batch: Tensor, alone: Tensor) -> bool:
        """False for a module that takes one image only, or lets the images of a batch affect each other."""

        def first_of(images: Tensor) -> Tensor:
            with randomness.seeded(0):
                return self._run(images)[0]

        try:
            if self.is_random:  # Under one seed, the first answer must not depend on the second image.
                return _close(first_of(batch), first_of(batch[[0, 0]]))
            return _close(self._run(batch), alone)
        except Exception:
            return False

    @torch.enable_grad()
    def _try_channels_last(self, batch: Tensor) -> None:
        """Convolutions and pooling are quicker in that layout, but a module that calls `view` may not take it."""
        weights = sum(part.weight.numel() for part in self.module.modules() if type(part) is nn.Conv2d)
        if not 0 < weights <= MOST_REORDERED or self._draws or self.is_random or not self._takes_batches:
            return
        with suppress(Exception):
            usual, self._layout = self._run(batch).detach(), torch.channels_last
            logits = self._run(x := batch.clone().requires_grad_())
            torch.autograd.grad(logits.sum(), x)
            if _close(logits.detach(), usual):
                return
        self._layout = torch.contiguous_format

    @torch.enable_grad()
    def _gains_by_undoing_no_grad(self, image: Tensor) -> bool:
        """A `no_grad` may hide a frozen backbone's gradient, or be what passes a gradient through a rounding.

        The better gradient is the one whose step raises a logit more.
        """

        def gain(tap: outputs.Tap) -> float:
            x = image.clone().requires_grad_()
            try:
                (gradient,) = torch.autograd.grad(self._run(x, tap)[0, :2].diff().sum(), x)
            except RuntimeError:
                return -math.inf
            with torch.no_grad():
                return float(self._run(image + 4 / 255 * gradient.nan_to_num().sign())[0, :2].diff())

        as_written = gain(plain := outputs.Tap())
        return plain.saw_no_grad and gain(outputs.Tap(keep_gradient=True)) > as_written


def _close(first: Tensor, second: Tensor, *, exactly: bool = False) -> bool:
    share = 0 if exactly else max(torch.finfo(first.dtype).eps * 8, 1e-3)
    tolerance = share * float(first.nan_to_num(0, 0, 0).abs().max())
    return first.shape == second.shape and torch.allclose(first, second, atol=tolerance, rtol=0, equal_nan=True)


def listed_names(names: ClassNames) -> Sequence[str] | None:
    """Return the class names that a caller has given, in the order of the outputs."""
    if isinstance(names, Mapping) and set(map(str, names)) == set(map(str, range(len(names)))):
        return [names[index] for index in sorted(names, key=int)]
    if isinstance(names, Mapping | set | frozenset | str):
        raise ValueError("class_names must be a list in the order of the outputs, or map 0, 1, ... to names.")
    return None if names is None else list(names)


def _state(module: nn.Module) -> Iterator[tuple[str, Tensor]]:
    return chain(module.named_parameters(), module.named_buffers())


@contextmanager
def _evaluating(module: nn.Module) -> Iterator[nn.Module]:
    """Checkpointing runs layers again in the backward pass, and observers learn in any mode, so both get a copy."""
    with evaluating(module) as may_change:
        yield shallow_copy(module) if may_change else module


def _stages(module: nn.Module, prefix: str = "") -> Iterator[str]:
    """Its children, with the children of any that is a mere list or holds most of the weights."""
    weights = sum(value.numel() for value in module.parameters())
    for name, child in module.named_children():
        bulk = 2 * sum(value.numel() for value in child.parameters()) > weights and prefix.count(".") < 3
        if isinstance(child, nn.ModuleList) or (bulk and list(child.children())):
            yield from _stages(child, f"{prefix}{name}.")
        else:
            yield prefix + name


def checked_shape(size: int | tuple[int, int], channels: int) -> tuple[int, int]:
    """Check the input that a caller has stated for their model, and return its height and width."""
    sides = np.ravel(size).tolist()
    if len(sides) not in (1, 2) or not all(isinstance(side, int) and side > 0 for side in sides):
        raise ValueError(f"size must be a side in pixels, or (height, width), not {size!r}.")
    if channels not in (1, 3):
        raise ValueError(f"channels must be 1 for grey or 3 for RGB, not {channels!r}.")
    return sides[0], sides[-1]
