"""The GPU of `--target`, for a probe that generates code for it without a card."""

from typing import NamedTuple

from . import send
from .directives import directives


class GpuTarget(NamedTuple):
    """`name` is such as "sm_90a" or "gfx942"."""

    name: str

    @property
    def is_amd(self) -> bool:
        return self.name.startswith("gfx")

    @property
    def capability(self) -> int:
        """Such as 90, for an NVIDIA GPU."""
        return int(self.name[3:].rstrip("af"))

    @property
    def warp_size(self) -> int:
        return 64 if self.name.startswith("gfx9") else 32

    def require(self, what: str, card: str) -> None:
        """For a script that runs on a real card, which may be of another architecture."""
        if card.rstrip("af") != self.name.rstrip("af") or (self.is_amd and card != self.name):
            self.report_unreached(what, f"the script runs on {card}, and not on the CPU")

    def report_unreached(self, what: str, why: object) -> None:
        """Keeps the check from passing, since `what` has no code for this GPU."""
        reason = str(why).strip().partition("\n")[0][:200]
        send("uncompiled", what=f"{what} was not compiled: {reason}")


def gpu_target() -> GpuTarget | None:
    """None if the check has no target, or if that is the CPU."""
    name = directives.target
    return GpuTarget(name) if name.startswith(("sm_", "gfx")) else None
