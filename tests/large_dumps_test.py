"""A compile whose dumps exceed the budget gets its pass from the dumps of one function."""

import pytest

import planted_pass
from cases import CORPUS
from project import only_finding, require

BUG = (CORPUS / "llvm14-gvnsink-ptrsort" / "input.ll").read_text()
CALLER = """
define i32 @outer(i1 %c, i32 %a, i32 %b, ptr %p) {
  %r = call i32 @scaled(i1 %c, i32 %a, i32 %b, ptr %p)
  ret i32 %r
}
"""
# Passes that change nothing, and fill the dumps.
BULK = f"function({'dce,' * 80}annotation-remarks)"


def filler(count):
    steps = "".join(f"  %v{i + 1} = call i32 @step(i32 %v{i})\n" for i in range(30))
    bodies = (f"define i32 @f{n}(i32 %v0) {{\n{steps}  ret i32 %v30\n}}\n" for n in range(count))
    return "declare i32 @step(i32)\n" + "".join(bodies)


def purposes(check):
    return {experiment["purpose"] for experiment in check["experiments"]}


@pytest.mark.parametrize("inlined", [False, True])
def test_only_the_guilty_function_is_dumped(project, inlined):
    require("opt-19")
    bug = BUG.replace("define", "define internal") + CALLER if inlined else BUG
    project.write("in.ll", filler(100) + bug)
    passes = f"-passes=function(gvn-sink),cgscc(inline,coro-split),elim-avail-extern,{BULK}"
    command = ["opt-19", passes, "in.ll", "-o", "out.bc"]
    check = project.check("NONDETERMINISTIC", command, "--runs 6")
    finding = only_finding(check)
    assert (finding["stage"], finding["stage_detail"]) == ("GVNSinkPass", "function scaled")
    assert "trace every pass of one function" in purposes(check)
    assert "trace every pass" not in purposes(check)
    assert "@scaled" in project.run("diff", "last").stdout


def test_a_compile_that_is_stopped_after_it_wrote_its_output(project):
    require("opt-19")
    project.write("in.ll", filler(100))
    # The budget runs out with the last of these dumps.
    command = ["opt-19", f"-passes={'globaldce,' * 79}globaldce", "in.ll", "-o", "out.bc"]
    check = project.check("DETERMINISTIC", command, "--runs 12")
    assert {output["path"] for run in check["runs"] for output in run["outputs"]} == {"out.bc"}


# After the passes of -O2, the callee differs only in the names of its values.
@pytest.mark.parametrize("rest", [f"cgscc(inline),globaldce,{BULK}", "default<O2>"], ids=[1, 2])
def test_the_inliner_takes_no_blame_when_the_outline_misses_the_callee(project, rest):
    require("opt-19")
    project.write("in.ll", filler(100) + BUG.replace("define", "define internal") + CALLER)
    command = ["opt-19", f"-passes=function(gvn-sink),{rest}", "in.ll", "-S", "-o", "out.ll"]
    check = project.check("NONDETERMINISTIC", command, "--runs 6")
    assert only_finding(check)["stage"] == "GVNSinkPass"
    assert "trace every pass" in purposes(check)


@pytest.mark.soak
@pytest.mark.parametrize("function", ["blendILi7E", "filterILi30E"])
def test_a_pass_that_is_planted_in_clang_19_is_named(project, function):
    if not (planted_pass.HEADERS / "llvm").exists():
        pytest.skip("llvm-19-dev is not installed; `./dev soak` installs it when run as root")
    project.environment["WHERE"] = function
    check = project.check("NONDETERMINISTIC", planted_pass.plant(project.tree, 40))
    finding = only_finding(check)
    assert finding["stage"] == "PlantedPass"
    assert function in finding["stage_detail"]
    assert "trace every pass" not in purposes(check)
