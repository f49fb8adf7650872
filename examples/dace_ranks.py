"""dace_ranks.py RANKS TARGET: ranks that all need one kernel get it from one compile.

Processes stand in for MPI's ranks. Set LOCKSTEP_SERVER, whose workers need DaCe as `python3`.
"""

import hashlib
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import dace

N = dace.symbol("N")


@dace.program
def smooth(a: dace.float64[N], b: dace.float64[N]) -> None:
    for i in dace.map[1 : N - 1]:
        b[i] = (a[i - 1] + a[i] + a[i + 1]) / 3


def run_rank(rank: int, target: str) -> str:
    subprocess.run(["lockstep", "compile", "--target", target, "smooth.sdfg"], check=True)
    binary = Path(
        f"smooth.{target}.{'cubin' if target.startswith('sm_') else 'hsaco'}"
    ).read_bytes()
    return f"rank {rank}: {hashlib.sha256(binary).hexdigest()}"


def main(ranks: int, target: str) -> None:
    # Under MPI, rank 0 does this before a barrier.
    smooth.to_sdfg().save("smooth.sdfg")
    with ThreadPoolExecutor(ranks) as pool:
        print(*pool.map(run_rank, range(ranks), [target] * ranks), sep="\n")


if __name__ == "__main__":
    main(int(sys.argv[1]), sys.argv[2])
