"""One check across CUDA and ROCm, with the real toolchains of both."""

import json
import os
import re
import sys
from pathlib import Path

import pytest

from project import only_finding
from python_environments import python_with

BOTH = "--target sm_90 --target gfx942"
EM_CUDA, EM_AMDGPU = 190, 224

AXPY = """
    __global__ void axpy(float* y, const float* x, float a) {
      y[threadIdx.x] = a * x[threadIdx.x] + y[threadIdx.x];
    }
"""
NEUTRAL_IR = """
    define ptx_kernel void @scale(ptr addrspace(1) %data, float %by) {
      %thread = call i32 @llvm.nvvm.read.ptx.sreg.tid.x()
      %place = getelementptr float, ptr addrspace(1) %data, i32 %thread
      %old = load float, ptr addrspace(1) %place
      %new = fmul float %old, %by
      store float %new, ptr addrspace(1) %place
      ret void
    }
"""
# Needs no headers or device libraries.
BARE_CLANG = f"{sys.prefix}/bin/clang -nogpuinc -nogpulib --offload-device-only -fuse-cuid=none -O2"


def check_source(project, verdict, name, options=""):
    return project.check_with(verdict, "--runs", "2", *options.split(), name)


def machine_of(path):
    return int.from_bytes(path.read_bytes()[18:20], "little")


def kernels(check):
    return {
        (kernel["name"], target["name"]): kernel
        for target in check["targets"]
        for kernel in target["kernels"]
    }


def test_a_command_sees_each_target(project):
    script = 'test {target} = "$LOCKSTEP_TARGET" && echo {target} > out.{target}'
    check = project.check("DETERMINISTIC", script, "--runs 2 --target cpu --target gfx90a,sm_80")
    assert [(run["target"], run["outputs"][0]["path"]) for run in check["runs"][::2]] == [
        (target, f"out.{target}") for target in ("cpu", "gfx90a", "sm_80")
    ]


def test_one_target_that_varies_is_named_and_explained_later(project):
    script = "if [ {target} = gfx942 ]; then echo $$; fi > out; echo end >> out"
    check = project.check("NONDETERMINISTIC", script, f"{BOTH} --runs 2 --no-explain")
    assert [target["verdict"] for target in check["targets"]] == [
        "DETERMINISTIC",
        "NONDETERMINISTIC",
    ]
    explained = json.loads(project.run("explain", "last", "--json", "-", status=1).stdout)
    finding = only_finding(explained)
    assert (finding["cause"], finding["targets"]) == ("PROCESS_ID", ["gfx942"])
    assert finding["witnesses"] == [2, 3]


def test_failing_for_every_target_is_no_difference(project):
    check = project.check("COMPILE_FAILED", "exit 1", f"{BOTH} --runs 2")
    assert {finding["kind"] for finding in check["findings"]} == {"INPUT_REJECTED"}


def test_a_target_with_nothing_to_compare_is_no_pass(project):
    project.check("NOTHING_COMPARED", "[ {target} = gfx942 ] || echo > out", f"{BOTH} --runs 2")


@pytest.mark.parametrize(
    ("arguments", "words"),
    [
        ("--target sm90 -- true", "unknown target 'sm90'"),
        ("--target cpu k.cu", "no pipeline for cpu"),
        ("missing.ll", "missing.ll: No such file"),
        ("--target sm_90 --target-independent x -- true", "two targets"),
        ("--only-for k.cu k.cu", "NAME=TARGET"),
        ("--save k.cu/x k.cu", "cannot save outputs"),
    ],
)
def test_bad_requests(project, arguments, words):
    project.write("k.cu", "")
    assert words in project.run("check", *arguments.split(), status=2).stderr


def test_a_missing_toolchain_comes_with_its_install_command(project):
    project.write("k.cu", "")
    project.environment["PATH"] = str(project.home)
    errors = project.run("check", "--target", "sm_90", "k.cu", status=2).stderr
    assert "conda install -c conda-forge cuda-nvcc" in errors


