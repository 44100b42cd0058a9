"""The `advlab` command."""

import argparse
import io
import shlex
import sys
from collections.abc import Iterator
from contextlib import contextmanager
from functools import partial
from pathlib import Path
from typing import Any

from advlab import ROOT, LabError, files
from advlab.networks import catalogue, weights
from advlab.runs import available
from advlab.ui.core import address

LESSON_NETWORKS = ("resnet34", "resnet50", "deit_tiny")


def _count(text: str) -> int:
    if not text.isdecimal() or not int(text):
        raise argparse.ArgumentTypeError(f"it must be a whole number of at least 1, not {text!r}")
    return int(text)


def _parser() -> argparse.ArgumentParser:
    parser = argparse.ArgumentParser(prog="advlab", description="Open the Adversarial Lab dashboard.")
    parser.add_argument("--port", type=int, default=8501, help="the port to serve on (default: %(default)s)")
    parser.add_argument("--host", default="localhost", help="0.0.0.0 serves the room (default: %(default)s)")
    parser.add_argument("--no-browser", action="store_true", help="don't open a browser")
    parser.add_argument(
        "--model",
        help="add a model to the photo labs: a timm or transformers classifier by hub name or folder, "
        "or file.py:function for a function that returns photos.wrap(...)",
    )
    parser.add_argument("--device", help="where networks run, such as cpu or cuda:1 (default: the best that works)")
    commands = parser.add_subparsers(dest="command")
    fetch = commands.add_parser("download", help="fetch the networks' weights")
    fetch.add_argument(
        "networks", nargs="*", help=f"any of {', '.join(catalogue.DOWNLOADS)} (default: the three small classifiers)"
    )
    check = commands.add_parser("evaluate", help="measure a model's robust accuracy on many images")
    check.add_argument(
        "model", metavar="MODEL", help="a name from the catalogue or the hub, a model's folder, or file.py:function"
    )
    check.add_argument(
        "data",
        metavar="DATA",
        help="a folder of images, an .npz file, or file.py:function, which returns a Dataset or a DataLoader",
    )
    check.add_argument(
        "--epsilon",
        type=float,
        nargs="+",
        default=[2, 4, 8],
        help="in grey levels, unless the norm is l2 (default: 2 4 8)",
    )
    check.add_argument("--norm", choices=["linf", "l2"], default="linf", help="with l2, each budget is a length in 0-1")
    check.add_argument("--effort", choices=["quick", "standard"], default="standard", help="quick is for a first look")
    check.add_argument("--seed", type=int, default=0, help="it decides the random choices (default: 0)")
    check.add_argument("--limit", type=int, metavar="N", help="take a seeded sample of N images, across the classes")
    check.add_argument("--queries", type=int, metavar="N", help="the most queries of one query attack on one image")
    check.add_argument(
        "--require",
        action="append",
        default=[],
        metavar="EPSILON:ACCURACY",
        help="as in 8:0.6: fail if the robust accuracy is lower, or on any warning or skipped file; may be repeated",
    )
    check.add_argument(
        "--skip-unusable",
        action="store_true",
        help="go on even if over a tenth of the images can't be read or labelled",
    )
    check.add_argument("--output", type=Path, help="the folder for the results (default: evaluation)")
    check.add_argument("--device", default=argparse.SUPPRESS, help="where the network runs")
    check.add_argument("--batch-size", type=_count, help="the images attacked at once (default: what suits the device)")
    where = check.add_mutually_exclusive_group()
    where.add_argument(
        "--workers",
        type=_count,
        metavar="N",
        help="start N worker processes on this machine; with GPUs, at most one for each",
    )
    where.add_argument("--cluster", metavar="ADDRESS", help="use the workers of the Dask scheduler at this address")
    pair = commands.add_parser("compare", help="test whether one of two evaluated models is more robust")
    for name in ("A", "B"):
        pair.add_argument(name.lower(), metavar=name, type=Path, help="a folder of results, or its summary.json")
    pair.add_argument("--output", type=Path, help="the HTML file (default: comparison.html)")
    examine = commands.add_parser("doctor", help="check that everything works on this machine's device, and time it")
    examine.add_argument("--device", default=argparse.SUPPRESS, help="the device to check")
    mark = commands.add_parser("grade", help="mark the assignments' files, and write a gradebook")
    mark.add_argument("folder", metavar="FOLDER", type=Path, help="a course site's download, unpacked or as a zip")
    mark.add_argument("--output", type=Path, help="the CSV file (default: gradebook.csv)")
    return parser


def main(arguments: list[str] | None = None) -> None:
    """Run the command with these arguments, or by default with those of the process."""
    options = _parser().parse_args(arguments)
    if options.command == "download":
        download(options.networks or list(LESSON_NETWORKS))
    elif options.command == "grade":
        grade(options.folder, options.output)
    elif options.command == "evaluate":
        evaluate(options)
    elif options.command == "compare":
        compare(options.a, options.b, options.output)
    elif options.command == "doctor":
        doctor(options.device)
    else:
        prepare(options.model, options.device)
        serve(options.host, options.port, browser=not options.no_browser)


@contextmanager
def _exit_on(*errors: type[BaseException]) -> Iterator[None]:
    """Exit without a traceback on these errors: with the message, or after Ctrl+C with the usual status."""
    try:
        yield
    except errors as error:
        sys.exit(130 if isinstance(error, KeyboardInterrupt) else str(error))


