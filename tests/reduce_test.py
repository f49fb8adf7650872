"""From a large input to a folder for a bug report."""

import re
import shlex

import pytest

from cases import case_named
from project import only_finding, require
from python_environments import python_with

BOTH = "--target sm_90 --target gfx942"


def bury(project, name, fillers):
    case = case_named(name)
    require(case.command[0])
    case.copy_to(project.tree)
    [path] = project.tree.glob("input.*")
    half = len(fillers) // 2
    path.write_text("".join([*fillers[:half], path.read_text(), *fillers[half:]]))
    return case.command


def functions(count):
    body = "%b = mul i32 %a, {0}\n  %c = add i32 %b, %a\n  ret i32 %c"
    return [f"define i32 @f{i}(i32 %a) {{\n  {body.format(i)}\n}}\n" for i in range(count)]


def reduce(project, name):
    """Returns the result, which then takes the input's place."""
    original = (project.tree / name).read_text()
    report = project.run("reduce", "last", "--input", name, "--to", "small").stdout
    assert "found again in the result" in report
    assert (project.tree / name).read_text() == original
    return project.write(name, (project.tree / "small").read_text()).read_text(), report


def check_as_reported(project, verdict):
    project.tree /= "small.report"
    line = re.search(r"^    lockstep check (.*)", (project.tree / "README.md").read_text(), re.M)
    return only_finding(project.check_with(verdict, *shlex.split(line[1])))


def test_a_bug_among_300_functions(project):
    command = bury(project, "llvm22-newgvn-dead-switch", functions(300))
    project.check("NONDETERMINISTIC", command)
    small, report = reduce(project, "input.ll")
    assert len(small.splitlines()) < 40
    assert "opt-22 -passes=newgvn -S" in report
    for finding in (
        only_finding(project.check("NONDETERMINISTIC", command, seed=7)),
        check_as_reported(project, "NONDETERMINISTIC"),
    ):
        assert (finding["stage"], finding["cause"]) == ("NewGVNPass", "HEAP_ORDER")


@pytest.mark.soak
def test_a_late_crash_is_cut_down_to_the_pass_that_broke_the_ir(project):
    command = bury(project, "llvm19-fix-irreducible-later-crash", functions(20))
    project.check("COMPILE_FAILED", command)
    small, report = reduce(project, "input.ll")
    assert small.count("define") == 1
    assert "'-passes=function(fix-irreducible)'" in report
    assert check_as_reported(project, "COMPILE_FAILED")["stage"] == "FixIrreduciblePass"


@pytest.mark.soak
def test_mlir(project):
    fillers = [f"func.func @f{i}() {{\n  return\n}}\n" for i in range(10)]
    command = bury(project, "mlir22-affine-fusion-private-buffers", fillers)
    project.check("NONDETERMINISTIC", command)
    small, report = reduce(project, "input.mlir")
    assert small.count("func.func") == 1
    assert "mlir-opt-22 --affine-loop-fusion input.mlir" in report


@pytest.mark.soak
def test_c_goes_through_cvise(project):
    require("cvise", "gcc")
    project.write("a.c", "int f(int a) { return a + 1; } const char *when = __TIME__; int g;\n")
    project.check("NONDETERMINISTIC", ["gcc", "-c", "a.c"], "--runs 2")
    small, report = reduce(project, "a.c")
    assert ("__TIME__" in small, "return" in small) == (True, False)
    assert "shrunk by cvise" in report


def test_lines_keep_the_cause_and_not_just_any_difference(project):
    project.write("build.sh", "echo a > out\ndate >> out\necho $$ >> out\necho b >> out\n")
    check = project.check("NONDETERMINISTIC", ["sh", "build.sh"], "--runs 2")
    number = str(1 + [each["cause"] for each in check["findings"]].index("PROCESS_ID"))
    words = ["reduce", "1", "--finding", number, "--input", "build.sh", "--to"]
    assert project.run(*words, "-").stdout == "echo $$ >> out\n"

    assert "would be lost" in project.run(*words, "./build.sh", status=2).stderr
    assert "would replace the input" in project.run(*words, "x", "--report", ".", status=2).stderr
    project.write("notes/README.md", "mine")
    assert "not an earlier report" in project.run(*words, "x", "--report", "notes", status=2).stderr
    project.write("out", "")
    assert "give --input" in project.run("reduce", "1", status=2).stderr
    project.write("build.sh", "echo > out")
    assert "does not show here" in project.run(*words, "x", status=2).stderr


def test_a_rejection_keeps_its_complaint(project):
    require("gcc")
    project.write("a.txt", "int f() {\n  int a = 1;\n  return missing;\n}\nint g;\n")
    project.check("COMPILE_FAILED", ["gcc", "-xc", "-c", "a.txt"], "--runs 2")
    assert reduce(project, "a.txt")[0] == "int f() {\n  return missing;\n"


