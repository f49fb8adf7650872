"""run_tests.py (test | soak) [ARGUMENT...]: runs the unit tests, then the end-to-end tests.

Arguments narrow the run. Labels, and options that begin with --test_, go to Bazel, and the rest to
pytest. If only one of the two is given any, the other does not run. `--config=asan` or
`--config=tsan` builds both with that sanitizer, and `--config=fast` without optimisation.

A soak with no arguments, or with only the names of its parts, can be resumed: see soak.py.
"""

import sys

import soak
from suites import run_end_to_end_tests, run_unit_tests
from tally import Tally

CONFIGS = ["--config=asan", "--config=tsan", "--config=fast"]


def run_tests(arguments: list[str], options: list[str]) -> Tally:
    config = [word for word in arguments if word in CONFIGS]
    for_bazel = [word for word in arguments if word.startswith(("//", "--test_"))]
    for_pytest = [word for word in arguments if word not in for_bazel + config]
    tally = Tally()
    if for_bazel or not for_pytest:
        tally += run_unit_tests(for_bazel + config)
    if for_pytest or not for_bazel:
        tally += run_end_to_end_tests(options + for_pytest, config)
    return tally


def main() -> int:
    is_soak, arguments = sys.argv[1] == "soak", sys.argv[2:]
    if is_soak and set(arguments) <= soak.PARTS.keys():
        tally = soak.soak(arguments or list(soak.PARTS))
    else:
        tally = run_tests(arguments, ["--soak"] if is_soak else [])
    if tally == Tally():
        tally.broken.append("no test ran")
    print(tally.report())
    return 1 if tally.failed or tally.broken else 0


if __name__ == "__main__":
    try:
        sys.exit(main())
    except KeyboardInterrupt:
        sys.exit(130)
