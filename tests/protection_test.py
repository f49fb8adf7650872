"""A check changes none of the user's files, and builds that write outside their tree still work."""

import json
import os
import shutil
import socket
import subprocess
import sys
import uuid
from pathlib import Path

import pytest

from machines import NO_NAMESPACES, ORDINARY_USER, after, require_namespaces, without_call
from project import causes, digests, require

LANDLOCK_CREATE_RULESET = 444
SECCOMP = {"x86_64": 317, "aarch64": 277}[os.uname().machine]
MOUNT_IN_HOME = "mount -t tmpfs none $HOME/mounted"
MACHINES = {
    "plain": [],
    "ordinary user": ORDINARY_USER,
    "own mount in home": after(MOUNT_IN_HOME),
    # The second user namespace inherits the mount, and so gets no overlay on the home folder.
    "locked mount in home": after(MOUNT_IN_HOME) + ORDINARY_USER,
    "locked mount in a folder": after("mount -t tmpfs none $HOME/.cache/mounted") + ORDINARY_USER,
    "sequence": after(NO_NAMESPACES),
    "sequence, ordinary user": [*ORDINARY_USER, "env", "LOCKSTEP_ISOLATION=sequence"],
    "sequence without seccomp": after(NO_NAMESPACES) + without_call(SECCOMP),
}
WATCHED = [name for name in MACHINES if "without" not in name]


@pytest.fixture(autouse=True, scope="module")
def namespaces():
    require_namespaces()


@pytest.fixture(scope="module")
def raw(tmp_path_factory):
    require("gcc")
    program = tmp_path_factory.mktemp("static") / "raw"
    source = Path(__file__).parent / "data/raw_calls.c"
    subprocess.run(["gcc", "-static", "-w", source, "-o", program], check=True)
    return str(program)


def state(folder):
    infos = {path: path.lstat() for path in [folder, *folder.rglob("*")]}
    return {path: (info.st_mode, info.st_size, info.st_ctime_ns) for path, info in infos.items()}


@pytest.fixture
def home(project):
    """Has the tree and a build folder in it, and must be unchanged at the end of the test."""
    home = project.home
    project.tree = project.tree.rename(home / "tree")
    for folder in ("mounted", ".cache/mounted", ".cache/tool", "build/deep"):
        (home / folder).mkdir(parents=True)
    for file in ("notes", "build/old", "build/deep/old", ".cache/tool/log", "tree/kept"):
        (home / file).write_text("mine\n")
    (home / "large").write_text("mine\n" * 100_000)
    (project.tree / "link").symlink_to("../build/old")
    return home


def check(project, verdict, command, options="--runs 2"):
    """With the verdict None, any will do that says that the runs agreed."""
    before = state(project.home)
    words = ["sh", "-ec", command] if isinstance(command, str) else command
    out, report = project.start(
        "check", "--json", "-", *options.split(), "--", *words
    ).communicate()
    result = json.loads(out)
    assert state(project.home) == before
    assert result["verdict"] in ([verdict] if verdict else ["DETERMINISTIC", "INCOMPLETE"]), report
    return result


def outputs(result):
    return {os.path.basename(path) for path in digests(result["runs"][-1])}


@pytest.mark.parametrize("machine", MACHINES)
def test_each_run_starts_from_the_real_files_and_changes_none(project, home, machine):
    project.prefix = MACHINES[machine]
    name = f"/tmp/made-{uuid.uuid4()}"
    script = f"""
        for new in ~/new ~/folder ~/mounted/new ~/.cache/new ../build/new {name}; do
            test ! -e $new; mkdir $new; echo a > $new/file; cat $new/* >> out
        done
        for old in ~/notes ~/large ~/.cache/tool/log link {home}/build/deep/old; do
            test "$(tail -1 $old)" = mine; echo more >> $old; chmod 600 $old; touch $old
            test "$(tail -1 $old)" = more
        done
        mv ~/notes ~/renamed; test ! -e ../notes
        rm -r ../build; mkdir ../build; echo b > ../build/product; test "$(ls ~/build)" = product
    """
    result = check(project, None, script, f"--runs 2 --output out --output {home}/build/*")
    assert outputs(result) == {"out", "product"}
    assert not os.path.exists(name)


