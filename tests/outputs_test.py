"""What is compared, and that nothing compared is never a pass."""

import sys
import tempfile
from pathlib import Path

import pytest

from project import causes, digests, only_finding, require


@pytest.mark.parametrize("script", ["touch old", "chmod +x old", ": >> old", "echo a > make.log"])
def test_touched_files_and_logs_are_no_outputs(project, script):
    project.write("old", "text")
    project.check("NOTHING_COMPARED", script, "--runs 2")


def test_a_stamp_file_is_no_build(project):
    project.write("Makefile", "all:\n\ttouch stamp\n")
    project.check("NOTHING_COMPARED", ["make"], "--runs 2")


def test_a_file_written_again_with_its_old_content_is_an_output(project):
    project.write("out", "a\n")
    project.check("DETERMINISTIC", "echo a > out", "--runs 2")


@pytest.mark.parametrize("options", ["--output *.o", "--output out --output typo", "--output old"])
def test_an_output_that_matches_nothing_does_not_pass(project, options):
    project.write("old", "text")
    check = project.check("NOTHING_COMPARED", "echo a > out", f"--runs 2 {options}")
    assert options.split()[-1] in check["summary"]


@pytest.mark.parametrize(
    ("options", "compared"),
    [
        ("", ["a.o", "sub/b.o", "sub/deep/c.o", "sub/notes"]),
        ("--output *.o", ["a.o"]),
        ("--output **/*.o", ["a.o", "sub/b.o", "sub/deep/c.o"]),
        ("--output sub --ignore notes", ["sub/b.o", "sub/deep/c.o"]),
        ("--ignore *.o", ["sub/notes"]),
        ("--ignore sub/deep/", ["a.o", "sub/b.o", "sub/notes"]),
        ("--output ./run.log --output -", ["-", "run.log"]),
    ],
)
def test_globs_choose_the_outputs(project, options, compared):
    script = "mkdir -p sub/deep; echo a | tee a.o sub/b.o sub/deep/c.o sub/notes run.log"
    check = project.check("DETERMINISTIC", script, f"--runs 2 {options}")
    assert list(digests(check["runs"][0])) == compared


def test_standard_output_counts_only_when_asked_for(project):
    assert "--output -" in project.check("NOTHING_COMPARED", ["date"], "--runs 2")["summary"]
    finding = only_finding(project.check("NONDETERMINISTIC", ["date"], "--output -"))
    assert (finding["stage"], finding["cause"]) == ("date", "TIME")


def test_a_compilers_product_counts_wherever_it_goes(project):
    require("gcc")
    project.write("a.c", "const char* built = __TIME__;")
    for script in (
        "gcc -c a.c -o $HOME/a.o",
        "d=$(mktemp -d); gcc -c a.c -o $d/a.o; rm -r $d",
    ):
        assert causes(project.check("NONDETERMINISTIC", script)) == ["TIME"]
        project.check("DETERMINISTIC", script, "--vary run,-time --runs 3")


@pytest.mark.parametrize(
    "script",
    ["echo a > out-$$", "ln -s $$ out", "echo a > out; [ $(($$ % 2)) = 0 ] || echo b > extra"],
)
def test_names_and_links_are_part_of_the_output(project, script):
    assert set(causes(project.check("NONDETERMINISTIC", script))) == {"PROCESS_ID"}


@pytest.mark.parametrize(
    ("command", "options", "words"),
    [
        (["no-such-compiler"], "", "not found on PATH: no-such-compiler"),
        (["./text"], "", "not an executable file"),
        (["true"], "--vary heep", "unknown dimension 'heep'"),
        (["true"], "--runs 1", "2 to"),
        (["true"], "--root /no/such/folder", "/no/such/folder"),
    ],
)
def test_a_bad_request_names_its_cause(project, command, options, words):
    project.write("text", "text")
    assert words in project.check("ERROR", command, options)["summary"]


