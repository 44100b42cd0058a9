"""Set up an environment in .venv and use it. This needs only Python 3.11 or newer.

python scripts/run.py [advlab options]    open the dashboard
python scripts/run.py test [options]      run the tests
python scripts/run.py lint                run ruff and mypy
"""

import os
import platform
import re
import shutil
import subprocess
import sys
import sysconfig
import venv
from pathlib import Path

if sys.version_info < (3, 11):  # noqa: UP036
    sys.exit("Adversarial Lab needs Python 3.11 or newer.")

import tomllib

ROOT = Path(__file__).resolve().parent.parent
ENVIRONMENT = ROOT / ".venv"
PYTHON = ENVIRONMENT / ("Scripts/python.exe" if os.name == "nt" else "bin/python")
TORCH_BUILDS = "https://download.pytorch.org/whl/"


def run(*arguments: str, folder: Path = ROOT) -> int:
    """Run a module with the environment's Python, and return its exit status."""
    paths = os.pathsep.join(filter(None, [str(ROOT), os.environ.get("PYTHONPATH")]))
    return subprocess.call([PYTHON, "-m", *arguments], cwd=folder, env=os.environ | {"PYTHONPATH": paths})


def output(*command: str | Path) -> str | None:
    """Run a command and return what it prints, or None if the command is missing or fails."""
    try:
        return subprocess.run(command, capture_output=True, text=True, errors="replace", check=True).stdout
    except (OSError, subprocess.CalledProcessError):
        return None


def without_torch(target: str, macos: str, libc: tuple[str, str]) -> str | None:
    """Return why PyTorch has no build for this Python, or None. `target` is a platform such as "win-arm64"."""
    if target.startswith("darwin"):
        if not target.endswith("arm64"):
            return "Intel Macs. On Apple silicon, use a Python that is built for it"
        return f"macOS {macos}: it needs 14 or newer" if int(macos.split(".")[0]) < 14 else None
    if target.startswith("win"):
        return None if target == "win-amd64" else "Windows on Arm, or a 32-bit Python"
    if target not in ("linux-x86_64", "linux-aarch64"):
        return target
    if libc[0] != "glibc" or [int(part) for part in libc[1].split(".")[:2]] < [2, 28]:
        return "this Linux: it needs glibc 2.28 or newer"
    return None


def torch_index(system: str, has_driver: bool, pip_settings: str) -> str | None:
    """Return the index to install torch from, or None to leave pip's own.

    PyPI's torch brings gigabytes of CUDA on Linux, and none on Windows. An index that the user has set is left alone.
    """
    if re.search(r"\.(extra-index-url|index-url|find-links|no-index)=", pip_settings):
        return None
    build = {("linux", False): "cpu", ("win32", True): "cu130"}.get((system, has_driver))
    return build and TORCH_BUILDS + build


def prepare() -> None:
    """Create or repair the environment. One that runs and has torch is never replaced."""
    probe = "import importlib.util as u, sys; print(sys.version, u.find_spec('torch') is not None)"
    found = (output(PYTHON, "-c", probe) or "").strip()
    if not found.endswith("True"):
        target = f"darwin-{platform.machine()}" if sys.platform == "darwin" else sysconfig.get_platform()
        if cause := without_torch(target, platform.mac_ver()[0], platform.libc_ver()):
            sys.exit(f"PyTorch has no build for {cause}. A lab on another computer works from this one's browser.")
        if not found.startswith(sys.version):
            make_anew()


def make_anew() -> None:
    """Create the environment. An old one is cleared only if it never got torch, or if this script made it."""
    if ENVIRONMENT.is_symlink() or ENVIRONMENT.is_file() or any(ENVIRONMENT.glob("*")):
        is_ours = (ENVIRONMENT / "installed-run-time.txt").exists() and os.path.lexists(PYTHON)
        has_torch = any(ENVIRONMENT.glob("**/site-packages/torch"))
        if ENVIRONMENT.is_symlink() or not (ENVIRONMENT / "pyvenv.cfg").exists() or (has_torch and not is_ours):
            sys.exit(
                f"{ENVIRONMENT} does not work with this Python, and may hold your work. Move it away or delete it."
            )
        print(f"{ENVIRONMENT} does not work with this Python, so it is made anew.", flush=True)
    venv.create(ENVIRONMENT, clear=True, symlinks=os.name != "nt")


def pip(*arguments: str) -> int:
    """Run `pip install` in the environment, and return its exit status."""
    return run("pip", "install", "--disable-pip-version-check", *arguments)


def install(name: str, requirements: list[str]) -> None:
    """Install a list of requirements, unless that very list has been installed already."""
    done, wanted = ENVIRONMENT / f"installed-{name}.txt", "\n".join(requirements)
    if done.exists() and done.read_text(encoding="utf-8") == wanted:
        return
    if not output(PYTHON, "-m", "pip", "--version") and not output(PYTHON, "-m", "ensurepip"):
        sys.exit("This Python has no pip. On Debian or Ubuntu, install the package python3-venv, and run this again.")
    print(f"Installing the {name} requirements. The first time, this takes a few minutes.", flush=True)
    if torch := [line for line in requirements if line.startswith("torch")]:
        settings = output(PYTHON, "-m", "pip", "config", "list") or ""
        index = torch_index(sys.platform, bool(output("nvidia-smi", "-L")), settings)
        if index and pip("--index-url", index, "--retries", "1", *torch):
            print(f"{index} did not serve, so torch comes from PyPI.", flush=True)
    if pip(*requirements):
        sys.exit(
            "Installing failed, for the reason above. Run this again to go on. "
            f"If Python {platform.python_version()} is too new for a package, run it with an older one."
        )
    done.write_text(wanted, encoding="utf-8")


def main(arguments: list[str]) -> int:
    """Install what the command needs, run it, and return its exit status."""
    prepare()
    lines = (ROOT / "requirements.txt").read_text(encoding="utf-8").splitlines()
    extras = tomllib.loads((ROOT / "pyproject.toml").read_text(encoding="utf-8"))["project"]["optional-dependencies"]
    install("run-time", [line for line in lines if line and not line.startswith("#")])

    if arguments[:1] == ["test"]:
        install("test", extras["test"] + extras["onnx"] + extras["cluster"])
        if not (shutil.which("chromium-headless-shell") or shutil.which("chromium")):
            run("playwright", "install", "chromium")
        return run("pytest", *arguments[1:])
    if arguments == ["lint"]:
        install("lint", extras["lint"])
        return run("ruff", "check", ".") or run("ruff", "format", "--check", ".") or run("mypy")
    return run("advlab.cli", *arguments, folder=Path.cwd())  # Where the user's own paths start from.


if __name__ == "__main__":
    try:
        sys.exit(main(sys.argv[1:]))
    except KeyboardInterrupt:
        sys.exit(130)
