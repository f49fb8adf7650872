"""Where things are, for the tools that `dev` runs with the environment's Python."""

import sys
from pathlib import Path

ROOT = Path(__file__).resolve().parent.parent
DEV = ROOT / "dev"
DIST = ROOT / "bazel-bin" / "dist"
ENVIRONMENT = Path(sys.prefix)


def say(message: str) -> None:
    print(f"dev: {message}", file=sys.stderr, flush=True)
