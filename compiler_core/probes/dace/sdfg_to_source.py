"""sdfg_to_source.py SDFG SOURCE: writes code for LOCKSTEP_TARGET; prints DaCe's include path."""

import importlib
import importlib.util
import os
import re
import sys
from pathlib import Path


def main(sdfg_path: str, source_path: str) -> None:
    if importlib.util.find_spec("dace") is None:
        sys.exit(
            f"{sys.executable} has no DaCe; install it with: {sys.executable} -m pip install dace"
        )
    dace = importlib.import_module("dace")
    sdfg = dace.SDFG.from_file(sdfg_path)
    target = os.environ["LOCKSTEP_TARGET"]
    for_gpu = target != "cpu"
    # DaCe would otherwise ask the machine for its vendor, which need not be the target's.
    dace.Config.set("compiler", "cuda", "backend", value="hip" if "gfx" in target else "cuda")
    schedules = [str(getattr(node, "schedule", "")) for node, _ in sdfg.all_nodes_recursive()]
    if for_gpu and not any("GPU" in schedule for schedule in schedules):
        sdfg.apply_gpu_transformations()
    wanted = "cuda" if for_gpu else "cpu"
    sources = [
        code.clean_code
        for code in sdfg.generate_code()
        if code.linkable and code.target is not None and code.target.target_name == wanted
    ]
    if not sources:
        sys.exit(f"{sdfg_path} has no work for that target")
    # DaCe writes that header only into a build folder, and the code does not use it.
    Path(source_path).write_text(re.sub(r'#include ".*/hash\.h"\n', "", "\n".join(sources)))
    print(Path(str(dace.__file__)).parent / "runtime" / "include")


if __name__ == "__main__":
    main(*sys.argv[1:])
