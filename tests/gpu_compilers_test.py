"""Triton, numba-cuda, MLIR's tools and the run-time compilers."""

import hashlib
import sys
from pathlib import Path

import pytest

from cases import CORPUS
from project import digests, only_finding, require
from python_environments import python_with

TRITON = ["triton==3.6.0"]
NUMBA = ["numba-cuda==0.5.0", "numba==0.65.1", "numpy<2.5"]
CUDA = Path(sys.prefix) / "targets/x86_64-linux"

KERNEL = """
import os, triton, triton.language as tl
from triton.compiler import ASTSource
from triton.backends.compiler import GPUTarget

@triton.jit
def total(src, dst, count, N: tl.constexpr):
    sums = tl.zeros((N,), tl.float32)
    for start in range(0, count, N):
        sums += tl.load(src + start + tl.arange(0, N))
    tl.store(dst + tl.arange(0, N), sums)

signature = {"src": "*fp32", "dst": "*fp32", "count": "i32", "N": "constexpr"}
source = ASTSource(total, signature, {"N": 64})
"""


def triton_script(project, text):
    path = project.write("kernel.py", text)
    path.write_text(KERNEL + path.read_text())
    return [str(python_with(TRITON)), "kernel.py"]


def stages(project):
    return project.run("show", "last", "--stages").stdout


def test_triton_for_both_vendors_gives_the_code_of_a_bare_compile(project):
    script = """
        target = {"sm_90": GPUTarget("cuda", 90, 32), "gfx942": GPUTarget("hip", "gfx942", 64)}
        bare = target.get(os.environ.get("BARE"))
        open("binary", "wb").write(triton.compile(source, target=bare).kernel)
    """
    command = triton_script(project, script)
    project.environment["TRITON_DISABLE_LINE_INFO"] = "1"
    bare = {}
    for target in ("sm_90", "gfx942"):
        project.shell(f"BARE={target} {' '.join(command)}")
        bare[target] = hashlib.sha256((project.tree / "binary").read_bytes()).digest()
    saved = project.top / "saved"
    check = project.check(
        "DETERMINISTIC", command, f"--runs 2 --target sm_90,gfx942 --save {saved}"
    )
    for target, digest in bare.items():
        assert hashlib.sha256((saved / target / "binary").read_bytes()).digest() == digest
    assert [target["kernels"][0]["name"] for target in check["targets"]] == ["total", "total"]
    assert check["forks"][0]["last_shared_stage"]
    assert any(path.startswith("cache key") for path in digests(check["runs"][0]))
    for stage in ("front end", "tritongpu-pipeline", "LLVM optimiser", "make_ptx", "make_hsaco"):
        assert stage in stages(project)


def test_a_triton_pass_that_dies_is_named_with_the_ir_that_went_in(project):
    script = """
        from triton._C.libtriton import passes
        # Lowering to TritonGPU fails without a target.
        add = passes.ttir.add_convert_to_ttgpuir
        passes.ttir.add_convert_to_ttgpuir = lambda pm, target, *rest: add(pm, "", *rest)
        triton.compile(source, target=GPUTarget("cuda", 90, 32), options={"num_stages": 4})
    """
    finding = only_finding(
        project.check("COMPILE_FAILED", triton_script(project, script), "--runs 2")
    )
    assert (finding["stage"], finding["unit"]) == ("convert-triton-to-tritongpu", "total")
    assert "N=64, num_stages=4" in finding["variants"][0]
    assert "tt.func public @total" in project.run("diff", "last").stdout


