"""`evaluate` on a real Dask scheduler and workers, on loopback, against the same evaluation in one process."""

import json
import subprocess
import sys
import time
from dataclasses import replace
from functools import partial

import psutil
import pytest
from distributed import Client, LocalCluster
from PIL import Image

from advlab import ROOT, cli, evaluation, photos
from advlab.evaluation import cluster as clusters
from advlab.evaluation.cluster import connecting, sending
from advlab.evaluation.executors import InProcess, Task
from advlab.evaluation.output import JOURNAL
from advlab.evaluation.results import Settings
from benchmarks.dashboard import free_port
from tests import toys

COUNT = 24
OPTIONS = ["--epsilon", "20", "40", "--effort", "quick", "--batch-size", "4"]
# It notes each load. While the file "hold" exists, workers stop as soon as any batch is in the journal.
MODEL = """
import multiprocessing, os, time
from pathlib import Path
from advlab import photos

def network():
    with open("loads", "a") as file:
        print(os.getpid(), file=file)
    module, hold, journal = photos.load_network("digits_plain").stock_module(), Path("hold"), Path("out/progress.jsonl")
    hold, journal, held = hold.resolve(), journal.resolve(), Path(f"held-{os.getpid()}").resolve()

    def wait(*_):
        while multiprocessing.parent_process() and hold.exists() and journal.exists():
            held.touch()
            time.sleep(0.05)

    module.register_forward_hook(wait)
    return photos.wrap(module, size=28, channels=1)
"""


@pytest.fixture(scope="module")
def client():
    local = {"host": "127.0.0.1", "dashboard_address": "127.0.0.1:0", "memory_limit": 0}
    with (
        LocalCluster(n_workers=2, threads_per_worker=1, **local) as cluster,
        Client(cluster, set_as_default=False) as found,
    ):
        yield found


