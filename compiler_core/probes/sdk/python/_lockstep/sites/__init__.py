"""Controls the lines at which Python code depends on hashes, addresses, chance or directory order.

Such a line is a site. A pinned site behaves the same in every run: a set is walked in sorted order,
and `id()` prints fixed digits. A flipped site behaves in the opposite way. The engine pins all
sites, and bisects on which of them to flip, until one line changes the output. docs/sites.md has
the method. Pinning must not change what a correct program computes.
"""

import os
import sys

import _lockstep

from ..directives import directives

# Whether lists and reprs are filled straight from a set's table.
LISTS_BYPASS_ITER = sys.version_info >= (3, 13)

_started = False


def pin_all() -> None:
    """Pins all sites in this process, but for those that the run's directives flip."""
    global _started
    if _started:
        return
    _started = True
    from . import identities, listings, origins, registry, sets, uuids, values

    registry.start_pinning(values.report)
    origins.install()
    sets.install()
    identities.install()
    uuids.install()
    listings.install()
    if LISTS_BYPASS_ITER:
        from . import loading

        loading.install(os.path.join(os.path.dirname(_lockstep.run_folder), "python-cache"))


def force_set_order() -> None:
    """Sorts or reverses sets, if the run asks for that. Other sites stay as they come."""
    global _started
    forced = {
        dimension: directives.order_of(dimension) == "reversed"
        for dimension in ("heap", "hash-seed")
        if directives.order_of(dimension) in ("sorted", "reversed")
    }
    # `list(s)` has to agree with a loop over `s`. Where it would not, the preloaded library orders
    # the hashes of strings instead.
    if _started or not forced or LISTS_BYPASS_ITER:
        return
    _started = True
    from . import identities, registry, sets

    registry.forced.update(forced)
    identities.install_for_keys()
    sets.install()


def rewrites_code() -> bool:
    return f"{__name__}.loading" in sys.modules
