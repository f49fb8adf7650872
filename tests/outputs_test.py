"""What is compared, and that nothing compared is never a pass."""

import pytest

from project import causes, digests, only_finding, require


def test_a_build_with_nothing_to_do_does_not_pass(project):
    project.write("Makefile", "out: in\n\tcp in out\n")
    project.write("in", "text")
    project.shell("make")
    assert "up to date" in project.check("NOTHING_COMPARED", ["make"], "--vary all")["summary"]


def test_an_up_to_date_ninja_build_does_not_pass(project):
    project.write("build.ninja", "rule cp\n  command = cp $in $out\nbuild out: cp build.ninja\n")
    project.check("DETERMINISTIC", ["ninja"], "--runs 2")
    project.shell("ninja")
    project.check("NOTHING_COMPARED", ["ninja"], "--runs 2 --vary all")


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


def test_a_static_program_is_compared_and_said_to_be_beyond_control(project):
    require("gcc")
    project.write("a.c", '#include <stdio.h>\nint main() { fputs("a", fopen("out", "w")); }')
    project.shell("gcc -static a.c -o static")
    check = project.check("DETERMINISTIC", ["./static"], "--runs 2")
    assert check["units_compared"] == 1
    assert any(note.endswith("/static") for note in check["notes"])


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


def test_temporary_products_that_cannot_be_paired_are_named(project):
    require("gcc")
    project.write("a.c", "const char *when = __TIME__;")
    script = 'o=x$$.o; gcc -c a.c -o "$o"; rm "$o"; echo a > out'
    check = project.check("DETERMINISTIC", script, "--runs 2")
    assert any("their names vary" in note for note in check["notes"])
