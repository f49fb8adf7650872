"""Varying conditions neither breaks a correct build nor raises an alarm on it."""

import os
import subprocess

import pytest

from cases import load_cases
from project import causes, require

soak = pytest.mark.soak
RUSTUP_HOME = os.environ.get("RUSTUP_HOME", os.path.expanduser("~/.rustup"))
MAIN = "#include <stdlib.h>\nint main(void) { free(malloc(9)); return 0; }\n"
SOURCES = {
    "main.c": MAIN,
    "main.cc": "#include <string>\nint main() { return std::string(99, 'a').size() != 99; }\n",
    "main.go": 'package main\nfunc main() { println("hello") }\n',
    "go.mod": "module hello\n",
    "main.rs": 'fn main() { println!("hello"); }\n',
    "Main.java": "class Main { public static void main(String[] a) { Runnable r = () -> {}; } }\n",
    "own.c": "#include <unistd.h>\nuid_t geteuid(void) { return 4242; }\n",
    "meson.build": "project('hello', 'c')\nexecutable('hello', 'main.c')\n",
    "Cargo.toml": 'bin = [{name = "a", path = "main.rs"}]\n[package]\n'
    'name = "a"\nversion = "1.0.0"',
    "cuda/kernel.cu": "__global__ void zero(int *p) { *p = 0; }\n",
    "cuda/CMakeLists.txt": """
        cmake_minimum_required(VERSION 3.20)
        set(CMAKE_CUDA_ARCHITECTURES 80)
        project(hello CUDA)
        add_library(kernel kernel.cu)
        target_compile_options(kernel PRIVATE -objtemp -frandom-seed=1)
    """,
    "CMakeLists.txt": """
        cmake_minimum_required(VERSION 3.20)
        project(hello C)
        include(CheckIncludeFile)
        check_include_file(stdio.h HAS_STDIO)
        add_executable(hello main.c)
    """,
}
BUILDS = [
    ("gcc", "gcc -static main.c -o out && ./out"),
    ("gcc", "gcc -fsanitize=address,undefined main.c -o out && ./out"),
    ("gcc", "gcc -shared -fPIC own.c -o out && test $(LD_PRELOAD=./out id -u) = 4242"),
    ("gcc", "LD_PRELOAD=$(gcc -print-file-name=libasan.so) cat main.c && cp main.c out"),
    pytest.param("g++", "g++ -fsanitize=address main.cc -o out && ./out", marks=soak),
    pytest.param("gcc", "gcc -fsanitize=thread main.c -o out && ./out", marks=soak),
    pytest.param("go", "CGO_ENABLED=0 go build -trimpath -o out main.go && ./out", marks=soak),
    pytest.param("rustc", "rustc --remap-path-prefix $PWD=. main.rs -o out && ./out", marks=soak),
    pytest.param("javac", "javac Main.java && java Main && cp Main.class out", marks=soak),
]


@pytest.mark.parametrize(("tool", "script"), BUILDS)
def test_a_correct_build(project, tool, script):
    require(tool)
    for name, text in SOURCES.items():
        project.write(name, text)
    project.environment["RUSTUP_HOME"] = RUSTUP_HOME
    project.check("DETERMINISTIC", script, "--vary all --runs 4 --output out")


@pytest.mark.parametrize("vary", ["run", pytest.param("all", marks=soak)])
def test_cmake_outside_a_tree_with_an_odd_path_that_is_reached_by_a_link(project, vary):
    require("cmake", "make", "gcc")
    project.tree = project.tree.rename(project.top / "a tree, naïve 木")
    for name, text in SOURCES.items():
        project.write(name, text)
    (project.top / "link").symlink_to(project.tree)
    project.tree = project.top / "link"
    build = project.top / "builds é"
    script = f'cmake -S "$PWD" -B "{build}" && cmake --build "{build}" -j4'
    options = ["--vary", vary, "--runs", "3", "--output", f"{build}/hello"]
    project.check_with("DETERMINISTIC", *options, "--", "sh", "-c", script)
    assert not build.exists()


CARGO = "cargo build --offline --config 'build.rustflags=[\"--remap-path-prefix='$PWD'=.\"]'"
OWN_FILES = [
    ("cmake", "cmake -B build && cmake --build build -j4", "all"),
    ("meson", "meson setup --buildtype release b && ninja -C b", "all"),
    pytest.param("cmake", "cmake -G Ninja -B ../build && ninja -C ../build", "all", marks=soak),
    pytest.param("nvcc", "cmake -S cuda -B build && cmake --build build", "run", marks=soak),
    pytest.param("cargo", CARGO, "run", marks=soak),
]


