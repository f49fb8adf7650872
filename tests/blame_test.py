"""The finding names where the difference began, and nothing that only passed it on."""

import shutil
import sys

import pytest

from cases import CORPUS
from project import causes, only_finding, require

BUG = (CORPUS / "llvm22-newgvn-dead-switch" / "input.ll").read_text()
NOISE = (CORPUS / "llvm22-dfa-uselist" / "input.ll").read_text()


def places(check):
    return {(finding["unit"], finding["cause"]) for finding in check["findings"]}


def write_library(project, count):
    for i in range(count):
        project.write(f"f{i}.c", f"int f{i}(void) {{ return {i}; }}")
    project.write("main.c", "int main(void) { return 0; }")
    project.write(
        "Makefile",
        "app: main.o lib.a\n\t$(CC) main.o -Wl,--whole-archive lib.a -Wl,--no-whole-archive -o $@\n"
        "lib.a: $(patsubst %.c,%.o,$(sort $(wildcard f*.c)))\n\tar rcD $@ $^\n",
    )


def test_one_file_of_200_is_named_and_rerun_alone(project):
    require("gcc")
    write_library(project, 200)
    project.write("f137.c", "const char* f137(void) { return __TIME__; }")
    check = project.check("NONDETERMINISTIC", ["make", "-s", "-j4", "CC=gcc"], "--runs 2")
    finding = only_finding(check)
    assert (finding["unit"], finding["tool"], finding["stage"]) == ("f137.c", "gcc", "cc1")
    assert (finding["cause"], finding["outputs"]) == ("TIME", ["app", "f137.o", "lib.a"])
    assert "SOURCE_DATE_EPOCH" in finding["remedy"]
    assert check["units_compared"] == 203
    whole = [run for run in check["experiments"] if run["purpose"].startswith("pin the causes")]
    assert len(whole) <= 2


def test_one_bug_in_many_files_is_one_finding(project):
    require("gcc")
    write_library(project, 6)
    for i in (1, 2, 4):
        project.write(f"f{i}.c", f"const char* f{i}(void) {{ return __TIME__; }}")
    project.write("f3.c", "const char* f3(void) { return __TIMESTAMP__; }")
    check = project.check("NONDETERMINISTIC", ["make", "-s", "CC=gcc"], "--vary time,file-time")
    assert {finding["cause"]: sorted(finding["units"]) for finding in check["findings"]} == {
        "TIME": ["f1.c", "f2.c", "f4.c"],
        "FILE_TIME": ["f3.c"],
    }


def test_a_bug_downstream_of_another_is_found_too(project):
    require("gcc")
    project.write("a.c", '#include "id.h"\nconst char* built = __TIME__;')
    project.write("Makefile", 'a.o: id.h\n\tgcc -c a.c\nid.h:\n\techo "int id = $$$$;" > $@\n')
    check = project.check("NONDETERMINISTIC", ["make", "-s"], "--output a.o")
    assert places(check) == {("id.h", "PROCESS_ID"), ("a.c", "TIME")}


def test_a_harmless_difference_upstream_takes_no_blame(project):
    require("gcc")
    project.write("a.c", '#include "note.h"\nconst char* built = __TIME__;')
    project.write("Makefile", 'a.o: note.h\n\tgcc -c a.c\nnote.h:\n\techo "// $$(date)" > $@\n')
    check = project.check("NONDETERMINISTIC", ["make", "-s"], "--output a.o")
    assert places(check) == {("a.c", "TIME")}


def test_a_tool_that_edits_in_place_is_a_stage(project):
    require("gcc")
    project.write("a.c", "int a;")
    script = "gcc -c a.c && objcopy --add-symbol built_$(date +%s)=0 a.o && ar rcD lib.a a.o"
    finding = only_finding(project.check("NONDETERMINISTIC", script, "--output lib.a"))
    assert (finding["stage"], finding["cause"]) == ("objcopy", "TIME")


@pytest.mark.parametrize(
    ("script", "options"),
    [
        ("env -i $OPT -passes=sroa,newgvn,dce -S in.ll -o out.ll", ""),
        ("ln -s $OPT /dev/shm/$$; /dev/shm/$$ -passes=newgvn -S in.ll -o out.ll", ""),
        ("./renamed -passes=newgvn -S < in.ll > out.ll", ""),
        ("$OPT -passes=newgvn -S in.ll | sed s/route/way/ > out.ll", ""),
        ("$OPT -passes=newgvn -S in.ll", "--output -"),
        ("$OPT -passes=newgvn in.ll -o $TMPDIR/$$.bc; llc-22 -O0 $TMPDIR/$$.bc -o out.s", ""),
        (f"{sys.executable} -c \"import os; os.system('$OPT -passes=newgvn in.ll -o o')\"", ""),
        ("ninja", ""),
    ],
    ids=["cleared", "link", "copy", "pipe", "stdout", "temporary", "system", "ninja"],
)
def test_a_known_compiler_is_traced_however_it_is_started(project, script, options):
    require("opt-22")
    project.environment["OPT"] = shutil.which("opt-22")
    project.write("in.ll", BUG)
    project.write("build.ninja", "rule o\n  command = $$OPT -O0 $in -o $out\nbuild o.bc: o in.ll\n")
    project.shell("sed -i s/-O0/-passes=newgvn/ build.ninja; cp -L $OPT renamed")
    finding = only_finding(project.check("NONDETERMINISTIC", script, options))
    assert (finding["stage"], finding["cause"]) == ("NewGVNPass", "HEAP_ORDER")
    assert "ret i32 77" in finding["diff"]
    before, after = ({side[when] for side in finding["snapshots"]} for when in ("before", "after"))
    assert (len(before), len(after)) == (1, 2)


