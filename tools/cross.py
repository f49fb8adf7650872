"""Builds the program for aarch64 on an x86-64 machine.

The compiler and the libraries come from conda-forge, in the versions of the native environment.
LLVM and FTXUI come from Debian 13, since mirrors of conda-forge often lack them for Arm. Those two
need glibc 2.38, so a cross-built package needs a newer glibc than one built natively.

Nothing that the build makes is run during the build. So Bazel is simply handed the cross compiler
as if it were the native one, in an output folder of its own.
"""

import hashlib
import json
import os
import shutil
import subprocess
import tempfile
from pathlib import Path

import debian
from checkout import DEV, ENVIRONMENT, ROOT, say
from install import Build, InstallError

MACHINE = "aarch64"
GLIBC = "2.39"
TOP = ENVIRONMENT.parent / f"cross-{MACHINE}"
TOOLS = TOP / "tools"
LIBRARIES = TOP / "libraries"
PREFIX = f"{TOOLS}/bin/{MACHINE}-conda-linux-gnu-"
FROM_CONDA = ["libarchive", "lz4-c", "openssl", "re2", "zlib", "zstd"]
# The environment's protoc generates code for these, so their versions have to match.
MATCHING = ["libabseil", "libgrpc", "libprotobuf"]
FROM_DEBIAN = ["llvm-22-dev", "libftxui-dev"]
FROM_DEBIAN += [f"libftxui-{part}5.0.0" for part in ("component", "dom", "screen")]


def native_version(name: str) -> str:
    for record in (ENVIRONMENT / "conda-meta").glob(f"{name}-*.json"):
        package = json.loads(record.read_text())
        if package["name"] == name:
            return ".".join(package["version"].split(".")[:2])
    raise InstallError(f"the environment has no {name}")


def conda_create(prefix: Path, specs: list[str], **variables: str) -> None:
    """Unlike `conda_install` in environment.sh, this can install for another machine."""
    manager = next(filter(None, map(shutil.which, ["micromamba", "mamba", "conda"])), None)
    if manager is None:
        raise InstallError("a cross build needs micromamba, mamba or conda")
    options = ["--yes", "--quiet", "--override-channels", "--channel", "conda-forge"]
    command = [manager, "create", *options, "--prefix", str(prefix), *specs]
    subprocess.run(command, env=os.environ | variables, stdout=2, check=True)


def add_debian_libraries() -> None:
    with tempfile.TemporaryDirectory(dir=TOP) as name:
        debian.unpack("trixie", FROM_DEBIAN, Path(name))
        usr = Path(name) / "usr"
        shutil.move(usr / "include/ftxui", LIBRARIES / "include")
        for file in [*usr.glob("lib/llvm-22/lib/libLLVM*.a"), *usr.glob("lib/*/libftxui-*")]:
            shutil.move(file, LIBRARIES / "lib")


def set_up() -> None:
    matching = [f"{name}={native_version(name)}" for name in MATCHING]
    stamp = TOP / "complete"
    wanted = " ".join([GLIBC, *matching, *FROM_CONDA, *FROM_DEBIAN])
    if stamp.exists() and stamp.read_text() == wanted:
        return
    say(f"installing a compiler and libraries for {MACHINE} in {TOP} (once; 2 GB)")
    for prefix in (TOOLS, LIBRARIES):
        shutil.rmtree(prefix, ignore_errors=True)
    conda_create(TOOLS, [f"gxx_linux-{MACHINE}=14", f"sysroot_linux-{MACHINE}={GLIBC}"])
    foreign = {"CONDA_SUBDIR": f"linux-{MACHINE}", "CONDA_OVERRIDE_GLIBC": GLIBC}
    conda_create(LIBRARIES, matching + FROM_CONDA, **foreign)
    without_icu = {"CONDA_PINNED_PACKAGES": "icu<0"}
    conda_create(LIBRARIES / "opt/sqlite", ["libsqlite>=3.51.3"], **foreign, **without_icu)
    add_debian_libraries()
    stamp.write_text(wanted)


def build() -> Build:
    set_up()
    say(f"building Lockstep for {MACHINE}")
    outputs = TOP / "outputs" / hashlib.sha256(bytes(ROOT)).hexdigest()[:12]
    bazel = [str(DEV), "bazel", f"--output_base={outputs}", "--max_idle_secs=10"]
    options = [
        f"--repo_env=CC={PREFIX}gcc",
        f"--repo_env=LOCKSTEP_LIBRARIES={LIBRARIES}",
        # This GCC warns of strings that are set.
        "--copt=-Wno-error=maybe-uninitialized",
        "--experimental_convenience_symlinks=ignore",
    ]
    subprocess.run([*bazel, "build", *options, "//:dist"], stdout=2, check=True)
    folder = subprocess.check_output([*bazel, "info", *options, "bazel-bin"], text=True).strip()
    return Build(Path(folder) / "dist", LIBRARIES, MACHINE, GLIBC)
