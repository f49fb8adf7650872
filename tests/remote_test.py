"""Checks on a server that shares no files with its client."""

import json
import os
import random
import signal

from project import only_finding, require
from servers import SLOW, STEADY, UNSTEADY, sleeping, wait_until


def files_seen(project, *options):
    saved = project.top / "saved"
    script = "find . ! -name seen -mindepth 1 | LC_ALL=C sort > seen"
    ran = project.run(
        "check", "--runs", "2", "--save", str(saved), *options, "--", "sh", "-c", script
    )
    return {name.removeprefix("./") for name in (saved / "seen").read_text().split()}, ran.stderr


def test_a_remote_check_finds_what_a_local_one_does(project, site):
    require("nvcc")
    site.serve()
    project.write("a.cu", "__global__ void fill(int* x) { *x = 1; }\n")
    check = project.check(
        "NONDETERMINISTIC", ["nvcc", "-c", "a.cu", "-o", "a.o"], "--runs 2 --no-explain"
    )
    assert (only_finding(check)["unit"], check["isolation"]) == ("a.cu", "overlay")
    report = project.run("show", "last").stdout
    assert "worker" in report
    assert check["toolchain"]["cicc"] in report

    project.run("check", "--no-explain", *UNSTEADY, status=1)
    explained = json.loads(project.run("explain", "last", "--json", "-", status=1).stdout)
    assert only_finding(explained)["cause"] == "PROCESS_ID"
    assert "only there" in project.run("explain", "1", "--db", str(site.database), status=2).stderr


def test_git_decides_what_is_sent_and_input_adds_to_it(project, site):
    site.serve()
    for name in ("kept", "a.o", "build/b.o", "build/deep/c.h", "sub/hidden", "sub/shown"):
        project.write(name, name)
    project.write(".gitignore", "*.o\nbuild/\n")
    project.write("sub/.gitignore", "hidden\n")
    project.shell("mkdir empty; ln -s kept near; ln -s /etc/passwd far; ln -s ../../x sub/up")
    usual = {".gitignore", "kept", "near", "empty", "build", "sub", "sub/.gitignore", "sub/shown"}
    seen, warnings = files_seen(project)
    assert seen == usual
    assert "2 links that may lead out of the tree" in warnings

    project.shell("git init -q . && git add -f a.o && git init -q sub")
    assert files_seen(project)[0] == usual | {"a.o"}
    added = {"a.o", "build/deep", "build/deep/c.h"}
    assert files_seen(project, "--input", "build/**/*.h")[0] == usual | added
    for glob, reason in (("none*", "matches nothing"), ("../site", "outside the tree")):
        assert reason in project.run("check", "--input", glob, *STEADY, status=2).stderr


def test_a_tree_arrives_whole_and_only_once(project, site, seed):
    site.serve()
    generator = random.Random(seed)
    for index, size in enumerate([0, 1, 2**20 - 1, 2**20, 2**20 + 1, 3 * 2**20]):
        path = project.write(f"d {index}/\udcff\n{index}", "")
        path.write_bytes(generator.randbytes(size))
        path.chmod(generator.choice([0o644, 0o755]))
        os.utime(path, (0, generator.randrange(10**9)))
    script = 'for f in d*/*; do cksum < "$f"; stat -c \'%a %Y\' "$f"; done; pwd'
    saved = project.top / "saved"
    project.check("DETERMINISTIC", script, f"--runs 2 --output - --save {saved}")
    assert (saved / "stdout").read_text() == project.shell(script)

    stored = site.sql("SELECT sum(size) FROM blobs")[0][0]
    with (project.tree / "d 5/\udcff\n5").open("r+b") as file:
        file.write(b"changed")
    project.run("check", *STEADY)
    assert 2**20 <= site.sql("SELECT sum(size) FROM blobs")[0][0] - stored < 2**20 + 2**16


