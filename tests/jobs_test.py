"""Parallel builds stay parallel, and their races still show in two runs."""

import pytest

from project import causes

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
    "permissions": (
        "mode copy",
        "tool:\n\techo 1 > $@\nmode: tool\n\tchmod +x tool\ncopy: tool\n\tstat -c %a tool > $@\n",
        "tool",
    ),
    "wildcard of a sub-make": (
        "parts/a sub",
        "parts/a:\n\techo 1 > $@\nsub:\n\t$(MAKE) index\nindex:\n\techo $(wildcard parts/*) > $@\n",
        "parts/a",
    ),
    "include of a sub-make": (
        "v.mk sub",
        "v.mk:\n\techo V=1 > $@\nsub:\n\t$(MAKE) -f parts/sub.mk\n",
        "v.mk",
    ),
    "fallback of the same name": (
        "parts/conf user",
        "old/conf:\n\tmkdir old; echo 1 > $@\nparts/conf: old/conf\n\techo 2 > $@\n"
        "user: old/conf\n\tcp parts/conf $@ 2>/dev/null || cp old/conf $@\n",
        "parts/conf",
    ),
    "a Python package": (
        "package user",
        "package:\n\tmkdir made; echo a = 1 > made/a.py\n"
        "user:\n\t(python3 -Bc 'import made' && echo y || echo n) > $@ 2>/dev/null\n",
        "made",
    ),
    "one scratch file": ("a b", "a b:\n\techo $@ > scratch; cp scratch $@; cp $@ last\n", ""),
}
CORRECT = {
    "declared dependency": ("user", "made:\n\techo 1 > $@\nuser: made\n\tcat made > $@\n"),
    "one folder": ("d/a d/b", "d/a d/b:\n\tmkdir -p d; echo $@ > $@\n"),
    "a tool with an output's name": (
        "d/true t",
        "d/true:\n\tmkdir d; echo 1 > $@\nt:\n\tln -s /bin parts/bin; parts/bin/true; echo > $@\n",
    ),
    "messages": ("a b", "a b:\n\techo making $@; echo $@ > $@\n"),
}


def check_make(project, verdict, targets, rules, options=""):
    project.write("parts/sub.mk", "-include v.mk\nvalue:\n\techo $(V) > $@\n")
    (project.tree / "Makefile").write_text(f"all: {targets} slow1 slow2 slow3\n{rules}{SLOW_JOBS}")
    return project.check(verdict, ["make", "-sj8"], f"--runs 2 {options}")


def were_free(check):
    return [run["jobs_were_free"] for run in check["runs"]]


@pytest.mark.parametrize("race", RACES)
def test_a_race_shows_in_two_runs_of_a_parallel_build(project, race):
    targets, rules, _ = RACES[race]
    check = check_make(project, "NONDETERMINISTIC", targets, rules, "--no-explain")
    assert were_free(check) == [True, True]
    project.run("replay", "last")


@pytest.mark.parametrize(
    "race",
    [name if name == "append" else pytest.param(name, marks=pytest.mark.soak) for name in RACES],
)
def test_the_report_names_the_two_jobs_and_the_file(project, race):
    targets, rules, file = RACES[race]
    check = check_make(project, "NONDETERMINISTIC", targets, rules)
    assert set(causes(check)) == {"THREADS"}
    evidence = check["findings"][0]["evidence"]
    assert "` and `" in evidence
    assert f" race for {file}" in evidence


@pytest.mark.parametrize(("targets", "rules"), CORRECT.values(), ids=CORRECT.keys())
def test_a_correct_build_stays_parallel(project, targets, rules):
    assert were_free(check_make(project, "DETERMINISTIC", targets, rules)) == [True, True]


