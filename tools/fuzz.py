"""Fuzzes each parser with libFuzzer, under ASan and UBSan, starting from tests/fuzz/inputs."""

import argparse
import os
import platform
import subprocess
import sys
import tempfile
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

from checkout import ENVIRONMENT, ROOT, build_with, say
from tally import add_to_journal

INPUTS = ROOT / "tests/fuzz/inputs"
# libFuzzer's exit status after Ctrl-C.
INTERRUPTED = 72
PARSERS = sorted(folder.name for folder in INPUTS.iterdir())


def build() -> Path:
    [library] = ENVIRONMENT.glob(f"lib/clang/*/lib/linux/libclang_rt.fuzzer-{platform.machine()}.a")
    options = ["--config=fuzz", f"--linkopt={library}"]
    return build_with(options, "//tests/fuzz:fuzzer") / "tests/fuzz/fuzzer"


def fuzz(fuzzer: Path, parser: str, seconds: int) -> bool:
    """What breaks the parser is left among its inputs, and so becomes a test."""
    limits = [f"-max_total_time={seconds}", "-timeout=20", "-rss_limit_mb=2500", "-max_len=16384"]
    with tempfile.TemporaryDirectory() as found:
        result = subprocess.run(
            [fuzzer, *limits, f"-artifact_prefix={INPUTS / parser}/", found, INPUTS / parser],
            # With a PATH, most of the time would go into nvdisasm, which hangs on some inputs.
            env=os.environ | {"FUZZED_PARSER": parser, "PATH": ""},
            capture_output=True,
            text=True,
            errors="replace",
            check=False,
        )
    if result.returncode == INTERRUPTED:
        raise KeyboardInterrupt
    lines = [line for line in result.stderr.splitlines() if not line.startswith("#")]
    if result.returncode != 0:
        lines = [f"exit status {result.returncode}", *lines[:60], *lines[60:][-3:]]
    say(f"{parser}: " + "\n".join(lines if result.returncode else lines[-1:]))
    return result.returncode == 0


def main() -> int:
    parser = argparse.ArgumentParser(prog="./dev fuzz", description=__doc__)
    parser.add_argument("parsers", nargs="*", choices=PARSERS, help="default: all")
    parser.add_argument("--seconds", type=int, default=60, help="for each parser")
    parser.add_argument("--journal", type=Path, help="a file to add each result to")
    arguments = parser.parse_args()
    fuzzer = build()

    def fuzz_and_record(name: str) -> bool:
        passed = fuzz(fuzzer, name, arguments.seconds)
        if arguments.journal:
            add_to_journal(arguments.journal, name, "passed" if passed else "failed")
        return passed

    with ThreadPoolExecutor(os.cpu_count()) as pool:
        return 0 if all(list(pool.map(fuzz_and_record, arguments.parsers or PARSERS))) else 1


if __name__ == "__main__":
    sys.exit(main())
