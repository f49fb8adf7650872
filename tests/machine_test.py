"""Memory, addresses, elapsed time, and what differs between machines."""

import os
import re
import sys
from pathlib import Path

import pytest

from project import causes, only_finding, require, require_dimension

PYTHON = f"{sys.executable} -S"
HEADERS = "dlfcn.h signal.h stdio.h stdlib.h string.h sys/resource.h time.h unistd.h x86intrin.h"
HEAD = "".join(f"#include <{name}>\n" for name in HEADERS.split())


def build(project, body, before="", options="-pie"):
    require("gcc")
    project.write("a.c", f"{HEAD}{before}\nint main(void) {{ {body} }}")
    project.shell(f"gcc -w -g -O1 -fPIE {options} a.c -o a")
    return "./a > out"


UNINITIALISED = {
    "fresh block": (
        "a heap block",
        "char* p = malloc(16); memset(p, 1, 12); fwrite(p, 16, 1, stdout);",
    ),
    "used block": (
        "a heap block",
        "volatile char* q = malloc(16); q[14] = 7; free(q);"
        "char* p = malloc(16); memset(p, 1, 12); fwrite(p, 16, 1, stdout);",
    ),
    "end of a large block": (
        "a heap block",
        "char* p = malloc(4 << 20) + (4 << 20) - 16; memset(p, 1, 12); fwrite(p, 16, 1, stdout);",
    ),
    "grown block": (
        "a heap block",
        "void* volatile q = malloc(70000); char* p = realloc(q, 71000) + 70500;"
        "memset(p, 1, 12); fwrite(p, 16, 1, stdout);",
    ),
    "fresh stack": ("the stack", "Write();"),
    "used stack": ("the stack", "Leave(); Write();"),
}
FRAMES = """
    __attribute__((noinline)) void Leave(void) { volatile int p[32]; for (int i = 0; i < 32; ++i) p[i] = (long)p; }
    __attribute__((noinline)) void Write(void) { char p[16]; memset(p, 1, 12); fwrite(p, 16, 1, stdout); }
"""  # noqa: E501


@pytest.mark.parametrize(("where", "body"), UNINITIALISED.values(), ids=UNINITIALISED.keys())
def test_uninitialised_bytes_are_named(project, where, body, seed):
    check = project.check("NONDETERMINISTIC", build(project, body, FRAMES), seed=seed)
    finding = only_finding(check)
    assert finding["cause"] == "UNINITIALISED_MEMORY"
    assert f"4 bytes of out came from {where}" in finding["evidence"]
    assert finding["evidence"].endswith("at offsets 12 to 15")
    assert bool(finding["allocated_at"]) == (where == "a heap block")


@pytest.mark.parametrize("scheme", ["", "-Csymbol-mangling-version=v0"])
def test_the_frames_of_rust_are_demangled(project, scheme):
    require("rustc")
    project.environment["RUSTUP_HOME"] = os.environ.get("RUSTUP_HOME", Path.home() / ".rustup")
    source = """
        use std::io::Write;
        fn fresh() -> Vec<u8> { let mut v = Vec::with_capacity(9); unsafe { v.set_len(9) }; v }
        fn main() { std::io::stdout().write_all(&fresh()).unwrap(); }
    """
    project.write("a.rs", source)
    project.shell(f"rustc -g {scheme} a.rs")
    frames = only_finding(project.check("NONDETERMINISTIC", "./a > out"))["allocated_at"]
    assert frames[0].startswith("a::fresh at ")
    assert [frame for frame in frames if re.search(r"_ZN|_RN|\$|::h[0-9a-f]{16}", frame)] == []


