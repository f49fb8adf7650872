"""Checks that travel between hosts, their comparison, and arrays of results."""

import io
import json
import math
import random
import struct
import zipfile

import pytest

from arrays import npy
from project import only_finding

FUNCTION = """
    define i32 @f(i32 %a) {
      %b = add i32 %a, 0
      ret i32 %b
    }
"""


def compare(project, status, *arguments):
    return json.loads(project.run("compare", "--json", "-", *arguments, status=status).stdout)


def elsewhere(project):
    return ["--db", str(project.top / "other.db")]


def test_a_check_travels_whole_and_never_runs_again(project):
    project.check("NONDETERMINISTIC", "echo $$ > out", "--no-explain")
    file = str(project.top / "check.zip")
    project.run("export", "last", file)
    assert "(check 1)" in project.run("import", file, *elsewhere(project)).stdout
    here, there = (
        json.loads(project.run("show", "1", "--json", "-", *database).stdout)
        for database in ([], elsewhere(project))
    )
    assert there == here | {"imported": True}
    assert here["host"].keys() >= {"name", "cpu", "libc"}
    assert "out" in project.run("show", "1", "--stages", *elsewhere(project)).stdout
    assert "imported" in project.run("explain", "1", *elsewhere(project), status=2).stderr


def test_a_damaged_export_stores_nothing(project):
    project.check("NONDETERMINISTIC", "echo $$ > out", "--no-explain")
    file = project.top / "check.zip"
    project.run("export", "1", "--to", str(file))
    whole = file.read_bytes()
    with zipfile.ZipFile(file) as archive:
        entries = {name: archive.read(name) for name in archive.namelist()}
    blob = next(name for name in entries if name.startswith("blobs/"))

    def changed(changes):
        buffer = io.BytesIO()
        with zipfile.ZipFile(buffer, "w") as archive:
            for name, content in (entries | changes).items():
                archive.writestr(name, content)
        return buffer.getvalue()

    for content, words in [
        (b"text", "not made by"),
        (whole[: len(whole) // 2], "cut short"),
        (changed({blob: b"other"}), "missing or damaged"),
        (changed({"check.binpb": b""}), "no finished check"),
        (changed({"format": b"lockstep check 2\n"}), "newer Lockstep"),
    ]:
        file.write_bytes(content)
        assert words in project.run("import", str(file), *elsewhere(project), status=2).stderr
    assert (
        json.loads(project.run("list", "--json", "-", *elsewhere(project)).stdout)["checks"] == []
    )


def test_compare_names_the_stage_and_the_setting(project):
    project.write("f.ll", FUNCTION)
    script = "opt-22 -S -passes=dce,$CFLAGS f.ll -o out.ll"
    for passes in ("instsimplify", "instsimplify", "dce"):
        project.environment["CFLAGS"] = passes
        check = project.check("DETERMINISTIC", script, "--runs 2")
    assert "LLVM 22" in check["toolchain"]
    assert compare(project, 0, "1", "2")["agree"]
    comparison = compare(project, 1, "1", "last")
    assert [(unit["name"], unit["stage"]) for unit in comparison["units"]] == [
        ("f.ll", "InstSimplifyPass")
    ]
    assert comparison["facts"] == [{"name": "$CFLAGS", "first": "instsimplify", "second": "dce"}]


def test_compare_never_agrees_on_nothing_or_on_what_varies(project):
    project.check("NONDETERMINISTIC", "echo $$ > out", "--no-explain")
    project.check("COMPILE_FAILED", "false", "--no-explain")
    project.check("DETERMINISTIC", "echo > out", "--target cpu")
    assert "itself" in compare(project, 1, "1", "1")["outputs"][0]["difference"]
    assert "no outputs" in project.run("compare", "2", "2", status=2).stderr
    assert "no target in common" in project.run("compare", "1", "3", status=2).stderr


def across_targets(project, verdict, first, second, options="", ending="npy"):
    (project.tree / "sm_90").write_bytes(first)
    (project.tree / "gfx942").write_bytes(second)
    options += " --runs 2 --target sm_90,gfx942"
    return project.check(verdict, f"cp {{target}} result.{{target}}.{ending}", options)


def nudged(value, code, steps):
    unsigned = {"e": "H", "f": "I", "d": "Q"}[code]
    (bits,) = struct.unpack(unsigned, struct.pack(code, value))
    return struct.unpack(code, struct.pack(unsigned, bits + steps))[0]


@pytest.mark.parametrize(("kind", "code"), [("<f2", "e"), (">f4", "f"), ("<f8", "d")])
def test_the_tolerance_is_exact(project, seed, kind, code):
    generator = random.Random(seed)
    values = [generator.choice([-1, 1]) * generator.uniform(1, 100) for _ in range(12)]
    index, steps = generator.randrange(12), generator.randint(2, 50)
    other = [nudged(v, code, steps if i == index else i % 2) for i, v in enumerate(values)]
    arrays = npy(values, kind, (3, 4)), npy(other, kind, (3, 4))
    check = across_targets(project, "TARGETS_DIFFER", *arrays, f"--ulp {steps - 1}")
    count, place = 6 + (index % 2 == 0), f"[{index // 4}, {index % 4}]"
    words = f"{count} of 12 numbers differ, by up to {steps} ULP at {place}"
    assert only_finding(check)["differences"][0].startswith(words)
    across_targets(project, "DETERMINISTIC", *arrays, f"--ulp {steps}")


@pytest.mark.parametrize(
    ("first", "second"),
    [
        (npy([1.0]), npy([math.nan])),
        (npy([3.4028234e38]), npy([math.inf])),
        (npy([1], "<i4"), npy([2], "<i4")),
        (npy([1.0]), npy([1.0], "<f8")),
        (npy([1.0, 2.0]), npy([1.0, 2.0])[:-4]),
        (npy([1.0]), b"text"),
    ],
    ids=["NaN", "infinity", "integer", "type", "cut short", "no array"],
)
def test_no_tolerance_excuses(project, first, second):
    across_targets(project, "TARGETS_DIFFER", first, second, "--ulp 9000000000000000000")


def test_each_target_is_held_against_the_first_and_none_may_lack_an_array(project):
    for steps, target in enumerate(["cpu", "sm_90", "gfx942"]):
        (project.tree / target).write_bytes(npy([nudged(1.0, "f", steps)]))
    options = "--runs 2 --target cpu,sm_90,gfx942 --ulp 1"
    check = project.check("TARGETS_DIFFER", "cp {target} cpu_like.npy", options)
    assert only_finding(check)["targets"] == ["cpu", "gfx942"]
    project.check("TARGETS_DIFFER", "echo > log; [ {target} = sm_90 ] || cp cpu a.npy", options)


def test_arrays_across_hosts(project):
    for value in (1.0, nudged(1.0, "f", 3)):
        with zipfile.ZipFile(project.tree / "given", "w", zipfile.ZIP_DEFLATED) as archive:
            archive.writestr("same.npy", npy([5.0]))
            archive.writestr("sum.npy", npy([0.0, value]))
        project.check("DETERMINISTIC", "cp given result.npz", "--runs 2")
    (output,) = compare(project, 1, "1", "2", "--ulp", "2")["outputs"]
    assert (
        output["difference"] == "sum: 1 of 2 numbers differ, by up to 3 ULP at [1]  1 | 1.00000036"
    )
    assert compare(project, 0, "1", "2", "--ulp", "3")["agree"]


def test_runs_agree_exactly_whatever_the_tolerance(project):
    (project.tree / "0").write_bytes(npy([1.0]))
    (project.tree / "1").write_bytes(npy([nudged(1.0, "f", 1)]))
    check = project.check("NONDETERMINISTIC", "cat $(($$ % 2)) > sum.npy", "--ulp 10 --no-explain")
    finding = only_finding(check)
    assert finding["stage"] == "run time"
    assert "by up to 1 ULP" in finding["differences"][0]
