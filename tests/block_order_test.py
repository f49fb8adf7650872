"""`--vary block-order` on real Numba passes, and on planted ones."""

import pytest

from project import only_finding
from python_environments import NUMBA, python_with

OPTIONS = "--runs 2 --vary block-order"

PLANTED = """
    from numba import cuda, float32, void
    from numba.core import ir, untyped_passes

    def first_constant_wins(self, state):
        constants = [
            statement.value
            for block in state.func_ir.blocks.values()
            for statement in block.find_insts(ir.Assign)
            if isinstance(statement.value, ir.Const) and isinstance(statement.value.value, float)
        ]
        for constant in constants:
            constant.value = constants[0].value
        return True

    untyped_passes.RewriteDynamicRaises.run_pass = first_constant_wins

    def choose(x):
        if x[0]:
            x[0] = 2.5
        else:
            x[1] = 3.5

    cuda.compile_ptx(choose, void(float32[::1]), cc=(8, 0))
"""

ORDINARY = """
    import math, types
    from numba import cuda, float32, int32, void

    # A device function asks the GPU which one it is.
    cuda.dispatcher.get_current_device = lambda: types.SimpleNamespace(compute_capability=(8, 0))

    @cuda.jit(device=True)
    def clamp(x, low, high):
        if x < low:
            return low
        return high if x > high else x

    @cuda.jit(device=True, inline="always")
    def sign(x):
        if x < 0:
            return -1
        return 1

    def stencil(dst, src, n):
        x = cuda.threadIdx.x
        total, most = 0.0, src[0]
        for i in range(n):
            if i == x or src[i] < 0:
                continue
            j = 0
            while j < i:
                total += clamp(src[j], 0, 1) * sign(src[i]) * sign(total)
                if total > 100:
                    break
                j += 2
            total, most = most, total
        dst[x] = math.sqrt(total) if total > 0 else most

    cuda.compile_ptx(stencil, void(float32[::1], float32[::1], int32), cc=(8, 0), lineinfo=True)
"""


def numba_script(project, text):
    project.write("kernel.py", text)
    return [str(python_with(NUMBA)), "kernel.py"]


def test_a_pass_that_follows_the_order_of_blocks_is_a_warning(project):
    check = project.check("DETERMINISTIC", numba_script(project, PLANTED), OPTIONS)
    finding = only_finding(check)
    assert (finding["kind"], finding["cause"]) == ("LATENT", "BLOCK_ORDER")
    assert (finding["unit"], finding["stage"]) == ("choose", "Rewrite dynamic raises")
    assert (finding["site"], finding["confirmed"]) == ("kernel.py:4", True)
    assert "const(float, 2.5)" in finding["diff"]
    assert "const(float, 3.5)" in finding["diff"]


@pytest.mark.soak
def test_that_warning_is_opt_in_and_fails_a_strict_check(project):
    command = numba_script(project, PLANTED)
    check = project.check("NONDETERMINISTIC", command, f"{OPTIONS} --strict --no-explain")
    assert "the order of blocks" in check["summary"]
    check = project.check("DETERMINISTIC", command, "--runs 2 --vary all --strict")
    assert check["experiments"] == []


def test_ordinary_kernels_raise_no_alarm(project, seed):
    check = project.check("DETERMINISTIC", numba_script(project, ORDINARY), OPTIONS, seed)
    assert check["findings"] == []
    (note,) = (note for note in check["notes"] if "block" in note)
    assert int(note.split()[4]) > 50, note


def test_a_note_says_that_nothing_was_reordered(project):
    check = project.check("DETERMINISTIC", "echo a > out", OPTIONS)
    assert any(note.startswith("block-order was tried on no pass") for note in check["notes"])
