"""JAX and torch.compile need no set-up, and a warm cache hides nothing from their probes."""

import pytest

from cases import CORPUS, case_named
from project import digests, only_finding
from python_environments import conda_prefix, python_with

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
    assert (finding["stage"], finding["stage_detail"]) == ("cache key", "it differs in custom_hook")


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


def test_a_pass_of_the_users_own_is_blamed_behind_a_warm_cache_of_torch(project):
    # This build has no CUDA libraries, and so is small enough for every run of the tests.
    prefix = conda_prefix("pytorch-cpu", ["python=3.12", "pytorch=2.13.0=cpu_generic*"])
    # Inductor then builds neither its test programs for vector instructions nor its header.
    project.environment["ATEN_CPU_CAPABILITY"] = "default"
    project.environment["TORCHINDUCTOR_VEC_ISA_OK"] = "1"
    project.environment["TORCHINDUCTOR_CPP_CACHE_PRECOMPILE_HEADERS"] = "0"
    project.write("main.py", (CORPUS / "torch-planted-pass-set/prog.py").read_text())
    project.shell(f"'{prefix}/bin/python' main.py")
    finding = only_finding(project.check("NONDETERMINISTIC", [f"{prefix}/bin/python", "main.py"]))
    assert (finding["cause"], finding["site"]) == ("HEAP_ORDER", "main.py:25")
    assert finding["stage"] == "post_grad_custom_post_pass"


def test_a_target_that_jax_cannot_reach_is_no_pass(project):
    command = warmed_up(project, "control-jax", STEP.format(names=["sin"]))
    check = project.check("INCOMPLETE", command, "--runs 2 --target sm_90")
    assert "JAX's CUDA plugin" in check["summary"]


@pytest.mark.soak
def test_jax_compiles_for_a_card_that_is_not_there(project):
    project.write("main.py", STEP.format(names=["sin", "cos"]))
    command = [str(python_with(case_named("control-xla-gpu").pins)), "main.py"]
    assert "ptx" in labels(project.check("DETERMINISTIC", command, "--runs 2 --target sm_90"))


@pytest.mark.soak
def test_torch_compiles_both_directions_for_both_vendors(project):
    command = warmed_up(project, "control-torch", TRAINING.format(backend="inductor"))
    check = project.check("DETERMINISTIC", command, "--runs 2 --target sm_90,gfx942")
    assert [{kernel["warp_size"] for kernel in each["kernels"]} for each in check["targets"]] == [
        {32},
        {64},
    ]


@pytest.mark.soak
def test_tilelang_takes_the_target_in_place_of_a_card(project):
    program = (CORPUS / "control-tilelang/prog.py").read_text().partition("with tilelang.tvm")[0]
    program += "with tilelang.backend.target.determine_target(return_object=True) as target:\n"
    program += "    open('kernel', 'w').write(tilelang.lower(double, target).kernel_source)\n"
    project.write("main.py", program)
    command = [str(python_with(case_named("control-tilelang").pins)), "main.py"]
    project.check(
        "DETERMINISTIC", command, f"--runs 2 --target sm_90,gfx942 --save {project.top}/saved"
    )
    assert "tl_templates/cuda" in (project.top / "saved/sm_90/kernel").read_text()
    assert "tl_templates/hip" in (project.top / "saved/gfx942/kernel").read_text()


@pytest.mark.soak
def test_a_template_that_wins_by_timing_is_pinned(project):
    program = """
        import os, torch, torch._inductor.select_algorithm as selection

        def by_process(choices, *_, **__):
            return {each: 1.0 + (place + os.getpid()) % 2 for place, each in enumerate(choices)}

        selection.AlgorithmSelectorCache.make_benchmark_fn = lambda *_, **__: by_process
        torch._inductor.config.freezing = True
        with torch.no_grad():
            torch.compile(torch.nn.Linear(64, 64).eval(), mode="max-autotune")(torch.ones(64, 64))
    """
    check = project.check("NONDETERMINISTIC", warmed_up(project, "control-torch", program))
    # The frozen weights' addresses are in the same code, and show once the winner is pinned.
    assert [(each["cause"], each["remedy_runs"]) for each in check["findings"]] == [
        ("HEAP_ORDER", 0),
        ("AUTOTUNE", 8),
    ]


@pytest.mark.soak
def test_the_ranks_of_torchrun_are_compared(project):
    program = """
        import torch, torch.distributed as dist

        dist.init_process_group("gloo")
        rank = dist.get_rank()
        steps = [torch.sin, torch.cos][:: -1 if rank else 1]

        @torch.compile(backend="aot_eager")
        def shift(x):
            return x + rank

        @torch.compile(backend="aot_eager")
        def blend(x):
            return steps[1](steps[0](x))

        dist.all_reduce(blend(shift(torch.ones(4))))
        dist.destroy_process_group()
    """
    project.write("main.py", program)
    torchrun = python_with(case_named("control-torch").pins).with_name("torchrun")
    command = [str(torchrun), "--standalone", "--nproc-per-node", "2", "main.py"]
    findings = project.check("NONDETERMINISTIC", command, "--ranks --runs 2")["findings"]
    assert [(each["kind"], each["unit"], each["stage"]) for each in findings] == [
        ("RANKS_DIFFER", "blend", "Dynamo"),
        ("RANK_SPECIFIC", "shift", "Dynamo"),
    ]
