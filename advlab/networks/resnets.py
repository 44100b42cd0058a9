"""ResNet-34 and ResNet-50 (He et al., 2016), whose layers have the names and the arithmetic of torchvision's.

Importing torchvision takes about as long as importing torch, and a visitor's first attack would wait for that.
"""

from collections import OrderedDict
from typing import Any

from torch import Tensor, nn

BLOCKS = {64: 3, 128: 4, 256: 6, 512: 3}  # For the width of each stage.


class Block(nn.Module):
    """Convolutions, each given as (outputs, kernel side, stride), with a shortcut around them."""

    def __init__(self, inputs: int, *convolutions: tuple[int, int, int]) -> None:
        super().__init__()
        width, self.depth = inputs, len(convolutions)
        for number, (outputs, side, stride) in enumerate(convolutions, 1):
            self.add_module(f"conv{number}", nn.Conv2d(width, outputs, side, stride, side // 2, bias=False))
            self.add_module(f"bn{number}", nn.BatchNorm2d(outputs))
            width = outputs
        stride = max(stride for *_, stride in convolutions)
        projection = nn.Conv2d(inputs, width, 1, stride, bias=False), nn.BatchNorm2d(width)
        self.downsample = nn.Sequential(*projection) if width != inputs else nn.Identity()

    def forward(self, x: Tensor) -> Any:
        y = x
        for number in range(1, self.depth + 1):
            y = getattr(self, f"bn{number}")(getattr(self, f"conv{number}")(y))
            if number == self.depth:
                y += self.downsample(x)
            y = nn.functional.relu(y, inplace=True)
        return y


def resnet(*, bottleneck: bool) -> nn.Module:
    """Build ResNet-34, or with `bottleneck` ResNet-50."""
    layers: dict[str, nn.Module] = {"conv1": nn.Conv2d(3, 64, 7, 2, 3, bias=False), "bn1": nn.BatchNorm2d(64)}
    layers |= {"relu": nn.ReLU(inplace=True), "maxpool": nn.MaxPool2d(3, 2, 1)}
    inputs = 64
    for stage, (width, count) in enumerate(BLOCKS.items(), 1):
        blocks = nn.Sequential()
        for stride in [min(stage, 2)] + [1] * (count - 1):
            basic = [(width, 3, stride), (width, 3, 1)]
            convolutions = [(width, 1, 1), (width, 3, stride), (4 * width, 1, 1)] if bottleneck else basic
            blocks.append(Block(inputs, *convolutions))
            inputs = convolutions[-1][0]
        layers[f"layer{stage}"] = blocks
    layers |= {"avgpool": nn.AdaptiveAvgPool2d(1), "flatten": nn.Flatten(), "fc": nn.Linear(inputs, 1000)}
    return nn.Sequential(OrderedDict(layers))
