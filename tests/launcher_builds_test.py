"""`lockstep compile` in whole builds: beside other caches, under CMake and DaCe, and coverage."""

import json
import os
import shutil
from pathlib import Path

import pytest

from launches import KERNEL, launch
from project import require
from python_environments import python_with

EXAMPLES = Path(__file__).parent.parent / "examples"


def test_coverage_names_the_objects_that_went_around_the_launcher(project, place):
    for name in "abcd":
        project.write(f"{name}.c", f"int {name};\n")
    launch(project, "gcc -c a.c b.c")
    launch(project, "gcc -c c.c", "--sample", "0")
    project.shell("mkdir moved; ar rc lib.a b.o c.o; mv b.o moved")
    project.run("coverage")
    project.shell("gcc -c d.c -o moved/d.part; gcc -g -c a.c")
    coverage = json.loads(project.run("coverage", "--json", "-", status=3).stdout)
    unseen = [str(project.tree / name) for name in ("a.o", "moved/d.part")]
    assert coverage["unseen_objects"] == unseen
    assert unseen[1] in project.run("coverage", status=3).stdout
    project.shell("ar r lib.a a.o; rm a.o moved/*; head -c 400 lib.a > cut.a")
    coverage = json.loads(project.run("coverage", "--json", "-", status=3).stdout)
    assert coverage["unseen_objects"] == [
        f"{project.tree}/{name}" for name in ("cut.a", "lib.a(a.o)")
    ]


@pytest.mark.parametrize("cache", ["ccache", "sccache"])
def test_it_chains_with_other_caches(project, cache):
    # sccache starts a server if the launcher runs the command as typed.
    project.environment["SCCACHE_IDLE_TIMEOUT"] = "1"
    project.write("a.c", "const char* now = __TIME__;\n")
    assert "NONDETERMINISTIC" in launch(project, f"{cache} gcc -c a.c -o a.o")
    if cache == "ccache":
        project.write("b.c", "int b;\n")
        prefix = project.home / "lockstep-compile"
        prefix.write_text(f'#!/bin/sh\nexec {project.program} compile -- "$@"\n')
        prefix.chmod(0o755)
        project.environment["CCACHE_PREFIX"] = str(prefix)
        project.shell("ccache gcc -c b.c && ccache gcc -c b.c")
        assert "1 deterministic, 1 not" in project.run("coverage", status=1).stdout
        (project.home / "gcc").symlink_to(shutil.which("ccache"))
        del project.environment["CCACHE_PREFIX"]
        assert "NONDETERMINISTIC" in launch(project, f"{project.home}/gcc -c a.c -o a.o")
        assert "direct_cache_hit\t1" in project.shell("ccache --print-stats")


def test_a_sample_is_reported_as_coverage(project):
    for index in range(12):
        project.write(f"{index}.c", f"int a{index};\n")
        launch(
            project,
            f"gcc -c {index}.c -o {index}.o",
            "--sample",
            {0: "0", 1: "100"}.get(index, "25"),
        )
    coverage = json.loads(project.run("coverage", "--json", "-").stdout)
    checks = json.loads(project.run("list", "--json", "-").stdout)["checks"]
    assert (coverage["compiles"], coverage["deterministic"]) == (12, len(checks))
    assert 0 < len(checks) < 12 == len(list(project.tree.glob("*.o")))
    project.run("coverage", "elsewhere", status=3)


def build_with_cmake(project, languages, *options):
    launchers = [
        f"'-DCMAKE_{name}_COMPILER_LAUNCHER={project.program};compile;--verbose;--'"
        for name in languages
    ]
    project.shell(f"cmake -G Ninja -S . -B ../build {' '.join([*launchers, *options])}")

    def build():
        log = project.shell("ninja -C ../build")
        assert "compiling here" not in log
        assert "compiled here" not in log
        return sorted(
            Path(line.split()[-1]).name for line in log.splitlines() if "Building" in line
        )

    return build


