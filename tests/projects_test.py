"""Sources with flags, projects and ports, with the real toolchains of CUDA and ROCm."""

import json
import os
import random
import shlex
import shutil
import sys
from pathlib import Path

import pytest

from project import only_finding, require

pytestmark = pytest.mark.usefixtures("hip")

TARGETS = ("sm_90", "gfx942")
SCALE = "__global__ void scale(float* x, int n) { x[threadIdx.x] *= n; }\n"
HIP = "#include <hip/hip_runtime.h>\n"


def check(project, verdict, arguments):
    return project.check_with(verdict, "--runs", "2", *shlex.split(arguments))


def refusal(project, arguments):
    return project.run("check", *shlex.split(arguments), status=2).stderr


def kernels(result, target):
    (own,) = (each for each in result["targets"] if each["name"] == target)
    return {kernel["name"]: kernel for kernel in own["kernels"]}


def verdicts(result):
    return [(source["name"], source["verdict"]) for source in result["sources"]]


def commands(source):
    return {target["name"]: target["command"][-1] for target in source["targets"]}


def write_database(project, name, entries):
    """`entries` are pairs of a file and its command, for the directory `build`."""
    directory = project.tree / "build"
    directory.mkdir(exist_ok=True)
    listed = [{"directory": str(directory), "file": f, "command": c} for f, c in entries]
    project.write(name, json.dumps(listed))


def test_flags_reach_both_compilers(project):
    project.write("my include, 1/tile.h", "constexpr int kTile = TILE;")
    source = """
        #include <tile.h>
        static_assert(__cplusplus == 201703);
        __global__ void tiled(float* x) {
          __shared__ float row[kTile * WIDTH];
          row[threadIdx.x] = x[0];
          __syncthreads();
          x[0] = row[(int)x[1]] * x[2] + x[3];
        }
    """
    project.write("k.cu", source)
    (project.tree / "flags").write_bytes(b"\xef\xbb\xbf-DTILE=16\r\n-std=c++17\r\n")
    result = check(
        project,
        "DETERMINISTIC",
        "--flags-for sm_*=-DWIDTH=1 --flags-for gfx*=-DWIDTH=2 k.cu -- @flags "
        """'-I"my include, 1"' --fmad=false -fgpu-flush-denormals-to-zero -maxrregcount 32""",
    )
    tiled = [kernels(result, target)["tiled"] for target in TARGETS]
    assert [kernel["shared_bytes"] for kernel in tiled] == [64, 128]
    assert [(k["fused_multiply_add"], k["flush_to_zero"]) for k in tiled] == [("NO", "YES")] * 2
    assert result["findings"] == []
    (note,) = (note for note in result["notes"] if "counterpart" in note)
    assert note.startswith("gfx942: ")
    assert note.endswith(": -maxrregcount 32")


@pytest.mark.parametrize(
    "flag", ["--use_fast_math", pytest.param("-ffast-math", marks=pytest.mark.soak)]
)
def test_either_fast_math_gives_both_vendors_the_same_modes(project, flag):
    bodies = {"divide": "x[0] / x[1]", "root": "sqrtf(x[0])", "sine": "sinf(x[0])"}
    project.write(
        "k.cu",
        "".join(f"__global__ void {n}(float* x) {{ *x = {b}; }}\n" for n, b in bodies.items()),
    )
    result = check(project, "DETERMINISTIC", f"--strict k.cu -- {flag}")
    for target in TARGETS:
        assert kernels(result, target)["sine"]["approximate_transcendentals"] == "YES"


def test_a_macro_has_one_value_for_both_vendors(project, seed):
    generator = random.Random(seed)
    texts = ["".join(generator.choices("ab ,$`'\"\\=;(", k=8)) for _ in range(20)]
    lines = ["constexpr bool Same(const char* a, const char* b) {"]
    lines += ["  return *a == *b && (*a == 0 || Same(a + 1, b + 1)); }", SCALE]
    lines += [f"static_assert(Same(M{i}, {json.dumps(text)}));" for i, text in enumerate(texts)]
    project.write("k.hip", "\n".join(lines))
    macros = [f"-DM{i}={json.dumps(text)}" for i, text in enumerate(texts)]
    result = check(project, "DETERMINISTIC", shlex.join(["k.hip", "--", *macros]))
    # And back again, from nvcc's spelling.
    for_nvcc = [w for w in shlex.split(commands(result)["sm_90"]) if w.startswith("-DM")]
    project.write("k.cu", "\n".join(lines))
    check(project, "DETERMINISTIC", shlex.join(["--target=gfx942", "k.cu", "--", *for_nvcc]))


