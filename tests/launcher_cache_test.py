"""The cache of `lockstep compile`: what its key covers, and what is never stored."""

import json
import os

import pytest

from launches import KERNEL, is_hit, launch
from project import require


def test_the_cache_key_covers_all_that_a_compile_reads(project, place):
    source = """
        #define TEXT(x) #x
        #define NAME(x) TEXT(x.h)
        #include NAME(computed)
        #include <value.h>
        #if __has_include(NAME(optional))
        int optional;
        #endif
        int value = VALUE + COMPUTED;
        asm(".incbin \\"data\\"");
    """
    project.write("a.c", source)
    project.write("computed.h", "#define COMPUTED 1\n")
    project.write("second/value.h", "#define VALUE 1\n")
    project.write("data", "1")
    line = "gcc -g -Ifirst -Isecond -c a.c -o a.o"
    assert not is_hit(project, line)
    assert is_hit(project, line)
    project.shell("touch -d 2001-01-01 a.c second/value.h")
    assert is_hit(project, line), "file times were shown not to matter"
    for name, text in [
        ("second/value.h", "#define VALUE 2\n"),
        ("first/value.h", "#define VALUE 3\n"),
        ("optional.h", ""),
        ("data", "2"),
    ]:
        project.write(name, text)
        assert not is_hit(project, line), name
    project.write("data", "1")
    assert is_hit(project, line), "an older entry"
    assert not is_hit(project, line + " -Wall"), "though it gives the object that is there"
    project.environment["CPATH"] = "first"
    assert not is_hit(project, line)


def test_file_times_count_unless_shown_not_to(project, place):
    project.write("../outside/stamp.h", "const char* stamp = __TIMESTAMP__;\n")
    project.write("a.c", '#include "../outside/stamp.h"\n')
    project.shell("touch -d 2002-01-01 ../outside/stamp.h")
    line = "gcc -c a.c -o a.o"
    assert not is_hit(project, line)
    assert is_hit(project, line)
    project.shell("touch -d 2001-01-01 ../outside/stamp.h")
    assert not is_hit(project, line)


@pytest.mark.parametrize("where", ["here", "server", "worker"])
def test_the_toolchains_content_counts(project, site, where):
    tools = site.top / "tools"
    project.write("../site/tools/mycc", f'#!/bin/sh\nexec gcc $(cat {tools}/flags) "$@"\n').chmod(
        0o755
    )
    (tools / "flags").write_text("-DVALUE=1")
    project.environment["PATH"] = site.environment["PATH"] = f"{tools}:{os.environ['PATH']}"
    if where == "here":
        del project.environment["LOCKSTEP_SERVER"]
    else:
        site.serve()
    if where == "worker":
        site.work("far")
    project.write("a.c", "int value = VALUE;\n")
    line = "mycc -c a.c -o a.o"
    assert [is_hit(project, line), is_hit(project, line)] == [False, True]
    (tools / "flags").write_text("-DVALUE=2")
    assert not is_hit(project, line)


def test_a_compile_that_varies_warns_and_is_never_cached(project, place):
    project.write("a.c", "const char* now = __TIME__;\n")
    line = "gcc -c a.c -o a.o"
    assert "error: NONDETERMINISTIC" in launch(project, line, "--strict", status=1)
    assert not (project.tree / "a.o").exists()
    assert "warning: NONDETERMINISTIC" in launch(project, line)
    assert (project.tree / "a.o").exists()
    assert len(json.loads(project.run("list", "--json", "-").stdout)["checks"]) == 2
    assert "the clock, confirmed" in project.run("explain", "last", status=1).stdout


def test_an_incomplete_check_is_never_cached_or_counted(project, place):
    project.write("tool.c", '#include <stdio.h>\nint main() { fputs("a", fopen("out", "w")); }\n')
    # A set-user-id program cannot be followed.
    project.shell("gcc -static tool.c -o tool && chmod u+s tool")
    # A static program could read any variable, so with a server it is compiled here.
    assert "error: INCOMPLETE" in launch(project, "./tool", "--strict", status=1)
    assert not (project.tree / "out").exists()
    for _ in range(2):
        report = launch(project, "./tool")
        (warning,) = [line for line in report.splitlines() if "warning: INCOMPLETE" in line]
        assert "tool" in warning
        assert "--allow-gap uncontrolled-program" in warning
        assert "from the cache" not in report
    assert (project.tree / "out").read_text() == "a"
    coverage = json.loads(project.run("coverage", "--json", "-", status=3).stdout)
    assert (coverage["deterministic"], coverage["incomplete"]) == (0, 1)

    launch(project, "./tool", "--strict", "--allow-gap", "UNCONTROLLED_PROGRAM")
    assert "from the cache" in launch(project, "./tool", "--allow-gap", "uncontrolled-program")
    project.run("coverage")
    assert "error: INCOMPLETE" in launch(project, "./tool", "--strict", status=1)
    assert "--allow-gap" in launch(project, "./tool", "--allow-gap", "none", status=2)


def test_standard_input_is_checked_and_part_of_the_key(project, place):
    line = f"{project.program} compile --strict --verbose -- gcc -xc -c - -o a.o 2>&1"
    assert "NONDETERMINISTIC" in project.shell(f"echo 'char* a = __TIME__;' | {line} || true")
    for name, is_cached in [("a", False), ("b", False), ("a", True)]:
        assert ("from the cache" in project.shell(f"echo 'int {name};' | {line}")) == is_cached
        assert project.shell("nm a.o").split()[-1] == name


def test_unread_variables_spoil_no_hit(project, place):
    project.write("a.c", "int a;\n")
    assert not is_hit(project, "gcc -c a.c -o a.o")
    project.environment |= {"MAKEFLAGS": "-j2 --jobserver-auth=fifo:/tmp/x", "SLURM_PROCID": "3"}
    if place != "here":
        project.environment |= {"CI": "true", "DEBUG": "1", "TERM": "xterm", "USER": "me"}
    assert is_hit(project, "gcc -c a.c -o a.o")


def test_a_verified_remedy_makes_nvcc_cacheable(project, site):
    require("nvcc")
    site.serve()
    project.write("a.cu", KERNEL)
    line, options = "nvcc -c a.cu -o a.o", ["--apply-remedies", "--strict"]
    assert "with the remedy: add -objtemp" in launch(project, line, *options)
    assert "from the cache" in launch(project, line, *options)
    made = (project.tree / "a.o").read_bytes()
    project.shell(f"{line} -frandom-seed=a.cu -objtemp")
    assert made == (project.tree / "a.o").read_bytes()


def test_the_times_of_equal_headers_are_part_of_the_key(project):
    for name in "gh":
        project.write(f"{name}.h", "#pragma once\nint x = 1;\n")
    project.write("a.c", '#include "g.h"\n#include "h.h"\n')
    project.shell("touch -d 2020-01-01 g.h h.h")
    launch(project, "gcc -c a.c")
    project.shell("touch -d 2021-01-01 g.h")
    assert "redefinition" in launch(project, "gcc -c a.c", status=1)
