"""What takes a real NVIDIA GPU."""

import os
import shutil
import sys
from pathlib import Path

import pytest

from project import only_finding

pytestmark = pytest.mark.skipif(
    not os.path.exists("/dev/nvidiactl"), reason="it needs an NVIDIA GPU"
)

SUMS = Path(__file__).resolve().parent.parent / "examples/sums.cu"
BUILD = "nvcc -arch=native -objtemp sums.cu -c && nvcc sums.o -objtemp -arch=native -o sums"


@pytest.fixture
def project(project):
    shutil.copy(SUMS, project.tree)
    for name in ("LD_LIBRARY_PATH", "TRITON_LIBCUDA_PATH"):
        project.environment[name] = os.environ.get(name, "")
    return project


def test_an_atomic_sum_varies_at_run_time_while_its_code_is_stable(project):
    check = project.check("NONDETERMINISTIC", f"{BUILD} && ./sums atomic sums.npy")
    finding = only_finding(check)
    assert (finding["stage"], finding["outputs"]) == ("run time", ["sums.npy"])
    assert (finding["cause"], "atomic" in finding["evidence"]) == ("UNKNOWN", True)
    assert "of 64 numbers differ, by up to" in finding["differences"][0]


def test_a_tree_sum_passes(project):
    check = project.check("DETERMINISTIC", f"{BUILD} && ./sums tree sums.npy")
    assert "sums.npy" in [output["path"] for output in check["runs"][0]["outputs"]]
    assert "gpu driver" in check["host"]


def test_the_drivers_jit_is_a_stage(project):
    check = project.check_with("DETERMINISTIC", "--target", "sm_75", "sums.cu")
    assert "sums.sm_75.jit.cubin" in [output["path"] for output in check["runs"][0]["outputs"]]
    assert "driver JIT" in project.run("show", "last", "--stages").stdout


def test_each_tuned_configuration_is_a_unit(project):
    pytest.importorskip("torch", reason="Triton launches kernels through PyTorch")
    program = """
        import os, torch, triton, triton.language as tl

        def by_process(call, quantiles, turns=iter(range(2))):
            call()
            return [(next(turns) + os.getpid()) % 2] * 3

        @triton.autotune([triton.Config({"N": n}) for n in (64, 128)], [], do_bench=by_process)
        @triton.jit
        def fill(out, N: tl.constexpr):
            tl.store(out + tl.arange(0, N), 1.0)

        fill[(1,)](torch.zeros(128, device="cuda"))
    """
    project.write("tune.py", program)
    check = project.check(
        "NONDETERMINISTIC", [sys.executable, "tune.py"], "--runs 2 --sources-only"
    )
    assert (only_finding(check)["cause"], check["units_compared"]) == ("AUTOTUNE", 3)
