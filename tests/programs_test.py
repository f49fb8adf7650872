"""Programs that DaCe compiles: their causes, lines, keys and failures."""

import math

import pytest

from dace_projects import script, site
from project import only_finding, require


def blames(check):
    return sorted((f["stage"], f["cause"], f["sites"], f["units"]) for f in check["findings"])


def test_two_runs_show_a_set_of_two_and_few_more_blame_its_line(project, seed):
    command = script(project, "generate('one', Noise, ByAddress); generate('other', Noise)")
    check = project.check("NONDETERMINISTIC", command, "--runs 2", seed)
    assert blames(check) == [("ByAddress", "HEAP_ORDER", [site("# nodes")], ["one"])]
    assert check["summary"] == "2 runs differ in 1 of 2 programs"
    # Importing DaCe alone passes more sites than this.
    assert len(check["experiments"]) <= 10 + 2 * math.log2(50)
    assert "label" in only_finding(check)["diff"]


@pytest.mark.soak
def test_every_line_at_fault_is_listed_under_its_pass(project):
    command = script(
        project, "generate('one', Noise, ByName, Unique); generate('two', ByName); generate('ok')"
    )
    assert blames(project.check("NONDETERMINISTIC", command, "--runs 2")) == [
        ("ByName", "HASH_SEED", [site("# pop"), site("# join")], ["one", "two"]),
        ("Unique", "RANDOM", [site("# uuid")], ["one"]),
    ]


@pytest.mark.soak
def test_a_line_with_two_causes_is_one_finding(project):
    command = script(project, "generate('one', ByBoth)")
    check = project.check("NONDETERMINISTIC", command, "--runs 2")
    assert blames(check) == [("ByBoth", "HEAP_ORDER", [site("# pairs")], ["one"])]
    assert only_finding(check)["other_causes"] == ["HASH_SEED"]


@pytest.mark.soak
def test_a_cause_that_is_no_site_is_found_beside_one_that_is(project):
    command = script(project, "generate('one', ByAddress); generate('two', Stamp)")
    assert blames(project.check("NONDETERMINISTIC", command, "--runs 2 --vary heap,time")) == [
        ("ByAddress", "HEAP_ORDER", [site("# nodes")], ["one"]),
        ("Stamp", "TIME", [], ["two"]),
    ]


def test_no_order_is_forced_on_what_the_command_pins(project):
    command = script(project, "generate('one', ByName)")
    project.check("DETERMINISTIC", ["env", "PYTHONHASHSEED=0", *command], "--runs 2")
    project.check("DETERMINISTIC", command, "--runs 2 --vary heap")


@pytest.mark.soak
def test_history_shows_a_global_counter_only_when_asked(project):
    command = script(project, "generate('one', Counted); generate('other', Noise)")
    project.check("DETERMINISTIC", command, "--runs 2 --vary all")
    check = project.check("NONDETERMINISTIC", command, "--runs 2 --vary history")
    assert blames(check) == [("Counted", "COMPILE_ORDER", [], ["one"])]


# Stops short of the build, which is where DaCe would use the key.
KEYED = """
    from unittest import mock
    dace.Config.set("cache", value="hash")
    def generate_with_key(key, passes=(), factor=2):
        sdfg = build("one", *passes, factor=factor)
        sdfg.build_folder = key
        stop = InterruptedError
        with mock.patch("dace.codegen.compiler.generate_program_folder", side_effect=stop):
            try:
                sdfg.compile()
            except InterruptedError:
                pass
"""


@pytest.mark.soak
def test_one_program_with_two_keys(project):
    command = script(project, KEYED + "    generate_with_key(uuid.uuid4().hex)")
    finding = only_finding(project.check("NONDETERMINISTIC", command, "--runs 2"))
    assert (finding["stage"], finding["cause"]) == ("cache key", "RANDOM")
    assert finding["site"].startswith("program.py:")
    assert "two cache keys" in finding["differences"][-1]


def test_one_key_with_two_codes(project):
    command = script(project, KEYED + "    generate_with_key('key', passes=[ByAddress])")
    check = project.check("NONDETERMINISTIC", command, "--runs 2 --no-explain")
    assert "one cache key maps to different code" in only_finding(check)["differences"][-1]

    command = script(project, KEYED + "    for n in (2, 3): generate_with_key('key', factor=n)")
    finding = only_finding(project.check("DETERMINISTIC", command, "--runs 2"))
    assert finding["kind"] == "KEY_COLLISION"
    assert "3 * a" in finding["diff"]


@pytest.mark.soak
def test_a_pass_that_fails_in_some_runs_gets_its_line(project):
    command = script(
        project,
        """
        class Picky(Pass):
            def apply_pass(self, sdfg, results):
                assert next(iter({"a", "b"})) == "a"
        generate("one", Picky)
        """,
    )
    check = project.check("NONDETERMINISTIC", command, "--runs 2 --vary hash-seed")
    assert blames(check) == [("Picky", "HASH_SEED", ["program.py:4"], ["one"])]


def test_a_failure_that_the_script_caught_is_not_blamed(project):
    text = """
        class Dies(Pass):
            def apply_pass(self, sdfg, results): raise KeyError
        try: generate("caught", Dies)
        except KeyError: generate("good")
        open("missing")
        """
    check = project.check("COMPILE_FAILED", script(project, text), "--runs 2 --no-explain")
    assert only_finding(check)["stage"] == "python program.py"


BUILD = """
    import os, subprocess, sys
    class Spoil(Pass):
        def apply_pass(self, sdfg, results):
            code = dace.properties.CodeBlock("b = missing_name;", dace.Language.CPP)
            tasklets(sdfg)[1].code = code
    os.makedirs("src/cpu"), os.makedirs("include"), open("include/hash.h", "w").close()
    open("src/cpu/one.cpp", "w").write(generate("one", {passes}))
    flags = ["-std=c++20", "-w", f"-I{{dace.__path__[0]}}/runtime/include"]
    sys.exit(subprocess.call(["g++", *flags, "-c", "src/cpu/one.cpp"]))
"""


@pytest.mark.parametrize("passes", ["", "Spoil"])
@pytest.mark.soak
def test_the_trace_goes_on_into_the_compiler_that_builds_the_code(project, passes):
    require("g++")
    command = script(project, BUILD.format(passes=passes))
    if passes:
        finding = only_finding(project.check("COMPILE_FAILED", command, "--runs 2"))
        assert (finding["kind"], finding["unit"], finding["tool"]) == (
            "INPUT_REJECTED",
            "one",
            "g++",
        )
        assert "in0: float64[1]" in finding["variants"][0]
        (line,) = finding["rejected_lines"]
        assert line.startswith("one.cpp:")
        assert "b = missing_name" in line
    else:
        project.check("DETERMINISTIC", command, "--runs 2")
        stages = project.run("show", "last", "--all").stdout
        program = stages[stages.index("one@") :]
        assert program.index("generate_code") < program.index("cc1plus") < program.index("one.o")
