"""Kills and full disks lose no check that was accepted, and record none twice."""

import json
import random
import signal
import subprocess
import time

from servers import STEADY, sleeping, wait_until

KILLS_FOR_EACH_SEED = 10
SEEDS_IN_A_SOAK = 100


def pytest_generate_tests(metafunc):
    if "kill_seed" in metafunc.fixturenames:
        count = SEEDS_IN_A_SOAK if metafunc.config.getoption("soak") else 1
        metafunc.parametrize("kill_seed", range(1, count + 1))


def assert_whole(project, site):
    assert site.sql("PRAGMA integrity_check") == [("ok",)]
    assert site.sql("PRAGMA foreign_key_check") == []
    assert site.sql("SELECT id FROM checks WHERE NOT finished") == []
    for (check,) in site.sql("SELECT id FROM checks"):
        project.run("export", str(check), "/dev/null")


def test_killing_the_server_a_worker_or_the_client(project, site, kill_seed):
    generator = random.Random(kill_seed)
    config = 'tasks = 0\nlease = "1500ms"'
    server, worker = site.serve(config), site.work("0")
    start = time.monotonic()
    project.run("check", "--commit", "first", "--no-explain", *STEADY)
    # The kills are spread over a check's whole life, from the upload to the report.
    life = 1.3 * (time.monotonic() - start)

    answered = {}
    for point in range(KILLS_FOR_EACH_SEED):
        project.write("input", "").write_bytes(generator.randbytes(generator.randrange(3 * 2**20)))
        varies = generator.random() < 0.5
        command = [
            "--runs",
            "2",
            "--",
            "sh",
            "-c",
            f"cksum input > out; echo {'$$' * varies} >> out",
        ]
        client = project.start(
            "check", "--json", "-", "--commit", str(point), "--no-explain", *command
        )
        time.sleep(generator.uniform(0, life))
        victim = ["server", "worker", "client"][(point + kill_seed) % 3]
        if victim == "server":
            server.stop(signal.SIGKILL)
            server = site.serve(config)
        elif victim == "worker":
            worker.stop(signal.SIGKILL)
            worker = site.work(str(point + 1))
        else:
            client.kill()
        out, errors = client.communicate()
        accepted = site.sql("SELECT id FROM checks WHERE commit_hash = ?", str(point))
        assert len(accepted) <= 1
        if victim != "client" and accepted:
            assert json.loads(out)["id"] == str(accepted[0][0]), errors
        elif victim != "client":
            assert victim == "server", errors
            assert "the server at" in errors
        answered[str(point)] = "NONDETERMINISTIC" if varies else "DETERMINISTIC"

    wait_until(lambda: not site.sql("SELECT 1 FROM checks WHERE NOT finished"))
    rows = site.sql(
        "SELECT commit_hash, verdict, (SELECT count(*) FROM runs WHERE check_id = checks.id)"
        " FROM checks WHERE id > 1"
    )
    assert len(rows) == len({row[0] for row in rows}) > 2
    assert rows == [(commit, answered[commit], 2) for commit, _, _ in rows]
    assert_whole(project, site)


def test_a_full_disk_refuses_new_checks_and_delays_those_accepted(project, site):
    site.database = site.top / "disk/server.db"
    site.database.parent.mkdir()
    server = site.serve(first=f"mount -t tmpfs -o size=4M none {site.database.parent}")
    filler = f"/proc/{server.process.pid}/root{site.database.parent}/filler"
    noisy = [
        "--no-explain",
        "--runs",
        "2",
        "--",
        "sh",
        "-c",
        "sleep 1; head -c 200K /dev/urandom > out",
    ]
    accepted = [site.submit(*sleeping(1)), site.submit(*noisy)]
    subprocess.run(
        ["dd", "if=/dev/zero", f"of={filler}", "bs=4K"], capture_output=True, check=False
    )
    project.write("input", "new")
    assert "the disk is full" in project.run("check", *STEADY, status=2).stderr
    time.sleep(3)
    assert "RUNNING" in project.run("list").stdout

    subprocess.run(["rm", filler], check=True)
    assert site.wait(accepted[0])["verdict"] == "DETERMINISTIC"
    assert site.wait(accepted[1], status=1)["verdict"] == "NONDETERMINISTIC"
    site.database = site.top / "copy.db"
    project.run("backup", str(site.database))
    assert len(site.sql("SELECT id FROM checks")) == 2
    assert_whole(project, site)
