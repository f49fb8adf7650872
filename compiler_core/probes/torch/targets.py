"""Compiles a graph that runs on the CPU for the check's GPU too, with no card.

A forked child pretends to have the card, so the script's own process stays as it is. The child
takes the forward or backward graph that AOTAutograd has made, moves its fake tensors to that card,
and goes on with Inductor's back end. The kernels are compiled and never loaded. All that is another
unit of the same name. The earlier stages cannot be repeated so, since autograd needs a real device.
"""

import contextlib
import importlib
import os
import sys
import warnings
from collections.abc import Callable, Sequence
from types import SimpleNamespace
from typing import Any

from lockstep_probe import (
    Function,
    GpuTarget,
    Kind,
    Stage,
    current_unit,
    gpu_target,
    identity,
    observing,
    running,
    unobserved,
)

from .graphs import graph_text


def _set(path: str, value: object) -> None:
    """Replaces "module:name" or "module:Class.name", and all imported copies of a function."""
    module, _, names = path.partition(":")
    owner = importlib.import_module(module)
    *classes, name = names.split(".")
    for each in classes:
        owner = getattr(owner, each)
    old = getattr(owner, name, None)
    setattr(owner, name, staticmethod(value) if classes and callable(value) else value)
    if callable(old) and not classes:
        for other in [each for key, each in sys.modules.items() if key.startswith("torch.")]:
            if vars(other).get(name) is old:
                setattr(other, name, value)


def _always(result: object) -> Callable[..., object]:
    return lambda *_, **__: result


def _pretend_to_have(gpu: GpuTarget) -> None:
    """Only the architecture is the target's. The sizes are those of a typical large card."""
    torch = sys.modules["torch"]
    major, minor = (
        (int(gpu.name[3:-2]), int(gpu.name[-2])) if gpu.is_amd else divmod(gpu.capability, 10)
    )
    card = SimpleNamespace(
        name="a described card",
        gcnArchName=gpu.name,
        major=major,
        minor=minor,
        warp_size=gpu.warp_size,
        multi_processor_count=128,
        regs_per_multiprocessor=65536,
        max_threads_per_multi_processor=2048,
        max_threads_per_block=1024,
        shared_memory_per_block=65536,
        shared_memory_per_multiprocessor=65536,
        L2_cache_size=1 << 25,
        total_memory=1 << 36,
    )
    if gpu.is_amd:
        torch.version.hip = torch.version.hip or "7.0.0"
    backend = ("hip", gpu.name) if gpu.is_amd else ("cuda", gpu.capability)
    target = importlib.import_module("triton.backends.compiler").GPUTarget(*backend, gpu.warp_size)
    driver = importlib.import_module("triton.runtime.driver").driver
    driver.set_active(SimpleNamespace(get_current_target=_always(target)))
    interface = "torch._dynamo.device_interface:CudaInterface"
    for owner in ("torch.cuda:", f"{interface}."):
        _set(f"{owner}get_device_properties", _always(card))
        _set(f"{owner}current_device", _always(0))
        _set(f"{owner}device_count", _always(1))
        _set(f"{owner}device", _always(contextlib.nullcontext()))
        _set(f"{owner}set_device", _always(None))
        _set(f"{owner}synchronize", _always(None))
    _set("torch.cuda:get_device_capability", _always((major, minor)))
    _set("torch.utils._triton:has_triton", _always(True))
    _set("torch._inductor.runtime.triton_helpers:set_driver_to_gpu", _always(None))
    tuner = importlib.import_module("torch._inductor.runtime.triton_heuristics").CachingAutotuner
    precompile = tuner.precompile
    tuner.precompile = lambda self, *_, **__: precompile(self, warm_cache_only=True)


def _on_card(value: Any) -> Any:
    torch = sys.modules["torch"]
    card = torch.device("cuda", 0)
    if hasattr(value, "fake_device"):
        value.fake_device = card
    return card if isinstance(value, torch.device) else value


def _move(gm: Any, inputs: Sequence[Any]) -> None:
    for_each = sys.modules["torch.fx.node"].map_aggregate
    for_each(list(inputs), _on_card)
    for module in (each for each in gm.modules() if hasattr(each, "graph")):
        for node in module.graph.nodes:
            node.args, node.kwargs = for_each((node.args, node.kwargs), _on_card)
            for_each(node.meta.get("val"), _on_card)
        module.recompile()


def _architecture_of(device: Any) -> str:
    torch = sys.modules["torch"]
    card = torch.cuda.get_device_properties(device)
    return (
        str(card.gcnArchName).partition(":")[0]
        if torch.version.hip
        else f"sm_{card.major}{card.minor}"
    )


def _in_child(work: Callable[[], object], gpu: GpuTarget, name: str) -> None:
    with warnings.catch_warnings():
        warnings.simplefilter("ignore", DeprecationWarning)
        child = os.fork()
    if child != 0:
        if status := os.waitstatus_to_exitcode(os.waitpid(child, 0)[1]):
            gpu.report_unreached(name, f"the compile ended with status {status}")
        return
    try:
        work()
    except Exception as error:
        gpu.report_unreached(name, f"{type(error).__name__}: {error}")
    finally:
        os._exit(0)


def also_for_target(back_end: Function) -> Function:
    """Wraps the function that takes a graph and its inputs to code, inside that graph's unit."""
    if (gpu := gpu_target()) is None:
        return back_end

    def compile_twice(gm: Any, inputs: Sequence[Any], *arguments: Any, **keywords: Any) -> Any:
        unit = current_unit()
        on_card = [each for each in inputs if getattr(each, "is_cuda", False)]
        if on_card:
            with observing("find the card's architecture", essential=True):
                gpu.require("Inductor's code", _architecture_of(on_card[0].device))
        if unit is None or on_card:
            return back_end(gm, inputs, *arguments, **keywords)
        own = unit.identity
        direction = "backward" if keywords.get("is_backward") else "forward"
        twin = identity(own.name, (own.variant, direction), [f"{direction} on {gpu.name}"], "torch")

        def compile_for_card() -> None:
            _pretend_to_have(gpu)
            _move(gm, inputs)
            stage = Stage(
                "compile",
                Kind.DRIVER,
                gm,
                ir_text=graph_text,
                identity=lambda: twin,
                origin="AOTAutograd",
            )
            # Nothing can be timed without a card.
            untimed = sys.modules["torch._inductor.config"].patch(max_autotune=False)
            with unobserved(), running(stage), untimed:
                back_end(gm, inputs, *arguments, **keywords)

        _in_child(compile_for_card, gpu, own.name)
        return back_end(gm, inputs, *arguments, **keywords)

    return compile_twice
