"""Threads inside a process take turns: races show in two runs, repeat, and nothing hangs."""

import subprocess
import sys
from pathlib import Path

import pytest

from project import only_finding, require

HEAD = """
    #include <atomic>
    #include <condition_variable>
    #include <cstdio>
    #include <future>
    #include <mutex>
    #include <thread>
    #include <threads.h>
    #include <unistd.h>
    #include <vector>
    std::mutex lock;
    std::atomic<int> shared;
    int plain;
    void Say(int number) { std::scoped_lock guard(lock); printf("%d ", number); }
    template <typename Work> void Pool(int count, Work work) {
      std::vector<std::jthread> pool;
      for (int i = 0; i < count; ++i) pool.emplace_back(work, i);
    }
"""
RACES = {
    "fixed shares": "Pool(2, Say);",
    "no lock": 'Pool(3, [](int i) { printf("%d ", i); });',
    "queue under a lock": """
        const auto take = [] { std::scoped_lock guard(lock); return plain++; };
        Pool(3, [&](int) { for (int i; (i = take()) < 9;) Say(i); });
    """,
    "atomic queue": "Pool(3, [](int) { for (int i; (i = shared++) < 9;) Say(i); });",
    "creator against its thread": "std::jthread other(Say, 1); Say(0);",
    "futures": "auto a = std::async(Say, 1), b = std::async(Say, 2);",
    "broadcast": """
        std::condition_variable all;
        Pool(4, [&](int i) {
          std::unique_lock guard(lock);
          if (++plain == 4) all.notify_all();
          all.wait(guard, [] { return plain == 4; });
          printf("%d ", i);
        });
    """,
    "C11": """
        static mtx_t mutex;
        mtx_init(&mutex, mtx_plain);
        thrd_t all[3];
        for (long i = 0; i < 3; ++i) thrd_create(all + i, [](void* own) {
          return mtx_lock(&mutex) + printf("%ld ", (long)own) + mtx_unlock(&mutex);
        }, (void*)i);
        for (thrd_t each : all) if (thrd_join(each, &plain) != thrd_success || plain != 2) return 1;
    """,
    "OpenMP": """
        #pragma omp parallel for num_threads(3)
        for (int i = 0; i < 3; ++i) printf("%d ", i);
    """,
    "OpenMP's queue": """
        #pragma omp parallel for num_threads(3) schedule(dynamic)
        for (int i = 0; i < 12; ++i) printf("%d ", i);
    """,
}
# In a static program, threads change turns only at system calls.
STATIC_RACES = ["fixed shares", "no lock", "creator against its thread", "futures", "C11"]
# Nothing in these is a point at which a thread could step aside.
WORK = """
    static int results[400];
    static std::atomic<int> done;
    const auto compute = [](int steps) {{ for (volatile int k = 0; k < steps;) k = k + 1; }};
    Pool(6, [&](int own) {{
      compute(10'000'000);
      for (int i = {first}; i < 400; i = {next}) {{
        compute(100000 + i % 7 * 30000);
        results[{place}] = i;
      }}
    }});
    for (int each : results) printf("%d ", each);
"""
UNBROKEN = {
    "results in order of arrival": WORK.format(first="shared++", next="shared++", place="done++"),
    "pool that lives on": """
        static std::condition_variable changed;
        static int results[400], idle;
        static std::atomic<int> done;
        for (int count = 0; count < 4; ++count) std::thread([] {
          for (int i; (i = shared++) < 400; results[done++] = i)
            for (volatile int k = 0; k < 200000;) k = k + 1;
          std::unique_lock guard(lock);
          ++idle;
          changed.notify_all();
          changed.wait(guard, [] { return false; });
        }).detach();
        std::unique_lock guard(lock);
        changed.wait(guard, [] { return idle == 4; });
        _exit(write(1, results, sizeof results) < 0);
    """,
    "results in their places": WORK.format(first="shared++", next="shared++", place="i"),
    "work divided beforehand": WORK.format(first="own", next="i + 6", place="i"),
}
WAITS = {
    "spin": "std::jthread a([] { while (!shared) {} }), b([] { shared = 1; });",
    "spin on the creator": "std::jthread a([] { while (!shared) {} }); shared = 1;",
    "creator spins": "std::jthread a([] { shared = 1; }); while (!shared) {}",
    "yield": "Pool(4, [](int i) { while (shared != 3 - i) std::this_thread::yield(); ++shared; });",
    "polling with a lock": """
        const auto get = [] { std::scoped_lock guard(lock); return plain; };
        Pool(2, [&](int i) { while (get() != 1 - i) {} std::scoped_lock guard(lock); ++plain; });
    """,
    "pipes": """
        int ends[2][2];
        if (pipe(ends[0]) + pipe(ends[1]) + write(ends[0][1], "x", 1) != 1) return 1;
        Pool(2, [&](int i) {
          for (char c, n = 0; n < 100 && read(ends[i][0], &c, 1); ++n)
            if (write(ends[1 - i][1], &c, 1) != 1) return;
        });
    """,
    "many threads": "Pool(300, [](int) { ++shared; while (shared < 300) usleep(30000); });",
    "exit from a thread": "Pool(3, [](int) { pthread_exit(nullptr); });",
    "fork from a thread": 'Pool(3, [](int) { if (system("true") || !fork()) _exit(0); });',
    "time-out": """
        std::condition_variable never;
        Pool(2, [&](int) {
          std::unique_lock guard(lock);
          never.wait_for(guard, std::chrono::milliseconds(30), [] { return false; });
        });
    """,
}


