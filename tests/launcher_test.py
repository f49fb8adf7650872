"""One `lockstep compile`, with and without a server."""

import hashlib
import os
import shutil
import signal
import subprocess

import pytest

from launches import is_hit, launch


def test_diagnostics_depfiles_and_status_are_the_compilers_own(project, place):
    project.write("a.c", '#include "a.h"\n#include <stdio.h>\nint f() { int unused; return 0; }\n')
    project.write("a.h", "")
    project.write("bad.c", "int f() { return missing; }\n")
    (project.top / "out").mkdir()
    lines = ["gcc -Wall -MD -c a.c -o ../out/a.o"] * 2 + [
        "gcc -c bad.c",
        "gcc -E -P a.c",
        "gcc -fsyntax-only a.c",
    ]
    for line in lines:
        bare = subprocess.run(
            line.split(),
            cwd=project.tree,
            env=project.environment,
            capture_output=True,
            text=True,
            check=False,
        )
        made = {path: path.read_bytes() for path in (project.top / "out").iterdir()}
        project.shell("rm -f ../out/*")
        ours = project.run("compile", "--", *line.split(), status=bare.returncode)
        assert (ours.stdout, ours.stderr) == (bare.stdout, bare.stderr)
        assert {path: path.read_bytes() for path in (project.top / "out").iterdir()} == made
        project.shell("rm -f ../out/*")
    assert "no-such-cc" in project.run("compile", "--", "no-such-cc", status=127).stderr
    assert (
        project.shell(f"echo 'int a;' | {project.program} compile -- gcc -E -P -xc -") == "int a;\n"
    )


def test_standard_output_is_compared_beside_files(project):
    project.write("a.c", "__TIME__\n")
    assert "NONDETERMINISTIC" in launch(project, "gcc -E -P -MD -MF a.d a.c", "--strict", status=1)


def test_a_temporary_file_with_a_new_name_is_kept_and_is_no_difference(project):
    project.write("a.c", "int a;\n")
    project.write("cc", '#!/bin/sh\necho a > $(mktemp)\nexec gcc "$@"\n').chmod(0o755)
    for count in (1, 2):
        assert "lockstep: DETERMINISTIC" in launch(project, "./cc -c a.c", "--strict")
        assert len(list(project.scratch.iterdir())) == count


def test_parallel_compiles_lose_no_line_of_a_shared_file(project):
    project.write("cc", '#!/bin/sh\necho "$@" >> commands\nexec gcc "$@"\n').chmod(0o755)
    for index in range(4):
        project.write(f"{index}.c", f"int a{index};\n")
    jobs = [project.start("compile", "--strict", "--", "./cc", "-c", f"{i}.c") for i in range(4)]
    assert [(job.communicate()[0], job.returncode) for job in jobs] == [("", 0)] * 4
    lines = (project.tree / "commands").read_text().splitlines()
    assert sorted(lines) == [f"-c {index}.c" for index in range(4)]


def test_a_secret_reaches_the_compiler_and_no_database(project, place):
    secret = project.environment["API_TOKEN"] = "made-up-0123456789abcdef"
    project.write("a.c", "const char* key = KEY;\n")
    for options in (["--strict"], ["--sample", "0"]):
        assert secret not in launch(project, f'gcc -c a.c -DKEY="{secret}"', *options)
        assert secret.encode() in (project.tree / "a.o").read_bytes()
        digest = hashlib.sha256((project.tree / "a.o").read_bytes()).hexdigest()
        (project.tree / "a.o").unlink()
    databases = list(project.top.rglob("*.db"))
    assert databases
    for database in databases:
        assert secret.encode() not in database.read_bytes()
        assert digest.encode() not in database.read_bytes(), "the object is stored as a blob"


def test_messages_on_a_terminal_keep_their_colour(project):
    project.write("a.c", "int f() { int unused; return 0; }\n")
    project.environment["TERM"] = "xterm"

    def on_terminal(*words):
        ours, theirs = os.openpty()
        subprocess.run(words, cwd=project.tree, env=project.environment, stderr=theirs, check=True)
        text = os.read(ours, 4096)
        os.close(ours)
        os.close(theirs)
        return text

    bare = on_terminal("gcc", "-Wall", "-c", "a.c")
    assert b"\x1b[" in bare
    assert on_terminal(project.program, "compile", "--", "gcc", "-Wall", "-c", "a.c") == bare


@pytest.mark.parametrize("what", ["header", "library", "assembler", "search-path"])
def test_another_toolchain_means_compiling_here_and_is_said_once(project, site, what):
    site.serve()
    assembler = os.path.realpath(shutil.which("as"))
    (project.top / "own").mkdir()
    shutil.copy(assembler, project.top / "own/as.real")
    wrapper = f'#!/bin/sh\nexec {project.top}/own/as.real --defsym own=1 "$@"\n'
    project.write("../own/as", wrapper).chmod(0o755)
    project.write("../own/own.h", "int own;\n")
    project.write("../own/libm.so", "own = 1;\n")
    # The client is a machine with other packages.
    mounts = {
        "header": "mount --bind ../own /usr/local/include",
        "library": "mount --bind ../own/libm.so $(gcc -print-file-name=libm.so)",
        "assembler": f"mount --bind ../own/as {assembler}",
        "search-path": f"PATH={project.top}/own:$PATH",
    }
    project.prefix = ["unshare", site.unshare, "sh", "-ec", f'{mounts[what]}; exec "$@"', "-"]
    reports = ""
    for name in "ab":
        project.write(f"{name}.c", "#if __has_include(<own.h>)\n#include <own.h>\n#endif\n")
        reports += launch(project, f"gcc -shared {name}.c -lm -o {name}.so", "--strict")
        assert " own\n" in project.shell(f"nm {name}.so")
    assert reports.count("warning") == reports.count("compiling here, since") == 1
    assert "2 deterministic" in project.run("coverage").stdout


