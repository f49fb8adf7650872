"""`lockstep compile`, with and without a server."""

import hashlib
import json
import os
import shutil
import signal
import subprocess
from pathlib import Path

import pytest

from project import require
from python_environments import python_with

EXAMPLES = Path(__file__).parent.parent / "examples"
KERNEL = "__global__ void fill(int* x) { *x = 1; }\n"


@pytest.fixture(params=["here", "server", "worker"])
def place(request, project):
    if request.param != "here":
        site = request.getfixturevalue("site")
        site.serve()
        if request.param == "worker":
            site.work("far")
    return request.param


def launch(project, line, *options, status=0):
    return project.run("compile", "--verbose", *options, "--", *line.split(), status=status).stderr


def is_hit(project, line, *options):
    """Compiles, and holds the object against a bare compile's."""
    report = launch(project, line, *options)
    assert "lockstep: DETERMINISTIC" in report
    assert "warning" not in report
    made = (project.tree / "a.o").read_bytes()
    project.shell(line)
    assert made == (project.tree / "a.o").read_bytes()
    return "from the cache" in report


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


def test_a_compile_that_varies_warns_and_is_never_cached(project, place):
    project.write("a.c", "const char* now = __TIME__;\n")
    line = "gcc -c a.c -o a.o"
    assert "error: NONDETERMINISTIC" in launch(project, line, "--strict", status=1)
    assert not (project.tree / "a.o").exists()
    assert "warning: NONDETERMINISTIC" in launch(project, line)
    assert (project.tree / "a.o").exists()
    assert len(json.loads(project.run("list", "--json", "-").stdout)["checks"]) == 2
    assert "the clock, confirmed" in project.run("explain", "last", status=1).stdout


def test_standard_output_is_compared_beside_files(project):
    project.write("a.c", "__TIME__\n")
    assert "NONDETERMINISTIC" in launch(project, "gcc -E -P -MD -MF a.d a.c", "--strict", status=1)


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


def test_unread_variables_spoil_no_hit(project, place):
    project.write("a.c", "int a;\n")
    assert not is_hit(project, "gcc -c a.c -o a.o")
    project.environment |= {"MAKEFLAGS": "-j2 --jobserver-auth=fifo:/tmp/x", "SLURM_PROCID": "3"}
    if place != "here":
        project.environment |= {"CI": "true", "DEBUG": "1", "TERM": "xterm", "USER": "me"}
    assert is_hit(project, "gcc -c a.c -o a.o")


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


def test_coverage_names_the_objects_that_went_around_the_launcher(project, place):
    for name in "abcd":
        project.write(f"{name}.c", f"int {name};\n")
    launch(project, "gcc -c a.c b.c")
    launch(project, "gcc -c c.c", "--sample", "0")
    project.shell("mkdir moved; ar rc lib.a b.o c.o; mv b.o moved")
    project.run("coverage")
    project.shell("gcc -c d.c -o moved/d.part; gcc -g -c a.c")
    coverage = json.loads(project.run("coverage", "--json", "-", status=3).stdout)
    unseen = [str(project.tree / name) for name in ("a.o", "moved/d.part")]
    assert coverage["unseen_objects"] == unseen
    assert unseen[1] in project.run("coverage", status=3).stdout
    project.shell("ar r lib.a a.o; rm a.o moved/*; head -c 400 lib.a > cut.a")
    coverage = json.loads(project.run("coverage", "--json", "-", status=3).stdout)
    assert coverage["unseen_objects"] == [
        f"{project.tree}/{name}" for name in ("cut.a", "lib.a(a.o)")
    ]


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


@pytest.mark.parametrize("cache", ["ccache", "sccache"])
def test_it_chains_with_other_caches(project, cache):
    # sccache starts a server if the launcher runs the command as typed.
    project.environment["SCCACHE_IDLE_TIMEOUT"] = "1"
    project.write("a.c", "const char* now = __TIME__;\n")
    assert "NONDETERMINISTIC" in launch(project, f"{cache} gcc -c a.c -o a.o")
    if cache == "ccache":
        project.write("b.c", "int b;\n")
        prefix = project.home / "lockstep-compile"
        prefix.write_text(f'#!/bin/sh\nexec {project.program} compile -- "$@"\n')
        prefix.chmod(0o755)
        project.environment["CCACHE_PREFIX"] = str(prefix)
        project.shell("ccache gcc -c b.c && ccache gcc -c b.c")
        assert "1 deterministic, 1 not" in project.run("coverage", status=1).stdout
        (project.home / "gcc").symlink_to(shutil.which("ccache"))
        del project.environment["CCACHE_PREFIX"]
        assert "NONDETERMINISTIC" in launch(project, f"{project.home}/gcc -c a.c -o a.o")
        assert "direct_cache_hit\t1" in project.shell("ccache --print-stats")


def test_a_sample_is_reported_as_coverage(project):
    for index in range(12):
        project.write(f"{index}.c", f"int a{index};\n")
        launch(
            project,
            f"gcc -c {index}.c -o {index}.o",
            "--sample",
            {0: "0", 1: "100"}.get(index, "25"),
        )
    coverage = json.loads(project.run("coverage", "--json", "-").stdout)
    checks = json.loads(project.run("list", "--json", "-").stdout)["checks"]
    assert (coverage["compiles"], coverage["deterministic"]) == (12, len(checks))
    assert 0 < len(checks) < 12 == len(list(project.tree.glob("*.o")))
    project.run("coverage", "elsewhere", status=3)


