"""The real program with a real database: everything above the engine, for one user."""

import hashlib
import json
import os
import pty
import signal
import sqlite3
import stat
import subprocess
import tempfile
from collections.abc import Iterator, Sequence
from contextlib import closing, suppress
from pathlib import Path
from typing import Any
from xml.etree import ElementTree

import pytest

from servers import PATIENCE, SLOW, STEADY, UNSTEADY, wait_until


class Desk:
    """A tree to check, and a database and temporary folder outside it."""

    def __init__(self, top: Path) -> None:
        self.top = top
        self.tree = top / "tree"
        self.scratch = top / "scratch"
        self.state = top / "state"
        self.database = self.state / "lockstep" / "lockstep.db"
        self.socket = top / "socket"
        self.address = f"unix:{self.socket}"
        self.tree.mkdir()
        self.scratch.mkdir()
        self.program = os.path.abspath(os.environ["LOCKSTEP_BIN"])
        self.environment = {
            "PATH": os.environ["PATH"],
            "XDG_STATE_HOME": str(self.state),
            "TMPDIR": str(self.scratch),
        }
        self.started: list[subprocess.Popen[str]] = []

    def start(
        self, *arguments: str, prefix: Sequence[str] = (), stderr: int = subprocess.PIPE
    ) -> subprocess.Popen[str]:
        process = subprocess.Popen(
            [*prefix, self.program, *arguments],
            cwd=self.tree,
            env=self.environment,
            stdin=subprocess.DEVNULL,
            stdout=subprocess.PIPE,
            stderr=stderr,
            text=True,
        )
        self.started.append(process)
        return process

    def run(self, *arguments: str, code: int = 0, prefix: Sequence[str] = ()) -> tuple[str, str]:
        process = self.start(*arguments, prefix=prefix)
        out, err = process.communicate(timeout=4 * PATIENCE)
        assert process.returncode == code, out + err
        return out, err

    def json(self, command: str, *arguments: str, code: int = 0) -> Any:
        return json.loads(self.run(command, "--json", "-", *arguments, code=code)[0])

    def sql(self, query: str, *values: object) -> list[Any]:
        with closing(sqlite3.connect(self.database, autocommit=True)) as connection:
            return connection.execute(query, values).fetchall()

    def serve(self) -> subprocess.Popen[str]:
        server = self.start("serve", "--listen", self.address)
        assert server.stderr is not None
        assert "listening on" in server.stderr.readline()
        return server

    def start_slow_check(self, *options: str) -> subprocess.Popen[str]:
        process = self.start("check", *options, *SLOW)
        wait_until(lambda: "RUNNING" in self.run("list")[0])
        return process

    def close(self) -> None:
        for process in self.started:
            if process.poll() is None:
                process.terminate()
                process.communicate(timeout=PATIENCE)


@pytest.fixture
def desk() -> Iterator[Desk]:
    # pytest's own folders can be too long for a socket's path.
    with tempfile.TemporaryDirectory() as top, closing(Desk(Path(top).resolve())) as made:
        yield made


def after_mount(*mount: str) -> list[str]:
    """A prefix that runs a command in a namespace of its own, after `mount`."""
    prefix = ["unshare", "-Urm", "sh", "-c", f'mount {" ".join(mount)} && exec "$@"', "sh"]
    if subprocess.run([*prefix, "true"], capture_output=True, check=False).returncode != 0:
        pytest.skip("needs to mount in a user namespace")
    return prefix


@pytest.mark.parametrize("remote", [False, True], ids=["in-process", "server"])
def test_a_check_reads_back(desk: Desk, remote: bool) -> None:
    if remote:
        desk.serve()
        desk.environment["LOCKSTEP_SERVER"] = desk.address
    assert desk.json("list") == {"checks": []}
    steady = desk.json("check", *STEADY)
    unsteady = desk.json("check", *UNSTEADY, code=1)
    assert (steady["id"], steady["verdict"], steady["findings"]) == ("1", "DETERMINISTIC", [])
    assert [run["exit_code"] for run in steady["runs"]] == [0, 0]
    assert unsteady["findings"][0]["cause"] == "PROCESS_ID"

    assert desk.json("show", "1") == steady
    assert desk.json("show", "last") == unsteady
    assert desk.json("list") == {"checks": [unsteady, steady]}
    assert [line.split()[:2] for line in desk.run("list")[0].splitlines()[1:]] == [
        ["2", "NONDETERMINISTIC"],
        ["1", "DETERMINISTIC"],
    ]
    assert "process id, confirmed" in desk.run("show", "2")[0]
    assert "\n! " in desk.run("show", "2", "--stages")[0]
    assert "\n! " not in desk.run("show", "1", "--stages")[0]
    assert unsteady["findings"][0]["diff"] in desk.run("diff", "2")[0]
    assert list(desk.tree.iterdir()) == []


