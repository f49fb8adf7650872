"""JAX and torch.compile need no set-up, and a warm cache hides nothing from their probes."""

import pytest

from cases import case_named
from project import digests, only_finding
from python_environments import python_with

STEP = """
    import jax, jax.numpy as jnp

    jax.config.update("jax_compilation_cache_dir", "cache")
    jax.config.update("jax_persistent_cache_min_compile_time_secs", 0)

    @jax.jit
    def step(x):
        for name in {names}:
            x = getattr(jnp, name)(x)
        return x

    step.lower(jax.ShapeDtypeStruct((4,), "float32")).compile()
"""
TRAINING = """
    import torch

    model = torch.compile(torch.nn.Linear(4, 4), backend={backend!r})
    for rows in (2, 3):
        model(torch.ones(rows, 4)).sum().backward()
"""


def warmed_up(project, case, program):
    python = python_with(case_named(case).pins)
    project.write("main.py", program)
    project.shell(f"'{python}' main.py")
    return [str(python), "main.py"]


def labels(check):
    return {name.partition(" of ")[0] for name in digests(check["runs"][0])}


def test_a_warm_cache_of_jax_is_neither_used_nor_compared(project):
    command = warmed_up(project, "control-jax", STEP.format(names=["sin", "cos"]))
    assert list((project.tree / "cache").iterdir())
    check = project.check("DETERMINISTIC", command, "--runs 2")
    assert labels(check) == {"StableHLO", "cache key", "optimized HLO", "object"}
    assert check["gaps"] == []


def test_a_line_of_the_users_own_model_is_blamed(project):
    command = warmed_up(project, "control-jax", STEP.format(names="{'sin', 'cos'}"))
    finding = only_finding(project.check("NONDETERMINISTIC", command))
    assert (finding["stage"], finding["site"]) == ("tracing to a jaxpr", "main.py:8")


def test_a_key_that_varies_alone_is_shown_by_its_part(project):
    hook = "\n    import os; jax._src.cache_key.custom_hook = lambda: str(os.getpid())\n\n    @jax"
    program = STEP.format(names=["sin"]).replace("\n    @jax", hook)
    check = project.check(
        "NONDETERMINISTIC", warmed_up(project, "control-jax", program), "--no-explain"
    )
    finding = only_finding(check)
    assert finding["stage"] == "cache key"
    assert "\n-custom_hook: " in finding["diff"]


def test_two_checks_are_compared_by_the_parts_of_their_keys(project):
    command = warmed_up(project, "control-jax", STEP.format(names=["sin"]))
    project.check("DETERMINISTIC", command, "--runs 2")
    project.environment["XLA_FLAGS"] = "--xla_cpu_enable_fast_math=true"
    project.check("DETERMINISTIC", command, "--runs 2")
    assert "it differs in XLA flags" in project.run("compare", "1", "2", status=1).stdout


@pytest.mark.soak
@pytest.mark.parametrize(
    ("backend", "expected"),
    [
        ("inductor", {"forward code", "backward code", "FX graph cache key"}),
        ("aot_eager", {"graph"}),
    ],
)
def test_a_training_step_that_is_compiled_twice_passes(project, backend, expected):
    project.environment["TORCHINDUCTOR_CACHE_DIR"] = str(project.tree / "inductor")
    command = warmed_up(project, "control-torch", TRAINING.format(backend=backend))
    check = project.check("DETERMINISTIC", command, "--runs 2")
    assert labels(check) >= expected
    assert check["gaps"] == []