@pytest.mark.parametrize("machine", MACHINES)
@pytest.mark.parametrize("product", ["~/product", "../build/product", "../new/product"])
def test_a_difference_outside_the_tree_is_found(project, home, machine, product):
    project.prefix = MACHINES[machine]
    script = f"mkdir -p ../new; date > {product}; echo a > out"
    path = os.path.normpath(home / "tree" / product.replace("~", ".."))
    result = check(project, "NONDETERMINISTIC", script, f"--runs 2 --vary time --output {path}")
    assert causes(result) == ["TIME"]


@pytest.mark.usefixtures("home")
@pytest.mark.parametrize("machine", ["plain", "sequence"])
def test_a_folder_made_beside_a_moved_tree_is_the_runs_own(project, machine):
    project.prefix = MACHINES[machine]
    script = "mkdir ../new; cat ../notes > ../new/product"
    options = f"--runs 3 --vary path --output {project.home}/new/*"
    assert outputs(check(project, "DETERMINISTIC", script, options)) == {"product"}


@pytest.mark.parametrize("machine", WATCHED)
def test_a_static_program_works_on_private_files(project, home, raw, machine):
    project.prefix = MACHINES[machine]
    calls = "truncate link chmod ../large touch ../notes setxattr ../notes unlink ../build/deep/old"
    calls += " write ~/.cache/tool/log write ../mounted/new write ../build/product"
    script = f'{raw} {calls}; test "$(cat link ~/.cache/tool/log ../mounted/new)" = mnewnew'
    assert outputs(check(project, None, script, f"--runs 2 --output {home}/build/p*")) == {
        "product"
    }


@pytest.mark.parametrize(
    "call", ["write", "truncate", "unlink", "rename", "chmod", "fchmod", "touch", "setxattr"]
)
def test_a_refused_call_is_an_error_that_names_the_file(project, home, raw, call):
    project.prefix = MACHINES["sequence"]
    target = project.tree / "kept"
    result = check(project, "ERROR", [raw, call, str(target).replace("/", "|"), "write", "out"])
    assert str(target) in result["summary"]
    assert f"LOCKSTEP_ALLOW_WRITES={home}/tree" in result["summary"]


def test_a_static_program_does_not_read_past_the_runs_copy(project, home, raw):
    project.prefix = MACHINES["sequence"]
    script = f"echo a > ~/notes; {raw} read %s write ~/tree/out"
    assert "out" in outputs(check(project, None, script % "~/notes"))
    hidden = str(home / "notes").replace("/", "|")
    assert f"{home}/notes" in check(project, "ERROR", script % f"'{hidden}'")["summary"]


def test_a_large_build_folder_is_copied_as_needed(project, home):
    project.prefix = MACHINES["sequence"]
    with open(home / "build/sparse", "wb") as file:
        file.truncate(65 << 20)
    for number in range(30):
        (home / f"build/{number}.o").write_text("old")
    script = "for file in ../build/*.o; do echo new > $file; done; cat ../build/*.o > out"
    assert len(outputs(check(project, "DETERMINISTIC", script))) == 31


@pytest.mark.soak  # Only a soak installs Go.
@pytest.mark.usefixtures("home")
def test_go_builds_without_namespaces(project):
    require("go")
    project.prefix = MACHINES["sequence"]
    project.write("main.go", "package  main")
    script = "go env -w GOPROXY=off; go env GOPROXY > out; grep -q off out"
    assert "out" in outputs(check(project, None, script))


@pytest.mark.usefixtures("home")
def test_a_library_is_loaded_from_a_private_cache(project):
    require("gcc")
    project.prefix = MACHINES["sequence"]
    project.write("a.c", "int answer(void) { return 42; }")
    load = "import ctypes, sys; print(ctypes.CDLL(sys.argv[1]).answer())"
    script = f"gcc -shared a.c -o ~/.cache/a.so; {sys.executable} -c '{load}' ~/.cache/a.so > out"
    assert "out" in outputs(check(project, "DETERMINISTIC", script))