def test_only_the_stated_variables_travel(project, site):
    site.environment["SERVERS_OWN"] = "hunter1"
    site.serve()
    project.environment |= {"CFLAGS": "-O1", "DACE_TOKEN": "hunter2", "OTHER": "x", "ASKED": "y"}
    saved = project.top / "saved"
    project.check(
        "DETERMINISTIC", "env > out", f"--runs 2 --vary none --send-env ASKED --save {saved}"
    )
    names = {line.split("=")[0] for line in (saved / "out").read_text().splitlines()}
    assert names >= {"CFLAGS", "ASKED"}
    assert not names & {"DACE_TOKEN", "OTHER", "SERVERS_OWN", "LOCKSTEP_SERVER"}
    assert site.sql("SELECT request FROM submissions") == [(None,)]


def test_mistakes_get_the_answers_of_a_local_check(project, site):
    site.serve()
    assert "unknown dimension" in project.run("check", "--vary", "hepa", *STEADY, status=2).stderr
    assert "not found on PATH: no-such-cc" in project.check("ERROR", ["no-such-cc"])["summary"]
    project.write(".gitignore", "tool\n")
    project.write("tool", "#!/bin/sh\necho a > out\n").chmod(0o755)
    assert "See --input" in project.check("ERROR", ["./tool"])["summary"]
    project.check("DETERMINISTIC", ["./tool"], "--runs 2 --input tool")
    project.check("COMPILE_FAILED", "exit 3", "--runs 2")


def test_detach_wait_and_cancel(project, site):
    site.serve("tasks = 2")
    slow, quick = site.submit(*SLOW), site.submit(*UNSTEADY)
    assert site.wait(quick, status=1)["verdict"] == "NONDETERMINISTIC"
    assert "already ended" in project.run("cancel", quick, status=2).stderr

    waiter = project.start("wait", slow)
    site.await_running()
    waiter.send_signal(signal.SIGINT)
    waiter.communicate()
    assert "RUNNING" in project.run("show", slow).stdout
    assert "interrupted" in project.run("cancel", slow).stdout
    assert site.wait(slow, status=2)["verdict"] == "ERROR"
    wait_until(lambda: not list(site.scratch.iterdir()))


def test_a_client_outlasts_its_server_and_misses_nothing(project, site):
    server = site.serve("tasks = 0")
    client = project.start("check", "--needs", "arch=none", *STEADY)
    assert "a worker; there is none" in client.stderr.readline()
    server.stop(signal.SIGKILL)
    assert "RUNNING" in project.run("list", "--db", str(site.database)).stdout

    # What happens while the client cannot listen reaches it afterwards, and nothing does twice.
    client.send_signal(signal.SIGSTOP)
    site.serve()
    wait_until(lambda: site.sql("SELECT max(sequence) FROM events")[0][0] > 1)
    project.run("cancel", "1")
    client.send_signal(signal.SIGCONT)
    lines = client.communicate()[1].splitlines()
    assert len(lines) + 1 == site.sql("SELECT count(*) FROM events")[0][0]
    assert "not none" in lines[-1]
    assert client.returncode == 2


def test_sigterm_lets_running_work_end_and_keeps_the_rest(project, site):
    server = site.serve("tasks = 1")
    running = project.start("check", *sleeping(2.5))
    site.await_running()
    queued = site.submit(*STEADY)
    assert server.stop(signal.SIGTERM) == 0
    assert running.communicate()[0].startswith("DETERMINISTIC")
    assert site.sql("SELECT id FROM checks WHERE NOT finished") == [(int(queued),)]
    site.serve()
    assert site.wait(queued)["verdict"] == "DETERMINISTIC"


def test_a_full_queue_says_busy(project, site):
    site.serve("queue = 1")
    first = site.submit(*SLOW)
    assert "busy" in project.run("check", *STEADY, status=2).stderr
    project.run("cancel", first)
    project.run("check", *STEADY)


def test_record_to_runs_here_and_stores_there(project, site):
    site.serve()
    project.environment["ONLY_HERE"] = "1"
    script = ["--runs", "2", "--", "sh", "-c", "test $ONLY_HERE = 1 && echo $$ > out"]
    ran = project.run(
        "check", "--record-to", site.address, "--pull-request", "7", *script, status=1
    )
    assert "has it as check 1" in ran.stderr
    assert "NONDETERMINISTIC" in project.run("list", "--pull-request", "7").stdout
    assert "@@" in project.run("diff", "1").stdout
    lost = project.run("check", "--record-to", "unix:absent", *STEADY, status=2)
    assert lost.stdout.startswith("DETERMINISTIC")
