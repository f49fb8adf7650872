"""Input beyond a limit is refused by name, by a program that may use little memory."""

import os
import resource
import subprocess
import zipfile

import pytest

pytestmark = pytest.mark.skipif(
    "san/" in os.environ.get("LOCKSTEP_BIN", ""), reason="a sanitizer reserves terabytes"
)
STEADY = ["--", "sh", "-c", "echo a > out"]


def cap_memory():
    resource.setrlimit(resource.RLIMIT_DATA, (600 << 20, 600 << 20))


def run_capped(project, *arguments, **variables):
    return subprocess.run(
        [project.program, *arguments],
        cwd=project.tree,
        env=project.environment | variables,
        preexec_fn=cap_memory,
        capture_output=True,
        text=True,
        check=False,
    )


def assert_refused(project, reason, *arguments, **variables):
    result = run_capped(project, *arguments, **variables)
    assert result.returncode == 2
    assert reason in result.stdout + result.stderr


@pytest.mark.parametrize(
    ("reason", "arguments"),
    [
        ("1000", ["check", "--runs", "1000000000", *STEADY]),
        ("4096", ["check", "--jobs", "1000000000", *STEADY]),
        ("32", ["check", *(f"--target=sm_{n}" for n in range(100, 200)), *STEADY]),
        ("not made by", ["import", "/dev/zero"]),
        ("not made by", ["show", "--from", "/dev/zero"]),
        ("1 MiB", ["serve", "--config", "/dev/zero"]),
        ("1 MiB", ["bot", "--config", "/dev/zero"]),
    ],
    ids=lambda value: " ".join(value[:2]) if isinstance(value, list) else "",
)
def test_arguments(project, reason, arguments):
    assert_refused(project, reason, *arguments)


@pytest.mark.parametrize("name", ["events", "stages/$$.0"])
def test_a_runs_log_of_terabytes(project, name):
    script = f"echo a > out; truncate -s 1T $LOCKSTEP_RUN/{name}"
    assert_refused(project, "8 GiB", "check", "--", "sh", "-c", script)


def test_an_endless_token_file(project):
    server = f"unix:{project.top}/socket"
    assert_refused(project, "4 MiB", "list", "--server", server, LOCKSTEP_TOKEN_FILE="/dev/zero")


@pytest.mark.parametrize(
    ("reason", "text"),
    [
        ("lockstep.toml:2: a key has over 32 parts", "\n" + "a." * 400_000 + "a = 1"),
        ("32 parts", "[" + "'a' . \"b\"." * 50_000 + "a]"),
        ("nested", "a = " + "[" * 400_000),
        ("1 MiB", "#" * (2 << 20)),
    ],
    ids=["key", "table", "array", "size"],
)
def test_a_suite_file(project, reason, text):
    (project.tree / "lockstep.toml").write_text(text)
    assert_refused(project, reason, "check", "kernels")


def test_an_export_that_claims_to_unpack_to_terabytes(project):
    with zipfile.ZipFile(project.tree / "bomb", "w", zipfile.ZIP_DEFLATED) as archive:
        archive.writestr("format", "lockstep check 1\n")
        archive.writestr("check.binpb", bytes(1 << 20))
        archive.getinfo("check.binpb").file_size = 1 << 42
    assert_refused(project, "bomb", "import", "bomb")


def test_an_option_file_that_names_itself_is_left_to_the_compiler(project):
    project.write("options", "@options " * 100_000)
    result = run_capped(project, "compile", "--", "sh", "-c", "exit 7", "@options")
    assert result.returncode == 7, result.stderr
