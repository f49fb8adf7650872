"""Probes that are loaded from outside the installation: the examples, and broken ones."""

import shutil
import subprocess
import sys
from pathlib import Path

import pytest

from project import hiding_gaps, only_finding, require
from python_environments import python_with
from servers import GRPC

EXAMPLES = Path(__file__).resolve().parent.parent / "examples"
MAIN = [sys.executable, "-B", "main.py"]
BUG = "enumerate(names)"


def copy_example(project, name="probe"):
    shutil.copytree(EXAMPLES / name, project.tree, dirs_exist_ok=True)
    project.environment["LOCKSTEP_PROBE_PATH"] = str(project.tree)


def edit(project, name, old, new):
    text = (project.tree / name).read_text()
    assert old in text
    project.write(name, text.replace(old, new))


def site_of(project, name, text):
    lines = (project.tree / name).read_text().splitlines()
    (number,) = (number for number, line in enumerate(lines, 1) if text in line)
    return f"{name}:{number}"


def blame(check):
    finding = only_finding(check)
    return finding["unit"], finding["stage"], finding["cause"], finding["site"]


@pytest.fixture
def mended(project):
    """The example without its bug."""
    copy_example(project)
    edit(project, "toycc.py", BUG, "enumerate(sorted(names))")
    return project


def test_the_example_is_short_and_runs_by_itself(project):
    files = [path for path in (EXAMPLES / "probe").iterdir() if path.is_file()]
    assert sum(len(path.read_text().splitlines()) for path in files) < 50
    copy_example(project)
    assert project.shell(f"'{sys.executable}' main.py && cat out.s").startswith(
        "wrote out.s\nmul r"
    )


def test_the_example_gets_the_pass_the_cause_and_the_line(project, seed):
    copy_example(project)
    check = project.check("NONDETERMINISTIC", MAIN, seed=seed)
    site = site_of(project, "toycc.py", BUG)
    assert blame(check) == ("compile_program", "allocate_registers", "HASH_SEED", site)
    assert check["gaps"] == []


def test_the_mended_example_passes(mended):
    assert mended.check("DETERMINISTIC", MAIN)["gaps"] == []


@pytest.mark.parametrize(("shared", "verdict"), [("a", "DETERMINISTIC"), ("b", "INCOMPLETE")])
def test_a_program_without_code_needs_a_key_that_has_some(mended, shared, verdict):
    mended.write(
        "hooks.py",
        """
        from lockstep_probe import afterwards, cache_key, hook, output, stage, unit
        hook("toycc", "parse", stage())
        hook("toycc", "look_up", afterwards(lambda _, name, key: cache_key(key, name)))
        hook("toycc", "emit", output("assembly"))
        hook("toycc", "missed", unit())
        hook("toycc", "hit", unit())
        """,
    )
    mended.write(
        "toycc.py",
        f"""
        def look_up(name, key): pass
        def parse(): return "ir"
        def emit(): return "code"
        def missed(): look_up("first cache key", "1"), look_up("next cache key", "a"), emit()
        def hit(): parse(), look_up("first cache key", "2"), look_up("next cache key", "{shared}")
        """,
    )
    mended.write("main.py", "import toycc; toycc.missed(); toycc.hit()")
    gaps = hiding_gaps(mended.check(verdict, MAIN, "--runs 2"))
    assert [gap["what"].endswith("no code for hit") for gap in gaps] == [True] * (shared == "b")


def test_two_programs_with_one_key_may_change_places(mended):
    mended.write(
        "hooks.py",
        """
        from lockstep_probe import afterwards, cache_key, hook, output, stage, unit
        hook("toycc", "parse", stage())
        hook("toycc", "look_up", afterwards(lambda _: cache_key("shared", "digest")))
        hook("toycc", "emit", output("assembly"))
        hook("toycc", "first", unit())
        hook("toycc", "second", unit())
        """,
    )
    mended.write(
        "toycc.py",
        """
        cache = []
        def parse(): return "ir"
        def look_up(): return cache
        def emit(): return "code"
        def first(): parse(), look_up() or cache.append(emit())
        def second(): parse(), look_up() or cache.append(emit())
        """,
    )
    mended.write("main.py", "import toycc\nfor f in {'first', 'second'}: getattr(toycc, f)()")
    assert mended.check("DETERMINISTIC", MAIN, "--runs 2")["outputs_compared"] == 4


