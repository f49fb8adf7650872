"""Writes a call on an SDFG as Python source, which needs only the saved SDFG and its packages."""

import ast
import enum
import inspect
import sys
from collections.abc import Callable
from typing import Any

from lockstep_probe import is_a

_DEEPEST_VALUE = 8
_SCRIPT = '''\
"""Runs {stage} on the SDFG that went into it, and writes the result to after.txt."""

import json
import pathlib
import re

import dace
{preamble}

def altered(made, **fields):
    vars(made).update(fields)
    return made


here = pathlib.Path(__file__).parent
sdfg = dace.SDFG.from_file(str(here / "before.sdfg"))
arguments = [
{arguments}]
keywords = {keywords}
print("running {stage}")
result = {function}(*arguments, **keywords)
{ending}
(here / "after.txt").write_text(text)
'''
_WITH_CODE = 'text = "".join(code.clean_code for code in result)'
_WITH_SDFG = """\
sdfg.validate()
text = re.sub(r'.*"(guid|hash)": .*\\n', "", json.dumps(sdfg.to_json(), indent=1))
# The JSON sorts the edges, but their order reaches the code.
for part in sdfg.all_sdfgs_recursive():
    for state in part.all_states():
        for edge in state.edges():
            source, target = state.node_id(edge.src), state.node_id(edge.dst)
            text += f"\\n{state.label}: {source}.{edge.src_conn} -> {target}.{edge.dst_conn}"\
"""


def _names_bound(statement: ast.stmt) -> set[str]:
    if isinstance(statement, ast.FunctionDef | ast.ClassDef):
        return {statement.name}
    if isinstance(statement, ast.Import | ast.ImportFrom):
        return {(alias.asname or alias.name).partition(".")[0] for alias in statement.names}
    if isinstance(statement, ast.Assign):
        return {target.id for target in statement.targets if isinstance(target, ast.Name)}
    return {ast.unparse(statement.target)} if isinstance(statement, ast.AnnAssign) else set()


def _definition(module: Any, name: str) -> list[str]:
    """The statements of a module that it takes to define a name."""
    statements = ast.parse(inspect.getsource(module)).body
    names: set[str] = set()
    wanted = {name}
    while wanted != names:
        names = wanted
        needed = [each for each in statements if _names_bound(each) & names]
        nodes = (node for each in needed for node in ast.walk(each))
        wanted = names | {node.id for node in nodes if isinstance(node, ast.Name)}
    texts = [ast.unparse(each) for each in needed]
    return [f"\n\n{text}\n" if "\n" in text else text for text in texts]


class ScriptWriter:
    def __init__(self, sdfg: Any) -> None:
        self._sdfg = sdfg
        self._preamble = {"import dace": None}

    def script(
        self, stage: str, function: Callable[..., Any], arguments: Any, keywords: Any
    ) -> str:
        return _SCRIPT.format(
            stage=stage,
            function=self._name(function),
            arguments="".join(f"    {self._source(each)},\n" for each in arguments),
            keywords=self._source(keywords),
            preamble="".join(f"{text}\n" for text in list(self._preamble)[1:]),
            ending=_WITH_CODE if stage == "generate_code" else _WITH_SDFG,
        )

    def _name(self, thing: Any) -> str:
        module = sys.modules[thing.__module__]
        top = thing.__qualname__.partition(".")[0]
        if "<" in thing.__qualname__:
            raise ValueError(f"{thing.__qualname__} is local to a function")
        # A script or a test cannot be imported without running it, or at all.
        if "." in module.__name__ or "-packages/" in getattr(module, "__file__", "-packages/"):
            self._preamble[f"from {module.__name__} import {top}"] = None
        else:
            self._preamble |= dict.fromkeys(_definition(module, top))
        return str(thing.__qualname__)

    def _part_of_sdfg(self, value: Any) -> str | None:
        if value is self._sdfg:
            return "sdfg"
        for number, region in enumerate(self._sdfg.cfg_list):
            if value is region:
                return f"sdfg.cfg_list[{number}]"
            for index, block in enumerate(region.nodes()):
                place = f"sdfg.cfg_list[{number}].node({index})"
                if value is block:
                    return place
                if is_a(block, "SDFGState") and any(value is node for node in block.nodes()):
                    return f"{place}.node({block.node_id(value)})"
        return None

    def _source(self, value: Any, depth: int = 0, owner: Any = None) -> str:
        """An expression for the value. What cannot be written, mostly caches, becomes "None"."""

        def inner(each: Any) -> str:
            return self._source(each, depth + 1, owner)

        source = "None"
        if isinstance(value, enum.Enum):
            source = f"{self._name(type(value))}[{value.name!r}]"
        elif value is None or type(value) in {bool, int, float, str, bytes}:
            source = repr(value)
        elif depth > _DEEPEST_VALUE:
            pass
        elif isinstance(value, dict):
            source = "{" + ", ".join(f"{inner(key)}: {inner(value[key])}" for key in value) + "}"
        elif type(value) is list:
            source = f"[{', '.join(map(inner, value))}]"
        elif type(value) in {tuple, set, frozenset}:
            source = f"{type(value).__name__}([{', '.join(map(inner, value))}])"
        elif inspect.isclass(value) or inspect.isfunction(value):
            source = "None" if "<" in value.__qualname__ else self._name(value)
        elif is_a(value, "PatternNode"):
            names = (name for name in dir(owner) if inspect.getattr_static(owner, name) is value)
            source = f"{self._name(owner)}.{next(names)}"
        elif is_a(value, "Basic"):
            source = f"dace.symbolic.pystr_to_symbolic({str(value)!r})"
        elif (part := self._part_of_sdfg(value)) is not None:
            source = part
        elif is_a(value, "SubgraphView"):
            entry = [value.entry] if is_a(value, "ScopeSubgraphView") else []
            parts = ", ".join(map(inner, [value.graph, value.nodes(), *entry]))
            source = f"{self._name(type(value))}({parts})"
        elif hasattr(value, "__dict__") and not is_a(value, "Graph"):
            source = self._object(value, depth)
        return source

    def _object(self, value: Any, depth: int) -> str:
        kind = type(value)
        fields = {key: self._source(each, depth + 1, kind) for key, each in vars(value).items()}
        # A matcher keeps graphs of its patterns, which only its constructor can make.
        arguments = [value.transformations] if is_a(value, "PatternMatchAndApply") else []
        try:
            usual = vars(kind(*arguments))
            made = f"{self._name(kind)}({', '.join(self._source(each) for each in arguments)})"
        except Exception:
            usual, made = {}, f"object.__new__({self._name(kind)})"
        changes = "".join(
            f", {key}={source}"
            for key, source in fields.items()
            if key not in usual or self._source(usual[key], depth + 1, kind) != source
        )
        return f"altered({made}{changes})" if changes else made
