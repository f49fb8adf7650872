"""Sites in Python code: pinned they are stable, and flipping them finds the line at fault."""

import os
import subprocess
import textwrap
from pathlib import Path

import pytest

from python_environments import VERSIONS, python_for, python_with
from run_folders import SDK, message, reports, write_run_folder

PRELOAD = (
    Path(os.environ["LOCKSTEP_BIN"]).resolve().parents[1] / "lib/lockstep/liblockstep_preload.so"
)
DIMENSIONS = ["heap", "hash-seed", "random", "directory-order"]


class Program:
    """A script, and runs of it with some sites flipped."""

    def __init__(self, folder, python, preloaded=True):
        self.preloaded = preloaded
        self.folder = folder
        self.python = python
        self.script = folder / "program.py"
        self.run_folder = folder / "check/run"

    def write(self, source):
        self.script.write_text(textwrap.dedent(source).lstrip())

    def site(self, text):
        lines = self.script.read_text().splitlines()
        [number] = [number for number, line in enumerate(lines, 1) if text in line]
        return f"{self.script}:{number}"

    def start(self, flipped=(), seed=1, arguments=None, shuffle=0):
        flips = [
            message("flip", place=site, dimension=each) for site in flipped for each in DIMENSIONS
        ]
        write_run_folder(self.run_folder, [message("sites", shuffle=shuffle), *flips])
        variables = {
            "LOCKSTEP_RUN": str(self.run_folder),
            "PYTHONPATH": str(SDK),
            "PYTHONHASHSEED": str(seed),
            "PYTHONDONTWRITEBYTECODE": "1",
            "LD_PRELOAD": str(PRELOAD) if self.preloaded else "",
        }
        command = [self.python, *(arguments or [self.script])]
        return subprocess.run(
            command, cwd=self.folder, env=variables, capture_output=True, text=True, check=False
        )

    def run(self, *arguments, **options):
        result = self.start(*arguments, **options)
        assert (result.returncode, result.stderr) == (0, ""), result.stdout
        return result.stdout

    def seen(self):
        return {
            (site["place"], site["dimension"], *["importing"] * int(site["importing"]))
            for site in reports(self.run_folder, "site")
        }

    def blame(self):
        pinned = self.run()

        def bisect(sites):
            if self.run(sites, seed=len(sites)) == pinned:
                return []
            half = len(sites) // 2
            return bisect(sites[:half]) + bisect(sites[half:]) if half else sites

        return bisect(sorted({site for site, _ in self.seen()}))


# Without the preloaded library, an interpreter is like one whose calls cannot be redirected.
@pytest.fixture(params=[*VERSIONS, "3.14 rewritten"])
def program(request, tmp_path):
    version, *rewritten = request.param.split()
    return Program(tmp_path, python_for(version), preloaded=not rewritten)


