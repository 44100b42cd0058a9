"""DETR, which answers with a hundred queries, each a box with a class or "no object"."""

import logging
from functools import partial
from itertools import pairwise
from pathlib import Path
from typing import Any

import torch
from PIL import Image
from torch import Tensor, nn
from torch.nn import functional

from advlab.accelerate import masked_relu, packed, quantising
from advlab.accelerate.fast_path import LEAST_SIMILARITY
from advlab.attacks import losses
from advlab.beyond import goals
from advlab.beyond.goals import SIDE, Box, Vanish
from advlab.beyond.model import AttackedModel, Model, pause_at, quietly
from advlab.networks import devices
from advlab.networks.base import Normalise
from advlab.networks.imagenet import MEAN, STD
from advlab.photos import samples

logger = logging.getLogger(__name__)
BACKBONE = "model.backbone.model"
NEAR = 0.3  # Boxes shift from step to step, so the loss watches more of them than the goal does.
MARGIN = 2  # In log odds.
_normalise = Normalise(MEAN, STD)


class Detector(Model):
    """The object detector DETR. Get it from `beyond.load_detector`."""

    name, class_names = "detector", goals.CLASSES

    def _load(self, folder: Path) -> None:
        from transformers import DetrForObjectDetection, DetrImageProcessor

        with quietly():
            stock = DetrForObjectDetection.from_pretrained(folder, dtype=torch.float32, local_files_only=True)
        self._processor: Any = DetrImageProcessor(do_rescale=False, do_normalize=False)
        self.module = self._for_enlarged = _folded(stock.eval().requires_grad_(False)).to(self.device)
        masked_relu.use_in(self.module.get_submodule(BACKBONE))
        if self.device.type == "cpu" and packed.is_supported():
            packed.pack_in_place(self.module.get_submodule(BACKBONE), (3, SIDE, SIDE))
            self.module, self._for_enlarged = self._with_int8_backward_pass()
        for module in {self.module, self._for_enlarged}:
            for layer in module.get_submodule(BACKBONE).children():
                if isinstance(layer, nn.Sequential):
                    for block in layer:
                        pause_at(block)

    def _with_int8_backward_pass(self) -> tuple[nn.Module, nn.Module]:
        """Return a quantised copy for each size of image, or the module itself twice if that fails its check.

        Only the backward pass is in int8. The forward pass stays in float32, so that every step can be judged from it.
        """

        @torch.enable_grad()
        def gradient(module: nn.Module) -> Tensor:
            image = example.clone().requires_grad_()
            return torch.autograd.grad(self._run(module, image)[..., :-5].logsumexp((1, 2)), image)[0].flatten()

        example = self.pixels(self.read(samples.path("coffee"))) / 255
        try:
            quantised, _ = quantising.quantised(self.module, self._run, [example], forward=0)
            with packed.sparing_memory():
                similarity = torch.cosine_similarity(gradient(quantised), gradient(self.module), 0)
            if similarity >= LEAST_SIMILARITY:
                return quantised, quantising.quantised(self.module, self._run, [self._enlarged(example)], forward=0)[0]
        except Exception as error:  # The operators are private, and may change in any way.
            logger.warning("The detector runs without its fast path: %r", error)
        return self.module, self.module

    def _enlarged(self, batch: Tensor) -> Tensor:
        """The image as the stock processor enlarges it, with the gradient of the same resize in floats."""
        pixels = (batch.detach() * 255).round().byte().cpu()
        real = self._processor(pixels, return_tensors="pt")["pixel_values"].to(batch) / 255
        smooth = functional.interpolate(batch, real.shape[2:], mode="bilinear")
        enlarged: Tensor = real + (smooth - smooth.detach())
        return enlarged

    def _both_sizes(self, batch: Tensor) -> Tensor:
        """The outputs for one image: first as the stock pipeline enlarges it, and then as it is."""
        return torch.cat([self._run(self._for_enlarged, self._enlarged(batch)), self._run(self.module, batch)])

    def _run(self, module: nn.Module, batch: Tensor) -> Tensor:
        """Return, for each query, the classes' logits, the logit of "no object", and the box's corners."""
        with devices.full_precision(self.device):
            found = module(_normalise(batch).contiguous(memory_format=torch.channels_last))
        centre, size = (SIDE * found.pred_boxes.detach()).chunk(2, -1)
        return torch.cat([found.logits, centre - size / 2, centre + size / 2], -1)

    def detect(self, image: Image.Image, threshold: float = goals.SEEN) -> list[Box]:
        """Find the objects in an image, without enlarging it as the stock pipeline does.

        Args:
            image: A 256x256 RGB PIL image, from `read`.
            threshold: The score, from 0 to 1, that a detection must exceed. The default is 0.5.

        Returns:
            A list of `Box`, the surest first. Each has a `name`, a `score`, and a `box` of (left, top, right, bottom)
            in pixels.
        """
        return goals.boxes(self.with_goal(Vanish(None)).probabilities(image), threshold)

    def index(self, name: str) -> int:
        """Return the number of the class with this name, or raise ValueError with the names that there are."""
        if name not in goals.OBJECTS:
            raise ValueError(f"The detector has no class {name!r}. Choose from {', '.join(goals.OBJECTS)}.")
        return self.class_names.index(name)

    def with_goal(self, goal: Vanish) -> AttackedModel:
        name, into = (0 if one is None else self.index(one) for one in (goal.name, goal.into))

        def loss_at_one_size(outputs: Tensor) -> Tensor:
            logits, corners = outputs.split([len(self.class_names) + 1, 4], -1)
            overlaps = torch.from_numpy(goal.overlaps(corners.numpy(force=True))).to(logits)  # MPS has no float64.
            near, there = (logits[overlaps >= overlaps.max().clamp(max=least)] for least in (NEAR, goals.IN_PLACE))
            welcome = torch.zeros(logits.shape[1], dtype=torch.bool, device=logits.device)
            welcome[[-1, *[into] * bool(goal.into)]] = True
            intruding = near[:, ~welcome].logsumexp(1) - near[:, welcome].logsumexp(1)
            visible = (_log_odds(logits, name).logsumexp(0) + 2 * MARGIN).relu()
            occupied = (intruding.logsumexp(0) + MARGIN).relu()
            missing = (MARGIN - _log_odds(there, into).logsumexp(0)).relu() * bool(goal.into)
            total: Tensor = visible + occupied + missing
            return total

        def prediction_at_one_size(outputs: Tensor) -> Tensor:
            shares = outputs[:, :-4].softmax(1)[:, :-1]
            score, index = shares.max(1, keepdim=True)
            return torch.cat([index, score, shares[:, [name, into]], outputs[:, -4:]], 1)

        def loss(outputs: Tensor) -> Tensor:
            return torch.stack([loss_at_one_size(one) for one in outputs]).sum()

        def prediction(outputs: Tensor) -> Tensor:
            """That of the size at which the goal is further from being met, so that meeting it means both."""

            def progress(found: Tensor) -> tuple[bool, bool]:
                values = found.numpy(force=True)
                return goal.met(values), goal.met(values, goals.SAFETY)

            return min(map(prediction_at_one_size, outputs), key=progress)

        outputs = self._both_sizes if goal.name else partial(self._run, self.module)
        return AttackedModel(self, outputs, loss, prediction)


def _log_odds(logits: Tensor, index: int) -> Tensor:
    return losses.log_odds(logits, torch.tensor(index, device=logits.device))


def _folded(stock: Any) -> nn.Module:
    """Fold each frozen batch norm of the backbone into the convolution before it."""
    for parent in list(stock.model.backbone.modules()):
        for (_, conv), (name, norm) in pairwise(list(parent.named_children())):
            if isinstance(conv, nn.Conv2d) and hasattr(norm, "running_var"):
                statistics = (norm.running_mean, norm.running_var, 1e-5, norm.weight, norm.bias)
                conv.weight, conv.bias = nn.utils.fuse_conv_bn_weights(conv.weight, conv.bias, *statistics)
                setattr(parent, name, nn.Identity())
    module: nn.Module = nn.utils.convert_conv2d_weight_memory_format(stock, torch.channels_last)
    return module.requires_grad_(False)
