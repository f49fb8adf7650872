"""Turn a loop with several local values into a map."""

import pathlib

import dace
from dace.transformation.interstate import LoopToMap

Vector = dace.float64[64]


@dace.program
def blend(red: Vector, green: Vector, blue: Vector, grey: Vector):
    for i in range(64):
        warm = red[i] * 0.3
        mild = green[i] * 0.6
        cool = blue[i] * 0.1
        grey[i] = warm + mild + cool


sdfg = blend.to_sdfg(simplify=False)
assert sdfg.apply_transformations(LoopToMap) == 1

for code in sdfg.generate_code():
    pathlib.Path("out", f"{code.name}.{code.language}").write_text(code.clean_code)
