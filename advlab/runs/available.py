"""The models that are available in the photo labs, including one given by `--model`. This needs no torch."""

import runpy
import sys
from contextlib import chdir, nullcontext
from dataclasses import dataclass, replace
from pathlib import Path
from typing import TYPE_CHECKING, Any

from advlab import photos
from advlab.networks import catalogue
from advlab.networks.description import UNTITLED, Description

if TYPE_CHECKING:
    from advlab.networks.base import Network

OWN = "own"  # The name of the model given by `advlab --model`. Visitors never name one.


@dataclass(frozen=True)
class AvailableModel:
    """A model that visitors can choose, described without loading it."""

    description: Description
    code: str  # An expression that loads the network in a notebook. It never names a folder on the server.
    megabytes: int | None = None  # The size of its download.
    network: "Network | None" = None  # The network itself, if it was loaded at start-up.

    @property
    def title(self) -> str:
        """The model's title in menus, with the size of its download."""
        return self.description.title + (f" ({self.megabytes} MB)" if self.megabytes else "")


MODELS = {
    name: AvailableModel(entry.description, f'photos.load_network("{name}")', entry.megabytes)
    for name, entry in catalogue.PHOTO_NETWORKS.items()
}
device: str | None = None  # As `--device` gives it.


def description(name: str) -> Description:
    """Return the description of an available model, or of any other network in the catalogue."""
    return MODELS[name].description if name in MODELS else catalogue.entry(name).description


def load(model: str) -> tuple["Network", str]:
    """Load the model that a command names, and return it with a Python expression that loads it again.

    `model` is what `photos.load_network` takes, or "file.py:function" for a function that returns a network.
    """
    file, _, function = model.rpartition(":")
    if file.endswith(".py") or model.endswith(".py"):
        file, function = (file, function) if file.endswith(".py") else (model, "")
        return _from_function(Path(file), function), f'runpy.run_path("{Path(file).name}")["{function}"]()'
    if Path(model).is_file() and model not in catalogue.NETWORKS:
        raise ValueError(
            f"{model} does not say how its images are prepared, and no file is ever unpickled. Write a function that "
            "loads the model and returns photos.wrap(...), and name that, as in mine.py:network."
        )
    name = Path(model).resolve().name if Path(model).is_dir() else model
    return photos.load_network(model, device=device), f'photos.load_network("{name}")'


def load_elsewhere(model: str, asked_device: str | None, folder: Path) -> "Network":
    """Load a command's model on a worker, from the folder that the command was run in if the worker has that too."""
    global device
    device = asked_device and asked_device.partition(":")[0]  # A worker sees only its own GPU.
    with chdir(folder) if folder.is_dir() else nullcontext():
        return load(model)[0]


def add(model: str) -> AvailableModel:
    """Load the model that `--model` names, and make it available under the name OWN."""
    network, code = load(model)
    title = network.description.title
    if any(other.description.title == title for other in MODELS.values()):
        title = f"Your {title}"
    MODELS[OWN] = AvailableModel(replace(network.description, title=title), code, network=network)
    return MODELS[OWN]


def call(file: Path, function: str, returns: str = "network") -> Any:
    """Run a Python file that a command names as "file.py:function", and return what the function does."""
    if not file.is_file():
        raise ValueError(f"There is no file {file}.")
    if not function:
        raise ValueError(f"Name the function that returns the {returns}, as in {file}:my_{returns}.")
    sys.path.insert(0, str(file.resolve().parent))  # As when it is run, so that it can import its neighbours.
    if not callable(make := runpy.run_path(str(file)).get(function)):
        raise ValueError(f"{file} has no function named {function}.")
    return make()


def _from_function(file: Path, function: str) -> "Network":
    from advlab.networks.base import Network

    if not isinstance(network := call(file, function), Network):
        raise ValueError(
            f"{function}() returned {type(network).__name__}. It must return a network: "
            "photos.wrap(module, size=..., channels=...) makes one."
        )
    if network.description.title == UNTITLED:
        network.description = replace(network.description, title=f"{file.name}:{function}")
    return network