@_exit_on(LabError, ValueError, OSError, KeyboardInterrupt)
def evaluate(options: argparse.Namespace) -> None:
    """Run `advlab evaluate`, which measures a model's robust accuracy and writes the results to a folder."""
    from tqdm import tqdm

    from advlab.evaluation import cluster, command, loading, requirements
    from advlab.evaluation.results import Settings

    _allow_any_letter()
    required = [requirements.Requirement.parse(text) for text in options.require]
    epsilons = [*options.epsilon, *(one.epsilon for one in required if one.epsilon)]
    settings = Settings.of(epsilons, options.norm, options.effort, options.seed, options.queries)
    words = ["advlab", "evaluate", options.model, options.data, "--epsilon", *map(str, settings.epsilons)]
    words += ["--norm", settings.norm, "--effort", settings.effort, "--seed", str(settings.seed)]
    words += [f"--{name}={value}" for name in ("limit", "queries") if (value := getattr(options, name))]
    words += ["--skip-unusable"] * options.skip_unusable

    if options.workers or options.cluster is not None:
        cluster.require_dask()
    prepare(None, options.device)
    network, _ = available.load(options.model)
    file = Path(options.model.rpartition(":")[0])
    source = options.model + (file.read_bytes().hex() if file.is_file() else "")
    script, _, function = options.data.rpartition(":")
    data = available.call(Path(script), function, "data") if script.endswith(".py") else options.data
    usable = {"skip_unusable": options.skip_unusable}
    dataset = loading.limited(loading.load(data, network.description), options.limit, settings.seed, **usable)

    repeat = {"Command": shlex.join(words)}
    load = partial(available.load_elsewhere, options.model, options.device, Path.cwd())
    where = {"cluster": options.cluster, "workers": options.workers, "load": load, "report": tqdm.write}
    how: dict[str, Any] = {
        "batch_size": options.batch_size,
        "executor_for": partial(cluster.executor, **where),
        **usable,
    }
    report = command.run(network, source, Path(options.data), dataset, settings, options.output, repeat, **how)
    if required and (failures := list(requirements.failures(report, required))):
        sys.exit("\n".join(["The requirements are not met.", *failures]))
    elif required:
        print("The requirements are met.")


@_exit_on(ValueError, OSError)
def compare(first: Path, second: Path, output: Path | None) -> None:
    """Run `advlab compare`, which pairs two evaluations image by image, and writes a page with both curves."""
    from advlab import evaluation

    _allow_any_letter()
    if output and output.suffix.lower() not in (".html", ".htm"):
        raise ValueError(f"--output names the page to write, so it must end in .html, and {output} does not.")
    comparison, page = evaluation.compare(first, second), output or files.first_numbered(Path("comparison.html"))
    print(comparison)
    files.write_atomically(page, comparison.html().encode())
    print(f"\n{page} has both curves, and every image on which the two differ.")


def _allow_any_letter() -> None:
    if isinstance(sys.stdout, io.TextIOWrapper):
        sys.stdout.reconfigure(errors="backslashreplace")  # Not every terminal has ε.


@_exit_on(ValueError, KeyboardInterrupt)
def doctor(device: str | None) -> None:
    """Run `advlab doctor`, which checks a device against the CPU. Its exit status is 1 if a check fails."""
    from advlab.doctor import examine

    if not examine(device):
        sys.exit(1)


@_exit_on(LabError, ValueError, OSError, KeyboardInterrupt)
def grade(folder: Path, output: Path | None) -> None:
    """Run `advlab grade`, which marks the submissions in a folder or a zip file and writes a gradebook."""
    from advlab.challenges import grading

    grading.run(folder, output)


@_exit_on(LabError, ValueError)
def download(names: list[str]) -> None:
    """Run `advlab download`. Every name is checked before the first download begins."""
    for name, entry in [(name, catalogue.weights_of(name)) for name in names]:
        print(f"{entry.title} ({entry.megabytes} MB): {weights.fetch(name)}")


@_exit_on(LabError, ValueError)
def prepare(model: str | None, device: str | None) -> None:
    """Apply `--model` and `--device`, so that a fault in either shows in the terminal and not on a page."""
    if device:
        from advlab.networks import devices

        devices.choose(device)
        available.device = device
    if model:
        added = available.add(model).description
        print(
            f"{added.title} takes {added.takes} images and has {added.classes:,} classes. "
            f"Choose it under Network, or open /stop_sign?network={available.OWN}",
            flush=True,
        )


def serve(host: str, port: int, *, browser: bool) -> None:
    """Start the dashboard. If other machines can reach it, first print its address and a QR code."""
    from streamlit.web import cli

    options = [f"--server.address={host}", f"--server.port={port}", f"--server.headless={not browser}"]
    if rooms := address.for_the_room(host):
        import segno

        url, *others = (f"http://{room}:{port}" for room in rooms)
        print(f"Students on this network can open {url}", flush=True)
        segno.make_qr(url).terminal(sys.stdout, compact=sys.stdout.encoding.lower().startswith("utf"))
        if others:
            print(f"If that is not the room's network, as with a VPN, try {' or '.join(others)}")
        sys.stdout.flush()
        # Given an address, Streamlit does not ask an outside service for this machine's public one.
        options.append(f"--browser.serverAddress={rooms[0]}")
    cli.main(["run", str(ROOT / "app.py"), *options], prog_name="advlab")


if __name__ == "__main__":
    main()
