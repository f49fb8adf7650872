"""A lint that keeps the names of compilers and test runners out of the product's code.

All that Lockstep knows of a particular compiler belongs in that compiler's probe, so that a new one
can be added without touching the engine, the client, the server or the Python SDK. This lint fails
if an identifier or a string there has such a name as one of its words: `SaveSdfg`, `kNvccFlags` and
"run pytest" all fail. Comments and docstrings may use the names as examples.
"""

import ast
import re
import sys
from collections.abc import Iterator
from pathlib import Path

# In lower case.
NAMES = {
    *("dace", "sdfg", "sdfgs", "gt4py", "triton", "numba"),
    *("torch", "inductor", "jax", "xla", "tilelang", "tvm"),
    *("nvcc", "ptxas", "cicc", "nvrtc", "tmpxft", "hipcc", "hiprtc"),
    *("clang", "llvm", "llc", "mlir", "gcc", "g++", "gfortran", "ccache", "sccache", "cvise"),
    *("pytest", "xdist"),
}
CHECKED = ["base", "catalog", "ci", "cli", "client", "compiler_core", "findings", "proto", "server"]
PROBES = Path("compiler_core/probes")
# The parts of that folder which all probes share. They are checked like the engine.
SHARED_BY_PROBES = [PROBES / "sdk", PROBES / "probe.cc", PROBES / "probe.h"]
EXEMPT = {
    "ci/dace_determinism": "this command reproduces a script of one project, by contract",
    "cli/dace_determinism.cc": "it parses the flags of that command",
    "cli/cli.cc": "the first lines of --help show a check of a real compiler",
    "client/launcher/coverage.cc": "it knows object files by their magic numbers",
    "compiler_core/probes/sdk/c/recorder.cc": "it borrows a hash function from a built-in probe",
    "compiler_core/binary": "it reads compilers' file formats, with their libraries and tools",
}

CPP_TOKEN = re.compile(
    r"""(?P<comment>//[^\n]*|/\*.*?\*/)
      | R"(?P<fence>\w*)\(.*?\)(?P=fence)"
      | "(?:\\.|[^"\\\n])*"
      | '(?:\\.|[^'\\\n])*'
      | \d[\w']*
      | \w+""",
    re.DOTALL | re.VERBOSE,
)
# The examples in a command's --help are for users of particular compilers.
HELP_EXAMPLES = re.compile(
    r'(?:\.examples|kExamples)\s*=(?:\s*(?:R"\(.*?\)"|"(?:\\.|[^"\\\n])*"))+', re.DOTALL
)
# The table of commands has to name the exempt command, its subcommands and its header.
EXEMPT_COMMAND = re.compile(r"dace[-_]?determinism|Dace\w*Command", re.IGNORECASE)
WORD = re.compile(r"(?i:gt4py|\bg\+\+)|[A-Z]+(?=s\b|[A-Z][a-z])|[A-Z]?[a-z]+|[A-Z]+|\\[nt]")


def is_checked(file: Path) -> bool:
    # Tests need real compilers' names, and are no part of the product.
    if file.suffix not in (".cc", ".h", ".py") or file.stem.endswith("_test"):
        return False
    if file.is_relative_to(PROBES):
        return any(map(file.is_relative_to, SHARED_BY_PROBES)) and str(file) not in EXEMPT
    return any(map(file.is_relative_to, CHECKED)) and not any(map(file.is_relative_to, EXEMPT))


def cpp_code(text: str) -> Iterator[tuple[int, str]]:
    """Yields, with its line, each identifier and literal that has a name in it."""
    text = HELP_EXAMPLES.sub(lambda match: "\n" * match[0].count("\n"), text)
    for token in CPP_TOKEN.finditer(text):
        if token["comment"] is None and names_in(token[0]):
            yield text.count("\n", 0, token.start()) + 1, token[0]


def python_code(text: str) -> Iterator[tuple[int, str]]:
    """Yields each identifier and string with its line, except for docstrings."""
    nodes = list(ast.walk(ast.parse(text)))
    docstrings = {n.value for n in nodes if isinstance(n, ast.Expr)}
    for node in nodes:
        if isinstance(node, ast.Constant) and node in docstrings:
            continue
        for _, value in ast.iter_fields(node):
            if isinstance(value, str):
                yield getattr(node, "lineno", 1), value


def names_in(code: str) -> set[str]:
    # "DaCe" would otherwise be split into two words.
    code = EXEMPT_COMMAND.sub("", code).replace("DaCe", "Dace")
    return NAMES & {word.lower() for word in WORD.findall(code)}


def faults_of(file: Path, text: str) -> list[str]:
    code = python_code(text) if file.suffix == ".py" else cpp_code(text)
    found = {(line, name) for line, token in code for name in names_in(token)}
    return [f"{file}:{line}: '{name}' belongs in a probe" for line, name in sorted(found)]


def check(files: list[Path]) -> bool:
    """Prints each fault, and returns whether there were none. Paths start at the checkout's top."""
    checked = filter(is_checked, files)
    faults = [fault for file in checked for fault in faults_of(file, file.read_text())]
    for fault in faults:
        print(fault, file=sys.stderr)
    return not faults
