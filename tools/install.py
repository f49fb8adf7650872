"""install.py PREFIX: copies the built program, and the libraries it needs, into PREFIX."""

import compileall
import json
import os
import re
import shutil
import subprocess
import sys
import tempfile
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


def libraries_from_environment(program: Path) -> dict[str, Path]:
    found = re.findall(r"^\s*(\S+) => (/.*) \(0x", run("ldd", program), re.MULTILINE)
    paths = {name: Path(path).resolve() for name, path in found}
    return {n: path for n, path in paths.items() if path.is_relative_to(ENVIRONMENT.resolve())}


def copy(source: Path, target: Path, mode: int = 0o755) -> None:
    target.parent.mkdir(parents=True, exist_ok=True)
    shutil.copyfile(source, target)
    target.chmod(mode)


def prepare_guest(file: Path) -> None:
    foreign = [name for name in dynamic_entries(file, "NEEDED") if not PART_OF_LIBC.fullmatch(name)]
    if foreign:
        raise InstallError(f"{file.name} may depend on libc alone, but needs {', '.join(foreign)}")
    if dynamic_entries(file, "RPATH|RUNPATH"):
        run(ENVIRONMENT / "bin/patchelf", "--remove-rpath", file)


def compile_python(top: Path) -> None:
    """A run's bytecode is thrown away, so without this each run would compile the probes again."""
    # Packages do not keep the times of files.
    mode = PycInvalidationMode.CHECKED_HASH
    for folder in PYTHON_FOLDERS:
        if not compileall.compile_dir(top / folder, quiet=1, stripdir=top, invalidation_mode=mode):
            raise InstallError(f"the Python files in {folder} do not compile")


def lay_out(top: Path) -> None:
    libraries: dict[str, Path] = {}
    built = [path for path in (DIST / RUNTIME).rglob("*") if path.parent.name != "__pycache__"]
    runtime = [path.relative_to(DIST) for path in built if path.is_file()]
    for file in [PROGRAM, *runtime]:
        copy(DIST / file, top / file)
        if file in HOST_PROGRAMS:
            libraries |= libraries_from_environment(DIST / file)
            set_search_path(top / file, f"$ORIGIN/{os.path.relpath(LIBRARIES, file.parent)}")
        elif file == PROGRAM or (file.parent == RUNTIME and "lockstep" in file.name):
            prepare_guest(top / file)
    for name, source in libraries.items():
        copy(source, top / LIBRARIES / name)
        if dynamic_entries(source, "RPATH|RUNPATH") not in ([], ["$ORIGIN"], ["$ORIGIN/."]):
            set_search_path(top / LIBRARIES / name, "$ORIGIN")
    compile_python(top)


def credits(libraries: list[str]) -> str:
    lines = ["The libraries in lib/lockstep/deps are conda-forge's builds of these packages.\n"]
    for record in sorted((ENVIRONMENT / "conda-meta").glob("*.json")):
        package = json.loads(record.read_text())
        if {f"lib/{name}" for name in libraries}.intersection(package["files"]):
            lines.append(f"{package['name']} {package['version']}: {package.get('license')}")
    return "\n".join(lines) + "\n"


def install(prefix: Path) -> None:
    """Leaves an earlier installation as it is until the new one is complete."""
    for folder in (PROGRAM.parent, RUNTIME.parent):
        (prefix / folder).mkdir(parents=True, exist_ok=True)
    with tempfile.TemporaryDirectory(prefix=".lockstep-", dir=prefix / RUNTIME.parent) as name:
        staging = Path(name)
        lay_out(staging)
        if (prefix / RUNTIME).exists():
            (prefix / RUNTIME).rename(staging / "replaced")
        (staging / RUNTIME).rename(prefix / RUNTIME)
        # bin and lib may be on different file systems.
        (prefix / PROGRAM).unlink(missing_ok=True)
        shutil.move(staging / PROGRAM, prefix / PROGRAM)
    copy(ROOT / "packaging/LockstepConfig.cmake", prefix / CMAKE_MODULE, 0o644)
    copy(ROOT / "LICENSE", prefix / DOCUMENTS / "LICENSE", 0o644)
    (prefix / DOCUMENTS / "LIBRARIES").write_text(credits(os.listdir(prefix / LIBRARIES)))
    for name, words in GENERATED.items():
        (prefix / name).parent.mkdir(parents=True, exist_ok=True)
        (prefix / name).write_text(run(prefix / PROGRAM, *words))


def main() -> int:
    prefix = Path(sys.argv[1]).absolute()
    try:
        install(prefix)
    except (InstallError, OSError) as error:
        say(f"cannot install in {prefix}: {error}")
        return 2
    say(f"installed {prefix / PROGRAM}")
    return 0


if __name__ == "__main__":
    sys.exit(main())
