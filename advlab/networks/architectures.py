"""The catalogue's modules, built with their weights."""

from collections.abc import Callable
from functools import partial
from importlib import import_module
from itertools import pairwise
from pathlib import Path
from typing import Any

import torch
from safetensors import safe_open
from torch import Tensor, nn
from torch.nn.utils import fuse_conv_bn_eval

from advlab.networks import resnets
from advlab.networks.catalogue import Entry

LARGE_DENSE_WEIGHTS = 10**7
# Makes a stand-in for a large dense layer, from a function that reads some rows of its weights, and their shape.
LargeDense = Callable[[Callable[[slice], Tensor], torch.Size], nn.Module]


def digit_cnn() -> nn.Module:
    """Build the digit network of the plain and the adversarially trained weights."""
    return nn.Sequential(
        *(nn.Conv2d(1, 32, 5), nn.MaxPool2d(2), nn.ReLU()),
        *(nn.Conv2d(32, 64, 5), nn.MaxPool2d(2), nn.ReLU()),
        *(nn.Flatten(), nn.Linear(1024, 384), nn.ReLU(), nn.Linear(384, 10)),
    )


def small_digit_cnn() -> nn.Module:
    """Build the smaller digit network of the certified and the noise-trained weights."""
    return nn.Sequential(
        *(nn.Conv2d(1, 16, 4, 2, 1), nn.ReLU()),
        *(nn.Conv2d(16, 32, 4, 2, 1), nn.ReLU()),
        *(nn.Flatten(), nn.Linear(1568, 200), nn.ReLU(), nn.Linear(200, 10)),
    )


class EncoderBlock(nn.Module):
    """torchvision's block made of plain layers, which for so few tokens beat its fused attention on a CPU."""

    def __init__(self, stock: Any, *, last: bool) -> None:
        super().__init__()
        self.ln_1, self.ln_2, self.mlp, attention = stock.ln_1, stock.ln_2, stock.mlp, stock.self_attention
        self.into, self.out = (nn.Linear(attention.embed_dim, n * attention.embed_dim, device="meta") for n in (3, 1))
        self.into.weight, self.into.bias = attention.in_proj_weight, attention.in_proj_bias
        self.out.weight, self.out.bias = attention.out_proj.weight, attention.out_proj.bias
        self.heads = attention.num_heads
        self.wanted = slice(1 if last else None)  # Only the class token reaches the head.

    def forward(self, x: Tensor) -> Any:
        queries, keys, values = self.into(self.ln_1(x)).unflatten(2, (3, self.heads, -1)).permute(2, 0, 3, 1, 4)
        weights = (queries[:, :, self.wanted] * queries.shape[-1] ** -0.5 @ keys.mT).softmax(-1)
        x = x[:, self.wanted] + self.out((weights @ values).transpose(1, 2).flatten(2))
        return x + self.mlp(self.ln_2(x))


_WITHOUT_TORCHVISION: dict[str, Callable[[], nn.Module]] = {
    "resnet34": partial(resnets.resnet, bottleneck=False),
    "resnet50": partial(resnets.resnet, bottleneck=True),
}


def build(entry: Entry, weights: Path, large_dense: LargeDense | None = None, *, stock: bool = False) -> nn.Module:
    """Build a catalogue entry's module, and load its weights from a safetensors file.

    With `stock`, a ResNet is of torchvision's own class.
    """
    builder = globals().get(entry.builder) or (None if stock else _WITHOUT_TORCHVISION.get(entry.builder))
    builder = builder or getattr(import_module("torchvision").models, entry.builder)
    with torch.device("meta"):  # No time or memory goes on random weights that would be replaced.
        body: nn.Module = builder(**entry.arguments)
    # Read rather than mapped: a mapped file would stay resident beside the folded weights.
    with safe_open(weights, "pt", backend="pread") as file:
        keys = {_renamed(key, entry): key for key in file.keys()}  # noqa: SIM118
        for name, layer in list(body.named_modules()):
            if large_dense and isinstance(layer, nn.Linear) and layer.weight.numel() >= LARGE_DENSE_WEIGHTS:
                rows = partial(_rows, weights, keys[f"{name}.weight"])
                body.set_submodule(name, large_dense(rows, layer.weight.shape))
        # The file stores VGG's dense layers as convolutions.
        state = {key: file.get_tensor(keys[key]).view_as(own) for key, own in body.state_dict().items()}
    body.load_state_dict(state, assign=True)
    return body.eval()


def _rows(weights: Path, key: str, part: slice) -> Any:
    with safe_open(weights, "pt") as file:  # Mapped, and only for as long as these rows are wanted.
        return file.get_slice(key)[part]


def folded(body: nn.Module) -> nn.Module:
    """The same module frozen, with each batch norm folded into its convolution."""
    body.requires_grad_(False)
    if type(body).__name__ == "VisionTransformer":
        blocks: Any = body.get_submodule("encoder.layers")
        for number, block in enumerate(blocks):
            blocks[number] = EncoderBlock(block, last=number == len(blocks) - 1)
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