def test_another_winner_of_the_autotuner_is_no_passs_fault(project):
    script = """
        from triton.runtime.autotuner import Autotuner

        class Launcher:  # Compiles, as there is no GPU to launch on.
            fn = total
            def run(self, num_warps, **_):
                triton.compile(source, GPUTarget("cuda", 90, 32), {"num_warps": num_warps})

        def by_process(call, quantiles, turns=iter(range(2))):
            call()
            return (next(turns) + os.getpid()) % 2

        configurations = [triton.Config({}, num_warps=n) for n in (1, 2)]
        Autotuner(Launcher(), [], configurations, [], None, None, do_bench=by_process).run()
    """
    check = project.check("NONDETERMINISTIC", triton_script(project, script), "--runs 2")
    finding = only_finding(check)
    assert (finding["cause"], finding["stage"], finding["unit"]) == (
        "AUTOTUNE",
        "autotune",
        "total",
    )
    assert "num_warps: 2" in finding["diff"]
    assert check["experiments"] == []


def test_a_numba_pass_that_breaks_the_ir_gets_the_blame(project):
    program = """
        from numba import cuda, float32, void
        from numba.core import untyped_passes

        def break_a_jump(self, state):
            blocks = state.func_ir.blocks
            del blocks[max(blocks)]
            return True

        untyped_passes.GenericRewrites.run_pass = break_a_jump

        def clamp(x):
            if x[0] > 1:
                x[0] = 1

        cuda.compile_ptx(clamp, void(float32[::1]), cc=(8, 0))
    """
    project.write("kernel.py", program)
    finding = only_finding(
        project.check("COMPILE_FAILED", [str(python_with(NUMBA)), "kernel.py"], "--runs 2")
    )
    assert (finding["kind"], finding["stage"]) == ("INVALID_IR", "generic_rewrites")


def test_mlir_opt_prints_what_it_would_have(project):
    require("mlir-opt-22")
    text = (CORPUS / "mlir22-affine-fusion-private-buffers/input.mlir").read_text()
    project.write("many.mlir", f"{text}\n// -----\n{text}\n// -----\nfunc.func @broken(\n")
    script = """mlir-opt-22 --split-input-file many.mlir 2>&1 >ir \
        --pass-pipeline='builtin.module(func.func(cse,canonicalize),symbol-dce)' | cat > messages"""
    saved = project.top / "saved"
    project.check("DETERMINISTIC", script, f"--runs 2 --save {saved}")
    assert "SymbolDCE" in stages(project)
    project.shell(script)
    assert "error" in (saved / "messages").read_text()
    for name in ("ir", "messages"):
        assert (saved / name).read_text() == (project.tree / name).read_text()


RTC_CLIENT = """
    #include <nvrtc.h>
    #include <stdio.h>
    #include <unistd.h>

    int compile(int with_pid) {
      char text[99];
      sprintf(text, "__global__ void __launch_bounds__(32) fill(int* x) { *x = %d; }",
              with_pid * getpid());
      const char* options[] = {"-arch=sm_90"};
      nvrtcProgram program;
      return nvrtcCreateProgram(&program, text, "k.cu", 0, 0, 0) ||
             nvrtcCompileProgram(program, 1, options);
    }
    int main(int count, char** arguments) { return compile(count - 1); }
"""


@pytest.mark.parametrize("linkage", ["program", "plugin"])
def test_nvrtc_in_any_process(project, linkage):
    require("gcc")
    project.write("client.c", RTC_CLIENT)
    flags = f"-I{CUDA}/include -L{CUDA}/lib -Wl,-rpath,{CUDA}/lib -lnvrtc"
    project.shell(
        f"gcc client.c -o client {flags}; gcc -shared -fPIC client.c -o client.so {flags}"
    )

    def command(with_pid):
        if linkage == "program":
            return ["./client", *["pid"] * with_pid]
        return [
            sys.executable,
            "-c",
            f"import ctypes; exit(ctypes.CDLL('./client.so').compile({with_pid}))",
        ]

    check = project.check("DETERMINISTIC", command(0), "--runs 2")
    assert sorted(path.split(" of ")[0] for path in digests(check["runs"][0])) == ["PTX", "cubin"]
    assert "nvrtc" in check["toolchain"]
    finding = only_finding(project.check("NONDETERMINISTIC", command(1), "--runs 2 --no-explain"))
    assert (finding["unit"], finding["stage"]) == ("fill", "source given to nvrtc")
