"""Measures Lockstep against its targets. Each figure is a ratio to a baseline taken beside it."""

import argparse
import functools
import shlex
import shutil
import subprocess
import sys
import tempfile
from pathlib import Path

sys.path.insert(0, str(Path(__file__).parent.parent))

import deliveries
import gpu_projects
import scale
import scoreboard
import serving
import waiting
from cases import CORPUS, Case, case_named, load_cases
from checks import LARGE_SOURCE, check, large_module, side_by_side, tool, write_c_project
from python_environments import python_with
from rows import Row, cost_of, ratio_row


def traced_cpu(folder: Path, name: str, command: list[str], rounds: int, limit: float) -> list[Row]:
    bare, checked, stages = side_by_side(folder, ["--vary", "none", "--jobs", "1"], command, rounds)
    measure = f"CPU of {name}, {stages:,} stages hashed"
    return [ratio_row(measure, [c.cpu for c in bare], [c.cpu for c in checked], limit)]


def tracing(folder: Path, rounds: int) -> list[Row]:
    large_module(folder)
    command = [tool("opt"), "-O2", "large.bc", "-o", "out.bc"]
    return traced_cpu(folder, "opt -O2", command, rounds, 1.15)


def debug(folder: Path, rounds: int) -> list[Row]:
    large_module(folder, "-g")
    command = [tool("opt"), "-O2", "large.bc", "-o", "out.bc"]
    return traced_cpu(folder, "opt -O2 with -g", command, rounds, 1.25)


def llc(folder: Path, rounds: int) -> list[Row]:
    large_module(folder)
    subprocess.run([tool("opt"), "-O2", "large.bc", "-o", "fast.bc"], cwd=folder, check=True)
    command = [tool("llc"), "-O2", "-filetype=obj", "fast.bc", "-o", "out.o"]
    return traced_cpu(folder, "llc -O2", command, rounds, 1.2)


def parallel(folder: Path, rounds: int) -> list[Row]:
    command = [tool("clang++"), "-O1", "-c", str(LARGE_SOURCE), "-o", "out.o"]
    bare, checked, _ = side_by_side(folder, ["--jobs", "2"], command, rounds)
    measure = "Wall time of 2 runs of clang++, on 2 cores"
    return [ratio_row(measure, [c.wall for c in bare], [c.wall for c in checked], 0.65)]


def threads(folder: Path, rounds: int) -> list[Row]:
    """Programs with four threads, which take turns in the two opposite orders."""
    write_c_project(folder, files=60)
    sources = sorted(str(path.relative_to(folder)) for path in folder.rglob("*.c"))
    compile_all = ["clang-22", "-O2", "-flto=thin", "-fPIC", "-c", *sources]
    subprocess.run(compile_all, cwd=folder, check=True)
    objects = sorted(path.name for path in folder.glob("*.o"))
    shutil.copy(shutil.which("ld.lld-22") or "", folder / "data")
    commands = {
        "a ThinLTO link": ["ld.lld-22", "-shared", "--thinlto-jobs=4", *objects, "-o", "out.so"],
        "xz -T4": ["xz", "-T4", "-3", "--block-size=1MiB", "-kf", "data"],
    }
    rows = []
    for name, command in commands.items():
        bare, checked, _ = side_by_side(folder, ["--jobs", "1"], command, rounds)
        rows += [
            ratio_row(f"CPU of {name}", [c.cpu for c in bare], [c.cpu for c in checked], 1.5),
            ratio_row("Its wall time", [c.wall for c in bare], [c.wall for c in checked], None),
        ]
    return rows


# Runs a script, and leaves a file as long as its peak memory in KiB: a check reports sizes.
PEAK_MEMORY = """
import resource, runpy, sys
runpy.run_path(sys.argv[1], run_name="__main__")
open("peak.log", "w").truncate(resource.getrusage(resource.RUSAGE_SELF).ru_maxrss)
"""


