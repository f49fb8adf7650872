"""Runs are private, however the machine lets them be, and end without a trace."""

import os
import signal
import sys
import time
import uuid
from pathlib import Path

import pytest

from machines import NO_NAMESPACES, after, require_namespaces
from project import causes, digests, require

MACHINES = {
    "overlay": "",
    "copy": "mkdir -p mounted; mount -t tmpfs none mounted",
    "no PID namespace": "echo 0 > /proc/sys/user/max_pid_namespaces",
    "sequence": NO_NAMESPACES,
}


@pytest.fixture(autouse=True, scope="module")
def namespaces():
    require_namespaces()


@pytest.fixture(params=MACHINES)
def machine(request, project):
    (project.tree / "mounted").mkdir()
    if setup := MACHINES[request.param]:
        project.prefix = after(setup)
    return "overlay" if request.param == "no PID namespace" else request.param


def test_the_tree_is_never_changed(project, machine):
    project.write("kept", "one\n")
    project.write("folder/gone", "two\n")
    (project.tree / "link").symlink_to(project.tree / "kept")
    project.write("absolute.sh", f"cd {project.tree}; echo new > {project.tree}/folder/made")
    script = """
        set -e
        test ! -e folder/made; test "$(cat kept)" = one
        echo more >> link; rm folder/gone; chmod 600 kept; mkdir -p a/b; echo deep > a/b/c
        sh absolute.sh
    """
    check = project.check("DETERMINISTIC", script, "--runs 3 --vary all")
    assert check["isolation"] == machine
    assert [output["path"] for output in check["runs"][2]["outputs"]] == [
        "a/b/c",
        "folder/made",
        "kept",
    ]
    assert (machine == "overlay") != any("copy of the tree" in note for note in check["notes"])


@pytest.mark.usefixtures("machine")
def test_causes_are_found_on_every_machine(project):
    script = "echo $$ > a; date -u +%F > b; pwd > c; { echo 1 & echo 2 & wait; } > d"
    check = project.check("NONDETERMINISTIC", script, "--vary all")
    assert {(finding["unit"], finding["cause"]) for finding in check["findings"]} == {
        ("a", "PROCESS_ID"),
        ("b", "TIME"),
        ("c", "BUILD_PATH"),
        ("d", "THREADS"),
    }


@pytest.mark.usefixtures("machine")
def test_the_path_is_one_and_neighbours_are_in_reach(project):
    (project.top / "neighbour").write_text("text")
    project.check("DETERMINISTIC", "{ pwd -P; cat ../neighbour; } > out", "--runs 3")
    project.check("DETERMINISTIC", "cp ../neighbour out", "--runs 2 --vary path")


@pytest.mark.usefixtures("machine")
def test_an_output_outside_the_tree_is_compared(project):
    outside = project.top / "build"
    outside.mkdir()
    options = f"--runs 2 --output {outside}/*"
    assert causes(project.check("NONDETERMINISTIC", f"date > {outside}/a", options)) == ["TIME"]


def test_writes_outside_the_tree_are_private(project):
    script = 'test ! -e "$HOME/state" && echo a | tee "$HOME/state" "$TMPDIR/left" > out'
    check = project.check("DETERMINISTIC", script, "--runs 3")
    assert list(project.home.iterdir()) == list(project.scratch.iterdir()) == []
    assert "state" in {os.path.basename(path) for path in digests(check["runs"][0])}


def test_renames_and_links_work_across_layers(project):
    project.write("old/deep/file", "text")
    project.write(
        "move.py",
        """
        import os, pathlib, tempfile
        made = pathlib.Path(tempfile.mkdtemp())
        for name in "abc":
            (made / name).write_text(name)
        os.rename(made / "a", "a")
        os.link(made / "b", "b")
        os.rename(made, "made")
        os.rename("old", "new")
        assert not made.exists() and not os.path.exists("old")
        """,
    )
    check = project.check("DETERMINISTIC", [sys.executable, "move.py"], "--runs 2")
    assert list(digests(check["runs"][0])) == ["a", "b", "made/b", "made/c", "new/deep/file"]


@pytest.mark.usefixtures("machine")
def test_a_link_to_the_tree_does_not_lead_out_of_the_view(project):
    link = project.top / "link"
    link.symlink_to(project.tree)
    check = project.check("DETERMINISTIC", f"echo a > {link}/a; cd {link}; echo b > b", "--runs 2")
    assert check["outputs_compared"] == 2


def test_a_background_job_gets_time_to_finish(project):
    script = "(sleep 0.2; date > late) & echo a > early"
    assert causes(project.check("NONDETERMINISTIC", script, "--vary time")) == ["TIME"]