GRAPH_COMPILER = """
    import functools, os

    class Node:
        def __init__(self, name, graph):
            self.name, self.graph = name, graph

    class Graph:
        def __init__(self, names):
            self.nodes = [Node(name, self) for name in names]

    class Rename:
        def run(self, graph):
            for node in graph.nodes:
                node.name += "_"

    class Schedule:
        def run(self, graph):
            graph.nodes = [node for node in set(graph.nodes)]

    def emit(graph):
        return " ".join(node.name for node in graph.nodes)

    def cached(source):
        return "stale"

    def build(source):
        if code := cached(source):
            return code
        graph = Graph(source)
        Rename().run(graph)
        Schedule().run(graph)
        return emit(graph)

    assert "loaded" not in os.environ
    os.environ["loaded"] = "once"
"""
GRAPH_HOOKS = """
    import graphcc
    from lockstep_probe import cold_cache, hook, output, stage

    from .names import PASSES

    hook("graphcc", "build", output())
    hook("graphcc", "cached", cold_cache())
    for name in PASSES:
        hook("graphcc", f"{name}.run", stage(name))
"""


def test_objects_as_ir_with_a_cache_and_a_probe_of_several_files(project):
    project.write("graphcc.py", GRAPH_COMPILER)
    # The folder has the name of the compiler, which it must not hide.
    folder = project.top / "probes/graphcc"
    project.write(folder / "hooks.py", GRAPH_HOOKS)
    project.write(folder / "names.py", "PASSES = list({'Rename', 'Schedule'})")
    project.write(folder / "probe.toml", 'api = 1\n[[hook]]\nimport = "graphcc"\nmodule = "hooks"')
    project.environment["LOCKSTEP_PROBE_PATH"] = str(folder.parent)
    command = [sys.executable, "-c", "import graphcc; graphcc.build('abcdef')"]
    site = site_of(project, "graphcc.py", "set(graph.nodes)")
    check = project.check("NONDETERMINISTIC", command)
    assert blame(check) == ("build", "Schedule", "HEAP_ORDER", site)


IN_PLACE_COMPILER = """
    class Module:
        def __init__(self):
            self.names, self.uses = ["a", "b"], ["b"]

    def rename(module):
        module.names.append("c")

    def prune(module):
        module.names.remove("b")

    def run_pass(each, module):
        each(module)
        return True

    def emit(module):
        return str([module.names.index(use) for use in module.uses])

    PASSES = [rename, prune, rename]
"""
IN_PLACE_HOOKS = """
    from lockstep_probe import IrAdapter, hook, output, register_adapter, stage

    class Adapter(IrAdapter):
        class_name, outlives_calls = "Module", True

        def fault(self, ir):
            return next((f"{use} is undefined" for use in ir.uses if use not in ir.names), None)

    register_adapter(Adapter())
    each_pass = stage(lambda each, _: each.__name__, ir=lambda _, module: module, in_place=True)
    hook("toycc", "run_pass", each_pass)
    hook("toycc", "emit", output())
"""


def test_an_adapter_names_the_pass_that_broke_ir_which_outlives_calls(project):
    copy_example(project)
    project.write("toycc.py", IN_PLACE_COMPILER)
    project.write("hooks.py", IN_PLACE_HOOKS)
    main = "from toycc import *\nm = Module()\nfor each in PASSES: run_pass(each, m)\nemit(m)"
    project.write("main.py", main)
    finding = only_finding(project.check("COMPILE_FAILED", MAIN, "--runs 2"))
    assert (finding["kind"], finding["unit"], finding["stage"]) == ("INVALID_IR", "Module", "prune")