def test_ir_shares_the_optimiser_and_ends_in_real_binaries(project):
    project.write("my scale.ll", NEUTRAL_IR)
    saved = project.top / "saved"
    check = check_source(project, "DETERMINISTIC", "my scale.ll", f"--save {saved}")
    assert machine_of(saved / "my scale.sm_90.cubin") == EM_CUDA
    assert machine_of(saved / "my scale.gfx942.hsaco") == EM_AMDGPU
    (fork,) = check["forks"]
    assert fork["shared_stages"] > 50
    assert fork["stages"].keys() == {"sm_90", "gfx942"}
    table = kernels(check)
    assert [table["scale", target]["warp_size"] for target in ("sm_90", "gfx942")] == [32, 64]
    assert check["findings"] == []


def test_a_stage_that_is_declared_target_independent(project):
    project.write("k.ll", NEUTRAL_IR)
    check_source(project, "DETERMINISTIC", "k.ll", "--target-independent InstCombine*")
    check = check_source(project, "TARGETS_DIFFER", "k.ll", "--target-independent llc")
    assert only_finding(check)["stage"] == "llc"
    check = check_source(project, "ERROR", "k.ll", "--target-independent Typo")
    assert "'Typo'" in check["summary"]


def test_a_kernel_that_compiles_for_cuda_only(project, hip):
    project.write(
        "lane.cu", '__global__ void k(int* x) { asm("mov.u32 %0, %laneid;" : "=r"(*x)); }'
    )
    finding = only_finding(check_source(project, "TARGETS_DIFFER", "lane.cu"))
    assert (finding["kind"], finding["unit"]) == ("TARGETS_DIFFER", "lane.cu")
    assert finding["targets"] == ["gfx942", "sm_90"]
    assert "lane.cu:1" in finding["message"]


def test_missing_kernels_and_other_parameters(project, hip):
    source = """
        #include <hip/hip_runtime.h>
        #ifdef __HIP__
        __global__ void wide(long n, float4* out) { out->x = n; }
        #else
        __global__ void wide(int n, float4* out) { out->x = n; }
        __global__ void extra() {}
        __global__ void tensor_op() {}
        #endif
        namespace { template <class T> __global__ void same(T* out) { out->x = 2; } }
        void launch(float4* out) { hipMalloc(&out, 16); same<<<1, 1>>>(out); }
    """
    project.write("k.hip", source)
    project.write("lockstep.toml", '[suite.s]\nsource = "k.hip"\nonly-for = ["tensor_*=sm_*"]')
    missing, other = check_source(project, "TARGETS_DIFFER", "s")["findings"]
    assert missing["units"] == ["extra"]
    assert other["differences"] == ["wide  (4, 8) | (8, 8)"]


def test_a_unit_for_one_target_only(project):
    for name in ("a.ll", "mma.ll"):
        project.write(name, "define void @f() { ret void }")
    script = "llc-22 a.ll; [ {target} = gfx942 ] || llc-22 mma.ll"
    finding = only_finding(project.check("TARGETS_DIFFER", script, f"{BOTH} --runs 2"))
    assert finding["unit"] == "mma.ll"
    project.check("DETERMINISTIC", script, f"{BOTH} --runs 2 --only-for mma.ll=sm_*")


def test_the_targets_share_one_budget(project):
    check = project.check("ERROR", "sleep 600", f"{BOTH} --budget 1s")
    shares = [re.search(r"budget of (\d+)ms", target["summary"]) for target in check["targets"]]
    assert [int(share[1]) <= 600 for share in shares] == [True, True]


