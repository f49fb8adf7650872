"""Every dimension can be varied, held still and named."""

import sys

import pytest

from project import causes, digests, only_finding, require

PYTHON = sys.executable

# A leak of each dimension, by several routes.
LEAKS = [
    ("pid", "PROCESS_ID", "echo $$"),
    ("pid", "PROCESS_ID", f"env -i {PYTHON} -c 'import os; print(os.getpid())'"),
    ("time", "TIME", "date +%s%N"),
    ("time", "TIME", "date -u +%Y"),
    ("time", "TIME", "echo a > /dev/shm/new; stat -c %y /dev/shm/new; rm /dev/shm/new"),
    ("time", "TIME", "echo a > new; gzip -c new | od -x; rm new"),
    ("random", "RANDOM", "head -c 3000000 /dev/urandom | cksum"),
    ("random", "RANDOM", "basename $(mktemp -u)"),
    ("random", "RANDOM", "basename $(mktemp); basename $(mktemp -d -t XXX)"),
    ("random", "RANDOM", "cat /proc/sys/kernel/random/uuid"),
    ("random", "RANDOM", f"{PYTHON} -c 'import uuid; print(uuid.uuid4())'"),
    ("hash-seed", "HASH_SEED", f"{PYTHON} -c 'print(set(\"abcdefghij\"))'"),
    ("hash-seed", "HASH_SEED", f"{PYTHON} -E -c 'print(set(\"abcdefghij\"))'"),
    ("heap", "HEAP_ORDER", f"{PYTHON} -c 'print(object())'"),
    ("threads", "THREADS", "for i in 1 2 3; do echo $i & done; wait"),
    ("threads", "THREADS", "seq 4 | xargs -P4 -n1 echo"),
    ("path", "BUILD_PATH", "pwd -P"),
    ("path", "BUILD_PATH", "basename $PWD"),
    ("file-time", "FILE_TIME", "stat -c %Y inputs/a"),
    ("file-time", "FILE_TIME", "cp -p inputs/a b; stat -c %Y b; rm b"),
    ("file-time", "FILE_TIME", "gzip -c inputs/a | od -x"),
    ("directory-order", "DIRECTORY_ORDER", "find inputs -type f"),
    ("locale", "LOCALE", "printf 'a\\nB\\nc\\n' | sort"),
    ("locale", "LOCALE", "date -d @0 +%F"),
    ("environment", "ENVIRONMENT", "uname -n"),
    ("environment", "ENVIRONMENT", "whoami"),
    ("environment", "ENVIRONMENT", "umask"),
]


@pytest.fixture
def inputs(project):
    for name in "abcde":
        project.write(f"inputs/{name}", name)


@pytest.mark.usefixtures("inputs")
@pytest.mark.parametrize(("dimension", "cause", "leak"), LEAKS, ids=range(len(LEAKS)))
def test_a_leak_is_named_and_can_be_held(project, dimension, cause, leak, seed):
    script = f"({leak}) > out"
    check = project.check("NONDETERMINISTIC", script, "--vary all --runs 2", seed)
    assert cause in causes(check)
    # A date depends on the time zone too.
    assert set(causes(check)) - {cause} <= ({"LOCALE"} if "%y" in leak else set())
    assert all(finding["confirmed"] for finding in check["findings"])

    # An earlier run's files take a held random name, and move what a held heap holds.
    options = f"--vary all,-{dimension},-locale,-leftovers --runs 3"
    held = project.check("DETERMINISTIC", script, options, seed)
    assert dimension not in held["varied"]


@pytest.mark.usefixtures("inputs")
def test_every_cause_of_several_is_found(project, seed):
    script = "{ echo $$; date -u +%F; pwd; ls -U inputs; uname -n; mktemp -u XXXX; } > out"
    check = project.check("NONDETERMINISTIC", script, "--vary all", seed)
    assert causes(check) == sorted(
        ["PROCESS_ID", "TIME", "BUILD_PATH", "DIRECTORY_ORDER", "ENVIRONMENT", "RANDOM"]
    )


def test_host_dimensions_are_held_by_default(project):
    check = project.check("DETERMINISTIC", "{ pwd; ls -U; uname -n; } > out", "--runs 3")
    assert sorted(check["varied"]) == [
        *("elapsed-time", "hash-seed", "heap", "memory"),
        *("pid", "random", "threads", "time"),
    ]


def test_a_seed_repeats_conditions_and_outputs(project):
    def runs(seed):
        script = "{ echo $$; head -c 9 /dev/urandom; pwd; } > out"
        check = project.check("NONDETERMINISTIC", script, "--vary all,-time --no-explain", seed)
        # The fourth run holds nothing still.
        return [digests(run) for run in check["runs"][:3]]

    assert runs(5) == runs(5) != runs(6)


