"""lint.py (lint | format) [FILE...]: checks or rewrites files. A folder stands for all in it."""

import os
import subprocess
import sys
from collections.abc import Iterator
from pathlib import Path

import clang_tidy
import compiler_names
from checkout import ROOT, say

# Inputs for compilers, which stay as the bugs need them.
CORPUS = Path("tests/corpus")
TYPED_FOLDERS = ["packaging", "tools", "tests/bench"]
# These run in the user's Python, which may be older than ours.
GUESTS = ["compiler_core/probes", "examples/probe/hooks.py"]
# A probe's folder is a package with no __init__.py, so mypy has to name modules by their paths.
GUEST_MYPY = ["mypy", "--no-error-summary", "--python-version=3.10", "--explicit-package-bases"]
SCRIPTS = [Path("dev"), Path(".ci/run"), Path("examples/dace-determinism/run")]
# The C++ rules are Bazel's own, because rules_cc cannot be downloaded.
NATIVE_RULES = ["binary", "common", "import", "info", "library", "shared-library", "test"]
WARNINGS = "--warnings=" + ",".join(f"-native-cc-{rule}" for rule in NATIVE_RULES)


def files_under(path: Path) -> Iterator[Path]:
    hidden = path.name.startswith(".") and path.name != ".ci"
    if path.is_relative_to(CORPUS) or path.is_symlink():
        return
    if not path.is_dir():
        yield path
    elif not hidden:
        for child in sorted(path.iterdir()):
            yield from files_under(child)


def run(command: list[str], files: list[Path]) -> bool:
    return not files or subprocess.call([*command, *files]) == 0


def main() -> int:
    paths = [Path(name).resolve() for name in sys.argv[2:]] or [ROOT]
    for path in paths:
        if not path.exists() or not path.is_relative_to(ROOT):
            say(f"{path} is not in the checkout")
            return 2
    os.chdir(ROOT)
    files = sorted({file for path in paths for file in files_under(path.relative_to(ROOT))})
    cpp = [file for file in files if file.suffix in (".cc", ".h")]
    starlark = [f for f in files if f.suffix in (".bazel", ".bzl") or f.name == "WORKSPACE"]
    python = [file for file in files if file.suffix == ".py"]
    typed = [file for file in python if any(map(file.is_relative_to, TYPED_FOLDERS))]
    guest = [file for file in python if any(map(file.is_relative_to, GUESTS))]
    shell = [file for file in files if file.suffix == ".sh" or file in SCRIPTS]

    if sys.argv[1] == "format":
        results = {
            "clang-format": run(["clang-format", "-i"], cpp),
            "buildifier": run(["buildifier", "--lint=fix", WARNINGS], starlark),
            "ruff check": run(["ruff", "check", "--quiet", "--fix-only"], python),
            "ruff format": run(["ruff", "format", "--quiet"], python),
        }
    else:
        results = {
            "clang-format": run(["clang-format", "--dry-run", "--Werror"], cpp),
            "buildifier": run(["buildifier", "--mode=check", "--lint=warn", WARNINGS], starlark),
            "ruff check": run(["ruff", "check", "--quiet"], python),
            "ruff format": run(["ruff", "format", "--quiet", "--diff"], python),
            "mypy": run(["mypy", "--no-error-summary"], typed),
            "mypy (guest)": run(GUEST_MYPY, guest),
            "shellcheck": run(["shellcheck", "--external-sources"], shell),
            "compiler names": compiler_names.check(files),
            "clang-tidy": not cpp or clang_tidy.check(cpp),
        }
    failed = [tool for tool, passed in results.items() if not passed]
    say(f"{sys.argv[1]} failed: {', '.join(failed)}" if failed else f"{sys.argv[1]} found no fault")
    return 1 if failed else 0


if __name__ == "__main__":
    try:
        sys.exit(main())
    except KeyboardInterrupt:
        sys.exit(130)
