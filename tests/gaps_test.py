"""What a check could not see is a gap, and a gap that could hide a difference is no pass."""

import socket
import socketserver
import sys
import threading

import pytest

from machines import without_ptrace
from project import digests, hiding_gaps, require

WRITER = """
    #include <stdio.h>
    int main(int count, char **arguments) {
      fputs("text\\n", count > 1 ? fopen(arguments[1], "w") : stdout);
    }
"""


def only_gap(check, kind):
    [gap] = hiding_gaps(check)
    assert gap["kind"] == kind
    assert gap["what"] in check["summary"]
    return gap


@pytest.fixture
def static(project):
    require("gcc")
    project.write("writer.c", WRITER)
    project.shell("gcc -static writer.c -o writer")
    project.prefix = without_ptrace()


@pytest.mark.usefixtures("static")
@pytest.mark.parametrize(
    "script",
    [
        "./writer out",
        "./writer > out",
        "./writer | sort | cat > out",
        "echo $(./writer) > out",
        "./writer $TMPDIR/t; cp $TMPDIR/t out; rm $TMPDIR/t",
        "t=$(mktemp); ./writer $t; cp $t out; rm $t",
        "printf 'all:;@echo $(shell ./writer) > out' | make -f -",
    ],
)
def test_a_static_program_that_reaches_an_output(project, script):
    check = project.check("INCOMPLETE", script, "--runs 2")
    assert "writer" in only_gap(check, "UNCONTROLLED_PROGRAM")["what"]
    project.check("DETERMINISTIC", script, "--runs 2 --allow-gap uncontrolled-program")


@pytest.mark.usefixtures("static")
@pytest.mark.parametrize(
    "script",
    [
        "./writer",
        "./writer > /dev/null",
        "./writer | tee test.log",
        "printf 'all:;./writer' | make -f -",
        "printf 'rule r\\n command = ./writer\\nbuild t: r\\n' > n.log; ninja -f n.log",
    ],
)
def test_a_static_program_whose_result_goes_nowhere(project, script):
    check = project.check("DETERMINISTIC", f"{script}; echo a > out", "--runs 2")
    assert "UNCONTROLLED_PROGRAM" in [gap["kind"] for gap in check["gaps"]]


@pytest.mark.soak
@pytest.mark.parametrize("script", ["./gen out", "./gen /dev/stdout | cat > out"])
def test_a_go_program_that_loads_the_library_is_uncontrolled_too(project, script):
    require("go", "gcc")
    project.write(
        "gen.go",
        """
        package main
        import ("os"; "os/user"; "time")
        func main() { user.Current(); os.WriteFile(os.Args[1], []byte(time.Now().Format("2006")), 0644) }
        """,  # noqa: E501
    )
    project.shell("CGO_ENABLED=1 go build -o gen gen.go; ldd gen | grep -q libc")
    project.prefix = without_ptrace()
    only_gap(project.check("INCOMPLETE", script, "--runs 2"), "UNCONTROLLED_PROGRAM")


class Answer(socketserver.BaseRequestHandler):
    def handle(self):
        self.request.sendall(b"done")


CLIENT = """
    import socket, sys
    connection = socket.socket({family})
    connection.connect({address!r})
    open("out", "wb").write(connection.recv(9))
"""


@pytest.mark.parametrize("family", ["tcp", "unix"])
def test_a_daemon_that_may_have_done_the_work(project, family):
    if family == "tcp":
        server = socketserver.TCPServer(("127.0.0.1", 0), Answer)
    else:
        server = socketserver.UnixStreamServer(f"\0{project.top.name}", Answer)
    with server:
        threading.Thread(target=server.serve_forever, daemon=True).start()
        address = server.server_address
        project.write("c.py", CLIENT.format(family=int(server.address_family), address=address))
        check = project.check("INCOMPLETE", [sys.executable, "c.py"], "--runs 2")
        server.shutdown()
    name = str(address[1]) if family == "tcp" else project.top.name
    assert name in only_gap(check, "DAEMON")["what"]


def test_a_server_of_the_runs_own_and_one_that_is_not_there_are_no_gap(project):
    with socket.socket() as unused:
        unused.bind(("127.0.0.1", 0))
        project.write(
            "own.py",
            f"""
            import os, socket
            try:
                socket.create_connection({unused.getsockname()!r}, timeout=5)
            except OSError:
                server = socket.create_server(("127.0.0.1", 0))
            while not os.fork():
                while True:
                    server.accept()[0].send(b"done")
            open("out", "wb").write(socket.create_connection(server.getsockname()).recv(9))
            """,
        )
        assert project.check("DETERMINISTIC", [sys.executable, "own.py"], "--runs 2")["gaps"] == []


@pytest.mark.parametrize(
    "script",
    [
        f"echo a > a; {sys.executable} -c 'import asyncio; asyncio.run(asyncio.sleep(60))' &",
        "echo a > a; (sleep 60; date > b) &",
        "echo a > a; mkfifo $TMPDIR/f; (read line < $TMPDIR/f; date > b) &",
        "sh -c 'exec > a; echo a; kill -KILL $$'; true",
    ],
)
def test_a_writer_that_was_killed(project, script):
    only_gap(project.check("INCOMPLETE", script, "--runs 2"), "KILLED_WRITER")


@pytest.mark.parametrize(
    "step", ["no-such-generator | sort > b", "no-such-generator > b", "cat missing | sort > b"]
)
def test_a_step_that_failed_and_left_an_empty_file(project, step):
    project.check("NOTHING_COMPARED", f"{step}; true", "--runs 2")
    gap = only_gap(project.check("INCOMPLETE", f"{step}; echo a > a", "--runs 2"), "FAILED_STEP")
    assert "not found" in gap["what"] or "No such file" in gap["what"]