@pytest.mark.parametrize(
    "script",
    [
        'o=x$$.o; gcc -c a.c -o "$o"; rm "$o"',
        "gcc -c a.c; rm a.o",
        "gcc -c a.c -o new.o; o=$(md5sum < new.o | cut -c -9).o; mv new.o $o; rm $o",
        "mkdir d$$; cp a.c d$$; (cd d$$; gcc -c a.c); rm -r d$$",
        'cd "$(mktemp -d)"; gcc -c "$OLDPWD/a.c"; cd -',
    ],
)
def test_temporary_products_are_paired_whatever_their_names(project, script):
    require("gcc")
    project.write("a.c", "const char *when = __TIME__;")
    script += "; echo a > out"
    assert causes(project.check("NONDETERMINISTIC", script, "--runs 2")) == ["TIME"]
    project.write("a.c", "const char *when;")
    assert project.check("DETERMINISTIC", script, "--runs 3")["outputs_compared"] == 2


@pytest.mark.parametrize(
    "script", ["gcc -E -MD a.c", "gcc -S a.c -o - | cat; echo a > out", "date; echo a: > a.d"]
)
def test_a_product_on_standard_output_is_compared(project, script):
    require("gcc")
    project.write("a.c", "const char *when = __TIME__;")
    finding = only_finding(project.check("NONDETERMINISTIC", script, "--runs 2"))
    assert (finding["outputs"], finding["cause"]) == (["-"], "TIME")
    project.check("DETERMINISTIC", script, "--runs 2 --ignore -")


def test_a_log_on_standard_output_is_not_compared_but_named(project):
    require("gcc")
    project.write("a.c", "int a;")
    check = project.check("DETERMINISTIC", "date; gcc -E a.c > /dev/null; gcc -c a.c", "--runs 2")
    assert [(gap["kind"], gap["hides_output"]) for gap in check["gaps"]] == [
        ("NOT_COMPARED", False)
    ]


@pytest.mark.parametrize("folder", ["../build", "$HOME/build", "$TMPDIR/build", "link"])
def test_a_build_folder_outside_the_tree_holds_outputs(project, folder):
    (project.home / ".cache/out").mkdir(parents=True)
    (project.tree / "link").symlink_to(project.home / ".cache/out")
    script = f"echo a > out; mkdir -p {folder}; date > {folder}/app.tar"
    assert causes(project.check("NONDETERMINISTIC", script, "--runs 2")) == ["TIME"]


@pytest.mark.parametrize(
    "place", ["$HOME/.history", "$HOME/.cache/a", "$(mktemp)", "$TMPDIR/a.$$", "$TMPDIR/a.pid"]
)
def test_state_and_scratch_files_outside_the_tree_are_no_outputs(project, place):
    script = f"echo a > out; mkdir $HOME/.cache; date > {place}"
    assert project.check("DETERMINISTIC", script, "--runs 2")["outputs_compared"] == 1


@pytest.mark.parametrize(
    ("folder", "verdict"), [("dace_build_cache_me", "DETERMINISTIC"), ("mine", "NONDETERMINISTIC")]
)
def test_what_a_tool_compiles_into_its_state_outside_the_tree_is_no_output(
    project, folder, verdict
):
    require("gcc")
    project.write("a.c", "const char* now = __TIME__;")
    script = f"echo a > out; mkdir $TMPDIR/{folder}; gcc -c a.c -o $TMPDIR/{folder}/a.o"
    project.check(verdict, script, "--runs 2 --no-explain")


def test_a_folder_above_the_tree_is_no_tools_state(project):
    require("gcc")
    project.tree = project.top / "dace_build_cache_me/tree"
    project.tree.mkdir(parents=True)
    project.write("a.c", "const char* now = __TIME__;")
    script = "echo a > out; d=$(mktemp -d -p .); gcc -c a.c -o $d/a.o; rm -r $d"
    project.check("NONDETERMINISTIC", script, "--runs 2 --no-explain")


