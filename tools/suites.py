"""Runs the unit tests (Bazel) and the end-to-end tests (pytest), and counts their results."""

import os
import subprocess
import sys
import tempfile
from pathlib import Path

from checkout import DEV, DIST, ROOT, build_with, say
from tally import Tally

NO_TESTS_LEFT = 5


def run_unit_tests(arguments: list[str]) -> Tally:
    say(" ".join(["building and running the unit tests", *arguments]))
    everything = [] if any(word.startswith("//") for word in arguments) else ["//..."]
    tally = Tally()
    with tempfile.NamedTemporaryFile(prefix="lockstep-tests-") as events:
        # Results are not reused, because they depend on compilers that Bazel does not track.
        options = ["--keep_going", "--cache_test_results=no"]
        options += ["--show_progress", "--show_progress_rate_limit=30", "--curses=no"]
        options += [f"--build_event_json_file={events.name}"]
        status = subprocess.call([DEV, "bazel", "test", *options, *arguments, *everything])
        tally.add_bazel_events(Path(events.name))
    if status != 0 and not tally.failed:
        tally.broken.append(f"bazel test exited with {status}")
    return tally


def build_program(config: list[str]) -> Path:
    if config:
        return build_with(config, "//:dist") / "dist/bin/lockstep"
    subprocess.run([DEV, "lockstep", "--help"], stdout=subprocess.DEVNULL, check=True)
    return (DIST / "bin").resolve() / "lockstep"


def run_end_to_end_tests(arguments: list[str], config: list[str]) -> Tally:
    say(" ".join(["running the end-to-end tests", *config]))
    try:
        program = build_program(config)
    except subprocess.CalledProcessError:
        return Tally(broken=["the program did not build or start, so no end-to-end test ran"])
    tally = Tally()
    with tempfile.NamedTemporaryFile(prefix="lockstep-tests-") as report:
        pytest = [sys.executable, "-E", "-s", "-m", "pytest", "-n2", f"--junitxml={report.name}"]
        variables = os.environ | {"LOCKSTEP_BIN": str(program)}
        status = subprocess.call([*pytest, *arguments], cwd=ROOT, env=variables)
        tally.add_junit(Path(report.name))
    # A journal may have the result of every test already.
    is_resumed = status == NO_TESTS_LEFT and any(each.startswith("--journal") for each in arguments)
    if status != 0 and not (status == 1 and tally.failed) and not is_resumed:
        tally.broken.append(f"pytest exited with {status}")
    return tally
