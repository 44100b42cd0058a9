"""The catalogue's modules, built with their weights."""

from itertools import pairwise
from pathlib import Path

import torch
import torchvision
from safetensors.torch import load_file
from torch import nn
from torch.nn.utils import fuse_conv_bn_eval

from advlab.networks.catalogue import Entry


def digit_cnn() -> nn.Module:
    return nn.Sequential(
        *(nn.Conv2d(1, 32, 5), nn.MaxPool2d(2), nn.ReLU()),
        *(nn.Conv2d(32, 64, 5), nn.MaxPool2d(2), nn.ReLU()),
        *(nn.Flatten(), nn.Linear(1024, 384), nn.ReLU(), nn.Linear(384, 10)),
    )


def build(entry: Entry, weights: Path) -> nn.Module:
    builder = globals().get(entry.builder) or getattr(torchvision.models, entry.builder)
    with torch.device("meta"):  # No time or memory goes on random weights that would be replaced.
        body: nn.Module = builder(**entry.arguments)
    # Read rather than mapped: a mapped file would stay resident beside the folded weights.
    state = {_renamed(key, entry): value for key, value in load_file(weights, backend="pread").items()}
    # The file stores VGG's dense layers as convolutions.
    body.load_state_dict({key: state[key].view_as(own) for key, own in body.state_dict().items()}, assign=True)
    return body.eval()


def folded(body: nn.Module) -> nn.Module:
    """The same module frozen, with each batch norm folded into its convolution."""
    body.requires_grad_(False)
    for parent in list(body.modules()):
        for (conv_name, conv), (norm_name, norm) in pairwise(list(parent.named_children())):
            if isinstance(conv, nn.Conv2d) and isinstance(norm, nn.BatchNorm2d):
                setattr(parent, conv_name, fuse_conv_bn_eval(conv, norm))
                setattr(parent, norm_name, nn.Identity())
    nn.utils.convert_conv2d_weight_memory_format(body, torch.channels_last)
    return body.eval().requires_grad_(False)


def _renamed(key: str, entry: Entry) -> str:
    for old, new in entry.renames.items():
        key = key.replace(old, new)
    return key
