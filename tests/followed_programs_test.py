"""Static programs and Go's get the conditions of any other, and their files are on record."""

import socket
import subprocess

import pytest

from project import causes, hiding_gaps, only_finding, require, require_dimension

HEADERS = (
    "arpa/inet.h dirent.h pthread.h signal.h stdio.h stdlib.h string.h sys/auxv.h sys/random.h "
    "sys/stat.h sys/sysinfo.h sys/time.h sys/timerfd.h sys/utsname.h sys/wait.h time.h unistd.h "
    "fcntl.h semaphore.h cpuid.h"
)
LEAKS = {
    "time": ("TIME", 'printf("%ld", time(0) / 86400);'),
    "gettimeofday": ("TIME", 'struct timeval t; gettimeofday(&t, 0); printf("%ld", t.tv_usec);'),
    "getrandom": ("RANDOM", 'long r; getrandom(&r, 8, 0); printf("%ld", r);'),
    "urandom": ("RANDOM", 'long r; fread(&r, 8, 1, fopen("/dev/urandom", "r")); printf("%ld", r);'),
    "auxv": ("RANDOM", 'printf("%ld", *(long*)getauxval(AT_RANDOM));'),
    "mtime": ("FILE_TIME", 'struct stat s; stat("inputs/a", &s); printf("%ld", s.st_mtime);'),
    "listing": (
        "DIRECTORY_ORDER",
        'DIR* d = opendir("inputs"); for (struct dirent* e; e = readdir(d);) puts(e->d_name);',
    ),
    "host": ("ENVIRONMENT", "struct utsname u; uname(&u); puts(u.nodename);"),
    "memory": ("MEMORY_SIZE", 'struct sysinfo s; sysinfo(&s); printf("%lu", s.totalram);'),
    "meminfo": ("MEMORY_SIZE", 'char l[99]; puts(fgets(l, 99, fopen("/proc/meminfo", "r")));'),
    "cpus": ("CPU_COUNT", 'printf("%ld", sysconf(_SC_NPROCESSORS_ONLN));'),
    "user": ("ENVIRONMENT", 'printf("%d", getuid());'),
    "heap": ("HEAP_ORDER", 'printf("%p", malloc(1));'),
    "large block": ("HEAP_ORDER", 'printf("%p", malloc(1 << 20));'),
    "stack": ("HEAP_ORDER", 'printf("%p", &count);'),
    "fresh block": ("UNINITIALISED_MEMORY", "fwrite(malloc(5000) + 99, 1, 4, stdout);"),
    "budget": (
        "ELAPSED_TIME",
        "struct timespec a, b; long n = 0; clock_gettime(CLOCK_MONOTONIC, &a);"
        "do clock_gettime(CLOCK_MONOTONIC, &b), ++n;"
        'while ((b.tv_sec - a.tv_sec) * 1e9 + b.tv_nsec - a.tv_nsec < 2e7); printf("%ld", n);',
    ),
    "child": ("TIME", 'if (fork()) wait(0); else execl(words[0], "", "time", NULL);'),
    "dynamic child": ("TIME", 'system("date -u +%s");'),
    "child without the library": (
        "TIME",
        'execle("/bin/date", "date", "-u", "+%s", NULL, (char*[]){0});',
    ),
}
OTHERS = {
    "renames": 'FILE*f = fopen("t", "w"); fprintf(f, "%ld", time(0)); fclose(f); rename("t", "u");',
    "dies": "abort();",
    "processor": 'int a, b, c, d; __cpuid(1, a, b, c, d); printf("%x", a);',
    "variables": """
        if (getenv("MALLOC_PERTURB_") || !getenv("HOME")) abort();
        long* entry = (long*)words + count + 1;
        while (*entry++) {}
        for (; *entry != AT_PAGESZ; entry += 2) if (*entry == AT_NULL) abort();
    """,
    "waits after many readings": """
        struct timespec end;
        for (int i = 0; i < 2500; ++i) clock_gettime(CLOCK_MONOTONIC, &end);
        for (int i = 0; i < 100; ++i) {
          clock_gettime(CLOCK_MONOTONIC, &end);
          clock_nanosleep(CLOCK_MONOTONIC, TIMER_ABSTIME, &end, 0);
        }
    """,
    "waits": """
        pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
        pthread_cond_t never = PTHREAD_COND_INITIALIZER;
        struct timespec end = {time(0) + 1};
        pthread_mutex_lock(&lock);
        pthread_cond_timedwait(&never, &lock, &end);
        struct timeval now;
        gettimeofday(&now, 0);
        puts(now.tv_sec >= end.tv_sec ? "late" : "early");
    """,
    "shares a deadline": """
        static sem_t posted;
        static struct timespec end;
        end.tv_sec = time(0) + 30;
        void* wait_for_post(void* none) { if (sem_timedwait(&posted, &end)) abort(); }
        pthread_t threads[2];
        for (int i = 0; i < 2; ++i) pthread_create(threads + i, 0, wait_for_post, 0), usleep(1e5);
        for (int i = 0; i < 2; ++i) sem_post(&posted);
        for (int i = 0; i < 2; ++i) pthread_join(threads[i], 0);
    """,
    "sets a timer": """
        long timer = timerfd_create(CLOCK_REALTIME, 0);
        timerfd_settime(timer, TFD_TIMER_ABSTIME, &(struct itimerspec){{0}, {time(0) + 1}}, 0);
        read(timer, &timer, 8);
    """,
    "stamps": """
        futimens(creat("now", 0644), (struct timespec[]){{time(0)}, {time(0)}});
        close(creat("fixed", 0644));
        utimensat(AT_FDCWD, "fixed", (struct timespec[]){{17e8}, {17e8}}, 0);
        struct stat own;
        stat("now", &own);
        if (own.st_uid != geteuid()) abort();
    """,
    "calls": """
        struct sockaddr_in to = {AF_INET, htons(atoi(words[2])), {inet_addr("127.0.0.1")}};
        printf("%d", connect(socket(AF_INET, SOCK_STREAM, 0), (void*)&to, sizeof to));
    """,
}


