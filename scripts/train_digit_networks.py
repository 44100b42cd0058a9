"""Train the two convolutional digit networks: `python -m scripts.train_digit_networks`."""

import sys
from collections.abc import Callable
from functools import partial

import torch
from safetensors.torch import save_file
from torch import Tensor, nn
from torch.nn.functional import cross_entropy

from advlab import ASSETS, training
from advlab.digits.data import split
from advlab.networks.architectures import digit_cnn

BATCH = 100

# From the network, a batch in grey levels, its labels, and the share of the training that is done.
Loss = Callable[[nn.Module, Tensor, Tensor, float], Tensor]


def fit(
    network: nn.Module,
    loss_of: Loss,
    optimiser: torch.optim.Optimizer,
    *,
    epochs: int,
    peak_rate: float,
    warm_up: float,
    shift: bool = True,
) -> nn.Module:
    """Train a network on the training digits and return it. Every digit network is trained by this loop.

    The learning rate rises to `peak_rate` over the first share `warm_up` of the updates, and then falls. With `shift`,
    each batch is moved by up to a pixel, which makes up for having under half of MNIST to learn from.
    """
    images, labels = split("train")
    pixels, truth = torch.tensor(images).view(-1, 1, 28, 28).float(), torch.tensor(labels, dtype=torch.long)
    updates = epochs * len(pixels) // BATCH
    schedule = torch.optim.lr_scheduler.OneCycleLR(optimiser, peak_rate, total_steps=updates, pct_start=warm_up)
    for epoch in range(epochs):
        for rows in torch.randperm(len(pixels)).split(BATCH):
            batch = pixels[rows].roll(torch.randint(-1, 2, (2,)).tolist(), (2, 3)) if shift else pixels[rows]
            loss = loss_of(network, batch, truth[rows], schedule.last_epoch / updates)
            optimiser.zero_grad()
            loss.backward()
            optimiser.step()
            schedule.step()
        print(f"Epoch {epoch + 1} of {epochs}: loss {loss.item():.3f}", file=sys.stderr)
    return network


def save(network: nn.Module, kind: str) -> None:
    """Write the weights of the network "digits_<kind>" to the assets."""
    weights = {name: value.contiguous() for name, value in network.state_dict().items()}
    save_file(weights, ASSETS / "digits" / f"{kind}_network.safetensors")


def adversarial_loss(epsilon: int, network: nn.Module, pixels: Tensor, labels: Tensor, progress: float) -> Tensor:
    """Return the cross-entropy under PGD. ε grows at first, or the network would learn to give only one answer."""
    inputs = pixels / 255
    if epsilon:
        inputs = training.pgd(network, inputs, labels, max(epsilon * min(1, 6 * progress), 1), steps=10)
    return cross_entropy(network(inputs), labels)


def train(epsilon: int, epochs: int) -> nn.Module:
    """Train a network against PGD within `epsilon` grey levels, or for 0 on the clean digits."""
    torch.manual_seed(0)
    network = digit_cnn().to(memory_format=torch.channels_last)
    optimiser = torch.optim.AdamW(network.parameters(), weight_decay=0.05)
    return fit(network, partial(adversarial_loss, epsilon), optimiser, epochs=epochs, peak_rate=3e-3, warm_up=0.2)


if __name__ == "__main__":
    save(train(epsilon=0, epochs=8), "plain")
    # Training a little beyond the ε = 77 of the test leaves a margin for attacks with more steps.
    save(train(epsilon=82, epochs=24), "adversarial")
