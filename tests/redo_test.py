"""Up-to-date builds and warm caches cannot hide a difference, and real inputs stay in place."""

import sys

import pytest

from project import causes, digests, hiding_gaps, require

STAMPED = "const char *built = __TIME__;\n"
STEADY = 'const char *built = "never";\n'
BUILDS = {
    "make": ("make", {"Makefile": "app: main.o a.o\n\t$(CC) $^ -o $@\n"}),
    "recursive make": (
        "make -j2",
        {
            "Makefile": "all:\n\t$(MAKE) -C out -f ../sub.mk\n\techo done > stamp\n",
            "sub.mk": "VPATH = ..\napp: main.o a.o\n\t$(CC) $^ -o $@\n",
            "out/README": "kept",
        },
    ),
    "ninja": (
        "ninja",
        {
            "build.ninja": "rule cc\n  command = cc -c $in -o $out\n"
            "build a.o: cc a.c\nbuild main.o: cc main.c\n"
        },
    ),
    "cmake": (
        "cmake -B ../build . && cmake --build ../build",
        {
            "CMakeLists.txt": "cmake_minimum_required(VERSION 3.20)\nproject(p C)\n"
            "add_executable(app main.c a.c)\n"
        },
    ),
    "meson": (
        "test -d b || meson setup b; ninja -C b",
        {"meson.build": "project('p', 'c')\nexecutable('app', 'main.c', 'a.c')\n"},
    ),
    "script": ("for n in a main; do [ $n.o -nt $n.c ] || cc -c $n.c; done; echo ok > stamp", {}),
}


def build_once(project, tool, source):
    script, files = BUILDS[tool]
    require("cc", *{"cmake", "meson"} & {tool})
    for name, text in {"main.c": "int main(void) {}\n", "a.c": source, **files}.items():
        project.write(name, text)
    project.shell(script)
    return script


@pytest.mark.parametrize("tool", BUILDS)
def test_a_partly_built_tree_is_built_again(project, tool):
    script = build_once(project, tool, STAMPED)
    project.shell("touch main.c")
    check = project.check("NONDETERMINISTIC", script, "--runs 2 --no-explain")
    assert any(name.endswith(("a.o", "a.c.o")) for name in digests(check["runs"][0]))


@pytest.mark.parametrize("tool", BUILDS)
def test_a_correct_build_that_is_up_to_date_passes_with_all_its_objects(project, tool):
    check = project.check("DETERMINISTIC", build_once(project, tool, STEADY), "--runs 2")
    assert sum(name.endswith(".o") for name in digests(check["runs"][1])) == 2


CMAKE_PROJECT = (
    "cmake_minimum_required(VERSION 3.20)\nproject(p C)\nadd_executable(app main.c)\n"
    "execute_process(COMMAND {} OUTPUT_VARIABLE N OUTPUT_STRIP_TRAILING_WHITESPACE)\n"
    "configure_file(n.in n.h)\ninclude_directories(${{CMAKE_BINARY_DIR}})\n"
)
MESON_PROJECT = (
    "project('p', 'c')\nn = run_command('{}'.split(), check: true).stdout().strip()\n"
    "configure_file(input: 'n.in', output: 'n.h', configuration: {{'N': n}})\n"
    "executable('app', 'main.c')\n"
)


@pytest.mark.parametrize(
    ("configure", "build", "isolation"),
    [
        ("cmake -B b", "cmake --build b", "overlay"),
        ("meson setup b", "ninja -C b", "overlay"),
        pytest.param("cmake -G Ninja -B ../b", "ninja -C ../b", "overlay", marks=pytest.mark.soak),
        pytest.param(
            "cmake -G 'Ninja Multi-Config' -B b",
            "cmake --build b",
            "overlay",
            marks=pytest.mark.soak,
        ),
        pytest.param("cmake -G Ninja -B b", "ninja -C b", "copy", marks=pytest.mark.soak),
        pytest.param("cmake -B b", "make -C b", "sequence", marks=pytest.mark.soak),
    ],
)
@pytest.mark.parametrize(
    ("number", "verdict"), [("date +%s", "NONDETERMINISTIC"), ("echo 1", "DETERMINISTIC")]
)
def test_a_configuration_that_can_vary_is_redone(
    project, configure, build, isolation, number, verdict
):
    require("cc", configure.split()[0])
    project.environment["LOCKSTEP_ISOLATION"] = isolation
    project.write("CMakeLists.txt", CMAKE_PROJECT.format(number))
    project.write("meson.build", MESON_PROJECT.format(number))
    project.write("n.in", "long n = @N@;\n")
    project.write("main.c", '#include "n.h"\nint main(void) {}\n')
    project.shell(f"{configure} && {build}")
    check = project.check(verdict, build, "--runs 2 --no-explain")
    assert any("the configuration behind" in note for note in check["notes"])