def test_the_database_holds_the_evidence_and_no_secret(desk: Desk) -> None:
    desk.environment["ACCESS_TOKEN"] = "correct-horse"
    check = desk.json("check", *UNSTEADY, code=1)
    witnesses = [check["runs"][i]["outputs"][0] for i in check["findings"][0]["witnesses"]]
    assert len({output["blob"] for output in witnesses}) == 2
    for output in witnesses:
        stored = desk.sql("SELECT size FROM blobs WHERE id = ?", output["blob"])
        assert stored == [(int(output["size"]),)]
    assert desk.sql("SELECT kind, cause FROM findings") == [("OUTPUT_DIFFERS", "PROCESS_ID")]
    traced = "SELECT count(*) FROM runs JOIN blobs ON trace = blobs.id WHERE NOT experiment"
    assert desk.sql(traced) == [(2,)]
    conditions = desk.sql(
        "SELECT dimension, value FROM conditions JOIN runs ON run_id = id"
        " WHERE NOT experiment AND position = 0"
    )
    assert dict(conditions) == check["runs"][0]["conditions"]
    assert b"correct-horse" not in desk.database.read_bytes()
    assert stat.S_IMODE(desk.database.stat().st_mode) == 0o600
    assert stat.S_IMODE(desk.database.parent.stat().st_mode) == 0o700


def test_reports_for_ci(desk: Desk) -> None:
    junit, sarif = desk.top / "report.xml", desk.top / "report.sarif"
    out, err = desk.run("check", "--junit", str(junit), "--sarif", str(sarif), *UNSTEADY, code=1)
    assert out.startswith("NONDETERMINISTIC")
    assert err == ""
    assert ElementTree.parse(junit).find("testsuite/testcase/failure") is not None
    results = json.loads(sarif.read_text())["runs"][0]["results"]
    assert [(result["ruleId"], result["level"]) for result in results] == [
        ("OUTPUT_DIFFERS", "error")
    ]


def test_clients_and_a_server_share_a_new_database(desk: Desk) -> None:
    clients = [desk.start("check", "--json", "-", *STEADY) for _ in range(5)]
    desk.serve()
    remote = ["check", "--json", "-", "--server", desk.address]
    clients += [desk.start(*remote, *STEADY) for _ in range(5)]
    checks = [json.loads(client.communicate(timeout=4 * PATIENCE)[0]) for client in clients]
    assert {check["verdict"] for check in checks} == {"DETERMINISTIC"}
    assert sorted(checks, key=lambda check: -int(check["id"])) == desk.json("list")["checks"]
    assert desk.sql("PRAGMA integrity_check") == [("ok",)]


@pytest.mark.parametrize("number", [signal.SIGINT, signal.SIGTERM], ids=lambda number: number.name)
@pytest.mark.parametrize("remote", [False, True], ids=["in-process", "server"])
def test_a_signal_cancels_the_check(desk: Desk, remote: bool, number: signal.Signals) -> None:
    if remote:
        desk.serve()
    client = desk.start_slow_check(*(["--server", desk.address] if remote else []))
    client.send_signal(number)
    assert client.wait(PATIENCE) == 2
    check = desk.json("show", "last")
    assert (check["verdict"], check["summary"]) == ("ERROR", "the check was interrupted")
    wait_until(lambda: not list(desk.scratch.iterdir()))


def test_a_killed_check_leaves_an_error(desk: Desk) -> None:
    desk.start_slow_check().kill()
    wait_until(lambda: desk.json("show", "last")["verdict"] == "ERROR")


def test_a_socket_is_private_and_goes_with_its_server(desk: Desk) -> None:
    server = desk.serve()
    assert stat.S_IMODE(desk.socket.stat().st_mode) == 0o600
    assert "another server" in desk.run("serve", "--listen", desk.address, code=2)[1]
    server.terminate()
    assert server.wait(PATIENCE) == 0
    assert not desk.socket.exists()


def test_the_command_inherits_no_signal_settings_or_files(desk: Desk) -> None:
    script = (
        "! grep -E '^Sig(Blk|Ign):.*[1-9a-f].{0,4}$' /proc/self/status"
        " && ! ls -l /proc/self/fd/ | grep -E 'lockstep[.]db|eventpoll' && echo a > out"
    )
    # `env` undoes what this test may itself have inherited.
    out, _ = desk.run("check", "--", "sh", "-c", script, prefix=["env", "--default-signal"])
    assert out.startswith("DETERMINISTIC")


