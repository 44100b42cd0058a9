"""The default network is made ready in the background, but only where that costs nobody anything."""

import threading
from types import SimpleNamespace

import pytest

from advlab.networks import weights
from advlab.server import host, preloading
from advlab.server.runtime import Runtime


@pytest.fixture(autouse=True)
def at_once(monkeypatch):
    monkeypatch.delenv(preloading.SWITCH)
    monkeypatch.setattr(host, "memory_limit", lambda: 8 * 10**9)
    monkeypatch.setattr(preloading, "_begun", threading.Lock())
    monkeypatch.setattr(threading, "Timer", lambda _, work, given: SimpleNamespace(start=lambda: work(*given)))


def calls_of(runtime, monkeypatch):
    made, call = [], runtime.worker.call
    monkeypatch.setattr(runtime.worker, "call", lambda function: made.append(call(function)))
    for _ in range(2):
        preloading.begin(runtime)
    return made


def test_it_loads_the_network_once_and_takes_a_step(network, monkeypatch):
    (call,) = calls_of(runtime := Runtime(), monkeypatch)
    call.result(300)
    assert runtime.network("resnet34").nbytes >= weights.fetch("resnet34").stat().st_size


@pytest.mark.parametrize(
    "prevent",
    [
        lambda patch: patch.setenv(preloading.SWITCH, "0"),
        lambda patch: patch.setattr(host, "memory_limit", lambda: 2700 * 10**6),
        lambda patch: patch.setattr(weights, "is_on_disk", lambda _: False),
    ],
    ids=["switched off", "a small host", "not downloaded"],
)
def test_it_is_left_out(monkeypatch, prevent):
    prevent(monkeypatch)
    assert calls_of(Runtime(), monkeypatch) == []
