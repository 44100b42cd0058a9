"""Interval bound propagation (Gowal et al., 2019): the least and the most that each activation can be.

An `Interval` goes through a torch module in place of a tensor. An operation that has no rule here raises an error,
so a bound is never a guess.
"""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any

import torch
from torch import Tensor

ROUNDING = 1e-4  # Of the largest logit.


@dataclass(eq=False)
class Interval:
    low: Tensor
    high: Tensor
    dense: "tuple[Interval, Tensor, Tensor | None] | None" = None  # The dense layer that made it: input, weight, bias.
    is_aliased: bool = False  # As a tensor it might share its memory with another.

    @classmethod
    def around(cls, centre: Tensor, radius: Tensor) -> "Interval":
        return cls(centre - radius, centre + radius)

    @property
    def centre(self) -> Tensor:
        return (self.high + self.low) / 2

    @property
    def radius(self) -> Tensor:
        return (self.high - self.low) / 2

    def worst_leads(self, labels: Tensor) -> Tensor:
        """For logits: the most by which each class can lead the label, which leads itself by zero."""
        if self.dense is None:
            return (self.high - self.low.gather(1, labels[:, None])).scatter(1, labels[:, None], 0)
        # Two logits share their inputs, so bounding their difference at once is tighter.
        before, weight, bias = self.dense
        gaps = weight - weight[labels, None]
        leads = (gaps @ before.centre[..., None] + gaps.abs() @ before.radius[..., None])[..., 0]
        return leads if bias is None else leads + bias - bias[labels, None]

    def proves(self, labels: Tensor) -> Tensor:
        """For logits: whether the label wins throughout, by more than float32's rounding could account for."""
        rivals = self.worst_leads(labels).scatter(1, labels[:, None], -torch.inf)
        return rivals.amax(1) < -ROUNDING * torch.maximum(self.high, -self.low).amax(1)

    @classmethod
    def __torch_function__(cls, function: Any, types: Any, args: Any = (), kwargs: Any = None) -> Any:
        name, options = function.__name__, dict(kwargs or {})
        if name in ("add", "mul") and len(args) == 2 and not options:
            first, second = args if isinstance(args[0], cls) else args[::-1]
            return first + second if name == "add" else first * second
        if name not in RULES or not (name == "cat" or isinstance(args[0], cls)):
            raise NotImplementedError(name)
        in_place = options.pop("inplace", False)
        found = RULES[name](function, *args, **options)
        return args[0]._become(found) if in_place else found

    def __getattr__(self, name: str) -> Any:
        if name in ("shape", "size", "dim", "ndim", "dtype", "device"):
            return getattr(self.low, name)
        if name not in RULES:
            raise AttributeError(name)
        return lambda *args, **options: RULES[name](getattr(Tensor, name), self, *args, **options)

    def _become(self, other: "Interval") -> "Interval":
        if self.is_aliased:
            raise NotImplementedError("A change in place to a view.")
        vars(self).update(vars(other))
        return self

    def __add__(self, other: "Interval | Tensor | float") -> "Interval":
        low, high = (other.low, other.high) if isinstance(other, Interval) else (other, other)
        return Interval(self.low + low, self.high + high)

    def __sub__(self, other: Tensor | float) -> "Interval":
        return self + -other

    def __mul__(self, factor: Tensor | float) -> "Interval":
        if isinstance(factor, Interval):
            raise NotImplementedError("A product of two activations.")
        return Interval.around(self.centre * factor, (self.radius * factor).abs())

    def __truediv__(self, divisor: Tensor | float) -> "Interval":
        return self * (1 / divisor)

    def __iadd__(self, other: "Interval | Tensor | float") -> "Interval":
        return self._become(self + other)

    def __isub__(self, other: Tensor | float) -> "Interval":
        return self._become(self - other)

    def __imul__(self, factor: Tensor | float) -> "Interval":
        return self._become(self * factor)

    def __itruediv__(self, divisor: Tensor | float) -> "Interval":
        return self._become(self / divisor)

    def __len__(self) -> int:
        return len(self.low)

    def __bool__(self) -> bool:
        raise NotImplementedError("A branch on the input.")

    __radd__, __rmul__ = __add__, __mul__


@dataclass(frozen=True)
class Softmax:
    """It keeps the order of its logits. It has no rules, so it can only end a network."""

    logits: Interval


