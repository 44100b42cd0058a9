"""`advlab doctor`: does everything work on this machine's device, and how fast? It needs no network and no Streamlit.

Each check runs on the device and compares the result with the CPU's plain float32. It returns what it measured, or
raises `CheckError`.
"""

import platform
import statistics
import time
from collections import deque
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

import numpy as np
import torch
import torchvision
from PIL import Image
from safetensors.torch import save_file
from torch import Tensor, nn

from advlab import __version__, accelerate, evaluation, photos
from advlab.accelerate.fast_path import LEAST_SIMILARITY
from advlab.attacks import losses
from advlab.attacks.goals import Goal
from advlab.attacks.gradients import Objective
from advlab.digits.data import split
from advlab.networks import devices, weights
from advlab.networks.pretrained import Pretrained
from advlab.photos import samples
from advlab.photos.attack_table import ATTACKS
from advlab.photos.defence_table import DEFENCES
from advlab.photos.driver import MID_RUN_TOLERANCE
from advlab.photos.steps import Step
from advlab.server import host
from advlab.server.memory import MemoryBudget
from advlab.server.model_cache import CachedNetwork

CPU = torch.device("cpu")
VERDICT_TOLERANCE = 0.001
SETTINGS = {"epsilon": 8, "step_size": 2, "steps": 3, "queries": 10, "area": 0.1, "seed": 0}
TARGET = 1
EVALUATED_DIGITS, EVALUATED_EPSILON = 50, 26
MOST_DIGITS_APART = 2  # A device rounds in its own way, which sends an attack along another path.
TIMED_STEPS, TIMED_RUNS = 10, 5
GPU_BATCH = 64
LEGEND = (
    "Each result is compared with a reference: the same network in plain float32 on the CPU, with no optimisation.\n"
    f"An error is the largest difference in a probability. It may be {VERDICT_TOLERANCE} in an attack's last step, and "
    f"{MID_RUN_TOLERANCE} before."
)


class CheckError(Exception):
    """A result on the device is not what the CPU gives."""


@dataclass(frozen=True)
class Subject:
    """A network on the device with its fast path, the same one on the CPU without, and two images for them."""

    network: Pretrained
    reference: Pretrained
    images: list[Image.Image]

    @classmethod
    def of(cls, name: str, file: Path, device: torch.device) -> "Subject":
        """Load the weights in `file` into the catalogue's network of this name."""
        network = Pretrained(name, file, device, accelerate.accelerator(device))
        return cls(network, Pretrained(name, file, CPU), [network.read(samples.path(one)) for one in ("cat", "coffee")])

    def agreement(self, steps: Iterable[Step]) -> str:
        """Check each step's probabilities against the CPU's, within the tolerance for its kind of step."""
        worst = {True: 0.0, False: 0.0}
        for step in steps:
            error = np.abs(step.probabilities - self.reference.probabilities(step.image)).max()
            worst[step.checked] = float(np.maximum(worst[step.checked], error))  # Unlike max, it keeps a NaN.
        found = f"the error is {worst[True]:.6f} in the last step"
        found += f", and {worst[False]:.6f} in earlier ones" * (worst[False] != 0)
        return _require(worst[True] <= VERDICT_TOLERANCE and worst[False] <= MID_RUN_TOLERANCE, found)


def examine(asked: str | None = None) -> bool:
    """Check a device, by default the best that works. Print the findings, and return whether all checks passed."""
    choice, failures = devices.choose(asked), 0
    print(*_machine(choice), "", LEGEND, "", sep="\n", flush=True)
    with TemporaryDirectory() as folder:
        for title, check in _checks(choice.device, Path(folder)):
            try:
                print(f"ok      {title}: {check()}", flush=True)
            except Exception as error:  # A fault in one check must not hide the others.
                cause = str(error) if isinstance(error, CheckError) else f"{type(error).__name__}: {error}"
                print(f"FAILED  {title}: {cause.splitlines()[0]}", flush=True)
                failures += 1
    print(f"\n{failures} of the checks failed." if failures else "\nAll checks passed.")
    return not failures


def _machine(choice: devices.Choice) -> Iterator[str]:
    yield f"advlab {__version__}, torch {torch.__version__}, Python {platform.python_version()}, {platform.platform()}"
    yield f"CPU: {host.cores()} cores, {torch.backends.cpu.get_cpu_capability()}, {host.memory_limit() / 1e9:.1f} GB"
    line = f"Device: {choice.device}" + f", since {choice.passed_over}" * bool(choice.passed_over)
    if choice.device.type == "cuda":
        line += f", {torch.cuda.get_device_name(choice.device)}, {devices.free_bytes(choice.device) / 1e9:.1f} GB free"
        line += f", CUDA {torch.version.cuda}, cuDNN {torch.backends.cudnn.version()}"
    yield line


def _checks(device: torch.device, folder: Path) -> Iterator[tuple[str, Callable[[], str]]]:
    digits = Subject.of("digits_plain", weights.fetch("digits_plain"), device)
    resnet = Subject.of("resnet34", save_random_resnet(folder), device)
    for title, subject in [("Digit network", digits), ("Random ResNet-34", resnet)]:
        yield f"{title}, gradient", partial(_gradient, subject)
        for name, attack in ATTACKS.items():
            yield f"{title}, the attack '{attack.menu or attack.title}'", partial(_attack, subject, name)
        yield f"{title}, two threads", partial(_two_threads, subject)
    yield "Defences", partial(_defences, digits)
    yield "Evaluation", partial(_evaluation, digits)
    yield "Model cache", partial(_model_cache, digits)
    for count in (1,) if device == CPU else (1, GPU_BATCH):
        yield f"Speed of PGD on ResNet-34, in a batch of {count}", partial(_speed, resnet, count)


