"""No secret is stored, printed or exported, and masking one changes no result. All are made up."""

import base64
import hashlib
import json
import shlex
import signal
import sqlite3
import zipfile
from contextlib import closing

import pytest

from project import only_finding
from servers import SLOW, wait_until

SECRET = "madeup-4711-Zq8xW2pLk9"
REPORTS = ["--markdown", "../r.md", "--junit", "../r.xml", "--sarif", "../r.sarif"]


@pytest.fixture(params=["local", "remote"])
def place(project, site, request):
    if request.param == "remote":
        site.serve()
    else:
        del project.environment["LOCKSTEP_SERVER"]
    return request.param


def assert_kept_nowhere(project, *texts):
    """Looks at all files beside the tree, and at the last check as every command gives it."""
    project.run("export", "last", "../export.zip")
    with zipfile.ZipFile(project.top / "export.zip") as archive:
        found = {name: archive.read(name) for name in archive.namelist()}
    for command in (["list"], ["show", "last", "--all"], ["diff", "last"]):
        found[command[0]] = project.run(*command).stdout.encode()
    report = project.run("show", "last", "--json", "-").stdout
    request = json.loads(report)["request"]
    found["json"] = report.encode()
    found["request"] = b" ".join(
        map(base64.b64decode, request["command"] + request["fixed_environment"])
    )
    found["printed"] = "".join(texts).encode()
    for path in project.top.rglob("*"):
        if path.is_file() and project.tree not in path.parents:
            found[str(path)] = path.read_bytes()
    pieces = (SECRET[:8].encode(), SECRET[-8:].encode())
    assert [name for name, data in found.items() if any(each in data for each in pieces)] == []


def output_of(result):
    return result.stdout + result.stderr


@pytest.mark.usefixtures("place")
def test_a_failing_command_that_prints_a_secret_has_it_masked(project):
    project.environment |= {"API_TOKEN": SECRET, "AUTH": "1", "TOKENIZERS_PARALLELISM": "false"}
    project.write("build.sh", 'set -x\nfalse 1 --token "$API_TOKEN"\n')
    options = ["--runs", "2", "--send-env", "API_TOKEN", *REPORTS]
    result = project.run("check", *options, "--", "sh", "build.sh", status=2)
    assert "false 1 --token [secret:API_TOKEN]" in result.stdout
    assert_kept_nowhere(project, output_of(result))


def test_a_secret_that_the_limit_of_a_message_cuts_is_masked(project):
    project.environment["API_TOKEN"] = SECRET
    script = "{ printf %4086s; echo $API_TOKEN; printf %20000s $API_TOKEN; printf %8182s .; } >&2"
    check = project.check("COMPILE_FAILED", f"{script}; false", "--runs 2")
    assert "[secret]\n[...]\n[secret]" in only_finding(check)["message"]
    assert_kept_nowhere(project)


@pytest.mark.usefixtures("place")
def test_a_secret_argument_is_masked_and_the_check_can_be_repeated(project):
    project.environment |= {"API_TOKEN": SECRET, "CFLAGS": f"-DKEY={SECRET}"}
    # The runs differ only if they get the real value.
    script = (
        f'if [ "$(echo "$0" | cut -c9-14)" = {SECRET[8:14]} ]; then echo "$0-$$"; fi > "out-$0"'
    )
    command = ["--runs", "2", "--no-explain", *REPORTS, "--", "sh", "-c", script, SECRET]
    printed = [project.run("check", *command, status=1)]
    assert_kept_nowhere(project)
    printed.append(project.run("explain", "1", "--json", "-", status=1))
    assert only_finding(json.loads(printed[-1].stdout))["cause"] == "PROCESS_ID"
    printed.append(project.run("replay", "1"))
    printed.append(project.run("replay", "1", "--verify-fix", status=1))
    assert "stays" in printed[-1].stdout
    assert_kept_nowhere(project, *map(output_of, printed))
    del project.environment["API_TOKEN"]
    assert "needs the secret API_TOKEN" in project.run("replay", "1", status=2).stderr


@pytest.mark.usefixtures("place")
def test_the_secrets_of_a_suite_are_masked_and_read_from_it_again(project):
    project.write(
        "lockstep.toml",
        f"""
        [suite.a]
        command = ["sh", "-c", "echo $0 $DB_PASSWORD $$ > out", "https://ci:{SECRET}-url@a.invalid"]
        env = {{ DB_PASSWORD = "{SECRET}" }}
        runs = 2
        """,
    )
    printed = [project.run("check", "--no-explain", "a", status=1)]
    printed += [project.run("explain", "1", status=1)]
    assert "process id, confirmed" in printed[-1].stdout
    assert_kept_nowhere(project, *map(output_of, printed))
    assert project.run("replay", "1").stdout.startswith("REPRODUCED")