PRELUDE = """
import collections, copy, dataclasses, enum, glob, itertools, json, os, pathlib, uuid, weakref
class Node:
    def __init__(self, name): self.name = name
class Named(Node):
    def __hash__(self): return hash(self.name)
class Cached(Node):
    def __hash__(self):
        if not hasattr(self, "_hash"): self._hash = hash((self.name, 1))
        return self._hash
class ByAddress(Node):
    def __hash__(self): return id(self)
@dataclasses.dataclass(frozen=True)
class Frozen:
    name: str
Colour = enum.Enum("Colour", "red green blue black")
letters = "abcdefg"
words = set(letters)
nodes = [Node(name) for name in letters]
def names(items): return [item.name for item in items]
def delegate(items): yield from items
def extended(items): result = []; result.extend(items); return result
def added(items): result = []; result += items; return result
def drained(items): return [items.pop() for _ in range(len(items))]
def unpacked(items): first, *rest = items; return rest
def spread(*items): return items
"""
# An expression, its dimension, and the text of its site's line if that is in the prelude.
KINDS = [
    ("[word for word in words]", "hash-seed", None),
    ("list(words)", "hash-seed", None),
    ("tuple(frozenset(words))", "hash-seed", None),
    ("sorted(words, key=len)", "hash-seed", None),
    ("max(words, key=len)", "hash-seed", None),
    ("next(iter(words))", "hash-seed", None),
    ("list(zip(words, letters))", "hash-seed", None),
    ("dict.fromkeys(words)", "hash-seed", None),
    ("'-'.join(words)", "hash-seed", None),
    ("f'{words}'", "hash-seed", None),
    ("'%s' % [words]", "hash-seed", None),
    ("[0, *words]", "hash-seed", None),
    ("spread(0, *words)", "hash-seed", None),
    ("list(itertools.chain(words))", "hash-seed", None),
    ("list(collections.Counter(words))", "hash-seed", None),
    ("list(dict.fromkeys(letters).keys() - {'a'})", "hash-seed", None),
    ("list(delegate(words))", "hash-seed", "def delegate"),
    ("extended(words)", "hash-seed", "def extended"),
    ("added(words)", "hash-seed", "def added"),
    ("drained(set(map(str, range(150))))", "hash-seed", "def drained"),
    ("unpacked(words)", "hash-seed", "def unpacked"),
    ("list({(1, name) for name in letters} | {2, 'x', b'y'})", "hash-seed", None),
    ("list(set(Colour))", "hash-seed", None),
    ("list(set(map(Frozen, letters)))", "hash-seed", None),
    ("list(set(map(pathlib.PurePath, letters)))", "hash-seed", None),
    ("names(list(set(map(Named, letters))))", "hash-seed", None),
    ("names(list(set(map(Cached, letters))))", "hash-seed", None),
    ("hash('a')", "hash-seed", None),
    ("abs(hash(('a', 1))) % 1000", "hash-seed", None),
    ("names(list(set(nodes)))", "heap", None),
    ("names(list(set(map(ByAddress, letters))))", "heap", None),
    ("names(list(weakref.WeakSet(nodes)))", "heap", None),
    ("list({int, str, Node, Frozen})", "heap", None),
    ("f'n_{id(nodes[0])}'", "heap", None),
    ("hex(id(nodes[1]))", "heap", None),
    ("'t%x' % id(nodes[3])", "heap", None),
    ("'%d_%x' % (1, id(nodes[4]))", "heap", None),
    ("'%(a)x' % {'a': id(nodes[5]), 'b': hash('b')}", "heap", None),
    ("names(sorted(nodes, key=id))", "heap", None),
    ("repr(nodes[2])", "heap", None),
    ("uuid.uuid4().hex", "random", None),
    ("os.listdir('data')", "directory-order", None),
    ("names(os.scandir('data'))", "directory-order", None),
    ("list(os.walk('data'))", "directory-order", None),
    ("glob.glob('data/*')", "directory-order", None),
    ("list(pathlib.Path('data').iterdir())", "directory-order", None),
    ("list(pathlib.Path('data').rglob('*'))", "directory-order", None),
]


def test_each_kind_of_site_is_pinned_and_flips_alone(program):
    (program.folder / "data").mkdir()
    for name in "badc":
        (program.folder / "data" / name).touch()
    program.write(PRELUDE + "".join(f"print({kind[0]})\n" for kind in KINDS))
    sites = [program.site(where or f"print({expression})") for expression, _, where in KINDS]

    pinned = program.run().splitlines()
    assert program.seen() == {(site, kind[1]) for site, kind in zip(sites, KINDS, strict=True)}
    for seed in (2, 3):
        assert program.run(seed=seed).splitlines() == pinned

    # Any two sites are on different sides in one of these runs.
    for bit in range(len(KINDS).bit_length()):
        chosen = [place for place in range(len(KINDS)) if (place + 1) >> bit & 1]
        output = program.run([sites[place] for place in chosen], seed=bit).splitlines()
        changed = [k[0] for k, old, new in zip(KINDS, pinned, output, strict=True) if old != new]
        assert changed == [KINDS[place][0] for place in chosen]


def test_two_guilty_sites_are_found_behind_harmless_noise(program):
    program.write("""
        import copy, sys, uuid
        class Node:
            def __init__(self, name): self.name, self.guid = name, uuid.uuid4()
        words = set("abcdefg")
        nodes = [Node(word) for word in sorted(words)]
        upper = set()
        for word in words:
            upper.add(word.upper())
        log = [f"{id(node)} {node}" for node in set(copy.deepcopy(set(nodes)))]
        print(len(list(words)), any(word == "c" for word in words), sorted(upper))
        for word in (
            upper  # first
        ):
            print(word)
        by_id = {id(node): node for node in nodes}
        print([by_id[id(node)].name for node in nodes])
        print(f"node_{id(nodes[3])}")  # second
    """)
    assert set(program.blame()) == {program.site("# first"), program.site("# second")}
    program.run()
    assert len(program.seen()) >= 7


