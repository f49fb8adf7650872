"""`lockstep compile` leaves the files, messages and exit status of the bare command."""

import random

import pytest

from differences import Comparison
from project import require

C = '#include <stdio.h>\n#include "a.h"\nint f(void) { %s return puts(TEXT); }\n'
FORTRAN = "module m\ncontains\nsubroutine f()\n%s\nend subroutine\nend module\n"
# For each kind of source: its text, a line that gets a warning, and a line that is an error.
SOURCES = {
    "a.c": (C, "int unused;", "missing();;}"),
    "a.f90": (FORTRAN, "integer :: unused", "call = "),
    "a.cu": ("__global__ void f(int* x) { %s *x = 1; }\n", "int unused;", "missing = 1;"),
    "a.s": (".globl _start\n_start: ret\n%s\n", '.warning "look"', '.error "stop"'),
}
C_MODES = ["-c", "-c -MD", "-S", "-E", "-shared -fPIC", "-c -MMD -MP -MF ../out/deps.d"]
# For each tool: its source, the modes of which one is chosen, and flags of which any are added.
TOOLS = {
    "gcc": (
        "a.c",
        C_MODES,
        ["-O2", "-g", "-Wall", "-pipe", "-save-temps", "-fstack-usage", "-g -gsplit-dwarf"],
    ),
    "clang": (
        "a.c",
        [*C_MODES, "-c -MJ a.json"],
        ["-O2", "-g", "-Wall", "-save-temps", "-fstack-usage"],
    ),
    "gfortran": ("a.f90", ["-c", "-S", "-c -cpp -MD"], ["-O2", "-g", "-Wall", "-J../out"]),
    "nvcc": ("a.cu", ["-ptx", "-cubin", "-ptx -MD"], ["-O2", "-lineinfo", "-arch=sm_90"]),
    "as": ("a.s", ["", "-al=../out/a.lst", "--MD a.d"], ["-g", "--fatal-warnings"]),
    "ld": ("a.s", ["", "-r", "-shared"], ["-s", "-Map=../out/a.map", "--build-id", "-M"]),
}
OUTPUTS = ["a.out", "../out/a.out", "$HOME/.pkg/b/a.out", "$TMPDIR/a.out", "linked/a.out"]
# What lies at the output's path before the compile.
OLD_OUTPUTS = [
    "",
    "",
    "echo old > {}",
    "echo old > {0}; chmod 600 {0}",
    "echo old > {0}; ln {0} ../out/second-name",
    "echo old > ../out/target; ln -s $PWD/../out/target {}",
]


@pytest.fixture(params=["here", "server"])
def comparison(request, project):
    if request.param == "server":
        request.getfixturevalue("site").serve()
    return Comparison(project)


def compare_random_command(comparison, tool, chooser):
    project = comparison.project
    comparison.clear()
    source, modes, extras = TOOLS[tool]
    text, warning, error = SOURCES[source]
    fails = chooser.random() < 0.2
    project.write(
        source, text % (error if fails and tool != "ld" else chooser.choice(["", warning]))
    )
    project.write("a.h", f'#define TEXT "{chooser.random()}"\n')
    output = chooser.choice(OUTPUTS)
    project.shell("mkdir -p $HOME/.pkg/b; ln -s ../out linked")
    project.shell(chooser.choice(OLD_OUTPUTS).format(output))
    if tool == "ld":
        project.shell("as a.s -o a.o 2> /dev/null")
        source = "a.o -lmissing" if fails else "a.o"
    elif tool == "as" and chooser.random() < 0.5:
        source = "< a.s"
    flags = " ".join([chooser.choice(modes), *chooser.sample(extras, chooser.randint(0, 2))])
    script = f"umask {chooser.choice(['022', '027'])}; $L {tool} {flags} -o {output} {source}"
    cold, cached = comparison.compare(script)
    assert cached == 0, script
    return cold


@pytest.mark.parametrize("tool", TOOLS)
def test_random_command_lines(comparison, tool, seed, request):
    require(tool)
    chooser = random.Random(f"{request.node.name} {seed}")
    count = 5 if request.config.getoption("soak") else 1
    checked = sum(compare_random_command(comparison, tool, chooser) for _ in range(count))
    # A launcher that only ever ran the compiler would pass the comparisons.
    while checked == 0:
        count += 1
        assert count < 12
        checked = compare_random_command(comparison, tool, chooser)
    assert all("which its command does not name" in line for line in comparison.fallbacks)


