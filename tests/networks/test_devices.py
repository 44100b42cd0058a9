"""Every public call on a device other than the CPU: a stand-in always, and a real GPU where there is one."""

import threading
from contextlib import nullcontext
from functools import partial
from itertools import islice

import numpy as np
import pytest
import torch

from advlab import cli, photos, training
from advlab.networks import cache, devices
from advlab.photos import samples
from advlab.photos.attack_table import ATTACKS
from advlab.photos.defence_table import DEFENCES
from advlab.runs import available
from advlab.server import scheduler
from advlab.server.runtime import Runtime
from benchmarks.common import last
from tests import stand_in, toys
from tests.stand_in import stand_in_device

GPUS = [
    name for name, there in [("cuda", torch.cuda.is_available()), ("mps", torch.backends.mps.is_available())] if there
]
PHOTO = ("resnet34", "timm/resnet18.a1_in1k")


@pytest.fixture(params=["stand-in", *GPUS])
def device(request, monkeypatch):
    monkeypatch.setattr(cache, "LOADED", cache.ModelCache())
    monkeypatch.setattr(devices, "choose", devices.choose.__wrapped__)
    with stand_in_device() if request.param == "stand-in" else nullcontext(torch.device(request.param)) as found:
        yield found


def test_the_stand_in_catches_a_mix_up():
    with stand_in_device() as device:
        there = torch.ones(2).to(device)
        assert (there * torch.tensor(2)).tolist() == [2, 2]
        for mistake in (lambda: there + torch.ones(2), there.numpy, lambda: torch.cat([there, torch.ones(1)])):
            with pytest.raises((RuntimeError, TypeError), match="device"):
                mistake()


def every_call(network):
    """The last steps of every attack, and what every other public call gives."""
    image, other = (network.read(samples.path(name)) for name in ("cat", "coffee"))
    means = {"epsilon": 16, "step_size": 8, "steps": 2, "queries": 4, "area": 0.2, "seed": 1}
    ends = [
        last(
            getattr(photos, attack.name)(
                network, image, 1, **attack.fixed, **{name: means[name] for name in attack.settings}
            )
        )
        for attack in ATTACKS.values()
    ]
    ends += last(photos.pgd(network, [image, other], [None, 2], steps=2, random_start=True, transfer=True, stop_at=0.5))
    ends += last(photos.pgd(network, [image, other], epsilon=[1, 2], steps=1, norm="l2", random_start=True))
    ends += last(photos.smallest_change(network, [image, other], steps=3))
    ends += last(photos.query_attack(network, [image, other], queries=3))
    for kind in DEFENCES:
        ends.append(last(photos.pgd(photos.ensemble([network, photos.defend(network, kind)]), image, steps=1)))
    ends.append(last(photos.pgd(photos.defend(network, "jpeg"), image, steps=2)))
    wide = image.resize((40, 30))
    for piped in (photos.pipeline(network, wide.size), photos.pipeline(network, wide.size, recompressed=True)):
        assert last(photos.pgd(piped, wide, steps=2)).image != wide
    assert photos.attention(network, image).input_gradient.max() == 1
    assert 0 <= photos.sticker_success(network, image, ends[list(ATTACKS).index("sticker")].sticker, 1, 2) <= 1
    assert 0 <= photos.disagreement(network, image) <= 2
    assert network.logits(torch.rand(2, network.channels, *network.size)).device.type == "cpu"
    return ends


@pytest.mark.parametrize(
    "name", ["wrapped", "digits_plain", *(pytest.param(name, marks=pytest.mark.long) for name in PHOTO)]
)
def test_every_public_call(device, name):
    def made(place):
        if name == "wrapped":
            return photos.wrap(toys.small_cnn().to(place), size=32)
        return photos.load_network(name, device=place)

    network, reference = made(device), made("cpu")
    assert network.device.type == device.type
    for end in every_call(network)[: len(ATTACKS) + 8]:
        assert np.abs(end.probabilities - reference.probabilities(end.image)).max() < 0.001


def test_a_training_attack_runs_on_the_module_s_device_and_answers_on_that_of_its_inputs(device):
    inputs, labels = torch.rand(4, 3, 12, 12, generator=torch.Generator().manual_seed(0)), torch.arange(4)
    attack = partial(training.pgd, steps=1, random_start=False)
    module, truth = toys.small_cnn().to(device), attack(toys.small_cnn(), inputs, labels)
    for place in (device, torch.device("cpu")):
        found = attack(module, inputs.to(place), labels)
        assert found.device.type == place.type
        assert ((found.cpu() - truth).abs() < 1e-6).float().mean() > 0.98


