"""A report claims only what its runs showed, and says each thing once."""

import subprocess
import sys

import pytest

from project import causes, only_finding, require

PYTHON = sys.executable


def build_address_printer(project, expression):
    require("gcc")
    source = f'int main(int n, char** v) {{ printf("%lx\\n", {expression}); }}'
    project.write("a.c", f"#include <stdio.h>\n{source}")
    project.shell("gcc a.c -o gen")


@pytest.mark.parametrize(
    ("expression", "command"),
    [
        ("(long)v[0]", "./gen > out"),
        ("(long)&n", "./gen > out"),
        ("(long)v[0]", "./gen $(seq $(($$ % 7))) > out"),
    ],
    ids=["argument", "local", "moved by the pid"],
)
def test_a_stack_address_is_not_blamed_on_what_moves_the_stack(project, expression, command):
    build_address_printer(project, expression)
    finding = only_finding(project.check("NONDETERMINISTIC", command, "--vary all"))
    assert (finding["cause"], finding["remedy_runs"]) == ("HEAP_ORDER", 0)


@pytest.mark.parametrize("vary", ["run", "all"])
def test_the_size_of_the_environment_is_not_blamed_on_a_variable(project, vary):
    # The system does not randomise these bits.
    build_address_printer(project, "(long)v[0] % 4096")
    finding = only_finding(project.check("NONDETERMINISTIC", "./gen > out", f"--vary {vary}"))
    assert (finding["cause"], finding["confirmed"]) == ("UNKNOWN", False)


def test_a_remedy_is_not_verified_while_plain_reruns_still_differ(project):
    build_address_printer(project, "(long)v[0]")
    script = "{ printf 'a\\nB\\n' | sort; ./gen; } > out"
    check = project.check("NONDETERMINISTIC", script, "--vary all")
    assert causes(check) == ["HEAP_ORDER", "LOCALE"]
    assert [finding["remedy_runs"] for finding in check["findings"]] == [0, 0]


def test_a_remedy_is_verified_beside_a_finding_in_another_unit(project):
    require("gcc")
    project.write("a.c", "const char* built = __TIME__;")
    # Through a pipe, the compile cannot be rerun alone.
    script = "cat a.c | gcc -xc -c - -o a.o; echo $$ > id; ar rcD lib.a a.o id"
    check = project.check("NONDETERMINISTIC", script, "--output lib.a")
    runs = {finding["cause"]: finding["remedy_runs"] for finding in check["findings"]}
    assert runs == {"TIME": 4, "PROCESS_ID": 0}


def test_the_remedies_for_two_causes_in_one_file_are_verified_together(project):
    require("gcc")
    project.write("a.c", "const char* built = __TIME__;")
    check = project.check("NONDETERMINISTIC", ["gcc", "-flto", "-c", "a.c"])
    assert causes(check) == ["RANDOM", "TIME"]
    for finding in check["findings"]:
        assert "SOURCE_DATE_EPOCH" in finding["remedy"]
        assert "-frandom-seed" in finding["remedy"]
        assert finding["remedy_runs"] == 4


def test_a_remedy_is_claimed_only_for_the_units_that_it_cures(project):
    project.write(
        "stamp.py",
        """
        import os, sys, time
        fixed = sys.argv[1] != "b" and os.environ.get("SOURCE_DATE_EPOCH")
        open(sys.argv[1], "w").write(fixed or str(time.time()))
        """,
    )
    check = project.check("NONDETERMINISTIC", f"for n in a b c; do {PYTHON} -S stamp.py $n; done")
    found = {tuple(finding["units"]): finding["remedy_runs"] for finding in check["findings"]}
    assert found == {("a", "c"): 4, ("b",): 0}


NODES = """
class Node:
    def __init__(self, name): self.name = name
    def __hash__(self): return hash((type(self), self.name))
    def __eq__(self, other): return self.name == other.name

with open("out.txt", "w") as out:
    for node in {Node(n) for n in "abcdefgh"}:
        out.write(node.name + "\\n")
"""


