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


@pytest.hookimpl(tryfirst=True)
def pytest_cmdline_main(config: pytest.Config) -> int | None:
    if not config.getoption("lockstep") or config.getoption("help"):
        return None
    options = shlex.split(config.getoption("lockstep_options"))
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
        status = subprocess.call(command)
        if status == 0 and report.is_file() and json.loads(report.read_text())["failed_tests"]:
            return pytest.ExitCode.TESTS_FAILED
    return status
