"""What every attack yields."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any, Generic, TypeVar

from PIL import Image

from advlab.networks.description import Probabilities

T = TypeVar("T")


class _OnFirstUse(Generic[T]):
    """A field that may be given as a function, which is called when the field is first read."""

    def __set_name__(self, _: type, name: str) -> None:
        self._name = name

    def __get__(self, step: "Step | None", _: Any = None) -> T:
        if step is None:
            raise AttributeError  # So the field has no default.
        if callable(found := vars(step)[self._name]):
            found = vars(step)[self._name] = found()
        return found  # type: ignore[no-any-return]

    def __set__(self, step: "Step", value: T | Callable[[], T]) -> None:
        vars(step)[self._name] = value


@dataclass(frozen=True, eq=False)
class Step:
    """One step of an attack: an 8-bit image, and what the model predicts for it.

    Attributes:
        number: The step's number, counted from 1. For `query_attack` it is the number of queries so far.
        image: The perturbed image, as an 8-bit PIL image.
        probabilities: The model's probabilities for that very image, as a NumPy array with one for each class. For the
            attacks of `advlab.beyond`, their own docstrings describe the array.
        checked: Whether the probabilities were computed in float32 and the step was judged. The last step always is
            checked. An unchecked step's probabilities may come from reduced precision, and are then within 0.05.
        last: Whether the run ends with this step.
        sticker: The adversarial patch alone for `photos.sticker`, and otherwise None.
        success: For a checked step, whether it meets the goal within the budget. Otherwise it is None.
    """

    number: int
    image: _OnFirstUse[Image.Image] = _OnFirstUse()
    probabilities: _OnFirstUse[Probabilities] = _OnFirstUse()
    checked: bool = False
    last: bool = False
    sticker: Image.Image | None = None
    success: bool | None = None

    def __getstate__(self) -> dict[str, Any]:
        return vars(self) | {"image": self.image, "probabilities": self.probabilities}
