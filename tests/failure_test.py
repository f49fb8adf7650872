"""Compiles that fail: always, sometimes, or by Lockstep's fault."""

import pytest

from project import only_finding, require


@pytest.mark.parametrize(
    ("command", "stage"),
    [
        (["gcc", "-c", "bad.c"], "cc1"),
        (["clang-22", "-c", "bad.c"], "front end"),
        (["clang-19", "-c", "bad.c"], "front end"),
        (["opt-22", "-O2", "bad.ll", "-o", "out"], "front end"),
        (["make", "-j2"], "cc1"),
        (["sh", "-ec", "if grep -q x good.c; then :; fi; gcc -c good.c; gcc -c bad.c"], "cc1"),
    ],
)
def test_a_refused_input_shows_the_compilers_words(project, command, stage):
    require("gcc", command[0])
    project.write("good.c", "int a;")
    project.write("bad.c", "int b = oops;")
    project.write("bad.ll", "@b = global i32 oops")
    project.write("Makefile", "CC = gcc\nall: good.o bad.o\n")
    finding = only_finding(project.check("COMPILE_FAILED", command, "--runs 2"))
    assert (finding["kind"], finding["stage"]) == ("INPUT_REJECTED", stage)
    assert finding["unit"].startswith("bad.")
    assert "oops" in finding["message"]


def test_a_failed_link_is_not_the_compilers_fault(project):
    require("gcc")
    project.write("a.c", "int missing(void);\nint main(void) { return missing(); }")
    finding = only_finding(project.check("COMPILE_FAILED", ["gcc", "a.c"], "--runs 2"))
    assert "ld" in finding["stage"]


def test_a_crash_names_its_signal(project):
    finding = only_finding(project.check("COMPILE_FAILED", "kill -SEGV $$", "--runs 2"))
    assert finding["kind"] == "CRASHED"
    assert "signal 11" in finding["stage_detail"]


def test_a_missing_dependency_fails_in_some_orders(project, seed):
    require("gcc")
    project.write("a.c", '#include "made.h"\n')
    project.write(
        "Makefile", "all: made.h a.o\nmade.h:\n\techo 'int a;' > $@\na.o:\n\tgcc -c a.c\n"
    )
    finding = only_finding(project.check("NONDETERMINISTIC", ["make", "-j2"], seed=seed))
    assert (finding["unit"], finding["stage"], finding["cause"]) == ("a.c", "cc1", "THREADS")
    assert "made.h" in finding["message"]
    assert (finding["remedy"], finding["remedy_runs"]) == ("add -j1 to make", 4)


def test_a_failure_in_some_runs_gets_its_cause(project, seed):
    check = project.check("NONDETERMINISTIC", "echo a > out; exit $(($$ % 2))", seed=seed)
    finding = only_finding(check)
    assert (finding["cause"], finding["confirmed"]) == ("PROCESS_ID", True)


@pytest.mark.parametrize(
    ("script", "options", "words"),
    [
        ("! grep -q lockstep_preload /proc/self/maps", "", "its hooks"),
        ("test $(pwd -P) = $(cat where)", "--vary all", "--leave path"),
    ],
)
def test_a_failure_that_lockstep_causes_is_an_error(project, script, options, words):
    project.write("where", str(project.tree))
    check = project.check("ERROR", f"{script} && echo a > out", f"--runs 2 {options}")
    assert words in check["summary"]
