"""Set up an environment in .venv and use it. This needs only Python 3.11 or newer.

python scripts/run.py [advlab options]    open the dashboard
python scripts/run.py test [options]      run the tests
python scripts/run.py lint                run ruff and mypy
"""

import os
import shutil
import subprocess
import sys
import venv
from pathlib import Path

if sys.version_info < (3, 11):  # noqa: UP036
    sys.exit("Adversarial Lab needs Python 3.11 or newer.")

import tomllib

ROOT = Path(__file__).resolve().parent.parent
ENVIRONMENT = ROOT / ".venv"
PYTHON = ENVIRONMENT / ("Scripts/python.exe" if os.name == "nt" else "bin/python")


def run(*arguments: str, folder: Path = ROOT) -> None:
    paths = os.pathsep.join(filter(None, [str(ROOT), os.environ.get("PYTHONPATH")]))
    if status := subprocess.call([PYTHON, "-m", *arguments], cwd=folder, env=os.environ | {"PYTHONPATH": paths}):
        sys.exit(status)


def install(name: str, requirements: list[str]) -> None:
    """Install a list of requirements, unless that very list has been installed already."""
    done, wanted = ENVIRONMENT / f"installed-{name}.txt", "\n".join(requirements)
    if not done.exists() or done.read_text(encoding="utf-8") != wanted:
        print(f"Installing the {name} requirements. The first time, this takes a few minutes.", flush=True)
        run("pip", "install", "--quiet", *requirements)
        done.write_text(wanted, encoding="utf-8")


def main(arguments: list[str]) -> None:
    if not PYTHON.exists():
        venv.create(ENVIRONMENT, with_pip=True, symlinks=os.name != "nt")
    lines = (ROOT / "requirements.txt").read_text(encoding="utf-8").splitlines()
    extras = tomllib.loads((ROOT / "pyproject.toml").read_text(encoding="utf-8"))["project"]["optional-dependencies"]
    install("run-time", [line for line in lines if line and not line.startswith("#")])

    if arguments[:1] == ["test"]:
        install("test", extras["test"])
        if not shutil.which("chromium"):
            run("playwright", "install", "chromium")
        run("pytest", *arguments[1:])
    elif arguments == ["lint"]:
        install("lint", extras["lint"])
        run("ruff", "check", ".")
        run("ruff", "format", "--check", ".")
        run("mypy")
    else:
        run("advlab.cli", *arguments, folder=Path.cwd())  # Where the user's own paths start from.


if __name__ == "__main__":
    try:
        main(sys.argv[1:])
    except KeyboardInterrupt:
        sys.exit(130)