@pytest.mark.parametrize(
    ("otherwise", "source", "verdict"),
    [
        ("add_compile_definitions(__TIME__=0)", STAMPED, "NONDETERMINISTIC"),
        ("message(FATAL_ERROR no)", STEADY, "DETERMINISTIC"),
    ],
)
def test_a_configuration_is_also_checked_as_it_stands(project, otherwise, source, verdict):
    project.write("main.c", source + "int main(void) {}\n")
    project.write("n.in", "")
    unset = f"if(NOT DEFINED ENV{{SDK}})\n{otherwise}\nendif()\n"
    project.write("CMakeLists.txt", CMAKE_PROJECT.format("true") + unset)
    project.shell("SDK=/opt cmake -B b")
    project.check(verdict, "cmake --build b", "--runs 2 --no-explain")


@pytest.mark.parametrize("isolation", ["copy", "sequence"])
def test_targets_are_hidden_in_a_copy_of_the_tree_too(project, isolation):
    project.environment["LOCKSTEP_ISOLATION"] = isolation
    script = build_once(project, "make", STAMPED)
    project.check("NONDETERMINISTIC", script, "--runs 2 --no-explain")


def test_a_later_explanation_hides_the_same_targets(project):
    project.check("NONDETERMINISTIC", build_once(project, "make", STAMPED), "--no-explain")
    assert "the clock, confirmed" in project.run("explain", "last", status=1).stdout


@pytest.mark.parametrize(
    ("makefile", "script"),
    [
        ("out: version.h\n\tcp $< $@\nversion.h:\n\tdate +%N > $@\n", "make"),
        ("out:\n\tmkdir out\n\tdate +%N > out/version\n", "make; echo ok > stamp"),
        ("out: a.mid\n\techo 1 > $@\n%.mid: Makefile\n\tdate +%N > $@\n", "make"),
        ("", "[ -d out ] || { mkdir out; date +%N > out/version; }; echo ok > stamp"),
        ("", "[ -f gen.h ] || date +%N > gen.h; cp gen.h out"),
    ],
)
def test_generated_text_and_folders_are_made_again(project, makefile, script):
    project.write("Makefile", makefile)
    project.shell(script)
    assert causes(project.check("NONDETERMINISTIC", script, "--runs 2")) == ["TIME"]


def test_a_build_with_nothing_to_build_compares_nothing(project):
    project.write("Makefile", "all: README\n\t@echo nothing to do\n")
    project.write("README", "text")
    project.check("NOTHING_COMPARED", ["make"], "--runs 2")


def test_a_target_that_cannot_be_built_again_is_a_gap(project):
    project.write("Makefile", "out: parser.c\n\tcp $< $@\nparser.c:\n\tno-such-yacc\n")
    project.write("parser.c", "text")
    [gap] = hiding_gaps(project.check("INCOMPLETE", ["make"], "--runs 2"))
    assert gap["kind"] == "NOT_REBUILT"
    assert "parser.c" in gap["what"]


def test_a_deliberately_incremental_build_can_be_allowed(project):
    script = build_once(project, "make", STAMPED)
    project.shell("touch main.c")
    check = project.check("DETERMINISTIC", script, "--runs 2 --allow-gap not-rebuilt")
    assert list(digests(check["runs"][0])) == ["app", "main.o"]
    assert [(gap["kind"], gap["allowed"]) for gap in hiding_gaps(check)] == [("NOT_REBUILT", True)]


