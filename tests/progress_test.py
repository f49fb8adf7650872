"""A check shows what it knows while it runs, makes no idle run, and keeps what it has learnt."""

import json
import signal

from project import only_finding


def read_until(process, text):
    seen = ""
    while text not in seen:
        line = process.stderr.readline()
        assert line, seen
        seen += line
    return seen


def test_detection_ends_once_two_runs_differ(project):
    script = "date +%s > out"
    assert len(project.check("NONDETERMINISTIC", script, "--jobs 2")["runs"]) == 2
    assert len(project.check("NONDETERMINISTIC", script, "--runs 5")["runs"]) == 5


def test_verbose_shows_the_first_runs_output_once_and_without_secrets(project):
    project.environment["API_TOKEN"] = "hunter2hunter2hunter2"
    script = r"printf 'said %s \033[2J\n' $API_TOKEN >&2; echo a > out"
    errors = project.run("check", "--verbose", "--", "sh", "-c", script).stderr
    assert errors.count("said [secret") == 1
    assert "hunter2" not in errors
    assert "\033" not in errors


def test_a_long_first_run_reports_the_units_that_are_done(project):
    project.write("a.c", "int a;")
    wait = "python3 -c 'import select; select.select([], [], [], 600)'"
    with project.start("check", "--", "sh", "-c", f"gcc -c a.c; {wait}") as process:
        read_until(process, "1 unit so far")
        process.send_signal(signal.SIGINT)


def test_the_diff_comes_before_the_explanation_and_an_interrupt_keeps_the_verdict(project):
    script = "python3 -c 'import select; select.select([], [], [], 1.2)'; date +%s > out"
    with project.start("check", "--vary", "time", "--", "sh", "-c", script) as process:
        assert "NONDETERMINISTIC" in read_until(process, "differs")
        process.send_signal(signal.SIGINT)
        process.communicate()
    stopped = json.loads(project.run("show", "last", "--json", "-").stdout)
    assert (stopped["verdict"], only_finding(stopped)["pending"]) == ("NONDETERMINISTIC", True)
    explained = json.loads(project.run("explain", "last", "--json", "-", status=1).stdout)
    assert only_finding(explained)["cause"] == "TIME"


def test_a_difference_that_does_not_repeat_ends_the_search(project):
    check = project.check("NONDETERMINISTIC", "cat /proc/sys/kernel/random/uuid /proc/stat > out")
    assert "does not repeat" in only_finding(check)["evidence"]
    assert len(check["experiments"]) <= 8
