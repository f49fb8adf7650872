"""A wait for a time on the run's clock ends on time, though that clock is days ahead."""

import pytest

from project import require

PROGRAM = r"""
    #define _GNU_SOURCE
    #include <errno.h>
    #include <pthread.h>
    #include <stdio.h>
    #include <threads.h>
    #include <time.h>
    #include <unistd.h>
    static void* idle(void* unused) { pause(); return unused; }
    int main(void) {
      pthread_t thread;
      cnd_t condition;
      mtx_t mutex;
      struct timespec deadline;
      pthread_create(&thread, NULL, idle, NULL);
      cnd_init(&condition);
      mtx_init(&mutex, mtx_timed);
      mtx_lock(&mutex);
      timespec_get(&deadline, TIME_UTC);
      deadline = (struct timespec){deadline.tv_sec + 1, 0};
      if (!(TIMES_OUT) || time(NULL) < deadline.tv_sec) return 1;
      puts("done");
    }
"""


@pytest.mark.parametrize(
    "times_out",
    [
        "cnd_timedwait(&condition, &mutex, &deadline) == thrd_timedout",
        "mtx_timedlock(&mutex, &deadline) == thrd_timedout",
        "pthread_timedjoin_np(thread, NULL, &deadline) == ETIMEDOUT",
    ],
)
def test_a_deadline_passes(project, times_out):
    require("gcc")
    project.write("a.c", PROGRAM.replace("TIMES_OUT", times_out))
    project.shell("gcc -pthread a.c -o a")
    project.check("DETERMINISTIC", "./a > out", "--runs 2 --timeout 60s")