GENERATOR = """
    import os, pathlib, sqlite3, sys
    place = pathlib.Path(os.path.expandvars(sys.argv[1]))
    def generate():
        return " ".join({{"alpha", "beta", "gamma", "delta", "epsilon", "zeta"}})
    {}
    pathlib.Path("out").write_text(code)
"""
LOOKUPS = {
    "exists": """
    if not place.exists():
        place.parent.mkdir(parents=True, exist_ok=True)
        place.write_text(generate())
    code = place.read_text()
    """,
    "open": """
    try:
        code = place.read_text()
    except OSError:
        place.parent.mkdir(parents=True, exist_ok=True)
        place.write_text(code := generate())
    """,
    "folder": """
    if not place.is_dir():
        place.mkdir(parents=True)
        (place / "code").write_text(generate())
    code = (place / "code").read_text()
    """,
    "database": """
    place.parent.mkdir(parents=True, exist_ok=True)
    with sqlite3.connect(place) as db:
        db.execute("create table if not exists c (key primary key, code)")
        db.execute("insert or ignore into c values (1, ?)", [generate()])
        [code] = db.execute("select code from c").fetchone()
    """,
    "dated": """
    place.mkdir(parents=True, exist_ok=True)
    if not list(place.glob("*.txt")):
        (place / f"{__import__('time').time()}.txt").write_text(generate())
    code = next(place.glob("*.txt")).read_text()
    """,
    "two levels": """
    second = pathlib.Path.home() / ".cache/second/entry"
    for level, make in (second, generate), (place, second.read_text):
        if not place.exists() and not level.exists():
            level.parent.mkdir(parents=True, exist_ok=True)
            level.write_text(make())
    code = place.read_text()
    """,
}


def warm(project, lookup, place):
    project.write("gen.py", GENERATOR.format(lookup))
    project.shell(f"{sys.executable} gen.py '{place}'; rm out")
    return [sys.executable, "gen.py", place]


@pytest.mark.parametrize(
    ("lookup", "place"),
    [
        *((lookup, "$HOME/.cache/toy/ab/3f9a") for lookup in LOOKUPS),
        ("exists", "$HOME/.toy/3f9a"),
        ("open", "$HOME/.local/share/toy/3f9a"),
        ("open", "$HOME/.config/toy/cache/3f9a"),
        ("open", "$TMPDIR/toy-3f9a"),
        ("folder", "$TMPDIR/toy/3f9a"),
        ("exists", ".cache/3f9a"),
        ("open", "table.bin"),
    ],
)
def test_a_warm_cache_hides_nothing(project, lookup, place):
    command = warm(project, LOOKUPS[lookup], place)
    before = {path: path.read_bytes() for path in project.home.rglob("*") if path.is_file()}
    check = project.check("NONDETERMINISTIC", command, "--runs 2 --no-explain")
    assert "out" in check["summary"]
    assert {path: path.read_bytes() for path in before} == before


@pytest.mark.parametrize("model", ["toy/model.bin", "toy/jit/model.bin", "models/a/b/weights"])
def test_a_model_beside_a_cache_stays(project, model):
    path = project.home / ".cache" / model
    path.parent.mkdir(parents=True)
    path.write_text("weights")
    lookup = f"weights = open({str(path)!r}).read()" + LOOKUPS["exists"]
    command = warm(project, lookup, "$HOME/.cache/toy/jit/3f9a")
    project.check("NONDETERMINISTIC", command, "--runs 2 --no-explain")
    project.environment["PYTHONHASHSEED"] = "0"
    assert hiding_gaps(project.check("DETERMINISTIC", command, "--runs 2")) == []


def test_an_optional_input_in_a_cache_stays(project):
    (project.home / ".cache").mkdir()
    (project.home / ".cache/seed").write_text("7")
    script = "cat $HOME/.cache/seed > out || date +%N > out"
    project.check("DETERMINISTIC", script, "--runs 2")