@pytest.mark.skipif(os.geteuid() != 0, reason="takes root to give a folder to another group")
@pytest.mark.parametrize("writer", ["shell", "static"])
@pytest.mark.parametrize("folder", ["../team", "team"])
def test_another_groups_folder_is_private_too(project, home, raw, folder, writer):
    project.prefix = ORDINARY_USER
    shared = project.tree / folder
    shared.mkdir()
    (shared / "old").write_text("mine")
    for path in (shared, shared / "old"):
        os.chown(path, 0, 4322)
    write = f"{raw} write" if writer == "static" else "printf new >"
    script = f"rm -r ../build; {write} {folder}/old; {write} {folder}/new; cat {folder}/* > out"
    result = check(project, None, script + "; test $(cat out) = newnew")
    assert result["isolation"] == ("overlay" if folder.startswith("..") else "copy")
    assert (home / "build/old").exists()


@pytest.mark.usefixtures("home")
def test_a_message_does_not_change_the_isolation(project):
    project.prefix = ORDINARY_USER
    script = "rm -r ../build; echo Value too large for defined data type >&2; exit 1"
    assert check(project, "COMPILE_FAILED", script)["isolation"] == "overlay"


@pytest.mark.skipif(os.geteuid() != 0, reason="takes root to write to the system's folders")
@pytest.mark.parametrize("folder", ["", "/run", "/usr/lib"])
@pytest.mark.parametrize("machine", ["plain", "sequence"])
def test_roots_writes_to_system_folders_are_private(project, machine, folder):
    project.prefix = MACHINES[machine]
    name = f"{folder}/made-{uuid.uuid4()}"
    try:
        check(
            project,
            "DETERMINISTIC",
            f"test -w {folder}/; mkdir {name}; echo a > {name}/a; cp {name}/a out",
        )
        assert not os.path.exists(name)
    finally:
        shutil.rmtree(name, ignore_errors=True)


@pytest.mark.parametrize("machine", ["plain", "sequence"])
def test_the_user_can_allow_writes(project, home, machine):
    project.prefix = MACHINES[machine]
    project.environment["LOCKSTEP_ALLOW_WRITES"] = f"{home}/build"
    script = "echo a | tee ../build/new ../notes > out; chmod 600 ../build/old"
    result = project.check("DETERMINISTIC", script, "--runs 2")
    assert any(f"{home}/build/new" in note for note in result["notes"])
    assert [(home / name).read_text() for name in ("build/new", "notes")] == ["a\n", "mine\n"]
    assert (home / "build/old").stat().st_mode & 0o777 == 0o600
    assert f"{home}/build" in project.start("doctor").communicate()[0]

    project.environment["LOCKSTEP_ALLOW_WRITES"] = "build"
    assert "absolute paths" in project.check("ERROR", "true")["summary"]


def test_a_command_that_cannot_be_contained_is_not_run(project, home):
    project.prefix = after(NO_NAMESPACES) + without_call(LANDLOCK_CREATE_RULESET)
    assert "LOCKSTEP_ALLOW_WRITES=/" in check(project, "ERROR", "rm -r ../build")["summary"]
    project.run("compile", "--", "cp", "kept", "copied")
    assert (home / "tree/copied").read_text() == "mine\n"
    project.environment["LOCKSTEP_ALLOW_WRITES"] = "/"
    check(project, "DETERMINISTIC", "echo a > out")


@pytest.mark.usefixtures("home")
@pytest.mark.parametrize("machine", ["plain", "ordinary user", "sequence"])
def test_a_check_works_inside_a_check(project, machine):
    project.prefix = MACHINES[machine]
    inner = "echo a >> ../build/old; echo b > ../new; echo c > product"
    script = f"""
        LOCKSTEP_DB=$TMPDIR/db {project.program} check --runs 2 -- sh -ec '{inner}' > /dev/null
        test ! -e ../new; cp ../build/old out; test $(cat out) = mine
    """
    assert outputs(check(project, None, script, "--runs 2 --vary none --output out")) == {"out"}


def free_port():
    with socket.create_server(("127.0.0.1", 0)) as server:
        return server.getsockname()[1]


