"""The loop in native code that turns heap addresses into an order."""

import re
import shutil
from pathlib import Path

import pytest

from cases import case_named
from project import only_finding
from python_environments import CACHE

PROGRAM = """
    #include <algorithm>
    #include <array>
    #include <cstdio>
    #include <set>
    #include <unordered_set>
    #include <vector>
    struct Node { int name, uses, slot; };
    std::vector<Node*> nodes, seen; int at;
    [[gnu::noinline]] void Show(Node* node) { printf("%d %d\\n", node->name, node->slot); }
    [[gnu::noinline]] void Number(Node** list) { for (int i = 0; i < 8; ++i) list[i]->slot = i; }
    [[gnu::noinline]] void Harmless() {
      for (Node* n : std::set(nodes.begin(), nodes.end())) { ++n->uses; seen.push_back(n); }
    }
    [[gnu::noinline]] void Guilty() {
      GUILTY
    }
    int main() {
      for (int i = 0; i < 8; ++i) nodes.push_back(new Node{i});
      Harmless();
      Guilty();
      Harmless();
      for (Node* node : nodes) Show(node);
    }
"""
WALK = "for (Node* node : std::set(nodes.begin(), nodes.end())) "
NUMBERS = "int next = 0; " + WALK + "node->slot = next++;"


def finding_of(project, guilty, flags, then="", seed=1):
    project.write("a.cc", PROGRAM.replace("GUILTY", guilty))
    project.shell(f"g++ -std=c++17 {flags} a.cc -o a; {then}")
    return only_finding(project.check("NONDETERMINISTIC", ["./a"], "--output - --runs 2", seed))


@pytest.mark.parametrize(
    ("guilty", "flags"),
    [
        (NUMBERS, "-O2"),
        (WALK + "Show(node);", "-O0"),
        (WALK + "{ Show(node); fflush(stdout); }", "-O1"),
        ("std::sort(nodes.begin(), nodes.end()); for (Node* n : nodes) n->slot = at++;", "-O1"),
    ],
    ids=["writes", "only reads", "flushes", "sorts"],
)
def test_harmless_walks_in_the_same_order_do_not_take_the_blame(project, guilty, flags, seed):
    finding = finding_of(project, guilty, f"-g {flags}", seed=seed)
    if finding["site"] or guilty == NUMBERS:
        assert finding["site"] == "a.cc:15"
        assert finding["stack"][:2] == ["Guilty at a.cc:15", "main at a.cc:20"]
    else:
        assert "a.cc:15" in finding["candidates"]
    assert finding["allocated_at"][0] == "main at a.cc:18"
    # Ids are made from the lines of Python alone.
    assert finding["sites"] == []


COPIES = "std::set all(nodes.begin(), nodes.end()); "
LATER = " Number(list.data()); "


@pytest.mark.parametrize(
    "guilty",
    [
        COPIES + "std::vector<Node*> list; for (Node* n : all) list.push_back(n);" + LATER,
        COPIES + "std::array<Node*, 8> list; for (Node* n : all) list[at++] = n;" + LATER,
    ],
    ids=["on the heap", "on the stack"],
)
def test_a_loop_that_only_copies_pointers_is_named_before_the_one_that_uses_them(
    project, guilty, seed
):
    finding = finding_of(project, guilty, "-g -O1", seed=seed)
    assert finding["site"] == "a.cc:15"
    assert finding["stack"][:2] == ["Guilty at a.cc:15", "main at a.cc:20"]


def test_a_copy_of_a_list_that_is_gone_is_only_a_candidate(project, seed):
    fill = COPIES + "auto* old = new std::vector(all.begin(), all.end());"
    finding = finding_of(
        project, f"{fill}\nauto list = *old; delete old;{LATER}", "-g -O0", seed=seed
    )
    assert (finding["site"], finding["candidates"]) == ("", ["a.cc:16"])


@pytest.mark.parametrize(
    ("copy", "walk"),
    [
        ("seen.assign(all.begin(), all.end());", NUMBERS),
        (
            "std::unordered_set one(nodes.begin(), nodes.end()); auto other = one;",
            "for (Node* n : other) n->slot = at++;",
        ),
    ],
    ids=["never used", "of a whole hash set"],
)
def test_a_harmless_copy_does_not_take_the_blame(project, copy, walk, seed):
    finding = finding_of(project, f"{COPIES}{copy}\n{walk}", "-g -O1", seed=seed)
    assert finding["site"] == "a.cc:16"


def test_without_lines_the_function_is_named(project):
    assert finding_of(project, NUMBERS, "-O1")["site"] == "Guilty"


def test_a_stripped_program_gives_an_offset_and_its_debug_file_the_line(project):
    split = "objcopy --only-keep-debug a a.debug; strip a; objcopy --add-gnu-debuglink=a.debug a"
    assert finding_of(project, NUMBERS, "-g -O1", split)["site"] == "a.cc:15"
    (project.tree / "a.debug").rename(project.top / "a.debug")
    finding = only_finding(project.check("NONDETERMINISTIC", ["./a"], "--output - --runs 2"))
    offset = re.fullmatch(r"a\+(0x\w+)", finding["site"])[1]
    assert "a.cc:15" in project.shell(f"addr2line -i -e ../a.debug {offset}")
    assert "a is stripped" in finding["loop_notes"][-1]


# From LLVM's source: the function that has the loop, or the one that it is inlined into.
FUNCTIONS = {
    "llvm22-nvptx-global-order": "VisitGlobalVariableForEmission",
    "llvm22-dfa-uselist": "TransformDFA::(updateSSA|createAllExitPaths)",
    "llvm22-attributor-byval-names": "Attributor::rewriteFunctionSignatures",
    "llvm22-interleaved-access-uselist": "InterleavedAccessImpl::",
    "llvm22-newgvn-class-uselist": "NewGVN::eliminateInstructions",
    "llvm22-statepoints-uselist": "relocationViaAlloca",
    "clang22-bpf-access-order": "BPFAbstractMemberAccess",
    "clang22-hip-odr-used-vars": "CodeGenModule::EmitDeferred",
    # Both walk the same map.
    "clang22-openmp-declare-target-order": (
        "ActOnFinishedOpenMPDeclareTargetContext|ParseOpenMPDeclarativeDirectiveWithExtDecl"
    ),
}


@pytest.mark.parametrize(
    "name",
    [pytest.param(name, marks=[pytest.mark.soak] * bool(i)) for i, name in enumerate(FUNCTIONS)],
)
def test_a_bug_of_llvm_gets_its_function(project, name, seed):
    case = case_named(name)
    case.copy_to(project.tree)
    # This build keeps its symbol tables.
    program = shutil.which(case.command[0], path=Path(CACHE, "env", "bin"))
    check = project.check("NONDETERMINISTIC", [program, *case.command[1:]], seed=seed)
    finding = check["findings"][0]
    # With some seeds, this list lies in the very slab that is moved. Its reader is then no site.
    if name == "clang22-openmp-declare-target-order" and "HandleTopLevel" in finding["stack"][0]:
        assert (finding["site"], len(finding["candidates"])) == ("", 1)
    else:
        assert re.search(FUNCTIONS[name], "\n".join(finding["stack"][:4]))
