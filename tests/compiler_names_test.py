"""The lint that keeps compilers' names out of the product's code."""

from pathlib import Path

import pytest

from compiler_names import check, faults_of, is_checked


@pytest.mark.parametrize(
    ("name", "code", "is_fault"),
    [
        ("a.cc", "void SaveSdfg();", True),
        ("a.cc", 'set["LLVM_DEBUG"] = "1";', True),
        ("a.cc", 'Print("first\\nDaCe");', True),
        ("a.cc", 'Open("http://host/gt4py");', True),
        ("a.cc", 'R"sh(echo ")" // \ng++ a.c)sh"', True),
        ("a.cc", "int a = 1'000, nvcc = 2'000;", True),
        ("a.cc", "char quote = '\"';  // As nvcc does.\n/* and\n clang */", False),
        ("a.cc", "int pedace, clangour;", False),
        ("a.cc", '{.examples = "  lockstep check -- gcc\\n"\n "  nvcc\\n"}', False),
        ("a.py", "import numba.cuda", True),
        ("a.py", 'is_a(x, f"{x} SDFG")', True),
        ("a.py", 'def f():\n    """As in DaCe."""\n    return 1  # pytest', False),
    ],
)
def test_names_count_in_code_and_not_in_comments(name, code, is_fault):
    assert bool(faults_of(Path(name), code)) == is_fault


def test_the_sdk_is_checked_and_the_probes_are_not():
    assert is_checked(Path("compiler_core/probes/sdk/python/lockstep_probe/__init__.py"))
    assert not is_checked(Path("compiler_core/probes/dace/hooks.py"))
    assert not is_checked(Path("compiler_core/binary/elf.cc"))


def test_a_fault_has_its_file_and_line(tmp_path, monkeypatch, capsys):
    monkeypatch.chdir(tmp_path)
    file = Path("server/a.cc")
    file.parent.mkdir()
    file.write_text("// nvcc\nint uses_nvcc;\n")
    assert not check([file])
    assert capsys.readouterr().err == "server/a.cc:2: 'nvcc' belongs in a probe\n"