def python(folder: Path, rounds: int) -> list[Row]:
    """Two runs at a time on both sides, so that they share the machine in the same way."""
    case = case_named("bench-gt-big")
    case.copy_to(folder)
    command = [str(python_with(case.pins)), "-W", "ignore", "-c", PEAK_MEMORY, *case.command[1:]]
    cpu: dict[str, list[float]] = {"bare": [], "none": [], "run": []}
    memory: dict[str, list[float]] = {"bare": [], "none": [], "run": []}

    def measure(vary: str) -> None:
        if vary == "bare":
            processes = [subprocess.Popen(command, cwd=folder) for _ in range(2)]
            if any(process.wait() for process in processes):
                sys.exit(f"bench: {case.name} failed")
            kilobytes = (folder / "peak.log").stat().st_size
        else:
            options = ["--vary", vary, "--runs", "2", "--jobs", "2", "--no-explain"]
            report = check(folder, [*options, "--output", "peak.log"], command)
            kilobytes = max(int(run["outputs"][0]["size"]) for run in report["runs"])
        memory[vary].append(kilobytes / 1024)

    for _ in range(rounds):
        for vary, seconds in cpu.items():
            seconds.append(cost_of(functools.partial(measure, vary)).cpu / 2)
    return [
        ratio_row("CPU of a GT4Py compile under the probe", cpu["bare"], cpu["none"], 1.1),
        ratio_row("Its peak memory", memory["bare"], memory["none"], 1.2, "MB"),
        ratio_row("The same CPU, with --vary run", cpu["bare"], cpu["run"], None),
        ratio_row("Its peak memory", memory["bare"], memory["run"], None, "MB"),
    ]


def triton(folder: Path, rounds: int) -> list[Row]:
    case = case_named("control-triton36-matmul-sm90")
    case.copy_to(folder)
    settings = [f"{name}={value}" for name, value in case.environment.items()]
    cache = f"TRITON_CACHE_DIR={folder / '.triton'}"
    command = ["env", *settings, cache, str(python_with(case.pins)), *case.command[1:]]
    return traced_cpu(folder, "a Triton compile", command, rounds, 1.3)


def torch(folder: Path, rounds: int) -> list[Row]:
    """Inductor's header and its test programs stay warm, as they do in a check."""
    case = case_named("control-torch")
    case.copy_to(folder)
    cache = folder.parent / "inductor"
    python = f"TORCHINDUCTOR_CACHE_DIR={cache} {python_with(case.pins)} prog.py"
    subprocess.run(["sh", "-c", python], cwd=folder, check=True)
    # Only the script's own library has a function of that name.
    kernels = f"$(grep -lw kernel {cache}/??/*.cpp | sed 's/cpp$/*/')"
    command = ["sh", "-c", f"rm -rf {cache}/fxgraph {cache}/aotautograd {kernels}; {python}"]
    return traced_cpu(folder, "a cold torch.compile", command, rounds, 1.15)


def jax(folder: Path, rounds: int) -> list[Row]:
    case = case_named("control-jax")
    case.copy_to(folder)
    command = [str(python_with(case.pins)), *case.command[1:]]
    return traced_cpu(folder, "a JAX compile", command, rounds, 1.25)


def dace(folder: Path, rounds: int) -> list[Row]:
    case = case_named("control-dace-cpu")
    case.copy_to(folder)
    command = [str(python_with(case.pins)), "-W", "ignore", *case.command[1:]]
    bare, checked, _ = side_by_side(folder, ["--vary", "none", "--jobs", "1"], command, rounds)
    return [
        ratio_row("CPU of a DaCe compile", [c.cpu for c in bare], [c.cpu for c in checked], 1.1)
    ]


def make(folder: Path, rounds: int) -> list[Row]:
    write_c_project(folder, files=200)
    options = ["--vary", "none", "--jobs", "1"]
    bare, checked, _ = side_by_side(folder, options, ["make", "-sB"], rounds)
    measure = "CPU of a make of 200 files"
    return [ratio_row(measure, [c.cpu for c in bare], [c.cpu for c in checked], 1.05)]


def short(folder: Path, rounds: int) -> list[Row]:
    (folder / "a.cc").write_text("#include <vector>\nint f(int n) { return std::vector(n, n)[1]; }")
    bare, checked, _ = side_by_side(folder, [], ["g++", "-O2", "-c", "a.cc"], 3 * rounds, runs=4)
    measure = "Wall time of 4 runs of a short compile"
    return [ratio_row(measure, [c.wall for c in bare], [c.wall for c in checked], 1.0)]


