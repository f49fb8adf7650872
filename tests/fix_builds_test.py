"""`lockstep fix` writes remedies in a build's own terms. A check of the real files judges them."""

import shlex
import shutil
from pathlib import Path

import pytest

from project import require

EXAMPLES = Path(__file__).parent.parent / "examples"
STAMPED = "const char *when = __DATE__, *where = __FILE__, *saved = __TIMESTAMP__;\n"
CMAKE = "cmake -S . -B build >/dev/null && cmake --build build"


def commands_in(report):
    rows = report.partition("  run      ")[2].partition("\n  the rest")[0]
    return [line.strip() for line in rows.splitlines() if not line.startswith("  edited")]


def test_a_command_line_gets_a_new_command(project):
    project.write("a.c", "int f(void) { return 1; }\n")
    project.check("NONDETERMINISTIC", ["gcc", "-g", "-c", "a.c", "-o", "a.o"], "--vary all")
    result = project.run("fix", "last")
    [command] = commands_in(result.stderr)
    assert (result.stdout, "-ffile-prefix-map=" in command) == ("", True)
    project.check("DETERMINISTIC", shlex.split(command), "--vary all --runs 2")


def test_a_makefile_gets_variables_and_flags_on_its_recipes(project):
    project.write("a.c", STAMPED)
    project.write(
        "Makefile",
        "CFLAGS = -g\nlib.a: a.o\n\t$(AR) rcU $@ $^ # Keeps dates.\n\tgzip -c a.c > a.gz\n",
    )
    project.check("NONDETERMINISTIC", ["make"], "--vary time,path,file-time")
    project.run("fix", "last", "--apply")
    text = (project.tree / "Makefile").read_text()
    assert 'CFLAGS += -ffile-prefix-map="$(CURDIR)"=.' in text
    assert "export SOURCE_DATE_EPOCH = " in text
    assert "$^ -D # Keeps dates.\n\tgzip -c a.c -n > a.gz\n" in text
    project.check("DETERMINISTIC", ["make"], "--vary time,path,file-time --runs 3", seed=2)


def test_a_tar_that_starts_its_own_compressor_gets_its_flags(project):
    project.write("build.sh", "echo a > a\ntar czf a.tar.gz a\n")
    project.check("NONDETERMINISTIC", ["sh", "build.sh"], "--vary time")
    assert "+tar czf a.tar.gz a --mtime=@0\n" in project.run("fix", "last").stdout


def test_a_build_that_cannot_be_edited_gets_instructions(project):
    project.write("a.c", "int f(void) { return 1; }\n")
    project.write("build.pl", 'exit system("gcc", "-g", "-c", "a.c");')
    project.check("NONDETERMINISTIC", ["perl", "build.pl"], "--vary path")
    report = project.run("fix", "last").stderr
    assert f"by hand  add -ffile-prefix-map={project.tree}=. to each call of gcc" in report


def test_what_no_flag_cures_comes_with_the_vary_for_the_rest(project):
    project.write("a.c", STAMPED)
    project.write("build.sh", "gcc -c a.c\npwd > folder\n")
    project.check("NONDETERMINISTIC", ["sh", "build.sh"], "--vary time,path")
    report = project.run("fix", "last", status=1).stderr
    assert "no flag or variable that cures this" in report
    assert "passes with --vary time,path,-path" in report
    assert commands_in(report) == ["export SOURCE_DATE_EPOCH=315532800"]


def test_a_cmake_project_gets_a_snippet(project):
    require("cmake")
    project.write("a.c", "const char *when = __DATE__, *where = __FILE__;\n")
    project.write(
        "CMakeLists.txt",
        "cmake_minimum_required(VERSION 3.20)\nproject(a C)\nadd_library(a a.c)\n",
    )
    project.check("NONDETERMINISTIC", CMAKE, "--vary time,path --runs 2")
    assert not commands_in(project.run("fix", "last", "--apply").stderr)
    project.check("DETERMINISTIC", CMAKE, "--vary time,path --runs 2", seed=2)


@pytest.mark.soak
def test_one_check_and_one_fix_make_the_cuda_library_pass(project):
    require("cmake", "nvcc")
    shutil.copytree(EXAMPLES / "cuda_library", project.tree, dirs_exist_ok=True)
    project.check("NONDETERMINISTIC", CMAKE, "--vary all")
    project.run("fix", "last", "--apply")
    project.check("DETERMINISTIC", CMAKE, "--vary all", seed=2)
