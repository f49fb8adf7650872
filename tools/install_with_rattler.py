"""install_with_rattler.py PREFIX SPEC...: makes a conda-forge environment without conda.

Runs on the machine's own Python, before the environment exists.
"""

from __future__ import annotations

import asyncio
import sys

import rattler


async def install(prefix: str, specs: list[str]) -> None:
    records = await rattler.solve(
        ["conda-forge"], specs, virtual_packages=rattler.VirtualPackage.detect()
    )
    await rattler.install(records, prefix, show_progress=sys.stderr.isatty())


if __name__ == "__main__":
    asyncio.run(install(sys.argv[1], sys.argv[2:]))
