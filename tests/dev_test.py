"""`./dev`'s setup and counting, in a copy with a stand-in for micromamba and Bazel."""

import json
import shutil
import subprocess
import sys
from pathlib import Path

import pytest

from tally import Tally

ROOT = Path(__file__).resolve().parent.parent

MICROMAMBA = r"""#!/bin/sh
prefix=$5
case $prefix in */opt/sqlite) exit ;; esac
echo "$1" >> "$HOME/calls"
echo "chatter"
mkdir -p "$prefix/bin" "$prefix/etc/conda/activate.d"
[ -z "$INTERRUPT" ] || { touch "$prefix/half"; kill -KILL $PPID; exit; }
[ -z "$FAIL" ] || exit 1
sleep 0.2
echo 'export CC=conda-cc' > "$prefix/etc/conda/activate.d/cc.sh"
cat > "$prefix/bin/bazel" <<'END'
#!/bin/sh
echo build >> "$HOME/calls"
mkdir -p bazel-bin/dist/bin
printf '#!/bin/sh\npwd; echo "$@"; env' > bazel-bin/dist/bin/lockstep
chmod +x bazel-bin/dist/bin/lockstep
END
chmod +x "$prefix/bin/bazel"
"""


class Machine:
    def __init__(self, home):
        self.home = home
        self.checkout = home / "checkout"
        self.prefix = home / ".cache/lockstep/env"
        self.variables = {"HOME": str(home), "PATH": f"{home}/bin:/usr/bin:/bin"}
        shutil.copytree(ROOT / "tools", self.checkout / "tools")
        for name in ["dev", "environment.yml"]:
            shutil.copy(ROOT / name, self.checkout)
        (home / "bin").mkdir()
        (home / "bin/micromamba").write_text(MICROMAMBA)
        (home / "bin/micromamba").chmod(0o755)

    def start(self, *arguments, **variables):
        return subprocess.Popen(
            [self.checkout / "dev", *arguments],
            cwd=self.home,
            env=self.variables | variables,
            stdout=subprocess.PIPE,
            stderr=subprocess.PIPE,
            text=True,
        )

    def run(self, *arguments, **variables):
        process = self.start(*arguments, **variables)
        output, errors = process.communicate()
        return process.returncode, output, errors

    def calls(self):
        return (self.home / "calls").read_text().split()


@pytest.fixture
def machine(tmp_path):
    return Machine(tmp_path)


def test_concurrent_runs_set_up_once(machine):
    processes = [machine.start("true") for _ in range(3)]
    assert [(p.communicate()[0], p.returncode) for p in processes] == [("", 0)] * 3
    assert machine.calls() == ["create"]


def test_interrupted_setup_starts_again(machine):
    assert machine.run("true", INTERRUPT="1")[0] != 0
    assert machine.run("true")[0] == 0
    assert machine.calls() == ["create", "create"]
    assert not (machine.prefix / "half").exists()


def test_changed_list_updates_in_place_even_after_a_failure(machine):
    machine.run("true")
    with (machine.checkout / "environment.yml").open("a") as file:
        file.write("  - zlib\n")
    assert machine.run("true", FAIL="1")[0] == 2
    assert machine.run("true")[0] == 0
    assert machine.run("true") == (0, "", "")
    assert machine.calls() == ["create", "install", "install"]


def test_lockstep_runs_in_the_callers_directory_and_environment(machine):
    status, output, _ = machine.run("lockstep", "check", "--", "cc")
    directory, arguments, *lines = output.splitlines()
    assert (status, directory, arguments) == (0, str(machine.home), "check -- cc")
    variables = dict(line.split("=", 1) for line in lines)
    assert variables["PATH"] == f"{machine.variables['PATH']}:{machine.prefix}/bin"
    assert variables.keys() - {"PWD", "SHLVL", "_"} == machine.variables.keys()


def test_lockstep_builds_only_after_a_change(machine):
    machine.run("lockstep")
    assert machine.run("lockstep")[2] == ""
    (machine.checkout / "tools/demo.sh").unlink()
    machine.run("lockstep")
    assert machine.calls() == ["create", "build", "build"]


@pytest.mark.parametrize("user_path", ["/usr/bin:/bin", "/nowhere"])
def test_environments_nvcc_works_with_or_without_another_gcc(tmp_path, user_path):
    tools = Path(sys.prefix) / "bin"
    command = [tools / "nvcc", "-c", ROOT / "examples/saxpy.cu"]
    subprocess.run(command, cwd=tmp_path, env={"PATH": f"{user_path}:{tools}"}, check=True)
    assert (tmp_path / "saxpy.o").read_bytes().startswith(b"\x7fELF")


def test_tally_counts_cases_crashes_and_broken_builds(tmp_path):
    report = tmp_path / "test.xml"
    report.write_text(
        """<testsuite>
        <testcase classname="A" name="good"/>
        <testcase classname="A" name="cuda"><skipped message="a.cc:1&#10;no nvcc&#10;"/></testcase>
        </testsuite>"""
    )
    outputs = [{"name": "test.xml", "uri": report.as_uri()}]
    events = [
        {"id": {"targetCompleted": {"label": "//:leaks"}}, "completed": {"success": True}},
        {"id": {"targetCompleted": {"label": "//:broken"}}, "completed": {}},
        {
            "id": {"testResult": {"label": "//:leaks"}},
            "testResult": {"status": "FAILED", "testActionOutput": outputs},
        },
    ]
    (tmp_path / "events").write_text("\n".join(map(json.dumps, events)))
    tally = Tally()
    tally.add_bazel_events(tmp_path / "events")
    assert tally.report().splitlines() == [
        "skipped A.cuda: no nvcc",
        "FAILED //:broken did not build",
        "FAILED //:leaks: FAILED",
        "1 passed, 2 failed, 1 skipped",
    ]


def test_a_journal_lets_tests_go_on_where_they_stopped(tmp_path):
    tests = ROOT / "tests/released_test.py"
    command = [sys.executable, "-m", "pytest", tests, f"--journal={tmp_path / 'journal'}", "-v"]
    first = subprocess.check_output([*command, "-k", "export"], text=True).count(" PASSED")
    rest = subprocess.check_output(command, text=True)
    assert first > 0
    assert "export" not in rest
    tally = Tally()
    tally.add_journal(tmp_path / "journal")
    assert tally == Tally(passed=first + rest.count(" PASSED"))
