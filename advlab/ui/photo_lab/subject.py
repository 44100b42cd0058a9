"""The classifier that a page is about, described without torch, and how to ask it from a page."""

from collections.abc import Callable, Hashable
from dataclasses import dataclass
from typing import TYPE_CHECKING, TypeVar

from advlab import photos
from advlab.photos import catalogue, weights
from advlab.photos.defence_kinds import KINDS
from advlab.photos.labels import class_name
from advlab.photos.pixels import Probabilities
from advlab.ui import markup, words, work
from advlab.ui.photo_lab.pictures import Picture

if TYPE_CHECKING:
    from advlab.photos.network import Network

T = TypeVar("T")

NETWORK_TITLES = {name: f"{entry.title} ({entry.megabytes} MB)" for name, entry in catalogue.NETWORKS.items()}


@dataclass(frozen=True)
class Subject:
    networks: tuple[str, ...] = (catalogue.DEFAULT,)
    defence: tuple[str, int] | None = None

    @property
    def title(self) -> str:
        title = " + ".join(catalogue.entry(name).title for name in self.networks)
        return f"{title} behind {defence_title(self.defence[0])}" if self.defence else title

    def code(self) -> str:
        loads = ", ".join(f'photos.load_network("{name}")' for name in self.networks)
        code = loads if len(self.networks) == 1 else f"photos.ensemble([{loads}])"
        return f'photos.defend({code}, "{self.defence[0]}", {self.defence[1]})' if self.defence else code

    def build(self) -> "Network":
        """For the worker alone."""
        network = photos.ensemble([photos.load_network(name, fetch=weights.fetched) for name in self.networks])
        return photos.defend(network, *self.defence) if self.defence else network

    def download(self) -> None:
        """Wait, with progress, until the weights are on the server's disk. The worker is not held meanwhile."""
        for name in self.networks:
            _wait_for_weights(name)

    def ask(self, key: Hashable, question: Callable[["Network"], T]) -> T:
        return work.ask((self, key), lambda: question(self.build()), before=self.download)

    def probabilities(self, picture: Picture) -> Probabilities:
        return self.ask(picture, lambda network: network.probabilities(picture.image))

    def device(self) -> str:
        def name(_: "Network") -> str:
            from advlab.photos.loading import device_name

            return device_name()

        return self.ask("device", name)


def _wait_for_weights(name: str) -> None:
    entry, download = catalogue.entry(name), weights.in_background(name)

    def progress() -> tuple[float | None, str]:
        if not download.received:
            return None, f"Fetching {entry.title} ({entry.megabytes} MB)…"
        done = f"{download.received / 1e6:.0f} of {entry.megabytes} MB"
        return download.received / entry.file_bytes, f"Downloading {entry.title}: {done}"

    work.wait(download.result, progress)


def defence_title(kind: str) -> str:
    return KINDS[kind].title if kind == "jpeg" else KINDS[kind].title.lower()


def top_bars(probabilities: Probabilities, label: int, target: int | None, count: int = 5) -> list[markup.Bar]:
    top = (-probabilities).argsort()[:count].tolist()
    return [markup.bar(class_name(k), probabilities[k], markup.role_of(k, label, target)) for k in top]


def reading(probabilities: Probabilities) -> str:
    return f"“{class_name(int(probabilities.argmax()))}” ({words.probability(probabilities.max())})"


def outcome_cell(
    probabilities: Probabilities, label: int, target: int | None, right: str = "still right"
) -> markup.Cell:
    top = int(probabilities.argmax())
    if top == label:
        return markup.Cell(f"● {right}", reading(probabilities), "true")
    if top == target:
        return markup.Cell("◆ the chosen target", reading(probabilities), "target")
    return markup.Cell("× wrong", reading(probabilities), "wrong")
