"""The guilty line of an in-process compile is found from snapshots, with few whole runs."""

import sys

import pytest

from project import only_finding

MANIFEST = """
    api = 1
    name = "mini"
    [[hook]]
    import = "mini"
    module = "hooks"
"""
HOOKS = """
    from lockstep_probe import hook, output, stage, unit

    hook("mini", "build", unit())
    hook("mini", "parse", stage())
    hook("mini", "lower", stage())
    hook("mini", "emit", output("code"))
"""
COMPILER = """
    import random, uuid
    NAMES = ["p", "q", "r", "s"]
    kept = []
    random.seed(1)
    def parse(source):
        return [{parse}]
    def lower(ir):
        return [{lower}]
    def emit(ir):
        return repr([{emit}])
    def build(source):
        return emit(lower(parse(source)))
"""
PARSE, LOWER, EMIT = "mini.py:6", "mini.py:8", "mini.py:10"
MAIN = "import mini; open('out', 'w').write(mini.build(''))"
FROM_SNAPSHOTS = ["bisect the source lines from snapshots"] * 2


def write_compiler(project, parse="*NAMES", lower="*ir", emit="*ir"):
    project.write("probe/probe.toml", MANIFEST)
    project.write("probe/hooks.py", HOOKS)
    project.write("mini.py", COMPILER.format(parse=parse, lower=lower, emit=emit))
    project.environment["LOCKSTEP_PROBE_PATH"] = str(project.tree / "probe")


def check(project, main=MAIN, **stages):
    write_compiler(project, **stages)
    return project.check("NONDETERMINISTIC", [sys.executable, "-B", "-c", main])


def purposes(result):
    return [experiment["purpose"] for experiment in result["experiments"]]


@pytest.mark.parametrize(
    ("stages", "stage", "site"),
    [
        ({"lower": "*set(ir)"}, "lower", LOWER),
        ({"emit": "*set(ir)"}, "emit", EMIT),
        ({"parse": "*set(NAMES)", "lower": "*ir, len([*set(ir)])"}, "parse", PARSE),
        ({"parse": "*set(NAMES)", "lower": "*sorted(ir)", "emit": "*set(ir)"}, "emit", EMIT),
        ({"lower": "*set(ir), str(random.random())"}, "lower", LOWER),
        ({"parse": "kept.extend(set(NAMES))", "emit": "*kept"}, "emit", PARSE),
    ],
    ids=["a pass", "the emitter", "a harmless set", "noise", "seeded chance", "hidden state"],
)
def test_one_line_takes_two_experiments(project, stages, stage, site):
    result = check(project, **stages)
    finding = only_finding(result)
    assert (finding["cause"], finding["stage"], finding["sites"]) == ("HASH_SEED", stage, [site])
    assert (len(result["runs"]), purposes(result)) == (2, FROM_SNAPSHOTS)


def test_whole_runs_confirm_a_line_that_does_not_reproduce_the_witnesses(project):
    result = check(project, lower="*ir, str(uuid.uuid4())")
    finding = only_finding(result)
    assert (finding["cause"], finding["stage"], finding["sites"]) == ("RANDOM", "lower", [LOWER])
    assert purposes(result) == FROM_SNAPSHOTS + ["confirm the line"] * 2


def test_a_second_line_is_not_missed(project):
    result = check(project, parse="tuple(set(NAMES))", lower="*ir, *set(NAMES)")
    found = {(finding["stage"], *finding["sites"]) for finding in result["findings"]}
    assert found == {("parse", PARSE), ("lower", LOWER)}


def test_a_second_line_outside_the_compile_is_not_missed(project):
    project.write("main.py", f"{MAIN}\nopen('index', 'w').write(' '.join(set(mini.NAMES)))\n")
    result = check(project, "import main", lower="*set(ir)")
    sites = {site for finding in result["findings"] for site in finding["sites"]}
    assert sites == {LOWER, "main.py:2"}


@pytest.mark.parametrize(
    "prepare",
    [
        "import os; os.register_at_fork(after_in_child=os.abort); work = list",
        "import concurrent.futures as f; pool = f.ThreadPoolExecutor(1); pool.submit(int).result();"
        "work = lambda ir: pool.submit(list, ir).result()",
        "import subprocess as s; cat = s.Popen('cat', stdin=s.PIPE, stdout=s.PIPE, text=True);"
        "work = lambda ir: cat.communicate(' '.join(ir))[0].split()",
    ],
    ids=["no fork", "a thread", "a helper process"],
)
def test_a_compiler_that_does_not_survive_a_fork_is_explained_with_whole_runs(project, prepare):
    main = f"{prepare}; import mini; mini.work = work; {MAIN}"
    result = check(project, main, lower="*set(ir)", emit="*work(ir)")
    assert only_finding(result)["sites"] == [LOWER]
    assert "bisect the source lines" in purposes(result)


def test_a_second_unit_with_the_same_code_keeps_its_own_line(project):
    stages = {
        "parse": "*(set(NAMES) if source else NAMES), source",
        "lower": "*(ir[:4] if ir[4] else set(ir[:4]))",
    }
    result = check(project, "import mini; mini.build(''); mini.build('b')", **stages)
    assert {site for finding in result["findings"] for site in finding["sites"]} == {PARSE, LOWER}


def test_the_lines_of_several_programs_are_bisected_together(project):
    write_compiler(project, lower="*ir", parse="*kept[int(source)]()")
    # Of every eight functions, one lets the order of a set reach its result.
    bodies = ["set(NAMES)" if n % 8 == 3 else "sorted(set(NAMES))" for n in range(48)]
    project.write(
        "parts.py",
        "from mini import *\n"
        + "".join(f"kept.append(lambda: {b})\n" for b in bodies).replace(
            "lambda: set(NAMES)", "lambda: [*set(NAMES)]"
        ),
    )
    main = "import mini, parts; [mini.build(str(n)) for n in range(48)]"
    result = project.check("NONDETERMINISTIC", [sys.executable, "-B", "-c", main], "--jobs 1")
    sites = {site for finding in result["findings"] for site in finding["sites"]}
    assert sites == {f"parts.py:{n + 2}" for n in range(3, 48, 8)}
    # One line after another would take 6 times log2(48).
    assert purposes(result).count("bisect the source lines") <= 18


def test_experiments_on_further_tests_do_not_build_their_code(project):
    write_compiler(project, lower="*set(ir)")
    project.write(
        "test_it.py",
        """
        import os, subprocess, mini, pytest

        @pytest.mark.parametrize("source", "abc")
        def test_build(source, tmp_path):
            (tmp_path / "a.c").write_text(f'char* code = "{mini.build(source)}";')
            with open(os.environ["BUILDS"], "a") as log:
                log.write(source)
            subprocess.run(["gcc", "-c", "a.c"], cwd=tmp_path, check=True)
        """,
    )
    builds = project.top / "counted/builds.log"
    builds.parent.mkdir()
    project.environment |= {"BUILDS": str(builds), "LOCKSTEP_ALLOW_WRITES": str(builds.parent)}
    command = [sys.executable, "-B", "-m", "pytest", "-q"]
    result = project.check("NONDETERMINISTIC", command, "--jobs 1")
    assert only_finding(result)["sites"] == [LOWER]
    assert all(
        "in test_it.py::test_build" in output["path"] for output in result["runs"][0]["outputs"]
    )
    fewest, second, _ = sorted(map(builds.read_text().count, "abc"))
    assert fewest == second <= len(result["runs"]) + 1
