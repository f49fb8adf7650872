"""run_tests.py (test | soak) [ARGUMENT...]: runs the unit tests, then the end-to-end tests.

Arguments narrow the run. Labels, and options that begin with --test_, go to Bazel, and the rest to
pytest. If only one of the two is given any, the other does not run.
"""

import os
import subprocess
import sys
import tempfile
from pathlib import Path

from checkout import DEV, DIST, ROOT, say
from tally import Tally


def run_unit_tests(arguments: list[str], scratch: Path) -> Tally:
    events = scratch / "events.json"
    everything = [] if any(word.startswith("//") for word in arguments) else ["//..."]
    # Results are not reused, because they depend on compilers that Bazel does not track.
    options = ["--keep_going", "--cache_test_results=no", f"--build_event_json_file={events}"]
    progress = ["--show_progress", "--show_progress_rate_limit=30", "--curses=no"]
    status = subprocess.call([DEV, "bazel", "test", *options, *progress, *arguments, *everything])
    tally = Tally()
    tally.add_bazel_events(events)
    if status != 0 and not tally.failed:
        tally.failed.append(f"bazel test exited with {status}")
    return tally


def run_end_to_end_tests(arguments: list[str], scratch: Path, tally: Tally) -> None:
    # Builds the program if need be.
    if subprocess.call([DEV, "lockstep", "--help"], stdout=subprocess.DEVNULL) != 0:
        tally.failed.append("the program did not build or start, so no end-to-end test ran")
        return
    report = scratch / "pytest.xml"
    status = subprocess.call(
        [sys.executable, "-E", "-s", "-m", "pytest", "-n2", f"--junitxml={report}", *arguments],
        cwd=ROOT,
        env=os.environ | {"LOCKSTEP_BIN": str((DIST / "bin").resolve() / "lockstep")},
    )
    before = len(tally.failed)
    tally.add_junit(report)
    if status != 0 and len(tally.failed) == before:
        tally.failed.append(f"pytest exited with {status}")


def main() -> int:
    soak, arguments = sys.argv[1] == "soak", sys.argv[2:]
    for_bazel = [word for word in arguments if word.startswith(("//", "--test_"))]
    for_pytest = [word for word in arguments if word not in for_bazel]
    tally = Tally()
    with tempfile.TemporaryDirectory(prefix="lockstep-tests-") as scratch:
        if for_bazel or not arguments:
            say("building and running the unit tests" + (" with sanitizers" if soak else ""))
            tally = run_unit_tests(for_bazel + (["--config=asan"] if soak else []), Path(scratch))
        if for_pytest or not arguments:
            say("running the end-to-end tests")
            run_end_to_end_tests((["--soak"] if soak else []) + for_pytest, Path(scratch), tally)
    if tally == Tally():
        tally.failed.append("no test ran")
    print(tally.report())
    return 1 if tally.failed else 0


if __name__ == "__main__":
    try:
        sys.exit(main())
    except KeyboardInterrupt:
        sys.exit(130)
