"""Where things are, for the tools that `dev` runs with the environment's Python."""

import subprocess
import sys
from pathlib import Path

ROOT = Path(__file__).resolve().parent.parent
DEV = ROOT / "dev"
DIST = ROOT / "bazel-bin" / "dist"
ENVIRONMENT = Path(sys.prefix)


def say(message: str) -> None:
    print(f"dev: {message}", file=sys.stderr, flush=True)


def build_with(options: list[str], target: str) -> Path:
    """Builds in another configuration, and returns what is `bazel-bin` for that one."""
    subprocess.run([DEV, "bazel", "build", *options, target], check=True)
    info = [str(DEV), "bazel", "info", *(word for word in options if word.startswith("--config"))]
    return Path(subprocess.check_output([*info, "bazel-bin"], text=True).strip())