def test_a_cmake_project_with_cuda_builds_on_a_server(project, site):
    require("nvcc", "cmake")
    site.serve()
    project.write(
        "CMakeLists.txt",
        """
        cmake_minimum_required(VERSION 3.20)
        project(mixed CXX CUDA)
        add_executable(mixed main.cc other.cc kernel.cu)
        target_include_directories(mixed PRIVATE include)
        """,
    )
    project.write("include/base.h", "constexpr int kBase = 40;\n")
    project.write("include/more.h", "constexpr int kMore = 2;\n")
    project.write("kernel.cu", f'#include "base.h"\n{KERNEL}int Base() {{ return kBase; }}\n')
    project.write("other.cc", "#include <more.h>\nint More() { return kMore; }\n")
    project.write(
        "main.cc",
        '#include <cstdio>\nint Base(), More();\nint main() { printf("%d", Base() + More()); }\n',
    )
    build = build_with_cmake(project, ["CXX", "CUDA"], "-DCMAKE_CUDA_ARCHITECTURES=90")
    assert build() == ["kernel.cu.o", "main.cc.o", "other.cc.o"]
    assert project.shell("../build/mixed") == "42"
    assert site.sql("SELECT count(*) FROM checks") == [(3,)]
    assert build() == []
    project.write("include/more.h", "constexpr int kMore = 3;\n")
    assert build() == ["other.cc.o"]
    project.write("include/base.h", "constexpr int kBase = 50;\n")
    assert build() == ["kernel.cu.o"]
    assert project.shell("../build/mixed") == "53"


@pytest.mark.soak
def test_a_cross_compile_for_aarch64(project, site):
    require("aarch64-linux-gnu-g++", "qemu-aarch64", "cmake")
    site.serve()
    project.write(
        "CMakeLists.txt",
        "cmake_minimum_required(VERSION 3.20)\nproject(a CXX)\nadd_executable(a a.cc)\n",
    )
    project.write(
        "a.cc", '#include <iostream>\nint main() { std::cout << "arm" << sizeof(long); }\n'
    )
    options = ["-DCMAKE_SYSTEM_NAME=Linux", "-DCMAKE_CXX_COMPILER=aarch64-linux-gnu-g++"]
    assert build_with_cmake(project, ["CXX"], *options)() == ["a.cc.o"]
    assert site.sql("SELECT verdict FROM checks") == [("DETERMINISTIC",)]
    assert project.shell("qemu-aarch64 -L /usr/aarch64-linux-gnu ../build/a") == "arm8"


@pytest.mark.soak
def test_dace_ranks_get_one_kernel(project, site):
    python = python_with(["dace==2.0.0a6"])
    site.environment["PATH"] = f"{python.parent}:{os.environ['PATH']}"
    server = site.serve()
    shutil.copy(EXAMPLES / "dace_ranks.py", project.tree)
    project.environment["PATH"] = f"{Path(project.program).parent}:{os.environ['PATH']}"
    lines = project.shell(f"{python} dace_ranks.py 8 sm_90").splitlines()
    assert (len(lines), len({line.split()[-1] for line in lines})) == (8, 1)
    assert (project.tree / "smooth.sm_90.cubin").read_bytes().startswith(b"\x7fELF")
    assert len(server.events("task leased")) == 1


@pytest.mark.soak
def test_500_ranks_get_one_kernel(project, site):
    server = site.serve()
    project.write("a.cu", KERNEL)
    ranks = [project.start("compile", "--verbose", "--target", "sm_90", "a.cu") for _ in range(500)]
    reports = {rank.communicate()[1].replace(", from the cache", "") for rank in ranks}
    assert reports == {"lockstep: DETERMINISTIC (check 1)\n"}
    assert len(server.events("task leased")) == 1


def test_a_cache_whose_settings_change_the_compile_stays_in_the_command(project):
    project.write("a.c", "const char *file = __FILE__;\n")
    project.environment["CCACHE_BASEDIR"] = str(project.tree)
    assert "base_dir changes the compile" in launch(project, f"ccache gcc -c {project.tree}/a.c")
    assert str(project.tree).encode() not in (project.tree / "a.o").read_bytes()


def test_coverage_follows_a_link_to_an_object_folder(project):
    project.write("a.c", "int a;\n")
    launch(project, "gcc -c a.c")
    project.shell("mkdir ../objects; ln -s ../objects obj; gcc -g -c a.c -o obj/b.o")
    assert "b.o" in project.run("coverage", status=3).stdout
