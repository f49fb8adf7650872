"""`lockstep view`, and the manners of every command on a terminal."""

import re
import shlex
import signal
import subprocess
from contextlib import closing
from pathlib import Path

import pytest

from cases import case_named
from project import require
from python_environments import python_with
from terminals import Terminal

UNSTEADY = "echo id $$ > out"


def test_from_the_list_to_the_guilty_line(project):
    require("tmux", "opt-22")
    case = case_named("llvm22-newgvn-dead-switch")
    case.copy_to(project.tree)
    project.check("NONDETERMINISTIC", case.command, "--runs 2")
    project.check("DETERMINISTIC", "echo > other", "--runs 2")
    with closing(Terminal(project, "view")) as terminal:
        terminal.expect(text=">    2  DETERMINISTIC")
        terminal.expect("Tab", text=">    1  NONDETERMINISTIC")
        terminal.expect("Enter", text="NewGVNPass in opt")
        terminal.expect("Tab", text=">Unit input.ll")
        assert "NewGVNPass on route" in terminal.expect("Enter", text=">! AB").split(">! AB")[1]
        terminal.expect("/", "sroa", "Enter", text=">  AA")
        terminal.expect("/", "no such pass", "Enter", text="Not found: no such pass")
        terminal.expect("d", "Tab", text=">@@")
        assert "\x1b[7m" in terminal.screen(colors=True).split("ret i32 ")[1]
        terminal.expect("s", text=" | +  ret i32")
        terminal.expect("?", text="Search, ignoring case")
        terminal.expect("h", text="> diff")
        terminal.tmux("resize-window", "-x", "120", "-y", "10")
        rows = terminal.expect(text=" " * 40 + "? help").splitlines()
        assert (len(rows), len(rows[-1].rstrip())) == (10, 119)
        terminal.expect("q", text="ended with 0")


def test_a_python_program_opens_at_its_passes(project):
    require("tmux")
    case = case_named("dace-planted-node-set")
    case.copy_to(project.tree)
    project.check("NONDETERMINISTIC", [str(python_with(case.pins)), "compile.py"], "--no-explain")
    with closing(Terminal(project, "view", "last")) as terminal:
        terminal.expect(text="NONDETERMINISTIC")
        assert "NumberTasklets   <- the runs diverge here" in terminal.expect("Enter", text=">! AB")


def test_the_compiles_of_a_build_are_listed_together_by_file(project):
    require("tmux", "gcc")

    def compile_in(folder, name, text):
        project.write(f"{folder}/{name}", text)
        project.shell(f"cd {folder}; {project.program} compile -- gcc -DLONG={'x' * 80} -c {name}")

    compile_in("app/one", "a.c", "int a;")
    project.check("DETERMINISTIC", "echo > out", "--runs 2")
    compile_in("app/two", "b.c", "char *b = __TIME__;")
    compile_in("other/project/build", "c.c", "int c;")
    compile_in("other/project/build", "c.c", "int changed;")
    rows = [
        re.sub(r" +\S+Z +", " ", row).split() for row in project.run("list").stdout.splitlines()
    ]
    alone = ["build", "DETERMINISTIC", "1", "compile", "in", f"{project.tree}/other/project/build"]
    assert [[word for word in row if word != "-"] for row in rows[1:]] == [
        alone,
        ["5", "DETERMINISTIC", "c.c"],
        alone,
        ["4", "DETERMINISTIC", "c.c"],
        ["build", "NONDETERMINISTIC", *f"2 compiles, 1 not passing, in {project.tree}/app".split()],
        ["3", "NONDETERMINISTIC", "b.c"],
        ["1", "DETERMINISTIC", "a.c"],
        ["2", "DETERMINISTIC", "sh", "-c", "'echo", ">", "out'"],
    ]
    with closing(Terminal(project, "view")) as terminal:
        assert "b.c" not in terminal.expect(text="2 compiles")
        assert "b.c" in terminal.expect("Tab", "Enter", text=">    3  NONDETERMINISTIC")
        terminal.expect("Enter", text="> check 3")


def test_it_follows_a_running_check(project):
    require("tmux")
    with closing(Terminal(project, "view")) as terminal:
        terminal.expect(text="no checks yet")
        check = project.start("check", "--runs", "2", "--", "sh", "-c", "sleep 600; echo > out")
        try:
            terminal.expect(text="1  RUNNING")
            terminal.expect("Enter", text="RUNNING   no verdict yet")
        finally:
            check.send_signal(signal.SIGINT)
            check.communicate()
        terminal.expect(text="ERROR   the check was interrupted")


