import ast
import asyncio
import subprocess
import sys
import tomllib
import zipfile

import pytest

from advlab import ROOT
from advlab.images.decoding import MAX_MEGABYTES
from benchmarks.dashboard import serve
from benchmarks.visitor import Visitor


def test_the_wheel_serves_the_same_dashboard_on_localhost_with_the_same_settings(tmp_path):
    subprocess.run(
        [sys.executable, "-m", "build", "--wheel", "--no-isolation", "-o", tmp_path, ROOT],
        check=True,
        capture_output=True,
    )
    (wheel,) = tmp_path.glob("*.whl")
    zipfile.ZipFile(wheel).extractall(tmp_path / "site")
    assert "advlab = advlab.cli:main" in next(tmp_path.glob("site/*.dist-info/entry_points.txt")).read_text()

    async def visit(server):
        visitor = await Visitor(server, "digits", "epsilon=16").open()
        await visitor.close()
        return visitor

    command = [sys.executable, "-m", "advlab.cli", "--no-browser", "--port={port}"]
    with serve(command, cwd=tmp_path, PYTHONPATH=str(tmp_path / "site")) as server:
        visitor = asyncio.run(visit(server))
        addresses = {found.laddr.ip for found in server.process.net_connections() if found.status == "LISTEN"}
    assert addresses <= {"127.0.0.1", "::1"}
    assert visitor.scrubber["at"] == 16
    assert not visitor.config.gather_usage_stats


def test_the_server_and_the_reader_have_one_limit_for_uploads():
    config = tomllib.loads((ROOT / ".streamlit/config.toml").read_text())
    assert config["server"]["maxUploadSize"] == MAX_MEGABYTES


def test_community_cloud_finds_requirements_txt_first():
    assert not [name for name in ("uv.lock", "Pipfile", "environment.yml") if (ROOT / name).exists()]


LAYERS = [
    ["attacks"],
    ["images"],
    ["networks"],
    ["accelerate"],
    ["certify"],
    ["photos", "digits", "playground"],
    ["evaluation", "beyond"],
    ["runs"],
    ["server"],
    ["challenges", "classroom"],
    ["ui"],
]


@pytest.mark.parametrize("level", range(len(LAYERS) - 1))
def test_imports_run_one_way(level):
    for part in LAYERS[level]:
        nodes = [
            node for path in ROOT.glob(f"advlab/{part}/**/*.py") for node in ast.walk(ast.parse(path.read_bytes()))
        ]
        imported = [
            f"{node.module}.{name.name}" if isinstance(node, ast.ImportFrom) else name.name
            for node in nodes
            if isinstance(node, ast.Import | ast.ImportFrom)
            for name in node.names
        ]
        above = [f"advlab.{other}" for layer in LAYERS[level:] for other in layer if other != part]
        forbidden = (*above, "streamlit", "plotly", *["torch", "advlab.attacks"] * (part == "digits"))
        forbidden += ("threading", "concurrent") * (part == "runs")
        assert imported
        assert [name for name in imported if name.startswith(forbidden)] == []


def test_a_run_is_described_made_and_judged_without_the_pages():
    program = """
import sys
from advlab.challenges.tasks import TASKS
from advlab.networks import weights
from advlab.runs import outcomes, provenance, victims
from advlab.runs.specification import RunSpec
from advlab.server.runtime import Runtime

spec = RunSpec.of(provenance.sample("stop_sign"), victims.Victim(), "pgd", target=808, epsilon=8, steps=10)
print(spec.goal_in_words, spec.budget_in_words, "photos.pgd" in spec.code(), "torch" in sys.modules)
weights.in_background("resnet34").result.result()
runtime = Runtime()
predict = lambda victim, source: victim.build(runtime).probabilities(source.image)
outcome = outcomes.Outcome.of(spec, list(spec.frames(runtime))[-1], predict, final=True)
print(outcome.succeeded, TASKS["shortest"].rule(outcome.image, predict).score > 0)
print([name for name in sys.modules if name.startswith(("advlab.ui", "streamlit", "torchvision", "sympy"))])
"""
    printed = subprocess.check_output([sys.executable, "-Xutf8", "-c", program], cwd=ROOT, encoding="utf-8")
    assert printed.splitlines() == ["“sombrero” ε = 8, 10 steps True False", "True True", "[]"]