@pytest.fixture(scope="module", params=["-static", "-static-pie"])
def tool(request, tmp_path_factory):
    """Runs the piece of code that its argument names."""
    require("gcc")
    folder = tmp_path_factory.mktemp("static")
    pieces = {name: code for name, (_, code) in LEAKS.items()} | OTHERS
    text = "".join(f"#include <{name}>\n" for name in HEADERS.split())
    text += "int main(int count, char** words) {\n"
    text += "".join(
        f'if (!strcmp(words[1], "{name}")) {{ {code} }}\n' for name, code in pieces.items()
    )
    (folder / "a.c").write_text(text + "}")
    subprocess.run(["gcc", "-w", request.param, "a.c", "-o", "tool"], cwd=folder, check=True)
    return str(folder / "tool")


@pytest.mark.parametrize("leak", LEAKS)
def test_a_leak_is_named(project, tool, leak):
    for name in "abc":
        project.write(f"inputs/{name}", name)
    check = project.check("NONDETERMINISTIC", f"{tool} '{leak}' > out", "--vary all --runs 2")
    assert (causes(check), check["gaps"]) == ([LEAKS[leak][0]], [])


def test_it_sees_the_other_processor(project, tool):
    require_dimension(project, "cpu-model")
    check = project.check("NONDETERMINISTIC", f"{tool} processor > out", "--vary all --runs 2")
    assert causes(check) == ["CPU_MODEL"]


def test_a_difference_is_followed_back_through_its_files(project, tool):
    check = project.check("NONDETERMINISTIC", f"{tool} renames; cat u > out; rm u", "--runs 2")
    assert (only_finding(check)["stage"], causes(check)) == ("tool", ["TIME"])


