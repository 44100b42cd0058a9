import os
import tempfile

import hypothesis
import pytest

from advlab import ROOT, digits, photos
from advlab.runs import listings
from benchmarks.common import read_photos
from tests import postgresql

# Two processes of tests, their servers and their browsers share the cores. Threads that spin would starve the rest.
os.environ.setdefault("OMP_NUM_THREADS", "1")
os.environ.setdefault("OMP_WAIT_POLICY", "PASSIVE")
# Faulting in a large tensor's pages takes longer than computing on it, and huge pages halve that.
os.environ.setdefault("THP_MEM_ALLOC_ENABLE", "1")

# The stock pipelines download without advlab, and fail if the machine sets this to years.
os.environ["HF_HUB_ETAG_TIMEOUT"] = "600"

# Tests of the home page would each load a network that they don't use. Preloading has tests of its own.
os.environ["ADVLAB_PRELOAD"] = "0"

# No test touches its user's own rooms.
_rooms = tempfile.TemporaryDirectory(ignore_cleanup_errors=True)
os.environ["ADVLAB_DATABASE_URL"] = f"sqlite:///{_rooms.name}/rooms.sqlite3"

hypothesis.settings.register_profile("quick", max_examples=25, derandomize=True, deadline=None, database=None)
hypothesis.settings.load_profile("quick")


def pytest_addoption(parser):
    parser.addoption("--long", action="store_true", help="run the long tests, in place of the others")
    parser.addoption("--walk-seed", type=int, default=0, help="the seed of the random walk over the pages")
    parser.addoption("--walk-rounds", type=int, default=1, help="its rounds on each page, of 22 moves")


def pytest_collection_modifyitems(config, items):
    def is_wanted(item):
        long = "long" in item.keywords or "public_images" in item.fixturenames  # A clone does not have those.
        return long == config.getoption("--long") and all(mark.args[0] for mark in item.iter_markers("only_if"))

    wanted = {item: is_wanted(item) for item in items}
    config.hook.pytest_deselected(items=[item for item in items if not wanted[item]])
    # The slowest begin at once, so that one process is not left with them at the end.
    items[:] = sorted(filter(wanted.get, items), key=lambda item: item.path.name != "test_success_rates.py")


@pytest.fixture
def run_listing(tmp_path, monkeypatch, capsys):
    """Run a page's program beside a downloaded image, and return what it prints."""

    def run(program, image):
        monkeypatch.chdir(tmp_path)
        image.save(listings.FILE)
        capsys.readouterr()
        exec(program, {})
        return capsys.readouterr().out.strip()

    return run


@pytest.fixture(scope="session")
def lab():
    return digits.load()


@pytest.fixture(scope="session")
def network():
    return photos.load_network()


@pytest.fixture(scope="session")
def sign():
    return photos.sample()


@pytest.fixture(scope="session")
def public_images():
    folder = ROOT.parent / "shared/images"
    if not folder.exists():
        pytest.skip("The public test images are not in ../shared/images.")
    return folder


@pytest.fixture(scope="session")
def public_photos(public_images):
    return read_photos(public_images / "photos")


@pytest.fixture(scope="session")
def postgresql_url():
    with postgresql.server() as url:
        yield url
