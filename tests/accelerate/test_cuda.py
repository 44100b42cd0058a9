"""The fast path on an NVIDIA GPU against plain autograd. Most of these tests are left out where there is none."""

import gc
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st
from torch import nn

from advlab import accelerate, doctor, evaluation, photos, training
from advlab.accelerate import float16, graphs
from advlab.evaluation import batches
from advlab.networks import devices
from advlab.networks.base import Normalise
from advlab.networks.hub import Frozen
from advlab.photos import samples
from advlab.server.runtime import Runtime
from benchmarks.common import last
from tests import toys
from tests.accelerate.test_fast_path import relative_error
from tests.stand_in import stand_in_device

on_cuda = pytest.mark.only_if(torch.cuda.is_available())
CUDA = torch.device("cuda")


def images(count, seed=0, side=32):
    return torch.rand(count, 3, side, side, generator=torch.Generator().manual_seed(seed))


def logits_and_gradient(classifier, *inputs):
    """Every batch's forward pass comes before the one backward pass, as when an attacker averages over draws."""
    inputs = [batch.clone().requires_grad_() for batch in inputs]
    logits = torch.cat([classifier(batch) for batch in inputs])
    return logits.detach(), torch.cat(torch.autograd.grad(logits[:, 0].sum() - logits[:, 1].sum(), inputs))


def assert_same(classifier, plain, *inputs, tolerance=0.01):
    for found, truth in zip(logits_and_gradient(classifier, *inputs), logits_and_gradient(plain, *inputs), strict=True):
        assert relative_error(found, truth) < tolerance


@pytest.fixture
def module():
    return toys.small_cnn().requires_grad_(False).to(CUDA)


@pytest.fixture(scope="module")
def resnet(tmp_path_factory):
    return doctor.Subject.of("resnet34", doctor.save_random_resnet(tmp_path_factory.mktemp("resnet")), CUDA)


@given(st.integers(1, 5000))
def test_batches_are_padded_by_little_and_to_few_sizes(count):
    size = graphs.padded_size(count)
    assert count <= size < min(2 * count, count + graphs.SIZE_STEP)
    assert graphs.padded_size(size) == size


def test_the_float16_copy_keeps_a_gradient_that_would_underflow_and_refuses_large_activations():
    module, run = toys.small_cnn().requires_grad_(False), lambda module, batch: module(batch)
    copy = float16.classifier(module, run, [images(1)])
    assert_same(lambda batch: copy(batch) * 1e-4, lambda batch: module(batch) * 1e-4, images(2), tolerance=0.05)
    module[0].weight *= 10**4
    assert float16.classifier(module, run, [images(1)]) is None


@on_cuda
@pytest.mark.parametrize("counts", [[1], [3], [1, 1, 1], [5, 2, 8, 1], [1700]])
def test_replays_agree_with_autograd_for_any_sizes_in_any_order(module, counts):
    graphed = graphs.Graphed(module, CUDA, differentiable=True)
    for seed in range(3):
        assert_same(graphed, module, *(images(count, 9 * seed + at).to(CUDA) for at, count in enumerate(counts)))
    assert graphed.works
    assert bool(graphed.nbytes) == (counts != [1700])


@on_cuda
def test_a_replay_takes_a_batch_from_the_cpu_and_any_mode(module):
    graphed = graphs.Graphed(module, CUDA, differentiable=True)
    with torch.inference_mode(), torch.autocast("cuda"):
        assert graphed(images(2)).dtype == torch.float32
    assert_same(graphed, lambda batch: module(batch.to(CUDA)).cpu(), images(2))
    with torch.cuda.stream(torch.cuda.Stream()):
        assert_same(graphed, module, images(2, 1).to(CUDA))
    assert graphed.works


@on_cuda
def test_threads_capture_and_replay_at_once(module):
    shared = graphs.Graphed(module, CUDA, differentiable=True)

    def work(seed):
        for graphed in (shared, graphs.Graphed(module, CUDA, differentiable=True)) * 5:
            assert_same(graphed, module, images(1 + seed % 9, seed).to(CUDA))
            assert graphed.works

    with ThreadPoolExecutor(4) as threads:
        list(threads.map(work, range(24)))


awkward_steps = pytest.mark.parametrize(
    "awkward",
    [
        lambda batch: batch / float(batch.detach().max()),
        lambda batch: batch[:, [2, 1, 0]],
        lambda batch: batch * torch.tensor([1.0]).to(batch.device),
        lambda batch: batch + 0 * batch[batch > 0.5].sum(),
    ],
    ids=["a value on the host", "a list of indices", "a copy from the host", "a shape that varies"],
)