def _require(holds: bool, finding: str) -> str:
    if not holds:
        raise CheckError(finding)
    return finding


@torch.no_grad()
def save_random_resnet(folder: Path) -> Path:
    """Save a ResNet-34 with random weights, scaled so that its activations have the sizes of a trained one's."""
    with torch.random.fork_rng([]):
        torch.default_generator.manual_seed(0)
        module = torchvision.models.resnet34()
    for name, layer in module.named_modules():
        if isinstance(layer, nn.BatchNorm2d):
            layer.momentum = 1  # It takes its statistics from the one batch below.
            layer.weight.fill_(0.2 if name.endswith("bn2") else 1)
    images = torch.tensor(np.stack([np.asarray(photos.sample(name)) for name in samples.SAMPLES])).permute(0, 3, 1, 2)
    module(images / 64 - 2)
    module.fc.bias[10:] = -20  # With 1,000 likely classes, every probability would be smaller than the tolerance.
    save_file({name: value.contiguous() for name, value in module.state_dict().items()}, file := folder / "weights")
    return file


def _gradient(subject: Subject) -> str:
    loss = losses.for_goals([Goal(TARGET, targeted=True)])
    found, truth = (
        Objective(network.fast_logits, loss).at(network.pixels(subject.images[0])).gradient.cpu().flatten()
        for network in (subject.network, subject.reference)
    )
    cosine, kind = float(torch.cosine_similarity(found, truth, 0)), subject.network.accelerator.kind
    return _require(
        cosine >= LEAST_SIMILARITY,
        f"computed in {kind}, its cosine with the reference is {cosine:.4f} ({LEAST_SIMILARITY} passes)",
    )


def _attack(subject: Subject, name: str) -> str:
    attack = ATTACKS[name]
    arguments: dict[str, Any] = {**attack.fixed, **{setting: SETTINGS[setting] for setting in attack.settings}}
    return subject.agreement(getattr(photos, attack.name)(subject.network, subject.images[0], TARGET, **arguments))


def _two_threads(subject: Subject) -> str:
    """A server runs two visitors' attacks on one network at once, except on Apple's GPU."""
    with ThreadPoolExecutor(1 if subject.network.device.type == "mps" else 2) as threads:
        runs = threads.map(lambda image: list(photos.pgd(subject.network, image, TARGET, steps=5)), subject.images)
        return subject.agreement([step for steps in runs for step in steps])


def _defences(subject: Subject) -> str:
    errors = []
    for kind in DEFENCES:
        *_, step = photos.pgd(photos.defend(subject.network, kind), subject.images[0], TARGET, steps=2)
        errors.append(np.abs(step.probabilities - photos.defend(subject.reference, kind).probabilities(step.image)))
    worst = np.max(errors)
    return _require(worst <= VERDICT_TOLERANCE, f"the error is {worst:.6f} over all {len(DEFENCES)} defences")


def _evaluation(subject: Subject) -> str:
    images, labels = (part[:EVALUATED_DIGITS] for part in split("test"))
    found, truth = (
        evaluation.evaluate(network, (images.reshape(-1, 28, 28), labels), EVALUATED_EPSILON, effort="quick")
        .accuracy(EVALUATED_EPSILON)
        .hits
        for network in (subject.network, subject.reference)
    )
    finding = f"{found:g} of {EVALUATED_DIGITS} digits are robust, and for the reference {truth:g}"
    return _require(abs(found - truth) <= MOST_DIGITS_APART, finding)


def _model_cache(subject: Subject) -> str:
    """With room for one network, loading a second must unload the first, which must then come back unchanged."""
    device, image = subject.network.device, subject.images[0]
    budget = MemoryBudget(3 * weights.fetch("digits_plain").stat().st_size // 2)
    first, second = (CachedNetwork(name, device, budget) for name in ("digits_plain", "digits_adversarial"))
    first.probabilities(image)
    first.last_used = -np.inf
    second.probabilities(image)
    _require(first.nbytes == 0 < second.nbytes, "an idle network was not unloaded to make room")
    second.last_used = -np.inf
    error = np.abs(first.probabilities(image) - subject.reference.probabilities(image)).max()
    return _require(
        error <= VERDICT_TOLERANCE, f"the error is {error:.6f} after a network was unloaded and loaded again"
    )


def _speed(subject: Subject, count: int) -> str:
    network, images = subject.network, subject.images[:1] * count
    module = nn.Sequential(network.normalise, network.stock_module()).to(network.device).requires_grad_(False)
    contenders: list[Callable[[], object]] = [
        lambda: deque(photos.pgd(network, images, TARGET, steps=TIMED_STEPS), maxlen=1),
        lambda: _plain_pgd(module, network.pixels(images).contiguous() / 255).cpu(),
    ]
    _, *runs = ([_seconds(contender) for contender in contenders] for _ in range(1 + TIMED_RUNS))
    ours, plain = (1000 * statistics.median(seconds) / TIMED_STEPS for seconds in zip(*runs, strict=True))
    return f"a step takes {ours:.1f} ms, and in a plain loop {plain:.1f} ms ({plain / ours:.1f}x)"


def _plain_pgd(module: nn.Module, original: Tensor) -> Tensor:
    """PGD as a textbook writes it, to time against."""
    x, targets = original, torch.full((len(original),), TARGET, device=original.device)
    for _ in range(TIMED_STEPS):
        x = x.detach().requires_grad_()
        (gradient,) = torch.autograd.grad(nn.functional.cross_entropy(module(x), targets), x)
        x = (x.detach() - 2 / 255 * gradient.sign()).clamp(original - 8 / 255, original + 8 / 255).clamp(0, 1)
    return x


def _seconds(function: Callable[[], object]) -> float:
    began = time.perf_counter()
    function()
    return time.perf_counter() - began