def test_shuffle_shows_what_reversal_does_not(program):
    program.write("print(list(set('abcdefg'))[3])")
    site = program.site("print")
    assert program.run() == program.run([site]) == "d\n"
    shuffled = [program.run([site], shuffle=number) for number in (1, 2, 3)]
    assert set(shuffled) != {"d\n"}
    assert program.run([site], seed=7, shuffle=2) == shuffled[1]
    assert program.run(shuffle=2) == "d\n"


def test_what_no_dimension_decides_is_left_alone(program):
    program.write("""
        class Numbered:
            def __init__(self, number): self.number, self.name = number, str(number)
            def __hash__(self): return self.number
        print(list({8, 1, 16}), list({(1, 2), (3, 4.5)}), list({"one"}), {9, 1, 8}.pop())
        print([item.name for item in {Numbered(8), Numbered(1)}], hash((1, 2)))
        print({id(Numbered): 1}[id(Numbered)])
    """)
    assert program.run() == subprocess.check_output([program.python, program.script], text=True)
    assert program.seen() == set()


def test_programs_behave_as_before(program):
    program.write("""
        import copy, ctypes, inspect, os, pickle, shutil, sys, uuid
        def stencil(a):
            return list(a) + [*a]
        assert set(inspect.getclosurevars(stencil).builtins) == {"list"}
        assert inspect.getsource(stencil).endswith("return list(a) + [*a]\\n")
        assert type({"a"} | {"b"}) is set and inspect.isbuiltin(id)
        assert pickle.loads(pickle.dumps(id)) is id

        thing, other = [], []
        assert copy.deepcopy([thing], {id(thing): other})[0] is other
        assert ctypes.cast(id(thing), ctypes.py_object).value is thing
        assert str(id(thing)) == f"{id(thing)}" != str(id(other))
        assert hash("a") == "a".__hash__() and hash("a") ^ 1 == "a".__hash__() ^ 1
        assert uuid.uuid4() != uuid.uuid4() and uuid.uuid4().version == 4

        words = set("abc")
        assert sorted(copy.deepcopy(iter(words))) == ["a", "b", "c"]
        try:
            for word in words:
                words.add(word * 2)
        except RuntimeError as error:
            print(error)
        os.makedirs("scratch/a"), os.makedirs("scratch/b"), shutil.rmtree("scratch")
        print(__name__, sys.argv[0] == __file__, os.path.exists("scratch"))
    """)
    expected = "Set changed size during iteration\n__main__ True False\n"
    assert program.run() == expected
    assert program.run([site for site, _ in program.seen()]) == expected


def test_a_list_is_made_in_one_step_while_another_thread_changes_the_set(program):
    program.write("""
        import threading
        class Word(str):
            def __hash__(self):
                # Ordering the set calls this, and so gives another thread its turn.
                if waiting: waiting[0].start(), waiting.pop().join()
                return str.__hash__(self)
        waiting = []
        words = {Word("a"), Word("b")}
        waiting.append(threading.Thread(target=words.add, args=["c"]))
        print(*sorted(list(words)), len(words))
    """)
    assert program.run() == "a b 3\n"


def test_a_subclass_with_an_order_of_its_own_is_printed_as_without_lockstep(program):
    program.write("""
        class Own(set):
            def __iter__(self): return iter("cab")
        print(Own("abc"))
    """)
    # Some releases print from the table even so, and then the line is a site.
    command = [program.python, program.script]
    plain = {
        subprocess.check_output(command, env={"PYTHONHASHSEED": seed}, text=True) for seed in "1234"
    }
    assert program.run() == (plain.pop() if len(plain) == 1 else "Own({'a', 'b', 'c'})\n")


def test_percent_formats_show_the_pinned_id(program):
    program.write("""
        import sys
        number = id(sys)
        print("%d %x" % (number, number) == f"{number} {number:x}", "%s" % {1: 2}, "%s" % "a")
        try:
            "%d" % (number, number)
        except TypeError as error:
            print(error)
    """)
    expected = "True {1: 2} a\nnot all arguments converted during string formatting\n"
    assert program.run() == expected