def test_a_test_whose_compile_fails_for_one_target(project):
    tests = f"""
        import ctypes, os

        def compile(source):
            rtc = ctypes.CDLL("{sys.prefix}/targets/x86_64-linux/lib/libnvrtc.so")
            program = ctypes.c_void_p()
            rtc.nvrtcCreateProgram(ctypes.byref(program), source.encode(), None, 0, 0, 0)
            assert rtc.nvrtcCompileProgram(program, 0, None) == 0

        def test_common():
            compile("__global__ void common() {{}}")

        def test_new():
            body = "" if os.environ["LOCKSTEP_TARGET"] == "sm_90" else "oops"
            compile("__global__ void recent() {{ %s }}" % body)
    """
    project.write("test_kernels.py", tests)
    command = [sys.executable, "-m", "pytest"]
    options = "--target sm_80,sm_90 --runs 2"
    finding = only_finding(project.check("TARGETS_DIFFER", command, options))
    assert finding["unit"] == "test_kernels.py::test_new"
    assert finding["stage_detail"] == "it compiles for sm_90, and fails for sm_80"
    project.check("DETERMINISTIC", command, f"{options} --only-for *::test_new=sm_90")


@pytest.mark.parametrize(
    ("other", "verdict"),
    [("echo nothing", "TARGETS_DIFFER"), ("printf '\\t.amdgcn_target x'", "DETERMINISTIC")],
    ids=["absent", "unread"],
)
def test_absent_gpu_code_lacks_its_kernels_and_unread_code_does_not(project, other, verdict):
    project.write("k.ll", NEUTRAL_IR)
    project.shell("llc-22 -mtriple=nvptx64 -mcpu=sm_90 k.ll -o k.ptx")
    script = f"if [ {{target}} = sm_90 ]; then cat k.ptx; else {other}; fi > out"
    check = project.check(verdict, script, f"{BOTH} --runs 2")
    missing = [finding["unit"] for finding in check["findings"]]
    assert missing == (["scale"] if verdict == "TARGETS_DIFFER" else [])


def test_a_targets_name_in_a_common_file_is_no_difference(project):
    for name in ("sm_90.ll", "own_sm_90.ll", "own_gfx942.ll"):
        project.write(name, "define void @f() { ret void }")
    check = project.check("DETERMINISTIC", "llc-22 sm_90.ll; llc-22 own_{target}.ll", BOTH)
    assert len(check["forks"]) == 2


def test_contraction_that_differs_gets_a_verified_flag(project):
    project.write(
        "k.hip",
        'extern "C" __attribute__((global)) void f(float* x) { x[0] = x[1] * x[2] + x[3]; }',
    )
    project.write("k.cu", 'extern "C" __global__ void f(float* x) { x[0] = x[1] * x[2] + x[3]; }')
    script = f"""case {{target}} in
        sm_*) nvcc --fmad=false -cubin k.cu -o k.out;;
        *) {BARE_CLANG} --no-gpu-bundle-output k.hip -o k.out;; esac"""
    check = project.check("DETERMINISTIC", script, f"{BOTH} --runs 2")
    assert [target["architectures"] for target in check["targets"]] == [["sm_90"], ["gfx942"]]
    finding = only_finding(check)
    assert (finding["kind"], finding["unit"]) == ("NUMERICS_DIFFER", "f")
    assert (finding["remedy"], finding["remedy_runs"]) == ("add -ffp-contract=off for gfx942", 1)
    project.check("TARGETS_DIFFER", script, f"{BOTH} --runs 2 --strict --no-explain")


@pytest.mark.parametrize("choice", ["-arch=sm_80", "--options-file=flags"])
def test_the_commands_own_target_wins(project, choice):
    project.write("k.cu", AXPY)
    project.write("flags", "-arch=sm_80")
    check = project.check("DETERMINISTIC", f"nvcc {choice} -ptx k.cu", "--target sm_90 --runs 2")
    assert "the command chose its own target: the code is for sm_80" in check["notes"]


MODES = {
    "divide": ("x[0] / x[1]", "approximate_division"),
    "root": ("sqrtf(x[0])", "approximate_square_root"),
    "sine": ("sinf(x[0])", "approximate_transcendentals"),
    "growth": ("expf(x[0])", "approximate_transcendentals"),
    "decay": ("logf(x[0])", "approximate_transcendentals"),
    "sum": ("x[0] + x[1]", "flush_to_zero"),
}
LIBRARY_FUNCTIONS = [
    "exp",
    "log",
    "sin",
    "cos",
    "tan",
    "tanh",
    "atan",
    "asin",
    "erf",
    "cbrt",
    "log1p",
    "expm1",
    "sinh",
    "rsqrt",
]