# What a wrapper does besides `gcc -c a.c`, and whether that can still be checked. None means
# that this depends on the machine.
WRAPPERS = {
    "dot-folder": ("mkdir -p ~/.tool/x; echo a > ~/.tool/x/side", True),
    "cache": ("mkdir -p ~/.cache; echo a > ~/.cache/side", True),
    "temporary-folder": ("echo a > $TMPDIR/side", True),
    "folders": (
        "mkdir -m 700 empty; mkdir -p new/er; echo a > new/er/side; chmod 400 new/er/*",
        True,
    ),
    "link": ("ln -s a.c side; cat side > copy", True),
    "second-name": ("echo a > side; ln side other", True),
    "deletion": ("rm old; rm -r folder", True),
    "rename": ("mv old new", True),
    "renamed-folder": ("mv folder new", None),
    "permissions": ("chmod 600 old", True),
    "time": ("touch old", True),
    "append": ("echo a >> old", True),
    "both-streams": ("echo out; echo err >&2; echo out", True),
    "stream-by-name": ("echo one >&2; echo two >> /dev/stderr", True),
    "printed-environment": ("env | grep -v ^_= | sort >&2", True),
    "late-writer": ("(sleep 0.3; echo a > late) &", False),
}


@pytest.mark.parametrize("name", WRAPPERS)
def test_a_wrappers_effects(comparison, name):
    action, is_checked = WRAPPERS[name]
    project = comparison.project
    project.write("cc", f'#!/bin/sh\ngcc "$@"\n{action}\n').chmod(0o755)
    for file in ("a.c", "old", "folder/file"):
        project.write(file, "int a;\n")
    merged = " 2>&1" if name == "both-streams" else ""
    cold, _ = comparison.compare(f"$L ./cc -c a.c{merged}")
    assert is_checked in (None, cold != 0)


# A script, and whether its compile can be checked.
SCRIPTS = {
    "file-as-input": ("$L as -o b.o < a.s", True),
    "pipe-as-input": ("cat a.c | $L gcc -xc -c - -o b.o", True),
    "empty-input": ("$L as -o b.o", True),
    "endless-input": ("yes | $L sh -c 'head -n 1 > b.o'", False),
    "input-left-alone": ("printf '1\\n2\\n' | { $L gcc -c a.c; cat; }", True),
    "input-partly-read": ("{ $L sh -c 'read x; echo $x > b.o'; cat; } < a.s", True),
    "process-substitution": ("$L gcc -xc -c <(cat a.c) -o b.o", False),
    "descriptor-in-flag": ("$L gcc -c a.c -MD -MF/dev/fd/5 5> b.d", False),
    "descriptor-read": ("$L sh -c 'cat <&5 > b.o; true' 5< a.c", False),
    "descriptor-written": ("$L sh -c 'gcc -c a.c; echo a >&5; true' 5> b.d", False),
    "descriptor-unused": ("$L gcc -c a.c 5< a.s", True),
    "named-pipe": ("mkfifo p; cat a.c > p & $L sh -c 'cat p > b.o'; wait; rm p", False),
    "archive": ("gcc -c a.c; as a.s -o b.o; $L ar rc l.a a.o; $L ar rc l.a b.o", True),
    "unchanged-module": ("gfortran -c m.f90; touch -d 2001-01-01 m.mod; $L gfortran -c m.f90; "
                         "stat -c %y m.mod", True),
    "signal": ("exec $L sh -c 'echo a > b.o; kill -TERM $$'", False),
    "ignored-signals": ("$L grep SigIgn /proc/self/status /dev/null", False),
    "jobserver": ("printf 'a:\\n\\t+@$(L) gcc -flto=jobserver -flto-partition=max -shared a.c' "
                  "> Makefile; make -j2 L=\"$L\"; true", None),
}  # fmt: skip


@pytest.mark.parametrize("name", SCRIPTS)
def test_streams_descriptors_and_updates(comparison, name):
    script, is_checked = SCRIPTS[name]
    require("gfortran" if "gfortran" in script else "gcc")
    comparison.project.write("a.c", "int f(void) { return 1; }\nint g(void) { return 2; }\n")
    comparison.project.write("a.s", ".globl f\nf: ret\n")
    comparison.project.write("m.f90", FORTRAN % "")
    cold, _ = comparison.compare(script)
    assert is_checked in (None, cold != 0)


# What a compile learns without reading the file `data`, and a change to just that.
EXAMINATIONS = {
    "size": ("stat -c %s data > out", "echo more >> data; touch -r older data"),
    "time": ("stat -c %Y data > out", "touch -d 2003-01-01 data"),
    "folders-time": ("stat -c %Y folder > out", "touch -d 2003-01-01 folder"),
    "permissions": ("stat -c %a data > out", "chmod 600 data"),
    "newer": ("cat data older > out; [ data -nt older ] && echo newer >> out", "touch data"),
    "newer-folder": ("echo a > out; [ folder -nt older ] && echo newer >> out", "touch folder"),
    "copied-permissions": ("cp data out", "chmod 640 data"),
    "missing-folder": ("echo a > out; echo b 2> /dev/null > later/side", "mkdir later"),
    "old-output": ("[ -e out ] || echo new > out", "echo old > out"),
    "nothing-to-delete": ("rm -f gone; echo a > out", "echo old > gone"),
}