@awkward_steps
def test_what_a_graph_cannot_hold_is_found_before_any_capture(awkward):
    with stand_in_device() as device:
        module, batch = toys.small_cnn().to(device), images(2).to(device)
        with graphs.RefuseHostWork():
            module(batch)
            with pytest.raises(RuntimeError, match="needs the host"):
                module(awkward(batch))


@on_cuda
@awkward_steps
def test_a_module_that_cannot_be_captured_runs_plainly_and_leaves_the_gpu_usable(module, awkward):
    def classifier(batch):
        return module(awkward(batch))

    graphed = graphs.Graphed(classifier, CUDA, differentiable=True)
    assert_same(graphed, classifier, images(2).to(CUDA))
    assert not graphed.works
    assert torch.randn(4, device=CUDA).isfinite().all()
    torch.cuda.empty_cache()
    assert_same(later := graphs.Graphed(module, CUDA, differentiable=True), module, images(2).to(CUDA))
    assert later.works


@on_cuda
def test_a_network_whose_activations_overflow_float16_stays_in_float32(module):
    module[0].weight *= 10**5
    module[-1].weight /= 10**5
    network = Frozen(module, Normalise([0], [1]), (128, 128), 3, None, "Large activations")
    network.accelerator = accelerate.accelerator(CUDA)
    assert_same(network.fast_logits, network.logits, images(2, side=128).to(CUDA))
    assert network.accelerator.kind == "float32 with CUDA graphs"


@on_cuda
def test_a_step_after_the_first_never_waits_for_the_host(resnet, request):
    steps = photos.pgd(resnet.network, resnet.images, 1, steps=5)
    next(steps)
    assert resnet.network.accelerator.kind == "float16 with CUDA graphs"
    request.addfinalizer(lambda: torch.cuda.set_sync_debug_mode("default"))
    torch.cuda.set_sync_debug_mode("error")
    assert [next(steps)[0].number for _ in range(3)] == [2, 3, 4]


@on_cuda
def test_an_evaluation_fits_its_batch_to_the_memory_and_halves_one_that_is_too_large(resnet, request):
    many = [resnet.network.read(samples.path(name)) for name in samples.SAMPLES] * 24
    roomy = batches.usual_size(resnet.network)
    request.addfinalizer(lambda: torch.cuda.set_per_process_memory_fraction(1.0))
    gc.collect()
    torch.cuda.empty_cache()
    total = torch.cuda.mem_get_info()[1]
    torch.cuda.set_per_process_memory_fraction((torch.cuda.memory_reserved() + 1.5e9) / total)
    assert 4 < batches.usual_size(resnet.network) < min(roomy, len(many))
    report = evaluation.evaluate(resnet.network, many, 8, effort="quick", batch_size=len(many))
    assert [result.index for result in report.results] == list(range(len(many)))
    assert report.robust[8] == 0


@on_cuda
def test_a_server_counts_its_models_against_the_gpu_and_unloading_frees_it():
    runtime = Runtime(device="cuda")
    network = runtime.network("digits_plain")
    last(photos.pgd(network, network.read(samples.path("cat")), 3))
    assert (runtime.memory.entries, runtime.model_memory.entries) == ([], [network])
    assert network.accelerator.nbytes > 0
    before, weights = torch.cuda.memory_allocated(), sum(part.nbytes for part in network.body.parameters())
    network.unload()
    gc.collect()
    assert before - torch.cuda.memory_allocated() >= weights


@on_cuda
def test_verdicts_from_a_graph_are_in_full_float32(resnet):
    pixels = resnet.network.pixels(resnet.images)
    with devices.full_precision(CUDA):
        truth = nn.Sequential(resnet.network.normalise, resnet.network.stock_module().double())(
            pixels.cpu().double() / 255
        )
    found = resnet.network.log_probabilities(pixels)
    assert np.abs(found.cpu().numpy() - truth.log_softmax(1).detach().numpy()).max() < 1e-4


@on_cuda
def test_a_training_attack_agrees_with_the_cpu_and_runs_under_autocast(module):
    inputs, labels = images(8), torch.arange(8) % 4
    found = training.pgd(module, inputs.to(CUDA), labels.to(CUDA), steps=1, random_start=False)
    truth = training.pgd(toys.small_cnn(), inputs, labels, steps=1, random_start=False)
    assert ((found.cpu() - truth).abs() < 1e-6).float().mean() > 0.98
    with torch.autocast("cuda"):
        assert 0 < (training.pgd(module, inputs.to(CUDA), labels).cpu() - inputs).abs().max() <= 8.001 / 255
