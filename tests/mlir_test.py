"""mlir-opt and its kin."""

import shutil
import sys
from pathlib import Path

import pytest

from cases import CORPUS
from project import digests, only_finding, require

FUSION = CORPUS / "mlir22-affine-fusion-private-buffers/input.mlir"
DOUBLE = """
func.func @twice(%a: i32) -> i32 {
  %0 = arith.addi %a, %a : i32
  return %0 : i32
}
"""
BREAKING = "--pass-pipeline='builtin.module(func.func(cse,test-pass-create-invalid-ir,cse))'"


def test_mlir_opt_prints_what_it_would_have(project):
    require("mlir-opt-22")
    text = FUSION.read_text()
    project.write("many.mlir", f"{text}\n// -----\n{text}\n// -----\nfunc.func @broken(\n")
    script = """mlir-opt-22 --split-input-file many.mlir 2>&1 >ir \
        --pass-pipeline='builtin.module(func.func(cse,canonicalize),symbol-dce)' | cat > messages
        mlir-opt-22 --split-input-file many.mlir --cse --emit-bytecode 2>/dev/null | cat > piped"""
    saved = project.top / "saved"
    project.check("DETERMINISTIC", script, f"--runs 2 --save {saved}")
    assert "SymbolDCE" in project.stages()
    project.shell(script)
    assert "error" in (saved / "messages").read_text()
    for name in ("ir", "messages", "piped"):
        assert (saved / name).read_bytes() == (project.tree / name).read_bytes() != b""


@pytest.mark.parametrize(
    "script",
    [
        f"mlir-opt-22 a.mlir {BREAKING}",
        f"mlir-opt-22 a.mlir {BREAKING} -verify-each=false | mlir-opt-22 --canonicalize",
        f"mlir-opt-22 a.mlir {BREAKING} -verify-each=false -o b.mlir; mlir-opt-22 b.mlir",
    ],
    ids=["verified", "piped on", "read later"],
)
def test_the_pass_that_breaks_the_ir_gets_the_blame(project, script):
    require("mlir-opt-22")
    project.write("a.mlir", DOUBLE + DOUBLE.replace("twice", "again"))
    finding = only_finding(project.check("COMPILE_FAILED", script, "--runs 2"))
    assert (finding["kind"], finding["stage"]) == ("INVALID_IR", "TestInvalidIRPass")
    assert finding["unit"] == "a.mlir"
    went_in = project.run("diff", "last").stdout.partition("=== IR before")[2]
    assert "arith.addi %arg0" in went_in


def test_a_pass_that_gives_up_leaves_no_invalid_ir(project):
    require("mlir-opt-22")
    project.write("a.mlir", DOUBLE)
    script = "mlir-opt-22 a.mlir --cse --test-pass-failure"
    finding = only_finding(project.check("COMPILE_FAILED", script, "--runs 2"))
    assert (finding["kind"], finding["stage"]) == ("INPUT_REJECTED", "TestFailurePass")


def test_what_lit_pipes_to_filecheck_is_compared(project):
    require("mlir-opt-22", "lit-22", "FileCheck-22")
    configuration = """
        import lit.formats
        config.name = "passes"
        config.test_format = lit.formats.ShTest()
        config.suffixes = [".mlir"]
    """
    project.write("lit.cfg.py", configuration)
    head = "// RUN: mlir-opt-22 %s {} | FileCheck-22 %s\n// CHECK: func.func\n"
    project.write("steady.mlir", head.format("--cse") + DOUBLE)
    lit = ["lit-22", "-j2", "."]
    check = project.check("DETERMINISTIC", lit, "--runs 2")
    assert list(digests(check["runs"][0])) == ["standard output (from steady.mlir)"]

    project.write("fusion.mlir", head.format("--cse --affine-loop-fusion") + FUSION.read_text())
    finding = only_finding(project.check("NONDETERMINISTIC", lit, "--runs 4 --no-explain"))
    assert (finding["unit"], finding["stage"]) == ("fusion.mlir", "AffineLoopFusion")


def test_a_tool_under_another_name(project):
    require("mlir-opt-22")
    shutil.copy(Path(str(shutil.which("mlir-opt-22"))).resolve(), project.top / "dialect-opt")
    project.environment["LD_LIBRARY_PATH"] = "/usr/lib/llvm-22/lib"
    project.write("a.mlir", FUSION.read_text())
    command = "../dialect-opt --cse --affine-loop-fusion a.mlir -o b.mlir"
    finding = only_finding(project.check("NONDETERMINISTIC", command, "--runs 4 --no-explain"))
    assert (finding["tool"], finding["stage"]) == ("dialect-opt", "AffineLoopFusion")


OWN_TOOL = """
    #include <unistd.h>

    #include "mlir/IR/Builders.h"
    #include "mlir/Pass/Pass.h"
    #include "mlir/Tools/mlir-opt/MlirOptMain.h"

    namespace {
    struct Stamp : mlir::PassWrapper<Stamp, mlir::OperationPass<>> {
      MLIR_DEFINE_EXPLICIT_INTERNAL_INLINE_TYPE_ID(Stamp)
      llvm::StringRef getArgument() const override { return "stamp"; }
      void runOnOperation() override {
        getOperation()->setAttr("own.id", mlir::Builder(&getContext()).getIndexAttr(getpid()));
      }
    };
    }

    int main(int count, char** arguments) {
      mlir::PassRegistration<Stamp>();
      mlir::DialectRegistry registry;
      return mlir::asMainReturnCode(mlir::MlirOptMain(count, arguments, "own", registry));
    }
"""


@pytest.mark.soak
def test_a_tool_of_ones_own_with_mlir_and_llvm_linked_in(project):
    require("clang++-22")
    llvm = Path("/usr/lib/llvm-22")
    if not (llvm / "lib/libMLIROptLib.a").exists():
        pytest.skip("libmlir-22-dev is not installed; `./dev soak` installs it when run as root")
    project.write("own.cpp", OWN_TOOL)
    # LLVM's headers and archives come from the environment, which has the same release.
    own = Path(sys.prefix)
    project.shell(
        f"clang++-22 -std=c++17 -I{llvm}/include -idirafter {own}/include own.cpp -o ../own-opt -s "
        f"-fuse-ld=lld {llvm}/lib/libMLIR*.a {own}/lib/libLLVM*.a "
        f"-L{own}/lib -Wl,-rpath,{own}/lib -lz -lzstd"
    )
    assert "libLLVM" not in project.shell("ldd ../own-opt")
    project.write("a.mlir", "module {}")
    check = project.check("NONDETERMINISTIC", "../own-opt --stamp a.mlir -o b.mlir", "--runs 2")
    finding = only_finding(check)
    assert (finding["stage"], finding["cause"]) == ("Stamp", "PROCESS_ID")
