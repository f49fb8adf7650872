"""Options and fixtures of the end-to-end tests."""

import tempfile
from pathlib import Path

import pytest

from project import Project


def pytest_addoption(parser):
    parser.addoption("--soak", action="store_true", help="the long versions, with many seeds")


def pytest_collection_modifyitems(config, items):
    if not config.getoption("soak"):
        items[:] = [item for item in items if not item.get_closest_marker("soak")]


def pytest_generate_tests(metafunc):
    if "seed" in metafunc.fixturenames:
        metafunc.parametrize("seed", range(1, 11) if metafunc.config.getoption("soak") else [1])


@pytest.fixture
def project():
    with tempfile.TemporaryDirectory(prefix="project-") as top:
        yield Project(Path(top).resolve())
