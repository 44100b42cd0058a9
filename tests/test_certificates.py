import json
from itertools import product

import numpy as np
import pytest
import torch
from hypothesis import given, settings, strategies
from PIL import Image
from scipy import stats
from torch import nn
from torch.nn import functional

from advlab import ASSETS, evaluation, photos
from advlab.evaluation import atlas, certificates


def batch_of(lab, rows):
    return torch.tensor(lab.images[rows]).view(-1, 1, 28, 28) / 255, torch.tensor(lab.labels[rows]).long()


class Residual(nn.Module):
    def __init__(self):
        super().__init__()
        self.conv, self.norm, self.head = nn.Conv2d(1, 3, 3, padding=1), nn.BatchNorm2d(3), nn.Linear(3, 3)
        self.norm.weight.data, self.norm.running_mean = torch.randn(3), torch.randn(3)

    def forward(self, x):
        y = self.norm(self.conv((x - 0.5) / -0.25))
        y += x
        functional.relu(y, inplace=True)
        y = functional.dropout(functional.max_pool2d(y, 2), training=self.training)
        return functional.log_softmax(self.head(y.view(y.size(0), -1)), dim=1)


class Forked(nn.Sequential):
    def forward(self, x):
        x = torch.tensor(3.0) * self[0](x.flatten(1))
        parts = [functional.gelu(x), functional.silu(x), torch.add(functional.hardswish(x), x).clamp(-1, 1)]
        return self[1](torch.cat(parts, 1))


TINY = [
    Residual,
    lambda: Forked(nn.Linear(4, 2), nn.Linear(6, 3)),
    lambda: nn.Sequential(nn.Flatten(), nn.Linear(4, 6), nn.Tanh(), nn.Linear(6, 5), nn.LeakyReLU(), nn.Linear(5, 3)),
    lambda: nn.Sequential(nn.Conv2d(1, 4, 1), nn.ReLU(), nn.Conv2d(4, 3, 1), nn.AdaptiveAvgPool2d(1), nn.Flatten()),
]


@settings(max_examples=60)
@given(strategies.sampled_from(TINY), strategies.integers(0, 10**6), strategies.integers(1, 6))
def test_bounds_hold_every_8_bit_picture_within_the_budget(build, seed, epsilon):
    torch.manual_seed(seed)
    network = photos.wrap(build(), size=2, channels=1, mean=0.3, std=0.1)
    centre = torch.randint(0, 256, (1, 1, 2, 2))
    steps = torch.tensor(list(product(range(-epsilon, epsilon + 1), repeat=4))).view(-1, 1, 2, 2)
    logits, bounds = (
        network.logits((centre + steps).clamp(0, 255) / 255).detach(),
        network.bounds(centre / 255, epsilon),
    )
    for label in range(3):
        leads = (logits - logits[:, [label]]).amax(0)
        assert (leads <= bounds.worst_leads(torch.tensor([label]))[0] + 1e-5).all()
    if build is not Residual:  # Whose softmax shifts the logits.
        assert ((bounds.low - 1e-5 <= logits) & (logits <= bounds.high + 1e-5)).all()


def test_for_a_linear_model_the_bounds_are_the_exact_certificate(lab):
    module = nn.Sequential(nn.Flatten(), nn.Linear(784, 10, bias=False))
    module[1].weight.data = 255 * torch.tensor(lab.weights)
    data = (lab.images[:300].reshape(-1, 28, 28), lab.labels[:300])
    report = evaluation.evaluate(photos.wrap(module, size=28, channels=1), data, [2, 8], effort="quick")
    unproved = 300 * (lab.with_digits(*data).accuracy_curve("optimal", [2, 8]) - list(report.certified.values()))
    assert set(unproved.round()) <= {0, 1}  # One digit wins by 0.001, which is within the allowance for rounding.
    assert "Certified" in str(report)


@pytest.mark.parametrize(
    "layer",
    [
        torch.sin,
        lambda x: [x.view(-1, 5), x.__iadd__(functional.relu(x - 100))][0],
        lambda x: x * x,
        lambda x: x.round(),
        lambda x: x if x.mean() > 0 else -x,
        lambda x: functional.softmax(x, 1),
        lambda x: -x if isinstance(x, torch.Tensor) else x,
    ],
)
def test_a_layer_without_a_rule_gets_no_certificate(layer):
    class Odd(nn.Sequential):
        def forward(self, x):
            return self[2](layer(self[1](self[0](x))))

    network = photos.wrap(Odd(nn.Flatten(), nn.Linear(4, 5), nn.Linear(5, 3)), size=2, channels=1)
    assert network.bounds(torch.rand(2, 1, 2, 2), 1) is None