def test_a_cmake_project(project):
    require("cmake", "make")
    lists = """
        cmake_minimum_required(VERSION 3.24)
        set(CMAKE_CUDA_ARCHITECTURES 80)
        project(p LANGUAGES CXX CUDA)
        add_library(p a/k.cu b/k.cu host.cpp)
        target_include_directories(p PRIVATE include)
        target_compile_definitions(p PRIVATE "SUM=1 + 2")
        set_target_properties(p PROPERTIES CUDA_SEPARABLE_COMPILATION ON)
    """
    project.write("CMakeLists.txt", lists)
    project.write("include/far.h", "__device__ float Far(float); static_assert(SUM == 3);")
    project.write("a/k.cu", '#include "far.h"\n__global__ void k(float* x) { *x = Far(*x); }')
    project.write("b/k.cu", "__global__ void k(double, char) {}")
    project.write("host.cpp", "int host;")
    project.shell("cmake -S . -B build -DCMAKE_EXPORT_COMPILE_COMMANDS=ON")
    saved = project.top / "saved"
    result = check(project, "DETERMINISTIC", f"--save {saved} build/compile_commands.json")
    assert verdicts(result) == [("a/k.cu", "DETERMINISTIC"), ("b/k.cu", "DETERMINISTIC")]
    for target in result["targets"]:
        sizes = {kernel["source"]: kernel["parameter_sizes"] for kernel in target["kernels"]}
        assert sizes == {"a/k.cu": [8], "b/k.cu": [8, 1]}
        assert target["architectures"] == [target["name"]]
    assert sorted(path.name for path in saved.iterdir()) == [
        f"{folder}-k.{kind}" for folder in "ab" for kind in ("gfx942.hsaco", "sm_90.cubin")
    ]
    assert "both gave the same 4 outputs" in project.run("compare", "last", "last").stdout
    assert "k, in b/k.cu" in project.run("show", "last").stdout


@pytest.mark.parametrize("follow_up", [False, pytest.param(True, marks=pytest.mark.soak)])
def test_each_source_has_its_own_verdict_and_the_worst_comes_first(project, follow_up):
    project.write("good.cu", SCALE)
    project.write("lacking.cu", "#include <generated.h>")
    project.write("lane.cu", "__global__ void k(int* x) {\n  *x = __shfl_sync(~0u, *x, 0);\n}")
    project.write("stamp.cu", "__device__ char stamp[] = __TIME__;")
    names = ["good.cu", "lacking.cu", "lane.cu", "stamp.cu"]
    write_database(project, "db.json", [(f"../{name}", f"nvcc -c ../{name}") for name in names])
    result = check(project, "NONDETERMINISTIC", "--no-explain --only-for stamp.cu=gfx* db.json")
    assert verdicts(result) == [
        ("stamp.cu", "NONDETERMINISTIC"),
        ("lane.cu", "TARGETS_DIFFER"),
        ("lacking.cu", "ERROR"),
        ("good.cu", "DETERMINISTIC"),
    ]
    assert result["summary"].startswith("3 of 4 sources did not pass")
    assert "generated.h" in result["sources"][2]["summary"]
    stamp, lane = result["findings"]
    # The error itself lies in HIP's header, which wants a mask of 64 bits.
    assert lane["rejected_lines"] == ["lane.cu:2: *x = __shfl_sync(~0u, *x, 0);"]
    assert {result["runs"][index]["source"] for index in stamp["witnesses"]} == {"stamp.cu"}
    if not follow_up:
        return

    explained = json.loads(project.run("explain", "last", "--json", "-", status=1).stdout)
    first = explained["findings"][0]
    assert (first["source"], first["cause"]) == ("stamp.cu", "TIME")
    assert first["witnesses"] == stamp["witnesses"]
    assert "stamp.cu for gfx942: the same" in project.run("replay", "last").stdout


def test_a_port_whose_sides_have_drifted(project):
    project.write("cuda/k.cu", SCALE + "__global__ void recent() {}")
    project.write("hip/k.hip", HIP + SCALE.replace("int n", "long n"))
    result = check(project, "TARGETS_DIFFER", "hip/k.hip cuda/k.cu")
    assert verdicts(result) == [("cuda/k.cu", "TARGETS_DIFFER")]
    missing, other = result["findings"]
    assert missing["units"] == ["recent"]
    assert other["differences"] == ["scale  (8, 4) | (8, 8)"]


