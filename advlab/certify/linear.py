"""Backward linear bounds, or CROWN (Zhang et al., 2018), for networks of linear layers and ReLUs.

A `Traced` goes through a torch module in place of a tensor, and records each operation as a `Node`. To bound a linear
function of some node, its coefficients are carried back to the pixels. Each ReLU on the way is replaced by a line above
it or a line below it, as the coefficient's sign requires. At the pixels the function's worst case is known exactly.

The coefficients are in float64. The module computes in float32, so each node also has a bound on its rounding error.
"""

import math
from collections.abc import Callable, Iterator
from dataclasses import dataclass, field
from typing import Any, Generic, NamedTuple, TypeVar

import torch
from torch import Tensor
from torch.nn.grad import conv2d_input

from advlab.certify import intervals
from advlab.certify.intervals import Interval

VALUES_AT_ONCE = 2**18  # Of the coefficients, so that they stay in the processor's cache.
ELEMENT_COST = 30  # Handling one coefficient takes about as long as this many multiplications in a layer.
_AFFINE = ("conv2d", "linear", "batch_norm", "avg_pool2d", "adaptive_avg_pool2d", "mean", "pad")
_REARRANGING = ("flatten", "unflatten", "view", "reshape", "squeeze", "unsqueeze", "permute", "transpose", "contiguous")
_UNCHANGING = ("dropout", "dropout2d", "float", "softmax", "log_softmax")  # A softmax keeps the order of the logits.

# From coefficients of a node, shaped (functions, ...), to three things: the coefficients of its inputs, the constant
# that the node adds to each function, and the most that rounding adds besides.
Backward = Callable[[Tensor], tuple[list[Tensor], Tensor | float, Tensor | float]]


T = TypeVar("T", Tensor, float)


class Relaxation(NamedTuple, Generic[T]):
    """For inputs x from `low` to `high`, a ReLU lies between the lines `below` · x and `above` · x + `offset`."""

    low: T
    high: T
    above: T
    offset: T
    below: T


@dataclass(eq=False)
class Node:
    """One operation's result for one image. Its bounds have a batch axis of length one."""

    trace: "Trace"
    bounds: Interval
    inputs: list["Node"]
    backward: Backward
    cost: int = 0  # The multiplications that carry one function back through it.
    is_linear: bool = True  # Whether `backward` treats a function and its negative alike.

    def __post_init__(self) -> None:
        self.cost += ELEMENT_COST * self.bounds.low.numel()
        self.trace.nodes.append(self)


