"""When an evaluation's answer should be doubted. The signs of masked gradients follow Athalye et al. (2018)."""

from collections.abc import Sequence

from advlab.evaluation.results import SQUARE, Result

# Queries find a few breaks that gradients miss even on an honest network.
QUERY_SHARE, QUERY_COUNT = 0.1, 3
NO_GRADIENT_SHARE = 0.05
UNBOUNDED_SHARE = 0.25
NEAR_CHANCE = 0.25  # Of the way from chance to perfection.

_TOO_HIGH = "The true robust accuracy may be far lower."


def about(results: Sequence[Result], epsilons: Sequence[float], classes: int | None, skipped: int) -> list[str]:
    """`classes` is None where the labels are the model's own."""
    right, found = [result for result in results if result.correct], []

    if classes and len(right) / len(results) <= 1 / classes + NEAR_CHANCE * (1 - 1 / classes):
        found.append(
            f"The clean accuracy is {len(right) / len(results):.1%}, below or near chance ({1 / classes:.1%}). "
            "Check the normalisation (mean and std), and that the classes are in the order that the model learnt."
        )
    if any(result.random for result in results):
        found.append(
            "The model's verdicts are random, so each figure is of one draw: a break may not repeat, and a picture "
            "that stood may fall on another try."
        )
    if (flat := sum(result.no_gradient for result in right)) > NO_GRADIENT_SHARE * len(right):
        found.append(
            f"The gradient is zero for {flat} of the {len(right)} pictures attacked, so only queries could break "
            f"those. A layer such as round or argmax masks it. {_TOO_HIGH}"
        )

    def by_queries(epsilon: float) -> int:
        return sum(first.attack == SQUARE for result in right if (first := result.first_break(epsilon)))

    worst = max(epsilons, key=by_queries)
    if by_queries(worst) >= max(QUERY_SHARE * len(right), QUERY_COUNT):
        found.append(
            f"Queries beat gradients: at ε = {worst:g} they broke {by_queries(worst)} of {len(right)} pictures "
            f"that the gradient attacks could not. The gradient is masked or misleading. {_TOO_HIGH}"
        )
    tried = [result.survives_anything for result in results if result.survives_anything is not None]
    if sum(tried) > UNBOUNDED_SHARE * len(tried):
        found.append(
            f"An unbounded gradient attack, free to draw any picture, failed on {sum(tried)} of {len(tried)}. "
            f"The gradient is masked, or the model nearly always gives one answer. {_TOO_HIGH}"
        )
    if skipped:
        found.append(
            f"{skipped} of the files or labels could not be used. They are listed as skipped, and not counted."
        )
    return found
