"""The newest release of each supported compiler: every hook is found, and a control passes.

Other tests pin their compilers, so they keep passing while upstream renames what Lockstep hooks.
These ask the package index each time. `./dev upstream` runs them.
"""

import pytest

from cases import case_named
from python_environments import newest_conda_prefix, newest_pins, python_with
from python_probe_test import TRIVIAL_GT4PY

pytestmark = pytest.mark.soak

# The corpus's case to run, and what to install. Warp's case is a bug that later releases have
# mended.
PYTHON_COMPILERS = {
    "dace": ("control-dace-cpu", ["dace"]),
    "jax": ("control-jax", ["jax"]),
    "numba-cuda": ("control-numba-cuda-kernel", ["numba-cuda[cu13]"]),
    "tilelang": ("control-tilelang", ["tilelang"]),
    "torch": ("control-torch", ["torch", "numpy"]),
    "triton": ("control-triton36-matmul-sm90", ["triton"]),
    "warp": ("warp115-kernel-order", ["warp-lang"]),
}
NATIVE_COMPILERS = {
    "clang++": ("control-clang22-o2", ["clangxx"], "InstCombinePass"),
    "llc": ("control-llc22-nvptx", ["llvm-tools"], "NVPTX DAG->DAG"),
    "nvcc": ("control-nvcc13-object", ["cuda-nvcc"], "ptxas"),
    "opt": ("control-opt22-o2", ["llvm-tools"], "InstCombinePass"),
}


def assert_passes_with_every_hook(project, command):
    check = project.check("DETERMINISTIC", command, "--runs 2 --trace full --no-explain")
    assert [gap["what"] for gap in check["gaps"] if gap["kind"] == "PROBE_FAILED"] == []
    assert check["stages_compared"] > check["units_compared"] > 0
    return check


def set_up(project, name):
    case = case_named(name)
    case.copy_to(project.tree)
    project.environment |= case.environment
    return case.command[1:]


@pytest.mark.parametrize("compiler", PYTHON_COMPILERS)
def test_a_python_compiler(project, compiler):
    case, packages = PYTHON_COMPILERS[compiler]
    python = python_with(newest_pins(packages))
    assert_passes_with_every_hook(project, [str(python), *set_up(project, case)])


STENCIL = """
import numpy
from gt4py.cartesian import gtscript
from gt4py.cartesian.gtscript import PARALLEL, Field, computation, interval

@gtscript.stencil(backend="numpy")
def double(a: Field[numpy.float64], out: Field[numpy.float64]):
    with computation(PARALLEL), interval(...):
        out = a + a
"""


@pytest.mark.parametrize("program", [TRIVIAL_GT4PY, STENCIL], ids=["next", "cartesian"])
def test_gt4py(project, program):
    project.write("main.py", program)
    python = python_with(newest_pins(["gt4py"]))
    # A new user has none of the headers that DaCe precompiles for itself.
    project.environment["DACE_BUILD_CACHE_DIR"] = project.environment["TMPDIR"]
    project.environment["PATH"] = f"{python.parent}:{project.environment['PATH']}"
    assert assert_passes_with_every_hook(project, ["python", "main.py"])["findings"] == []


@pytest.mark.parametrize("program", NATIVE_COMPILERS)
def test_a_native_compiler(project, program):
    case, packages, stage = NATIVE_COMPILERS[program]
    prefix = newest_conda_prefix(packages)
    project.environment["PATH"] = f"{prefix}/bin:{project.environment['PATH']}"
    assert_passes_with_every_hook(project, [program, *set_up(project, case)])
    assert stage in project.stages()