def test_a_file_time_is_kept_as_the_cause(project):
    project.write("build.sh", "echo a > a\nstat -c %Y build.sh > out\necho b > b\n")
    project.check("NONDETERMINISTIC", ["sh", "build.sh"], "--runs 2 --vary file-time")
    assert reduce(project, "build.sh")[0] == "stat -c %Y build.sh > out\n"


@pytest.mark.soak
def test_a_warning_stays_a_warning(project):
    bury(project, "llvm22-newgvn-dead-switch", functions(6))
    passes = "-passes=sroa,newgvn,simplifycfg,sink"
    project.check("DETERMINISTIC", ["opt-22", passes, "-S", "input.ll", "-o", "out.ll"], "--runs 2")
    small, report = reduce(project, "input.ll")
    assert small.count("define") == 1
    assert "sink" not in report
    finding = check_as_reported(project, "DETERMINISTIC")
    assert (finding["kind"], finding["stage"]) == ("RECONVERGED", "NewGVNPass")


def test_a_failure_for_one_target_keeps_its_complaint(project):
    lines = ["echo a > out", 'test "$1" = sm_90 || { echo error: no >&2; exit 1; }', "echo b > out"]
    project.write("build.sh", "\n".join([*lines, ""]))
    project.check("TARGETS_DIFFER", ["sh", "build.sh", "{target}"], f"{BOTH} --runs 2")
    assert reduce(project, "build.sh")[0].splitlines() == lines[:2]
    assert check_as_reported(project, "TARGETS_DIFFER")["targets"] == ["gfx942", "sm_90"]


@pytest.mark.soak
def test_a_pipeline_that_fails_for_one_target(project):
    lane = """define i32 @lane() {
      %id = call i32 asm "mov.u32 $0, %laneid;", "=r"()
      ret i32 %id
    }
    """
    project.write("k.ll", "".join([*functions(6), lane]))
    project.check_with("TARGETS_DIFFER", "--runs", "2", "k.ll")
    small, _ = reduce(project, "k.ll")
    assert (small.count("define"), "laneid" in small) == (1, True)
    assert check_as_reported(project, "TARGETS_DIFFER")["unit"] == "k.ll"


@pytest.mark.parametrize(
    "name",
    [
        "dace-invalid-after-pass",
        *(
            pytest.param(name, marks=pytest.mark.soak)
            for name in (
                "dace-planted-node-set",
                "dace-gpu-clone-order",
                "dace-nest-state-transients",
                "gt-loop-blocking",
            )
        ),
    ],
)
def test_dace_gets_the_sdfg_and_a_script(project, name):
    case = case_named(name)
    case.copy_to(project.tree)
    project.environment |= case.environment
    command = [str(python_with(case.pins)), *case.command[1:]]
    project.check(case.truth["verdict"], command, "--runs 2 --output out/*")
    assert "alone shows the finding" in project.run("reduce", "last").stdout
    report = project.tree / "reduced.sdfg.report"
    assert (report / "before.sdfg").read_text() == (project.tree / "reduced.sdfg").read_text()
    assert len((report / "reproduce.py").read_text().splitlines()) < 80


@pytest.mark.soak
def test_the_saved_sdfg_keeps_the_order_of_its_edges(project):
    python = str(python_with(case_named("dace-invalid-after-pass").pins))
    program = """
        import dace
        from dace.transformation import pass_pipeline

        class Ruin(pass_pipeline.Pass):
            def modifies(self):
                return pass_pipeline.Modifies.Everything

            def should_reapply(self, _):
                return False

            def apply_pass(self, sdfg, _):
                if [edge.dst_conn for edge in sdfg.start_state.edges()][:2] == ["z", "a"]:
                    del sdfg.arrays["x"]
                return 1

        sdfg = dace.SDFG("ordered")
        sdfg.add_array("x", [3], dace.float64)
        state = sdfg.add_state()
        tasklet = state.add_tasklet("add", {"z": None, "a": None}, {"out"}, "out = z + a")
        for place, name in enumerate("za"):
            state.add_edge(state.add_read("x"), None, tasklet, name, dace.Memlet(f"x[{place}]"))
        state.add_edge(tasklet, "out", state.add_write("x"), None, dace.Memlet("x[2]"))
        pass_pipeline.Pipeline([Ruin()]).apply_pass(sdfg, {})
        sdfg.generate_code()
    """
    project.write("program.py", program)
    project.check("COMPILE_FAILED", [python, "program.py"], "--runs 2")
    assert "alone shows the finding" in project.run("reduce", "last").stdout
