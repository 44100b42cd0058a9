"""Robust accuracy against closed forms, and the warnings that it must give."""

import numpy as np
import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st
from PIL import Image
from scipy.stats import binomtest

from advlab import NoGradientWarning, evaluation, photos
from advlab.attacks.apgd import checkpoints
from advlab.attacks.budgets import L2Ball, ball_around, lengths
from advlab.attacks.square import Square
from advlab.evaluation.report import Share
from advlab.evaluation.results import Settings
from advlab.evaluation.running import Evaluation
from tests.toys import Around


def linear(weights):
    layer = torch.nn.Linear(784, len(weights), bias=False)
    layer.weight.data = torch.tensor(weights * 255)
    return torch.nn.Sequential(torch.nn.Flatten(), layer)


def wrapped(module):
    return photos.wrap(module, size=28, channels=1)


def first(lab, count):
    return lab.images[:count].reshape(-1, 28, 28), lab.labels[:count]


def test_on_the_linear_model_it_finds_the_exact_optimum_and_proves_each_break(lab):
    (images, labels), module = first(lab, 400), linear(lab.weights)
    report = evaluation.evaluate(wrapped(module), (images, labels), epsilons=[16, 4, 8, 0])
    few = lab.with_digits(images, labels)
    assert report.clean == report.robust[0] == few.accuracy
    for epsilon, exact in zip((4, 8, 16), few.accuracy_curve("optimal", [4, 8, 16]), strict=True):
        assert exact <= report.robust[epsilon] <= exact + 0.005
        examples = report.examples[epsilon]
        assert (examples.dtype, examples.shape) == (np.uint8, images.shape)
        assert np.abs(examples.astype(int) - images).max() == epsilon
        right = few.predict(examples) == labels
        assert right.mean() == report.robust[epsilon]
        assert np.array_equal(examples[right], images[right])
        assert sum(report.added[epsilon].values()) == round(400 * (report.clean - report.robust[epsilon]))
        assert sum(shares[epsilon].hits for shares in report.by_class.values()) == right.sum()
    assert report.intervals[8][0] < report.robust[8] < report.intervals[8][1]
    assert report.warnings == []
    assert "upper bound" in str(report)


def test_two_classes_under_l2_match_the_distance_to_the_boundary():
    random = np.random.default_rng(0)
    weights, images = random.normal(size=(2, 784)).astype(np.float32), random.integers(60, 196, (60, 28, 28), np.uint8)
    weights -= weights.mean(1, keepdims=True)
    gap = weights[1] - weights[0]
    distances = np.abs(images.reshape(60, -1) @ gap) / np.linalg.norm(gap) / 255
    report = evaluation.evaluate(wrapped(linear(weights / 255)), images, [0.1, 0.2], norm="l2")
    assert "model-labelled" in str(report)
    for epsilon in (0.1, 0.2):
        # Whole grey levels can't follow the gradient exactly, so a break needs a few per cent more.
        assert np.mean(distances > epsilon) <= report.robust[epsilon] <= np.mean(distances > 0.95 * epsilon)
        assert (
            np.linalg.norm((report.examples[epsilon].astype(int) - images).reshape(60, -1), axis=1).max()
            <= 255 * epsilon + 1e-3
        )


def test_a_image_s_result_does_not_depend_on_its_batch(lab):
    network, (images, labels) = wrapped(linear(lab.weights).double()), first(lab, 30)
    whole, part = (evaluation.evaluate(network, (images[at:], labels[at:]), [6, 12]) for at in (0, 20))
    assert np.array_equal(whole.examples[12][20:], part.examples[12])


def test_the_l2_square_attack_keeps_its_budget_and_lowers_the_margin(lab):
    network = wrapped(linear(lab.weights))
    original, labels = torch.tensor(first(lab, 20)[0])[:, None].float(), torch.tensor(lab.labels[:20]).long()
    ball = L2Ball(original, 2 * 255)
    search = Square(network.log_probabilities, labels, labels < 0, ball, np.random.default_rng(0), first_area=0.3)
    for _ in range(600):
        search.step()
        assert lengths(search.pixels - original, 2).max() <= 2 * 255
        assert torch.equal(search.pixels, search.pixels.round().clamp(0, 255))
    assert (search.lowest < 0).float().mean() > 0.9


