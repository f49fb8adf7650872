"""`pytest --lockstep` from the checkout. packages_test.py tries the installed one."""

from pathlib import Path

import pytest

from dace_projects import suite

PACKAGING = Path(__file__).resolve().parent.parent / "packaging"


@pytest.mark.parametrize(
    "options", ["--json -", *(pytest.param(o, marks=pytest.mark.soak) for o in ("", "--json=a"))]
)
def test_a_failed_test_fails_wherever_the_report_goes(project, options):
    python, *words = suite(
        project, 'def test_bad(): generate("bad"); assert 0\ndef test_good(): generate("good")'
    )
    project.environment["PATH"] = f"{Path(project.program).parent}:{project.environment['PATH']}"
    project.environment |= {"PYTHONPATH": str(PACKAGING), "PYTHONDONTWRITEBYTECODE": "1"}
    project.program = python
    words += ["-p", "pytest_lockstep", "--lockstep"]
    result = project.run(*words, f"--lockstep-options=--runs 2 --no-explain {options}", status=1)
    is_piped = options == "--json -"
    assert result.stdout.startswith("{" if is_piped else "DETERMINISTIC")
    assert ('"verdict": "DETERMINISTIC"' in result.stdout) == is_piped