def test_the_table_and_exact_code_raises_no_warning(project, hip):
    bodies = {name: body for name, (body, _) in MODES.items()}
    bodies |= {f"{name}32": f"{name}f(x[0])" for name in LIBRARY_FUNCTIONS}
    bodies |= {f"{name}64": f"{name}((double)x[0])" for name in LIBRARY_FUNCTIONS}
    bodies |= {
        "power": "powf(x[0], x[1])",
        "whole": "(long)x[0] / (long)x[1] + (int)x[2] % (int)x[3]",
    }
    source = "".join(
        f"__global__ void {n}(float* x) {{ x[0] = {b}; }}\n" for n, b in bodies.items()
    )
    source += """__global__ void tile(float* x, int n) {
        __shared__ float row[256]; float own[100];
        for (int i = 0; i < n; ++i) own[i] = x[i];
        row[threadIdx.x] = own[n / 2]; __syncthreads(); atomicAdd(x, row[n]); }"""
    project.write("k.cu", source)
    check = check_source(project, "DETERMINISTIC", "k.cu")
    assert [(each["differences"], each["units"]) for each in check["findings"]] == []
    for target in ("sm_90", "gfx942"):
        tile = kernels(check)["tile", target]
        assert (tile["shared_bytes"], tile["parameter_sizes"]) == (1024, [8, 4])
        assert tile["spill_bytes"] >= 400 > tile["registers"] > 0
        assert tile["float_atomics"] == "YES"
        for name, (_, mode) in MODES.items():
            assert kernels(check)[name, target][mode] in ("NO", "NOT_SEEN"), (name, target)


def test_fast_math_on_one_side_shows_every_mode(project, hip):
    source = "".join(
        f"__global__ void {n}(float* x) {{ x[0] = {b}; }}\n" for n, (b, _) in MODES.items()
    )
    project.write("k.cu", source)
    project.environment["NVCC_PREPEND_FLAGS"] = "--use_fast_math"
    check = check_source(project, "DETERMINISTIC", "k.cu", "--no-explain")
    for name, (_, mode) in MODES.items():
        assert kernels(check)[name, "sm_90"][mode] == "YES"
    assert [finding["remedy"].split()[1] for finding in check["findings"]] == [
        "--ftz=false",
        "--prec-div=true",
        "--prec-sqrt=true",
        "--use_fast_math",
    ]


def test_a_dace_program_becomes_a_cubin_and_a_code_object(project, hip):
    python = python_with(["dace==2.0.0a6"])
    program = """
        import dace

        @dace.program
        def twice(a: dace.float64[64], b: dace.float64[64]):
            b[:] = 2 * a

        twice.to_sdfg().save("twice.sdfg")
    """
    project.write("save.py", program)
    project.shell(f"{python} save.py")
    project.environment["PATH"] = f"{python.parent}:{os.environ['PATH']}"
    saved = project.top / "saved"
    check = check_source(project, "DETERMINISTIC", "twice.sdfg", f"--save {saved} --vary none")
    assert machine_of(saved / "twice.sm_90.cubin") == EM_CUDA
    assert machine_of(saved / "twice.gfx942.hsaco") == EM_AMDGPU
    (fork,) = check["forks"]
    assert fork["shared_stages"] > 1
    assert set(fork["stages"].values()) == {"generate_code"}
    # A plain run has no probe that tells DaCe the vendor.
    generator = Path(project.program).parent.parent / "lib/lockstep/probes/dace/sdfg_to_source.py"
    project.shell(f"LOCKSTEP_TARGET=gfx942 {python} {generator} twice.sdfg twice.cu")
    assert "hipLaunchKernel" in (project.tree / "twice.cu").read_text()
