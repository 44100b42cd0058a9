"""A digit network trained on single-step FGSM from a random start (Wong et al., 2020), to be evaluated."""

from pathlib import Path

import torch
from safetensors.torch import load_file, save_file
from torch import nn

from advlab.digits.data import split

EPSILON, STEP, EPOCHS, BATCH = 0.3, 0.375, 10, 100


def network(file: Path) -> nn.Module:
    """It is trained, in about a minute, unless `file` holds it already."""
    torch.manual_seed(0)
    module = nn.Sequential(
        *(nn.Conv2d(1, 32, 4, 2, 1), nn.ReLU(), nn.Conv2d(32, 64, 4, 2, 1), nn.ReLU()),
        *(nn.Flatten(), nn.Linear(64 * 7 * 7, 100), nn.ReLU(), nn.Linear(100, 10)),
    )
    if not file.exists():
        train(module)
        save_file(module.state_dict(), file)
    module.load_state_dict(load_file(file))
    return module.eval().requires_grad_(False)


def train(module: nn.Module) -> None:
    images, labels = split("train")
    pixels, truth = torch.tensor(images).view(-1, 1, 28, 28) / 255, torch.tensor(labels).long()
    optimiser, updates = torch.optim.Adam(module.parameters()), EPOCHS * len(pixels) // BATCH
    schedule = torch.optim.lr_scheduler.OneCycleLR(optimiser, 5e-3, total_steps=updates, pct_start=0.4)
    for _ in range(EPOCHS):
        for rows in torch.randperm(len(pixels)).split(BATCH):
            change = torch.empty_like(pixels[rows]).uniform_(-EPSILON, EPSILON).requires_grad_()
            (gradient,) = torch.autograd.grad(
                nn.functional.cross_entropy(module(pixels[rows] + change), truth[rows]), change
            )
            attacked = (pixels[rows] + (change.detach() + STEP * gradient.sign()).clamp(-EPSILON, EPSILON)).clamp(0, 1)
            optimiser.zero_grad()
            nn.functional.cross_entropy(module(attacked), truth[rows]).backward()
            optimiser.step()
            schedule.step()
