"""Networks by name: one copy of each for the process."""

from os import PathLike
from pathlib import Path

import torch

from advlab import accelerate
from advlab.networks import cache, catalogue, devices, hub, weights
from advlab.networks.base import Network
from advlab.networks.pretrained import Pretrained


@torch.inference_mode(False)
def load_network(name: str | PathLike[str] = catalogue.DEFAULT, *, device: str | torch.device | None = None) -> Network:
    """Load a frozen classifier. Its weights are downloaded the first time that they are needed.

    Args:
        name: A network of the catalogue: "resnet34" (the default), "resnet50", "vgg16" or "deit_tiny" for ImageNet, or
            "digits_plain", "digits_adversarial", "digits_certified" or "digits_noisy" for 28x28 digits. It may also be
            the hub name or the folder of a timm or transformers classifier.
        device: A torch device, such as "cpu" or "cuda:1". The default is the best device that works.

    Returns:
        A network for the attacks and defences. The process keeps one copy for each name and device, but a folder is
        read again at every call.

    Raises:
        ValueError: If the name is unknown.
        advlab.LabError: If the download fails.

    Example:
        network = photos.load_network("resnet34")
        print(network.class_name(network.probabilities(photos.sample("cat")).argmax()))
    """
    if not isinstance(name, str | PathLike):
        raise ValueError(f"load_network takes a name or a folder, not {type(name).__name__}. For a module, use wrap.")
    place, listed = devices.choose(device).device, name in catalogue.NETWORKS
    if not listed and Path(name).expanduser().is_dir():  # Its owner may save new weights there, so it is not kept.
        return hub.load(str(Path(name).expanduser()), place, accelerate.accelerator(place))
    if not listed and not (isinstance(name, str) and hub.NAME.fullmatch(name)):
        raise ValueError(
            f"Unknown network {str(name)!r}. Choose from {', '.join(catalogue.NETWORKS)}, or give a folder that "
            'exists, or a hub name such as "timm/resnet18.a1_in1k".'
        )
    return cache.LOADED.get((str(name), place), lambda: _loaded(str(name), place))


def _loaded(name: str, place: torch.device) -> Network:
    if name not in catalogue.NETWORKS:
        return hub.load(name, place, accelerate.accelerator(place))
    network = Pretrained(name, weights.fetch(name), place, accelerate.accelerator(place))
    network.body  # noqa: B018  A fault in the weights shows here, and not in the first attack.
    return network
