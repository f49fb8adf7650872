"""install.py PREFIX: copies the built program, and the libraries it needs, into PREFIX."""

import compileall
import json
import os
import platform
import re
import shutil
import subprocess
import sys
import tempfile
from dataclasses import dataclass
from pathlib import Path
from py_compile import PycInvalidationMode

from checkout import DIST, ENVIRONMENT, ROOT, say

PROGRAM = Path("bin/lockstep")
RUNTIME = Path("lib/lockstep")
LIBRARIES = RUNTIME / "deps"
# The Python SDK, and the built-in probes.
PYTHON_FOLDERS = [RUNTIME / "python", RUNTIME / "probes"]
# Every other file is a guest: it is loaded into, or run beside, someone else's compiler.
HOST_PROGRAMS = [RUNTIME / "lockstep", RUNTIME / "lockstep-describe"]
CMAKE_MODULE = Path("share/lockstep/cmake/LockstepConfig.cmake")
DOCUMENTS = Path("share/doc/lockstep")
GENERATED = {
    "share/man/man1/lockstep.1": ["manual"],
    "share/bash-completion/completions/lockstep": ["completion", "bash"],
    "share/fish/vendor_completions.d/lockstep.fish": ["completion", "fish"],
}
PART_OF_LIBC = re.compile(r"(lib(c|dl|m|pthread|rt)|ld-linux[\w-]*)\.so\.\d+")
# Libraries that have no file of their own in an installation, or are not conda-forge's.
BUILT_IN = {
    "CLI11": "BSD-3-Clause",
    "cpp-httplib": "MIT",
    "FTXUI": "MIT",
    "libarchive": "BSD-2-Clause",
    "LLVM": "Apache-2.0 WITH LLVM-exception",
    "toml++": "MIT",
    "xxHash": "BSD-2-Clause",
}


@dataclass(frozen=True)
class Build:
    """What Bazel has built, the prefix of the libraries it was linked with, and where it runs."""

    dist: Path = DIST
    libraries: Path = ENVIRONMENT
    machine: str = platform.machine()
    oldest_glibc: str = "2.28"

    @property
    def prefixes(self) -> list[Path]:
        return [self.libraries / "opt/sqlite", self.libraries]


class InstallError(Exception):
    pass


def run(*command: str | Path) -> str:
    result = subprocess.run(
        command, capture_output=True, text=True, env={"PATH": os.environ["PATH"]}, check=False
    )
    if result.returncode != 0:
        raise InstallError(f"{command[0]} failed on {command[-1]}: {result.stderr.strip()}")
    return result.stdout


def dynamic_entries(file: Path, tag: str) -> list[str]:
    table = run(ENVIRONMENT / "bin/readelf", "--dynamic", "--wide", file)
    return re.findall(rf"\((?:{tag})\).*\[(.*)\]", table)


def set_search_path(file: Path, path: str) -> None:
    # RPATH, unlike RUNPATH, comes before LD_LIBRARY_PATH, where clusters keep other versions.
    run(ENVIRONMENT / "bin/patchelf", "--force-rpath", "--set-rpath", path, file)


def find_libraries(file: Path, build: Build, found: dict[str, Path]) -> None:
    """Adds all that `file` needs besides libc. Unlike ldd, this works for another machine too."""
    for name in dynamic_entries(file, "NEEDED"):
        if name in found or PART_OF_LIBC.fullmatch(name):
            continue
        places = [prefix / "lib" / name for prefix in build.prefixes]
        library = next((place for place in places if place.exists()), None)
        if library is None:
            raise InstallError(f"{file.name} needs {name}, which {build.libraries} does not have")
        found[name] = library
        find_libraries(library, build, found)


def strip(file: Path, option: str) -> None:
    run(ENVIRONMENT / "bin/llvm-strip", option, file)


def copy(source: Path, target: Path, mode: int = 0o755) -> None:
    target.parent.mkdir(parents=True, exist_ok=True)
    shutil.copyfile(source, target)
    target.chmod(mode)


