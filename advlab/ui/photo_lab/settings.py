"""The stop-sign lab's link, and the run that it describes."""

from collections.abc import Mapping
from typing import Any

from advlab.photos import catalogue
from advlab.photos.labels import SOMBRERO, class_names
from advlab.ui import location
from advlab.ui.fields import Choice, Field, Flag, Number, Several
from advlab.ui.frame import predictions
from advlab.ui.photo_lab.pictures import PhotoLink, Picture
from advlab.ui.photo_lab.recipe import MOST_STEPS, Recipe
from advlab.ui.photo_lab.subject import NETWORK_TITLES, Subject

SLOT = "stop_sign"
CLASSES = {index: f"{name} ({index})" for index, name in enumerate(class_names())}
TARGETS: dict[int | None, str] = {None: "Any wrong class (untargeted)", **dict(CLASSES.items())}
ATTACKERS = {
    "pgd": "PGD: many small steps",
    "fgsm": "FGSM: one big step",
    "l2": "PGD with an L2 budget",
    "smallest": "The smallest change",
    "query": "No gradients, only queries",
}
# VGG-16 and another network under attack together would not fit a free host's memory.
SMALL_NETWORKS = {name: title for name, title in NETWORK_TITLES.items() if catalogue.entry(name).megabytes < 200}
GRADIENT_STEPS = ("pgd", "fgsm", "l2")


class StopSignLink(PhotoLink):
    path = "stop_sign"
    step = Choice(
        "attack",
        {
            "look": "1 Look",
            "noise": "2 Try noise",
            "attack": "3 Fool it",
            "transfer": "4 Does it carry over?",
        },
    )
    network = Choice(catalogue.DEFAULT, NETWORK_TITLES)
    noise = Number(8, 0, 64)
    guess = predictions(changes="It changes its mind", stays="It says the same")

    attacker = Choice("pgd", ATTACKERS)
    target = Choice(SOMBRERO, TARGETS)
    epsilon = Number(8.0, 0.0, 64.0, 1.0)
    step_size = Number(1.0, 0.05, 64.0, 0.25)
    steps = Number(10, 1, MOST_STEPS)
    length = Number(3.0, 0.1, 20.0, 0.1)
    search_steps = Number(100, 10, MOST_STEPS, 10)
    queries = Number(1000, 10, 2000, 10)
    random_start = Flag(False)
    seed = Number(0, 0, 999_999)
    stop_early = Flag(False)
    confidence = Number(0.9, 0.5, 0.99, 0.01)

    transfer = Flag(False)
    also = Several((), SMALL_NETWORKS)
    witnesses = Several(("deit_tiny",), NETWORK_TITLES)


link = StopSignLink


def _budget(epsilon: float, step_size: float, steps: int) -> dict[Field[Any], Any]:
    return {link.epsilon: epsilon, link.step_size: step_size, link.steps: steps}


PRESETS = {"Default": _budget(8, 1, 10), "Textbook": _budget(29, 1.15, 10), "Invisible": _budget(2, 0.5, 20)}
STRONG = _budget(16, 2, 20)  # About what it takes to carry over.
_VARIANTS: tuple[Field[Any], ...] = (link.attacker, link.transfer, link.also, link.random_start, link.stop_early)
PLAIN = {field: field.default for field in _VARIANTS}
ATTACK_FIELDS = [
    field
    for name, field in link.fields().items()
    if name not in (*PhotoLink.fields(), "step", "noise", "guess", "witnesses")
]


def networks(query: Mapping[str, str]) -> tuple[str, ...]:
    first = link.network.of(query)
    return tuple(dict.fromkeys([first, *link.also.of(query)])) if first in SMALL_NETWORKS else (first,)


def recipe(picture: Picture, query: Mapping[str, str]) -> Recipe:
    subject, attacker = Subject(networks(query)), link.attacker.of(query)
    target, epsilon, seed = link.target.of(query), link.epsilon.of(query), link.seed.of(query)
    if attacker == "smallest":
        return Recipe.of(picture, subject, "smallest_change", target=target, steps=link.search_steps.of(query))
    if attacker == "query":
        queries = link.queries.of(query)
        return Recipe.of(picture, subject, "query_attack", target=target, epsilon=epsilon, queries=queries, seed=seed)

    budgets: dict[str, dict[str, Any]] = {
        "pgd": {"epsilon": epsilon, "step_size": link.step_size.of(query), "steps": link.steps.of(query)},
        "fgsm": {"epsilon": epsilon, "steps": 1},
        "l2": {"epsilon": link.length.of(query), "steps": link.steps.of(query), "norm": "l2"},
    }
    random_start, transfer = link.random_start.of(query), link.transfer.of(query)
    options = {
        "random_start": random_start,
        "transfer": transfer,
        "seed": (random_start or transfer) and seed,
        "stop_at": link.stop_early.of(query) and link.confidence.of(query),
    }
    chosen = {name: value for name, value in options.items() if value}
    return Recipe.of(picture, subject, "pgd", target=target, **budgets[attacker], **chosen)


def current_networks() -> tuple[str, ...]:
    return networks(location.current().query)


def current_recipe(picture: Picture) -> Recipe:
    return recipe(picture, location.current().query)
