import numpy as np
import pytest
import torch
import torchvision
from PIL import Image

from advlab import photos
from advlab.attacks import losses
from advlab.attacks.goals import Goal
from advlab.attacks.gradients import Objective
from advlab.networks import catalogue, devices
from benchmarks import stock
from benchmarks.common import last


def gradient(classifier, image):
    objective = Objective(classifier, losses.for_goals([Goal(808, targeted=True)]))
    return objective.at(stock.batch(image) * 255).gradient.flatten()


@pytest.mark.parametrize("name", catalogue.PHOTO_NETWORKS)
def test_every_step_agrees_with_the_stock_network(name, sign):
    network = photos.load_network(name)
    assert network is photos.load_network(name)
    assert not network.logits(stock.batch(sign)).requires_grad
    assert network.probabilities(sign).argmax() == 919
    for step in photos.pgd(network, sign, 808, 8, 1, 5):
        error = np.abs(step.probabilities - stock.probabilities(name, step.image)).max()
        assert error < (0.001 if step.last else 0.05)
    truth = gradient(stock.network(name), sign)
    assert torch.cosine_similarity(gradient(network.logits, sign), truth, 0) > 0.999


@pytest.mark.parametrize("name", ["resnet34", "vgg16"])
def test_the_stock_module_is_whole_and_the_caller_s_own(name, sign):
    network = photos.load_network(name)
    module = network.stock_module()
    with torch.device("meta"):
        assert list(module.state_dict()) == list(getattr(torchvision.models, name)().state_dict())
    assert all(isinstance(module.get_submodule(layer), torch.nn.Module) for layer in network.layers)
    truth = stock.probabilities(name, sign)
    assert np.allclose(module(network.normalise(stock.batch(sign))).softmax(1).detach()[0], truth, atol=1e-5)
    for parameter in module.parameters():
        parameter.data.zero_()
    assert np.allclose(network.probabilities(sign), truth, atol=1e-3)


def test_logits_take_batches_and_second_derivatives(network, sign):
    batch = torch.cat([stock.batch(sign), stock.batch(photos.sample("cat"))]).requires_grad_()
    truth = stock.network("resnet34")(batch)
    with torch.no_grad():
        assert torch.allclose(network.logits(batch), truth, atol=1e-3)
    (first,) = torch.autograd.grad(network.logits(batch).logsumexp(1).sum(), batch, create_graph=True)
    assert torch.autograd.grad(first.square().sum(), batch)[0].abs().sum() > 0


def test_an_ensemble_averages_logits(network, sign):
    members, batch = [network, photos.load_network("deit_tiny")], stock.batch(sign)
    mean = (stock.network("resnet34")(batch) + stock.network("deit_tiny")(batch)) / 2
    assert np.allclose(photos.ensemble(members).probabilities(sign), mean.softmax(1).detach()[0], atol=1e-3)


def test_grad_cam_of_a_resnet_is_its_class_activation_map(network, sign):
    # After global average pooling the two are the same (Selvaraju et al., 2017).
    module = stock.network("resnet34")
    features = torch.nn.Sequential(module.normalise, *list(module.body.children())[:-2])(stock.batch(sign))
    coarse = torch.einsum("c,nchw->nhw", module.body.fc.weight[919], features).relu()[None]
    truth = torch.nn.functional.interpolate(coarse, (224, 224), mode="bilinear")[0, 0].detach()
    assert np.allclose(photos.attention(network, sign).grad_cam, truth / truth.max(), atol=1e-3)


@pytest.mark.parametrize("name", ["vgg16", "deit_tiny"])
def test_other_networks_look_at_the_sign_too(name, sign):
    heat = photos.attention(photos.load_network(name), sign).grad_cam
    assert heat[70:160, 40:190].mean() > heat[190:, :60].mean()


def test_threads_follow_the_quota(monkeypatch):
    asked = []
    monkeypatch.setattr("joblib.cpu_count", lambda: 1)
    monkeypatch.setattr(torch, "get_num_threads", lambda: 8)
    monkeypatch.setattr(torch, "set_num_threads", asked.append)
    monkeypatch.setattr(devices, "_most_threads", devices._most_threads.__wrapped__)
    devices.choose.__wrapped__()
    assert asked == [1]


def test_the_digit_networks_keep_their_figures(lab):
    plain, hardened = (photos.load_network(f"digits_{kind}") for kind in ("plain", "adversarial"))
    assert (plain.size, plain.channels, plain.class_names) == ((28, 28), 1, tuple("0123456789"))
    images = [Image.fromarray(image.reshape(28, 28)) for image in lab.images[:3000]]

    def accuracy(network, epsilon):
        run = photos.pgd(network, images[:200], epsilon=epsilon, steps=40, label=lab.labels[:200], random_start=True)
        ends = last(run)
        assert max(photos.change_size(a, b.image).largest for a, b in zip(images, ends, strict=False)) == epsilon
        return np.mean([not end.success for end in ends])

    assert np.mean(plain.probabilities(images).argmax(1) == lab.labels[:3000]) >= 0.98
    assert accuracy(plain, 77) < 0.05
    assert accuracy(hardened, 77) >= 0.85
    assert accuracy(hardened, 128) < 0.2
