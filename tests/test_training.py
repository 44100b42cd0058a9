"""`training.pgd` against closed forms and a textbook loop, and what it must leave as it was."""

from copy import deepcopy

import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st
from torch import nn
from torch.nn.functional import cross_entropy
from torch.utils.checkpoint import checkpoint

from advlab import NoGradientWarning, training
from advlab.accelerate import first_layer
from advlab.networks.copies import frozen_copy
from tests import toys


def batch(count=6, channels=3, seed=0):
    random = torch.Generator().manual_seed(seed)
    return torch.rand(count, channels, 12, 12, generator=random), torch.randint(4, (count,), generator=random)


def textbook(module, inputs, labels, epsilon, step_size, steps):
    x = inputs
    for _ in range(steps):
        x = x.detach().requires_grad_()
        (gradient,) = torch.autograd.grad(cross_entropy(module(x), labels), x)
        x = (x.detach() + step_size * gradient.sign()).clamp(inputs - epsilon, inputs + epsilon).clamp(0, 1)
    return x


def reshaping():
    layers = toys.small_cnn()
    return toys.Around(lambda inner, x: inner[4:](inner[:4](x).view(len(x), -1)), layers)


KINDS = {
    "plain": toys.small_cnn,
    "one that calls view": reshaping,
    "scripted": lambda: torch.jit.script(toys.small_cnn()),
    "compiled": lambda: torch.compile(toys.small_cnn(), backend="eager"),
    "checkpointed": lambda: toys.Around(lambda inner, x: checkpoint(inner, x, use_reentrant=False)),
    "parametrised": lambda: nn.Sequential(
        nn.utils.parametrizations.spectral_norm(nn.Conv2d(3, 3, 1)), toys.small_cnn()
    ),
}


@pytest.mark.filterwarnings("ignore:.*torch.jit")
@pytest.mark.parametrize("kind", KINDS)
def test_it_takes_the_textbook_steps_in_eval_mode_and_leaves_the_module_as_it_was(kind):
    module, (inputs, labels) = KINDS[kind]().train(), batch(40)
    list(module.modules())[-2].eval()
    cross_entropy(module(inputs), labels).backward()

    def state():
        weights = [
            (part.tolist(), part.grad.tolist(), part.stride(), part.requires_grad) for part in module.parameters()
        ]
        return weights, [part.tolist() for part in module.buffers()], [part.training for part in module.modules()]

    before = state()
    found = training.pgd(module, inputs, labels, 8, 5, step_size=1.7, random_start=False)
    assert state() == before
    assert not found.requires_grad
    assert found.is_contiguous()
    truth = textbook(module.eval(), inputs, labels, 8 / 255, 1.7 / 255, 5)
    assert ((found - truth).abs() < 1e-6).float().mean() > 0.995  # A gradient near zero may take either sign.


@pytest.mark.parametrize("scale", [1, 1000])
@pytest.mark.parametrize(("norm", "epsilon"), [("linf", 8), ("l2", 0.2)])
def test_on_two_linear_classes_it_finds_the_worst_case_even_if_the_softmax_saturates(norm, epsilon, scale):
    torch.manual_seed(0)
    module, inputs = nn.Sequential(nn.Flatten(), nn.Linear(432, 2)), batch()[0] / 2 + 0.25
    module[1].weight.data *= scale
    labels = module(inputs).argmax(1)
    slope = (module[1].weight[1 - labels] - module[1].weight[labels]).detach()
    step = slope.sign() * epsilon / 255 if norm == "linf" else slope / slope.norm(dim=1, keepdim=True) * epsilon
    found = training.pgd(module, inputs, labels, epsilon, norm=norm, random_start=norm == "linf")
    torch.testing.assert_close(found, inputs + step.view_as(inputs))


@given(st.sampled_from(["linf", "l2"]), st.floats(1, 300) | st.just(0), st.integers(1, 3), st.sampled_from([1, 3]))
def test_it_keeps_to_the_budget_and_to_the_range(norm, epsilon, steps, channels):
    inputs, labels = batch(channels=channels, seed=steps)
    size = epsilon if norm == "linf" else epsilon / 50
    found = training.pgd(toys.small_cnn(channels), inputs, labels, size, steps, norm=norm)
    change = (found - inputs).flatten(1)
    assert (255 * change.abs().max() if norm == "linf" else change.norm(dim=1).max()) <= size * (1 + 1e-4)
    assert 0 <= found.min() <= found.max() <= 1