@pytest.mark.parametrize("number", [1, 2, 3])
def test_one_line_with_two_causes_is_one_finding(project, number):
    project.write("gen.py", NODES)
    check = project.check("NONDETERMINISTIC", [PYTHON, "gen.py"], "--runs 2", number)
    finding = only_finding(check)
    assert (finding["cause"], finding["other_causes"]) == ("HEAP_ORDER", ["HASH_SEED"])
    assert (finding["sites"], finding["remedy_runs"]) == (["gen.py:7"], 0)


def test_two_lines_with_a_cause_each_stay_two_findings(project):
    project.write(
        "gen.py",
        """
        names = {object(): n for n in "abcdefgh"}
        print(*set("ijklmnop"), file=open("a", "w"))
        print(*[names[key] for key in set(names)], file=open("b", "w"))
        """,
    )
    check = project.check("NONDETERMINISTIC", [PYTHON, "gen.py"], "--runs 2")
    found = {f["cause"]: (f["sites"], f["other_causes"]) for f in check["findings"]}
    assert found == {"HASH_SEED": (["gen.py:2"], []), "HEAP_ORDER": (["gen.py:3"], [])}


MANY = {
    "one process": ("PROCESS_ID", 2000, "for i in $(seq 2000); do echo $$ > o$i; done"),
    "redirected": ("TIME", 40, "for i in $(seq 40); do date > o$i; done"),
    "rerun alone": ("PROCESS_ID", 40, "for i in $(seq 40); do sh -c 'echo $$ > $0' o$i; done"),
    "two values each": (
        "RANDOM",
        100,
        "bash -c 'for i in $(seq 100); do echo $((SRANDOM % 2)) > o$i; done'",
    ),
    "never quite held": (
        "ELAPSED_TIME",
        40,
        f"{PYTHON} -S -c 'import time\n"
        'for i in range(40): print(time.monotonic_ns(), file=open(f"o{i}", "w"))\'',
    ),
}


@pytest.mark.parametrize(("cause", "count", "script"), MANY.values(), ids=MANY.keys())
def test_many_outputs_with_one_cause_are_one_finding(project, cause, count, script):
    check = project.check("NONDETERMINISTIC", script)
    finding = only_finding(check)
    assert (finding["cause"], finding["pending"]) == (cause, False)
    differing = [{(o["path"], o["digest"]) for o in run["outputs"]} for run in check["runs"]]
    names = {path for path, _ in set.union(*differing) - set.intersection(*differing)}
    assert len(names) > count / 4
    assert names <= set(finding["outputs"])


def test_many_outputs_with_random_names_are_one_finding(project):
    script = "for i in $(seq 20); do mktemp oXXXXXXXX; done"
    assert only_finding(project.check("NONDETERMINISTIC", script))["cause"] == "RANDOM"


def test_a_further_cause_in_one_of_many_outputs_is_found(project):
    script = "for i in $(seq 40); do echo $$ > o$i; done; echo $$ $(date) > o33"
    check = project.check("NONDETERMINISTIC", script)
    found = {finding["cause"]: len(finding["outputs"]) for finding in check["findings"]}
    assert found == {"PROCESS_ID": 40, "TIME": 1}


def test_many_outputs_of_two_lines_are_listed_under_their_own_line(project):
    project.write(
        "gen.py",
        """
        for i in range(20):
            print(*set("abcdefgh"), file=open(f"a{i}", "w"))
            print(*set("ijklmnop"), file=open(f"b{i}", "w"))
        """,
    )
    check = project.check("NONDETERMINISTIC", [PYTHON, "gen.py"], "--runs 2")
    found = {f["site"]: "".join(name[0] for name in f["outputs"]) for f in check["findings"]}
    assert found == {"gen.py:2": "a" * 20, "gen.py:3": "b" * 20}


def test_an_artifact_is_explained_and_listed_before_many_stamps(project):
    require("gcc")
    project.write("a.c", "const char* built = __TIME__; int main(void) {}")
    for i in range(18):
        project.write(f"step{i}.sh", "echo $$")
    script = "for step in step*.sh; do sh $step > $step.stamp; done; gcc a.c -o app"
    check = project.check("NONDETERMINISTIC", script, "--runs 2")
    first = check["findings"][0]
    assert (first["unit"], first["cause"], first["outputs"]) == ("a.c", "TIME", ["app"])
    assert check["findings"][-1]["pending"]


