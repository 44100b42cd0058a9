"""Train the two convolutional digit networks: `python -m scripts.train_digit_networks`."""

import torch
from safetensors.torch import save_file
from torch import Tensor, nn

from advlab import ASSETS
from advlab.attacks import losses
from advlab.attacks.budgets import LinfBall
from advlab.attacks.goals import Goal
from advlab.attacks.pgd import pgd
from advlab.digits.data import split
from advlab.networks.architectures import digit_cnn

BATCH = 100


def perturb(network: nn.Module, pixels: Tensor, labels: Tensor, epsilon: float, steps: int) -> Tensor:
    """Where untargeted PGD ends, from a random start of each digit's own."""
    ball, loss = LinfBall(pixels, epsilon), losses.for_goals([Goal(label, targeted=False) for label in labels.tolist()])
    start = ball.project(pixels + epsilon * (torch.rand(pixels.shape) * 2 - 1))
    *_, (end, _) = pgd(network, loss, ball, step_size=2.5 * epsilon / steps, steps=steps, start=start)
    return end


def train(epsilon: int, epochs: int) -> nn.Module:
    torch.manual_seed(0)
    images, labels = split("train")
    pixels, truth = torch.tensor(images).view(-1, 1, 28, 28).float(), torch.tensor(labels, dtype=torch.long)
    network = digit_cnn().to(memory_format=torch.channels_last)
    optimiser = torch.optim.AdamW(network.parameters(), weight_decay=0.05)
    updates = epochs * len(pixels) // BATCH
    schedule = torch.optim.lr_scheduler.OneCycleLR(optimiser, 3e-3, total_steps=updates, pct_start=0.2)
    for epoch in range(epochs):
        for rows in torch.randperm(len(pixels)).split(BATCH):
            # Small shifts make up for having under half of MNIST to learn from.
            batch = pixels[rows].roll(torch.randint(-1, 2, (2,)).tolist(), (2, 3))
            if epsilon:
                # At the full budget from the first update, the network learns to give one answer always.
                budget = epsilon * min(1, 6 * schedule.last_epoch / updates)
                batch = perturb(network, batch, truth[rows], budget, 10)
            loss = nn.functional.cross_entropy(network(batch / 255), truth[rows])
            optimiser.zero_grad()
            loss.backward()
            optimiser.step()
            schedule.step()
        print(f"ε = {epsilon}, epoch {epoch + 1} of {epochs}: loss {loss.item():.3f}", flush=True)
    return network


if __name__ == "__main__":
    # Training a little beyond the ε = 77 of the test leaves a margin for attacks with more steps.
    for kind, epsilon, epochs in [("plain", 0, 8), ("adversarial", 82, 24)]:
        weights = {name: value.contiguous() for name, value in train(epsilon, epochs).state_dict().items()}
        save_file(weights, ASSETS / "digits" / f"{kind}_network.safetensors")