@pytest.mark.parametrize("norm", ["linf", "l2"])
def test_each_call_and_each_image_has_a_fresh_start_which_torchs_seed_repeats(norm):
    module, (inputs, labels) = toys.small_cnn(), (part[[0, 0]] for part in batch())
    torch.manual_seed(1)
    first, second = (training.pgd(module, inputs, labels, 4, 1, step_size=1, norm=norm) for _ in range(2))
    torch.manual_seed(1)
    assert training.pgd(module, inputs, labels, 4, 1, step_size=1, norm=norm).equal(first)
    assert not first.equal(second)
    assert not first[0].equal(first[1])


@pytest.mark.parametrize("mode", [torch.enable_grad, torch.no_grad, torch.inference_mode])
def test_under_autocast_it_raises_the_loss_and_the_update_after_it_gets_every_gradient(mode):
    module, inputs = toys.small_cnn(), batch(32)[0]
    labels, types = module(inputs).argmax(1), set()
    module[0].register_forward_hook(lambda *given: types.add(given[2].dtype))
    with torch.autocast("cpu", torch.bfloat16):
        with mode():
            found = training.pgd(module, inputs.clone(), labels.clone())
        loss = cross_entropy(module(found), labels)
    loss.backward()
    assert (types, found.dtype) == ({torch.bfloat16}, torch.float32)
    assert all(part.grad is not None and part.grad.any() for part in module.parameters())
    assert loss > 1.5 * cross_entropy(module(inputs), labels)


def test_a_distributed_module_trains_as_a_plain_one_does(tmp_path, request):
    torch.distributed.init_process_group("gloo", (tmp_path / "store").as_uri(), rank=0, world_size=1)
    request.addfinalizer(torch.distributed.destroy_process_group)
    plain, (inputs, labels) = toys.small_cnn().train(), batch()
    shared = nn.parallel.DistributedDataParallel(deepcopy(plain))
    for module in (plain, shared):
        torch.manual_seed(0)
        for _ in range(2):
            cross_entropy(module(training.pgd(module, inputs, labels)), labels).backward()
    torch.testing.assert_close(*([part.grad for part in module.parameters()] for module in (plain, shared)))


@pytest.mark.parametrize(
    ("changed", "said"),
    [
        ({"epsilon": 8 / 255}, "give 8"),
        ({"step_size": 2 / 255}, "give 2"),
        ({"inputs": batch()[0] * 4 - 2}, "normalised"),
        ({"inputs": batch()[0] * torch.nan}, "from 0 to 1"),
        ({"inputs": batch()[0][0]}, "shaped"),
        ({"labels": torch.rand(6, 4)}, "whole numbers"),
        ({"labels": torch.full((6,), 4)}, "classes are 0 to 3"),
        ({"labels": torch.full((6,), -1)}, "A label"),
        ({"inputs": batch()[0] * 255}, "divide them by 255"),
        ({"norm": "l2", "epsilon": 128}, "give 0.5"),
        ({"norm": "l1"}, "Unknown norm"),
    ],
)
def test_a_mistake_is_named(changed, said):
    module, (inputs, labels) = toys.small_cnn().train(), batch()
    with pytest.raises(ValueError, match=said):
        training.pgd(module, **{"inputs": inputs, "labels": labels} | changed)
    assert all(part.training for part in module.modules())


@given(st.sampled_from([1, 3]), st.integers(1, 7), st.integers(1, 2), st.integers(7, 14), st.integers(7, 14), st.data())
def test_the_first_layers_own_backward_pass_agrees_with_autograd(channels, side, stride, height, width, data):
    stock = nn.Conv2d(channels, 5, side, stride, data.draw(st.integers(0, side - 1))).double()
    first_layer.use_in(quick := frozen_copy(stock, torch.channels_last))
    x = torch.rand(2, channels, height, width, dtype=torch.float64, requires_grad=True)
    assert "Custom" in quick(x).grad_fn.name()
    torch.testing.assert_close(*(torch.autograd.grad(layer(x).sin().sum(), x) for layer in (quick, stock)))


@pytest.mark.parametrize("dtype", [torch.bfloat16, torch.float16])
def test_half_precision_keeps_to_the_budget(dtype):
    inputs, labels = batch()
    found = training.pgd(toys.small_cnn(dtype=dtype), inputs.to(dtype), labels, epsilon=1)
    assert found.dtype == dtype
    assert 0.9 < 255 * (found.float() - inputs.to(dtype)).abs().max() <= 1.0001


def test_a_module_that_has_diverged_is_not_called_flat():
    with pytest.warns(NoGradientWarning, match="returned NaN"):
        training.pgd(toys.Around(lambda inner, x: inner(x) * torch.nan), *batch())