def test_a_warm_cache_can_be_allowed(project):
    command = warm(project, LOOKUPS["exists"], "$HOME/.cache/toy/3f9a")
    check = project.check("DETERMINISTIC", command, "--runs 2 --allow-gap WARM_CACHE")
    assert [gap["kind"] for gap in hiding_gaps(check)] == ["WARM_CACHE"]


@pytest.mark.parametrize(
    "script",
    [
        "cmp -s a.c a.c.last || { cc -c a.c; cp a.c a.c.last; }; cp a.o final.o",
        '[ "$(cat a.sum)" = "$(sum a.c)" ] || { cc -c a.c; sum a.c > a.sum; }; ar rcD l.a a.o',
        '[ -n "$(find a.o -newer a.c)" ] || cc -c a.c; ar rcD l.a a.o',
        "ls a.o || cc -c a.c; cc -shared a.o -o l.so",
        "for d in i j k l; do mkdir -p $d; [ -d $d ]; done; "
        "[ -d z ] || { mkdir z; cc -c a.c; mv a.o z; }; cc -shared z/a.o -o l.so",
    ],
)
def test_a_script_that_skips_its_compile_is_made_to_compile_again(project, script):
    project.write("a.c", STAMPED)
    for folder in "ijkl":
        project.write(f"{folder}/README", "text")
    project.shell(script)
    project.check("NONDETERMINISTIC", script, "--runs 2 --no-explain")


def test_a_prebuilt_object_is_an_input(project):
    project.write("a.c", STAMPED)
    project.shell("cc -c a.c; rm a.c")
    assert project.check("DETERMINISTIC", "cc -shared a.o -o l.so; true", "--runs 2")["gaps"] == []


@pytest.mark.parametrize(
    ("name", "text", "script"),
    [
        ("Makefile", "ifeq ($(wildcard v.h),)\n$(shell date +//%N > v.h)\nendif\na.o:\n", "make"),
        ("b.sh", "[ v.h -nt a.c ] || date +//%N > v.h; cc -E -C a.c -o out", "sh b.sh"),
        (
            "build.ninja",
            "rule g\n  command = date +%N | tee $out\n  generator = 1\n"
            "rule c\n  command = cp $in $out\nbuild v.h: g\nbuild out: c v.h\n",
            "ninja",
        ),
    ],
)
def test_a_generated_header_is_made_again_even_if_git_tracks_it(project, name, text, script):
    project.write("a.c", '#include "v.h"\n')
    project.write(name, text)
    project.shell(f"touch -d 2020-01-01 a.c; {script}; git init -q; git add v.h")
    project.check("NONDETERMINISTIC", script, "--runs 2 --no-explain")


@pytest.mark.parametrize(
    "lookup",
    [
        "try: import table\nexcept ImportError: write('table.py')",
        "if not os.path.exists(name := 'cache/%s.js' % '3f9a1c07be'): write(name)",
        "[open(f'in{i}.txt').read() for i in range(6)]\n"
        "if not os.path.exists('all.txt'): write('all.txt')",
    ],
)
def test_a_generated_script_or_a_result_among_inputs_is_made_again(project, lookup):
    for name in [*(f"in{index}.txt" for index in range(6)), "cache/README"]:
        project.write(name, "text")
    write = "def write(name): open(name, 'w').write(repr(set('abcdefgh')))"
    project.write("gen.py", f"import os\n{write}\n{lookup}\nopen('stamp', 'w').write('done')")
    project.shell(f"{sys.executable} -B gen.py")
    project.check("NONDETERMINISTIC", [sys.executable, "-B", "gen.py"], "--runs 2 --no-explain")


def test_a_package_under_a_temporary_folder_takes_no_trial(project):
    package = project.scratch / "checkout/toy"
    package.mkdir(parents=True)
    for name in ("__init__.py", "cache.py", "passes.py"):
        (package / name).write_text("")
    project.environment["PYTHONPATH"] = str(package.parent)
    program = "import toy.cache, toy.passes; open('out', 'w').write('a')"
    # With this option, a cache that would have been tried is listed as a gap instead.
    options = "--runs 2 --allow-gap warm-cache"
    assert project.check("DETERMINISTIC", [sys.executable, "-Bc", program], options)["gaps"] == []