def blame(folder: Path, rounds: int) -> list[Row]:
    """The dumps take very long, so they are stopped at six times Lockstep's time."""
    large_module(folder)
    bug = CORPUS / "llvm22-newgvn-dead-switch/input.ll"
    link = [tool("llvm-link"), "--suppress-warnings", "large.bc", str(bug), "-o", "both.bc"]
    subprocess.run(link, cwd=folder, check=True)
    command = [tool("opt"), "-passes=function(newgvn),default<O2>", "both.bc", "-o", "out.bc"]

    def find() -> None:
        assert check(folder, ["--runs", "2"], command)["findings"][0]["stage"] == "NewGVNPass"

    checked = [cost_of(find).wall for _ in range(rounds)]
    dump = shlex.join([*command, "-print-after-all"])
    script = ["timeout", str(6 * max(checked)), "sh", "-c", f"{dump} 2>a; {dump} 2>b; diff a b >d"]
    by_hand = cost_of(lambda: subprocess.run(script, cwd=folder, check=False)).wall
    done = "" if (folder / "d").exists() else " (stopped)"
    return [
        ratio_row(f"The guilty pass, against two dumps{done}", [by_hand] * rounds, checked, 0.2)
    ]


def plain_outputs(case: Case, folder: Path) -> dict[Path, bytes]:
    shutil.rmtree(folder / "out")
    (folder / "out").mkdir()
    subprocess.run(case.command, cwd=folder, capture_output=True, check=True)
    return {path: path.read_bytes() for glob in case.outputs for path in folder.glob(glob)}


def detection(folder: Path, rounds: int) -> list[Row]:
    """Each bug gets one pair of runs for each round, with that round as the seed."""
    tries = plain = caught = 0
    for case in load_cases():
        if case.truth["verdict"] != "NONDETERMINISTIC" or case.needs_environment:
            continue
        if case.is_about_machine:
            continue
        if not shutil.which(case.command[0]):
            print(f"bench: no {case.command[0]}, so {case.name} is left out", file=sys.stderr)
            continue
        tree = folder.with_name(case.name)
        case.copy_to(tree)
        for seed in range(1, rounds + 1):
            options = [*case.options(), "--runs", "2", "--no-explain", "--seed", str(seed)]
            caught += check(tree, options, case.command)["verdict"] == "NONDETERMINISTIC"
        for _ in range(rounds):
            plain += plain_outputs(case, tree) != plain_outputs(case, tree)
        tries += rounds
    counts = [f"{count} of {tries}" for count in (plain, caught)]
    result = f"{caught / tries:.0%}"
    return [
        Row(
            "Bugs caught with 2 runs",
            counts[0],
            counts[1],
            result,
            "at least 98%",
            caught >= 0.98 * tries,
        )
    ]


MEASURES = {
    "tracing": tracing,
    "debug": debug,
    "llc": llc,
    "parallel": parallel,
    "threads": threads,
    "dace": dace,
    "jax": jax,
    "make": make,
    "short": short,
    "blame": blame,
    "dumps": gpu_projects.dumps,
    "project": gpu_projects.project,
    "lines": waiting.lines,
    "jobs": waiting.jobs,
    "cuda": waiting.cuda,
    "sleepers": waiting.sleepers,
    "launcher": waiting.launcher,
    "outputs": scale.outputs,
    "stages": scale.stages,
    "files": scale.files,
    "scoreboard": scoreboard.play,
    "python": python,
    "torch": torch,
    "triton": triton,
    "detection": detection,
    "cache": serving.cache,
    "clients": serving.clients,
    "queries": serving.queries,
    "upload": serving.upload,
    "webhooks": deliveries.burst,
}


def main() -> int:
    parser = argparse.ArgumentParser(prog="./dev bench", description=__doc__)
    parser.add_argument("measures", nargs="*", choices=list(MEASURES), help="default: all")
    parser.add_argument("--rounds", type=int, default=5, help="repeats of each measure")
    arguments = parser.parse_args()
    rows = []
    for name in arguments.measures or MEASURES:
        print(f"bench: measuring {name}", file=sys.stderr)
        with tempfile.TemporaryDirectory(prefix="bench-") as top:
            (Path(top) / "tree").mkdir()
            rows += MEASURES[name](Path(top) / "tree", max(arguments.rounds, 1))
    line = "{:<52}{:>12}{:>12}{:>8}  {}"
    print(line.format("Measure", "Bare", "Lockstep", "Result", "Target"))
    for row in rows:
        target = row.target and f"{row.target}: {'met' if row.met else 'MISSED'}"
        print(line.format(row.measure, row.baseline, row.lockstep, row.result, target))
    return 0


if __name__ == "__main__":
    sys.exit(main())
