"""The `advlab` command."""

import argparse
import sys

from advlab import ROOT, LabError
from advlab.networks import catalogue, weights
from advlab.server import offer
from advlab.ui import address


def main() -> None:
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
    fetch = parser.add_subparsers(dest="command").add_parser("download", help="fetch the networks' weights")
    fetch.add_argument("networks", nargs="*", help=f"any of {', '.join(catalogue.PHOTO_NETWORKS)} (default: all)")
    options = parser.parse_args()

    if options.command == "download":
        download(options.networks or list(catalogue.PHOTO_NETWORKS))
    else:
        prepare(options.model, options.device)
        serve(options.host, options.port, browser=not options.no_browser)


def download(names: list[str]) -> None:
    try:
        for name, entry in [(name, catalogue.entry(name)) for name in names]:
            print(f"{entry.title} ({entry.megabytes} MB): {weights.fetch(name)}")
    except (LabError, ValueError) as error:
        sys.exit(str(error))


def prepare(model: str | None, device: str | None) -> None:
    """Any fault in these shows here, before there is a page."""
    try:
        if device:
            from advlab.networks import devices

            devices.choose(device)
            offer.device = device
        if model:
            added = offer.add(model).description
            print(
                f"{added.title} takes {added.takes} pictures and has {added.classes:,} classes. "
                f"Choose it under Network, or open /stop_sign?network={offer.OWN}",
                flush=True,
            )
    except (LabError, ValueError) as error:
        sys.exit(str(error))


def serve(host: str, port: int, *, browser: bool) -> None:
    from streamlit.web import cli

    options = [f"--server.address={host}", f"--server.port={port}", f"--server.headless={not browser}"]
    if room := address.for_the_room(host):
        import segno

        url = f"http://{room}:{port}"
        print(f"Students on this network can open {url}", flush=True)
        segno.make_qr(url).terminal(compact=True)
        sys.stdout.flush()
        # Given an address, Streamlit does not ask an outside service for this machine's public one.
        options.append(f"--browser.serverAddress={room}")
    cli.main(["run", str(ROOT / "app.py"), *options], prog_name="advlab")


if __name__ == "__main__":
    main()
