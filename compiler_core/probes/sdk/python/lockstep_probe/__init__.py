"""The part of Lockstep that lives inside a Python compiler. It only observes and emits.

Every Python process of a run loads this file, perhaps from source, so it is short and imports
nothing new. The rest is loaded when a compiler is.
"""

import os
import sys

run_folder = ""
# The process that this program started as. A forked child has another id.
first_process = ""

# Importing the key loads the module of this package that watches it.
_WATCHERS = {
    "dace": "dace_hooks",
    "gt4py.next": "gt4py_next_hooks",
    "gt4py.cartesian": "gt4py_cartesian_hooks",
    "triton": "triton_hooks",
    "numba.cuda": "numba_hooks",
    "_pytest.config": "pytest_hooks",
}
_noted: set[str] = set()


def real_process() -> str:
    """This process's id. `os.getpid` may be giving a seeded one."""
    try:
        return os.readlink("/proc/self")
    except OSError:
        return str(os.getpid())


def requested(name: str) -> bool:
    return os.path.exists(os.path.join(run_folder, name))


def instruction(name: str) -> list[str]:
    """The lines of a file in the run's folder. None are there if it is not."""
    try:
        with open(os.path.join(run_folder, name), "rb") as file:
            return [os.fsdecode(line) for line in file.read().split(b"\n") if line]
    except OSError:
        return []


def append_line(name: str, line: str) -> None:
    """Adds to a file that all processes of the run share. One write keeps the line whole."""
    try:
        with open(os.path.join(run_folder, name), "ab", buffering=0) as file:
            file.write(line.replace("\n", " ").encode(errors="replace") + b"\n")
    except OSError:
        return


def note(sentence: str) -> None:
    """Tells the user of something that the trace lacks."""
    if sentence not in _noted:
        _noted.add(sentence)
        append_line("notes", sentence)


def report_gap(clause: str, *, essential: bool) -> None:
    """Reports a fault of the probe.

    An essential one may have cost a compiler's final code or left its cache warm, so the check
    cannot pass. Any other only narrows the trace.
    """
    row = f"{'essential' if essential else ''}\t{clause.expandtabs(1)}"
    if row not in _noted:
        _noted.add(row)
        append_line("failures", row)


def note_failure(what: str, error: BaseException, *, essential: bool = False) -> None:
    reason = f"{type(error).__name__}: {str(error)[:200]}"
    report_gap(f"the Python probe could not {what} ({reason})", essential=essential)


def _start_sites(function: str) -> None:
    try:
        getattr(__import__(f"{__name__}.sites", fromlist=[function]), function)()
    except Exception as error:
        note_failure("vary source lines", error)


class _Tripwire:
    """A finder that finds nothing. It starts a watcher just before its compiler is imported."""

    def find_spec(self, name: str, path: object = None, target: object = None) -> object:
        if name not in _WATCHERS:
            return None
        if name != "_pytest.config":
            _start_sites("force_set_order")
        try:
            __import__(f"{__name__}.{_WATCHERS.pop(name)}", fromlist=["install"]).install()
            imports = sys.modules[f"{__name__}.imports"]
        except Exception as error:
            note_failure(f"watch {name}", error, essential=True)
            return None
        return imports.FINDER.find_spec(name, path, target)


def start(run: str) -> None:
    global run_folder, first_process
    run_folder, first_process = os.path.abspath(run), real_process()
    if requested("sites"):
        _start_sites("pin_all")
    sys.meta_path.insert(0, _Tripwire())  # type: ignore[arg-type]
