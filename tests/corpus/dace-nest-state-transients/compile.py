"""Move a chain of tasklets, and the buffers between them, into a nested SDFG."""

import itertools
import pathlib

import dace
from dace.sdfg.graph import SubgraphView
from dace.transformation.helpers import nest_state_subgraph

BUFFERS = ["washed", "dried", "folded", "packed", "sent"]

sdfg = dace.SDFG("chain")
state = sdfg.add_state()
for name in ["first", *BUFFERS, "last"]:
    sdfg.add_array(name, [1], dace.float64, transient=name in BUFFERS)
places = [state.add_access(name) for name in sdfg.arrays]
for before, after in itertools.pairwise(places):
    step = state.add_tasklet(f"to_{after.data}", {"x"}, {"y"}, "y = x + 1")
    state.add_edge(before, None, step, "x", dace.Memlet(f"{before.data}[0]"))
    state.add_edge(step, "y", after, None, dace.Memlet(f"{after.data}[0]"))

inner = [node for node in state.nodes() if node not in (places[0], places[-1])]
nest_state_subgraph(sdfg, state, SubgraphView(state, inner))

for code in sdfg.generate_code():
    pathlib.Path("out", f"{code.name}.{code.language}").write_text(code.clean_code)