def test_a_listing_follows_parallel_jobs_where_the_file_system_lists_by_creation(project):
    jobs = "mkdir o; for n in b c a; do echo $n > o/$n {} done; wait; find o -type f > list"
    with tempfile.TemporaryDirectory(dir="/dev/shm") as tree:
        project.tree = Path(tree)
        assert causes(project.check("NONDETERMINISTIC", jobs.format("&"))) == ["THREADS"]
        project.check("DETERMINISTIC", jobs.format(";"))


def test_the_clock_is_varied_behind_a_raw_system_call(project):
    require("gcc")
    project.write(
        "now.c",
        """
        #include <stdio.h>
        #include <sys/syscall.h>
        #include <time.h>
        #include <unistd.h>
        int main(void) {
          struct timespec now;
          syscall(SYS_clock_gettime, CLOCK_REALTIME, &now);
          printf("%ld", now.tv_sec / 86400);
        }
        """,
    )
    project.shell("gcc now.c -o now")
    assert causes(project.check("NONDETERMINISTIC", "./now > day", "--runs 2")) == ["TIME"]


def test_one_default_run_holds_nothing_still(project):
    script = 'echo "$PYTHONHASHSEED$PYTHONMALLOC" | wc -c > out'
    check = project.check("NONDETERMINISTIC", script, "--no-explain")
    assert [run["outputs"][0]["size"] for run in check["runs"][:4]] == ["3", "3", "3", "2"]
    assert {check["runs"][3]["conditions"][name] for name in check["varied"]} == {"0"}


@pytest.mark.parametrize(
    "folder", ["$HOME/.local/lib", "$HOME/.local/share", "../memcached-build", "$TMPDIR/tmp_output"]
)
def test_a_folder_that_only_resembles_a_cache_holds_outputs(project, folder):
    place = folder.replace("$", "$$")
    project.write("Makefile", f"all:\n\tmkdir -p {place}; date +%N > {place}/app; echo a > a\n")
    check = project.check("NONDETERMINISTIC", ["make"], "--runs 2 --no-explain")
    assert check["summary"].endswith("/app")


def test_the_folder_that_a_cache_variable_names_holds_no_outputs(project):
    project.environment["TOYCACHE"] = str(project.top / "entries")
    project.write("b.sh", "mkdir $TOYCACHE; date +%N > $TOYCACHE/used; echo a > out")
    project.check("DETERMINISTIC", ["sh", "b.sh"], "--runs 2")


@pytest.mark.parametrize("name", ["XDG_CACHE_HOME", "CCACHE_BASEDIR"])
def test_a_variable_that_names_a_whole_disk_hides_no_output(project, name):
    project.environment[name] = str(project.top / "disk")
    project.write("b.sh", f"mkdir -p ${name}/build; date +%N > ${name}/build/v.h; echo a > out")
    project.check("NONDETERMINISTIC", ["sh", "b.sh"], "--runs 2 --no-explain")


def test_bytecode_that_was_asked_for_is_an_output(project):
    script = f"echo a = 1 > m.py; {sys.executable} -m compileall -q m.py"
    assert ".pyc" in project.check("NONDETERMINISTIC", script, "--runs 2 --no-explain")["summary"]


@pytest.mark.parametrize(
    ("text", "verdict"), [("int a;", "DETERMINISTIC"), ("char *a = __TIME__;", "NONDETERMINISTIC")]
)
@pytest.mark.parametrize(
    "test",
    [
        "t=test$$; echo '{}' > $t.c; cc -c $t.c; cc -shared $t.o -o $t.so; rm $t.*",
        "d=$(mktemp -d); echo '{}' > $d/t.c; cc -g -c $d/t.c -o $d/t.o; rm -r $d",
    ],
)
def test_a_configure_script_may_test_the_compiler(project, test, text, verdict):
    project.check(verdict, f"{test.format(text)}; echo a > out", "--runs 3 --no-explain")


def test_a_depfile_with_a_temporary_name_is_no_output(project):
    project.write("a.c", "int a;\n")
    project.check("DETERMINISTIC", "cc -MD -MF d.$$ -c a.c -o o.$$; mv o.$$ a.o; rm d.$$")
