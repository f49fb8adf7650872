"""run_tests.py (test | soak) [ARGUMENT...]: runs the unit tests, then the end-to-end tests.

Arguments narrow the run. Labels, and options that begin with --test_, go to Bazel, and the rest to
pytest. If only one of the two is given any, the other does not run. `--config=asan` or
`--config=tsan` builds both with that sanitizer; a soak with no arguments does each in turn.
`--config=fast` builds without optimisation.
"""

import os
import subprocess
import sys
import tempfile
from pathlib import Path

from checkout import DEV, DIST, ROOT, build_with, say
from tally import Tally

SANITIZERS = ["--config=asan", "--config=tsan"]
CONFIGS = [*SANITIZERS, "--config=fast"]


def run_unit_tests(arguments: list[str], scratch: Path, tally: Tally) -> None:
    events = scratch / "events.json"
    everything = [] if any(word.startswith("//") for word in arguments) else ["//..."]
    # Results are not reused, because they depend on compilers that Bazel does not track.
    options = ["--keep_going", "--cache_test_results=no", f"--build_event_json_file={events}"]
    progress = ["--show_progress", "--show_progress_rate_limit=30", "--curses=no"]
    status = subprocess.call([DEV, "bazel", "test", *options, *progress, *arguments, *everything])
    before = len(tally.failed)
    tally.add_bazel_events(events)
    if status != 0 and len(tally.failed) == before:
        tally.failed.append(f"bazel test exited with {status}")


def build_program(config: list[str]) -> Path:
    if config:
        return build_with(config, "//:dist") / "dist/bin/lockstep"
    subprocess.run([DEV, "lockstep", "--help"], stdout=subprocess.DEVNULL, check=True)
    return (DIST / "bin").resolve() / "lockstep"


def run_end_to_end_tests(
    arguments: list[str], config: list[str], scratch: Path, tally: Tally
) -> None:
    try:
        program = build_program(config)
    except subprocess.CalledProcessError:
        tally.failed.append("the program did not build or start, so no end-to-end test ran")
        return
    report = scratch / "pytest.xml"
    status = subprocess.call(
        [sys.executable, "-E", "-s", "-m", "pytest", "-n2", f"--junitxml={report}", *arguments],
        cwd=ROOT,
        env=os.environ | {"LOCKSTEP_BIN": str(program)},
    )
    before = len(tally.failed)
    tally.add_junit(report)
    if status != 0 and len(tally.failed) == before:
        tally.failed.append(f"pytest exited with {status}")


def run_tests(arguments: list[str], soak: bool, tally: Tally) -> None:
    config = [word for word in arguments if word in CONFIGS]
    for_bazel = [word for word in arguments if word.startswith(("//", "--test_"))]
    for_pytest = [word for word in arguments if word not in for_bazel + config]
    with tempfile.TemporaryDirectory(prefix="lockstep-tests-") as scratch:
        if for_bazel or not for_pytest:
            say(" ".join(["building and running the unit tests", *config]))
            run_unit_tests(for_bazel + config, Path(scratch), tally)
        if for_pytest or not for_bazel:
            say(" ".join(["running the end-to-end tests", *config]))
            options = ["--soak"] if soak else []
            run_end_to_end_tests(options + for_pytest, config, Path(scratch), tally)


def main() -> int:
    soak, arguments = sys.argv[1] == "soak", sys.argv[2:]
    tally = Tally()
    if soak and not arguments:
        for config in SANITIZERS:
            run_tests([config], soak=False, tally=tally)
        if subprocess.call([DEV, "fuzz"]) != 0:
            tally.failed.append("a fuzzer found a fault")
    run_tests(arguments, soak, tally)
    if tally == Tally():
        tally.failed.append("no test ran")
    print(tally.report())
    return 1 if tally.failed else 0


if __name__ == "__main__":
    try:
        sys.exit(main())
    except KeyboardInterrupt:
        sys.exit(130)
