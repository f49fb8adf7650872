"""Small DaCe programs and suites with planted faults."""

from project import Project
from python_environments import python_with

# `generate(name, *passes)` makes a small program, runs the passes, and returns its code.
LIBRARY = """
import itertools, time, uuid
import dace
from dace.transformation import pass_pipeline

def tasklets(sdfg):
    return [n for n, _ in sdfg.all_nodes_recursive() if isinstance(n, dace.nodes.Tasklet)]

class Pass(pass_pipeline.Pass):
    pass

class Noise(Pass):
    def apply_pass(self, sdfg, results):
        for name in {"in0", "in1"}:  # harmless
            sdfg.arrays[name] = sdfg.arrays.pop(name)

class ByAddress(Pass):
    def apply_pass(self, sdfg, results):
        for number, tasklet in enumerate(set(tasklets(sdfg))):  # nodes
            tasklet.label += f"_{number}"

class ByName(Pass):
    def apply_pass(self, sdfg, results):
        first, _ = tasklets(sdfg)
        first.label += {"_x", "_y"}.pop()  # pop
        first.label += "".join({"_u", "_v"})  # join

class ByBoth(Pass):
    def apply_pass(self, sdfg, results):
        for number, (tasklet, _) in enumerate({(t, t.label) for t in tasklets(sdfg)}):  # pairs
            tasklet.label += f"_{number}"

class Stamp(Pass):
    def apply_pass(self, sdfg, results):
        tasklets(sdfg)[0].label += f"_{int(time.time()) // 3600}"

class Unique(Pass):
    def apply_pass(self, sdfg, results):
        tasklets(sdfg)[0].label += uuid.uuid4().hex  # uuid

class Counted(Pass):
    numbers = itertools.count()

    def apply_pass(self, sdfg, results):
        tasklets(sdfg)[0].label += f"_{next(self.numbers)}"

class FirstCome(Pass):
    memo = {}

    def apply_pass(self, sdfg, results):
        tasklets(sdfg)[0].label += self.memo.setdefault("owner", sdfg.name)

def build(name, *passes, factor=2):
    sdfg = dace.SDFG(name)
    state = sdfg.add_state()
    for i in range(2):
        sdfg.add_array(f"in{i}", [1], dace.float64)
        sdfg.add_array(f"out{i}", [1], dace.float64)
        tasklet = state.add_tasklet(f"t{i}", {"a": None}, {"b": None}, f"b = {factor} * a")
        state.add_edge(state.add_read(f"in{i}"), None, tasklet, "a", dace.Memlet(f"in{i}"))
        state.add_edge(tasklet, "b", state.add_write(f"out{i}"), None, dace.Memlet(f"out{i}"))
    for step in passes:
        step().apply_pass(sdfg, {})
    return sdfg

def generate(name, *passes, factor=2):
    return build(name, *passes, factor=factor).generate_code()[0].clean_code
"""


def site(mark: str) -> str:
    lines = LIBRARY.lstrip("\n").splitlines()
    return f"library.py:{next(i for i, line in enumerate(lines, 1) if line.endswith(mark))}"


def script(project: Project, text: str) -> list[str]:
    """Writes a script that can use the library, and gives its command."""
    project.write("library.py", LIBRARY)
    path = project.write("program.py", text)
    path.write_text("from library import *\n" + path.read_text())
    return [str(python_with(["dace==2.0.0a6"])), "program.py"]


def suite(project: Project, text: str) -> list[str]:
    python, name = script(project, text)
    path = project.tree / name
    path.write_text("import os, pytest\n" + path.read_text())
    return [python, "-m", "pytest", "-q", name]