def test_odd_names_survive(project, machine):
    project.tree = project.tree.rename(project.top / "a tree, [ö]:\\")
    check = project.check(
        "NONDETERMINISTIC", "echo $$ > \"$(printf 'a b\\377\\033')\"", "--output a*"
    )
    assert check["isolation"] == machine
    assert check["findings"][0]["unit"] == "a b\\xff\x1b"


def marked_processes(mark):
    found = []
    for path in Path("/proc").glob("[0-9]*/cmdline"):
        try:
            if path.read_bytes().startswith(b"sleep\0" + mark.encode()):
                found.append(path)
        except OSError:
            continue
    return found


def sleepers():
    """A mark, and a script whose processes have it and try to get away."""
    mark = f"50.{uuid.uuid4().int % 10**12}"
    return mark, f"trap '' TERM INT; (setsid sleep {mark} &); echo a > out; sleep {mark}"


def wait_until(condition):
    deadline = time.monotonic() + 40
    while not condition():
        assert time.monotonic() < deadline
        time.sleep(0.02)


@pytest.mark.usefixtures("machine")
def test_a_time_out_ends_every_process(project):
    mark, script = sleepers()
    assert "timed out" in project.check("ERROR", script, "--timeout 1s")["summary"]
    assert marked_processes(mark) == []


@pytest.mark.usefixtures("machine")
@pytest.mark.parametrize("stop", [signal.SIGINT, signal.SIGKILL])
def test_stopping_lockstep_ends_every_process(project, stop):
    mark, script = sleepers()
    process = project.start("check", "--", "sh", "-c", script)
    wait_until(lambda: len(marked_processes(mark)) >= 2)
    os.kill(process.pid, stop)
    process.communicate()
    if stop == signal.SIGINT:
        assert (process.returncode, marked_processes(mark)) == (2, [])
        assert list(project.scratch.iterdir()) == []
    wait_until(lambda: not marked_processes(mark))
    # It also shows that the next check has removed what a killed one left.
    project.check("DETERMINISTIC", "echo a > out", "--runs 2")


def test_scratch_files_of_another_host_are_left(project):
    for name, host in {"ours": os.uname().nodename, "theirs": "another node"}.items():
        (project.scratch / f"lockstep-{name}").mkdir()
        (project.scratch / f"lockstep-{name}/lockstep.lock").write_text(host)
    project.run("check", "--runs", "2", "--", "sh", "-c", "echo a > out")
    assert [path.name for path in project.scratch.iterdir()] == ["lockstep-theirs"]


@pytest.mark.usefixtures("machine")
def test_a_daemon_does_not_outlive_its_run(project):
    mark, _ = sleepers()
    project.check("DETERMINISTIC", f"setsid sleep {mark} & echo a > out", "--runs 2")
    assert marked_processes(mark) == []


def test_a_full_disk_is_an_error_and_no_verdict(project):
    setup = 'mount -t tmpfs -o size=4m none "$TMPDIR"; exec "$@"'
    project.prefix = ["unshare", "-Urm", "sh", "-ec", setup, "sh"]
    for script in (
        "head -c 9000000 /dev/zero > out; true",
        "head -c 9000000 /dev/zero > out || { rm out; exit 1; }",
    ):
        assert "full" in project.check("ERROR", script, "--runs 2")["summary"]


@pytest.mark.parametrize("cache", ["ccache", "sccache"])
@pytest.mark.parametrize("linked", [False, True])
def test_a_cache_cannot_answer_for_the_compiler(project, cache, linked):
    require(cache, "gcc")
    # No cache sees that the assembler reads this file.
    project.write("a.c", 'asm(".incbin \\"stamp\\"");')
    compiler = f"{cache} gcc"
    if linked:
        project.shell(f"mkdir bin; ln -s $(command -v {cache}) bin/gcc")
        compiler = "PATH=$PWD/bin:$PATH gcc"
    if cache == "ccache":
        project.shell(f"echo warm > stamp; {compiler} -c a.c -o a.o; rm a.o stamp")
    script = f"echo $$ > stamp; unset CCACHE_DISABLE; {compiler} -c a.c -o a.o"
    assert causes(project.check("NONDETERMINISTIC", script, "--output a.o")) == ["PROCESS_ID"]
    check = project.check("DETERMINISTIC", f"echo a > stamp; {compiler} -c a.c", "--runs 2")
    assert check["units_compared"] == 2


def test_the_cuda_cache_is_off(project):
    project.check("DETERMINISTIC", "test $CUDA_CACHE_DISABLE = 1 && echo a > out", "--runs 2")