@pytest.mark.parametrize("name", EXAMINATIONS)
def test_what_was_only_examined_is_part_of_the_key(comparison, name):
    script, change = EXAMINATIONS[name]
    project = comparison.project
    project.shell("echo a | tee data > older; mkdir folder; touch -d 2002-01-01 data older folder")
    cold, cached = comparison.compare(f"$L sh -c '{script}; true'")
    assert cold != 0
    # A folder's time cannot be sent, so a server is asked in vain each time.
    assert cached == 0 or comparison.fallbacks
    project.shell(f"rm out; {change}")
    comparison.compare(f"$L sh -c '{script}; true'")


@pytest.mark.parametrize("shell", ["sh", "bash"])
def test_a_shell_does_not_tie_a_compile_to_the_time_of_its_folder(comparison, shell):
    """nvcc starts its tools through a shell, and -lineinfo records the source's time."""
    require("nvcc")
    comparison.project.write("a.cu", SOURCES["a.cu"][0] % "")
    assert comparison.compare(f"$L {shell} -c 'nvcc -cubin -lineinfo a.cu'") == (1, 0)
    assert comparison.fallbacks == []


@pytest.mark.parametrize(
    ("line", "is_named"),
    [
        ("gcc -c a.c -Wa,-adhln=../out/a.lst", True),
        ("gcc -shared b.o -Wl,-Map,../out/a.map", True),
        ("sh -c 'gcc -c a.c; echo a > ../out/side; true'", False),
    ],
)
def test_a_side_output_in_another_folder_is_not_lost(comparison, line, is_named):
    """A server has only the folders that it was sent."""
    comparison.project.write("a.c", "int a;\n")
    comparison.project.shell("gcc -c a.c -o b.o")
    comparison.compare(f"$L {line}")
    assert len(list(comparison.project.top.glob("out/*"))) == 1
    is_remote = "LOCKSTEP_SERVER" in comparison.project.environment
    assert bool(comparison.fallbacks) == (is_remote and not is_named)


def test_a_stale_precompiled_header_fails_as_it_would(comparison):
    require("clang")
    comparison.project.write("a.c", "int a;\n")
    comparison.project.shell("echo '#define N 1' > h.h; clang -x c-header h.h -o h.pch")
    script = "$L clang -include-pch h.pch -c a.c"
    assert comparison.compare(script) == (1, 0)
    comparison.project.shell("echo '#define N 22' > h.h")
    comparison.compare(script)
    assert not (comparison.project.tree / "a.o").exists()


# A command that reads the variable, and a value that changes its output.
READERS = {
    "linker": ("gcc -DLEVEL=0 -shared a.c -o a.o", "LD_RUN_PATH", "/opt/site"),
    "script": ("./script -c a.c", "MODE", "fast"),
    "indirect-script": ("./indirect", "MODE", "fast"),
    "program": ("./dynamic", "MODE", "fast"),
    "interpreter": ("./perl", "MODE", "fast"),
    "fleeting": ("./script -c a.c", "MAKELEVEL", "7"),
}


@pytest.mark.parametrize("name", READERS)
def test_a_variable_that_is_read_counts(comparison, name):
    line, variable, value = READERS[name]
    project = comparison.project
    project.write("a.c", "#ifdef FAST\nint fast;\n#endif\nint level = LEVEL;\n")
    project.write("script", '#!/bin/sh\nexec gcc ${MODE:+-DFAST} -DLEVEL=${MAKELEVEL:-0} "$@"\n')
    project.write("indirect", '#!/bin/sh\nx=MO; eval "echo \\$${x}DE" > a.o\n')
    project.write("perl", '#!/usr/bin/perl\nopen F, ">a.o"; print F "x", $ENV{"MO" . "DE"};\n')
    project.write(
        "dynamic.c",
        """
        #include <stdio.h>
        #include <stdlib.h>
        int main() { fputs(getenv("MODE") ? "set" : "unset", fopen("a.o", "w")); }
        """,
    )
    project.shell("gcc dynamic.c -o dynamic; chmod +x script indirect perl")
    comparison.compare(f"$L {line}")
    before = (project.tree / "a.o").read_bytes()
    (project.tree / "a.o").unlink()
    comparison.compare(f"{variable}={value} $L {line}")
    assert (project.tree / "a.o").read_bytes() != before
    assert len(comparison.fallbacks) == ("LOCKSTEP_SERVER" in project.environment)