def test_after_its_first_step_pgd_reads_nothing_from_the_device_until_a_step_is_looked_at(monkeypatch):
    with stand_in_device() as device:
        network = photos.wrap(toys.small_cnn().to(device), size=32)
        steps = photos.pgd(network, network.read(samples.path("cat")), 1, steps=5)
        next(steps)
        reads, run = [], stand_in.run

        def noting(function, arguments, options):
            found = run(function, arguments, options)
            if isinstance(arguments[0], stand_in.Elsewhere) and type(found) in (torch.Tensor, bool, int, float):
                reads.append(function)
            return found

        monkeypatch.setattr(stand_in, "run", noting)
        *_, step = islice(steps, 3)
        assert reads == []
        assert np.abs(step.probabilities - network.probabilities(step.image)).max() < 0.001
        assert reads


def test_on_apple_s_gpu_no_two_jobs_ever_work_at_once_even_while_one_loads_a_network():
    worker, log, other_began = Runtime(device="mps").worker, [], threading.Event()

    def load():
        with scheduler.outside_the_queue():
            other = worker.call(lambda: (log.append("other"), other_began.set()))
            other_began.wait(0.5)
            log.append("loaded")
        return other

    worker.call(load).result(60).result(60)
    assert log == ["loaded", "other"]


def test_a_card_that_torch_cannot_use_is_passed_over_and_the_page_says_so(monkeypatch):
    convolve = torch.nn.functional.conv2d

    def too_old(batch, *rest):
        if batch.device.type != "cpu":
            raise RuntimeError("CUDA error: no kernel image is available for execution on the device\nAdvice")
        return convolve(batch, *rest)

    monkeypatch.setattr(torch.cuda, "is_available", lambda: True)
    monkeypatch.setattr(torch.Tensor, "to", lambda tensor, *_: torch.empty_like(tensor, device="meta"))
    monkeypatch.setattr(torch.nn.functional, "conv2d", too_old)
    with pytest.warns(UserWarning, match="so the CPU is used: CUDA error: no kernel image"):
        choice = devices.choose.__wrapped__()
    monkeypatch.undo()
    monkeypatch.setattr(devices, "choose", lambda _: choice)
    assert Runtime().where(toys.linear()) == "the CPU, since its GPU can't run this build of torch"


def test_a_device_that_is_asked_for_is_used_or_refused(monkeypatch):
    monkeypatch.setattr(available, "device", None)
    for wrong in ("cuda:99", "gpu"):
        with pytest.raises(SystemExit, match=f"The device '{wrong}' can't be used"):
            cli.prepare(None, wrong)
    cli.prepare(None, "cpu")
    assert available.device == "cpu"


def test_verdicts_ignore_the_user_s_precision_settings_and_leave_them(device, request, sign):
    backends, seen = torch.backends, []
    settings = {
        "cpu": (backends.mkldnn.conv, backends.mkldnn.matmul),
        "gpu": (backends.cudnn.conv, backends.cuda.matmul),
    }
    catalogued = photos.load_network("deit_tiny", device="cpu")
    truth = catalogued.probabilities(sign)
    chosen = zip(
        (*settings["cpu"], *settings["gpu"], backends.cudnn.rnn), ["bf16", "bf16", "tf32", "tf32", "ieee"], strict=True
    )
    for setting, precision in chosen:
        request.addfinalizer(partial(setattr, setting, "fp32_precision", setting.fp32_precision))
        setting.fp32_precision = precision
    with torch.autocast("cpu"):
        assert np.abs(catalogued.probabilities(sign) - truth).max() < 1e-6

    def watch(inner, batch):
        seen.append([setting.fp32_precision for setting in settings["gpu"]])
        return inner(batch)

    network = photos.wrap(toys.Around(watch).to(device), size=32)
    network.probabilities(network.read(sign))
    assert seen[-1] == ["ieee", "ieee"]
    assert [setting.fp32_precision for setting in settings["cpu"] + settings["gpu"]] == ["bf16", "bf16", "tf32", "tf32"]


def test_the_end_of_one_thread_s_verdict_does_not_change_another_s_precision(request):
    setting, inside, may_leave = torch.backends.mkldnn.matmul, threading.Event(), threading.Event()
    request.addfinalizer(partial(setattr, setting, "fp32_precision", setting.fp32_precision))
    setting.fp32_precision = "bf16"

    def verdict():
        with devices.full_precision(torch.device("cpu")):
            inside.set()
            may_leave.wait(60)

    (other := threading.Thread(target=verdict)).start()
    inside.wait(60)
    with devices.full_precision(torch.device("cpu")):
        may_leave.set()
        other.join()
        assert setting.fp32_precision == "ieee"
    assert setting.fp32_precision == "bf16"
