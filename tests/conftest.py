"""Options and fixtures of the end-to-end tests."""

import signal
import sys
import tempfile
from contextlib import closing
from pathlib import Path

import pytest

from forges.github import GitHub
from forges.gitlab import GitLab
from project import Project
from servers import Site
from tally import add_to_journal, read_journal


def pytest_addoption(parser):
    parser.addoption("--soak", action="store_true", help="the long versions, with many seeds")
    parser.addoption("--journal", type=Path, help="record each result, and skip those on record")


class Journal:
    """Records each test's result once the test is over, so that a soak can be resumed."""

    def __init__(self, path):
        self.path = path
        self.outcomes = {}

    def pytest_runtest_logreport(self, report):
        if report.failed:
            self.outcomes[report.nodeid] = ["failed"]
            # The soak may be stopped before pytest prints its summary.
            with self.path.with_suffix(".log").open("a") as log:
                print(report.nodeid, report.longreprtext, sep="\n", file=log)
        elif report.skipped:
            self.outcomes[report.nodeid] = ["skipped", report.longrepr[2]]
        # A worker that has crashed reports no teardown.
        if report.when not in ("setup", "call"):
            add_to_journal(self.path, report.nodeid, *self.outcomes.pop(report.nodeid, ["passed"]))


def pytest_configure(config):
    if config.getoption("journal") and not hasattr(config, "workerinput"):
        config.pluginmanager.register(Journal(config.getoption("journal")))
    # A shell's background job ignores it, and so would each program that a test interrupts.
    signal.signal(signal.SIGINT, signal.default_int_handler)


def pytest_collection_modifyitems(config, items):
    if not config.getoption("soak"):
        items[:] = [item for item in items if not item.get_closest_marker("soak")]
    if config.getoption("journal"):
        recorded = read_journal(config.getoption("journal"))
        items[:] = [item for item in items if item.nodeid not in recorded]


def pytest_generate_tests(metafunc):
    if "seed" in metafunc.fixturenames:
        metafunc.parametrize("seed", range(1, 6) if metafunc.config.getoption("soak") else [1])


@pytest.fixture
def project():
    with tempfile.TemporaryDirectory(prefix="project-") as top:
        yield Project(Path(top).resolve())


@pytest.fixture
def hip():
    """The folder of the ROCm that `./dev` puts together."""
    folder = Path(sys.prefix) / "opt/rocm"
    if not (folder / "include/hip").exists():
        pytest.skip("HIP's headers come from Triton's wheels, which `./dev` could not fetch")
    return folder


@pytest.fixture
def site(project):
    with closing(Site(project)) as made:
        yield made


@pytest.fixture(params=["here", "server", "worker"])
def place(request, project):
    """Where `lockstep compile` checks."""
    if request.param != "here":
        site = request.getfixturevalue("site")
        site.serve()
        if request.param == "worker":
            site.work("far")
    return request.param


def running(kind, project):
    with closing(kind(project.top / "forge")) as made:
        yield made
    assert made.complaints == []


@pytest.fixture(params=[GitHub, GitLab])
def forge(project, request):
    yield from running(request.param, project)


@pytest.fixture
def gitlab(project):
    yield from running(GitLab, project)


@pytest.fixture
def github(project):
    yield from running(GitHub, project)