def build_with_cmake(project, languages, *options):
    launchers = [
        f"'-DCMAKE_{name}_COMPILER_LAUNCHER={project.program};compile;--verbose;--'"
        for name in languages
    ]
    project.shell(f"cmake -G Ninja -S . -B ../build {' '.join([*launchers, *options])}")

    def build():
        log = project.shell("ninja -C ../build")
        assert "compiling here" not in log
        assert "compiled here" not in log
        return sorted(
            Path(line.split()[-1]).name for line in log.splitlines() if "Building" in line
        )

    return build


def test_a_cmake_project_with_cuda_builds_on_a_server(project, site):
    require("nvcc", "cmake")
    site.serve()
    project.write(
        "CMakeLists.txt",
        """
        cmake_minimum_required(VERSION 3.20)
        project(mixed CXX CUDA)
        add_executable(mixed main.cc other.cc kernel.cu)
        target_include_directories(mixed PRIVATE include)
        """,
    )
    project.write("include/base.h", "constexpr int kBase = 40;\n")
    project.write("include/more.h", "constexpr int kMore = 2;\n")
    project.write("kernel.cu", f'#include "base.h"\n{KERNEL}int Base() {{ return kBase; }}\n')
    project.write("other.cc", "#include <more.h>\nint More() { return kMore; }\n")
    project.write(
        "main.cc",
        '#include <cstdio>\nint Base(), More();\nint main() { printf("%d", Base() + More()); }\n',
    )
    build = build_with_cmake(project, ["CXX", "CUDA"], "-DCMAKE_CUDA_ARCHITECTURES=90")
    assert build() == ["kernel.cu.o", "main.cc.o", "other.cc.o"]
    assert project.shell("../build/mixed") == "42"
    assert site.sql("SELECT count(*) FROM checks") == [(3,)]
    assert build() == []
    project.write("include/more.h", "constexpr int kMore = 3;\n")
    assert build() == ["other.cc.o"]
    project.write("include/base.h", "constexpr int kBase = 50;\n")
    assert build() == ["kernel.cu.o"]
    assert project.shell("../build/mixed") == "53"


@pytest.mark.soak
def test_a_cross_compile_for_aarch64(project, site):
    require("aarch64-linux-gnu-g++", "qemu-aarch64", "cmake")
    site.serve()
    project.write(
        "CMakeLists.txt",
        "cmake_minimum_required(VERSION 3.20)\nproject(a CXX)\nadd_executable(a a.cc)\n",
    )
    project.write(
        "a.cc", '#include <iostream>\nint main() { std::cout << "arm" << sizeof(long); }\n'
    )
    options = ["-DCMAKE_SYSTEM_NAME=Linux", "-DCMAKE_CXX_COMPILER=aarch64-linux-gnu-g++"]
    assert build_with_cmake(project, ["CXX"], *options)() == ["a.cc.o"]
    assert site.sql("SELECT verdict FROM checks") == [("DETERMINISTIC",)]
    assert project.shell("qemu-aarch64 -L /usr/aarch64-linux-gnu ../build/a") == "arm8"


@pytest.mark.soak
def test_dace_ranks_get_one_kernel(project, site):
    python = python_with(["dace==2.0.0a6"])
    site.environment["PATH"] = f"{python.parent}:{os.environ['PATH']}"
    server = site.serve()
    shutil.copy(EXAMPLES / "dace_ranks.py", project.tree)
    project.environment["PATH"] = f"{Path(project.program).parent}:{os.environ['PATH']}"
    lines = project.shell(f"{python} dace_ranks.py 8 sm_90").splitlines()
    assert (len(lines), len({line.split()[-1] for line in lines})) == (8, 1)
    assert (project.tree / "smooth.sm_90.cubin").read_bytes().startswith(b"\x7fELF")
    assert len(server.events("task leased")) == 1


@pytest.mark.soak
def test_500_ranks_get_one_kernel(project, site):
    server = site.serve()
    project.write("a.cu", KERNEL)
    ranks = [project.start("compile", "--verbose", "--target", "sm_90", "a.cu") for _ in range(500)]
    reports = {rank.communicate()[1].replace(", from the cache", "") for rank in ranks}
    assert reports == {"lockstep: DETERMINISTIC (check 1)\n"}
    assert len(server.events("task leased")) == 1


def test_a_cache_whose_settings_change_the_compile_stays_in_the_command(project):
    project.write("a.c", "const char *file = __FILE__;\n")
    project.environment["CCACHE_BASEDIR"] = str(project.tree)
    assert "base_dir changes the compile" in launch(project, f"ccache gcc -c {project.tree}/a.c")
    assert str(project.tree).encode() not in (project.tree / "a.o").read_bytes()


def test_a_source_may_be_named_like_a_secret(project):
    project.environment["POSTGRES_PASSWORD"] = "postgres"
    project.write("postgres.c", "int a;\n")
    assert "lockstep: DETERMINISTIC" in launch(project, "gcc -c postgres.c", "--strict")


def test_the_times_of_equal_headers_are_part_of_the_key(project):
    for name in "gh":
        project.write(f"{name}.h", "#pragma once\nint x = 1;\n")
    project.write("a.c", '#include "g.h"\n#include "h.h"\n')
    project.shell("touch -d 2020-01-01 g.h h.h")
    launch(project, "gcc -c a.c")
    project.shell("touch -d 2021-01-01 g.h")
    assert "redefinition" in launch(project, "gcc -c a.c", status=1)


def test_coverage_follows_a_link_to_an_object_folder(project):
    project.write("a.c", "int a;\n")
    launch(project, "gcc -c a.c")
    project.shell("mkdir ../objects; ln -s ../objects obj; gcc -g -c a.c -o obj/b.o")
    assert "b.o" in project.run("coverage", status=3).stdout
