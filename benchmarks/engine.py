"""The Python API beside torchattacks and stock torchvision. The contenders alternate, and medians are reported."""

from collections.abc import Callable, Iterator, Sequence
from copy import copy, deepcopy
from functools import partial
from io import BytesIO
from itertools import cycle, islice
from typing import Any

import numpy as np
import torch
import torchattacks
import torchvision

from advlab import digits, photos, training
from advlab.networks import catalogue, devices
from advlab.networks.architectures import digit_cnn
from advlab.networks.frozen import Accelerator
from advlab.photos.defence_table import DEFENCES
from benchmarks import stock
from benchmarks.common import Photo, last, medians, row


def against_peers(name: str, chosen: list[Photo], step_counts: Sequence[int] = (10,), batch: int = 1) -> None:
    """Time PGD on one network beside torchattacks, and one classification beside the stock module."""
    network = photos.load_network(name)
    listed = name in catalogue.NETWORKS
    module = (deepcopy(stock.network(name)) if listed else stock.of_hub(network)).to(network.device)
    resized = cycle([photo._replace(image=network.read(photo.image)) for photo in chosen])
    batches = [list(islice(resized, batch)) for _ in range(len(chosen) if batch == 1 else 3)]

    def run(steps: int, some: list[Photo]) -> Iterator[list[Any]]:
        return photos.pgd(network, [one.image for one in some], [one.target for one in some], 8, 1, steps)

    def theirs(steps: int, some: list[Photo]) -> None:
        attack = torchattacks.PGD(module, eps=8 / 255, alpha=1 / 255, steps=steps, random_start=False)
        attack.set_mode_targeted_by_label(quiet=True)
        attack(torch.cat([stock.batch(one.image) for one in some]), torch.tensor([one.target for one in some])).cpu()

    @torch.no_grad()
    def classify(some: list[Photo]) -> None:
        module(stock.batch(some[0].image).to(network.device)).softmax(1).cpu()

    title = network.description.title if listed else name
    for steps in step_counts:
        fast, read, slow = medians(
            batches,
            lambda some, steps=steps: last(run(steps, some)),
            lambda some, steps=steps: [step.probabilities for found in run(steps, some) for step in found],
            partial(theirs, steps),
        )
        row(
            f"PGD, {title}, {steps} steps" + f", a batch of {batch}" * (batch > 1),
            f"{fast / steps / batch * 1e3:.0f} ms",
            f"{slow / steps / batch * 1e3:.0f} ms",
            f"{slow / fast:.2f}x; reading every step's probabilities, {slow / read:.2f}x",
        )
    if batch == 1:
        fast, slow = medians(batches, lambda some: network.probabilities(some[0].image), classify)
        row(f"One classification, {title}", f"{fast * 1e3:.0f} ms", f"{slow * 1e3:.0f} ms", f"{slow / fast:.2f}x")


def hub_models(chosen: list[Photo]) -> None:
    """Time PGD on three classifiers from the hub."""
    for name in ("timm/resnet18.a1_in1k", "microsoft/resnet-50", "google/vit-base-patch16-224"):
        against_peers(name, chosen[: 3 if "vit" in name else 4])


def strength(name: str, chosen: list[Photo]) -> None:
    """Count targeted PGD's successes on the fast path and in plain float32, and find the largest mid-run error."""
    network = photos.load_network(name)
    plain = copy(network)
    plain.accelerator = Accelerator()
    images, targets = [network.read(one.image) for one in chosen], [one.target for one in chosen]
    for epsilon in (1, 2, 4):
        runs = [list(photos.pgd(network, *pair, epsilon)) for pair in zip(images, targets, strict=True)]
        errors = [np.abs(step.probabilities - plain.probabilities(step.image)).max() for run in runs for step in run]
        truth = [last(photos.pgd(plain, *pair, epsilon)) for pair in zip(images, targets, strict=True)]
        counts = (f"{sum(step.success for step in ends)} of {len(ends)}" for ends in ([run[-1] for run in runs], truth))
        row(f"Targeted PGD on {name} at ε = {epsilon}: fast; float32; error", *counts, f"{max(errors):.3f}")


def training_against_peer() -> None:
    """Time `training.pgd` beside torchattacks, on modules that are in training mode."""
    contests = {
        "The digit network, 128 images": (digit_cnn(), (128, 1, 28, 28)),
        "ResNet-18, 64 images of 32x32": (torchvision.models.resnet18(num_classes=10), (64, 3, 32, 32)),
    }
    device = devices.choose().device
    for title, (module, shape) in contests.items():
        batches = [(torch.rand(shape, device=device), torch.randint(10, shape[:1], device=device)) for _ in range(9)]
        peer = torchattacks.PGD(module.to(device), eps=8 / 255, alpha=2 / 255, steps=7)
        fast, slow = medians(
            batches,
            lambda batch, module=module: training.pgd(module, *batch, 8, 7, step_size=2).cpu(),
            lambda batch, peer=peer: peer(*batch).cpu(),
        )
        row(f"`training.pgd`, 7 steps: {title}", f"{fast * 1e3:.0f} ms", f"{slow * 1e3:.0f} ms", f"{slow / fast:.2f}x")


