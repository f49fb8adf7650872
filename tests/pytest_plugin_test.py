"""`pytest --lockstep`, in front of a stand-in whose check passes although a test failed."""

import subprocess
import sys
from pathlib import Path

import pytest

PACKAGING = Path(__file__).resolve().parent.parent / "packaging"
REPORT = '{"failed_tests": [{}]}'
STAND_IN = f"""#!/bin/sh
[ "$2 $4" = "--json --" ] || exit 2
if [ "$3" = - ]; then echo '{REPORT}'; else echo '{REPORT}' > "$3"; fi
"""


@pytest.mark.parametrize("options", ["", "--json a.json", "--json=a.json", "--json -"])
def test_a_failed_test_fails_wherever_the_report_goes(tmp_path, options):
    (tmp_path / "lockstep").write_text(STAND_IN)
    (tmp_path / "lockstep").chmod(0o755)
    words = ["-p", "pytest_lockstep", "--lockstep", f"--lockstep-options={options}"]
    result = subprocess.run(
        [sys.executable, "-B", "-m", "pytest", *words],
        cwd=tmp_path,
        env={"PATH": str(tmp_path), "HOME": str(tmp_path), "PYTHONPATH": str(PACKAGING)},
        capture_output=True,
        text=True,
        check=False,
    )
    assert (result.returncode, result.stderr) == (1, "")
    assert (REPORT in result.stdout) == (options == "--json -")
