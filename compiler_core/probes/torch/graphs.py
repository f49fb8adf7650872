"""Prints the IRs of torch.compile: FX graphs, Inductor's operations and its schedule."""

import re
from typing import Any

_ADDRESS = re.compile(r" at 0x[0-9a-f]+")


def graph_text(graph: Any) -> str:
    """Takes a graph or a graph module. A module's text includes the graphs of its children."""
    if not hasattr(graph, "named_modules"):
        return _ADDRESS.sub("", str(graph)) + "\n"
    modules = [(name, each) for name, each in graph.named_modules() if hasattr(each, "graph")]
    return "".join(f"{name} {graph_text(each.graph)}".lstrip() for name, each in modules)


def input_types(inputs: Any) -> list[str]:
    """Symbolic sizes are left out, since looking at one would add a guard to the compile."""

    def type_of(value: Any) -> str:
        if not hasattr(value, "dtype") or not hasattr(value, "device"):
            return type(value).__name__
        sizes = [] if value.is_nested else value.shape
        shape = ",".join(str(size) if isinstance(size, int) else "?" for size in sizes)
        return f"{str(value.dtype).removeprefix('torch.')}[{shape}] on {value.device.type}"

    return [type_of(each) for each in inputs]


def operations_text(lowering: Any) -> str:
    """The graph comes first, since an operation's body cannot be printed without running it."""
    lines = [graph_text(lowering.graph)]
    for operation in lowering.operations:
        origins = sorted(node.name for node in operation.origins)
        lines.append(f"{operation.get_operation_name()} = {type(operation).__name__}{origins}\n")
    return "".join(lines)


def schedule_text(lowering: Any, nodes: Any) -> str:
    lines = [f"{type(node).__name__} {node.get_name()}\n" for node in nodes]
    return operations_text(lowering) + "".join(lines)