def test_directives_do_not_move_the_seeded_heap(mended):
    mended.write("main.py", "import toycc; print([id(each) for each in [[], {}, (toycc, 1)] * 2])")
    script = """
        touch first second  # Python lists this folder.
        "$0" -B main.py > first
        printf 'full_trace\\ncapture\\tfunction=\\n' >> "$LOCKSTEP_RUN/directives"
        "$0" -B main.py > second
        cmp first second; echo $? > out
    """
    saved = mended.top / "saved"
    options = f"--runs 2 --vary heap --output out --save {saved}"
    mended.check("DETERMINISTIC", ["sh", "-c", script, sys.executable], options)
    assert (saved / "out").read_text() == "0\n"


def test_a_set_in_a_hook_is_never_blamed(project):
    copy_example(project)
    unordered = 'output("assembly", code=lambda code: code + "".join({"a", "b", "c"}))'
    edit(project, "hooks.py", 'output("assembly")', unordered)
    check = project.check("NONDETERMINISTIC", MAIN)
    assert only_finding(check)["site"] == site_of(project, "toycc.py", BUG)


@pytest.mark.parametrize(
    ("name", "old", "new", "words"),
    [
        ("probe.toml", "[[hook]]", "[[hook]", "probe.toml:4"),
        ("probe.toml", "import =", "imports =", "unknown key"),
        ("probe.toml", "api = 1", "api = 0", "written for api 0, and this Lockstep supports api 1"),
        ("probe.toml", '"hooks"', '"gone"', "gone.py cannot be read"),
        ("hooks.py", "import hook,", "import hok,", "module hooks of the probe toycc (ImportError"),
        ("hooks.py", "unit()", "1 / 0", "(ZeroDivisionError: division by zero, at hooks.py:3)"),
        ("hooks.py", '"assembly"', "code=lambda code: code.text", "read the code after emit"),
        ("hooks.py", '"assembly"', "code=len", "not str or bytes"),
        ("hooks.py", '"emit"', '"renamed"', "this version of toycc has no renamed"),
    ],
)
def test_a_broken_probe_is_a_gap(mended, name, old, new, words):
    edit(mended, name, old, new)
    (gap,) = hiding_gaps(mended.check("INCOMPLETE", MAIN, "--runs 2"))
    assert gap["kind"] == "PROBE_FAILED"
    assert words in gap["what"]


def test_a_missing_pass_only_narrows_the_trace(mended):
    edit(mended, "hooks.py", '"parse"', '"renamed"')
    (gap,) = mended.check("DETERMINISTIC", MAIN, "--runs 2")["gaps"]
    assert "has no renamed" in gap["what"]


@pytest.mark.parametrize(
    ("hook", "verdict", "missing"),
    [
        ('"parts.old", "run", stage()', "DETERMINISTIC", "parts.old"),
        ('"parts.old", "run", output()', "INCOMPLETE", "parts.old"),
        ('"parts.old.unused", "run", output()', "INCOMPLETE", "parts.old.unused"),
        ('"toycc_backend", "run", output()', "INCOMPLETE", "toycc_backend"),
        ('["parts.old", "parts.older"], "run", output()', "INCOMPLETE", "parts.old"),
        ('["parts.old", "parts.new"], ["walk", "run"], output()', "DETERMINISTIC", ""),
        ('"parts.unused", "run", output()', "DETERMINISTIC", ""),
        ('"parts.old", "run", output(), optional=True', "DETERMINISTIC", ""),
        ('"parts.old", "run", output(), optional_module=True', "DETERMINISTIC", ""),
    ],
)
def test_a_renamed_module_is_a_gap_as_a_renamed_function_is(mended, hook, verdict, missing):
    mended.write("parts/__init__.py", "")
    mended.write("parts/new.py", "def run(): return 'code'")
    mended.write("parts/unused.py", "raise SystemExit('a probe must not import this')")
    for name, line in (("main.py", "import parts.new"), ("hooks.py", f"hook({hook})")):
        mended.write(name, f"{(mended.tree / name).read_text()}\n{line}\n")
    gaps = mended.check(verdict, MAIN, "--runs 2")["gaps"]
    assert [f"has no module {missing}," in gap["what"] for gap in gaps] == [True] * bool(missing)


