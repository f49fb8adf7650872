"""GCC's passes, which a deep trace takes from its dumps."""

import json

import pytest

from project import only_finding, require

SOURCE = "int other(int a) { return a * 3; }\nint answer(void) { return 40; }\n"
# A pass that returns one constant or another, by the order of two addresses.
PLUGIN = """
    #include "gcc-plugin.h"
    #include "context.h"
    #include "tree.h"
    #include "tree-pass.h"
    #include "gimple.h"
    #include "gimple-iterator.h"
    int plugin_is_GPL_compatible;
    struct Planted : gimple_opt_pass {
      Planted() : gimple_opt_pass({GIMPLE_PASS, "planted", OPTGROUP_NONE, TV_NONE}, g) {}
      unsigned execute(function* f) override {
        if (strcmp(function_name(f), "answer") != 0) return 0;
        gimple* last = gsi_stmt(gsi_last_bb(EXIT_BLOCK_PTR_FOR_FN(f)->prev_bb));
        void* first = xmalloc(3000);
        tree value = build_int_cst(integer_type_node, first < xmalloc(3000));
        gimple_return_set_retval(as_a<greturn*>(last), value);
        return 0;
      }
    };
    int plugin_init(plugin_name_args* plugin, plugin_gcc_version*) {
      register_pass_info place = {new Planted, "optimized", 1, PASS_POS_INSERT_BEFORE};
      register_callback(plugin->base_name, PLUGIN_PASS_MANAGER_SETUP, nullptr, &place);
      return 0;
    }
"""


def test_passes_are_hashed_and_the_output_is_as_without(project):
    require("gcc")
    project.write("a.c", SOURCE)
    command = ["gcc", "-g", "-O2", "-c", "a.c"]
    plain = project.check("DETERMINISTIC", command, "--runs 2")
    deep = project.check("DETERMINISTIC", command, "--runs 3 --trace full")
    assert (deep["findings"], deep["runs"][0]["outputs"]) == ([], plain["runs"][0]["outputs"])
    assert "ccp1 on answer" in project.stages()
    project.check("DETERMINISTIC", [*command, "-fno-tree-ccp"], "--runs 2 --trace full")
    comparison = json.loads(project.run("compare", "2", "3", "--json", "-", status=1).stdout)
    assert "ccp1 no longer runs" in comparison["units"][0]["passes"]


def test_the_temporary_folder_of_a_source_is_not_part_of_its_passes(project):
    require("gcc")
    project.write("a.c", SOURCE)
    script = 'd=$(mktemp -d); cp a.c "$d"; gcc -O2 -c "$d/a.c"'
    assert project.check("DETERMINISTIC", script, "--runs 2 --trace full")["findings"] == []
    assert "expand on answer" in project.stages()


@pytest.mark.soak
def test_a_planted_pass_is_named(project):
    require("gcc", "g++")
    project.write("plugin.cc", PLUGIN)
    project.write("a.c", SOURCE)
    headers = "-I$(gcc -print-file-name=plugin)/include"
    project.shell(f"g++ -shared -fPIC -fno-rtti {headers} plugin.cc -o plugin.so")
    command = ["gcc", "-O2", "-fplugin=./plugin.so", "-c", "a.c"]
    finding = only_finding(project.check("NONDETERMINISTIC", command))
    assert (finding["stage"], finding["cause"]) == ("cc1: planted", "HEAP_ORDER")
    assert finding["stage_detail"] == "function answer"
    assert "return 1;" in finding["diff"]
