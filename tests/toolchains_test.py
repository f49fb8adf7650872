"""The GPU vendors' drivers in each of their ways and releases, and an LLVM from the future."""

import re
import shutil
import sys
from pathlib import Path

import pytest

from cases import CORPUS
from project import causes, only_finding, require
from python_environments import cuda_of_version

SCALE = "__global__ void scale(float* x) { *x *= 2; }\n"
HIP_SCALE = f"#include <hip/hip_runtime.h>\n{SCALE}"


@pytest.fixture(params=["13", pytest.param("12.9", marks=pytest.mark.soak)])
def nvcc(request, project):
    """Puts that release first on PATH."""
    prefix = Path(sys.prefix) if request.param == "13" else cuda_of_version(request.param)
    project.environment["PATH"] = f"{prefix}/bin:{project.environment['PATH']}"
    assert f"release {request.param}" in project.shell("nvcc --version")


def kernels_by_target(check):
    return {
        target["name"]: {(kernel["name"], kernel["architecture"]) for kernel in target["kernels"]}
        for target in check["targets"]
    }


def test_nvcc_with_several_gencode_targets(project, nvcc):
    project.write("k.cu", SCALE)
    command = "nvcc -fatbin k.cu --threads 2" + "".join(
        f" -gencode arch=compute_{arch},code=sm_{arch}" for arch in (80, 90)
    )
    check = project.check("DETERMINISTIC", command, "--runs 2 --target sm_80")
    assert kernels_by_target(check) == {"sm_80": {("scale", "sm_80")}}
    assert check["targets"][0]["architectures"] == ["sm_80", "sm_90"]
    stages = project.stages()
    assert len(re.findall(r" ptxas on .*\.cubin", stages)) == 2
    assert "\n!" not in stages


@pytest.mark.soak
def test_nvcc_with_a_bug_in_one_gencode_target(project, nvcc):
    source = """
        #if __CUDA_ARCH__ == 900
        __device__ char built[] = __TIME__;
        #endif
    """
    project.write("k.cu", source)
    command = "nvcc -fatbin k.cu" + "".join(
        f" -gencode arch=compute_{arch},code=sm_{arch}" for arch in (80, 90)
    )
    finding = only_finding(project.check("NONDETERMINISTIC", command, "--runs 2 --vary time"))
    assert (finding["cause"], finding["stage"].split()[0]) == ("TIME", "preprocess")


@pytest.mark.soak
def test_nvcc_with_device_lto(project, nvcc):
    project.write(
        "a.cu",
        "__device__ float twice(float);\n__global__ void scale(float* x) { *x = twice(*x); }",
    )
    project.write("b.cu", "__device__ float twice(float x) { return 2 * x; }")
    script = """for name in a b; do nvcc -dlto -dc -objtemp -frandom-seed=$name $name.cu; done
        nvcc -dlto -dlink -objtemp a.o b.o -o linked.o"""
    check = project.check("DETERMINISTIC", script, "--runs 2 --target sm_90")
    assert kernels_by_target(check) == {"sm_90": {("scale", "sm_90")}}
    assert not [note for note in check["notes"] if "not read" in note]
    stages = project.stages()
    assert ".ltoir" in stages
    assert re.search(r"^  AA [0-9a-f]{8} nvlink on ", stages, re.MULTILINE)


@pytest.mark.soak
def test_nvccs_temporary_names_are_found_and_cured(project, nvcc):
    project.write("k.cu", SCALE)
    finding = only_finding(project.check("NONDETERMINISTIC", "nvcc -c k.cu", "--runs 2 --vary pid"))
    assert finding["cause"] == "PROCESS_ID"
    assert "-objtemp" in finding["remedy"]
    assert finding["remedy_runs"] >= 4


@pytest.mark.soak
def test_hipcc_gets_each_target_and_its_clang_is_traced(project):
    require("hipcc")
    project.write("k.cpp", HIP_SCALE)
    check = project.check("DETERMINISTIC", "hipcc -c k.cpp", "--runs 2 --target gfx90a,gfx906")
    assert kernels_by_target(check) == {name: {("scale", name)} for name in ("gfx90a", "gfx906")}
    stages = project.stages()
    assert "InstCombinePass on _Z5scalePf" in stages
    assert "SI Fold Operands on _Z5scalePf" in stages
    assert "(si-fold-operands)" not in stages
    assert "\n!" not in stages


@pytest.mark.soak
def test_hipcc_leaks_the_path_into_a_symbol(project):
    require("hipcc")
    project.write("k.hip", f"{HIP_SCALE}static __device__ int n;\nvoid* f() {{ return &n; }}")
    command = "hipcc --offload-arch=gfx90a -fgpu-rdc -c k.hip"
    check = project.check("NONDETERMINISTIC", command, "--runs 2 --vary path")
    assert set(causes(check)) == {"BUILD_PATH"}
    assert check["findings"][0]["stage"] == "front end"


def test_clang_gets_the_vendors_language_for_gpu_sources_alone(project):
    for name in ("a.cu", "b.hip"):
        project.write(name, f'extern "C" __attribute__((global)) void {name[0]}() {{}}')
    # This is no C++, and so neither CUDA nor HIP.
    project.write("host.c", "int class;")
    command = f"{sys.prefix}/bin/clang -nogpuinc -nogpulib -fuse-cuid=none --offload-device-only -S"
    saved = project.top / "saved"
    options = f"--runs 2 --target sm_80,gfx90a --save {saved}"
    project.check("DETERMINISTIC", f"{command} a.cu host.c b.hip", options)
    for target, mark in (("sm_80", ".target sm_80"), ("gfx90a", "amdhsa--gfx90a")):
        outputs = [path for path in (saved / target).iterdir() if mark in path.read_text()]
        assert sorted(path.name[0] for path in outputs) == ["a", "b"]


def test_an_llvm_newer_than_the_plugin_is_traced_through_dumps(project):
    """None installs, so this is LLVM 22 with the name of its library changed to that of 23."""
    require("opt-22", "patchelf")
    opt = project.top / "opt"
    shutil.copy(Path(str(shutil.which("opt-22"))).resolve(), opt)
    (library,) = (word for word in project.shell(f"ldd {opt}").split() if "/libLLVM" in word)
    (project.top / "libLLVM.so.23.0").symlink_to(library)
    project.shell(f"patchelf --replace-needed {Path(library).name} libLLVM.so.23.0 {opt}")
    project.shell(f"patchelf --set-rpath {project.top} {opt}")
    project.write("input.ll", (CORPUS / "llvm22-newgvn-dead-switch/input.ll").read_text())
    command = [str(opt), "-passes=sroa,newgvn,dce", "input.ll", "-o", "out.bc"]
    check = project.check("NONDETERMINISTIC", command, "--vary heap")
    assert "LLVM 23" in check["toolchain"]
    finding = only_finding(check)
    assert (finding["stage"], finding["cause"]) == ("NewGVNPass", "HEAP_ORDER")
