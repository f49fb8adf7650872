"""Tokens, TLS, and what a remote command can reach."""

import hashlib
import json
import os
import socket
import subprocess
from pathlib import Path

import pytest

from python_environments import python_with
from servers import GRPC, SLOW, STEADY, free_port

EXAMPLES = Path(__file__).parent.parent / "examples"


def test_a_port_needs_a_token_with_the_right_role(project, site):
    port = f"127.0.0.1:{free_port()}"
    tokens = {role: site.token(role, role) for role in ("read", "submit", "worker", "admin")}
    tokens["other"] = site.token("other", "submit")
    server = site.serve(ports=[port])
    project.environment["LOCKSTEP_SERVER"] = port
    assert "needs a token" in project.run("list", status=2).stderr

    def run_as(name, *arguments, status=0):
        project.environment["LOCKSTEP_TOKEN"] = tokens.get(name, name)
        return project.run(*arguments, status=status)

    assert "unknown or revoked" in run_as("lockstep_00", "list", status=2).stderr
    slow = run_as("submit", "check", "--detach", *SLOW).stdout.strip()
    assert "from     submit" in run_as("read", "show", slow).stdout
    for name, arguments in [
        ("read", ["check", *STEADY]),
        ("read", ["cancel", slow]),
        ("worker", ["list"]),
        ("worker", ["check", *STEADY]),
        ("submit", ["worker"]),
        ("submit", ["token", "create", "x", "--role", "admin"]),
        ("submit", ["token", "list"]),
        ("submit", ["gc"]),
        ("submit", ["backup", "copy.db"]),
    ]:
        assert "has the role" in run_as(name, *arguments, status=2).stderr
    assert "belongs to another submitter" in run_as("other", "cancel", slow, status=2).stderr
    run_as("admin", "cancel", slow)
    run_as("admin", "token", "revoke", "submit")
    assert "unknown or revoked" in run_as("submit", "list", status=2).stderr
    assert "submit (revoked)" in run_as("admin", "token", "list").stdout

    kept = site.database.read_bytes() + server.log.read_bytes()
    assert not [token for token in tokens.values() if token.encode() in kept]
    assert hashlib.sha256(tokens["read"].encode()).hexdigest().encode() in kept


def test_anything_but_loopback_needs_tls(project, site):
    refused = project.run("serve", "--listen", "0.0.0.0:0", status=2)
    assert "takes TLS" in refused.stderr

    certificate, key = site.top / "server.pem", site.top / "server.key"
    project.shell(
        "openssl req -x509 -newkey ec -pkeyopt ec_paramgen_curve:P-256 -nodes -subj /CN=localhost"
        f" -addext subjectAltName=DNS:localhost -keyout {key} -out {certificate} 2>&1"
    )
    port = f"localhost:{free_port()}"
    site.serve('certificate = "server.pem"\nkey = "server.key"', ports=[port])
    project.environment["LOCKSTEP_TOKEN"] = site.token("user", "submit")
    assert "no answer" in project.run("list", "--server", port, status=2).stderr
    project.environment["LOCKSTEP_CA"] = str(certificate)
    token = site.token("node", "worker")
    site.work("far", LOCKSTEP_SERVER=port, LOCKSTEP_TOKEN=token, LOCKSTEP_CA=str(certificate))
    check = project.check("DETERMINISTIC", "echo a > out", f"--runs 2 --server {port}")
    assert (check["submitter"], check["workers"]) == ("user", ["far"])


@pytest.mark.parametrize("unshare", ["-m", "-Urm"], ids=["root", "user"])
def test_a_remote_command_sees_and_changes_nothing_else(project, site, unshare):
    if os.geteuid() == 0:
        site.unshare = unshare
    # The worst case: the server's own files lie in a folder that tasks may read.
    (site.top / "tool.txt").write_text("shown\n")
    site.top.chmod(0o755)
    site.serve(f'toolchains = ["{site.top}"]')
    site.database.chmod(0o644)
    project.write("secret-of-another", "x")
    site.submit(*SLOW)
    site.await_running()
    (project.tree / "secret-of-another").unlink()

    with socket.create_server(("127.0.0.1", 0)) as listener:
        project.write(
            "look.py",
            f"""
            import glob, json, os, socket
            try:
                open("{site.top}/planted", "w").close()
            except OSError:
                pass
            print(json.dumps({{
                "site": sorted(os.listdir("{site.top}")),
                "others": glob.glob("/tmp/**/secret-of-another", recursive=True),
                "connected": socket.socket().connect_ex({listener.getsockname()}) == 0,
                "interfaces": [name for _, name in socket.if_nameindex()],
                "shadow": os.path.exists("/etc/shadow"),
                "user": os.getuid(),
            }}))
            """,
        )
        saved = project.top / "saved"
        project.check(
            "DETERMINISTIC", ["python3", "look.py"], f"--runs 2 --output - --save {saved}"
        )
    seen = json.loads((saved / "stdout").read_text())
    assert "tool.txt" in seen["site"]
    assert not {"server.db", "server.toml", "socket", "scratch"} & set(seen["site"])
    assert (seen["others"], seen["connected"], seen["shadow"]) == ([], False, False)
    assert "lo" in seen["interfaces"]
    assert not [name for name in seen["interfaces"] if name.startswith(("eth", "en"))]
    assert seen["user"] == 65534
    assert not (site.top / "planted").exists()


@pytest.mark.parametrize(
    ("limit", "script", "message"),
    [
        ('memory = "200M"', "head -c 400M /dev/zero | (tail; sleep 60)", "200 MiB of memory"),
        ("processes = 64", "for i in $(seq 40); do sleep 60 & done; wait", "64 processes"),
        (
            'output = "8M"',
            "for i in $(seq 9); do head -c 1M /dev/zero > $i; done; sleep 60",
            "8 MiB",
        ),
        ('time = "1s"', "sleep 60", "limit of 1s"),
    ],
    ids=["memory", "processes", "output", "time"],
)
def test_limits_end_a_check_and_say_why(project, site, limit, script, message):
    site.serve(f"[limits]\n{limit}")
    assert message in project.check("ERROR", script, "--runs 2 --jobs 2")["summary"]


def test_without_a_sandbox_the_operator_has_to_agree(project, site):
    site.unshare = "-Urm"
    no_namespaces = "echo 0 > /proc/sys/user/max_user_namespaces"
    server = site.serve(first=no_namespaces)
    assert "has no sandbox" in project.run("check", *STEADY, status=2).stderr
    server.stop()
    site.serve("allow-unsandboxed = true", first=no_namespaces)
    project.write("input", "a")
    notes = project.check("DETERMINISTIC", "cp input out", "--runs 2")["notes"]
    assert [note for note in notes if "no sandbox" in note]


def test_other_programs_use_it_by_reflection(project, site):
    port = f"127.0.0.1:{free_port()}"
    site.serve(ports=[port])
    project.run("check", "--repository", "example.org/a", "--pull-request", "7", *STEADY)
    environment = {"LOCKSTEP_TOKEN": site.token("bot", "submit"), "PYTHONPATH": str(EXAMPLES)}
    python = str(python_with(GRPC))
    listing = subprocess.check_output(
        [python, "-B", EXAMPLES / "find_checks.py", port, "example.org/a", "7"],
        env=environment,
        text=True,
    )
    assert listing.split()[:2] == ["1", "DETERMINISTIC"]

    # Requests that the command line never makes.
    script = Path(__file__).with_name("refused_requests.py")
    done = subprocess.run([python, "-B", script, port], env=environment, check=False)
    assert done.returncode == 0
    assert site.sql("SELECT count(*) FROM checks") == [(2,)]