def test_a_variable_that_is_sent_keeps_the_compile_on_the_server(project, site):
    site.serve()
    project.write("a.c", "int a;\n")
    project.environment["LD_RUN_PATH"] = "/opt/site"
    line = "gcc -shared a.c -o a.o"
    assert "LD_RUN_PATH, which is not sent without --send-env" in launch(project, line)
    assert [is_hit(project, line, "--send-env", "LD_RUN_PATH") for _ in "12"] == [False, True]


def test_a_folder_keeps_the_name_that_the_shell_has_for_it(project, place):
    project.write("a.c", "#include <a.h>\n")
    (project.top / "link").symlink_to(project.tree)
    for index, name in enumerate([str(project.top / "link"), "/proc/self/cwd"] * 2):
        project.write("a.h", f"int a{index};\n")
        project.environment["PWD"] = name
        assert not is_hit(project, f"gcc -g -I{name} -c a.c -o a.o")


def test_outputs_that_a_file_of_options_names_are_written(project, place):
    project.write("a.c", "int a;\n")
    project.write("../home/.cache/keep", "")
    project.write("options", f"-o {project.home}/.cache/a.o")
    assert "warning" not in launch(project, "gcc -c a.c @options", "--strict")
    assert (project.home / ".cache/a.o").exists()


def test_outputs_beside_a_toolchain_are_written(project, site):
    """The toolchain is mounted there, so no overlay can cover the folder that holds both."""
    (project.top / "toolchain").mkdir()
    (project.top / "out").mkdir()
    site.serve(f'toolchains = ["{project.top}/toolchain"]')
    project.write("a.c", "int a;\n")
    for _ in range(2):
        assert "warning" not in launch(project, "gcc -MD -c a.c -o ../out/a.o", "--strict")
        project.shell("rm ../out/a.o ../out/a.d")


def test_what_depends_on_this_machine_stays_here(project, site):
    site.serve()
    project.write("a.c", "int a;\n")
    project.write("options", "-march=native -O1")
    assert "warning" not in launch(project, "gcc -c a.c @options")
    project.environment["COMPILER_PATH"] = "/nowhere"
    assert "warning" not in launch(project, "gcc -c a.c")
    assert site.sql("SELECT id FROM checks") == []


def test_ranks_share_one_compile_even_if_it_varies(project, site):
    site.serve("tasks = 0\n")
    site.work("far", "--tasks", "1")
    project.write("a.c", "const char* now = __TIME__;\n")
    project.write("slowcc", '#!/bin/sh\nsleep 2\ngcc -E -P "$@"; echo $$\n').chmod(0o755)
    ranks = [project.start("compile", "--", "./slowcc", "a.c") for _ in range(12)]
    assert len({rank.communicate()[0] for rank in ranks}) == 1
    assert site.sql("SELECT verdict FROM checks") == [("NONDETERMINISTIC",)]


def test_a_server_that_is_down_or_unfit_is_only_a_warning(project, site):
    project.write("a.c", "int a;\n")
    assert "warning: compiling here, since cannot reach" in launch(project, "gcc -c a.c")
    server = site.serve()
    project.write("../bin/gcc", f'#!/bin/sh\nexec {shutil.which("gcc")} -Da=b "$@"\n').chmod(0o755)
    project.environment["PATH"] = f"{project.top}/bin:{os.environ['PATH']}"
    assert "not the same program as the client's" in launch(project, "gcc -c a.c")
    assert project.shell("nm a.o").split()[-1] == "b"

    project.write("slowcc", '#!/bin/sh\nsleep 1\nexec gcc "$@"\n').chmod(0o755)
    client = project.start("compile", "--strict", "--", "./slowcc", "-c", "a.c", "-o", "b.o")
    site.await_running()
    server.stop(signal.SIGKILL)
    assert "compiling here" in client.communicate()[1]
    assert (client.returncode, (project.tree / "b.o").exists()) == (0, True)


def test_a_compile_gets_no_file_that_it_has_no_reason_to_read(project, site):
    site.serve()
    project.write("../home/key", "private-key-text")
    project.write("cc", f"#!/bin/sh\ncat {project.home}/key > out || echo none > out\n").chmod(
        0o755
    )
    assert "outside the folders that it names" in launch(project, "./cc")
    assert not site.sql("SELECT 1 FROM blobs WHERE size = ?", len("private-key-text"))
    project.write(
        "cc", f"#!/bin/sh\nmkdir -p {project.home}; echo a > {project.home}/planted; echo a > out\n"
    )
    assert "compiling here, since it writes" in launch(project, "./cc")


def test_a_source_may_be_named_like_a_secret(project):
    project.environment["POSTGRES_PASSWORD"] = "postgres"
    project.write("postgres.c", "int a;\n")
    assert "lockstep: DETERMINISTIC" in launch(project, "gcc -c postgres.c", "--strict")
