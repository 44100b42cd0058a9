"""Validation of the public calls' arguments, so that a bad one raises an error and does not just weaken an attack."""

import math
from numbers import Integral, Real
from typing import Any


def each(name: str, given: Any, count: int) -> list[Any]:
    """Return one value for each of `count` images, given one value for all or a list, array or tensor of them."""
    given = given.tolist() if hasattr(given, "tolist") else given
    values = list(given) if isinstance(given, list | tuple | range) else [given] * count
    if len(values) != count:
        raise ValueError(f"{name} must be one value, or one for each image ({count}), not {len(values)} of them.")
    return [value.item() if hasattr(value, "item") else value for value in values]


def require(name: str, value: Any, low: float, high: float = math.inf, *, whole: bool = False) -> None:
    """Raise ValueError unless the argument `name` is a finite number, or a `whole` one, from `low` to `high`."""
    if not (isinstance(value, Integral if whole else Real) and low <= float(value) <= high and math.isfinite(value)):
        limits = f"of {low:g} or more" if high == math.inf else f"from {low:g} to {high:g}"
        raise ValueError(f"{name} must be a {'whole ' * whole}number {limits}, not {value!r}.")


def require_norm(norm: Any) -> None:
    """Raise ValueError unless this names a norm that budgets can have."""
    if norm not in ("linf", "l2"):
        raise ValueError(f'Unknown norm {norm!r}. Choose "linf" or "l2".')


def checked_seed(seed: Any) -> int:
    """Return the seed as an int, or raise ValueError if it is not a whole number within ±2**63."""
    require("seed", seed, -(2**63), 2**63, whole=True)
    return int(seed)


def require_a_grey_level(epsilon: float, norm: str = "linf", step_size: float = 255, steps: int = 1) -> None:
    """Raise ValueError if ε or the steps are too small to move an 8-bit pixel, or look like a paper's 2/255.

    An ε of exactly 0 is allowed, since it asks for no perturbation.
    """
    reach = step_size * steps
    as_papers_write_it = step_size < 0.05 and math.isclose(step_size * 1020, round(step_size * 1020), abs_tol=1e-4)
    if not epsilon:
        return
    if norm == "l2":
        if 255 * min(epsilon, reach) < 1:
            name = "epsilon" if epsilon <= reach else "step_size times steps"
            raise ValueError(
                f"{name} is {min(epsilon, reach):.3g}, but the least change to an 8-bit image is one grey level, "
                "whose L2 length is 1/255. No pixel could move."
            )
    elif epsilon < 1:
        raise ValueError(
            f"epsilon is in grey levels out of 255, and an 8-bit image can't change by {epsilon:.3g} of one. "
            "Where a paper writes 8/255, give 8."
        )
    elif reach <= 0.5 or (as_papers_write_it and reach < epsilon / 2):
        raise ValueError(
            f"step_size is in grey levels out of 255, and these steps add up to only {reach:.3g}. "
            "Take larger steps or more. Where a paper writes 2/255, give 2."
        )
