"""The settings of the stop-sign lab's attack, and the run that they describe. The defences lab uses them too."""

from collections.abc import Mapping

from advlab.photos.attack_table import ATTACKS
from advlab.runs import available
from advlab.runs.provenance import SourcedImage
from advlab.runs.specification import MOST_STEPS, RunSpec
from advlab.runs.victims import Victim
from advlab.ui.core import location
from advlab.ui.core.fields import Choice, Flag, Number, Several
from advlab.ui.widgets.image_picker import PhotoLink
from advlab.ui.widgets.network_fields import NetworkChoice, Target

SLOT = "stop_sign"
# VGG-16 and another network under attack together would not fit a free host's memory.
SMALL_NETWORKS = {name: model.title for name, model in available.MODELS.items() if (model.megabytes or 0) < 200}


class MethodChoice(Choice[str]):
    """The attack. A label-only one seldom meets one class of a thousand, so choosing it drops the default target."""

    def set(self, value: str) -> None:
        if ATTACKS[value].needs == "labels" and link.target.name not in location.current().query:
            link.target.set(None)
        super().set(value)


class AttackLink(PhotoLink):
    """The link parameters that describe an attack on a photo."""

    path = "stop_sign"

    network = NetworkChoice(every=True)
    attacker = MethodChoice("pgd", {method: attack.menu for method, attack in ATTACKS.items() if attack.menu})
    target = Target(optional=True)
    # An attack needs a larger budget to transfer, so the chapter on transfer has defaults of its own.
    epsilon = Number(8.0, 0.0, 64.0, 1.0).with_default(16.0, step="transfer")
    step_size = Number(1.0, 0.05, 64.0, 0.25).with_default(2.0, step="transfer")
    steps = Number(10, 1, MOST_STEPS).with_default(20, step="transfer")
    length = Number(3.0, 0.1, 20.0, 0.1)
    search_steps = Number(100, 10, MOST_STEPS, 10)
    queries = Number(1000, 10, 2000, 10)
    random_start = Flag(False)
    seed = Number(0, 0, 999_999)
    stop_early = Flag(False)
    confidence = Number(0.9, 0.5, 0.99, 0.01)

    transfer = Flag(False).with_default(True, step="transfer")
    also = Several((), SMALL_NETWORKS)


link = AttackLink
ATTACK_FIELDS = [field for name, field in link.fields().items() if name not in PhotoLink.fields()]


def partners(first: str) -> list[str]:
    """The networks that can be attacked together with this one."""
    alike = [name for name in SMALL_NETWORKS if available.description(name).shape == available.description(first).shape]
    return [name for name in alike if name != first] if first in SMALL_NETWORKS else []


def victim(query: Mapping[str, str]) -> Victim:
    """The network or ensemble that a query attacks."""
    first = link.network.of(query)
    return Victim((first, *(name for name in link.also.of(query) if name in partners(first))))


def spec(source: SourcedImage, query: Mapping[str, str]) -> RunSpec:
    """The run that a query describes, on this image."""
    method, fields = link.attacker.of(query), link.fields()
    arguments = {name: fields[setting].of(query) for name, setting in ATTACKS[method].settings.items()}
    if ATTACKS[method].has_variants:
        random_start, transfer = link.random_start.of(query), link.transfer.of(query)
        variants = {
            "random_start": random_start,
            "transfer": transfer,
            "seed": (random_start or transfer) and link.seed.of(query),
            "stop_at": link.stop_early.of(query) and link.confidence.of(query),
        }
        arguments |= {name: value for name, value in variants.items() if value}
    return RunSpec.of(source, victim(query), method, target=link.target.of(query), **arguments)