@pytest.mark.parametrize("helper", ["python", "static", "abstract name"])
def test_runs_do_not_meet_on_a_port(project, raw, helper):
    serve = f"{sys.executable} -c 'import socket, time; s = socket.%s; time.sleep(0.3)'"
    script = {
        "python": serve % f'create_server(("127.0.0.1", {free_port()}))',
        "static": f"{raw} serve {free_port()}",
        "abstract name": serve % f'create_server("\\x00{uuid.uuid4()}", family=socket.AF_UNIX)',
    }[helper]
    script = f"if {script}; then echo served; else echo taken; fi > out"
    result = check(project, None, script, "--runs 2 --jobs 2")
    assert any("one at a time" in note for note in result["notes"])


def test_runs_that_do_not_fit_on_one_gpu_take_turns(project):
    # A lock on a device stands for the card's memory.
    script = "flock -n /dev/null sleep 1 || { echo CUDA out of memory >&2; exit 1; }; echo a > out"
    result = check(project, None, script, "--runs 2 --jobs 2")
    assert any("GPU's memory" in note for note in result["notes"])


@pytest.mark.parametrize("isolation", ["overlay", "copy", "sequence"])
@pytest.mark.parametrize("place", ["tree", "build/deep"])
@pytest.mark.parametrize("bound_by", ["path", "name"])
def test_a_unix_socket_leads_to_its_server(project, home, raw, isolation, place, bound_by):
    project.environment["LOCKSTEP_ISOLATION"] = isolation
    path = home / place / "socket"
    # The kernel lists a socket under the name that bound it, which may be another by now.
    first = path if bound_by == "path" else home / "draft"
    with socket.create_server(str(first), family=socket.AF_UNIX, backlog=100):
        first.rename(path)
        call = f"import socket; socket.socket(socket.AF_UNIX).connect('{path}')"
        check(project, None, f'{sys.executable} -c "{call}"; echo a > out')
        check(project, None, f"{raw} call {path}; echo a > out")


@pytest.mark.parametrize("isolation", ["overlay", "copy", "sequence"])
@pytest.mark.parametrize("place", ["tree", "build"])
@pytest.mark.parametrize("depth", ["shallow", "deep"])
def test_a_named_pipe_leads_to_its_reader(project, home, isolation, place, depth):
    project.environment["LOCKSTEP_ISOLATION"] = isolation
    path = home / place / "inner/pipe"
    path.parent.mkdir()
    # So many files that no search for pipes gets past them.
    for number in range(1100 if depth == "deep" else 0):
        (home / place / str(number)).touch()
    os.mkfifo(path)
    reader = os.open(path, os.O_RDWR | os.O_NONBLOCK)
    words = [
        "--runs",
        "2",
        "--timeout",
        "20s",
        "--",
        "sh",
        "-ec",
        f"echo hi > {path}; echo a > out",
    ]
    process = project.start("check", *words)
    report = process.communicate()
    assert report[0].startswith("INCOMPLETE"), report
    assert os.read(reader, 6) == b"hi\nhi\n"
    os.close(reader)


@pytest.mark.usefixtures("home")
@pytest.mark.parametrize("isolation", ["overlay", "copy", "sequence"])
def test_a_leftover_pipe_or_socket_can_be_made_anew(project, isolation):
    project.environment["LOCKSTEP_ISOLATION"] = isolation
    os.mkfifo(project.tree / "pipe")
    socket.create_server(str(project.tree / "socket"), family=socket.AF_UNIX).close()
    serve = "import socket, sys; socket.create_server(sys.argv[1], family=socket.AF_UNIX)"
    script = f"""
        rm pipe socket; {sys.executable} -c '{serve}' ~/tree/socket; test -S socket
        mkfifo pipe; echo a > pipe & cat pipe > out
    """
    assert outputs(check(project, "DETERMINISTIC", script)) == {"out"}


def test_an_ordinary_user_may_give_a_file_to_another_group(project):
    project.prefix = ORDINARY_USER
    project.check("DETERMINISTIC", "echo a > out && chgrp 100 out", "--runs 2")