@pytest.fixture
def folder(lab, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    for number in range(COUNT):
        (place := tmp_path / "images" / str(lab.labels[number])).mkdir(parents=True, exist_ok=True)
        Image.fromarray(lab.images[number].reshape(28, 28)).save(place / f"{number}.png")
    (place / "cut.png").write_bytes(b"\x89PNG")
    (tmp_path / "model.py").write_text(MODEL)
    return tmp_path


def results_in(folder):
    summary = json.loads((folder / "summary.json").read_text(encoding="utf-8")) | {"date": None}
    examples = {path.name: path.read_bytes() for path in folder.glob("examples/*")}
    assert 3 < len(examples) < COUNT
    return summary, examples, (folder / "pictures.csv").read_bytes()


def command(*options, output="out"):
    return ["evaluate", "model.py:network", "images", *OPTIONS, "--output", output, *options]


def start(arguments):
    program = f"import sys; sys.path.insert(0, {str(ROOT)!r}); from advlab import cli; cli.main({arguments!r})"
    return psutil.Popen([sys.executable, "-c", program], stdout=subprocess.PIPE, text=True)


def wait_for(condition, process=None):
    deadline = time.monotonic() + 300
    while not (found := condition()):
        assert time.monotonic() < deadline
        assert process is None or process.poll() is None
        time.sleep(0.05)
    return found


@pytest.mark.long
@pytest.mark.parametrize("kind", ["catalogue", "wrapped", "random", "black box"])
def test_a_network_that_is_sent_gives_the_results_of_one_process(client, lab, kind):
    network, weights = photos.load_network("digits_plain"), lab.weights
    network = {
        "catalogue": network,
        "wrapped": photos.wrap(toys.Around(lambda inner, x: inner(x), network.stock_module()), size=28, channels=1),
        "random": photos.defend(network, "resize"),
        "black box": photos.black_box(lambda images: images.reshape(-1, 784) @ weights.T, 28, 1),
    }[kind]
    data = lab.images[:10].reshape(-1, 28, 28), lab.labels[:10]
    evaluate = partial(evaluation.evaluate, network, data, 40, effort="quick", batch_size=3)
    assert evaluate(cluster=client.scheduler.address).results == evaluate().results
    assert set(client.run(lambda: len(sending._loaded)).values()) == {0}


@pytest.mark.long
def test_a_killed_worker_loses_nothing_and_a_killed_client_resumes(client, folder):
    cli.main(command(output="alone"))
    (folder / "loads").unlink()
    (folder / "hold").touch()
    killed = start(command("--cluster", client.scheduler.address))
    wait_for(lambda: list(folder.glob("held-*")), killed)
    killed.kill()
    killed.wait()
    assert 0 < (kept := (folder / "out" / JOURNAL).read_text().count('"index"')) < COUNT
    loads = (folder / "loads").read_text().split()
    assert len(loads) == len(set(loads)) > 1

    client.restart(timeout=300)
    for held in folder.glob("held-*"):
        held.unlink()
    resumed = start(command("--cluster", client.scheduler.address))
    psutil.Process(int(wait_for(lambda: list(folder.glob("held-*")), resumed)[0].name[5:])).kill()
    (folder / "hold").unlink()
    assert f"Going on from the {kept} of" in resumed.communicate(timeout=600)[0]
    assert results_in(folder / "out") == results_in(folder / "alone")
    assert (folder / "out" / JOURNAL).read_text().count('"index"') == COUNT


@pytest.mark.long
def test_local_workers_listen_only_on_loopback_give_the_same_results_and_end_with_the_command(folder):
    cli.main(command(output="alone"))
    (folder / "hold").touch()
    process = start(command("--workers", "2"))
    wait_for(lambda: list(folder.glob("held-*")), process)
    family = [process, *process.children(recursive=True)]
    listening = {one.laddr.ip for member in family for one in member.net_connections() if one.status == "LISTEN"}
    (folder / "hold").unlink()
    process.communicate(timeout=600)
    assert (process.returncode, listening) == (0, {"127.0.0.1"})
    assert results_in(folder / "out") == results_in(folder / "alone")
    wait_for(lambda: not any(member.is_running() and member.status() != "zombie" for member in family))


@pytest.mark.long
def test_images_are_sent_to_workers_that_do_not_have_the_files(client, folder, monkeypatch):
    evaluate = partial(evaluation.evaluate, photos.load_network("digits_plain"), "images", 40, effort="quick")
    monkeypatch.setattr(sending, "_stamp", lambda _: (0, 0))  # What the workers find there is another file.
    found, truth = evaluate(cluster=client, batch_size=4), evaluate(batch_size=4)
    assert (found.results, found.skipped) == (truth.results, truth.skipped)


@pytest.mark.long
def test_a_scheduler_that_goes_away_is_named():
    here = InProcess(photos.load_network("digits_plain"))
    with LocalCluster(n_workers=0, host="127.0.0.1", dashboard_address="127.0.0.1:0") as cluster:
        asked = {"cluster": cluster.scheduler_address, "report": lambda _: cluster.close()}
        with pytest.raises(ValueError, match="was lost"), clusters.executor(here, **asked) as executor:
            executor.batch_size(None)


def test_a_file_is_named_and_not_sent_unless_a_worker_lacks_it(folder):
    network = photos.load_network("digits_plain")
    item = evaluation.load("images", network.description).items[0]
    named, sent = (sending.portable(Task(0, item, ()), by_path=by_path) for by_path in (True, False))
    attack = partial(sending.attack, sending.Model.of(InProcess(network), None), Settings.of(40, effort="quick"))
    assert named.item.source() == folder / "images" / item.name
    found = attack([named])
    named.item.source().unlink()
    assert attack([named]) is None
    assert attack([sent]) == found


def test_a_worker_with_other_weights_or_another_version_is_refused():
    here = InProcess(photos.load_network("digits_plain"))
    with pytest.raises(ValueError, match="other weights"):
        sending.Model.of(here, partial(photos.load_network, "digits_noisy")).executor()
    with pytest.raises(ValueError, match="A worker has advlab"):
        replace(sending.Model.of(here, None), version="0.0").executor()


def test_each_gpu_gets_one_worker_and_the_cores_are_shared(monkeypatch):
    monkeypatch.setenv("CUDA_VISIBLE_DEVICES", "2,5")
    monkeypatch.setattr(connecting.joblib, "cpu_count", lambda: 16)
    found = [(one["CUDA_VISIBLE_DEVICES"], one["OMP_NUM_THREADS"]) for one in connecting.worker_environments(4, "cuda")]
    assert found == [("2", "8"), ("5", "8")]
    assert [one["OMP_NUM_THREADS"] for one in connecting.worker_environments(4, "cpu")] == ["4"] * 4


def test_a_missing_scheduler_or_extra_is_named(lab, monkeypatch):
    evaluate = partial(evaluation.evaluate, photos.load_network("digits_plain"), lab.images[:2])
    monkeypatch.setattr(connecting, "CONNECT_SECONDS", 0.2)
    with pytest.raises(ValueError, match="No Dask scheduler answers"):
        evaluate(cluster=f"tcp://127.0.0.1:{free_port()}")
    with pytest.raises(ValueError, match="An address is like"):
        evaluate(cluster="tcp://127.0.0.1:abc")
    monkeypatch.setattr(clusters, "find_spec", lambda _: None)
    with pytest.raises(ValueError, match=r"\[cluster\]"):
        evaluate(cluster="tcp://127.0.0.1:1")
