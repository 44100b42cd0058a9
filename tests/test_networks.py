import numpy as np
import pytest
import torch
import torchvision
from PIL import Image

from advlab import LabError, photos
from advlab.attacks import losses
from advlab.attacks.goals import Goal
from advlab.attacks.gradients import Objective
from advlab.networks import architectures, catalogue, devices, packed, weights
from advlab.server import host, shelf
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


@pytest.mark.parametrize("name", ["resnet34", "resnet50", "vgg16"])
def test_the_attack_copy_has_the_stock_gradient_in_both_precisions(name, sign):
    network = photos.load_network(name)
    body = architectures.folded(network.stock_module())
    packed.pack_in_place(body, network.size)
    if not packed.attack_copy_bytes(body):
        pytest.skip("Convolutions are packed on x86 CPUs only.")
    truth = gradient(stock.network(name), sign)
    for dtype, likeness in {packed.precision(): 0.9, torch.float32: 0.999}.items():
        copy = torch.nn.Sequential(network.normalise, packed.attack_copy(body, dtype))
        found = gradient(copy, sign)
        assert torch.cosine_similarity(found, truth, 0) > likeness
        assert float(found.norm() / truth.norm()) == pytest.approx(1, abs=0.1)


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


def test_bfloat16_needs_the_hardware(monkeypatch):
    monkeypatch.setattr(torch.cpu, "get_capabilities", lambda: {"avx2": True, "avx512_f": True})
    assert packed.precision() == torch.float32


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


@pytest.fixture
def room_for(monkeypatch):
    monkeypatch.setattr(shelf, "_loaded", {})
    for name in ("resnet34", "deit_tiny"):
        weights.in_background(name).result.result()
    return lambda megabytes: monkeypatch.setattr(host, "memory_limit", lambda: shelf.OVERHEAD_BYTES + megabytes * 1e6)


def test_an_idle_network_makes_room_and_one_in_use_does_not(room_for):
    room_for(105)
    held = shelf.get("resnet34")
    with pytest.raises(LabError, match="no memory to spare for DeiT-Tiny"):
        shelf.get("deit_tiny")
    assert shelf.get("resnet34") is held
    del held
    shelf.get("deit_tiny")
    assert list(shelf._loaded) == ["deit_tiny"]


def test_the_server_s_budget_does_not_bind_a_notebook(room_for, monkeypatch):
    room_for(0)
    monkeypatch.setattr("advlab.networks.loading._loaded", {})
    with pytest.raises(LabError, match="no memory to spare"):
        shelf.get("deit_tiny")
    assert photos.load_network("deit_tiny").classes == 1000


@pytest.mark.parametrize("megabytes", [100, 400])
def test_the_fast_copy_is_made_only_under_attack_and_if_it_fits(room_for, sign, megabytes):
    room_for(megabytes)
    network = shelf.get("resnet34")
    network.probabilities(sign)
    assert not network.drop_fast_copy()
    assert torch.cosine_similarity(gradient(network.fast_logits, sign), gradient(network.logits, sign), 0) > 0.9
    assert network.drop_fast_copy() == (megabytes == 400 and network._fast_bytes > 0)


@pytest.mark.parametrize(("text", "limited"), [("700000000\n", True), ("max\n", False)])
def test_the_container_s_memory_limit_is_read(monkeypatch, tmp_path, text, limited):
    (tmp_path / "memory.max").write_text(text)
    monkeypatch.setattr(host, "_CGROUP_LIMITS", [tmp_path / "memory.max"])
    assert (host.memory_limit.__wrapped__() == 700_000_000) == limited


def test_threads_follow_the_quota(monkeypatch):
    asked = []
    monkeypatch.setattr("joblib.cpu_count", lambda: 1)
    monkeypatch.setattr(torch, "set_num_threads", asked.append)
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