def test_a_missing_command_whose_pipeline_writes_something_all_the_same(project):
    only_gap(
        project.check("INCOMPLETE", "no-such-generator | sort | gzip > a", "--runs 2"),
        "FAILED_STEP",
    )


def test_an_empty_file_from_a_step_that_worked_is_no_gap(project):
    script = "echo a > a; grep b a | sort > b; touch stamp; which no-such-tool; true"
    assert project.check("DETERMINISTIC", script, "--runs 2")["gaps"] == []


def test_skipped_tests_are_counted(project):
    project.write(
        "test_a.py",
        """
        import pytest
        def test_ok(): open("out", "w").write("a")
        @pytest.mark.skip("no GPU")
        @pytest.mark.parametrize("i", range(3))
        def test_gpu(i): pass
        """,
    )
    check = project.check("DETERMINISTIC", [sys.executable, "-m", "pytest"], "--runs 2")
    assert (check["tests_run"], check["tests_skipped"]) == (1, 3)
    assert "skipped 3 tests" in project.run("show", "last").stdout


def test_a_gap_of_one_target_is_the_whole_checks(project):
    script = "echo a > a; [ $LOCKSTEP_TARGET = sm_90 ] || no-such-tool > b; true"
    check = project.check("INCOMPLETE", script, "--runs 2 --target sm_90,gfx942")
    assert only_gap(check, "FAILED_STEP")["targets"] == ["gfx942"]
    assert [target["verdict"] for target in check["targets"]] == ["DETERMINISTIC", "INCOMPLETE"]


# A stand-in for Triton's compiler module, as a later version might have it.
COMPILER = """
    class Backend:
        def add_stages(self, stages):
            stages["ptx"] = lambda: {code}
    class Source:
        name, fn = "kernel", type("Fn", (), {{"src": ""}})
        constants, signature, attrs = {{}}, {{}}, {{}}
    def make_backend(): return Backend()
    def get_cache_manager(key): pass
    def compile(source):
        get_cache_manager("key")
        stages = {{}}
        make_backend().add_stages(stages)
        return stages["ptx"]()
"""


@pytest.mark.parametrize(
    ("change", "verdict"),
    [
        (("", ""), "DETERMINISTIC"),
        (('lambda: "code"', "lambda: object()"), "INCOMPLETE"),
        (("make_backend", "new_backend"), "INCOMPLETE"),
        (("signature", "renamed"), "INCOMPLETE"),
    ],
)
def test_a_probe_that_cannot_read_the_final_code(project, change, verdict):
    project.write("triton/__init__.py", "")
    project.write("triton/compiler/__init__.py", "")
    project.write("triton/compiler/compiler.py", COMPILER.format(code='"code"').replace(*change))
    program = (
        "import triton.compiler.compiler as c; c.compile(c.Source); open('out', 'w').write('a')"
    )
    check = project.check(verdict, [sys.executable, "-c", program], "--runs 2")
    assert {gap["kind"] for gap in hiding_gaps(check)} <= {"PROBE_FAILED"}
    assert any(name.startswith("ptx of") for name in digests(check["runs"][0])) == (
        verdict == "DETERMINISTIC"
    )


@pytest.mark.parametrize("before", ["", "cc -MM $f > $f.d;"])
def test_a_compile_that_failed_on_the_way(project, before):
    project.write("a.c", "int a;\n")
    project.write("b.c", "int b = missing;\n")
    check = project.check("INCOMPLETE", f"for f in b.c a.c; do {before} cc -c $f; done", "--runs 2")
    assert "b.c" in only_gap(check, "FAILED_STEP")["what"]


@pytest.mark.parametrize("ending", ["import missing", "import os; os.kill(os.getpid(), 10)"])
def test_a_generator_that_crashed_in_a_pipeline(project, ending):
    script = f"{sys.executable} -uc 'print(1); {ending}' | cat > out"
    only_gap(project.check("INCOMPLETE", script, "--runs 2"), "FAILED_STEP")


@pytest.mark.parametrize(
    "step",
    [
        "git describe > rev || true",
        "cc -c b.c 2> /dev/null || true",
        "echo note >&2; ls *.extra 2> /dev/null | sort > list",
    ],
)
def test_a_step_that_is_allowed_to_fail_is_no_gap(project, step):
    project.write("b.c", "#include <missing.h>\n")
    project.check("DETERMINISTIC", f"{step}; echo a > out", "--runs 2")


def test_words_that_one_program_prints_in_another_order(project):
    command = [sys.executable, "-c", "print(*set('ghijklmn')); open('gen.h', 'w').write('a')"]
    only_gap(project.check("INCOMPLETE", command, "--runs 2"), "NOT_COMPARED")
    project.check("DETERMINISTIC", command, "--runs 2 --ignore -")


@pytest.mark.parametrize("padding", [0, 33 << 20])
def test_words_that_a_program_behind_a_launcher_prints(project, padding):
    program = f"print(*set('ghijklmn'), ' ' * {padding}); open('gen.h', 'w').write('a')"
    project.write("gen.py", program)
    script = f"basename a > /dev/null; exec {sys.executable} gen.py"
    only_gap(project.check("INCOMPLETE", script, "--runs 2"), "NOT_COMPARED")


def test_a_log_that_differs_in_its_figures_is_no_gap(project):
    program = "import os, time; print(time.ctime(), os.getpid()); open('out', 'w').write('a')"
    project.check("DETERMINISTIC", [sys.executable, "-c", program], "--runs 2")