def build(folder, *options):
    """Makes a program that runs the piece of code that its argument names."""
    require("g++")
    pieces = "".join(
        f'if (std::string(words[1]) == "{name}") {{\n{code}\n}}\n'
        for name, code in (RACES | UNBROKEN | WAITS).items()
    )
    (folder / "a.cc").write_text(f'{HEAD}int main(int, char** words) {{\n{pieces}puts("end"); }}')
    subprocess.run(["g++", "-std=c++20", *options, "a.cc", "-o", "a"], cwd=folder, check=True)
    return str(folder / "a")


@pytest.fixture(scope="module")
def program(tmp_path_factory):
    return build(tmp_path_factory.mktemp("threads"), "-g", "-fopenmp")


@pytest.fixture(scope="module")
def static_program(tmp_path_factory):
    return build(tmp_path_factory.mktemp("static"), "-static")


def source_at(program, site):
    return Path(f"{program}.cc").read_text().splitlines()[int(site.rpartition(":")[2]) - 1]


def assert_race_repeats(project, command, seed):
    finding = only_finding(project.check("NONDETERMINISTIC", command, "--runs 2 --output -", seed))
    assert (finding["cause"], finding["confirmed"]) == ("THREADS", True)
    for _ in range(3):
        project.run("replay", "last")
    return finding


@pytest.mark.parametrize("race", RACES)
def test_a_race_shows_in_two_runs_and_repeats(project, program, race, seed):
    finding = assert_race_repeats(project, [program, race], seed)
    if race == "atomic queue":
        assert ["void Say(" in source_at(program, site) for site in finding["candidates"]] == [True]
    if race == "no lock":
        assert "pool.emplace_back" in source_at(program, finding["candidates"][0])
    if race == "OpenMP":
        assert (finding["remedy"], finding["remedy_runs"]) == ("set OMP_THREAD_LIMIT=1", 4)


@pytest.mark.parametrize("race", STATIC_RACES)
def test_a_race_in_a_static_program(project, static_program, race, seed):
    assert_race_repeats(project, [static_program, race], seed)


@pytest.mark.parametrize("kind", ["program", "static_program"])
@pytest.mark.parametrize(
    ("work", "verdict", "runs"),
    [
        ("results in order of arrival", "NONDETERMINISTIC", 3),
        ("pool that lives on", "NONDETERMINISTIC", 3),
        ("results in their places", "DETERMINISTIC", 3),
        ("work divided beforehand", "DETERMINISTIC", 2),
    ],
)
def test_a_queue_that_one_thread_drains_gets_a_free_run(
    project, request, kind, work, verdict, runs
):
    check = project.check(verdict, [request.getfixturevalue(kind), work], "--runs 2 --output -")
    assert len(check["runs"]) == runs
    assert [each["cause"] for each in check["findings"]] == ["THREADS"] * (
        verdict != "DETERMINISTIC"
    )


def test_a_drained_queue_cannot_pass_if_the_budget_has_no_room_for_the_free_run(project, program):
    command = ["sh", "-c", f"sleep 5; {program} 'results in order of arrival'"]
    check = project.check("INCOMPLETE", command, "--runs 2 --jobs 2 --budget 10s --output -")
    assert len(check["runs"]) == 2
    assert [gap["kind"] for gap in check["gaps"]] == ["UNCONTROLLED_PROGRAM"]


@pytest.mark.parametrize("kernel_links", ["-fopenmp", ""])
def test_openmp_in_the_constructor_of_a_loaded_library(project, kernel_links):
    require("gcc")
    project.write(
        "kernel.c",
        """
        int sum;
        __attribute__((constructor)) void Add(void) {
          #pragma omp parallel for schedule(dynamic) num_threads(2)
          for (int i = 0; i < 9; ++i) {
            #pragma omp critical
            sum += i;
          }
        }
        """,
    )
    project.write("main.c", '#include <dlfcn.h>\nint main() { return !dlopen("./outer.so", 2); }')
    project.shell(
        f"gcc -fopenmp -fPIC -c kernel.c && gcc -shared {kernel_links} kernel.o -o kernel.so && "
        "gcc -shared -Wl,--no-as-needed ./kernel.so -lgomp -o outer.so && gcc main.c -o main"
    )
    project.check("DETERMINISTIC", "./main && echo a > out", "--runs 3 --timeout 20s")


def test_a_race_between_pythons_threads(project, seed):
    code = """
        from concurrent.futures import ThreadPoolExecutor
        import threading
        everyone, results = threading.Barrier(3), []
        def work(number):
            everyone.wait()
            results.append(number)
        with ThreadPoolExecutor(3) as pool:
            pool.map(work, range(3))
        print(results)
    """
    project.write("a.py", code)
    assert_race_repeats(project, [sys.executable, "a.py"], seed)


@pytest.mark.parametrize("wait", WAITS)
def test_a_wait_that_no_hook_sees_ends(project, program, wait):
    project.check("DETERMINISTIC", [program, wait], "--runs 3 --timeout 60s --output -")


@pytest.mark.parametrize("wait", WAITS)
def test_a_wait_in_a_static_program_ends(project, static_program, wait):
    project.check("DETERMINISTIC", [static_program, wait], "--runs 3 --timeout 60s --output -")
