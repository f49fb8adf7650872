"""Lets pip build from a checkout or a git URL. `./dev` sets up all that the build needs."""

import os
import subprocess
from pathlib import Path


def build_wheel(
    wheel_directory: str, config_settings: object = None, metadata_directory: object = None
) -> str:
    dev = Path(__file__).parent.parent / "dev"
    # pip's isolation would hide the packages of the Python that sets up the environment.
    environment = {name: value for name, value in os.environ.items() if name != "PYTHONPATH"}
    try:
        command = [str(dev), "package", "--only", "wheel", wheel_directory]
        return Path(subprocess.check_output(command, env=environment, text=True).strip()).name
    finally:
        # pip is about to remove this checkout, so its outputs would never be used again.
        if "/pip-req-build-" in str(dev) or "/pip-install-" in str(dev):
            subprocess.call([dev, "bazel", "clean", "--expunge"], env=environment)
