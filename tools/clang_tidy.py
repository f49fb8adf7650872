"""Runs clang-tidy with Bazel's compiler flags, and remembers which files passed."""

import functools
import hashlib
import itertools
import json
import os
import platform
import re
import subprocess
import tempfile
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

from checkout import ENVIRONMENT, ROOT, say

PASSES = ENVIRONMENT.parent / "clang-tidy-passes"
GCC_ONLY = {"-fno-canonical-system-headers", "-fno-gnu-unique", "-MD", "-c", "-Werror"}
# Each is dropped with the word after it. The precompiled header that -include names is GCC's.
TAKES_A_FILE = {"-o", "-MF", "-include"}
# These differ between sources, and a precompiled header fits only one choice.
OPTIMISATION = re.compile(r"-O\d|-[DU]_FORTIFY_SOURCE")
PRECOMPILED = Path("bazel/precompiled")
# The environment's C and C++ libraries, not the machine's.
TARGET = f"{platform.machine()}-conda-linux-gnu"
CLANG_FLAGS = [
    f"--target={TARGET}",
    f"--sysroot={ENVIRONMENT / TARGET / 'sysroot'}",
    f"--gcc-toolchain={ENVIRONMENT}",
    "-Wno-unknown-warning-option",
    # Checks pass over system headers, and these generated ones would take half of their time.
    *(
        f"--system-header-prefix=proto/{source.stem}.{ending}"
        for source in sorted((ROOT / "proto").glob("*.proto"))
        for ending in ("pb.h", "grpc.pb.h")
    ),
]


def bazel(*arguments: str) -> str:
    command = [
        "bazel",
        arguments[0],
        "--ui_event_filters=-info",
        "--noshow_progress",
        *arguments[1:],
    ]
    return subprocess.run(command, stdout=subprocess.PIPE, text=True, check=True).stdout.strip()


def compile_flags(files: list[Path]) -> dict[Path, list[str]]:
    """The flags for each source in the packages that hold `files`."""
    packages = {
        next(folder for folder in file.parents if (folder / "BUILD.bazel").exists())
        for file in files
    }
    targets = " + ".join(f"//{'/'.join(package.parts)}:all" for package in sorted(packages))
    # Named one by one, since a wildcard leaves out the targets that are tagged `manual`.
    manual = bazel("query", f"attr(tags, manual, {targets})").split()
    query = f'mnemonic("CppCompile", {" + ".join([targets, *manual])})'
    graph = json.loads(bazel("aquery", "--output=jsonproto", "--include_artifacts=false", query))
    flags = {}
    for action in graph.get("actions", []):
        words = action["arguments"]
        source = words[words.index("-c") + 1]
        flags[Path(source)] = [
            word
            for previous, word in itertools.pairwise(words)
            if word not in GCC_ONLY | TAKES_A_FILE | {source}
            and previous not in TAKES_A_FILE
            and not OPTIMISATION.match(word)
        ]
    return flags


@functools.cache
def direct_includes(file: Path) -> list[Path]:
    names = re.findall(r'^\s*#\s*include "(.*)"', file.read_text(), re.MULTILINE)
    places = [
        folder / name for name in names for folder in (Path(), file.parent, Path("bazel-bin"))
    ]
    return [place for place in places if place.is_file()]


def with_includes(source: Path) -> set[Path]:
    """`source` and the project's headers that it reaches, generated ones too."""
    found, pending = set(), [source]
    while pending:
        if (file := pending.pop()) not in found:
            found.add(file)
            pending += direct_includes(file)
    return found


def record_of_pass(source: Path, flags: list[str]) -> Path:
    files = with_includes(source)
    settings = {folder / ".clang-tidy" for file in files for folder in file.parents}
    digest = hashlib.sha256(json.dumps(flags).encode())
    for file in sorted(files | settings | {Path("environment.yml"), Path("tools/clang_tidy.py")}):
        if file.exists():
            digest.update(f"\0{file}\0".encode() + file.read_bytes())
    return PASSES / digest.hexdigest()


def precompiled_for(source: Path) -> str:
    """The name of the precompiled header that holds the most of what `source` includes."""
    names = {file.name for file in with_includes(source)}
    return "services" if names & {"service.pb.h", "service.grpc.pb.h"} else "messages"


def sources_for(files: list[Path], built: list[Path]) -> list[Path]:
    """A header is checked through one source that includes it."""
    sources = [file for file in files if file.suffix == ".cc"]
    covered = {file for source in sources for file in with_includes(source)}
    for header in files:
        if header not in covered:
            users = [source for source in built if header in with_includes(source)]
            sources += sorted(users, key=lambda source: source.stem != header.stem)[:1]
    return list(dict.fromkeys(sources))


def check(files: list[Path]) -> bool:
    """`files` are relative to the top of the checkout, which is the working directory."""
    try:
        if generators := bazel("query", "kind(genrule, //proto/...)").split():
            bazel("build", *generators)
        flags = compile_flags(files)
        output_base = bazel("info", "output_base")
    except subprocess.CalledProcessError:
        return False
    outputs = (ROOT / "bazel-out").resolve()

    def locate(flag: str) -> str:
        # Bazel's own working directory would do, but each build lays it out anew.
        flag = re.sub(r"^(-I)?external/", rf"\1{output_base}/external/", flag)
        return re.sub(r"^(-I)?bazel-out/", rf"\1{outputs}/", flag)

    def flags_of(source: Path) -> list[str]:
        return [*CLANG_FLAGS, *map(locate, flags[source])]

    def tidy(source: Path, scratch: str) -> bool:
        header = Path(scratch, precompiled_for(source))
        record = record_of_pass(source, flags[source])
        is_guest = "-fno-exceptions" in flags[source]
        shortcut = ["-include-pch", str(header)] if header.exists() and not is_guest else []
        result = subprocess.run(
            ["clang-tidy", "--quiet", source, "--", *flags_of(source), *shortcut],
            capture_output=True,
            text=True,
            check=False,
        )
        if result.returncode != 0:
            print(result.stdout or result.stderr, end="", flush=True)
            return False
        record.touch()
        return True

    sources = sources_for(files, list(flags))
    unbuilt = [source for source in sources if source not in flags]
    for source in unbuilt:
        say(f"{source} is in no Bazel target")
    stale = [s for s in sources if s in flags and not record_of_pass(s, flags[s]).exists()]
    say(f"clang-tidy: {len(stale)} of {len(sources)} sources have changed since they passed")
    PASSES.mkdir(exist_ok=True)
    with tempfile.TemporaryDirectory(prefix="lockstep-lint-") as scratch:
        hosts = [source for source in stale if "-fno-exceptions" not in flags[source]]
        for name in ("messages", "services"):
            users = [source for source in hosts if precompiled_for(source) == name]
            if len(users) > 2:
                compiler = ["clang++", "--no-default-config", "-fpch-instantiate-templates"]
                paths = ["-isystem", f"{output_base}/external/deps/include"]
                header = [f"{PRECOMPILED}/{name}.h", "-o", f"{scratch}/{name}"]
                subprocess.call([*compiler, *flags_of(users[0]), *paths, "-xc++-header", *header])
        with ThreadPoolExecutor(len(os.sched_getaffinity(0))) as pool:
            results = list(pool.map(tidy, stale, itertools.repeat(scratch)))
    return all(results) and not unbuilt