def prepare_guest(file: Path) -> None:
    foreign = [name for name in dynamic_entries(file, "NEEDED") if not PART_OF_LIBC.fullmatch(name)]
    if foreign:
        raise InstallError(f"{file.name} may depend on libc alone, but needs {', '.join(foreign)}")
    # Its symbols stay, since they show in the stack of a compiler that crashes.
    strip(file, "--strip-debug")
    if dynamic_entries(file, "RPATH|RUNPATH"):
        run(ENVIRONMENT / "bin/patchelf", "--remove-rpath", file)


def compile_python(top: Path) -> None:
    """A run's bytecode is thrown away, so without this each run would compile the probes again."""
    # Packages do not keep the times of files.
    mode = PycInvalidationMode.CHECKED_HASH
    for folder in PYTHON_FOLDERS:
        if not compileall.compile_dir(top / folder, quiet=1, stripdir=top, invalidation_mode=mode):
            raise InstallError(f"the Python files in {folder} do not compile")


def lay_out(top: Path, build: Build) -> None:
    libraries: dict[str, Path] = {}
    built = [p for p in (build.dist / RUNTIME).rglob("*") if p.parent.name != "__pycache__"]
    runtime = [path.relative_to(build.dist) for path in built if path.is_file()]
    for file in [PROGRAM, *runtime]:
        copy(build.dist / file, top / file)
        if file in HOST_PROGRAMS:
            find_libraries(top / file, build, libraries)
            strip(top / file, "--strip-unneeded")
            set_search_path(top / file, f"$ORIGIN/{os.path.relpath(LIBRARIES, file.parent)}")
        elif file == PROGRAM or (file.parent == RUNTIME and "lockstep" in file.name):
            prepare_guest(top / file)
    for name, source in libraries.items():
        copy(source, top / LIBRARIES / name)
        strip(top / LIBRARIES / name, "--strip-unneeded")
        if dynamic_entries(source, "RPATH|RUNPATH") not in ([], ["$ORIGIN"], ["$ORIGIN/."]):
            set_search_path(top / LIBRARIES / name, "$ORIGIN")
    compile_python(top)


def credits(libraries: list[str], build: Build) -> str:
    lines = {f"{name}: {licence}\n" for name, licence in BUILT_IN.items()}
    for record in (file for prefix in build.prefixes for file in prefix.glob("conda-meta/*.json")):
        package = json.loads(record.read_text())
        if {f"lib/{name}" for name in libraries}.intersection(package["files"]):
            lines.add(f"{package['name']} {package['version']}: {package.get('license')}\n")
    title = (
        "Lockstep comes with these libraries. Those with a version are conda-forge's builds.\n\n"
    )
    return title + "".join(sorted(lines, key=str.lower))


def install(prefix: Path, build: Build) -> None:
    """Leaves an earlier installation as it is until the new one is complete."""
    for folder in (PROGRAM.parent, RUNTIME.parent):
        (prefix / folder).mkdir(parents=True, exist_ok=True)
    with tempfile.TemporaryDirectory(prefix=".lockstep-", dir=prefix / RUNTIME.parent) as name:
        staging = Path(name)
        lay_out(staging, build)
        if (prefix / RUNTIME).exists():
            (prefix / RUNTIME).rename(staging / "replaced")
        (staging / RUNTIME).rename(prefix / RUNTIME)
        # bin and lib may be on different file systems.
        (prefix / PROGRAM).unlink(missing_ok=True)
        shutil.move(staging / PROGRAM, prefix / PROGRAM)
    copy(ROOT / "packaging/LockstepConfig.cmake", prefix / CMAKE_MODULE, 0o644)
    copy(ROOT / "LICENSE", prefix / DOCUMENTS / "LICENSE", 0o644)
    (prefix / DOCUMENTS / "LIBRARIES").write_text(credits(os.listdir(prefix / LIBRARIES), build))
    for name, words in GENERATED.items():
        (prefix / name).parent.mkdir(parents=True, exist_ok=True)
        (prefix / name).write_text(run(DIST / PROGRAM, *words))


def main() -> int:
    prefix = Path(sys.argv[1]).absolute()
    try:
        install(prefix, Build())
    except (InstallError, OSError) as error:
        say(f"cannot install in {prefix}: {error}")
        return 2
    say(f"installed {prefix / PROGRAM}")
    return 0


if __name__ == "__main__":
    sys.exit(main())
