"""Each case of the corpus gets its true verdict, causes and stage."""

import os
import re
from pathlib import Path

import pytest

from cases import load_cases
from project import require, require_dimension
from python_environments import conda_python, python_with

CASES = load_cases()
# Programs that a case starts besides its command, by their package.
PROGRAMS = {"golang-go": "go", "pahole": "pahole", "lld-22": "ld.lld-22", "xz-utils": "xz"}
# The others take longer, or need an environment that no other test does.
QUICK_PYTHON_CASES = [
    "control-dace-cpu",
    "control-jax",
    "dace-gpu-clone-order",
    "dace-invalid-after-pass",
    "dace-planted-node-set",
    "hiprtc63-cuid-tempdir",
]


def pytest_generate_tests(metafunc):
    python = metafunc.function is test_python_case
    cases = [case for case in CASES if case.needs_environment == python]
    # That one is for timing, and takes minutes for each seed.
    cases = [case for case in cases if not case.name.startswith("bench-")]
    if python and not metafunc.config.getoption("soak"):
        cases = [case for case in cases if case.name in QUICK_PYTHON_CASES]
    # Each run of these compiles Go's standard library.
    if not metafunc.config.getoption("soak"):
        cases = [case for case in cases if "golang-go" not in case.debian_packages]
    metafunc.parametrize("case", cases, ids=lambda case: case.name)


@pytest.fixture
def replays(request, case):
    """A race is the likeliest to drift."""
    if not request.config.getoption("soak"):
        return 1
    return 20 if "THREADS" in case.truth["cause"] else 2


def test_case(project, case, seed, replays):
    require(case.command[0], *(PROGRAMS[name] for name in case.debian_packages if name in PROGRAMS))
    if "CPU_MODEL" in case.truth["cause"]:
        require_dimension(project, "cpu-model")
    project.environment["RUSTUP_HOME"] = os.environ.get("RUSTUP_HOME", Path.home() / ".rustup")
    assert_true_answers(project, case, case.command, seed, replays)


def test_python_case(project, case, seed, replays):
    packages = case.conda_packages
    python = python_with(case.pins) if case.pins else conda_python("+".join(packages), packages)
    if python is None:
        pytest.skip("it takes micromamba, mamba or conda to install this case's compiler")
    command = [str(python), *case.command[1:]]
    # The tests themselves keep the cores busy, and one run at a time needs the fewest.
    options = ["--jobs", "1"]
    # Two runs have to be enough for a bug. A control gets more chances to raise an alarm.
    if case.truth["verdict"] != "DETERMINISTIC" and not case.truth.get("rare"):
        options += ["--runs", "2"]
    assert_true_answers(project, case, command, seed, replays, *options)


def assert_true_answers(project, case, command, seed, replays, *options):
    case.copy_to(project.tree)
    project.environment |= case.environment
    truth = case.truth
    # Most users name no outputs, so the first seed does not. Every other one does.
    own_options = case.options(name_outputs=seed % 2 == 0)
    check = project.check(truth["verdict"], command, " ".join([*own_options, *options]), seed)

    findings = check["findings"]
    if truth["verdict"] == "DETERMINISTIC":
        kinds = {finding["kind"] for finding in findings}
        assert kinds <= ({"RECONVERGED"} if case.pins else set())
        assert check["stages_compared"] > check["units_compared"] > 0
    elif truth["verdict"] == "COMPILE_FAILED":
        assert findings[0]["message"]
        assert re.search(truth["stage"], findings[0]["stage"], re.IGNORECASE)
    else:
        found = {finding["cause"] for finding in findings}
        assert set(truth["cause"]) <= found <= {*truth["cause"], *truth.get("other_causes", [])}
        for finding in findings:
            assert finding["confirmed"]
            assert finding["differences"]
            assert re.search(truth["stage"] or ".", finding["stage"], re.IGNORECASE)
            assert all(re.search(truth["site"] or "", site) for site in finding["sites"])
        first = next(finding for finding in findings if finding["cause"] in truth["cause"])
        assert re.search(truth["site"] or "", first["site"])
        if "units" in truth:
            assert [sorted(finding["units"]) for finding in findings] == [truth["units"]]
        if "flag" in truth:
            assert truth["flag"] in findings[0]["remedy"]
            assert findings[0]["remedy_runs"] >= 4
        if seed == 1 and truth.get("replayable", True):
            for _ in range(replays):
                project.run("replay", "last")
