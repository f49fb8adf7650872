"""Move states whose edge assigns several symbols into a nested SDFG."""

import pathlib

import dace
from dace.sdfg.graph import SubgraphView
from dace.transformation.helpers import nest_sdfg_subgraph

SIDES = {"north": "1", "east": "2", "south": "3", "west": "4", "up": "5"}

sdfg = dace.SDFG("margins")
for side in SIDES:
    sdfg.add_symbol(side, dace.int32)
start = sdfg.add_state("start")
before = sdfg.add_state_after(start, "before")
after = sdfg.add_state_after(before, "after", assignments=SIDES)
sdfg.add_state_after(after, "end")

nest_sdfg_subgraph(sdfg, SubgraphView(sdfg, [before, after]))

for code in sdfg.generate_code():
    pathlib.Path("out", f"{code.name}.{code.language}").write_text(code.clean_code)