@pytest.mark.parametrize("look_alike", ["", "triton.py", "triton/notes", "warp/__init__.py"])
def test_a_compiler_that_is_not_installed_lacks_no_module(project, look_alike):
    project.write(look_alike or "other", "")
    script = """
        import contextlib
        for name in ("triton", "warp"):
            with contextlib.suppress(ImportError):
                __import__(name)
        open("out", "w").write("a")
    """
    project.write("main.py", script)
    assert project.check("DETERMINISTIC", MAIN, "--runs 2")["gaps"] == []


def test_a_missing_folder_is_a_gap(mended):
    mended.environment["LOCKSTEP_PROBE_PATH"] += f":{mended.top}/nowhere"
    (gap,) = hiding_gaps(mended.check("INCOMPLETE", MAIN, "--runs 2"))
    assert f"no probe.toml was found in {mended.top}/nowhere" in gap["what"]


# The command line always uploads its tree. The server's owner may also ask for a check in place.
CHECK_IN_PLACE = """
import sys
from find_checks import Service

address, folder = sys.argv[1:]
request = {
    "command": [b"/bin/sh", b"-c", b'test -z "$FROM_PROBE" && echo a > out'],
    "directory": folder.encode(),
    "environment": [f"LOCKSTEP_PROBE_PATH={folder}".encode()],
    "runs": 2,
}
print(list(Service(address).call("RunCheck", request))[-1].finished)
"""


def test_a_server_loads_no_probe_of_a_client_outside_the_sandbox(project, site):
    folder = project.top / "elsewhere"
    project.write(folder / "probe.toml", 'api = 1\n[variables]\nset = ["FROM_PROBE=yes"]')
    site.serve()
    command = [python_with(GRPC), "-B", "-c", CHECK_IN_PLACE, site.address, folder]
    check = subprocess.check_output(command, env={"PYTHONPATH": str(EXAMPLES)}, text=True)
    assert "verdict: INCOMPLETE" in check
    assert f"the probes in {folder} were not loaded" in check


def test_a_probe_in_an_uploaded_tree_is_loaded_in_the_sandbox(project, site):
    require("python3")
    copy_example(project)
    site.serve()
    check = project.check("NONDETERMINISTIC", ["python3", "main.py"])
    assert only_finding(check)["stage"] == "allocate_registers"


def build_native_example(project, api=None):
    require("cc")
    copy_example(project, "native_probe")
    include = Path(project.program).resolve().parent.parent / "lib/lockstep/include"
    shutil.copyfile(include / "lockstep_probe.h", project.tree / "lockstep_probe.h")
    if api is not None:
        edit(project, "lockstep_probe.h", "API 1", f"API {api}")
    flags = "-D_POSIX_C_SOURCE=200809L -std=c99 -pedantic -Wall -Wextra -Werror"
    project.shell(f"cc {flags} stampcc.c -o stampcc -ldl")


def test_a_native_compiler_reports_its_stages_through_the_header(project):
    build_native_example(project)
    assert project.shell("./stampcc && cat out.s && rm out.s").startswith("LOAD X\n")
    finding = only_finding(project.check("NONDETERMINISTIC", ["./stampcc"]))
    assert (finding["stage"], finding["cause"]) == ("add-label", "PROCESS_ID")
    assert "+end_" in finding["diff"]


def test_a_header_of_another_version_is_a_gap(project):
    build_native_example(project, api=2)
    check = project.check("INCOMPLETE", ["./stampcc"], "--runs 2 --vary none")
    (gap,) = hiding_gaps(check)
    assert "stampcc was built with a lockstep_probe.h for api 2" in gap["what"]


def test_a_cache_that_no_hook_makes_cold_is_hidden_by_trial(project):
    copy_example(project)
    project.write("probe.toml", 'api = 1\n[files]\ncaches = [".toycc"]\n')
    script = f"mkdir -p .toycc; [ -f .toycc/a ] || {{ {' '.join(MAIN)}; cp out.s .toycc/a; }}"
    project.shell(script)
    project.check("NONDETERMINISTIC", f"{script}; cp .toycc/a out.s", "--no-explain")


def test_a_wrapper_without_its_parentheses_is_named(mended):
    edit(mended, "hooks.py", '"parse", stage())', '"parse", stage)')
    [gap] = hiding_gaps(mended.check("INCOMPLETE", MAIN, "--runs 2"))
    assert "write stage(...), with parentheses" in gap["what"]