def test_noise_in_an_earlier_pass_takes_no_blame(project, seed):
    require("opt-22")
    project.write("in.ll", NOISE + BUG)
    command = ["opt-22", "-passes=sroa,dfa-jump-threading,newgvn", "-S", "in.ll", "-o", "out.ll"]
    finding = only_finding(project.check("NONDETERMINISTIC", command, seed=seed))
    assert (finding["stage"], finding["stage_detail"]) == ("NewGVNPass", "function route")


def test_the_inliner_takes_no_blame_for_what_it_copies(project):
    require("opt-22")
    source = (CORPUS / "llvm14-gvnsink-ptrsort" / "input.ll").read_text()
    caller = (
        "define i32 @caller(i1 %c, i32 %a, i32 %b, ptr %p) {\n"
        "  %r = call i32 @scaled(i1 %c, i32 %a, i32 %b, ptr %p)\n  ret i32 %r\n}\n"
    )
    project.write("in.ll", caller + source.replace("define", "define internal"))
    command = ["opt-22", "-passes=function(gvn-sink),inline", "-S", "in.ll", "-o", "out.ll"]
    assert only_finding(project.check("NONDETERMINISTIC", command))["stage"] == "GVNSinkPass"


def test_ir_that_reconverges_only_warns_unless_strict(project):
    require("opt-22")
    project.write("in.ll", BUG)
    command = ["opt-22", "-passes=newgvn,simplifycfg", "-S", "in.ll", "-o", "out.ll"]
    finding = only_finding(project.check("DETERMINISTIC", command, "--runs 2"))
    assert (finding["kind"], finding["stage"]) == ("RECONVERGED", "NewGVNPass")
    project.check("NONDETERMINISTIC", command, "--runs 2 --strict")


def test_the_stages_of_runs_that_agree_do_not_part_for_good(project):
    require("opt-22")
    project.write("in.ll", BUG)
    script = "opt-22 -passes=newgvn -S in.ll -o unused.ll; echo a > out"
    project.check("DETERMINISTIC", script, "--runs 2 --output out")
    assert "the runs diverge, but converge again" in project.stages()
    assert "the runs diverge here" not in project.stages()


def test_a_compilation_that_went_untraced_is_traced_to_explain_it(project):
    require("opt-19")
    project.write("in.ll", BUG)
    # One that reads a stream cannot be run again if its dumps grow too large, so it gets none.
    check = project.check("NONDETERMINISTIC", "opt-19 -passes=newgvn -S < in.ll > out.ll")
    assert any("--trace full" in note for note in check["notes"])
    assert only_finding(check)["stage"] == "NewGVNPass"


def test_without_explaining_no_cause_is_claimed(project):
    require("opt-22")
    project.write("in.ll", BUG)
    command = ["opt-22", "-passes=newgvn", "-S", "in.ll", "-o", "out.ll"]
    check = project.check("NONDETERMINISTIC", command, "--no-explain")
    finding = only_finding(check)
    assert (finding["stage"], finding["cause"], check["experiments"]) == (
        "NewGVNPass",
        "UNKNOWN",
        [],
    )


def test_nvcc_inside_a_parallel_build_is_one_finding(project):
    for name in "ab":
        project.write(f"{name}.cu", f"__global__ void {name}(float* v) {{ *v = 1; }}")
    project.write("Makefile", "lib.a: a.o b.o\n\tar rcD $@ $^\n%.o: %.cu\n\tnvcc -c $< -o $@\n")
    finding = only_finding(project.check("NONDETERMINISTIC", ["make", "-s", "-j2"], "--runs 2"))
    assert (finding["cause"], finding["units"]) == ("PROCESS_ID", ["a.cu", "b.cu"])
    assert finding["stage"].startswith("host compile")
    assert (finding["remedy"], finding["remedy_runs"]) == ("add -objtemp", 4)


def test_a_remedy_that_does_not_help_is_not_recommended(project):
    check = project.check("NONDETERMINISTIC", "date > out")
    assert causes(check) == ["TIME"]
    finding = check["findings"][0]
    assert finding["remedy_runs"] == 0
    assert finding["failed_remedies"] == ["set SOURCE_DATE_EPOCH=315532800"]


def test_a_time_that_comes_with_an_input_is_not_the_clocks(project):
    project.write("a", "text")
    project.shell("touch -d 2024-01-01 a")
    check = project.check("NONDETERMINISTIC", "cp -p a b; gzip -k b; true", "--vary all")
    assert causes(check) == ["FILE_TIME"]


def test_a_cause_that_acts_through_the_inputs_is_found_too(project):
    script = "echo 1 > a; tar --owner=0 --group=0 --numeric-owner -cf a.tar a; true"
    check = project.check("NONDETERMINISTIC", script, "--vary all --output a.tar")
    assert causes(check) == ["ENVIRONMENT", "TIME"]


@pytest.mark.parametrize(
    ("command", "stage"),
    [
        ("python3 -X utf8 -uW ignore fails", "python3 fails"),
        ("python3 -Werror::ResourceWarning -Xpycache_prefix=cache fails", "python3 fails"),
        ("python3 -Bc exit(1)", "python3"),
        ("bash -euo pipefail fails", "bash fails"),
        ("bash -ec [[", "bash"),
        ("perl -I lib -Mstrict fails", "perl fails"),
        ("perl -we die", "perl"),
    ],
)
def test_an_interpreter_is_named_by_its_script_and_not_by_the_value_of_an_option(
    project, command, stage
):
    project.write("fails", "exit(1)\n")
    check = project.check("COMPILE_FAILED", command.split(), "--runs 2 --no-explain")
    assert only_finding(check)["stage"] == stage