def test_the_allocation_is_named_where_its_bytes_only_decide_a_branch(project, seed):
    before = """
        __attribute__((noinline)) char* Get(void) { return malloc(8) + 1; }
        __attribute__((noinline)) char* Harmless(void) { return Get() + 1; }
        __attribute__((noinline)) char* Options(void) { return Get() + 2; }
    """
    body = 'fprintf(stderr, "%d", *Harmless()); puts(*Options() ? "unrolled" : "loop");'
    finding = only_finding(
        project.check("NONDETERMINISTIC", build(project, body, before), "", seed)
    )
    assert finding["cause"] == "UNINITIALISED_MEMORY"
    assert [frame.split(" at ")[0] for frame in finding["allocated_at"][:2]] == ["Get", "Options"]


def test_two_runs_turn_most_hash_tables_round(project):
    """Pairs of blocks, in the order of a table of 64 buckets with LLVM's hash for pointers."""
    before = "int Bucket(void* p) { return ((long)p >> 4 ^ (long)p >> 9) & 63; }"
    body = """
        for (int i = 0; i < 2000; ++i) {
          char *a = malloc(16 + i % 200), *b = malloc(16 + i % 200);
          printf("%d%d\\n", a < b, Bucket(a) < Bucket(b));
        }
    """
    build(project, body, before)
    project.check("NONDETERMINISTIC", ["./a"], "--runs 2 --no-explain --output -")
    first, second = (
        project.run("replay", "last", "--run", run, "--exec", "env").stdout.split() for run in "01"
    )
    assert len(first) == 2000
    assert all(one[0] != other[0] for one, other in zip(first, second, strict=True))
    assert sum(one[1] != other[1] for one, other in zip(first, second, strict=True)) > 1500


@pytest.mark.parametrize(
    ("address", "value", "words"),
    [
        ("HEAP", "malloc(1)", "order of heap addresses"),
        ("STACK", "&local", "addresses on the stack"),
        ("LIBRARIES", 'dlsym(RTLD_DEFAULT, "puts")', "addresses in shared libraries"),
        ("EXECUTABLE", "main", "addresses in the executable"),
    ],
)
def test_the_kind_of_address_is_named(project, address, value, words, seed):
    script = build(project, f'int local; printf("%p", {value});', "#define RTLD_DEFAULT 0")
    finding = only_finding(project.check("NONDETERMINISTIC", script, "--runs 2", seed))
    assert (finding["cause"], finding["address"]) == ("HEAP_ORDER", address)
    assert words in project.run("show", "last").stdout
    project.check("DETERMINISTIC", script, "--vary run,-heap --runs 2", seed)


def test_an_address_in_a_static_executable_takes_a_third_run(project):
    script = build(project, 'printf("%p", main);', options="-static-pie")
    finding = only_finding(project.check("NONDETERMINISTIC", script, "--runs 3"))
    assert (finding["cause"], finding["address"]) == ("HEAP_ORDER", "LEFT_TO_SYSTEM")


@pytest.mark.parametrize("options", ["", "-Wl,-z,max-page-size=0x200000", "-Wl,-z,noseparate-code"])
def test_a_moved_executable_notices_nothing_else(project, options):
    before = """
        #include <execinfo.h>
        #include <sys/auxv.h>
        extern char **environ, _start[];
        char zeros[1 << 20], *pointer = zeros;
        extern const unsigned __rseq_size __attribute__((weak));
        __thread int own = 7;
    """
    body = """
        char self[4096] = "";
        void* frames[9];
        readlink("/proc/self/exe", self, sizeof self);
        printf("%s %d %d %d %d ", self, own, pointer[0] + pointer[(1 << 20) - 1],
               backtrace(frames, 9) > 2, getauxval(AT_ENTRY) == (long)_start);
        for (char** each = environ; *each; ++each) printf("%.*s ", (int)strcspn(*each, "="), *each);
        printf("%u", &__rseq_size ? __rseq_size : 0);
        fprintf(stderr, "%p", main);
    """
    build(project, body, before, f"-pie {options}")
    project.environment["GLIBC_TUNABLES"] = "glibc.malloc.check=0:glibc.malloc.top_pad=1"
    project.check("DETERMINISTIC", "./a > out 2> /dev/null", "--runs 2")
    project.check("NONDETERMINISTIC", "./a 2> out > /dev/null", "--runs 2 --no-explain")


