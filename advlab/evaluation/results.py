"""What an evaluation is asked, and what it finds for one image. This needs no torch."""

from collections.abc import Iterable
from dataclasses import dataclass, field
from typing import Any, Literal, NamedTuple

from PIL import Image

from advlab.attacks.arguments import require, require_a_grey_level, require_norm

APGD, TARGETED, TRANSFER, SQUARE, RAYS = ATTACKS = ("APGD", "APGD toward rivals", "Transfer", "Square", "RayS")


@dataclass(frozen=True)
class Settings:
    """The budgets, norm, effort, seed and queries of an evaluation."""

    epsilons: tuple[float, ...]  # Ascending.
    norm: Literal["linf", "l2"] = "linf"
    effort: str = "standard"
    seed: int = 0
    queries: int | None = None  # Of each query attack on one image. The default depends on the effort.

    @classmethod
    def of(
        cls, epsilons: Any, norm: Any = "linf", effort: str = "standard", seed: int = 0, queries: Any = None
    ) -> "Settings":
        """Check a caller's arguments, and make settings of them."""
        require_norm(norm)
        if effort not in ("quick", "standard"):
            raise ValueError(f'Unknown effort {effort!r}. Choose "quick" or "standard".')
        require("seed", seed, 0, 2**32, whole=True)
        if queries is not None:
            require("queries", queries, 1, whole=True)
        epsilons = epsilons.tolist() if hasattr(epsilons, "tolist") else epsilons
        sizes = list(epsilons) if isinstance(epsilons, Iterable) else [epsilons]
        if not sizes:
            raise ValueError("epsilons must hold at least one budget.")
        for size in sizes:
            require("epsilon", size, 0, 255 if norm == "linf" else float("inf"))
            require_a_grey_level(size, norm)
        sizes = sorted({int(size) if size == int(size) else float(size) for size in sizes})
        return cls(tuple(sizes), norm, effort, int(seed), queries and int(queries))


class Break(NamedTuple):
    """A successful attack on one image, with the wrong class that it produced."""

    epsilon: float
    attack: str
    prediction: int
    step: int  # Of that attack.


@dataclass
class Result:
    """What is known about one image. A line of a results folder's journal holds these fields."""

    index: int  # Among the data set's images.
    name: str
    label: int | None  # None until the prediction is taken as the label.
    prediction: int = -1
    breaks: list[Break] = field(default_factory=list)  # In the order found, and so with ever smaller ε.
    example: Image.Image | None = None  # Of the last break.
    random: bool = False
    no_gradient: bool = False
    gradient_blocked: bool = False  # An operation stops the gradient. Without one, a zero gradient is the true one.
    survives_anything: bool | None = None  # None if the unbounded attack was not tried on it.
    proved_up_to: float | None = None  # The largest ε at which bounds prove its label. None where there are no bounds.
    no_certificate: str = ""  # Why there are none, or no linear ones.
    distance: float | None = None  # The ε that would break it if the model were linear. None without a gradient.
    # For a random model: at 0 and at each ε, the share of fresh draws that were right, and the image judged.
    expected: list[tuple[float, float]] = field(default_factory=list)
    strongest: dict[float, Image.Image] = field(default_factory=dict)
    ignores_seed: bool = False

    @property
    def correct(self) -> bool:
        """Whether the clean image is classified correctly."""
        return self.prediction == self.label

    def record(self, found: Break, example: Image.Image) -> None:
        """Add a break, whose ε must be smaller than that of any before it."""
        self.breaks.append(found)
        self.example = example

    def first_break(self, epsilon: float) -> Break | None:
        """Return the first break found within ε. A break within one ε is a break within every larger one."""
        return next((found for found in self.breaks if found.epsilon <= epsilon), None)

    def is_robust_at(self, epsilon: float) -> bool:
        """Return whether the image is classified correctly and no attack within ε has broken it."""
        return self.correct and self.first_break(epsilon) is None

    def right_at(self, epsilon: float) -> float:
        """Return 1 if it is robust at ε and 0 if not, or for a random model the share of draws that were right."""
        return dict(self.expected)[epsilon] if self.expected else int(self.is_robust_at(epsilon))

    def example_at(self, epsilon: float) -> Image.Image | None:
        """Return the image that `right_at` is about, or None if that is the original."""
        if sizes := [size for size in self.strongest if size <= epsilon]:
            return self.strongest[max(sizes)]
        return self.example if self.first_break(epsilon) else None

    def is_undecided_at(self, epsilon: float) -> bool:
        """Return whether it is neither broken nor proved robust."""
        return self.is_robust_at(epsilon) and epsilon > (self.proved_up_to or 0)

    @property
    def contradicts_bounds(self) -> bool:
        """Whether it was misclassified within an ε at which the bounds had proved it robust."""
        return bool(self.proved_up_to) and not self.is_robust_at(self.proved_up_to or 0)

    def resists_gradients(self, epsilon: float) -> bool:
        """Return whether it is classified correctly and no white-box attack within ε has broken it."""
        found = self.first_break(epsilon)
        return self.correct and (found is None or found.attack in (TRANSFER, SQUARE, RAYS))