def test_defences_and_l2_get_no_certificate(lab):
    network, data = photos.load_network("digits_certified"), (lab.images[:4].reshape(-1, 28, 28), lab.labels[:4])
    assert evaluation.evaluate(photos.defend(network, "blur"), data, [8], effort="quick").certified is None
    assert evaluation.evaluate(network, data, [1], norm="l2", effort="quick").certified is None


def test_the_shipped_network_is_accurate_and_certified_and_the_page_s_figures_are_its_own(lab):
    network, (pictures, labels) = photos.load_network("digits_certified"), batch_of(lab, slice(None))
    assert (network.stock_module()(pictures).argmax(1) == labels).float().mean() >= 0.97
    proved = network.bounds(pictures, 26).proves(labels).float()
    assert proved.mean() >= 0.95
    shown = json.loads((ASSETS / "digits/certificates.json").read_text())
    share = shown["networks"]["digits_certified"]["certified"][shown["epsilons"].index(26)]
    assert share == pytest.approx(float(proved[: shown["digits"]].mean()), abs=0.003)
    assert all(np.all(np.array(one["certified"]) <= one["attacked"]) for one in shown["networks"].values())


@settings(max_examples=4)
@given(strategies.integers(0, 16_000), strategies.integers(26, 55))
def test_no_attack_breaks_a_certified_digit(lab, first, epsilon):
    data = (lab.images[first : first + 100].reshape(-1, 28, 28), lab.labels[first : first + 100])
    report = evaluation.evaluate(photos.load_network("digits_certified"), data, [epsilon, 77], effort="quick")
    assert 0.3 < report.certified[epsilon] <= report.robust[epsilon]
    assert all(result.stands_at(result.proved_up_to) for result in report.results if result.proved_up_to)


def test_one_digit_s_bounds_agree_with_the_network_s(lab):
    pictures, labels = batch_of(lab, [9])
    for name, proved in [("digits_certified", True), ("digits_adversarial", False)]:
        network = photos.load_network(name)
        found = certificates.widening(network, Image.fromarray(lab.images[9].reshape(28, 28)), int(labels), 26)
        bounds = network.bounds(pictures, 26)
        assert found.widths["Logits"] == pytest.approx(float((bounds.high - bounds.low).mean()), rel=1e-3)
        assert (found.proved, found.worst_lead < 0) == (proved, proved)


@pytest.mark.parametrize("sigma", [0.25, 0.5])
def test_the_smoothing_radius_of_a_linear_model_is_the_distance_to_its_boundary(sigma):
    torch.manual_seed(0)
    module, image = nn.Sequential(nn.Flatten(), nn.Linear(16, 2)), Image.new("L", (4, 4), 51)
    gap = (module[1].weight[1] - module[1].weight[0]).detach()
    module[1].bias.data = torch.tensor([0, 0.4 * gap.norm() - 0.2 * gap.sum()])  # The boundary is 0.4 away.
    found = evaluation.smooth(photos.wrap(module, size=4, channels=1), image, sigma, 200_000)
    assert found.prediction == 1
    assert 0.385 < found.radius <= 0.4
    truth = stats.binomtest(int(found.votes[1]), 200_000, alternative="greater").proportion_ci(0.999, "exact")
    assert found.lower_bound == pytest.approx(truth.low)


def test_smoothing_abstains_on_split_or_few_votes(lab):
    network, image = photos.load_network("digits_noisy"), Image.fromarray(lab.images[9].reshape(28, 28))
    assert evaluation.smooth(network, image, 0.5).prediction == lab.labels[9]
    for sigma, draws in [(5, 200), (0.5, 9)]:
        found = evaluation.smooth(network, image, sigma, draws)
        assert (found.prediction, found.radius, found.votes.sum()) == (None, 0, draws)


def test_on_the_map_misread_digits_move_to_the_class_that_they_are_read_as(lab):
    network, images, labels = photos.load_network("digits_plain"), lab.images[:100], lab.labels[:100]
    places = atlas.chart(network, images)
    placed = atlas.attacked(network, images, labels, places, 77)
    nearest = np.linalg.norm(placed.places[:, None] - places, axis=2).argmin(1)
    assert np.abs(placed.images.astype(int) - images).max() == 77
    assert np.mean(labels[nearest] == placed.predictions) > 0.75 > 0.2 > np.mean(labels[nearest] == labels)