@pytest.mark.parametrize(
    ("tool", "script"),
    [
        ("cat", "env -i cat /proc/self/environ | tr '\\0' '\\n' | cut -d= -f1"),
        ("gdb", "gdb -batch -ex 'break main' -ex run -ex backtrace ./a 2> /dev/null | grep '^#0'"),
        ("ldd", "ldd ./a | grep -o '/[^ ]*' > list && xargs cat < list"),
        ("ld.so", "ld.so /bin/echo a"),
    ],
)
def test_tools_that_look_into_a_program_work_in_each_run(project, tool, script):
    require(tool)
    build(project, "")
    project.check("DETERMINISTIC", f"{script} > out && test -s out", "--runs 2 --timeout 60s")


def test_an_executable_that_is_named_without_a_folder_is_moved(project):
    build(project, 'printf("%p", main);')
    command = [sys.executable, "-c", "import os; os.execv('a', ['a'])"]
    project.check("NONDETERMINISTIC", command, "--runs 2 --no-explain --output -")


CLOCKS = """
    double Read(int which) { struct timespec t; clock_gettime(which, &t); return t.tv_sec + t.tv_nsec * 1e-9; }
    double Used(void) { struct rusage u; getrusage(RUSAGE_SELF, &u); return u.ru_utime.tv_sec + u.ru_utime.tv_usec * 1e-6; }
    /* Computes for so many seconds, by a clock that is not hooked. */
    void Work(double seconds) {
      for (struct timespec t = {0}; t.tv_sec + t.tv_nsec * 1e-9 < seconds;) {
        long call = 228;
        asm volatile("syscall" : "+a"(call) : "D"(2), "S"(&t) : "rcx", "r11", "memory");
      }
    }
    volatile int rang;
    void Ring(int number) { rang = 1; }
"""  # noqa: E501
BUDGET = 'long n = 0; for (double end = {0} + {1}; {0} < end;) ++n; printf("%ld", n);'
ELAPSED = {
    "monotonic": BUDGET.format("Read(CLOCK_MONOTONIC)", 0.02),
    "wall clock": BUDGET.format("Read(CLOCK_REALTIME)", 0.01),
    "longer on the wall clock": BUDGET.format("Read(CLOCK_REALTIME)", 0.2),
    "clock": BUDGET.format("clock()", 20_000),
    "getrusage": BUDGET.format("Used()", 0.02),
    "cycles": BUDGET.format("__rdtsc()", 20_000_000),
    "silent time-out": 'double t = Read(1); Work(.03); puts(Read(1) - t > .15 ? "dull" : "tuned");',
    "alarm": 'signal(SIGALRM, Ring); alarm(1); Work(.2); puts(rang ? "plain" : "tuned");',
}


@pytest.mark.parametrize("body", ELAPSED.values(), ids=ELAPSED.keys())
def test_elapsed_time_is_not_called_the_date(project, body, seed):
    script = build(project, body, CLOCKS)
    assert causes(project.check("NONDETERMINISTIC", script, seed=seed)) == ["ELAPSED_TIME"]


def test_the_cycle_counter_is_slowed_too(project):
    """The true rate is measured in a sleep, so that a busy machine makes no difference."""
    before = """
        double True(void) {
          struct timespec t;
          long call = 228;
          asm volatile("syscall" : "+a"(call) : "D"(1), "S"(&t) : "rcx", "r11", "memory");
          return t.tv_sec + t.tv_nsec * 1e-9;
        }
    """
    body = """
        double cycles = __rdtsc(), time = True();
        usleep(100000);
        const double rate = (__rdtsc() - cycles) / (True() - time);
        cycles = __rdtsc(), time = True();
        Work(.05);
        puts((__rdtsc() - cycles) / rate - (True() - time) > .04 ? "dull" : "tuned");
    """
    script = build(project, body, CLOCKS + before)
    runs = project.check("NONDETERMINISTIC", script, "--vary all --no-explain")["runs"]
    assert len(runs) > 4


