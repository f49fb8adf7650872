"""Virtual environments with pinned Python compilers, made once and kept between test runs."""

import fcntl
import json
import os
import shutil
import subprocess
import sys
from collections.abc import Callable, Sequence
from pathlib import Path

import pytest

CACHE = Path(os.environ.get("XDG_CACHE_HOME") or Path.home() / ".cache") / "lockstep"
TOOLS = CACHE / "env" / "bin"
UV = [str(TOOLS / "uv"), "--quiet", "--no-config"]
# The system's certificates, so that a site's own package mirror is trusted.
UV_ENVIRONMENT = {**os.environ, "UV_NATIVE_TLS": "true"}
CONDA_FORGE = ["--override-channels", "-c", "conda-forge"]
# The oldest, the environment's, and those whose lists bypass a set's iterator.
VERSIONS = ["3.10", "3.12", "3.13", "3.14"]
TEST_TOOLS = ("pytest", "pytest-xdist")
NUMBA = ("numba-cuda==0.5.0", "numba==0.65.1", "numpy<2.5")
# A request that is part of one of these is served from it, which saves a few hundred megabytes.
SHARED_PINS = (
    frozenset({"dace==2.0.0a6", "gt4py==1.2.1"}),
    frozenset({"dace==2.0.0a5", "gt4py==1.2.0"}),
    frozenset({"numpy==2.6.0", "tilelang==0.1.12", "torch==2.16.0"}),
)
# Limits that a release needs but does not declare. NetworkX 3.6 changed `immediate_dominators`.
# NumPy 2.5 dropped `row_stack`.
MISSING_LIMITS = {"dace==1.0.2": "networkx<3.6", "numba-cuda[cu13]==0.30.4": "numpy<2.5"}


def python_with(pins: Sequence[str]) -> Path:
    """The interpreter of an environment that has `pins`, pytest and pytest-xdist."""
    wanted = frozenset(pins) - set(TEST_TOOLS)
    packages = sorted(next((shared for shared in SHARED_PINS if wanted <= shared), wanted))
    name = "+".join(packages).replace("==", "-")
    return _once(name, lambda venv: _create(venv, packages))


def newest_pins(packages: Sequence[str]) -> list[str]:
    """Pins each package to the newest release that can be installed, counting pre-releases of DaCe.

    GT4Py is built on those.
    """
    resolve = [*UV, "pip", "compile", "--no-annotate", "--no-header", "--refresh", "-"]
    resolve += ["--python", str(TOOLS / "python3")]
    resolve += ["--prerelease=allow"] if "dace" in packages else []
    lines = subprocess.check_output(
        resolve, input="\n".join(packages), text=True, env=UV_ENVIRONMENT
    )
    versions = dict(line.split("==") for line in lines.split())
    return [f"{name}=={versions[name.split('[')[0]]}" for name in packages]


def newest_conda_prefix(packages: Sequence[str]) -> Path:
    """A prefix with the newest release of each package that conda-forge can install."""
    if shutil.which("micromamba") is None:
        pytest.skip("it takes micromamba to find conda-forge's newest releases")
    solve = ["micromamba", "create", "--dry-run", "--json", "--yes", "-p", str(CACHE / "dry-run")]
    plan = json.loads(subprocess.check_output([*solve, *CONDA_FORGE, *packages]))
    versions = {package["name"]: package["version"] for package in plan["actions"]["LINK"]}
    pins = [f"{name}={versions[name]}" for name in packages]
    return conda_prefix("+".join(pins), pins)


def python_for(version: str) -> str:
    """An interpreter of that version with pytest, from conda-forge."""
    if version == f"3.{sys.version_info.minor}":
        return sys.executable
    return str(conda_prefix(f"python-{version}", [f"python={version}", "pytest"]) / "bin/python")


def cuda_of_version(version: str) -> Path:
    """The prefix of conda-forge's nvcc and NVRTC."""
    return conda_prefix(f"cuda-{version}", [f"cuda-nvcc={version}", f"cuda-nvrtc-dev={version}"])


def conda_prefix(name: str, packages: Sequence[str]) -> Path:
    python = conda_python(name, packages)
    if python is None:
        pytest.skip(f"it takes micromamba, mamba or conda to install {packages[0]}")
    return python.parent.parent


def conda_python(name: str, packages: Sequence[str]) -> Path | None:
    """The interpreter among conda-forge's `packages`. None if there is no installer."""
    installer = next(filter(None, map(shutil.which, ["micromamba", "mamba", "conda"])), None)
    if installer is None:
        return None
    command = [installer, "create", "--yes", "--quiet", *CONDA_FORGE]
    return _once(
        name, lambda prefix: subprocess.run([*command, "-p", str(prefix), *packages], check=True)
    )


def debian_root() -> Path:
    """The least that Debian 12 can be, with this machine's way to the packages. It takes root."""

    def create(root: Path) -> None:
        subprocess.run(["debootstrap", "--variant=minbase", "bookworm", root], check=True)
        shutil.copy("/etc/hosts", root / "etc")
        settings = ["apt-config", "dump", "--no-empty", "Acquire"]
        (root / "etc/apt/apt.conf.d/99host").write_bytes(subprocess.check_output(settings))

    return _once("debian-12", create).parent.parent


def _once(name: str, create: Callable[[Path], object]) -> Path:
    prefix = CACHE / "venvs" / name
    prefix.parent.mkdir(parents=True, exist_ok=True)
    with (prefix.parent / f"{name}.lock").open("w") as lock:
        fcntl.flock(lock, fcntl.LOCK_EX)
        if not (prefix / "complete").exists():
            shutil.rmtree(prefix, ignore_errors=True)
            create(prefix)
            (prefix / "complete").touch()
    return prefix / "bin" / "python"


def _create(venv: Path, packages: list[str]) -> None:
    subprocess.run(
        [*UV, "venv", "--python", TOOLS / "python3", venv], check=True, env=UV_ENVIRONMENT
    )
    # A run's writes are thrown away, so bytecode that is not compiled now is compiled every time.
    install = [*UV, "pip", "install", "--compile-bytecode", "--python", str(venv / "bin/python")]
    limits = [MISSING_LIMITS[pin] for pin in packages if pin in MISSING_LIMITS]
    subprocess.run([*install, *packages, *limits, *TEST_TOOLS], check=True, env=UV_ENVIRONMENT)


if __name__ == "__main__":
    print(python_with(sys.argv[1:]))