def test_a_suite_pairs_a_tree_with_its_hipified_copy(project):
    for tree, include in (("src", "#include <mma.h>\n"), ("src-hip", HIP)):
        project.write(f"{tree}/include/common.h", include)
    project.write("src/a/k.cu", '#include "common.h"\n' + SCALE)
    project.write("src-hip/a/k.cpp", '#include "common.h"\n' + SCALE)
    project.write("src/other.cu", "not selected")
    suite = """
        [suite.s]
        source = ["src/a/k.cu", "src/other.cu"]
        flags = ["-Isrc/include"]
        port = "src=src-hip"
        select = "*/a/*"
    """
    project.write("lockstep.toml", suite)
    result = check(project, "DETERMINISTIC", "s")
    assert verdicts(result) == [("src/a/k.cu", "DETERMINISTIC")]
    assert "gfx942: compiled from src-hip/a/k.cpp" in result["notes"]
    assert [list(kernels(result, target)) for target in TARGETS] == [["scale"]] * 2


def test_two_builds_of_one_tree_and_a_rocm_of_the_users(project, hip):
    rocm = project.top / "rocm"
    (rocm / "bin").mkdir(parents=True)
    (rocm / "include").symlink_to(hip / "include")
    (rocm / "amdgcn").symlink_to(Path(sys.prefix) / "lib/amdgcn")
    compiler = rocm / "bin/amdclang++"
    compiler.write_text(f'#!/bin/sh\nexec {sys.prefix}/bin/clang++ -DFROM_ROCM "$@"\n')
    compiler.chmod(0o755)
    source = f"""
        #if USE_HIP && FROM_ROCM
        {HIP}
        inline hipError_t cudaFree(void* p) {{ return hipFree(p); }}
        #elif !USE_CUDA
        #error
        #endif
        {SCALE}
    """
    project.write("k.cu", source)
    write_database(project, "cuda.json", [("../k.cu", "nvcc -DUSE_CUDA -c ../k.cu")])
    # As CMake's HIP language writes it.
    flags = "-D__HIP_ROCclr__=1 -DUSE_HIP -std=gnu++17 --offload-arch=gfx90a -o k.o -x hip"
    write_database(project, "hip.json", [("../k.cu", f"{compiler} {flags} -c ../k.cu")])
    result = check(project, "DETERMINISTIC", "cuda.json hip.json")
    (source,) = result["sources"]
    assert commands(source)["gfx942"].startswith(f"{compiler} --rocm-path={rocm} ")
    assert list(kernels(result, "gfx942")) == ["scale"]
    project.environment["PATH"] += f":{rocm}/bin"
    assert f"by {compiler} --rocm-path={rocm} " in project.run("doctor").stdout


def test_the_systems_older_hip_does_not_hide_the_chosen_headers(project):
    project.write("system/hip/hip_runtime.h", "#error this is the system's HIP")
    project.environment["CPLUS_INCLUDE_PATH"] = str(project.tree / "system")
    project.write("k.cu", SCALE)
    assert list(kernels(check(project, "DETERMINISTIC", "k.cu"), "gfx942")) == ["scale"]


def test_each_configuration_of_a_port_is_paired_with_its_own(project):
    project.write("k.cu", SCALE.replace("float", "REAL"))
    project.write("port.hip", HIP + SCALE.replace("float", "REAL"))
    entries = [
        (f"../{file}", f"{compiler} -DREAL={real} -c ../{file}")
        for file, compiler in (("k.cu", "nvcc"), ("port.hip", "hipcc"))
        for real in ("float", "double")
    ]
    write_database(project, "all.json", entries)
    result = check(project, "DETERMINISTIC", "--target gfx942 --port k.cu=port.hip all.json")
    assert ["-DREAL=double" in commands(each)["gfx942"] for each in result["sources"]] == [
        False,
        True,
    ]


def test_a_listed_command_keeps_its_order_of_flags_but_not_its_secret(project):
    project.write("k.hip", HIP + SCALE)
    command = (
        "hipcc -O3 -ffast-math -fno-fast-math -ffast-math -DAPI_TOKEN=s3cr3t0v4lue9 -c ../k.hip"
    )
    write_database(project, "all.json", [("../k.hip", command)])
    result = check(project, "DETERMINISTIC", "--target gfx942 all.json")
    assert "-O3 -ffast-math -fno-fast-math -ffast-math" in commands(result["sources"][0])["gfx942"]
    assert "s3cr3t0v4lue9" not in json.dumps(result)


