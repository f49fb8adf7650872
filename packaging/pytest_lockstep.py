"""`pytest --lockstep` is `lockstep check -- pytest`, and also fails if a test does."""

import json
import shlex
import shutil
import site
import subprocess
import sys
import sysconfig
import tempfile
from pathlib import Path

import pytest


def pytest_addoption(parser: pytest.Parser) -> None:
    group = parser.getgroup("lockstep")
    group.addoption(
        "--lockstep", action="store_true", help="check that the tests compile the same every time"
    )
    group.addoption("--no-lockstep", dest="lockstep", action="store_false", help="do not")
    group.addoption(
        "--lockstep-options", default="", metavar="OPTIONS", help="for `lockstep check`"
    )


def _program() -> str:
    """The one that came with this plugin, even if its environment is not activated."""
    folders = f"{sysconfig.get_path('scripts')}:{site.getuserbase()}/bin"
    program = shutil.which("lockstep", path=folders) or shutil.which("lockstep")
    if program is None:
        raise pytest.UsageError("--lockstep takes the program lockstep, which is not on PATH")
    return program


def _run(command: list[str], report: Path) -> tuple[int, bytes]:
    """The exit code, and the JSON report if it can be read back."""
    if str(report) != "-":
        return subprocess.call(command), report.read_bytes() if report.is_file() else b""
    result = subprocess.run(command, stdout=subprocess.PIPE, check=False)
    sys.stdout.buffer.write(result.stdout)
    return result.returncode, result.stdout


@pytest.hookimpl(tryfirst=True)
def pytest_cmdline_main(config: pytest.Config) -> int | None:
    if not config.getoption("lockstep") or config.getoption("help"):
        return None
    options: list[str] = []
    for word in shlex.split(config.getoption("lockstep_options")):
        options += word.split("=", 1) if word.startswith("--json=") else [word]
    # It may also be among the options of a file, so it is overridden and not removed.
    words = list(config.invocation_params.args)
    words.insert(words.index("--") if "--" in words else len(words), "--no-lockstep")
    with tempfile.TemporaryDirectory() as scratch:
        report = Path(scratch, "check.json")
        if "--json" in options[:-1]:
            report = Path(options[options.index("--json") + 1])
        else:
            options += ["--json", str(report)]
        command = [_program(), "check", *options, "--", sys.executable, "-m", "pytest", *words]
        status, text = _run(command, report)
    check = json.loads(text) if text else {}
    runs_agreed = status == 0 or (status == 3 and check.get("verdict") == "INCOMPLETE")
    if runs_agreed and check.get("failed_tests"):
        return pytest.ExitCode.TESTS_FAILED
    return status
