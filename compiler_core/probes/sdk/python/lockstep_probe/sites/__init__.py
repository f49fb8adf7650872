"""Controls the places where Python code depends on hashes, addresses or directory order.

docs/sites.md has the protocol.
"""

import os
import sys

import lockstep_probe as probe
from lockstep_probe import orders

# Whether lists and reprs are filled straight from a set's table.
LISTS_BYPASS_ITER = sys.version_info >= (3, 13)

_started = False


def pin_all() -> None:
    """Pins all sites in this process, but for those that the run's `sites` file flips."""
    global _started
    if _started:
        return
    _started = True
    from . import identities, listings, registry, sets, uuids

    registry.start_pinning()
    sets.install()
    identities.install()
    uuids.install()
    listings.install()
    if LISTS_BYPASS_ITER:
        from . import loading

        loading.install(os.path.join(os.path.dirname(probe.run_folder), "python-cache"))


def force_set_order() -> None:
    """Sorts or reverses sets, if the run asks for that. Other sites stay as they come."""
    global _started
    forced = {
        dimension: orders.order_of(dimension) == orders.REVERSED
        for dimension in ("heap", "hash-seed")
        if orders.order_of(dimension) in (orders.SORTED, orders.REVERSED)
    }
    if _started or not forced:
        return
    # `list(s)` has to agree with a loop over `s`, which it would not without rewriting all code.
    if LISTS_BYPASS_ITER:
        probe.note("from Python 3.13, sets keep their own order, so a small one takes more runs")
        return
    _started = True
    from . import identities, registry, sets

    registry.forced.update(forced)
    identities.install_for_keys()
    sets.install()