@pytest.mark.usefixtures("place")
def test_saved_outputs_are_the_real_ones(project):
    project.environment["API_TOKEN"] = SECRET
    options = ["--runs", "2", "--send-env", "API_TOKEN", "--save", "saved"]
    project.run("check", *options, "--", "sh", "-c", 'echo "a $API_TOKEN" > "$API_TOKEN.h"')
    assert (project.tree / "saved" / f"{SECRET}.h").read_text() == f"a {SECRET}\n"
    assert_kept_nowhere(project)


def test_a_refusal_names_no_secret(project):
    project.environment["API_TOKEN"] = SECRET
    result = project.run("check", "--json", "-", "--", f"./{SECRET}", SECRET, status=2)
    assert "[secret:API_TOKEN]" in result.stderr
    assert SECRET not in output_of(result)


def test_what_was_sent_leaves_the_servers_file_however_the_check_ends(project, site):
    # Its name does not look secret, and many rows at once make SQLite move them between pages.
    server = site.serve("tasks = 1")
    project.environment["PLAIN"] = SECRET
    send = ["--send-env", "PLAIN"]
    cancelled = [site.submit(*send, *SLOW) for _ in range(25)]
    failing = site.submit(*send, "--", "no-such-program")
    passing = site.submit(*send, "--runs", "2", "--", "sh", "-c", 'echo "${#PLAIN}" > out')
    server.stop(signal.SIGKILL)
    assert SECRET.encode() in site.database.read_bytes()
    site.serve("tasks = 1")
    for check in cancelled:
        project.run("cancel", check)
    site.wait(failing, status=2)
    assert site.wait(passing)["runs"][0]["outputs"][0]["size"] == "3"
    wait_until(lambda: site.sql("SELECT count(request) FROM submissions") == [(0,)])
    for path in site.top.glob("server.db*"):
        assert SECRET.encode() not in path.read_bytes()


@pytest.mark.usefixtures("place")
@pytest.mark.parametrize("options", [[], ["--send-env", "API_TOKEN"]], ids=["inherited", "sent"])
def test_a_compile_gives_the_real_files_and_messages_and_stores_no_secret(project, options):
    project.environment["API_TOKEN"] = SECRET
    project.write("a.c", "const char key[] = KEY;\n#pragma message KEY\n")
    command = ["gcc", f'-DKEY="{SECRET}"', "-c", "a.c"]
    messages = project.shell(shlex.join(command) + " 2>&1")
    expected = (project.tree / "a.o").read_bytes()
    for _ in ("cold", "again"):
        (project.tree / "a.o").unlink()
        assert messages in project.run("compile", *options, "--", *command).stderr
        assert (project.tree / "a.o").read_bytes() == expected
    assert_kept_nowhere(project)
    for database in project.top.rglob("*.db"):
        with closing(sqlite3.connect(database)) as connection:
            blobs = {name for (name,) in connection.execute("SELECT id FROM blobs")}
        real = {hashlib.sha256(each).hexdigest() for each in (expected, messages.encode())}
        assert not blobs & real


def test_a_secret_that_a_compiler_wrapper_exports_is_masked(project):
    project.write("a.c", "int a;\n")
    script = f"export API_TOKEN=$(echo {SECRET[::-1]} | rev); date +$API_TOKEN%N > a.o"
    project.write("wrapper.sh", script)
    project.run("compile", "--", "sh", "wrapper.sh", "-c", "a.c", "-o", "a.o")
    assert (project.tree / "a.o").read_text().startswith(SECRET)
    assert_kept_nowhere(project)


def test_init_writes_a_marker_that_the_check_fills_in(project):
    project.environment["API_TOKEN"] = SECRET
    project.run("init", "--", "sh", "-c", 'test "$0" = "$API_TOKEN" && echo a > out', SECRET)
    assert SECRET not in (project.tree / "lockstep.toml").read_text()
    project.check_with("DETERMINISTIC", "--runs", "2", "build")


@pytest.mark.usefixtures("place")
@pytest.mark.parametrize(
    "command", [["make", f"API_TOKEN={SECRET}"], ["sh", "-c", "set -a; . ./settings; make"]]
)
def test_a_variable_that_the_command_sets_is_masked(project, command):
    project.write("Makefile", "all:\n\t@echo $(API_TOKEN) >&2; false\n")
    # The tree itself goes to a server, so it holds the secret only backwards.
    project.write("settings", f"API_TOKEN=$(echo {SECRET[::-1]} | rev)\n")
    result = project.run("check", "--runs", "2", *REPORTS, "--", *command, status=2)
    assert "[secret:API_TOKEN]" in result.stdout
    assert_kept_nowhere(project, result.stdout, result.stderr)


@pytest.mark.parametrize("name", ["DEPLOY_KEYS", "API_KEY2", "SSHPASS"])
def test_a_line_of_a_secret_is_masked_where_a_build_indents_it(project, name):
    project.environment[name] = f"-----BEGIN KEY-----\n{SECRET}\n-----END KEY-----"
    project.check("NONDETERMINISTIC", f'echo "${name}" | sed "s/^/  /" > out; date >> out')
    assert_kept_nowhere(project)
