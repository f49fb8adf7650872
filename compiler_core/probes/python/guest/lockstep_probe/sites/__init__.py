"""Pins every place where Python code depends on hashes, addresses or directory order.

Flipping some of those places and comparing the output finds the line at fault. docs/sites.md has
the protocol.
"""

import os

from . import identities, listings, registry, sets, uuids


def install(run_folder: str) -> None:
    """Pins all sites in this process, but for those that the run's `sites` file flips."""
    if not registry.start(run_folder):
        return
    sets.install()
    identities.install()
    uuids.install()
    listings.install()
    if sets.LISTS_BYPASS_ITER:
        from . import loading

        loading.install(os.path.join(os.path.dirname(os.path.abspath(run_folder)), "python-cache"))
