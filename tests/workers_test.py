"""Several workers for one server."""

import os
import signal
import sys
import time
from contextlib import suppress
from pathlib import Path

import pytest

from project import hiding_gaps, only_finding
from servers import STEADY, sleeping, wait_until


def tool_on_path(site, name, text):
    """The PATH of a worker that has this script as a program."""
    folder = site.top / f"tools-{len(site.daemons)}"
    folder.mkdir()
    (folder / name).write_text(f"#!/bin/sh\n{text}\n")
    (folder / name).chmod(0o755)
    return f"{folder}:{os.environ['PATH']}"


def test_work_waits_for_a_worker_that_can_do_it(project, site):
    site.serve()
    site.work("plain")
    assert project.check("DETERMINISTIC", "echo a > out", "--runs 2")["workers"] == ["plain"]
    check = site.submit("--runs", "2", "--", "rare-cc")
    wait_until(
        lambda: "plain cannot: program not found on PATH: rare-cc" in project.run("status").stdout
    )
    site.work("rich", PATH=tool_on_path(site, "rare-cc", "echo a > out"))
    assert site.wait(check)["workers"] == ["rich"]
    assert "python3" in site.status()["workers"][0]["toolchains"]


def test_nothing_waits_for_ever(project, site):
    site.serve('wait = "1s"')
    summary = project.check("ERROR", "true", "--needs arch=m68k")["summary"]
    assert "it waited 1s for a worker that can do it" in summary


@pytest.mark.parametrize(
    "number", [signal.SIGKILL, signal.SIGTERM, signal.SIGSTOP], ids=lambda n: n.name
)
def test_a_lost_workers_runs_are_redone(project, site, number):
    site.serve('tasks = 0\nlease = "2s"')
    lost = site.work("lost")
    check = site.submit(*sleeping(1))
    site.await_running()
    lost.process.send_signal(number)
    site.work("other")
    result = site.wait(check)
    assert (result["workers"], len(result["runs"])) == (["other"], 2)
    if number == signal.SIGSTOP:
        lost.process.send_signal(signal.SIGCONT)
        lost.await_event("task ended")
        assert "lease has ended" in lost.events("task ended")[0]["how"]
        assert site.wait(check) == result


def descendants_named(name, ancestor):
    names, parents = {}, {}
    for file in Path("/proc").glob("[0-9]*/stat"):
        with suppress(OSError):
            start, _, rest = file.read_text(errors="replace").rpartition(")")
            process, _, own_name = start.partition(" (")
            names[int(process)], parents[int(process)] = own_name, int(rest.split()[1])

    def descends(process):
        return process == ancestor or (process in parents and descends(parents[process]))

    return [process for process in names if names[process] == name and descends(process)]


def test_a_run_that_slurm_kills_before_the_worker_is_no_finding(site):
    site.serve("tasks = 0")
    worker = site.work("in-a-job", SLURM_JOB_ID="1")
    check = site.submit("--runs", "2", "--jobs", "1", "--", "sh", "-c", "sleep 2 && echo a > out")

    def sleepers():
        return descendants_named("sleep", worker.process.pid)

    first = wait_until(sleepers)
    os.kill(wait_until(lambda: set(sleepers()) - set(first)).pop(), signal.SIGTERM)
    time.sleep(0.3)
    worker.stop(signal.SIGTERM)
    site.work("other")
    assert site.wait(check)["workers"] == ["other"]


def test_runs_spread_over_workers_and_are_explained_once(project, site):
    site.serve()
    for name in "ab":
        site.work(name, "--tasks", "1")
    check = project.check("DETERMINISTIC", "sleep 0.3; echo a > out", "--workers 2 --runs 5")
    assert (sorted(check["workers"]), len(check["runs"])) == (["a", "b"], 5)
    whole = project.check("DETERMINISTIC", "echo a > out", "--runs 5")
    assert [run["conditions"]["pid"] for run in check["runs"]] == [
        run["conditions"]["pid"] for run in whole["runs"]
    ]
    finding = only_finding(project.check("NONDETERMINISTIC", "echo $$ > out", "--workers 2"))
    assert (finding["cause"], finding["confirmed"]) == ("PROCESS_ID", True)

    # Each part agrees with itself, and only the whole shows the difference.
    first, second = (run["conditions"]["pid"] for run in whole["runs"][:2])
    script = f"case $$ in {first}|{second}) echo a;; *) echo b;; esac > out"
    check = project.check("NONDETERMINISTIC", script, "--workers 2")
    assert only_finding(check)["witnesses"] == [0, 2]


def test_hosts_must_agree_with_each_other(project, site):
    site.serve()
    site.work("old", host="one", PATH=tool_on_path(site, "gen", "echo 1 > out"))
    site.work("twin", host="one", PATH=tool_on_path(site, "gen", "echo 1 > out"))
    check = site.submit("--hosts", "2", *STEADY)
    wait_until(lambda: "its host one has a part already" in project.run("status").stdout)
    site.work("new", host="two", PATH=tool_on_path(site, "gen", "echo 2 > out"))
    assert "4 runs on 2 hosts" in site.wait(check)["summary"]
    finding = only_finding(project.check("NONDETERMINISTIC", ["gen"], "--runs 2 --hosts 2"))
    assert finding["outputs"] == ["out"]
    assert {"host name  one | two", "host name  two | one"} & set(finding["differences"])


def test_a_suite_is_split_into_shards(project, site):
    site.serve(f'toolchains = ["{sys.prefix}"]')
    project.write(
        "test_many.py",
        """
        import os, pytest

        @pytest.mark.parametrize("n", range(8))
        def test_write(n):
            open(f"{n}.out", "w").write(str(os.getpid() if n == int(os.environ["CFLAGS"]) else n))
        """,
    )
    command = [sys.executable, "-m", "pytest", "-p", "no:cacheprovider"]
    project.environment["CFLAGS"] = "-1"
    check = project.check("DETERMINISTIC", command, "--runs 2 --split-tests 2")
    assert (check["tests_run"], check["outputs_compared"], len(check["runs"])) == (8, 8, 2)
    project.environment["CFLAGS"] = "5"
    check = project.check("NONDETERMINISTIC", command, "--runs 2 --split-tests 2 --no-explain")
    assert only_finding(check)["outputs"] == ["5.out"]


@pytest.mark.parametrize("split", ["--runs 2 --split-tests 2", "--runs 4 --workers 2"])
def test_the_gap_of_one_part_is_the_whole_checks(project, site, split):
    site.serve(f'toolchains = ["{sys.prefix}"]')
    project.write(
        "test_two.py",
        """
        import os
        def test_whole(): os.system("echo a > a")
        def test_broken(): os.system("no-such-generator | gzip > b")
        """,
    )
    command = [sys.executable, "-m", "pytest", "-p", "no:cacheprovider"]
    check = project.check("INCOMPLETE", command, split)
    assert [gap["kind"] for gap in hiding_gaps(check)] == ["FAILED_STEP"]
    project.check("DETERMINISTIC", command, f"{split} --allow-gap failed-step")
