"""How long users wait: for a guilty line, for a parallel build, and for the launcher."""

import functools
import os
import shutil
import subprocess
import sys
from collections.abc import Sequence
from pathlib import Path

from cases import case_named
from checks import check, side_by_side, write_c_project
from python_environments import conda_prefix, python_with
from rows import Row, cost_of, ratio_row

PYTHON_BUGS = ["dace-gpu-clone-order", "dace-planted-node-set", "gt-loop-blocking"]
TWO_SECONDS = """
    #include <regex>
    bool Matches(const std::string& text) { return std::regex_search(text, std::regex("a+b")); }
"""
KERNEL = """
#include <cuda_runtime.h>
template <int N> __device__ float step(float x) {{ return step<N - 1>(sinf(x) * x + N); }}
template <> __device__ float step<0>(float x) {{ return x; }}
__global__ void kernel{0}(float* data) {{ data[threadIdx.x] = step<40>(data[threadIdx.x] + {0}); }}
"""


def wall(command: Sequence[str], folder: Path) -> float:
    run = functools.partial(subprocess.run, command, cwd=folder, check=True, capture_output=True)
    return cost_of(run).wall


def lines(folder: Path, rounds: int) -> list[Row]:
    rows = []
    for name in PYTHON_BUGS:
        case, tree = case_named(name), folder / name
        command = [str(python_with(case.pins)), *case.command[1:]]
        bare, checked = [], []

        def find(tree: Path = tree, command: list[str] = command) -> None:
            assert check(tree, [], command)["findings"][0]["sites"]

        for _ in range(rounds):
            case.copy_to(tree)
            checked.append(cost_of(find).wall)
            bare.append(wall(command, tree))
            shutil.rmtree(tree)
        rows.append(ratio_row(f"The guilty line of {name}", bare, checked, 5))
    return rows


def jobs(folder: Path, rounds: int) -> list[Row]:
    write_c_project(folder, files=200)
    bare, checked, _ = side_by_side(folder, ["--jobs", "1"], ["make", "-sBj2"], rounds)
    measure = "Wall time of two runs of make -j2"
    return [ratio_row(measure, [c.wall for c in bare], [c.wall for c in checked], 1.15)]


def cuda(folder: Path, rounds: int) -> list[Row]:
    if len(os.sched_getaffinity(0)) < 16:
        print("bench: the build of CUDA files takes 16 cores, and is left out", file=sys.stderr)
        return []
    for number in range(32):
        (folder / f"{number}.cu").write_text(KERNEL.format(number))
    (folder / "Makefile").write_text(
        "all: $(patsubst %.cu,%.o,$(wildcard *.cu))\n"
        "%.o: %.cu\n\tnvcc -arch=sm_90 -objtemp -frandom-seed=$< -c $< -o $@\n"
    )
    command = ["make", "-sBj16"]
    bare, checked = [], []
    for _ in range(rounds):
        bare.append(wall(command, folder))
        checked.append(cost_of(lambda: check(folder, ["--runs", "2"], command)).wall)
    return [ratio_row("Two runs of make -j16 of 32 CUDA files, against one", bare, checked, 2.5)]


def sleepers(folder: Path, rounds: int) -> list[Row]:
    command = ["sh", "-c", "for i in $(seq 500); do (sleep 1; echo $i > o$i) & done; wait"]
    left, varied = [], []
    for _ in range(rounds):
        left.append(cost_of(lambda: check(folder, ["--leave", "threads"], command)).wall)
        varied.append(cost_of(lambda: check(folder, [], command)).wall)
    return [ratio_row("500 jobs that sleep, against --leave threads", left, varied, 1.5)]


def launcher(folder: Path, rounds: int) -> list[Row]:
    launch = [os.environ["LOCKSTEP_BIN"], "compile", "--strict", "--db", "../bench.db", "--"]
    slow, quick = ["g++", "-c", "a.cc", "-o", "a.o"], ["gcc", "-c", "b.c", "-o", "b.o"]
    bare, misses = [], []
    for number in range(rounds):
        (folder / "a.cc").write_text(f"{TWO_SECONDS} int round_{number};")
        bare.append(wall(slow, folder))
        misses.append(wall(launch + slow, folder))

    (folder / "b.c").write_text('#include <stdio.h>\nint main(void) { puts("b"); }\n')
    ccache = [str(conda_prefix("ccache", ["ccache"]) / "bin/ccache"), "cache_dir=../ccache"]
    wall(launch + quick, folder)
    theirs, repeated, first = [], [], []
    for _ in range(20 * rounds):
        shutil.rmtree(folder.parent / "bench.db-receipts")
        first.append(1000 * wall(launch + quick, folder))
        (folder / "b.c").touch()
        repeated.append(1000 * wall(launch + quick, folder))
        wall(ccache + quick, folder)
        theirs.append(1000 * wall(ccache + quick, folder))
    return [
        ratio_row("A miss of the launcher, against the compile", bare, misses, 2.2),
        ratio_row("A hit, against ccache's", theirs, repeated, 3, "ms"),
        ratio_row("A hit without a receipt", theirs, first, None, "ms"),
    ]