def _rising(function: Any, x: Interval, *args: Any, **options: Any) -> Interval:
    """No output falls when an input rises, so the ends go to the ends."""
    low, high = (function(end, *args, **options) for end in (x.low, x.high))
    if not isinstance(low, Tensor):
        raise NotImplementedError(function.__name__)
    return Interval(low, high)


def _rearranging(function: Any, x: Interval, *args: Any, **options: Any) -> Interval:
    found = _rising(function, x, *args, **options)
    x.is_aliased = found.is_aliased = True
    return found


def _joining(function: Any, parts: Sequence[Interval], *args: Any, **options: Any) -> Interval:
    return Interval(*(function([getattr(part, end) for part in parts], *args, **options) for end in ("low", "high")))


def _valley(function: Any, x: Interval, *args: Any, **options: Any) -> Interval:
    """It falls to one lowest point, and rises from there."""
    nearest = x.low.clamp(min=_LOWEST_AT[function.__name__]).minimum(x.high)
    return Interval(function(nearest, *args, **options), _either_way(function, x, *args, **options).high)


def _linear(
    function: Any, x: Interval, weight: Tensor, bias: Tensor | None = None, *args: Any, **options: Any
) -> Interval:
    """centre ← W centre + b, and radius ← |W| radius."""
    centre = function(x.centre, weight, bias, *args, **options)
    found = Interval.around(centre, function(x.radius, weight.abs(), None, *args, **options))
    found.dense = (Interval(x.low, x.high), weight, bias) if weight.ndim == x.ndim == 2 else None
    return found


def _either_way(function: Any, x: Interval, *args: Any, **options: Any) -> Interval:
    """Each output follows one input, up or down, as after a batch norm."""
    if options.get("training"):
        raise NotImplementedError("A layer in training mode.")
    ends = _rising(function, x, *args, **options)
    return Interval(torch.minimum(ends.low, ends.high), torch.maximum(ends.low, ends.high))


def _leaky(function: Any, x: Interval, negative_slope: float = 0.01) -> Interval:
    if negative_slope < 0:
        raise NotImplementedError("A negative slope.")
    return _rising(function, x, negative_slope)


def _dropout(function: Any, x: Interval, p: float = 0.5, training: bool = True) -> Interval:
    if training:
        raise NotImplementedError("A dropout in training mode.")
    return x


def _softmax(function: Any, x: Interval, dim: int | None = None, **_: Any) -> Softmax:
    if x.ndim != 2 or dim == 0:
        raise NotImplementedError("A softmax over anything but the classes.")
    return Softmax(x)


_RISING = (
    *("relu", "relu6", "hardtanh", "elu", "selu", "clamp", "softplus", "sigmoid", "tanh", "mean", "pad"),
    *("max_pool2d", "avg_pool2d", "adaptive_max_pool2d", "adaptive_avg_pool2d"),
)
_VIEWS = (
    "flatten",
    "unflatten",
    "view",
    "reshape",
    "squeeze",
    "unsqueeze",
    "permute",
    "transpose",
    "contiguous",
    "float",
)
_LOWEST_AT = {"gelu": -0.752, "silu": -1.278465, "hardswish": -1.5}
_NAMES: dict[Callable[..., Any], tuple[str, ...]] = {
    _rising: _RISING,
    _rearranging: _VIEWS,
    _joining: ("cat",),
    _valley: tuple(_LOWEST_AT),
    _linear: ("conv2d", "linear"),
    _either_way: ("batch_norm",),
    _leaky: ("leaky_relu",),
    _dropout: ("dropout", "dropout2d"),
    _softmax: ("softmax", "log_softmax"),
}
RULES = {name: rule for rule, names in _NAMES.items() for name in names}


def within(batch: Tensor, epsilon: float) -> Interval:
    """Every picture in 0-1 that is within ε grey levels of these."""
    return Interval((batch - epsilon / 255).clamp(min=0), (batch + epsilon / 255).clamp(max=1))


def through(module: Callable[..., Any], normalise: Callable[[Tensor], Tensor], pictures: Interval) -> Interval:
    """Bounds on a classifier's logits."""
    found = module(_rising(normalise, pictures))
    found = found.logits if isinstance(found, Softmax) else found
    if not isinstance(found, Interval):
        raise NotImplementedError(type(found).__name__)
    return found
