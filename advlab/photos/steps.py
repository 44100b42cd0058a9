"""What every attack yields."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

from PIL import Image

from advlab.networks.description import Probabilities


class _OnFirstUse:
    """A field that may be given as a function, which is called when the field is first read."""

    def __get__(self, step: "Step | None", _: Any = None) -> Probabilities:
        if step is None:
            raise AttributeError  # So the field has no default.
        if callable(found := vars(step)["probabilities"]):
            found = vars(step)["probabilities"] = found()
        return found  # type: ignore[no-any-return]

    def __set__(self, step: "Step", value: Probabilities | Callable[[], Probabilities]) -> None:
        vars(step)["probabilities"] = value


@dataclass(frozen=True, eq=False)
class Step:
    number: int  # Counted from 1.
    image: Image.Image
    probabilities: _OnFirstUse = _OnFirstUse()  # Of that very image.
    checked: bool = False  # Computed in float32 and judged. The last step always is.
    last: bool = False
    sticker: Image.Image | None = None
    success: bool | None = None  # The judge's word, which only a checked step gets.

    def __getstate__(self) -> dict[str, Any]:
        return vars(self) | {"probabilities": self.probabilities}