@pytest.mark.parametrize(("norm", "epsilon"), [("linf", 4), ("l2", 0.3)])
def test_squares_tried_several_at_once_keep_to_the_queries_and_the_budget(lab, norm, epsilon):
    network, asked = wrapped(linear(lab.weights)), []
    original, labels = torch.tensor(first(lab, 5)[0])[:, None].float(), torch.tensor(lab.labels[:5]).long()
    ball = ball_around(original, norm, [epsilon] * 5)

    def oracle(pixels):
        asked.append(len(pixels) // 5)
        assert (
            lengths(pixels.view(-1, *original.shape) - original, 2 if norm == "l2" else np.inf) <= ball.radius
        ).all()
        return network.log_probabilities(pixels)

    search, margins = Square(oracle, labels, labels < 0, ball, np.random.default_rng(0), grouped_until=1021), []
    while sum(asked) <= 1021:
        search.step()
        assert torch.allclose(search.logits, network.log_probabilities(search.pixels), atol=1e-4)
        margins.append(search.lowest)
    assert asked == [1] * 201 + [4] * 200 + [8, 8, 5]
    assert (margins[-1] < margins[199]).all()


def test_the_checkpoints_are_the_paper_s():
    assert checkpoints(100) == [0, 22, 41, 57, 70, 80, 87, 93, 99]


@given(st.integers(1, 500), st.floats(0, 1))
def test_the_intervals_are_wilson_s(total, share):
    truth = binomtest(round(share * total), total).proportion_ci(method="wilson")
    assert Share(round(share * total), total).interval == pytest.approx(tuple(truth), abs=1e-6)


def wrong_way(x):
    return 2 * x.detach() - x


@pytest.mark.parametrize(
    ("forward", "expected"),
    [
        (lambda inner, x: inner((255 * x).round() / 255), ["gradient is zero", "Queries beat", "unbounded"]),
        (lambda inner, x: inner(wrong_way(x)), ["Queries beat"]),
        (lambda inner, x: inner(x) + 0.01 * (1e5 * inner(x.flip(2, 3))).sin(), ["Queries beat"]),
        (lambda inner, x: inner(x).roll(1, 1), ["near chance", "shifted up by one"]),
        (lambda inner, x: 1000 * inner(x), []),
        (lambda inner, x: (1000 * inner(x)).softmax(1), []),
    ],
    ids=["zero", "misleading", "shattered", "reordered", "saturated", "softmax"],
)
def test_each_masked_gradient_is_warned_of_and_broken_all_the_same(lab, forward, expected):
    report = evaluation.evaluate(wrapped(Around(forward, linear(lab.weights))), first(lab, 40), [32])
    assert [phrase for phrase in expected if not any(phrase in warning for warning in report.warnings)] == []
    assert bool(report.warnings) == bool(expected)
    assert report.robust[32] <= 0.1


@pytest.mark.parametrize("scale", [1e-3, 1e-6])
def test_tiny_logits_are_no_defence(lab, scale):
    data = first(lab, 60)
    report = evaluation.evaluate(wrapped(linear(scale * lab.weights)), data, [8])
    (exact,) = lab.with_digits(*data).accuracy_curve("optimal", [8])
    assert report.robust[8] == pytest.approx(exact, abs=0.02)


def test_a_tie_that_goes_to_another_class_is_a_break():
    module = Around(lambda _, x: torch.stack([0 * x[:, 0, 0, 0], (x[:, 0, 0, 0] - 0.4).relu()], 1))
    report = evaluation.evaluate(photos.wrap(module, 1, 1), (np.full((1, 1, 1), 110, np.uint8), [1]), [4, 16])
    assert report.robust == {4: 1, 16: 0}


def test_a_gradient_that_is_truly_zero_is_not_blamed_on_rounding(lab):
    def dimmed(inner, x):
        return inner((x - 0.6).relu()) + torch.arange(10.0)

    network, images = wrapped(Around(dimmed, linear(lab.weights))), first(lab, 20)[0].copy()
    images[:6] //= 3  # Every ReLU is off for these.
    report = evaluation.evaluate(network, images, [2], effort="quick")
    assert sum(result.no_gradient for result in report.results) == 6
    assert report.warnings == []  # Bounds prove them, so that nothing hangs on their gradient.
    unprovable = wrapped(Around(lambda inner, x: dimmed(inner, x.clamp(max=1)), linear(lab.weights)))  # No rule for L2.
    (warning,) = evaluation.evaluate(unprovable, images, [0.01], norm="l2", effort="quick").warnings
    assert "zero for 6 of the 20" in warning
    assert "flat" in warning
    assert "argmax" not in warning
    with pytest.warns(NoGradientWarning, match="flat around that image") as caught:
        list(photos.pgd(network, Image.fromarray(images[0]), steps=1))
    assert "argmax" not in str(caught[0].message)


def test_transfer_from_a_surrogate_finds_what_a_flat_model_hides(lab):
    plain, data = linear(lab.weights), first(lab, 40)
    flat = Around(lambda inner, x: torch.nn.functional.one_hot(inner(x).argmax(1), 10) * 5.0, plain)
    report = evaluation.evaluate(wrapped(flat), data, [8], surrogates=[wrapped(plain)], effort="quick")
    (exact,) = lab.with_digits(*data).accuracy_curve("optimal", [8])
    assert exact <= report.robust[8] <= exact + 0.05
    assert evaluation.evaluate(wrapped(flat), data, [8], effort="quick").robust[8] > exact + 0.2
    assert "Transfer beats gradients" in str(report)
    assert "round or argmax" in str(report)


def test_the_most_fragile_images_are_those_nearest_to_the_boundary():
    random = np.random.default_rng(0)
    weights, images = random.normal(size=(2, 784)).astype(np.float32), random.integers(60, 196, (30, 28, 28), np.uint8)
    weights -= weights.mean(1, keepdims=True)
    distances = np.abs(images.reshape(30, -1) @ (weights[1] - weights[0]))
    report = evaluation.evaluate(wrapped(linear(weights / 255)), images, [32], effort="quick")
    assert [result.index for result in report.most_fragile(12)] == distances.argsort()[:12].tolist()


@pytest.mark.long
def test_honest_networks_get_no_warning_and_a_curve_that_never_rises(lab):
    plain, hardened = (
        evaluation.evaluate(photos.load_network(name), first(lab, 40), [26, 76, 128])
        for name in ("digits_plain", "digits_adversarial")
    )
    assert plain.warnings == hardened.warnings == []
    assert (plain.robust[76], hardened.robust[128]) == (0, 0)
    assert hardened.clean >= hardened.robust[26] >= hardened.robust[76] >= 0.8


def test_photos_flat_digits_and_pil_images(network, lab):
    images = np.stack([photos.sample(name) for name in ("cat", "stop_sign")])
    report = evaluation.evaluate(network, (images, ["Egyptian cat", 919]), [4], effort="quick")
    assert (report.clean, report.robust[4], report.examples[4].shape) == (1, 0, images.shape)
    assert network.probabilities(Image.fromarray(report.examples[4][1])).argmax() != 919

    digit_network = wrapped(linear(lab.weights))
    flat = evaluation.evaluate(digit_network, [lab.images[:5], torch.tensor(lab.labels[:5])], 8, effort="quick")
    listed = evaluation.evaluate(digit_network, [Image.fromarray(one) for one in first(lab, 5)[0]], 8, effort="quick")
    assert np.array_equal(flat.examples[8], listed.examples[8].reshape(5, 784))


@pytest.mark.parametrize(
    ("options", "cause"),
    [
        ({"epsilons": [8 / 255]}, "grey levels"),
        ({"epsilons": []}, "at least one"),
        ({"norm": "l1"}, "norm"),
        ({"effort": "huge"}, "effort"),
        ({"batch_size": 0}, "batch_size"),
        ({"data": (np.zeros((2, 28, 28), np.uint8), [1])}, "one for each image"),
        ({"data": (np.zeros((2, 28, 28), np.uint8), [1, 10])}, "0 to 9"),
        ({"data": (np.full((2, 28, 28), -0.4), [1, 2])}, "normalisation"),
        ({"data": np.zeros((28, 28), np.uint8)}, "must be shaped"),
        ({"data": "no such folder"}, "no folder"),
        ({"network": torch.nn.Flatten()}, "wrap"),
    ],
)
def test_bad_arguments_name_their_cause(lab, options, cause):
    with pytest.raises(ValueError, match=cause):
        evaluation.evaluate(**{"network": wrapped(linear(lab.weights)), "data": first(lab, 2)} | options)


def test_a_report_of_part_of_the_images_says_so_and_no_budget_is_too_large_to_use(lab):
    network = wrapped(linear(lab.weights))
    run = Evaluation(network, evaluation.load(first(lab, 10), network.description), Settings.of(1e20, "l2", "quick"))
    next(results for _, results in run.run(4) if results)
    assert run.report().warnings == ["It was stopped after the first 4 of 10 images."]
    assert run.report().robust == {1e20: 0}


def test_a_batch_that_runs_out_of_memory_is_halved_and_the_results_are_the_same(lab):
    def with_room_for(most):
        def forward(inner, batch):
            if len(batch) > most and torch.is_grad_enabled():
                raise torch.OutOfMemoryError
            return inner(batch)

        return wrapped(Around(forward, linear(lab.weights)))

    def breaks(network, **options):
        report = evaluation.evaluate(network, first(lab, 23), [4, 12], effort="quick", **options)
        return [(result.index, result.breaks) for result in report.results]

    assert breaks(with_room_for(5)) == breaks(with_room_for(23), batch_size=7) == breaks(with_room_for(23))
