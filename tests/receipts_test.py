"""A repeated `lockstep compile` is answered from a receipt, while all that it read holds."""

import shutil

import pytest

COMMAND = "gcc -Ifirst -Isecond -c a.c -o a.o"
CHANGES = {
    "the source": "echo 'int b;' >> a.c",
    "a header of the same size and time": (
        "cp -p second/value.h old; echo '#define VALUE 2' > second/value.h; "
        "touch -r old second/value.h"
    ),
    "an earlier header": "echo '#define VALUE 3' > first/value.h",
    "a folder that became a link": "rmdir first; ln -s third first",
    "an earlier compiler": "printf '#!/bin/sh\\n/usr/bin/gcc -O2 $*' > bin/gcc; chmod +x bin/gcc",
}


@pytest.fixture(autouse=True)
def compiled(project):
    project.write("a.c", "#include <value.h>\nchar* day = __DATE__;\nint f(void) { return VALUE; }")
    project.write("second/value.h", "#define VALUE 1\n")
    project.write("third/value.h", "#define VALUE 4\n")
    project.shell("mkdir first bin")
    project.environment["PATH"] = f"{project.tree}/bin:/usr/bin:/bin"
    project.environment["SOURCE_DATE_EPOCH"] = "1"
    assert not is_from_receipt(project)


def is_from_receipt(project, command=COMMAND):
    """Compiles, and holds the object against a bare compile's. Other answers leave a receipt."""

    def receipts():
        return {(p.name, p.lstat().st_ctime_ns) for p in project.top.glob("*-receipts/output.*")}

    before = receipts()
    project.run("compile", "--strict", "--", *command.split())
    made = (project.tree / "a.o").read_bytes()
    project.shell(command)
    assert made == (project.tree / "a.o").read_bytes()
    return bool(before) and receipts() == before


def test_a_receipt_outlives_a_touch_a_clean_and_another_job_id(project):
    project.shell("touch a.c; rm a.o")
    project.environment["CI_JOB_ID"] = "7"
    assert is_from_receipt(project)


def test_the_cache_ignores_a_variable_that_the_compile_does_not_read(project):
    project.environment["CI_JOB_ID"] = "7"
    assert "from the cache" in project.run("compile", "--verbose", "--", *COMMAND.split()).stderr


@pytest.mark.parametrize("script", CHANGES.values(), ids=CHANGES.keys())
def test_a_changed_file_spoils_a_receipt(project, script):
    project.shell(script)
    assert not is_from_receipt(project)


@pytest.mark.parametrize(("name", "value"), [("SOURCE_DATE_EPOCH", "999999"), ("CPATH", "third")])
def test_a_variable_that_the_compile_reads_spoils_a_receipt(project, name, value):
    project.environment[name] = value
    assert not is_from_receipt(project)


@pytest.mark.parametrize(
    "script",
    [
        "cat parts | sh",
        "name=$(cat name); echo $((name)) > out",
        "declare -p $(cat name) > out",
        "grep -z ^$(cat name)= /proc/$$/environ > out",
        "name=$(cat name); digits=012; echo ${digits:name:1} > out",
        "name=$(cat name); list=(0 1 2); echo ${list[name]} > out",
        "text=$(cat parts); echo ${text@P} > out",
        "cp parts copy; . ./copy; rm copy",
        'trap "$(cat parts)" EXIT',
    ],
)
def test_a_variable_that_a_wrapper_reads_by_a_computed_name_is_in_the_key(project, script):
    project.write("name", "LEVEL")
    project.write("parts", "echo $LEVEL > out")
    for level in "12":
        project.environment["LEVEL"] = level
        project.run("compile", "--", "bash", "-c", script)
        assert level in (project.tree / "out").read_text()


def test_a_damaged_receipt_is_not_used(project):
    (receipt,) = project.top.glob("*-receipts/output.*")
    receipt.write_bytes(receipt.read_bytes().replace(b"\x7fELF", b"\x7fELG"))
    assert not is_from_receipt(project)


def test_an_output_with_a_second_name_is_left_to_the_compiler(project):
    project.shell("ln a.o twin; : > a.o")
    project.run("compile", "--", *COMMAND.split())
    made = project.shell("cksum < twin")
    project.shell(f"rm a.o twin; : > a.o; ln a.o twin; {COMMAND}")
    assert made == project.shell("cksum < twin")


def test_coverage_follows_commands_that_take_turns_at_one_output(project):
    assert not is_from_receipt(project, COMMAND + " -O2")
    assert not is_from_receipt(project)
    project.run("coverage")


def test_a_new_database_or_a_collection_ends_all_receipts(project):
    project.run("gc")
    assert not is_from_receipt(project)
    shutil.copy(project.top / "checks.db", project.top / "copy.db")
    (project.top / "copy.db").rename(project.top / "checks.db")
    assert not is_from_receipt(project)


def test_a_warning_about_a_newer_file_is_not_lost_in_the_cache(project):
    project.write("b.c", '#pragma GCC dependency "grammar.y"\nint b;\n')
    project.write("grammar.y", "rules")
    for date, warns in (("2001-01-01", False), ("tomorrow", True)):
        project.shell(f"touch -d {date} grammar.y")
        assert ("is older" in project.run("compile", "--", "gcc", "-c", "b.c").stderr) == warns