def test_progress_on_a_terminal_is_one_line(desk: Desk) -> None:
    terminal, device = pty.openpty()
    process = desk.start("check", *STEADY, stderr=device)
    os.close(device)
    shown = b""
    with suppress(OSError):  # Reading fails once the other end is closed.
        while chunk := os.read(terminal, 4096):
            shown += chunk
    os.close(terminal)
    assert process.wait(PATIENCE) == 0
    assert b"running" in shown
    assert b"\n" not in shown
    assert shown.endswith(b"\r\x1b[K")


@pytest.mark.parametrize(
    ("kind", "message"),
    [("text", "not an SQLite file"), ("foreign", "another program"), ("newer", "newer Lockstep")],
)
def test_a_wrong_database_is_left_alone(desk: Desk, kind: str, message: str) -> None:
    desk.database.parent.mkdir(parents=True)
    if kind == "text":
        desk.database.write_text("notes\n")
    elif kind == "foreign":
        desk.sql("PRAGMA journal_mode = WAL")
        desk.sql("CREATE TABLE checks (payee TEXT)")
    else:
        desk.run("check", *STEADY)
        desk.sql("PRAGMA user_version = 1000")
    before = hashlib.sha256(desk.database.read_bytes()).digest()
    for arguments in (["check", *STEADY], ["list"], ["serve", "--listen", desk.address]):
        assert message in desk.run(*arguments, code=2)[1]
    assert hashlib.sha256(desk.database.read_bytes()).digest() == before
    assert list(desk.database.parent.iterdir()) == [desk.database]


@pytest.mark.parametrize("how", ["mode", "mount"])
def test_a_read_only_database_can_only_be_read(desk: Desk, how: str) -> None:
    desk.run("check", *STEADY)
    prefix = []
    if how == "mode":
        desk.database.chmod(0o400)
    else:
        prefix = after_mount("--bind -o ro", str(desk.state), str(desk.state))
    assert "is read-only" in desk.run("check", *STEADY, code=2, prefix=prefix)[1]
    assert "DETERMINISTIC" in desk.run("list", prefix=prefix)[0]
    assert "DETERMINISTIC" in desk.run("show", "1", prefix=prefix)[0]


def test_a_full_disk_is_an_error(desk: Desk) -> None:
    desk.state.mkdir()
    tiny = after_mount("-t tmpfs -o size=16k none", str(desk.state))
    assert "the disk is full" in desk.run("check", *STEADY, code=2, prefix=tiny)[1]

    # There is room for the check, but not for its witnesses.
    small = after_mount("-t tmpfs -o size=512k none", str(desk.state))
    noise = ["--runs", "2", "--", "sh", "-c", "head -c 2000000 /dev/urandom > out"]
    out, _ = desk.run("check", *noise, code=2, prefix=small)
    assert out.startswith("ERROR")
    assert "the disk is full" in out


def test_a_report_that_cannot_be_written_is_an_error(desk: Desk) -> None:
    assert "No space left" in desk.run("check", "--json", "/dev/full", *STEADY, code=2)[1]
    to_full_disk = ["sh", "-c", 'exec "$@" > /dev/full', "sh"]
    assert "standard output" in desk.run("check", *STEADY, code=2, prefix=to_full_disk)[1]


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (["--vary", "hepa", *STEADY], "hepa"),
        (["--jobs", "many", *STEADY], "--jobs takes a whole number"),
        (["--", "no-such-compiler"], "no-such-compiler"),
    ],
)
def test_a_refused_request_is_reported_and_not_stored(
    desk: Desk, arguments: list[str], message: str
) -> None:
    check = desk.json("check", *arguments, code=2)
    assert check["verdict"] == "ERROR"
    assert message in check["summary"]
    assert desk.json("list") == {"checks": []}


def test_a_suite_runs_in_its_own_folder(desk: Desk) -> None:
    top = desk.tree
    (top / "input").write_text("a\n")
    (top / "lockstep.toml").write_bytes(
        b"\xef\xbb\xbf[suite.copy]\r\n"
        b'command = ["sh", "-c", "cp input $NAME; echo $$ > noise"]\r\n'
        b'output = ["*.o"]\r\nruns = 3\r\nenv = { NAME = "a.o" }\r\n'
    )
    desk.tree = top / "below"
    desk.tree.mkdir()
    check = desk.json("check", "copy")
    assert (check["suite"], check["directory"], len(check["runs"])) == ("copy", str(top), 3)
    assert [output["path"] for output in check["runs"][0]["outputs"]] == ["a.o"]
    assert len(desk.json("check", "--runs", "2", "--output", "noise", "copy", code=1)["runs"]) == 2
    assert "did you mean 'copy'?" in desk.run("check", "cpoy", code=2)[1]
