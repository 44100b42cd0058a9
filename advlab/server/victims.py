"""The classifier that a run is about, described without torch."""

from dataclasses import dataclass
from functools import cache
from types import ModuleType
from typing import TYPE_CHECKING

from advlab import pausing, photos
from advlab.networks import catalogue
from advlab.networks.description import Description
from advlab.photos.defence_table import DEFENCES
from advlab.server import offer

if TYPE_CHECKING:
    from advlab.networks.base import Network


@dataclass(frozen=True)
class Victim:
    networks: tuple[str, ...] = (catalogue.DEFAULT,)
    defence: tuple[str, int] | None = None

    @property
    def description(self) -> Description:
        return offer.description(self.networks[0])

    @property
    def title(self) -> str:
        title = " + ".join(offer.description(name).title for name in self.networks)
        return f"{title} behind {DEFENCES[self.defence[0]].name}" if self.defence else title

    @property
    def is_bulky(self) -> bool:
        """Whether a pass needs so much memory that the worker makes only one at a time."""
        return False

    def name(self, index: int) -> str:
        return self.description.class_names[index]

    def code(self) -> str:
        loads = ", ".join(offer.OFFERS[name].code for name in self.networks)
        code = loads if len(self.networks) == 1 else f"photos.ensemble([{loads}])"
        return f'photos.defend({code}, "{self.defence[0]}", {self.defence[1]})' if self.defence else code

    def build(self) -> "Network":
        """For the worker alone."""
        return self._around([the_shelf().get(name) for name in self.networks])

    def load(self) -> "Network":
        """Outside the server."""
        return self._around([photos.load_network(name) for name in self.networks])

    def _around(self, networks: list["Network"]) -> "Network":
        network = photos.ensemble(networks)
        return photos.defend(network, *self.defence) if self.defence else network


@cache
def the_shelf() -> ModuleType:
    with pausing.aside():  # Importing torch takes seconds.
        from advlab.networks import devices
        from advlab.server import shelf

        devices.choose(offer.device)
    return shelf
