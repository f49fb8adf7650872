"""SIGTERM ends the client in every phase, and a tree that is too large is refused unread."""

import os
import signal
from pathlib import Path

import pytest

from servers import PATIENCE, SLOW, STEADY, wait_until


def sparse_file(project, name, gibibytes):
    os.truncate(project.write(name, ""), int(gibibytes * 2**30))


def catches_sigterm(process):
    status = Path(f"/proc/{process.pid}/status").read_text()
    caught = int(status.split("SigCgt:")[1].split()[0], 16)
    return bool(caught >> (signal.SIGTERM - 1) & 1)


def bytes_read(process):
    return int(Path(f"/proc/{process.pid}/io").read_text().split()[1])


@pytest.mark.parametrize(
    ("config", "sizes", "reason"),
    [
        ("", [16], "a file of at most 15"),
        ("", [14] * 3, "a tree of at most 32"),
        ('limits.output = "1G"', [0.6, 0.6], "a tree of at most 1"),
    ],
)
def test_an_oversized_tree_is_refused_by_its_sizes(project, site, config, sizes, reason):
    site.serve(config)
    for index, size in enumerate(sizes):
        sparse_file(project, f"data{index}", size)
    with project.start("check", *STEADY) as process:
        os.waitid(os.P_PID, process.pid, os.WEXITED | os.WNOWAIT)
        assert bytes_read(process) < 100 << 20
        errors = process.communicate()[1]
    assert process.returncode == 2
    assert reason in errors
    assert f"data{len(sizes) - 1}" in errors


def test_sigterm_interrupts_hashing(project, site):
    site.serve()
    sparse_file(project, "data", 14)
    with project.start("check", *STEADY) as process:
        wait_until(lambda: bytes_read(process) > 100 << 20)
        process.terminate()
        assert "interrupted" in process.communicate(timeout=PATIENCE)[1]
    assert process.returncode == 2


@pytest.mark.parametrize("has_started", [False, True], ids=["submitting", "watching"])
def test_sigterm_ends_a_client_whose_server_does_not_answer(project, site, has_started):
    server = site.serve()
    if not has_started:
        server.process.send_signal(signal.SIGSTOP)
    with project.start("check", *SLOW) as process:
        if has_started:
            site.await_running()
            server.process.send_signal(signal.SIGSTOP)
        wait_until(lambda: catches_sigterm(process))
        process.terminate()
        assert process.wait(PATIENCE) in (2, 128 + signal.SIGTERM)
