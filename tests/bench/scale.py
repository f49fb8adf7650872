"""How a check's cost grows with its traces and with its tree."""

import functools
import os
import subprocess
import time
from pathlib import Path

from checks import check, tool
from rows import Row, cost_of, ratio_row


def seconds_and_peak(
    folder: Path, options: list[str], command: list[str], status: int
) -> tuple[float, float]:
    """The wall time of a check, and the most megabytes that any of its processes held."""
    words = [os.environ["LOCKSTEP_BIN"], "check", *options, "--", *command]
    start = time.monotonic()
    process = subprocess.Popen(words, cwd=folder, stdout=subprocess.DEVNULL)
    _, process.returncode, usage = os.wait4(process.pid, 0)
    assert os.waitstatus_to_exitcode(process.returncode) == status
    return time.monotonic() - start, usage.ru_maxrss / 1024


def outputs(folder: Path, _rounds: int) -> list[Row]:
    def cost(script: str) -> tuple[float, float]:
        return seconds_and_peak(folder, ["--db", "../bench.db"], ["bash", "-c", script], 1)

    rows = []
    for kind, source in [("binary", "cat /dev/zero"), ("text", "seq 1000000000")]:
        _, peak = cost(f"({source} | head -c 500000000; date) > out")
        measure = f"Peak memory for 500 MB of {kind} that differs"
        rows.append(Row(measure, "", f"{peak:.0f} MB", "", "at most 256 MB", peak <= 256))
    few, many = (
        cost(f"for i in $(seq {count}); do echo $i $EPOCHSECONDS > o$i; done")[0]
        for count in (500, 2000)
    )
    return [*rows, ratio_row("2,000 differing outputs, against 500", [few], [many], 4.4)]


def stages(folder: Path, _rounds: int) -> list[Row]:
    """Each unit has 100,000 stages, which cost the compiler next to nothing."""
    (folder / "a.ll").write_text(
        "".join(f"define void @f{i}() {{ ret void }}\n" for i in range(1000))
    )
    compile_one = f"{tool('opt')} -passes={','.join(['no-op-function'] * 100)} a.ll -o $i.bc"
    seconds, peaks = [], []
    for units in (10, 100):
        command = ["sh", "-c", f"for i in $(seq {units}); do {compile_one}; done"]
        length, peak = seconds_and_peak(
            folder, ["--db", f"../{units}.db", "--runs", "2"], command, 0
        )
        seconds.append(length)
        peaks.append(peak)
    return [
        ratio_row("10 million stages, against 1 million", seconds[:1], seconds[1:], 12),
        Row("Its peak memory", "", f"{peaks[1]:.0f} MB", "", "at most 256 MB", peaks[1] <= 256),
    ]


def files(folder: Path, rounds: int) -> list[Row]:
    """Both are git checkouts, as most trees are."""
    seconds: dict[int, list[float]] = {100: [], 100_000: []}
    for count in seconds:
        tree = folder / str(count)
        for number in range(count):
            (tree / str(number // 100)).mkdir(parents=True, exist_ok=True)
            (tree / str(number // 100) / str(number)).touch()
        (tree / "a.cc").write_text(
            "#include <vector>\nint f(int n) { return std::vector(n, n)[1]; }"
        )
        git = "git -c user.name=x -c user.email=x@example.org -c gc.auto=0"
        script = f"git init -q; git add .; {git} commit -qm x; sleep 1; git status -s"
        subprocess.run(script, shell=True, cwd=tree, check=True)
    for _ in range(3 * rounds):
        for count, walls in seconds.items():
            command = ["g++", "-O2", "-c", "a.cc"]
            walls.append(
                cost_of(
                    functools.partial(check, folder / str(count), ["--runs", "4"], command)
                ).wall
            )
    return [ratio_row("A tree of 100,000 files, against 100", seconds[100], seconds[100_000], 1.2)]
