"""Starting workers on this machine, and connecting to a scheduler."""

import logging
import os
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

import dask
import joblib
import torch
from distributed import Client, Nanny, Scheduler, Security, SpecCluster
from distributed.comm import get_address_host_port
from distributed.utils import silence_logging_cmgr

LOOPBACK = "127.0.0.1"
CONNECT_SECONDS = 10
# A terminal sends Ctrl-C to the workers too, and it is for the command to stop them.
IGNORE_CTRL_C = "import signal\nsignal.signal(signal.SIGINT, signal.SIG_IGN)"
LOCAL_SETTINGS: dict[str, Any] = {
    # By default Dask gives each worker one thread, and makes glibc return every freed tensor to the system.
    "distributed.nanny.pre-spawn-environ": {},
    "distributed.worker.daemon": False,  # A model's file may start processes of its own.
    "distributed.worker.profile.enabled": False,
    # These pages would be open to the machine's other users.
    "distributed.scheduler.http.routes": [],
    "distributed.worker.http.routes": [],
}


def worker_environments(count: int, device_type: str) -> list[dict[str, str]]:
    """Return the environment variables of each local worker. Each gets a share of the cores, and any GPU to itself."""
    own: list[dict[str, str]] = [{}] * count
    if device_type == "cuda":
        visible = os.environ.get("CUDA_VISIBLE_DEVICES")
        gpus = visible.split(",") if visible else range(torch.cuda.device_count())
        own = [{"CUDA_VISIBLE_DEVICES": str(gpu).strip()} for gpu in gpus][:count]
    threads = str(max(joblib.cpu_count() // len(own), 1))
    return [{"OMP_NUM_THREADS": threads, "MKL_NUM_THREADS": threads} | variables for variables in own]


@contextmanager
def local_workers(count: int, device_type: str) -> Iterator[SpecCluster]:
    """Run a scheduler and workers on loopback. Dask runs whatever it is sent, so other users are kept out by TLS."""
    security = Security.temporary()
    shared = {"host": LOOPBACK, "protocol": "tls", "security": security, "dashboard_address": f"{LOOPBACK}:0"}
    options = shared | {"nthreads": 1, "memory_limit": 0, "silence_logs": logging.CRITICAL, "preload": [IGNORE_CTRL_C]}
    workers = {
        str(number): {"cls": Nanny, "options": options | {"env": variables}}
        for number, variables in enumerate(worker_environments(count, device_type))
    }
    scheduler = {"cls": Scheduler, "options": shared | {"port": 0, "dashboard": False}}
    with (
        dask.config.set(LOCAL_SETTINGS),
        SpecCluster(workers, scheduler, security=security, silence_logs=logging.CRITICAL) as cluster,
    ):
        yield cluster


@contextmanager
def client_of(cluster: Any) -> Iterator[Client]:
    """Give a client for an address or a cluster. A caller's own client is used as it is, and is left open."""
    if isinstance(cluster, Client):
        yield cluster
        return
    if not (hasattr(cluster, "scheduler_address") or (isinstance(cluster, str) and cluster.strip())):
        raise ValueError(f"A cluster is an address such as tcp://host:8786, or a Dask client, not {cluster!r}.")
    with silence_logging_cmgr(logging.CRITICAL):  # Each failure gets a message of its own.
        try:
            if isinstance(cluster, str):
                get_address_host_port(cluster)  # A client that fails on a malformed one never closes.
            client = Client(cluster, timeout=CONNECT_SECONDS, set_as_default=False)
        except (OSError, ValueError) as error:
            raise ValueError(f"No Dask scheduler answers at {cluster}. An address is like tcp://host:8786.") from error
        with client:
            yield client