def test_a_source_is_not_said_to_compile_for_a_target_that_never_saw_it(project):
    require("gcc")
    project.write("nv.c", "int k;")
    project.write("amd.c", "int k = oops;")
    script = "case $LOCKSTEP_TARGET in sm_*) gcc -c nv.c;; *) gcc -c amd.c;; esac"
    options = "--runs 2 --target sm_90,gfx942"
    finding = only_finding(project.check("TARGETS_DIFFER", script, options))
    assert finding["stage_detail"] == "it fails for gfx942, and the command succeeds for sm_90"

    project.write("both.c", "int k = VALUE;")
    script = "case $LOCKSTEP_TARGET in sm_*) v=1;; *) v=oops;; esac; gcc -DVALUE=$v -c both.c"
    finding = only_finding(project.check("TARGETS_DIFFER", script, options))
    assert finding["stage_detail"] == "it compiles for sm_90, and fails for gfx942"


@pytest.fixture
def small_disk(project):
    """Scratch files get 80 MB, which holds eight runs that write 10 MB each."""
    if subprocess.run(["unshare", "-rm", "true"], check=False).returncode != 0:
        pytest.skip("a small disk takes user namespaces")
    mount = 'mount -t tmpfs -o size=80m small "$TMPDIR" && exec "$@"'
    project.prefix = ["unshare", "-rm", "sh", "-c", mount, "sh"]


BIG = "head -c 10000000"
LARGE_BUILDS = {
    "equal": (["TIME"], f"{BIG} /dev/zero > big; date +%s > stamp"),
    "differing": (["RANDOM"], f"{BIG} /dev/urandom > big"),
    "deleted": (["RANDOM"], f"{BIG} /dev/urandom > big; cksum big > out; rm big"),
    "two causes": (
        ["HEAP_ORDER", "BUILD_PATH"],
        f"{{ pwd; {PYTHON} -S -c 'print(object())'; {BIG} /dev/zero; }} > big",
    ),
}


@pytest.mark.usefixtures("small_disk")
@pytest.mark.parametrize(("expected", "script"), LARGE_BUILDS.values(), ids=LARGE_BUILDS.keys())
def test_explaining_takes_the_space_of_a_few_runs(project, expected, script):
    check = project.check("NONDETERMINISTIC", script, "--vary all --jobs 2")
    assert causes(check) == sorted(expected)
    assert len(check["experiments"]) > 8
    for finding in check["findings"]:
        assert finding["differences"]
        for witness in finding["witnesses"]:
            blobs = {output["path"]: output["blob"] for output in check["runs"][witness]["outputs"]}
            assert all(blobs[name] for name in finding["outputs"])


@pytest.mark.usefixtures("small_disk")
def test_many_runs_take_the_space_of_a_few(project):
    script = f"{BIG} /dev/urandom > noise.log; echo a > out"
    assert len(project.check("DETERMINISTIC", script, "--runs 20 --jobs 2")["runs"]) == 20


@pytest.mark.usefixtures("small_disk")
def test_reducing_takes_the_space_of_a_few_runs(project):
    project.write("build.sh", f"true\necho a\n{BIG} /dev/urandom > big\necho b\n")
    project.check("NONDETERMINISTIC", ["sh", "build.sh"], "--jobs 2")
    reduced = project.top / "reduced"
    project.run("reduce", "last", "--input", "build.sh", "--to", str(reduced))
    assert reduced.read_text() == f"{BIG} /dev/urandom > big\n"


def test_two_compiles_of_one_source_are_each_explained(project):
    project.write("a.c", "const char *built = __TIME__;\n")
    check = project.check("NONDETERMINISTIC", "cc -c a.c; cc -c --coverage a.c -o cov.o")
    reached = [finding["outputs"] for finding in check["findings"]]
    assert reached == [["a.o"], ["cov.gcno", "cov.o"]]


def test_a_compressor_names_the_program_that_feeds_it(project):
    check = project.check("NONDETERMINISTIC", "echo 1 > f; tar czf a.tgz f", "--no-explain")
    assert check["findings"][0]["stage_detail"].endswith("from tar")