def test_a_tree_that_is_its_own_port_keeps_its_host_files_out(project):
    project.write("src/k.cu", f"#ifdef __HIP__\n{HIP}#endif\n{SCALE}")
    project.write("src/k.cpp", "")
    result = check(project, "DETERMINISTIC", "--target gfx942 --port src=src src/k.cu")
    assert list(kernels(result, "gfx942")) == ["scale"]


def test_a_lambda_may_have_another_size_for_each_vendor(project):
    source = """
        template <class F> __global__ void each(F f) { f(threadIdx.x); }
        void run(float* x) { each<<<1, 1>>>([=] __host__ __device__(int i) { x[i] *= 2; }); }
    """
    project.write("k.hip", source)
    result = check(project, "DETERMINISTIC", "k.hip")
    assert [len(kernels(result, target)) for target in TARGETS] == [1, 1]


def test_a_command_that_builds_other_files_for_each_target(project):
    project.write("for_cuda.cu", SCALE + "__global__ void recent() {}")
    project.write("for_rocm.cpp", SCALE)
    script = (
        "case {target} in sm*) {compiler} -c for_cuda.cu;; *) {compiler} -c for_rocm.cpp;; esac"
    )
    project.environment["NVCC_APPEND_FLAGS"] = "-objtemp"
    result = project.check("TARGETS_DIFFER", script, "--target sm_90,gfx942 --runs 2")
    finding = only_finding(result)
    assert (finding["units"], finding["stage"]) == (["recent"], "kernels")


def test_the_headers_beyond_the_runtime_compile_for_both(project):
    source = """
        #include <cooperative_groups.h>
        #include <cuda_bf16.h>
        #include <cuda_fp16.h>
        __global__ void k(__half2* x, __nv_bfloat16* y) {
          x[0] = __hfma2(x[1], h2rcp(x[2]), x[3]);
          cooperative_groups::this_thread_block().sync();
          y[0] = __float2bfloat16(2 * __bfloat162float(y[1]));
          assert(x != nullptr);
        }
        int Cores() {
          int cores;
          cudaDeviceGetAttribute(&cores, cudaDevAttrMultiProcessorCount, 0);
          return cores;
        }
    """
    project.write("k.cu", source)
    assert list(kernels(check(project, "DETERMINISTIC", "--target gfx942 k.cu"), "gfx942")) == ["k"]


@pytest.mark.parametrize(
    ("text", "flags", "words"),
    [
        ("#ifdef __HIP__\n#include <hipblas/hipblas.h>\n#endif", "", "install hipblas-dev"),
        ("#ifdef __HIP__\n#include <cublas_v2.h>\n#endif", "", "this vendor, which has hipBLAS"),
        ("", "-- --use_fast_mth", "does not know the flag --use_fast_mth"),
        ("void f() { cudaCtxResetPersistingL2Cache(); }", "", "of cudaCtxResetPersistingL2Cache"),
    ],
    ids=["library", "other vendor", "flag", "name"],
)
def test_a_fault_of_the_set_up_is_no_finding(project, text, flags, words):
    project.write("k.cu", text)
    result = check(project, "ERROR", f"k.cu {flags}")
    assert words in result["summary"]
    assert result["findings"] == []
    assert sorted(target["verdict"] for target in result["targets"]) == ["DETERMINISTIC", "ERROR"]


def test_a_command_that_lacks_one_vendors_compiler(project):
    script = "if [ {target} = gfx942 ]; then no-such-hipcc k.hip; else echo code > out; fi"
    result = project.check("ERROR", script, "--target sm_90,gfx942 --runs 2")
    assert "gfx942: there is no program no-such-hipcc" in result["summary"]


