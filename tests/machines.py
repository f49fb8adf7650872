"""Machines with fewer features, or with mounts in awkward places, on which to start the program.

Each function returns the words to put before the program. A feature is taken away for real, by a
limit inside a user namespace or by a seccomp filter.
"""

import platform
import subprocess
import sys

import pytest

NO_NAMESPACES = "for kind in user mnt pid; do echo 0 > /proc/sys/user/max_${kind}_namespaces; done"
# Root's files then belong to user 1000, who has no privilege.
ORDINARY_USER = ["unshare", "--map-user=1000", "--map-group=1000"]

# Makes the system call with the given number fail with ENOSYS, as on a kernel that lacks it.
_WITHOUT_CALL = """
import ctypes, os, struct, sys
steps = [(0x20, 0, 0, 0), (0x15, 0, 1, int(sys.argv[1])), (6, 0, 0, 0x50026), (6, 0, 0, 0x7FFF0000)]
code = ctypes.create_string_buffer(b"".join(struct.pack("HBBI", *step) for step in steps))
libc = ctypes.CDLL(None)
assert libc.prctl(38, 1, 0, 0, 0) == 0
assert libc.prctl(22, 2, struct.pack("HP", len(steps), ctypes.addressof(code)), 0, 0) == 0
os.execvp(sys.argv[2], sys.argv[2:])
"""


def require_namespaces() -> None:
    if subprocess.run(["unshare", "-Urm", "true"], capture_output=True, check=False).returncode:
        pytest.skip("this machine allows no user namespaces, with which to take features away")


def after(setup: str) -> list[str]:
    """As root of a user and mount namespace, in which the script `setup` has run."""
    return ["unshare", "-Urm", "sh", "-ec", f'{setup}; exec "$@"', "sh"]


def without_ptrace() -> list[str]:
    """Static programs and Go's are then beyond control."""
    # If Lockstep is built with ASan, its search for leaks needs ptrace too.
    no_search = ["env", "LSAN_OPTIONS=detect_leaks=0"]
    return no_search + without_call({"x86_64": 101, "aarch64": 117}[platform.machine()])


def without_call(number: int) -> list[str]:
    return [sys.executable, "-c", _WITHOUT_CALL, str(number)]