@pytest.mark.parametrize(("tool", "script", "vary"), OWN_FILES)
def test_a_build_tool_raises_no_alarm_with_its_own_files(project, tool, script, vary):
    require(tool, "gcc")
    for name, text in SOURCES.items():
        project.write(name, text)
    project.environment["RUSTUP_HOME"] = RUSTUP_HOME
    assert project.check("DETERMINISTIC", script, f"--runs 3 --vary {vary}")["outputs_compared"] > 1


@soak
@pytest.mark.parametrize("part", range(10))
def test_a_thousand_checks_of_the_controls_under_load(project, part):
    controls = [
        c for c in load_cases() if c.name.startswith("control-") and not c.needs_environment
    ]
    require(*(case.command[0] for case in controls))
    for case in controls:
        case.copy_to(project.top / case.name)
    with subprocess.Popen(
        ["sh", "-c", "while :; do :; done"], preexec_fn=lambda: os.nice(5)
    ) as load:
        try:
            for seed in range(1000 + 100 * part, 1100 + 100 * part):
                case = controls[seed % len(controls)]
                project.tree = project.top / case.name
                options = " ".join([*case.options(), "--runs", "4" if seed % 5 == 0 else "2"])
                assert project.check("DETERMINISTIC", case.command, options, seed)["findings"] == []
        finally:
            load.kill()


@pytest.mark.skipif(os.geteuid() != 0, reason="takes root to show another /proc/meminfo")
def test_runs_go_one_at_a_time_where_the_memory_holds_no_two(project):
    (project.top / "meminfo").write_text("MemAvailable:  1000 kB\n")
    show = f'mount --bind {project.top}/meminfo /proc/meminfo && exec "$@"'
    project.prefix = ["unshare", "--mount", "sh", "-c", show, "sh"]
    check = project.check("NONDETERMINISTIC", "date > out", "--runs 2 --jobs 2")
    assert "the memory held only 1 run at a time" in check["notes"]
    assert causes(check) == ["TIME"]


def test_a_pid_namespace_inside_a_run(project):
    script = "unshare -Urpf sh -c 'for i in 1 2 3 4 5; do /bin/true; done; echo a > out'"
    project.check("DETERMINISTIC", script, "--runs 3 --timeout 1m")


def test_a_fork_handler_that_allocates_in_a_threaded_program(project):
    require("gcc")
    project.write(
        "handler.c",
        """
        #include <pthread.h>
        #include <stdlib.h>
        static void allocate(void) { free(malloc(9)); }
        __attribute__((constructor)) void start(void) {
          pthread_atfork(allocate, allocate, allocate);
        }
        """,
    )
    project.write(
        "main.c",
        """
        #include <pthread.h>
        #include <sys/wait.h>
        #include <unistd.h>
        static void *idle(void *unused) { pause(); return 0; }
        int main(void) { pthread_t t; pthread_create(&t, 0, idle, 0); if (fork()) wait(0); }
        """,
    )
    project.shell("gcc -shared -fPIC handler.c -o h.so; gcc main.c -Wl,--no-as-needed ./h.so")
    project.check("DETERMINISTIC", "./a.out && echo a > out", "--runs 2 --timeout 1m")


@pytest.mark.parametrize("scratch", [None, "/dev/shm"])
def test_kernels_that_are_named_by_their_sources_device_and_inode(project, scratch):
    require("clang-22")
    project.write("a.c", "void f(int *p) {\n#pragma omp target map(p[:1])\n*p = 1; }")
    if scratch:
        project.environment["TMPDIR"] = scratch
    front_end = "clang-22 -cc1 -fopenmp -fopenmp-targets=nvptx64-nvidia-cuda -emit-llvm a.c -o out"
    script = f"{front_end} && grep __omp_offloading out && stat -c '%d %i' a.c >> out; sleep 0.2"
    project.check("DETERMINISTIC", script, "--runs 4 --jobs 4")
    inside = (
        f"test $(stat -c %d:%i a.c) = {project.shell('stat -c %d:%i a.c').strip()} && echo a > out"
    )
    if not scratch:
        project.check("DETERMINISTIC", inside, "--runs 2")
