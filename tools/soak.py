"""The whole soak, which takes hours and so can be run in pieces.

Each result goes into a journal as soon as it is known. There is a folder of journals for each state
of the checkout, so a soak goes on where the last one stopped, and starts anew after any change. A
test that has failed is not tried again, since a rare failure is what a soak is there to find.
"""

import hashlib
import subprocess
from collections.abc import Callable
from functools import partial
from pathlib import Path

from checkout import DEV, ENVIRONMENT, ROOT, say
from fuzz import PARSERS
from suites import run_end_to_end_tests, run_unit_tests
from tally import Tally, read_journal


def journal_folder() -> Path:
    def git(*arguments: str) -> bytes:
        return subprocess.check_output(["git", *arguments], cwd=ROOT)

    name = git("rev-parse", "--short=12", "HEAD").decode().strip()
    # What a fuzzer leaves among its inputs is a result of the soak, and no change.
    others = ["ls-files", "-z", "--others", "--exclude-standard", ":!tests/fuzz/inputs"]
    new_files = git(*others).split(b"\0")[:-1]
    changes = git("diff", "--binary", "HEAD") + b"".join(
        file + (ROOT / file.decode()).read_bytes() for file in new_files
    )
    if changes:
        name += "+" + hashlib.sha256(changes).hexdigest()[:8]
    return ENVIRONMENT.parent / "soak" / name


def unit_tests(config: list[str], journal: Path) -> list[str]:
    tally = run_unit_tests(config)
    tally.write_journal(journal)
    return tally.broken


def end_to_end_tests(config: list[str], arguments: list[str], journal: Path) -> list[str]:
    tally = run_end_to_end_tests([*arguments, f"--journal={journal}"], config)
    return tally.broken


def fuzzers(journal: Path) -> list[str]:
    waiting = sorted(set(PARSERS) - read_journal(journal).keys())
    if not waiting:
        return []
    status = subprocess.call([DEV, "fuzz", f"--journal={journal}", *waiting])
    is_whole = set(PARSERS) <= read_journal(journal).keys()
    return [] if is_whole else [f"./dev fuzz exited with {status}"]


# TSan sees only Lockstep's own threads. These files cover all that starts some: the server with its
# workers and clients, the bot, the viewer, and runs and experiments in parallel.
THREADED = [
    f"tests/{name}_test.py"
    for name in [
        "access",
        "blame",
        "bot",
        "ci_job",
        "deadlines",
        "explanations",
        "isolation",
        "jobs",
        "launcher",
        "local_branch",
        "operation",
        "progress",
        "projects",
        "remote",
        "service",
        "signals",
        "slurm",
        "viewer",
        "workers",
    ]
]

# Each part gets its journal, and returns what kept it from finishing. The quickest come first.
PARTS: dict[str, Callable[[Path], list[str]]] = {
    "kills": partial(end_to_end_tests, [], ["--soak", "tests/crash_test.py"]),
    "units": partial(unit_tests, []),
    "asan-units": partial(unit_tests, ["--config=asan"]),
    "fuzz": fuzzers,
    "tsan-units": partial(unit_tests, ["--config=tsan"]),
    "asan": partial(end_to_end_tests, ["--config=asan"], []),
    "tsan": partial(end_to_end_tests, ["--config=tsan"], THREADED),
    "seeds": partial(end_to_end_tests, [], ["--soak", "--ignore=tests/crash_test.py"]),
}


def soak(parts: list[str]) -> Tally:
    """Runs those of `parts` that have not finished, and counts the results of all parts so far."""
    folder = journal_folder()
    folder.mkdir(parents=True, exist_ok=True)
    say(f"the results are kept in {folder}; after an interruption, run the same command again")
    total = Tally()
    try:
        for part in parts:
            if not (folder / f"{part}.finished").exists():
                say(f"soak: {part}")
                if obstacles := PARTS[part](folder / part):
                    total.broken += obstacles
                else:
                    (folder / f"{part}.finished").touch()
    except KeyboardInterrupt:
        total.broken.append("the soak was interrupted")
    for part in PARTS:
        own = Tally()
        own.add_journal(folder / part)
        total.add_journal(folder / part, prefix=f"{part}: ")
        state = "finished" if (folder / f"{part}.finished").exists() else "unfinished"
        print(f"{part:<12}{state:<12}{own.counts()}")
    return total