def digit_curve_against_peer() -> None:
    """Time the digits' FGSM accuracy curve beside torchattacks."""
    lab = digits.load()
    module = torch.nn.Linear(784, 10, bias=False)
    module.weight.data = torch.tensor(lab.weights * 255)
    batches = list(
        zip((torch.tensor(lab.images) / 255).split(1024), torch.tensor(lab.labels).long().split(1024), strict=True)
    )

    def theirs(grid: np.ndarray) -> list[float]:
        attacks = (torchattacks.FGSM(module, eps=epsilon / 255) for epsilon in grid)
        return [sum((module(attack(x, y)).argmax(1) == y).sum().item() for x, y in batches) for attack in attacks]

    fast, slow = medians([np.arange(30) + shift / 7 for shift in range(6)], partial(lab.accuracy_curve, "fgsm"), theirs)
    row("FGSM curve, 30 points, 16,800 digits", f"{fast * 1e3:.0f} ms", f"{slow * 1e3:.0f} ms", f"{slow / fast:.1f}x")


def alone(chosen: list[Photo]) -> None:
    """Time the features that have no peer."""
    lab, network = digits.load(), photos.load_network()

    def report(what: str, inputs: Sequence[Any], contender: Callable[[Any], object]) -> None:
        row(what, f"{medians(inputs, contender)[0] * 1e3:.0f} ms")

    def pgd(photo: Photo, on: Any = network, **options: Any) -> None:
        last(photos.pgd(on, photo.image, photo.target, **options))

    early, full = medians(chosen, partial(pgd, step_size=2, stop_at=0.9), partial(pgd, step_size=2))
    row("Wait for a checked 0.9 at ε = 8, step size 2", f"{early * 1e3:.0f} ms, {early / full:.2f} of 10 full steps")
    for method in digits.METHODS:
        short, long = (
            medians([np.arange(n) + shift / 3 for shift in range(4)], partial(lab.accuracy_curve, method))[0]
            for n in (30, 101)
        )
        (counts,) = medians([15, 16, 17, 18], partial(lab.fooling_counts, method))
        row(
            f'Digits, "{method}": curve of 30 points; of 101; heatmap',
            f"{short * 1e3:.0f}; {long * 1e3:.0f}; {counts * 1e3:.0f} ms",
        )
    report("Digits, JSMA curve", [14, 15, 16], lab.saliency_curve)
    report("Digits, least ε for a target", range(6), lambda index: lab.least_epsilon(lab.images[index], 3))
    report("Digits, training on the worst case", [15, 17], lambda epsilon: digits.train(robust_epsilon=epsilon))

    few = chosen[:4]
    files = [BytesIO() for _ in few]
    for photo, file in zip(few, files, strict=True):
        photo.image.resize((8000, 6000)).save(file, "JPEG", quality=92)
    report("Reading a 48-megapixel JPEG", files, lambda file: photos.read_image(file.getvalue()))
    report("Grad-CAM and input gradient", few, lambda photo: photos.attention(network, photo.image))
    report("10 steps with `transfer=True`", few, partial(pgd, transfer=True))
    report("10 steps with an L2 budget", few, partial(pgd, norm="l2", epsilon=3))
    for kind in DEFENCES:
        report(f'10 steps through "{kind}"', few, partial(pgd, on=photos.defend(network, kind)))
    report("10 queries", few, lambda photo: last(photos.query_attack(network, photo.image, photo.target, queries=10)))
    report("10 sticker updates", few, lambda photo: last(photos.sticker(network, photo.image, photo.target, steps=1)))


SCENARIOS: dict[str, Callable[[list[Photo]], None]] = {
    "resnet34": lambda chosen: against_peers("resnet34", chosen[:9], [10, 40]),
    "batch": lambda chosen: against_peers("resnet34", chosen, batch=16),
    "resnet50": lambda chosen: against_peers("resnet50", chosen[:5]),
    "vgg16": lambda chosen: against_peers("vgg16", chosen[:3]),
    "deit_tiny": lambda chosen: against_peers("deit_tiny", chosen[:9]),
    "hub": hub_models,
    "strength": lambda chosen: strength("microsoft/resnet-50", chosen[:12]),
    "training": lambda _: training_against_peer(),
    "digit_curve": lambda _: digit_curve_against_peer(),
    "alone": lambda chosen: alone(chosen[:13]),
}