@dataclass
class Trace:
    """The operations of one forward pass, in order. Without `tightens` it only estimates the work."""

    image: Tensor
    length: float | None  # The L2 budget, if there is one. The first node's bounds hold any L∞ budget.
    tightens: bool = True
    nodes: list[Node] = field(default_factory=list)
    work: int = 0  # The multiplications that it takes if no ReLU's input has a known sign.
    relaxations: list[Relaxation[Tensor]] = field(default_factory=list)

    def largest(self, node: Node, coefficients: Tensor, *, negatives: bool = False) -> Tensor:
        """Return upper bounds on linear functions of a node, with one row of `coefficients` for each.

        With `negatives`, bounds on the functions' negatives follow. Back to the nearest ReLU, the two share their work.
        """
        waiting = {node: coefficients}
        constant, error = coefficients.new_zeros(2, len(coefficients))
        for one in reversed(self.nodes):
            if one in waiting and negatives and not one.is_linear:
                waiting = {source: torch.cat([rows, -rows]) for source, rows in waiting.items()}
                constant, error, negatives = torch.cat([constant, -constant]), error.repeat(2), False
            if one in waiting and one.inputs:
                earlier, added, rounding = one.backward(waiting.pop(one))
                constant, error = constant + added, error + rounding
                for source, part in zip(one.inputs, earlier, strict=True):
                    waiting[source] = waiting[source] + part if source in waiting else part
        rows, box = waiting[self.nodes[0]].flatten(1), self.nodes[0].bounds
        low, high = _flat(box.low), _flat(box.high)
        found = rows @ ((high + low) / 2) + rows.abs() @ ((high - low) / 2)
        if self.length is not None:
            found = found.minimum(rows @ _flat(self.image) + self.length * rows.norm(dim=1))
        return found.add(constant + error)

    def tightened(self, node: Node) -> Interval:
        """Return bounds on a ReLU's input. Only values whose sign the intervals leave open get a backward pass."""
        bounds, is_exact = node.bounds, not self.relaxations and self.length is None
        self.work += 0 if is_exact else 2 * bounds.low.numel() * sum(one.cost for one in self.nodes)
        if is_exact or not self.tightens:
            return bounds
        low, high = _flat(bounds.low), _flat(bounds.high)
        for places in self._chunks(((low < 0) & (high > 0)).nonzero()[:, 0]):
            picks = low.new_zeros(len(places), len(low)).scatter_(1, places[:, None], 1).view(-1, *bounds.shape[1:])
            above, below = self.largest(node, picks, negatives=True).chunk(2)
            low[places], high[places] = low[places].maximum(-below), high[places].minimum(above)
        return Interval(low.view(bounds.shape).to(bounds.low), high.view(bounds.shape).to(bounds.low)).rounded()

    def _chunks(self, places: Tensor) -> Iterator[Tensor]:
        size = max(VALUES_AT_ONCE // max(one.bounds.low.numel() for one in self.nodes), 16)
        return iter(places.split(size) if len(places) else ())


def _flat(values: Tensor) -> Tensor:
    return values.detach().cpu().double().flatten()


def _exact(value: Any) -> Any:
    return value.detach().cpu().double() if isinstance(value, Tensor) and value.is_floating_point() else value


def affine(
    source: Node, on_bounds: Callable[[Interval], Interval], exact: Callable[[Tensor], Tensor], **layer: Any
) -> Node:
    """Record a linear map plus a constant, given as its rule for intervals and as a function in float64.

    Autograd finds its transpose, unless `layer` has a quicker `transposed` and its `cost`.
    """
    shape, magnitude = source.bounds.shape, source.bounds.magnitude
    # The rule widens even a single point by the most that rounding can do, and most of all the largest point.
    error = _flat(torch.maximum(*(on_bounds(Interval(end, end)).radius for end in (magnitude, -magnitude))))
    constant, pull_back = torch.func.vjp(exact, torch.zeros(shape, dtype=torch.float64))[:2]
    transposed = layer.get("transposed", lambda rows: torch.vmap(pull_back)(rows[:, None])[0][:, 0])

    def backward(coefficients: Tensor) -> tuple[list[Tensor], Tensor, Tensor]:
        rows = coefficients.flatten(1)
        return [transposed(coefficients)], rows @ constant.flatten(), rows.abs() @ error

    return Node(source.trace, on_bounds(source.bounds), [source], backward, layer.get("cost", 0))


def _layer(function: Any, source: Node, args: Any, options: dict[str, Any]) -> Node:
    name = function.__name__
    if name == "pad" and options.get("mode", "constant") != "constant":
        raise NotImplementedError("padding that is not constant")
    exact_args, exact_options = list(map(_exact, args)), {key: _exact(value) for key, value in options.items()}
    quicker: dict[str, Any] = {}
    if name == "linear":
        quicker = {"transposed": lambda rows: rows @ exact_args[0], "cost": args[0].numel()}
    elif name == "conv2d" and len(args) == 6 and not isinstance(args[3], str):
        weight, _, *geometry = exact_args

        def transposed(rows: Tensor) -> Any:
            return conv2d_input((len(rows), *source.bounds.shape[1:]), weight, rows, *geometry)

        quicker = {"transposed": transposed}
    node = affine(
        source,
        lambda x: intervals.RULES[name](function, x, *args, **options),
        lambda x: function(x, *exact_args, **exact_options),
        **quicker,
    )
    node.cost += node.bounds.low.numel() * math.prod(args[0].shape[1:]) if name == "conv2d" else 0
    return node


def _relu(source: Node) -> Node:
    """The line above is the chord from `low` to `high`. The line below has slope 0 or 1, whichever leaves less room."""
    bounds = source.trace.tightened(source)
    low, high = (_flat(end).view(bounds.shape) for end in (bounds.low, bounds.high))
    above = torch.where(low >= 0, 1, high.relu() / (high - low).clamp(min=1e-300))
    below, offset = (high >= -low).double(), (-low.clamp(max=0) * above).flatten()
    source.trace.relaxations.append(Relaxation(low.flatten(), high.flatten(), above.flatten(), offset, below.flatten()))
    gap = above - below

    def backward(coefficients: Tensor) -> tuple[list[Tensor], Tensor, float]:
        positive = coefficients.relu()
        return [(coefficients * below).addcmul_(positive, gap)], positive.flatten(1) @ offset, 0

    return Node(source.trace, Interval(bounds.low.relu(), bounds.high.relu()), [source], backward, is_linear=False)


def _sum(first: Node, second: Node) -> Node:
    if first.bounds.shape != second.bounds.shape:
        raise NotImplementedError("a sum of activations of different shapes")
    bounds = first.bounds + second.bounds
    error = _flat(intervals.rounding_error(bounds.magnitude))
    return Node(first.trace, bounds, [first, second], lambda rows: ([rows, rows], 0, rows.flatten(1).abs() @ error))


class Traced:
    """It stands for a tensor. The module must have interval bounds, whose rules refuse what would be unsound here."""

    def __init__(self, node: Node) -> None:
        self.node = node

    @classmethod
    def __torch_function__(cls, function: Any, types: Any, args: Any = (), kwargs: Any = None) -> "Traced":
        name, options = function.__name__, dict(kwargs or {})
        in_place, (first, *rest) = options.pop("inplace", False), args
        if name in ("add", "mul") and not options:
            mine, other = args if isinstance(first, cls) else args[::-1]
            return mine + other if name == "add" else mine * other  # type: ignore[no-any-return]
        if not isinstance(first, cls) or name not in ("relu", *_AFFINE, *_REARRANGING, *_UNCHANGING):
            raise NotImplementedError(name)
        if name in _UNCHANGING:
            return first
        node = _relu(first.node) if name == "relu" else _layer(function, first.node, rest, options)
        if node.bounds.shape[0] != 1 or node.bounds.ndim < 2:
            raise NotImplementedError(f"{name} across the images of a batch")
        return first._become(cls(node)) if in_place else cls(node)

    def __getattr__(self, name: str) -> Any:
        if name in ("shape", "size", "dim", "ndim", "dtype", "device"):
            return getattr(self.node.bounds, name)
        return lambda *args, **options: self.__torch_function__(getattr(Tensor, name), (), (self, *args), options)

    def _become(self, other: "Traced") -> "Traced":
        self.node = other.node
        return self

    def _with_constant(self, operation: Callable[[Any, Any], Any], constant: Any) -> "Traced":
        return Traced(affine(self.node, lambda x: operation(x, constant), lambda x: operation(x, _exact(constant))))

    def __add__(self, other: Any) -> "Traced":
        if isinstance(other, Traced):
            return Traced(_sum(self.node, other.node))
        return self._with_constant(lambda x, constant: x + constant, other)

    def __sub__(self, other: Any) -> "Traced":
        return self.__add__(other * -1)

    def __mul__(self, factor: Any) -> "Traced":
        return self._with_constant(lambda x, constant: x * constant, factor)

    def __truediv__(self, divisor: Any) -> "Traced":
        return self._with_constant(lambda x, constant: x / constant, divisor)

    def __iadd__(self, other: Any) -> "Traced":
        return self._become(self + other)

    def __isub__(self, other: Any) -> "Traced":
        return self._become(self - other)

    def __imul__(self, factor: Any) -> "Traced":
        return self._become(self * factor)

    def __itruediv__(self, divisor: Any) -> "Traced":
        return self._become(self / divisor)

    def __len__(self) -> int:
        return 1

    __radd__, __rmul__ = __add__, __mul__


def logits_of(module: Any, normalise: Callable[[Tensor], Tensor], trace: Trace, box: Interval) -> Node:
    """Trace a classifier on the images in `box`. If it has no bounds, `NoBoundsError` names the layer."""
    pixels = Node(trace, box, [], lambda _: ([], 0, 0), is_linear=False)
    given = affine(pixels, lambda x: intervals.normalised(normalise, x), normalise)
    try:
        found: Traced = module(Traced(given))
    except Exception as error:  # A module may fail in any way when it is given something other than a tensor.
        raise intervals.no_rule("Linear", module, error) from error
    return found.node


def worst_case_logits(logits: Node, label: int) -> Tensor:
    """Return the most by which each class's logit can exceed the label's. The label's own entry is zero."""
    classes = torch.eye(logits.bounds.shape[1], dtype=torch.float64)
    return logits.trace.largest(logits, classes - classes[label])
