"""The int8 layers against autograd, and what happens where they can't be trusted."""

import pickle
from concurrent.futures import ThreadPoolExecutor
from functools import partial

import numpy as np
import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st
from torch.nn import functional

from advlab import accelerate, photos
from advlab.accelerate import int8, packed
from advlab.attacks import losses
from advlab.attacks.budgets import LinfBall
from advlab.attacks.goals import Goal
from advlab.attacks.pgd import pgd
from advlab.networks import weights
from advlab.networks.pretrained import Pretrained
from advlab.photos import samples
from benchmarks import stock
from benchmarks.common import last
from tests.networks.test_networks import gradient

on_x86 = pytest.mark.only_if(packed.is_supported())


def relative_error(found, truth):
    assert found.shape == truth.shape
    return float((found - truth).norm() / truth.norm())


def fresh(name="resnet34"):
    return Pretrained(name, weights.fetch(name), cpu := torch.device("cpu"), accelerate.accelerator(cpu))


@on_x86
@given(st.sampled_from([1, 2, 3, 7]), st.sampled_from([1, 2, 4]), st.integers(7, 40), st.integers(7, 40), st.data())
def test_a_convolution_of_any_geometry_agrees_with_autograd_both_ways(kernel, stride, height, width, data):
    padding, random = (data.draw(st.integers(0, kernel - 1)),) * 2, torch.Generator().manual_seed(height)
    weight, bias = torch.randn(24, 16, kernel, kernel, generator=random), torch.randn(24, generator=random)
    x = torch.randn(1, 16, height, width, generator=random).relu().contiguous(memory_format=torch.channels_last)
    truth = functional.conv2d(x.requires_grad_(), weight, bias, stride, padding)
    slope = torch.randn(truth.shape, generator=random).contiguous(memory_format=torch.channels_last)
    (back,) = torch.autograd.grad(truth, x, slope)
    with torch.no_grad():
        ahead = int8.Convolution(weight, bias, stride, padding, x.shape, x.mean((0, 2, 3)))
        assert relative_error(ahead(x), truth) < 0.03
        transposed = int8.Transposed(weight, stride, padding, x.shape, truth.shape)
        for size in (1, 1e-20):
            assert relative_error(transposed(slope * size) / size, back) < 0.03
        assert transposed(slope * 0).abs().max() < 1e-20


@on_x86
def test_a_dense_layer_keeps_the_gradient_of_a_faint_token():
    random = torch.Generator().manual_seed(0)
    weight, slope = torch.randn(96, 64, generator=random), torch.randn(1, 20, 96, generator=random)
    slope[0, 3] *= 1e-6
    assert relative_error(int8.TransposedDense(weight, 20)(slope)[0, 3], slope[0, 3] @ weight) < 0.03


@on_x86
@pytest.mark.parametrize(
    "name",
    ["resnet34", "resnet50", "timm/resnet18.a1_in1k", pytest.param("microsoft/resnet-50", marks=pytest.mark.long)],
)
def test_an_attack_in_int8_is_as_strong_as_one_in_float32(name):
    network = photos.load_network(name, device="cpu")
    images = [network.read(samples.path(sample)) for sample in ("coffee", "cat", "stop_sign", "temple")]
    ball, loss = LinfBall(network.pixels(images), 2), losses.for_goals([Goal(808, targeted=True)] * len(images))

    def gain(classifier):
        """In the target's log odds, judged in float32."""
        pixels, _ = last(pgd(classifier, loss, ball, step_size=1, steps=5))
        return (loss(network.log_probabilities(ball.original)) - loss(network.log_probabilities(pixels))).sum()

    assert gain(network.fast_logits) > 0.9 * gain(network.logits) > 0
    found, truth = gradient(network.fast_logits, images[0]), gradient(network.logits, images[0])
    assert network.accelerator.nbytes > 0
    assert 0.75 < torch.cosine_similarity(found, truth, 0) < 0.9999
    assert float(found.norm() / truth.norm()) == pytest.approx(1, abs=0.1)


@on_x86
def test_no_weights_are_laid_out_again_when_the_cores_are_shared(sign, capfd):
    network, threads = photos.load_network(device="cpu"), torch.get_num_threads()
    try:
        for share in (1, 2):
            torch.set_num_threads(share)
            network.probabilities(sign)
            with torch.backends.mkldnn.verbose(torch.backends.mkldnn.VERBOSE_ON):
                network.probabilities(sign)
    finally:
        torch.set_num_threads(threads)
    log = capfd.readouterr().out
    assert ",convolution," in log
    assert ",reorder," not in log


def _gone(*_):
    raise AttributeError("This torch has no such operator.")


@pytest.mark.parametrize(
    ("owner", "name", "fault"),
    [
        (int8._Kernel, "__init__", _gone),
        (packed.Convolution, "__init__", _gone),
        (int8._Kernel, "__call__", lambda *given, real=int8._Kernel.__call__: real(*given).flip(1)),
    ],
    ids=["no int8 operator", "no packing operator", "wrong answers"],
)
def test_a_torch_whose_private_operators_differ_gives_the_plain_network(monkeypatch, sign, owner, name, fault):
    monkeypatch.setattr(owner, name, fault)
    network = fresh()
    step = last(photos.pgd(network, sign, 808, steps=8))
    assert step.success
    assert np.allclose(step.probabilities, stock.probabilities("resnet34", step.image), atol=1e-3)
    if owner is int8._Kernel:
        assert (network.accelerator.nbytes, network.fast_error) == (0, 0)


def test_an_image_s_run_does_not_depend_on_its_batch(network, sign, request):
    request.addfinalizer(partial(torch.set_num_threads, torch.get_num_threads()))
    torch.set_num_threads(2)
    images = [sign, photos.sample("cat"), photos.sample("rocket")]
    together = last(photos.pgd(network, images, 808, steps=1))
    alone = last(photos.pgd(network, images[1], 808, steps=1))
    assert np.mean(np.asarray(together[1].image) == np.asarray(alone.image)) > 0.97
    with ThreadPoolExecutor(1) as later:
        assert torch.get_num_threads() == later.submit(torch.get_num_threads).result() == 2


def test_steps_near_the_tipping_point_are_within_the_tolerance_and_can_be_pickled(network):
    # On some processors one run jumps over the tipping point in a single step.
    steps = [step for size in (0.25, 0.125) for step in photos.pgd(network, photos.sample("cat"), 808, 2, size, 16)]
    truths = [stock.probabilities("resnet34", step.image) for step in steps]
    for step in steps:
        step.image.thumbnail((8, 8))
    found = [step.probabilities for step in pickle.loads(pickle.dumps(steps))]
    assert np.abs(np.subtract(found, truths)).max() < 0.05
    assert any(0.2 < one[808] < 0.8 for one in found)


def test_threads_that_begin_together_get_the_same_result(sign):
    network = fresh()
    with ThreadPoolExecutor(2) as threads:
        first, second = threads.map(lambda _: last(photos.pgd(network, sign, 808, steps=2)).image, range(2))
    assert first == second
