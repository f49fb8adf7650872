"""Records the choices that Inductor makes by timing.

A Triton kernel is tuned at its first launch, and that choice is a unit of its own. With
`max-autotune`, templates are timed while a graph is compiled. That choice changes the graph's code,
so it is a result of the graph's unit, after the graph that it was made for.
"""

import os
import sys
from types import ModuleType
from typing import Any

from lockstep_probe import after_import, afterwards, hook, identity, report_code, report_unit

from .graphs import graph_text


def _record_configuration(_: Any, tuner: Any, *__: Any, **___: Any) -> None:
    kernel = tuner.fn.__name__
    tuning = identity(kernel, tuner.fn.src, [f"tuned for {tuner.size_hints}"], "torch")
    report_unit(tuning, "autotune", [("autotune winner", f"{tuner.launchers[0].config}\n")])


def _record_template(
    timings: dict[Any, float], _cache: Any, choices: Any, op: str, *_: Any, **__: Any
) -> None:
    if not timings:
        return
    winner = min(timings, key=timings.__getitem__)
    # A template's name has a counter in it.
    name = winner.name.rstrip("0123456789")
    graph = graph_text(sys.modules["torch._inductor.virtualized"].V.graph.graph)
    choice = f"{op}: choice {choices.index(winner)}, {name} {getattr(winner, 'description', '')}\n"
    report_code("autotune", [("graph before autotuning", graph), ("autotune winner", choice)])


def _apply_remedy(config: ModuleType) -> None:
    if os.environ.get("LOCKSTEP_TORCH_AUTOTUNE_POINTWISE") == "0":
        config.triton.autotune_pointwise = False


def install() -> None:
    heuristics = "torch._inductor.runtime.triton_heuristics"
    hook(heuristics, "CachingAutotuner.autotune_to_one_config", afterwards(_record_configuration))
    hook("torch._inductor.codecache", "PersistentCache.lookup", afterwards(_record_template))
    after_import("torch._inductor.config", _apply_remedy)
