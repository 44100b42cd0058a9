"""A network around somebody's own torch module, which is left exactly as they have it."""

from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import contextmanager, nullcontext
from itertools import chain

import numpy as np
import torch
from PIL import Image
from torch import Tensor, nn

from advlab.networks import devices, outputs
from advlab.networks.base import Network, Normalise
from advlab.networks.description import Description


class Wrapped(Network):
    """It tries the module on a few pictures first, to learn how it must be called and read."""

    @torch.inference_mode(False)
    def __init__(
        self,
        module: nn.Module,
        normalise: Normalise,
        size: tuple[int, int],
        channels: int,
        class_names: Sequence[str] | None,
        title: str,
        prepare: Callable[[Image.Image], Image.Image] | None = None,
    ) -> None:
        self.module, self.normalise, self.layers = module, normalise, tuple(_stages(module))
        self._ends_in_softmax = self._hides_gradient = False
        # Weights that were made in inference mode can't be differentiated through, but copies of them can.
        self._copies = {name: value.clone() for name, value in _state(module) if value.is_inference()}

        trial = torch.rand(2, channels, *size, generator=torch.Generator().manual_seed(0))
        trial[1] = trial[1] / 4 + 0.6
        alone = torch.cat([self._tried(picture) for picture in trial.split(1)])
        self._takes_batches = self._gives(trial, alone)
        self._hides_gradient = self._is_detached(trial[:1])
        self._ends_in_softmax = outputs.are_probabilities(alone)

        classes = alone.shape[1]
        if class_names is not None and len(class_names) != classes:
            raise ValueError(f"class_names has {len(class_names)} names, but the module has {classes} outputs.")
        names = tuple(map(str, range(classes) if class_names is None else class_names))
        self.description = Description(title, size, channels, names, prepare)

    @property
    def device(self) -> torch.device:
        return next((value.device for _, value in _state(self.module)), torch.device("cpu"))

    def stock_module(self) -> nn.Module:
        return self.module

    def logits(self, batch: Tensor) -> Tensor:
        with devices.full_precision(self.device):
            return self._logits(batch)

    def fast_logits(self, batch: Tensor) -> Tensor:
        return self._logits(batch)

    def _logits(self, batch: Tensor) -> Tensor:
        if batch.ndim != 4 or batch.shape[1:] != (self.channels, *self.size):
            wanted = ", ".join(map(str, (self.channels, *self.size)))
            raise ValueError(f"This network takes batches shaped (n, {wanted}), not {tuple(batch.shape)}.")
        logits = self._run(batch) if self._takes_batches else torch.cat([self._run(one) for one in batch.split(1)])
        if not (logits < torch.inf).all():
            raise ValueError("The module returned NaN or infinity for this picture, so it has no verdict.")
        return logits.to(batch.device, torch.float32)

    def _run(self, batch: Tensor) -> Tensor:
        dtype = next((value.dtype for _, value in _state(self.module) if value.is_floating_point()), torch.float32)
        batch = batch.to(self.device, torch.promote_types(dtype, torch.float32))
        given = self.normalise(batch).to(dtype).contiguous()
        tap = outputs.Tap(keep_gradient=self._hides_gradient and given.requires_grad)
        with _evaluating(self.module), tap if tap.keep_gradient or self._ends_in_softmax else nullcontext():
            output = (
                torch.func.functional_call(self.module, self._copies, given) if self._copies else self.module(given)
            )
        rows = outputs.checked_rows(outputs.scores_in(output), len(batch))
        return tap.logits_of(rows) if self._ends_in_softmax else rows

    @torch.no_grad()
    def _tried(self, picture: Tensor) -> Tensor:
        try:
            return self._run(picture)
        except outputs.OutputError:
            raise
        except Exception as error:
            _, channels, height, width = picture.shape
            raise ValueError(
                f"The module fails on a batch shaped (1, {channels}, {height}, {width}). Pass the size= and channels= "
                f"that it was made for, as in photos.wrap(module, size=28, channels=1). Its error: {error}"
            ) from error

    @torch.no_grad()
    def _gives(self, batch: Tensor, alone: Tensor) -> bool:
        """False for a module that takes one picture only, or lets the pictures of a batch affect each other."""
        try:
            together = self._run(batch)
        except Exception:
            return False
        tolerance = max(torch.finfo(alone.dtype).eps * 8, 1e-3) * float(alone.abs().max())
        return together.shape == alone.shape and torch.allclose(together, alone, atol=tolerance, rtol=0)

    @torch.enable_grad()
    def _is_detached(self, picture: Tensor) -> bool:
        """True for a module that runs all or part of itself under `no_grad`, as a frozen backbone often does."""
        picture = picture.clone().requires_grad_()
        try:
            rows = self._run(picture)
            return not rows.requires_grad or torch.autograd.grad(rows.sum(), picture, allow_unused=True)[0] is None
        except RuntimeError:
            return True