@pytest.mark.soak
def test_a_million_stages(project):
    require("tmux", "opt-22")
    case = case_named("llvm22-newgvn-dead-switch")
    case.copy_to(project.tree)
    fillers = "".join(f"define void @f{i}() {{\n ret void\n}}\n" for i in range(10_000))
    project.write("input.ll", fillers + (project.tree / "input.ll").read_text())
    command = ["opt-22", "-passes=" + "dce," * 100 + "newgvn", "input.ll", "-o", "out/result.bc"]
    check = project.check("NONDETERMINISTIC", command, "--runs 2 --no-explain")
    assert check["stages_compared"] > 1_000_000
    with closing(Terminal(project, "view", "last")) as terminal:
        terminal.expect(text="NONDETERMINISTIC")
        terminal.expect("Tab", "Enter", text="NewGVNPass on route   <- the runs diverge here")
        terminal.expect("/", "f5000", "Enter", text="front end on f5000")
        terminal.expect("Tab", text=">! AB")


def test_colours_and_the_pager(project):
    require("tmux")
    project.check("NONDETERMINISTIC", UNSTEADY, "--runs 2")
    assert "\x1b" not in project.run("show", "1").stdout
    assert "\x1b[31;7m" in project.run("diff", "1", "--color", "always").stdout
    assert "\n?   ^^^^\n" in project.run("diff", "1").stdout
    project.environment["PAGER"] = "sed s/^/paged:/"
    for no_color in ("", "1"):
        project.environment["NO_COLOR"] = no_color
        with closing(Terminal(project, "list")) as terminal:
            assert "paged:    1  NONDET" in terminal.expect(text="ended with 0")
            assert ("\x1b[31m" in terminal.screen(colors=True)) == (not no_color)
        (project.top / "tmux").unlink()
    assert "needs a terminal" in project.run("view", status=2).stderr


@pytest.mark.parametrize("trap", ["", "trap '' PIPE;"])
def test_a_closed_pipe_ends_it_quietly(project, trap):
    project.check("NONDETERMINISTIC", "seq $$ 20000 > out; seq 20000 | sed s/$/.$$/ >> out")
    script = f"{trap} {shlex.quote(project.program)} diff last 2>errors | head -c1; cat errors"
    assert project.shell(script) == "N"


def test_the_manual_and_the_completion_know_every_command(project):
    manual = project.run("manual").stdout
    assert "lockstep reduce ID" in manual
    assert "\\-\\-verify\\-fix" in manual
    project.write("lockstep.toml", "[suite.kernels]")
    script = project.run("completion", "bash").stdout
    for line, choices in {
        "re": "replay reduce",
        "replay --ve": "--verify-fix",
        "ci p": "parse",
        "ci close --pu": "--pull",
        "check k": "kernels",
        "show --color a": "auto always",
        "check --vary h": "host hash-seed history heap",
    }.items():
        ask = f"COMP_WORDS=(lockstep {line}); COMP_CWORD={len(line.split())}; _lockstep"
        command = ["bash", "-c", f'{script}{ask}; echo "${{COMPREPLY[*]}}"']
        assert subprocess.check_output(command, cwd=project.tree, text=True) == choices + "\n"
    assert project.run("help", "replay").stdout == project.run("replay", "--help").stdout


@pytest.mark.soak
@pytest.mark.parametrize(
    ("shell", "load"),
    [
        ("bash --norc", 'eval "$(lockstep completion bash)"'),
        ("zsh -f", 'eval "$(lockstep completion zsh)"'),
        ("fish --no-config", "lockstep completion fish | source"),
    ],
)
def test_tab_completes_in_a_real_shell(project, shell, load):
    program, option = shell.split()
    require("tmux", program)
    project.write("lockstep.toml", "[suite.kernels]")
    project.environment["PATH"] += f":{Path(project.program).parent}"
    with closing(Terminal(project, option, program=program)) as terminal:
        terminal.expect(f"{load}; expr 700 + 77", "Enter", text="777")
        for typed, whole in {
            "doc": "doctor",
            "replay --veri": "replay --verify-fix",
            "ci pa": "ci parse",
            "check kern": "check kernels",
            "show la": "show last",
            "show --color nev": "show --color never",
            "check --vary hash": "check --vary hash-seed",
        }.items():
            terminal.expect("C-u", f"lockstep {typed}", "Tab", text=f"lockstep {whole}")


def test_the_doctor_says_how_to_get_what_is_missing(project):
    assert "ok       sm_* from .cu" in project.run("doctor").stdout
    project.environment |= {"PATH": str(project.home), "LOCKSTEP_ISOLATION": "sequence"}
    report = project.run("doctor").stdout
    assert "missing  private views" in report
    assert "kernel.apparmor_restrict_unprivileged_userns=0" in report
    assert "conda install -c conda-forge cuda-nvcc" in report
