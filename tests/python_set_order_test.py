"""The first two runs give Python's sets opposite orders, and leave alone those that are steady."""

import sys

import pytest

from project import digests
from python_environments import VERSIONS, python_for

PAIRS = """
    import collections, dataclasses, enum, sys
    class Node: pass
    @dataclasses.dataclass(frozen=True)
    class Frozen:
        name: str
    class Subclass(set): pass
    def fresh(make): return lambda n: {make(f"a{n}"), make(f"b{n}")}
    KINDS = {
        "string": fresh(str),
        "constant": lambda n: next(
            each
            for each in compile(f"x in {{'c{n}', 'd{n}'}}", "", "eval").co_consts
            if type(each) is frozenset
        ),
        "bytes": fresh(str.encode),
        "tuple": fresh(lambda name: (1, name)),
        "frozenset": fresh(lambda name: frozenset([name])),
        "dataclass": fresh(Frozen),
        "enum": lambda n: set(enum.Enum("E", f"a{n} b{n}")),
        "class": fresh(lambda name: type(name, (), {})),
        "object": fresh(lambda name: Node()),
        "object-in-tuple": fresh(lambda name: (1, Node())),
    }
    def spread(*items): return items
    def extended(s): items = []; items.extend(s); return items
    def added(s): items = []; items += s; return items
    def spliced(s): items = []; items[:] = s; return items
    def unpacked(s): *items, = s; return items
    def joined(s): return ",".join(s).split(",") if type(next(iter(s))) is str else list(s)
    WAYS = [
        list, tuple, collections.deque, dict.fromkeys, extended, added, spliced, unpacked, joined,
        lambda s: [each for each in s],
        lambda s: [*s],
        lambda s: (*s, None),
        lambda s: spread(*s),
        lambda s: spread(*s, None),
        lambda s: sorted(s, key=lambda each: 0),
        lambda s: next(map(list, [s])),
        lambda s: eval("list(s)"),
        lambda s: list(frozenset(s)),
        lambda s: list(Subclass(s)),
        lambda s: s.__reduce__()[1][0],
        lambda s: [set(s).pop()],
    ]
    for kind, make in KINDS.items():
        made = []
        Node.__init__ = lambda self: made.append(self)
        def rank(each):
            each = each[1] if type(each) is tuple else each
            return made.index(each) if type(each) is Node else repr(each)
        bits = ""
        for number in range(int(sys.argv[1])):
            made.clear()
            pair = make(number)
            least = min(pair, key=rank)
            bits += "".join("01"[next(iter(way(pair))) == least] for way in WAYS)
            bits += "01"[repr(pair).split("{", 1)[1].startswith(repr(least))]
        open(kind, "w").write(bits)
        open(f"{kind}.inverted", "w").write(bits.translate({48: 49, 49: 48}))
"""


@pytest.mark.parametrize("count", [10, pytest.param(200, marks=pytest.mark.soak)])
@pytest.mark.parametrize("version", VERSIONS)
def test_two_runs_give_opposite_orders_to_every_set_however_it_is_read(project, version, count):
    """Each kind of element has a file, with one bit for each set of two and each way to read it."""
    project.write("pairs.py", PAIRS)
    command = [python_for(version), "pairs.py", str(count)]
    check = project.check("NONDETERMINISTIC", command, "--runs 2 --no-explain")
    first, second = map(digests, check["runs"])
    kinds = [name for name in first if not name.endswith(".inverted")]
    assert len(kinds) == 10
    assert [kind for kind in kinds if first[kind] != second[f"{kind}.inverted"]] == []


@pytest.mark.parametrize("version", VERSIONS)
def test_a_hash_seed_that_the_command_sets_stays_in_force(project, version):
    script = "print([list({f'a{i}', f'b{i}'}) for i in range(40)], file=open('out', 'w'))"
    command = ["env", "PYTHONHASHSEED=1", python_for(version), "-c", script]
    project.check("DETERMINISTIC", command, "--runs 2")


def test_mirrored_hashes_order_the_strings_that_pickle_takes_from_a_table(project):
    script = (
        "import pickle\nfor i in range(40): pickle.dump({f'a{i}', f'b{i}'}, open(f'{i}', 'wb'))"
    )
    command = [python_for("3.13"), "-c", script]
    check = project.check("NONDETERMINISTIC", command, "--runs 2 --no-explain")
    first, second = map(digests, check["runs"])
    assert len(first.items() - second.items()) == 40


@pytest.mark.parametrize("where", ["", "PYTHONPATH=lib"])
def test_a_module_with_a_standard_name_is_the_programs_own(project, where):
    project.write("lib/numbers.py" if where else "numbers.py", "ANSWER = 42")
    project.write("main.py", "import numbers\nprint(numbers.ANSWER, file=open('out', 'w'))")
    check = project.check("DETERMINISTIC", f"{where} '{sys.executable}' -B main.py", "--runs 3")
    assert check["gaps"] == []


@pytest.mark.parametrize(
    "checksum", ["zlib.crc32(self.name)", "int(hashlib.md5(self.name).hexdigest(), 16)"]
)
def test_a_set_with_steady_hashes_keeps_its_order(project, checksum):
    program = f"""
        import hashlib, zlib
        class Named:
            def __init__(self, name): self.name = name
            def __hash__(self): return {checksum}
        print([each.name for each in {{Named(b"a"), Named(b"b")}}], file=open("out", "w"))
    """
    project.write("main.py", program)
    project.check("DETERMINISTIC", [sys.executable, "main.py"], "--runs 2")


def test_objects_keep_their_order_of_creation_under_every_heap(project):
    project.write(
        "program.py",
        """
        class Node: pass
        nodes = [Node() for _ in range(50)]
        assert list(set(nodes)) == sorted(nodes, key=id) == nodes
        print(list({(node, "a") for node in nodes}), id(nodes[7]), hash(nodes[8]))
        """,
    )
    script = 'echo pin_sites >> "$LOCKSTEP_RUN/hooks"; "$0" -B program.py'
    command = ["sh", "-c", script, sys.executable]
    project.check("DETERMINISTIC", command, "--runs 2 --jobs 1 --no-explain --output -")
