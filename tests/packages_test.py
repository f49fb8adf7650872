"""Each package does the main job where the checkout and its environment cannot be seen."""

import os
import re
import subprocess
import sys
from pathlib import Path

import pytest

from cases import case_named
from project import require

ROOT = Path(__file__).resolve().parent.parent
pytestmark = [
    pytest.mark.soak,
    pytest.mark.skipif(os.geteuid() != 0, reason="takes root to hide the build environment"),
]


def run(*command):
    return subprocess.check_output(command, text=True)


def package(project, kind):
    return run(ROOT / "dev", "package", "--only", kind, project.top / "packages").strip()


def virtual_environment(project, *requirements):
    prefix = project.top / "venv"
    run("/usr/bin/python3", "-m", "venv", prefix)
    run(prefix / "bin/pip", "install", "--quiet", "pytest", *requirements)
    return prefix


def assert_works(project, prefix):
    require("cmake", "gcc", "make")
    hide = f'mount -t tmpfs x {ROOT} && mount -t tmpfs x {sys.prefix} && exec "$@"'
    project.prefix = ["unshare", "--mount", "sh", "-c", hide, "sh"]
    project.environment["PATH"] = f"{prefix}/bin:/usr/bin:/bin"
    project.program = "lockstep"
    assert re.search(r"\(commit [0-9a-f]{12}", project.run("--version").stdout)
    project.write("a.c", "const char *when = __TIME__;")
    check = project.check("NONDETERMINISTIC", ["gcc", "-c", "a.c"], "--runs 2")
    assert ".rodata" in check["findings"][0]["differences"][0]

    project.write(
        "CMakeLists.txt",
        """
        cmake_minimum_required(VERSION 3.20)
        project(a C)
        find_package(Lockstep REQUIRED)
        add_library(a a.c)
        lockstep_check_compiles(a --strict)
        """,
    )
    project.program = "cmake"
    project.run("-B", "build")
    assert "lockstep" in project.run("--build", "build", status=2).stderr


def assert_plugin_works(project):
    project.program = "pytest"
    for body, status in {"1": 0, "os.getpid()": 1, "1 / 0": 2}.items():
        project.write("test_a.py", f"import os\ndef test(): open('out', 'w').write(str({body}))")
        words = ["--lockstep", "--lockstep-options=--runs 2 --no-explain", "test_a.py"]
        assert "(check " in project.run(*words, status=status).stdout


def test_the_archive(project):
    run("tar", "-C", project.home, "--strip-components=1", "-xf", package(project, "archive"))
    assert_works(project, project.home)


def test_the_wheel(project):
    pins = case_named("control-dace-cpu").pins
    assert_works(project, virtual_environment(project, package(project, "wheel"), *pins))
    assert_plugin_works(project)

    source = """
        import dace
        def test():
            sdfg = dace.SDFG("empty")
            sdfg.add_state()
            assert not sdfg.generate_code()
    """
    project.write("test_a.py", source)
    result = project.run("--lockstep", "--lockstep-options=--runs 2", "test_a.py", status=1)
    assert result.stdout.startswith("DETERMINISTIC")


def test_the_conda_package(project):
    require("micromamba")
    prefix = project.top / "conda"
    options = ["--yes", "--quiet", "--prefix", prefix, "--override-channels", "-c", "conda-forge"]
    run("micromamba", "create", *options, "python=3.13", "pytest")
    run("micromamba", "install", *options, package(project, "conda"))
    assert_works(project, prefix)
    assert_plugin_works(project)


def test_pip_builds_from_a_git_url(project):
    assert_works(project, virtual_environment(project, f"git+file://{ROOT}"))
