"""`lockstep compare` between pipelines, inputs and packages."""

import json
import shutil
import zipfile

from cases import case_named
from project import require

STEADY = "define i32 @steady(i32 %a) {{\n  %b = add i32 %a, {}\n  ret i32 %b\n}}\n"


def check_passes(project, verdict, passes, seed=1):
    command = ["opt-22", f"-passes={passes}", "-S", "input.ll", "-o", "result.ll"]
    project.check(verdict, command, "--runs 2 --no-explain", seed)


def compare(project, *operands, status=1):
    return json.loads(project.run("compare", *operands, "--json", "-", status=status).stdout)


def test_passes_that_were_added_dropped_or_moved(project):
    require("opt-22")
    project.write("input.ll", STEADY.format(0))
    check_passes(project, "DETERMINISTIC", "sroa,dce,adce,sccp,reassociate")
    check_passes(project, "DETERMINISTIC", "sccp,sroa,instcombine,dce,adce")
    [unit] = compare(project, "1", "2", status=0)["units"]
    assert unit["passes"] == [
        "InstCombinePass now runs, after SROAPass",
        "ReassociatePass no longer runs",
        "SCCPPass now runs before SROAPass",
    ]
    assert not unit["nondeterministic"]


def test_a_real_change_is_kept_apart_from_a_checks_own_noise(project):
    require("opt-22")
    case_named("llvm22-newgvn-dead-switch").copy_to(project.tree)
    unsteady = (project.tree / "input.ll").read_text()
    for seed, constant in enumerate([1, 1, 2]):
        project.write("input.ll", unsteady + STEADY.format(constant))
        check_passes(project, "NONDETERMINISTIC", "newgvn", seed)
    noise = compare(project, "1", "2")
    assert "only where a check differs from itself" in noise["summary"]
    assert [(u["stage"], u["nondeterministic"]) for u in noise["units"]] == [("NewGVNPass", True)]
    project.run("export", "3", "third.zip")
    [unit] = compare(project, "1", "third.zip")["units"]
    assert (unit["stage"], unit["detail"]) == ("front end", "on steady")
    assert not unit["nondeterministic"]


def test_a_wheel_is_opened_down_to_the_kernel(project):
    require("nvcc", "ar")
    for side, factor in (("old", "x[0] + x[1]"), ("new", "x[0] * x[1]")):
        kernels = "__global__ void same(float* x) { *x = 1; }\n"
        project.write("k.cu", kernels + f"__global__ void edited(float* x) {{ *x = {factor}; }}\n")
        project.shell(f"mkdir {side}; nvcc -arch=sm_90 -fatbin k.cu; ar rcD k.a k.fatbin")
        with zipfile.ZipFile(project.tree / side / "k.whl", "w", zipfile.ZIP_DEFLATED) as wheel:
            wheel.writestr(zipfile.ZipInfo("k/k.a"), (project.tree / "k.a").read_bytes())
    project.write("new/extra", "")
    outputs = compare(project, "old", "new")["outputs"]
    assert (outputs[0]["path"], outputs[0]["difference"]) == ("extra", "only the second has it")
    lines = "\n".join(each["difference"] for each in outputs[1:])
    assert "k/k.a: k.fatbin: sm_90" in lines
    assert ("edited" in lines, "same" in lines) == (True, False)

    shutil.copy(project.tree / "old/k.whl", project.tree / "copy.whl")
    assert compare(project, "old/k.whl", "copy.whl", status=0)["outputs_compared"] == 1
    assert "two folders" in project.run("compare", "old", "copy.whl", status=2).stderr
    assert "absent" in project.run("compare", "old", "absent", status=2).stderr


def test_a_check_that_fails_in_some_runs_agrees_with_no_other(project):
    project.check("DETERMINISTIC", "echo a > out", "--runs 2")
    project.write("a", "")
    project.write("b", "")
    script = "echo a > out; test $(find . -name '[ab]' | head -n 1) = ./a"
    project.check("NONDETERMINISTIC", script, "--runs 2 --vary directory-order --no-explain")
    [output] = compare(project, "1", "2")["outputs"]
    assert output["difference"] == "only some runs of check 2 compile"