def test_missing_and_old_tools_are_named_before_any_run(project):
    project.write("k.cu", SCALE)
    tools = project.top / "old/bin"
    tools.mkdir(parents=True)
    (tools / "nvcc").symlink_to(shutil.which("nvcc"))
    header = tools.parent / "include/hip/hip_version.h"
    header.parent.mkdir(parents=True)
    header.write_text("#define HIP_VERSION_MAJOR 5\n#define HIP_VERSION_MINOR 2\n")
    project.environment["PATH"] = str(tools)
    assert "there is no nvdisasm" in refusal(project, "--target sm_80,sm_90 k.cu")
    (line,) = (line for line in project.run("doctor").stdout.splitlines() if "nvdisasm" in line)
    assert "missing" in line
    assert "lockstep doctor --fetch" in line
    if not Path("/opt/rocm").exists():
        assert f"HIP 5.2 in {tools.parent} is too old" in refusal(project, "k.cu")


@pytest.mark.soak
def test_the_fetched_toolchains_are_enough(project):
    project.write("k.cu", SCALE)
    tools = project.top / "tools"
    tools.mkdir()
    for name in ("sh", "sed"):
        (tools / name).symlink_to(shutil.which(name))
    # The installers need the user's own settings to reach their registries.
    bare = project.environment | {"PATH": str(tools), "XDG_DATA_HOME": str(project.top / "data")}
    project.environment = os.environ | {"XDG_DATA_HOME": bare["XDG_DATA_HOME"]}
    project.run("doctor", "--fetch")
    project.environment = bare
    result = check(project, "DETERMINISTIC", "k.cu")
    assert [list(kernels(result, target)) for target in TARGETS] == [["scale"]] * 2


@pytest.mark.parametrize(
    ("arguments", "words"),
    [
        ("k.cu -- make all", "'make' is no flag: give a source or a command, not both"),
        ("k.cu -- -lm b.cu", "put the source b.cu before --"),
        ("k.cu -O3", "a compiler's flags go after --"),
        ("k.ll -- -O3", "only CUDA and HIP sources take flags"),
        ("k.cu -- @absent", "absent: No such file"),
        ("k.cu -- @loop", "does loop name itself?"),
        ("k.cu gone.cu", "gone.cu: No such file"),
        ("--flags-for=-DA k.cu", "TARGET=FLAGS"),
        ("--select x* k.cu", "'x*' matches no source"),
        ("--select k.cu -- true", "go with sources"),
        ("--port k.cu k.cu", "port takes CUDA=HIP"),
        ("--port k.cu=gone.cpp k.cu", "gone.cpp: No such file"),
        ("--port other=hip k.cu", "no CUDA source of the check is or lies in other"),
        ("compile_commands.json", "CMAKE_EXPORT_COMPILE_COMMANDS"),
        ("cut.json", "cut.json is not JSON"),
        ("object.json", "object.json is not a list"),
        ("fileless.json", "fileless.json, entry 1: it needs"),
        ("host.json", "lists no CUDA or HIP source"),
        ("wide.json", "wide.json is UTF-16"),
        ("huge.json", "it is over 64 MiB"),
    ],
)
def test_bad_requests(project, arguments, words):
    texts = {"k.cu": "", "k.ll": "", "loop": "@loop", "cut.json": "[{", "object.json": "{}"}
    for name, text in (texts | {"fileless.json": '[{"directory": "/"}]'}).items():
        project.write(name, text)
    write_database(project, "host.json", [("a.c", "cc @absent -c a.c")])
    (project.tree / "wide.json").write_text("[]", encoding="utf-16")
    (project.tree / "huge.json").symlink_to("/dev/zero")
    assert words in refusal(project, arguments)


@pytest.mark.soak
def test_the_users_hipify_supplies_what_the_macros_lack(project):
    if shutil.which("hipify-perl") is None:
        pytest.skip("hipify-perl comes with ROCm; neither Debian 12 nor conda-forge has it")
    project.write("my include/graph.h", "#include <cuComplex.h>\nusing Graph = cudaGraphExec_t;\n")
    project.write(
        "k.cu",
        """
        #include "graph.h"
        __global__ void square(cuFloatComplex* x) { *x = cuCmulf(*x, make_cuFloatComplex(0, 1)); }
        void replay(Graph graph) { cudaGraphLaunch(graph, 0); }
        """,
    )
    result = check(project, "DETERMINISTIC", "k.cu -- '-Imy include'")
    assert [list(kernels(result, target)) for target in TARGETS] == [["square"], ["square"]]
    # hipify knows this name, and these headers of HIP do not.
    project.write("k.cu", SCALE + "int kind = cudaGraphNodeTypeConditional;\n")
    assert "cudaGraphNodeTypeConditional" in check(project, "ERROR", "k.cu")["summary"]
