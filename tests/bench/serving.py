"""Benchmarks of a server, which they start on this machine."""

import contextlib
import json
import os
import re
import signal
import socket
import statistics
import subprocess
import threading
from collections.abc import Iterator
from pathlib import Path

from project import Project
from python_environments import python_with
from rows import Row, cost_of
from servers import GRPC, STEADY, Site
from waiting import TWO_SECONDS

EXAMPLES = Path(__file__).resolve().parents[2] / "examples"


@contextlib.contextmanager
def site_in(folder: Path) -> Iterator[tuple[Project, Site]]:
    project = Project(folder)
    with contextlib.closing(Site(project)) as site:
        yield project, site


def cache(folder: Path, rounds: int) -> list[Row]:
    with site_in(folder) as (project, site):
        site.serve()
        project.write("a.cc", TWO_SECONDS)
        command = ["g++", "-c", "a.cc", "-o", "a.o"]
        launch = ["compile", "--verbose", "--", *command]
        project.run(*launch)
        assert "from the cache" in project.run(*launch).stderr
        bare, hits = [], []
        for _ in range(rounds):
            bare.append(cost_of(lambda: project.shell(" ".join(command))).wall)
            hits.append(cost_of(lambda: project.run(*launch)).wall)
    plain, hit = statistics.median(bare), statistics.median(hits)
    figures = f"{plain:.2f} s", f"{hit:.3f} s", f"1/{plain / hit:.0f}"
    return [Row("A cache hit on a server", *figures, "at most 1/20", 20 * hit <= plain)]


def clients(folder: Path, _rounds: int) -> list[Row]:
    rows = []
    with site_in(folder) as (project, site):
        for limit in (1000, 20):
            server = site.serve(f"queue = {limit}")
            # Frozen until all are there, so that they do come at once.
            server.process.send_signal(signal.SIGSTOP)
            started = [project.start("check", *STEADY) for _ in range(200)]
            server.process.send_signal(signal.SIGCONT)
            answers = ["".join(client.communicate()) for client in started]
            passed = sum(answer.startswith("DETERMINISTIC") for answer in answers)
            busy = sum("lockstep: busy" in answer for answer in answers)
            failed = len(answers) - passed - busy
            met = failed == 0 and (busy == 0) == (limit >= len(answers))
            rows.append(
                Row(
                    f"200 clients at once, queue of {limit}",
                    f"{passed} pass",
                    f"{busy} busy",
                    f"{failed} fail",
                    "none fails",
                    met,
                )
            )
            server.stop()
    return rows


# Prints the median time of each query, without the start of a program.
TIME_QUERIES = """
import json, statistics, sys, timeit
from find_checks import Service

service = Service(sys.argv[1])
for query in json.loads(sys.argv[2]):
    query["page_size"] = 10
    assert len(service.call("ListChecks", query).checks) == 10, query
    times = timeit.repeat(lambda: service.call("ListChecks", query), number=1, repeat=300)
    print(statistics.median(times))
"""
QUERIES = [
    {},
    {"commit": "c3"},
    {"repository": "r0", "pull_request": 3},
    {"repository": "r1"},
    {"suite": "s1", "verdict": "ERROR"},
    {"verdict": "ERROR"},
    {"repository": "r1", "until": "2020-01-01T00:10:00Z"},
    {"since": "2020-01-01T00:01:00Z", "until": "2020-01-01T00:02:00Z"},
]
# Copies of a real check. The rare verdict is only among the oldest.
ADD_CHECKS = """
    WITH RECURSIVE numbers(n) AS (SELECT 2 UNION ALL SELECT n + 1 FROM numbers WHERE n < ?)
    INSERT INTO checks
      (id, finished, verdict, suite, started_at, repository, commit_hash, pull_request, header,
       body)
    SELECT n, 1, iif(n < 100, 'ERROR', verdict), 's' || (n % 3),
      strftime('%Y-%m-%dT%H:%M:%SZ', 1577836800 + n, 'unixepoch'),
      'r' || (n % 2), 'c' || (n / 10), n / 20, header, body
    FROM numbers, checks WHERE id = 1
"""


def queries(folder: Path, rounds: int) -> list[Row]:
    with site_in(folder) as (project, small), contextlib.closing(Site(project, "large")) as large:
        sites = {small: 1000, large: 100_000}
        for site, count in sites.items():
            site.serve()
            project.run("check", "--server", site.address, *STEADY)
            site.sql(ADD_CHECKS, count)

        def measure(site: Site) -> list[float]:
            command = [
                str(python_with(GRPC)),
                "-B",
                "-c",
                TIME_QUERIES,
                site.address,
                json.dumps(QUERIES),
            ]
            return list(map(float, subprocess.check_output(command, cwd=EXAMPLES).split()))

        taken = [[measure(site) for site in sites] for _ in range(rounds)]
    medians = [
        [statistics.median(each[side][query] for each in taken) for side in (0, 1)]
        for query in range(len(QUERIES))
    ]
    few, many = max(medians, key=lambda pair: pair[1] / pair[0])
    measure_name = f"The worst of {len(QUERIES)} queries, on 1,000 and 100,000 checks"
    return [
        Row(
            measure_name,
            f"{few * 1000:.2f} ms",
            f"{many * 1000:.2f} ms",
            f"{many / few:.2f}",
            "at most 2",
            many <= 2 * few,
        )
    ]


def relay(listener: socket.socket, target: str, sent: list[int]) -> None:
    """Passes one connection on, and counts the bytes that go to the server."""

    def pump(source: socket.socket, sink: socket.socket, counts: list[int]) -> None:
        with contextlib.suppress(OSError):
            while data := source.recv(2**20):
                counts.append(len(data))
                sink.sendall(data)
            sink.shutdown(socket.SHUT_WR)

    with listener.accept()[0] as client, socket.socket(socket.AF_UNIX) as server:
        server.connect(target)
        back = threading.Thread(target=pump, args=(server, client, []))
        back.start()
        pump(client, server, sent)
        back.join()


def upload(folder: Path, _rounds: int) -> list[Row]:
    with (
        site_in(folder) as (project, site),
        socket.create_server(str(folder / "relay"), family=socket.AF_UNIX) as listener,
    ):
        server = site.serve()
        project.shell(
            "head -c 512M /dev/urandom > large; mkdir many;"
            " head -c 512M /dev/urandom | split -b 32K -a 4 - many/"
        )
        megabytes, client_peak = [], 0
        for _ in range(2):
            sent: list[int] = []
            counter = threading.Thread(
                target=relay, args=(listener, site.address.removeprefix("unix:"), sent)
            )
            counter.start()
            client = project.start("check", "--server", f"unix:{folder}/relay", *STEADY)
            _, status, usage = os.wait4(client.pid, 0)
            assert status == 0, client.communicate()
            counter.join()
            megabytes.append(sum(sent) / 1e6)
            client_peak = max(client_peak, usage.ru_maxrss)
        status_text = Path(f"/proc/{server.process.pid}/status").read_text()
        server_peak = int(re.findall(r"VmHWM:\s*(\d+)", status_text)[0])
    first, second = megabytes
    return [
        *(
            Row(
                f"Peak memory of the {who}, for a 1 GiB tree",
                "",
                f"{peak * 1.024e-3:.0f} MB",
                "",
                "under 200 MB",
                peak * 1024 < 200e6,
            )
            for who, peak in [("client", client_peak), ("server", server_peak)]
        ),
        Row(
            "Sent the first and the second time",
            f"{first:.0f} MB",
            f"{second:.1f} MB",
            f"{second / first:.1%}",
            "not again",
            second < first / 100,
        ),
    ]