@pytest.mark.parametrize("version", VERSIONS)
def test_a_site_knows_the_line_that_made_its_set(tmp_path, version):
    program = Program(tmp_path, python_for(version))
    makers = ["{first, 'b'}", "set('ab')", "frozenset('ab')", "{c for c in 'ab'}", "s0 | s1"]
    program.write(
        "first = 'a'\n"
        + "".join(f"s{number} = {maker}\n" for number, maker in enumerate(makers))
        + "".join(f"list(s{number})\n" for number in range(len(makers)))
    )
    program.run()
    assert [site["made_at"] for site in reports(program.run_folder, "site")] == [
        program.site(f"= {maker}") for maker in makers
    ]
    assert not (program.run_folder.parent / "python-cache").exists()


def test_a_failing_script_keeps_its_exit_code_and_line(program):
    program.write("import sys\nlist(set('ab'))\nsys.exit(3) if sys.argv[1:] else 1 / 0\n")
    assert program.start(arguments=[program.script, "exit"]).returncode == 3
    result = program.start()
    assert result.returncode == 1
    assert f'"{program.script}", line 3' in result.stderr
    assert result.stderr.endswith("ZeroDivisionError: division by zero\n")


def test_a_forked_child_reports_for_itself(program):
    program.write("""
        import os, uuid
        def draw(): print(uuid.uuid4(), flush=True)
        draw()
        for _ in range(2):
            if os.fork() == 0:
                draw()
                os._exit(0)
            os.wait()
        draw()
    """)
    output = program.run()
    assert len(set(output.split())) == 4
    sites = reports(program.run_folder, "site")
    assert [(site["place"], site["dimension"]) for site in sites] == [
        (program.site("def draw"), "random")
    ] * 3
    assert len({site["process"] for site in sites}) == 3
    assert program.run() == output


@pytest.mark.parametrize("arguments", [["-m", "program"], ["-c", "import program"]])
def test_modules_have_sites(program, arguments):
    program.write("print(*list(set('abc')))")
    assert program.run(arguments=arguments) == "a b c\n"
    assert program.run([program.site("print")], arguments=arguments) == "c b a\n"
    program.write("print(*list(set('wxyz')))")
    assert program.run(arguments=arguments) == "w x y z\n"


@pytest.mark.parametrize("flag", [["-c", ""], ["-c"], ["-Bc"], ["-W", "ignore", "-c"]])
def test_a_command_line_has_sites(program, flag):
    arguments = [*flag[:-1], flag[-1] + "print(*list(set('abc')))", "ignored"]
    assert program.run(arguments=arguments) == "a b c\n"
    assert program.seen() == {("<string>:1", "hash-seed")}
    assert program.run(["<string>:1"], arguments=arguments) == "c b a\n"


def test_tests_have_sites_and_pytest_has_none(program):
    program.write("""
        def test_order():
            assert "".join(list(set("abcdef"))) == "abcdef"
    """)
    arguments = ["-m", "pytest", "-q", "-p", "no:cacheprovider", program.script]
    program.run(arguments=arguments)
    assert program.seen() == {(program.site("assert"), "hash-seed")}
    flipped = program.start([program.site("assert")], arguments=arguments)
    assert "assert 'fedcba' == 'abcdef'" in flipped.stdout


def test_expressions_are_pinned_and_a_helper_blames_its_caller(tmp_path):
    program = Program(tmp_path, python_with(["dace==2.0.0a6"]))
    program.write("""
        import networkx, sympy
        x, y, z = sympy.symbols("x y z")
        print(list({x + 1, x * y, y**2, z, sympy.Dummy("d"), sympy.sin(z), sympy.Rational(1, 2)}))
        graph = networkx.Graph()
        graph.add_nodes_from(set("abcdef"))
        print(*graph)
    """)
    pinned = program.run().splitlines()
    sites = [program.site("print(list"), program.site("add_nodes_from")]
    assert {(site, "hash-seed") for site in sites} <= program.seen()
    flipped = program.run(sites, seed=2).splitlines()
    assert flipped[0].strip("[]").split(", ") == pinned[0].strip("[]").split(", ")[::-1]
    assert (pinned[1], flipped[1]) == ("a b c d e f", "f e d c b a")