CORRECT = {
    "cycles in a handler that blocks all signals": """
        void Handle(int number) { volatile long cycles = __rdtsc(); }
        struct sigaction action = {Handle};
        sigfillset(&action.sa_mask); sigaction(SIGUSR1, &action, 0); raise(SIGUSR1); puts("end");
    """,
    "a limit on the address space, set late": """
        for (int i = 0; i < 1 << 19; ++i) *(volatile char*)malloc(16 + i % 240) = 1;
        setrlimit(RLIMIT_AS, &(struct rlimit){500 << 20, 500 << 20});
        void* volatile block = malloc(100 << 20); puts(block ? "room" : "none");
    """,
}


@pytest.mark.parametrize("body", CORRECT.values(), ids=CORRECT.keys())
def test_a_correct_program_does_not_notice(project, body):
    check = project.check("DETERMINISTIC", build(project, body), "--vary all --runs 6")
    assert "elapsed-time" in check["varied"]


def test_an_uninitialised_number_may_be_positive(project):
    script = build(project, 'puts(((volatile int*)malloc(64))[9] > 0 ? "unrolled" : "loop");')
    assert causes(project.check("NONDETERMINISTIC", script)) == ["UNINITIALISED_MEMORY"]


@pytest.mark.parametrize("captures", [True, False])
@pytest.mark.parametrize(
    ("child", "verdict"), [("./a", "NONDETERMINISTIC"), ("sleep .3", "DETERMINISTIC")]
)
def test_a_childs_work_uses_up_pythons_time_out(project, child, verdict, captures):
    build(project, "Work(.3);", CLOCKS)
    project.write(
        "solve.py",
        f"""
        import subprocess
        try:
            subprocess.run("{child}; true", shell=True, timeout=1.6, capture_output={captures})
        except subprocess.TimeoutExpired:
            print("no", end=" ")
        print("optimum")
        """,
    )
    project.check(verdict, f"{PYTHON} solve.py > out", "--vary elapsed-time --runs 2 --no-explain")


def test_a_command_is_not_failed_on_its_own_time_out(project):
    wait = f"{sys.executable} -c 'import select; select.select([], [], [], .7)'"
    script = f"timeout 4 {wait} && echo a > out"
    check = project.check("DETERMINISTIC", script, "--runs 2")
    assert "elapsed-time" not in check["varied"]
    assert any("fails on a slower machine" in note for note in check["notes"])


def test_a_sleep_does_not_use_up_a_time_out(project):
    script = "if timeout 5 sleep 1; then echo ok; else echo late; fi > out"
    assert "elapsed-time" in project.check("DETERMINISTIC", script, "--runs 2")["varied"]


def test_root_keeps_its_name(project):
    project.write("a", "a")
    script = "tar --owner=0 --group=0 --mtime=@0 -cf out a"
    assert "environment" in project.check("DETERMINISTIC", script, "--vary all --runs 2")["varied"]


def test_a_command_that_needs_its_own_user_keeps_it(project):
    script = f"test $(id -u) = {os.getuid()} && uname -n > out"
    check = project.check("NONDETERMINISTIC", script, "--vary all --runs 2")
    assert only_finding(check)["outputs"] == ["out"]
    assert any("fails with others" in note for note in check["notes"])