def test_what_moves_the_heap_is_not_blamed_for_a_heap_bug(project, seed):
    project.write(
        "order.py",
        """
        import os
        class Node: pass
        padding = [Node() for _ in range(sum(map(ord, os.getcwd() + os.uname().nodename)) % 50)]
        nodes = {Node(): i for i in range(8)}
        print([nodes[node] for node in set(nodes)])
        """,
    )
    check = project.check("NONDETERMINISTIC", f"{PYTHON} order.py > out", "--vary all", seed)
    assert causes(check) == ["HEAP_ORDER"]


def test_a_source_beyond_control_gets_no_name(project, seed):
    # Two outcomes, so that repeats agree by chance half the time.
    script = "echo $(($(cat /proc/uptime /proc/stat | cksum | cut -d' ' -f1) / 7 % 2)) > out"
    finding = only_finding(project.check("NONDETERMINISTIC", script, "--runs 24", seed))
    assert (finding["cause"], finding["confirmed"]) == ("UNKNOWN", False)


def test_an_address_that_only_the_system_moves_is_found(project):
    require("gcc")
    project.write("a.c", 'int printf(const char*, ...);\nint x;\nint main() { printf("%p", &x); }')
    project.shell("gcc -pie -fPIE a.c -o a")
    assert causes(project.check("NONDETERMINISTIC", "./a > out")) == ["HEAP_ORDER"]


@pytest.mark.parametrize("work", ["sleep 0.1", "true", "gcc -O2 -c job.c -o /dev/null"])
def test_jobs_of_equal_length_end_in_the_seeds_order(project, work, seed):
    require("gcc")
    project.write("job.c", "int f(void) { return 1; }")
    project.write("Makefile", f"all: a b\na b:\n\t{work}\n\techo $@ >> order\n")
    command = ["make", "-s", "-j2"]
    options = "--vary threads --runs 2 --no-explain"
    checks = [project.check("NONDETERMINISTIC", command, options, seed) for _ in range(3)]
    assert {check["findings"][0]["differences"][0] for check in checks} == {
        "line 1, only the order of lines  a | b"
    }
    project.check("DETERMINISTIC", command, "--vary none --runs 4", seed)


def test_what_the_command_sets_is_never_overridden(project):
    script = f"""
        PYTHONHASHSEED=0 {PYTHON} -c 'print(set("abcdefgh"))' > set
        printf 'a\\nB\\n' | LC_COLLATE=C sort > collate
        printf 'a\\nB\\n' | LANG=C sort > lang
    """
    project.check("DETERMINISTIC", script, "--vary all --runs 4")


def test_an_inherited_hash_seed_is_kept_and_reported(project):
    project.environment["PYTHONHASHSEED"] = "7"
    script = f"test $PYTHONHASHSEED = 7 && {PYTHON} -c 'print(set(\"abcdefgh\"))' > out"
    check = project.check("DETERMINISTIC", script, "--runs 2")
    assert "hash-seed" not in check["varied"]
    assert any("PYTHONHASHSEED" in note for note in check["notes"])


WAITS = {
    "busy": f"{PYTHON} -c 'import time\nend = time.time() + .2\nwhile time.time() < end: pass'",
    "sleeping": f"{PYTHON} -c 'import time\nend = time.time() + .2\n"
    "while time.time() < end: time.sleep(.05)'",
    "date": "end=$(($(date +%s) + 1)); while [ $(date +%s) -lt $end ]; do sleep 0.2; done",
    "event": f"{PYTHON} -c 'import threading; threading.Event().wait(.1)'",
    "semaphore": f"{PYTHON} -c 'import multiprocessing as m; m.Semaphore(0).acquire(timeout=.1)'",
    "pool": f"{PYTHON} -c 'import multiprocessing as m; m.Pool(2).map(abs, range(9))'",
    "polled child": f'{PYTHON} -c \'import subprocess as s\np = s.Popen("true")\n'
    "while p.poll() is None: pass'",
    "sibling": "(until [ -e flag ]; do sleep 0.02; done) & touch flag & wait",
    "pipe": "yes | head -n 100000 | sort | tail -n 1",
    "newer file": "touch a; sleep 0.02; touch b; test b -nt a",
}


@pytest.mark.parametrize("wait", WAITS.values(), ids=WAITS.keys())
def test_waiting_still_ends_under_a_held_clock_and_a_forced_order(project, wait):
    project.check("DETERMINISTIC", f"{wait} && echo done > out", "--runs 3 --timeout 60s")


def test_the_second_heap_reverses_every_comparison(project, seed):
    require("gcc")
    project.write(
        "a.c",
        r"""
        #include <stdio.h>
        #include <stdlib.h>
        int main(void) {
          char* last = malloc(1);
          for (int i = 1; i < 3000; ++i) {
            char* next = i % 7 ? malloc(i * i % 5000) : aligned_alloc(64, 128);
            putchar(next < last ? '<' : '>');
            if (i % 3 == 0) free(last);
            last = next;
          }
        }
        """,
    )
    project.shell("gcc a.c -o a")
    script = "./a > out"
    options = "--vary heap --runs 2 --no-explain"
    diff = only_finding(project.check("NONDETERMINISTIC", script, options, seed))["diff"]
    first, second = (line[1:] for line in diff.splitlines()[3:] if line[0] in "+-")
    assert len(first) == 2999
    assert all(a != b for a, b in zip(first, second, strict=True))