def test_its_status_and_its_deadlines_are_its_own(project, tool):
    script = f"{tool} dies; test $? = 134 && {tool} waits > out && grep late out"
    script += f" && {tool} 'shares a deadline' && {tool} 'sets a timer' && {tool} variables"
    script += f" && {tool} 'waits after many readings'"
    assert project.check("DETERMINISTIC", script, "--runs 3 --timeout 30s")["gaps"] == []


def test_its_files_have_its_owner_and_the_times_that_it_set(project, tool):
    script = f"{tool} stamps && sleep .2 && stat -c %Y fixed > out && test out -nt now"
    assert "environment" in project.check("DETERMINISTIC", script, "--vary all --runs 2")["varied"]


def test_its_call_of_a_daemon_is_a_gap(project, tool):
    with socket.create_server(("127.0.0.1", 0)) as daemon:
        script = f"{tool} calls {daemon.getsockname()[1]} > out"
        check = project.check("INCOMPLETE", script, "--runs 2")
    assert [gap["kind"] for gap in hiding_gaps(check)] == ["DAEMON"]


# The time-out is over six times what the work takes, and getrusage tells the true CPU time.
GO_TIME_OUT = """
    package main
    import ("fmt"; "os"; "os/exec"; "syscall"; "time")
    func used() time.Duration {
      var usage syscall.Rusage
      syscall.Getrusage(syscall.RUSAGE_SELF, &usage)
      return time.Duration(usage.Utime.Nano() + usage.Stime.Nano())
    }
    var sum int
    func main() {
      if len(os.Args) > 2 {
        child := exec.Command(os.Args[0], os.Args[1])
        child.Stdout = os.Stdout
        child.Run()
        return
      }
      start := time.Now()
      for last := start; os.Args[1] == "computes" && used() < 200*time.Millisecond; {
        for i := 0; i < 10000000; i++ { sum += i }
        now := time.Now()
        if now.Before(last) { panic("the clock went back") }
        last = now
      }
      if os.Args[1] == "waits" { time.Sleep(200 * time.Millisecond) }
      fmt.Println(time.Since(start) > 1300*time.Millisecond)
    }
"""


@pytest.mark.soak
def test_a_go_program_that_computes_meets_its_time_out(project):
    require("go")
    project.write("gen.go", GO_TIME_OUT)
    project.shell("CGO_ENABLED=0 go build -o gen gen.go")
    for command in ["./gen computes", "./gen computes in-a-child"]:
        check = project.check("NONDETERMINISTIC", f"{command} > out", "--runs 2")
        assert causes(check) == ["ELAPSED_TIME"]
    project.check("DETERMINISTIC", "./gen waits > out", "--runs 2")


@pytest.mark.soak
@pytest.mark.parametrize("with_libc", ["0", "1"])
def test_go(project, with_libc):
    require("go", "gcc")
    project.write(
        "gen.go",
        """
        package main
        import ("fmt"; "os"; "os/exec"; "os/user"; "time")
        func main() {
          user.Current()
          if exec.Command("sh", "-c", "sleep 0.01").Run() != nil { os.Exit(1) }
          if os.Args[1] == "date" { fmt.Println(time.Now().UTC().Format("2006")) }
          if os.Args[1] == "user" { fmt.Println(os.Getuid()) }
          fmt.Println("end")
        }
        """,
    )
    project.shell(f"CGO_ENABLED={with_libc} go build -o gen gen.go")
    assert project.check("DETERMINISTIC", "./gen nothing > out", "--vary all")["gaps"] == []
    assert causes(project.check("NONDETERMINISTIC", "./gen date > out", "--runs 2")) == ["TIME"]
    check = project.check("NONDETERMINISTIC", "./gen user > out", "--vary all --runs 2")
    assert causes(check) == ["ENVIRONMENT"]
