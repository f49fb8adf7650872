"""Real servers and workers, which cannot see a project's files."""

import json
import os
import signal
import socket
import sqlite3
import subprocess
import time
from collections.abc import Callable, Sequence
from contextlib import closing
from pathlib import Path
from typing import Any

from project import Project

PATIENCE = 90
GRPC = ["grpcio==1.76.0", "grpcio-reflection==1.76.0"]
STEADY = ["--runs", "2", "--", "sh", "-c", "echo a > out"]
UNSTEADY = ["--runs", "2", "--", "sh", "-c", "echo $$ > out"]
# Ends by itself, so that a test that fails leaves nothing running for long.
SLOW = ["--runs", "2", "--", "sh", "-c", "sleep 100; echo a > out"]


def wait_until[T](condition: Callable[[], T]) -> T:
    deadline = time.monotonic() + PATIENCE
    while not (result := condition()):
        assert time.monotonic() < deadline, "timed out"
        time.sleep(0.05)
    return result


def free_port() -> int:
    with socket.create_server(("127.0.0.1", 0)) as listener:
        port: int = listener.getsockname()[1]
        return port


def sleeping(seconds: float) -> list[str]:
    return ["--runs", "2", "--", "sh", "-c", f"sleep {seconds}; echo a > out"]


class Daemon:
    """A server or a worker, with its log."""

    def __init__(self, command: Sequence[str], environment: dict[str, str], log: Path) -> None:
        self.log = log
        with log.open("w") as file:
            self.process = subprocess.Popen(
                command,
                env=environment,
                cwd="/",
                stdin=subprocess.DEVNULL,
                stdout=file,
                stderr=file,
            )

    def events(self, name: str) -> list[dict[str, str]]:
        lines = self.log.read_text().split("\n")[:-1]
        entries = [json.loads(line) for line in lines if not line.startswith("lockstep: ")]
        return [entry for entry in entries if entry["event"] == name]

    def await_event(self, name: str, count: int = 1) -> None:
        wait_until(lambda: len(self.events(name)) >= count or self.process.poll() is not None)
        assert len(self.events(name)) >= count, self.log.read_text()

    def stop(self, number: int = signal.SIGINT) -> int:
        self.process.send_signal(signal.SIGCONT)
        self.process.send_signal(number)
        return self.process.wait(PATIENCE)


class Site:
    """A team's machines. The project's commands go to its server."""

    def __init__(self, project: Project, name: str = "site") -> None:
        self.project = project
        self.top = project.top / name
        self.scratch = self.top / "scratch"
        self.scratch.mkdir(parents=True)
        self.database = self.top / "server.db"
        self.config = self.top / "server.toml"
        self.address = f"unix:{self.top}/socket"
        self.environment = {"PATH": os.environ["PATH"], "TMPDIR": str(self.scratch)}
        # What to start its programs under, and how they get a mount namespace.
        self.prefix: list[str] = []
        self.unshare = "-m" if os.geteuid() == 0 else "-Urm"
        self.daemons: list[Daemon] = []
        project.environment["LOCKSTEP_SERVER"] = self.address

    def start(
        self,
        arguments: Sequence[str],
        environment: dict[str, str] | None = None,
        first: str = "true",
    ) -> Daemon:
        blind = f'mount -t tmpfs none "$0" && {first} && exec "$@"'
        apart = ["unshare", self.unshare, "--uts", "sh", "-c", blind, str(self.project.tree)]
        command = [*self.prefix, *apart, self.project.program, *arguments]
        log = self.top / f"{len(self.daemons)}.log"
        self.daemons.append(Daemon(command, self.environment | (environment or {}), log))
        return self.daemons[-1]

    def serve(self, config: str = "", ports: Sequence[str] = (), first: str = "true") -> Daemon:
        listen = json.dumps([self.address, *ports])
        self.config.write_text(f'listen = {listen}\ndb = "{self.database}"\n{config}\n')
        server = self.start(["serve", "--config", str(self.config)], {}, first)
        server.await_event("listening on", 1 + len(ports))
        return server

    def work(self, name: str, *options: str, host: str = "", **environment: str) -> Daemon:
        arguments = ["worker", "--name", name, *options]
        environment = {"LOCKSTEP_SERVER": self.address} | environment
        worker = self.start(arguments, environment, f"hostname {host}" if host else "true")
        wait_until(
            lambda: (
                name in [each["name"] for each in self.status()["workers"]]
                or worker.process.poll() is not None
            )
        )
        return worker

    def token(self, name: str, role: str) -> str:
        arguments = ["token", "create", name, "--role", role, "--db", str(self.database)]
        return self.project.run(*arguments).stdout.strip()

    def status(self) -> Any:
        return json.loads(
            self.project.run("status", "--json", "-", "--server", self.address).stdout
        )

    def submit(self, *arguments: str) -> str:
        return self.project.run("check", "--detach", *arguments).stdout.strip()

    def wait(self, check: str, status: int = 0) -> Any:
        return json.loads(self.project.run("wait", check, "--json", "-", status=status).stdout)

    def await_running(self, count: int = 1) -> list[Any]:
        def running() -> list[Any]:
            tasks = [task for task in self.status()["tasks"] if task["worker"]]
            return tasks if len(tasks) >= count else []

        return wait_until(running)

    def sql(self, query: str, *values: object) -> list[Any]:
        with closing(sqlite3.connect(self.database, autocommit=True, timeout=PATIENCE)) as database:
            return database.execute(query, values).fetchall()

    def close(self) -> None:
        for daemon in reversed(self.daemons):
            if daemon.process.poll() is None:
                daemon.stop()
        for daemon in self.daemons:
            log = daemon.log.read_text(errors="replace")
            assert "Sanitizer" not in log, log
            assert "runtime error" not in log, log