def test_the_second_heap_inverts_llvms_hash_of_a_pointer(project, seed):
    """Also for a pointer into a block, as LLVM puts an instruction after its operands."""
    require("gcc")
    project.write(
        "a.c",
        r"""
        #include <stdio.h>
        #include <stdlib.h>
        int main(void) {
          for (size_t i = 0; i < 3000; ++i) {
            size_t size = 49 + i * i % 208, p = (size_t)malloc(size) + i % size;
            printf("%zu ", (p >> 4 ^ p >> 9) % 128);
          }
        }
        """,
    )
    project.shell("gcc a.c -o a")
    options = "--vary heap --runs 2 --no-explain"
    diff = only_finding(project.check("NONDETERMINISTIC", "./a > out", options, seed))["diff"]
    first, second = (line[1:].split() for line in diff.splitlines()[3:] if line[0] in "+-")
    assert len(set(first)) == 128
    assert [int(a) ^ int(b) for a, b in zip(first, second, strict=True)] == [127] * 3000


@pytest.mark.parametrize("size", [64, 80])
def test_two_runs_reorder_a_small_unordered_set_of_pointers(project, seed, size):
    """With addresses drawn at random, little more than half of these sets change their order."""
    require("g++")
    project.write(
        "a.cc",
        r"""
        #include <cstdio>
        #include <unordered_set>
        struct Node { char name; char rest[SIZE - 1]; };
        int main() {
          for (int i = 0; i < 400; ++i, putchar(' ')) {
            std::unordered_set<Node*> nodes;
            for (char name : {'a', 'b', 'c', 'd', 'e'}) nodes.insert(new Node{name});
            for (Node* node : nodes) putchar(node->name);
          }
        }
        """,
    )
    project.shell(f"g++ -DSIZE={size} a.cc -o a")
    options = "--vary heap --runs 2 --no-explain"
    diff = only_finding(project.check("NONDETERMINISTIC", "./a > out", options, seed))["diff"]
    first, second = (line[1:].split() for line in diff.splitlines()[3:] if line[0] in "+-")
    assert sum(a != b for a, b in zip(first, second, strict=True)) > 0.85 * 400


C_LEAKS = {
    "nftw": ("DIRECTORY_ORDER", 'nftw("inputs", show, 4, FTW_PHYS);'),
    "glob": ("DIRECTORY_ORDER", 'glob_t g; glob("*/*", GLOB_NOSORT, 0, &g); puts(*g.gl_pathv);'),
    "tmpnam": ("RANDOM", "puts(tmpnam(0));"),
}


@pytest.mark.usefixtures("inputs")
@pytest.mark.parametrize(("cause", "code"), C_LEAKS.values(), ids=C_LEAKS.keys())
def test_what_libc_does_by_itself_is_varied_too(project, cause, code):
    require("gcc")
    headers = "".join(f"#include <{name}.h>\n" for name in ("ftw", "glob", "stdio"))
    show = "int show(const char* p, const struct stat* s, int t, struct FTW* f) {return !puts(p);}"
    project.write("a.c", f"{headers}{show}\nint main(void) {{ {code} }}")
    project.shell("gcc -D_GNU_SOURCE a.c -o a 2>&1")
    assert causes(project.check("NONDETERMINISTIC", "./a > out", "--vary all")) == [cause]


def test_a_time_that_the_command_chose_is_not_aged(project):
    project.write("a", "text")
    script = "cp a b; touch -d @1700000000 b; gzip b"
    project.check("DETERMINISTIC", script, "--vary all --runs 4")


def test_a_time_budget_is_elapsed_time(project):
    code = "import time; t = time.time(); n = 0\nwhile time.time() < t + .01: n += 1\nprint(n)"
    check = project.check("NONDETERMINISTIC", f"{PYTHON} -c '{code}' > out")
    assert causes(check) == ["ELAPSED_TIME"]


def test_jobs_that_share_a_file_are_made_to_overlap(project, seed):
    project.write("Makefile", "all: a b\na b:\n\t/bin/echo $@ > shared && cp shared $@\n")
    check = project.check("NONDETERMINISTIC", ["make", "-j2"], "--output a --output b", seed)
    assert set(causes(check)) == {"THREADS"}


def test_a_helper_that_the_command_polls_for_gets_its_turn(project):
    poll = "for i in $(seq 100); do [ -f out ] && exit; sleep .1; done; false"
    project.check("DETERMINISTIC", f"sh -c 'echo 1 > out' & {poll}", "--runs 2")


def test_a_descriptor_that_runs_cannot_share_is_refused(project):
    errors = project.run("check", "--", "cp", "/dev/fd/63", "out", status=2).stderr
    assert "cannot share /dev/fd/63" in errors


def test_a_stream_of_random_bytes_has_no_end(project):
    script = "test $(od -v -An -tx8 -w8 -N 1200000 /dev/urandom | wc -l) = 150000 && echo a > out"
    project.check("DETERMINISTIC", script, "--runs 2")
