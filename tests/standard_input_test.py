"""Every run gets the user's standard input, and a check takes none that its command leaves."""

import json
import shlex
import signal
import socket
import subprocess

import pytest

from servers import PATIENCE, STEADY

INPUT = "madeup-input-4711\n"
COPY = ["--runs", "2", "--", "sh", "-c", "cat > out"]
# It differs only in runs that get the input.
VARY_ON_INPUT = ["--runs", "2", "--", "sh", "-c", "if read a; then echo $$; else echo; fi > out"]


@pytest.fixture(params=["local", "remote"])
def database(project, site, request):
    if request.param == "remote":
        site.serve()
        return site.database
    del project.environment["LOCKSTEP_SERVER"]
    return project.top / "checks.db"


def start(project, *arguments, stdin=subprocess.PIPE):
    return subprocess.Popen(
        [project.program, *arguments],
        cwd=project.tree,
        env=project.environment,
        stdin=stdin,
        stdout=subprocess.PIPE,
        stderr=subprocess.PIPE,
        text=True,
    )


def await_reading(process):
    assert any("reading standard input" in line for line in process.stderr)


def run_with_slow_input(project, *arguments, status=0):
    """The input comes only once Lockstep has asked for it."""
    with start(project, *arguments) as process:
        await_reading(process)
        out, errors = process.communicate(INPUT, PATIENCE)
    assert process.returncode == status, out + errors
    return out


def sizes(report):
    return {output["size"] for run in json.loads(report)["runs"] for output in run["outputs"]}


def test_a_file_and_a_closed_pipe_are_given_and_left_for_the_next_reader(project, database):
    # Beside the tree, since the tree's files go to a server too.
    (project.top / "list").write_text("first\n" + INPUT)
    check = shlex.join([project.program, "check", "--json", "../report", *COPY])
    # The last two lines make a pipe whose writer has surely closed it.
    for script in (
        f"{{ read first; {check} >&2; cat; }} < ../list",
        f"mkfifo ../p; cat ../list > ../p & exec < ../p; wait; read a; {check} >&2; cat",
    ):
        assert project.shell(script) == INPUT
        report = (project.top / "report").read_text()
        assert sizes(report) == {str(len(INPUT))}
        assert json.loads(report)["request"]["standard_input"] == ""
    assert INPUT.encode() not in database.read_bytes()


def test_a_closed_socket_is_given_and_left_for_the_next_reader(project):
    ours, theirs = socket.socketpair()
    with ours, theirs:
        ours.sendall(INPUT.encode())
        ours.shutdown(socket.SHUT_WR)
        out, _ = start(project, "check", "--json", "-", *COPY, stdin=theirs).communicate()
        assert sizes(out) == {str(len(INPUT))}
        assert theirs.recv(100).decode() == INPUT


@pytest.mark.usefixtures("database")
def test_an_open_pipe_that_no_run_reads_is_neither_awaited_nor_consumed(project):
    ours, theirs = socket.socketpair()
    with ours, theirs:
        ours.sendall(INPUT.encode())
        with start(project, "check", *STEADY, stdin=theirs) as process:
            assert process.wait(PATIENCE) == 0
        assert theirs.recv(100).decode() == INPUT
    with start(project, "check", *STEADY) as process:
        assert process.wait(PATIENCE) == 0


def test_a_slow_producer_is_awaited_once_a_run_reads(project, database):
    report = run_with_slow_input(project, "check", "--json", "-", *COPY)
    assert sizes(report) == {str(len(INPUT))}
    assert INPUT.encode() not in database.read_bytes()
    if "LOCKSTEP_SERVER" not in project.environment:
        listed = json.loads(project.run("list", "--json", "-").stdout)["checks"]
        assert [(check["id"], check["verdict"]) for check in listed] == [("1", "DETERMINISTIC")]


@pytest.mark.usefixtures("database")
def test_explain_and_replay_take_the_input_again(project):
    run_with_slow_input(project, "check", "--no-explain", *VARY_ON_INPUT, status=1)
    check = json.loads(project.run("show", "last", "--json", "-").stdout)["id"]
    explained = run_with_slow_input(project, "explain", check, "--json", "-", status=1)
    assert json.loads(explained)["findings"][0]["cause"] == "PROCESS_ID"
    assert run_with_slow_input(project, "replay", check).startswith("REPRODUCED")
    # Without its input the command is steady, which must not pass for a fix.
    for options in ([], ["--verify-fix"]):
        with start(project, "replay", check, *options, stdin=subprocess.DEVNULL) as process:
            assert "give it again" in process.communicate()[1]
        assert process.returncode == 2


@pytest.mark.usefixtures("database")
def test_a_large_input_is_given_and_an_endless_one_refused(project):
    check = shlex.join([project.program, "check", "--json", "-", *COPY])
    assert sizes(project.shell(f"head -c 3000000 /dev/zero | {check}")) == {"3000000"}
    endless = shlex.join([project.program, "check", "--runs", "2", "--", "head", "-n", "1"])
    assert "standard input is over" in project.shell(f"yes | {endless} 2>&1 || test $? = 2")


def test_waiting_for_the_input_ends_with_a_signal_or_the_time_limit(project):
    with start(project, "check", *COPY) as process:
        await_reading(process)
        process.send_signal(signal.SIGTERM)
        assert process.wait(PATIENCE) == 2
    with start(project, "check", "--timeout", "3s", *COPY) as process:
        assert process.wait(PATIENCE) == 2
        assert "did not end within 3s" in process.stderr.read()
