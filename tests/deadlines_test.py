"""A wait for a time on the run's clock ends on time, though that clock is days ahead."""

import pytest

from project import require

PROGRAM = r"""
    #define _GNU_SOURCE
    #include <errno.h>
    #include <pthread.h>
    #include <poll.h>
    #include <stdio.h>
    #include <sys/select.h>
    #include <sys/timerfd.h>
    #include <threads.h>
    #include <time.h>
    #include <unistd.h>
    static void* idle(void* unused) { pause(); return unused; }
    static const struct timespec kNap = {0, 100000000};
    #define NAP_UNTIL(nap) ({ while (time(NULL) < deadline.tv_sec) nap; 1; })
    static int rings(struct timespec deadline) {
      const int timer = timerfd_create(CLOCK_REALTIME, 0);
      timerfd_settime(timer, TFD_TIMER_ABSTIME, &(struct itimerspec){{0}, deadline}, NULL);
      return poll(&(struct pollfd){timer, POLLIN}, 1, -1) == 1;
    }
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
        "NAP_UNTIL(ppoll(NULL, 0, &kNap, NULL))",
        "NAP_UNTIL(pselect(0, NULL, NULL, NULL, &kNap, NULL))",
        "rings(deadline) && NAP_UNTIL(thrd_sleep(&kNap, NULL))",
    ],
)
def test_a_deadline_passes(project, times_out):
    require("gcc")
    project.write("a.c", PROGRAM.replace("TIMES_OUT", times_out))
    project.shell("gcc -pthread a.c -o a")
    project.check("DETERMINISTIC", "./a > out", "--runs 2 --timeout 60s")
