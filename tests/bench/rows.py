"""What the benchmarks measure, and how they report it."""

import resource
import statistics
import time
from collections.abc import Callable
from dataclasses import dataclass


@dataclass(frozen=True)
class Cost:
    wall: float
    # Of the whole process tree, Lockstep's own work included.
    cpu: float


@dataclass(frozen=True)
class Row:
    measure: str
    baseline: str
    lockstep: str
    result: str
    target: str
    met: bool


def cost_of(work: Callable[[], object]) -> Cost:
    def cpu() -> float:
        usage = resource.getrusage(resource.RUSAGE_CHILDREN)
        return usage.ru_utime + usage.ru_stime

    start = Cost(time.monotonic(), cpu())
    work()
    return Cost(time.monotonic() - start.wall, cpu() - start.cpu)


def ratio_row(
    measure: str, bare: list[float], checked: list[float], limit: float | None, unit: str = "s"
) -> Row:
    ratio = statistics.median(b / a for a, b in zip(bare, checked, strict=True))
    digits = {"s": 2, "ms": 1}.get(unit, 0)
    medians = [f"{statistics.median(values):.{digits}f} {unit}" for values in (bare, checked)]
    target = "" if limit is None else f"at most {limit}"
    return Row(measure, medians[0], medians[1], f"{ratio:.2f}", target, ratio <= (limit or ratio))
