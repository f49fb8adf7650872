"""Virtual environments with pinned Python compilers, made once and kept between test runs."""

import fcntl
import os
import shutil
import subprocess
import sys
from collections.abc import Sequence
from pathlib import Path

TEST_TOOLS = ("pytest", "pytest-xdist")
# A request that is part of one of these is served from it, which saves a few hundred megabytes.
SHARED_PINS = (
    frozenset({"dace==2.0.0a6", "gt4py==1.2.1"}),
    frozenset({"dace==2.0.0a5", "gt4py==1.2.0"}),
)
# Limits that a release needs but does not declare. NetworkX 3.6 changed `immediate_dominators`.
MISSING_LIMITS = {"dace==1.0.2": "networkx<3.6"}


def python_with(pins: Sequence[str]) -> Path:
    """The interpreter of an environment that has `pins`, pytest and pytest-xdist."""
    wanted = frozenset(pins) - set(TEST_TOOLS)
    packages = sorted(next((shared for shared in SHARED_PINS if wanted <= shared), wanted))
    cache = Path(os.environ.get("XDG_CACHE_HOME") or Path.home() / ".cache") / "lockstep"
    name = "+".join(packages).replace("==", "-")
    venv = cache / "venvs" / name
    venv.parent.mkdir(parents=True, exist_ok=True)
    with (venv.parent / f"{name}.lock").open("w") as lock:
        fcntl.flock(lock, fcntl.LOCK_EX)
        if not (venv / "complete").exists():
            _create(venv, packages, tools=cache / "env" / "bin")
            (venv / "complete").touch()
    return venv / "bin" / "python"


def _create(venv: Path, packages: list[str], tools: Path) -> None:
    shutil.rmtree(venv, ignore_errors=True)
    uv = [str(tools / "uv"), "--quiet", "--no-config"]
    # The system's certificates, so that a site's own package mirror is trusted.
    environment = {**os.environ, "UV_NATIVE_TLS": "true"}
    subprocess.run([*uv, "venv", "--python", tools / "python3", venv], check=True, env=environment)
    # A run's writes are thrown away, so bytecode that is not compiled now is compiled every time.
    install = [*uv, "pip", "install", "--compile-bytecode", "--python", str(venv / "bin/python")]
    limits = [MISSING_LIMITS[pin] for pin in packages if pin in MISSING_LIMITS]
    subprocess.run([*install, *packages, *limits, *TEST_TOOLS], check=True, env=environment)


if __name__ == "__main__":
    print(python_with(sys.argv[1:]))
