"""`advlab evaluate` on one worker with one thread, and on two: `python -m benchmarks.cluster`."""

import argparse
import json
import subprocess
import sys
import tempfile
from pathlib import Path

import numpy as np
from distributed import LocalCluster

from advlab import ROOT, digits
from benchmarks.common import header, row, timed


def evaluated(data: Path, output: Path, workers: int) -> tuple[dict, float]:
    """Return the summary without its date, and the seconds of the whole command, on fresh workers."""
    command = [sys.executable, "-m", "advlab.cli", "evaluate", "digits_adversarial", data, "--epsilon=76"]
    local = {"host": "127.0.0.1", "dashboard_address": "127.0.0.1:0", "memory_limit": 0}
    with LocalCluster(n_workers=workers, threads_per_worker=1, **local) as cluster:
        command += ["--batch-size=32", f"--output={output}", f"--cluster={cluster.scheduler_address}"]
        _, seconds = timed(subprocess.run, command, cwd=ROOT, check=True, capture_output=True)
    return json.loads((output / "summary.json").read_bytes()) | {"date": None}, seconds


if __name__ == "__main__":
    arguments = argparse.ArgumentParser(description=__doc__)
    arguments.add_argument("--count", type=int, default=384, help="the number of test digits")
    count, lab = arguments.parse_args().count, digits.load()
    with tempfile.TemporaryDirectory() as folder:
        np.savez(data := Path(folder, "digits.npz"), images=lab.images[:count], labels=lab.labels[:count])
        (first, one), (second, two) = (evaluated(data, Path(folder, str(workers)), workers) for workers in (1, 2))
    header("One worker", "Two workers", "Speed-up", "Same results")
    row(f"{one:.0f} s", f"{two:.0f} s", f"{one / two:.2f}x", first == second)
