"""Running a server: its settings, queries, backups and garbage."""

import json
import shutil
import sqlite3
from contextlib import closing
from pathlib import Path

import pytest

from servers import STEADY, UNSTEADY, sleeping

HERE = Path(__file__).parent


def listed(project, *options):
    checks = json.loads(project.run("list", "--json", "-", *options).stdout)["checks"]
    return [int(check["id"]) for check in checks]


def test_checks_are_found_by_their_origin(project, site):
    site.serve()
    project.write(
        "lockstep.toml", '[suite.unit]\ncommand = ["sh", "-c", "echo a > out"]\nruns = 2\n'
    )
    commit = project.shell(
        "git init -q -b work . && git remote add origin https://me:hunter2@example.org/a/b.git"
        " && git -c user.name=a -c user.email=a@b commit -q --allow-empty -m a"
        " && git rev-parse HEAD"
    ).strip()
    project.run("check", "unit")
    project.run("check", "--pull-request", "7", "--no-explain", *UNSTEADY, status=1)
    project.run("check", "--repository", "other", "--commit", "abc", "--pull-request", "7", *STEADY)
    assert listed(project, "--repository", "example.org/a/b") == [2, 1]
    assert listed(project, "--commit", commit, "--suite", "unit") == [1]
    assert listed(project, "--pull-request", "7") == [3, 2]
    assert listed(project, "--pull-request", "7", "--verdict", "deterministic") == [3]
    assert (listed(project, "--since", "1h"), listed(project, "--until", "1h")) == ([3, 2, 1], [])
    assert listed(project, "--suite", "' OR 1 --") == []
    assert site.sql("SELECT id, branch FROM check_history WHERE suite = 'unit'") == [(1, "work")]
    assert site.sql("SELECT check_id, pull_request FROM finding_history") == [(2, 7)]
    assert b"hunter2" not in site.database.read_bytes()
    project.shell("git add lockstep.toml")
    project.run("check", "unit")
    assert listed(project, "--commit", f"{commit}-dirty") == [4]


def test_a_check_that_comes_while_the_server_starts_runs_once(project, site):
    # The server listens while it still looks its compilers over, and these prolong that.
    tools = site.top / "tools"
    (tools / "bin").mkdir(parents=True)
    for number in range(3000):
        (tools / "bin" / f"gcc-{number}").symlink_to(shutil.which("sh"))
    site.environment["PATH"] += f":{tools}/bin"
    server = site.serve()
    assert site.wait(site.submit(*STEADY))["verdict"] == "DETERMINISTIC"
    assert (len(server.events("task leased")), server.events("check resumed")) == (1, [])


def test_a_backup_is_whole_while_the_server_works(project, site):
    site.serve()
    project.run("check", *UNSTEADY, status=1)
    running = site.submit(*sleeping(1))
    copy = project.top / "copy.db"
    project.run("backup", str(copy))
    assert copy.stat().st_mode & 0o777 == 0o600
    assert "exists" in project.run("backup", str(copy), status=2).stderr
    assert project.run("diff", "1", "--db", str(copy)).stdout == project.run("diff", "1").stdout
    site.close()

    site.database = copy
    site.serve()
    assert site.wait(running)["verdict"] == "DETERMINISTIC"


def test_garbage_goes_and_what_is_needed_stays(project, site):
    site.serve()
    project.shell("head -c 3M /dev/urandom > large")
    project.run("check", *STEADY)
    site.sql("UPDATE checks SET started_at = '2001-01-01T00:00:00Z'")
    site.sql("UPDATE blobs SET used_at = 0")
    project.shell("rm large; echo 'int a;' > a.c")
    project.run("check", "--no-explain", *UNSTEADY, status=1)
    project.run("compile", "--", "gcc", "-c", "a.c")
    assert "Removed 0 checks" in project.run("gc").stdout
    assert "Removed 1 check," in project.run("gc", "--keep", "30d").stdout
    assert site.database.stat().st_size < 2**20
    assert "from the cache" in project.run("compile", "--verbose", "--", "gcc", "-c", "a.c").stderr
    assert "process id" in project.run("explain", "2", status=1).stdout

    running = site.submit(*sleeping(1))
    assert "Removed 2 checks, 1 cached compile" in project.run("gc", "--keep", "0").stdout
    assert site.wait(running)["verdict"] == "DETERMINISTIC"
    project.run("show", running, "--stages")
    project.run("gc", "--keep", "0")
    for table in ("checks", "runs", "events", "submissions", "blobs", "blob_chunks", "compiles"):
        assert site.sql(f"SELECT count(*) FROM {table}") == [(0,)], table


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("lsten = []", "server.toml:1: unknown key 'lsten'"),
        ("queue = 0", "queue takes a whole number from 1"),
        ('\n[limits]\nmemory = "lots"', "server.toml:3: memory takes a size"),
        ('keep = "soon"', "keep takes a duration"),
        ('key = "a"', "both certificate and key"),
        ("[slurm]", "needs the address"),
        ("listen = [", "server.toml:1:"),
    ],
)
def test_a_mistake_in_the_config_is_named(project, text, message):
    project.write("server.toml", "").write_text(text)
    assert message in project.run("serve", "--config", "server.toml", status=2).stderr


def test_the_example_config_is_valid(project):
    config = str(HERE.parent / "examples/server/server.toml")
    assert (
        "no tokens" in project.run("token", "list", "--config", config, "--db", "absent.db").stdout
    )


@pytest.mark.parametrize("mode", [0o600, 0o400], ids=["writable", "read-only"])
def test_a_database_of_the_first_format_opens_whole(project, mode):
    path = project.top / "checks.db"
    with closing(sqlite3.connect(path)) as database:
        database.executescript((HERE / "data/format-1.sql").read_text())
    path.chmod(mode)
    shutil.copy(path, project.top / "before")
    assert listed(project, "--verdict", "nondeterministic") == [1]
    assert "process id, confirmed" in project.run("show", "1", "--stages").stdout
    assert "@@" in project.run("diff", "1").stdout
    assert (path.read_bytes() == (project.top / "before").read_bytes()) == (mode == 0o400)