def _state(module: nn.Module) -> Iterator[tuple[str, Tensor]]:
    return chain(module.named_parameters(), module.named_buffers())


@contextmanager
def _evaluating(module: nn.Module) -> Iterator[None]:
    training = [part for part in module.modules() if getattr(part, "training", False)]
    try:
        for part in training:
            part.training = False
        yield
    finally:
        for part in training:
            part.training = True


def _stages(module: nn.Module, prefix: str = "") -> Iterator[str]:
    """Its children, with the children of any that is a mere list or holds most of the weights."""
    weights = sum(value.numel() for value in module.parameters())
    for name, child in module.named_children():
        bulk = 2 * sum(value.numel() for value in child.parameters()) > weights and prefix.count(".") < 3
        if isinstance(child, nn.ModuleList) or (bulk and list(child.children())):
            yield from _stages(child, f"{prefix}{name}.")
        else:
            yield prefix + name


def wrap(
    module: nn.Module,
    size: int | tuple[int, int] = 224,
    channels: int = 3,
    *,
    mean: float | Sequence[float] = 0,
    std: float | Sequence[float] = 1,
    class_names: Sequence[str] | Mapping[int, str] | None = None,
    title: str = "Your model",
) -> Network:
    """A network around your own classifier. It is given (pictures in 0-1 − `mean`) / `std`.

    `size` is a side, or (height, width). The module is always run in eval mode, and then put back as it was.
    """
    if not isinstance(module, nn.Module):
        raise ValueError(f"wrap takes a torch.nn.Module, not {type(module).__name__}.")
    sides = np.ravel(size).tolist()
    if len(sides) not in (1, 2) or not all(isinstance(side, int) and side > 0 for side in sides):
        raise ValueError(f"size must be a side in pixels, or (height, width), not {size!r}.")
    if channels not in (1, 3):
        raise ValueError(f"channels must be 1 for grey or 3 for RGB, not {channels!r}.")
    means, stds = (_per_channel(name, values, channels) for name, values in [("mean", mean), ("std", std)])
    if min(stds) <= 0:
        raise ValueError(f"std must be above zero, not {std!r}.")
    if max(means) > 1 and max(stds) >= 1:
        raise ValueError(
            "mean and std are on the 0-1 scale: divide both by 255. For a module that takes 0-255, std=1/255."
        )
    if isinstance(class_names, Mapping):
        if set(class_names) != set(range(len(class_names))):
            raise ValueError("class_names must be a list in the order of the outputs, or map 0, 1, ... to names.")
        class_names = [class_names[index] for index in range(len(class_names))]
    return Wrapped(module, Normalise(means, stds), (sides[0], sides[-1]), channels, class_names, title)


def _per_channel(name: str, values: float | Sequence[float], channels: int) -> list[float]:
    found: list[float] = torch.as_tensor(values, dtype=torch.float64).flatten().tolist()
    if len(found) not in (1, channels) or not np.isfinite(found).all():
        raise ValueError(f"{name} must be one number, or one for each of the {channels} channels, not {values!r}.")
    return found
