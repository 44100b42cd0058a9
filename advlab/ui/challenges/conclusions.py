"""The verdict on a try. It is the challenge's judge who gives it, whichever network was attacked."""

from collections.abc import Collection

from advlab.challenges.tasks import DigitTask, PhotoTask
from advlab.networks.description import Probabilities
from advlab.server.outcomes import Outcome
from advlab.ui import words
from advlab.ui.photo_lab import captions
from advlab.ui.photo_lab.captions import says


def amount(score: float, unit: str) -> str:
    return words.counted(score, unit.removesuffix("s"), unit)


def solved(task: DigitTask | PhotoTask, score: float) -> str:
    best = task.best()
    if score == best:
        nearness = "equal to"
    else:
        above = score / best - 1
        nearness = "better than" if above < 0 else "just above" if above < 0.005 else f"{above:.0%} above"
    return f"with {amount(score, task.unit)}: {nearness} the {task.best_is}, {best:,g}."


def digit(task: DigitTask, reads: int, score: float | None) -> captions.Verdict:
    if score is None:
        best = amount(task.best(), task.unit)
        return f"Not yet. The model reads {reads}. The {task.best_is} score is {best}.", "other"
    return f"Solved {solved(task, score)} The model reads {reads}.", "target"


def photo(
    task: PhotoTask, step: Outcome, answer: Probabilities, score: float | None, in_view: Collection[str]
) -> captions.Verdict:
    recipe, said = step.recipe, f"{task.judge.title} says {says(task.judge, answer)}."
    if score is not None:
        opening = "Solved" if step.final else f"Step {step.frame.number} solves it"
        return f"{opening} {solved(task, score)} {said}", "target"
    if step.succeeded:
        said = f"{recipe.victim.title} is fooled, but {said}"
    if not step.final:
        return f"Not solved at this step. {said}", "other"
    if task.judge.defence and not recipe.victim.defence:
        hint = "Let the attack adapt to the defence."
    elif task.judge.networks != recipe.victim.networks and not recipe.arguments.get("transfer"):
        hint = "Make it carry over."
    else:
        hint = captions.advice(recipe, in_view)
    return f"Not solved. {said} {hint}", "other"