HOST = [
    ("CPU_COUNT", "nproc"),
    ("CPU_COUNT", "getconf _NPROCESSORS_ONLN"),
    ("CPU_COUNT", "grep -c ^processor /proc/cpuinfo"),
    ("CPU_COUNT", f"{PYTHON} -c 'import os; print(os.cpu_count())'"),
    ("CPU_MODEL", "grep -m1 'model name' /proc/cpuinfo"),
    ("MEMORY_SIZE", "getconf _PHYS_PAGES"),
    ("MEMORY_SIZE", "grep MemTotal /proc/meminfo"),
    ("INODE", "stat -c %i input"),
    ("INODE", "ls -i input"),
    ("ENVIRONMENT", "id -u"),
    ("ENVIRONMENT", "stat -c %u:%g input"),
    ("ENVIRONMENT", "echo ~"),
    ("ENVIRONMENT", "uname -r"),
    ("ENVIRONMENT", "cat /proc/sys/kernel/osrelease"),
    ("BUILD_PATH", "pwd | wc -c"),
]


@pytest.mark.parametrize(("cause", "leak"), HOST)
def test_what_differs_between_hosts(project, cause, leak, seed):
    project.write("input", "")
    if cause == "CPU_MODEL":
        require_dimension(project, "cpu-model")
    script = f"{leak} > out"
    assert causes(project.check("NONDETERMINISTIC", script, "--vary all --runs 2", seed)) == [cause]
    project.check("DETERMINISTIC", script, "--runs 3", seed)


def test_the_inode_of_a_new_file(project):
    script = "for i in $(seq 9); do touch $i; done; stat -c %i 9 > out"
    assert causes(project.check("NONDETERMINISTIC", script, "--vary all")) == ["INODE"]


def test_turkish_rules_of_case(project):
    script = "echo title | sed 's/.*/\\U&/' > out"
    project.check("DETERMINISTIC", script, "--vary all --runs 2")
    finding = only_finding(project.check("NONDETERMINISTIC", script, "--vary all"))
    assert (finding["cause"], finding["remedy"]) == ("LOCALE", "set LC_ALL=C")


def test_code_for_the_older_processor_runs_and_handlers_still_work(project):
    require("gcc")
    require_dimension(project, "cpu-model")
    body = """
        sigset_t all;
        sigfillset(&all);
        sigprocmask(SIG_BLOCK, &all, 0);
        signal(SIGSEGV, Leave);
        unsigned a, b, c, d;
        __get_cpuid(1, &a, &b, &c, &d);
        sigprocmask(SIG_UNBLOCK, &all, 0);
        *(volatile int*)8 = a;
    """
    leave = '#include <cpuid.h>\nvoid Leave(int n) { _exit(write(1, "ok", 2) != 2); }'
    project.write("a.c", f"{HEAD}{leave}\nint main(void) {{ {body} }}")
    script = "gcc -O3 -march=native a.c -o a && ./a > out"
    check = project.check("DETERMINISTIC", script, "--vary all --runs 4 --output out")
    assert "cpu-model" in check["varied"]


def test_leftovers(project):
    project.write("input", "line")
    check = project.check(
        "NONDETERMINISTIC", "cat input >> out", "--vary all --runs 2 --no-explain"
    )
    assert len(check["runs"]) == 3
    project.run("explain", "last", status=1)
    assert "what an earlier build left behind, confirmed" in project.run("show", "last").stdout
    project.run("replay", "last")

    project.write("Makefile", "out: input\n\tcat input >> out\n")
    assert "leftovers" in project.check("DETERMINISTIC", ["make"], "--vary all --runs 2")["varied"]
    check = project.check("DETERMINISTIC", "mkdir new && cp input new", "--vary all --runs 2")
    assert "leftovers" not in check["varied"]
    assert any("fails where it has run before" in note for note in check["notes"])


def test_advice_fits_the_language(project):
    require("rustc")
    code = """fn main() { println!("{:?}", (0..9).collect::<std::collections::HashSet<_>>()); }"""
    project.write("a.rs", code)
    project.environment["RUSTUP_HOME"] = os.environ.get(
        "RUSTUP_HOME", os.path.expanduser("~/.rustup")
    )
    project.shell("rustc a.rs")
    finding = only_finding(project.check("NONDETERMINISTIC", "./a > out"))
    assert finding["cause"] == "RANDOM"
    assert "BTreeMap" in finding["remedy"]