@pytest.mark.parametrize(
    ("first", "last"),
    [
        ("echo 1 > made", "(cat made || echo none) > seen 2>/dev/null"),
        ("(cat made || echo none) > seen 2>/dev/null", "echo 1 > made"),
        ("echo parts/* > seen", "echo 1 > parts/a"),
        ("ar rcD lib.a Makefile", "ar rcD lib.a parts/kept"),
    ],
    ids=["writer first", "reader first", "listing first", "one archive"],
)
def test_a_missing_dependency_shows_although_the_job_limit_hides_it(project, first, last):
    project.write("parts/kept", "")
    (project.tree / "Makefile").write_text(
        f"all: first slow1 slow2 slow3 last\nfirst:\n\t{first}\nlast:\n\t{last}\n{SLOW_JOBS}"
    )
    project.check("NONDETERMINISTIC", ["make", "-sj2"], "--runs 2 --no-explain")


LINK_RULES = {
    "make": "all: a.o slow1 slow2 slow3 app\napp: {needs}\n\tcc -o app main.c a.o\n" + SLOW_JOBS,
    "ninja": "rule run\n  command = $line\nbuild a.o: run\n  line = cc -c a.c\n"
    + "".join(f"build slow{n}: run\n  line = sleep 0.{n + 3}; touch slow{n}\n" for n in (1, 2, 3))
    + "build app: run slow1 {needs}\n  line = cc -o app main.c a.o\n",
}


@pytest.mark.parametrize("tool", LINK_RULES)
@pytest.mark.parametrize(("needs", "verdict"), [("", "NONDETERMINISTIC"), ("a.o", "DETERMINISTIC")])
def test_an_object_on_a_link_line_has_to_be_a_prerequisite(project, tool, needs, verdict):
    project.write("a.c", "int a;")
    project.write("main.c", "int main(void) {}")
    rules = project.tree / ("Makefile" if tool == "make" else "build.ninja")
    rules.write_text(LINK_RULES[tool].format(needs=needs))
    project.check(verdict, [tool, "-j3"], "--runs 2 --no-explain")


def test_a_header_that_is_written_on_the_side_is_no_declared_dependency(project):
    project.write("p.h", "old")
    rules = "p.c:\n\techo new > p.h; touch p.c\nuser: p.h\n\tcp p.h user\n"
    (project.tree / "Makefile").write_text(f"all: p.c slow1 slow2 slow3 user\n{rules}{SLOW_JOBS}")
    project.check("NONDETERMINISTIC", ["make", "-sj2"], "--runs 2 --no-explain")


def test_a_driver_that_only_captures_the_log_stays_parallel(project):
    (project.tree / "Makefile").write_text(f"all: slow1 slow2 slow3\n{SLOW_JOBS}")
    script = "import os; os.popen('make -j8').read(); print(1.0, file=open('version', 'w'))"
    check = project.check("DETERMINISTIC", ["python3", "-c", script], "--runs 2")
    assert were_free(check) == [True, True]


def test_a_rule_that_forgets_to_make_its_folder_is_found(project):
    rules = "d/a d/b:\n\tmkdir -p d; echo 1 > $@\nd/c:\n\tsleep 0.05; echo 1 > $@\n"
    check_make(project, "NONDETERMINISTIC", "d/a d/b d/c", rules, "--no-explain")


@pytest.mark.parametrize(
    "script",
    [
        "list=$(make -sj8); echo $list > out",
        "make -s -O -j8 > out",
        "python3 -c \"import os; open('out', 'w').write(os.popen('make -sj8').read())\"",
        "for i in 1 2 3; do (sleep 0.4; exit $i) & done; "
        "for i in 1 2 3; do wait -n; echo $?; done > out",
    ],
    ids=["captured", "synchronised", "captured by Python", "wait -n"],
)
def test_a_parent_that_passes_on_the_order_of_its_jobs_is_found(project, script):
    (project.tree / "Makefile").write_text(
        f"all: a b slow1 slow2 slow3\na b:\n\techo $@\n{SLOW_JOBS}"
    )
    project.check("NONDETERMINISTIC", ["bash", "-c", script], "--runs 2 --no-explain")


def test_jobs_that_share_a_stream_take_turns(project):
    script = "for i in 1 2 3; do (sleep 0.2; echo $i) & done > out; wait; sleep 1"
    project.check("NONDETERMINISTIC", script, "--runs 2 --no-explain")
    project.run("replay", "last")
