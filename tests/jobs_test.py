"""Parallel builds stay parallel, and their races still show in two runs."""

import pytest

from project import causes, only_finding

# A build that takes a second with its jobs in turn is worth keeping parallel.
SLOW_JOBS = "slow1 slow2 slow3:\n\tsleep 0.4; touch $@\n"

# The prerequisites of `all`, the rules, and the file that the jobs race for.
RACES = {
    "append": ("a b", "a b:\n\techo $@ >> list; touch $@\n", "list"),
    "last writer": ("a b", "a b:\n\techo $@ > last; touch $@\n", "last"),
    "missing dependency": (
        "made.h user",
        "made.h:\n\techo 1 > $@\nuser:\n\t(cat made.h || echo none) > $@ 2>/dev/null\n",
        "made.h",
    ),
    "test for a file": (
        "flag user",
        "flag:\n\techo 1 > $@\nuser:\n\tif test -e flag; then echo y; else echo n; fi > $@\n",
        "flag",
    ),
    "wildcard": (
        "parts/a index",
        "parts/a:\n\techo 1 > $@\nindex:\n\techo parts/* > $@\n",
        "parts/a",
    ),
    "one scratch file": ("a b", "a b:\n\techo $@ > scratch; cp scratch $@; cp $@ last\n", ""),
}
CORRECT = {
    "declared dependency": ("user", "made:\n\techo 1 > $@\nuser: made\n\tcat made > $@\n"),
    "one folder": ("d/a d/b", "d/a d/b:\n\tmkdir -p d; echo $@ > $@\n"),
    "messages": ("a b", "a b:\n\techo making $@; echo $@ > $@\n"),
}


def check_make(project, verdict, targets, rules, options=""):
    project.write("parts/kept", "")
    (project.tree / "Makefile").write_text(f"all: {targets} slow1 slow2 slow3\n{rules}{SLOW_JOBS}")
    return project.check(verdict, ["make", "-sj8"], f"--runs 2 {options}")


def were_free(check):
    return [run["jobs_were_free"] for run in check["runs"]]


@pytest.mark.parametrize(("targets", "rules", "file"), RACES.values(), ids=RACES.keys())
def test_a_race_shows_in_two_runs_of_a_parallel_build(project, targets, rules, file):
    check = check_make(project, "NONDETERMINISTIC", targets, rules)
    assert were_free(check) == [True, True]
    assert set(causes(check)) == {"THREADS"}
    evidence = check["findings"][0]["evidence"]
    assert "` and `" in evidence
    assert f" race for {file}" in evidence
    project.run("replay", "last")


@pytest.mark.parametrize(("targets", "rules"), CORRECT.values(), ids=CORRECT.keys())
def test_a_correct_build_stays_parallel(project, targets, rules):
    assert were_free(check_make(project, "DETERMINISTIC", targets, rules)) == [True, True]


def test_a_missing_dependency_shows_although_the_job_limit_hides_it(project):
    (project.tree / "Makefile").write_text(
        "all: made.h slow1 slow2 slow3 user\nmade.h:\n\techo 1 > $@\n"
        "user:\n\t(cat made.h || echo none) > $@ 2>/dev/null\n"
        "slow1 slow2 slow3:\n\tawk 'BEGIN { while (++i < 2e7); }' > $@\n"
    )
    check = project.check("NONDETERMINISTIC", ["make", "-sj2"], "--runs 2")
    assert only_finding(check)["cause"] == "THREADS"


def test_jobs_that_share_a_stream_take_turns(project):
    script = "for i in 1 2 3; do (sleep 0.2; echo $i) & done > out; wait; sleep 1"
    check = project.check("NONDETERMINISTIC", script, "--runs 2 --no-explain")
    assert any(run["outputs"] for run in check["runs"])
    project.run("replay", "last")
