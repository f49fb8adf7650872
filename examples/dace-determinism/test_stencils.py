"""Generates code for GT4Py programs, with no GPU. In GT4Py 1.2.0, that of `heating` varies."""

from typing import Any

import dace
import gt4py.next as gtx
from gt4py.next.program_processors.runners.dace.workflow.translation import DaCeTranslator

Cell = gtx.Dimension("Cell")
Level = gtx.Dimension("Level", kind=gtx.DimensionKind.VERTICAL)
Volume = gtx.Field[gtx.Dims[Cell, Level], gtx.float64]


@gtx.field_operator
def _gradient(a: Volume) -> Volume:
    return a(Level + 1) - a


@gtx.field_operator
def _heating(sun: Volume, cloud: Volume, dust: Volume) -> Volume:
    return sun * 0.7 + (cloud * cloud) * (dust + 1.0)


@gtx.program
def gradient(a: Volume, out: Volume):
    _gradient(a, out=out)


@gtx.program
def heating(sun: Volume, cloud: Volume, dust: Volume, out: Volume):
    _heating(sun, cloud, dust, out=out)


def generate(program: Any, device: Any, backend: str = "cuda", **options: Any) -> str:
    translator = DaCeTranslator(
        device_type=device,
        auto_optimize=True,
        auto_optimize_args=options,
        async_sdfg_call=False,
        unstructured_horizontal_has_unit_stride=False,
        use_metrics=False,
    )
    dace.codegen.common.get_gpu_backend.cache_clear()  # It remembers the first answer.
    with dace.config.set_temporary("compiler", "cuda", "backend", value=backend):
        sdfg = translator.generate_sdfg(program.gtir, offset_provider={}, column_axis=None)
        return "".join(code.clean_code for code in sdfg.generate_code())


def test_gradient_for_cpu() -> None:
    assert "#pragma omp" in generate(gradient, gtx.DeviceType.CPU)


def test_gradient_for_hip() -> None:
    assert "hipLaunchKernel" in generate(gradient, gtx.DeviceType.ROCM, "hip")


def test_heating_for_cuda_in_blocks() -> None:
    blocks = {
        "blocking_dim": Level,
        "blocking_size": 4,
        "blocking_only_if_independent_nodes": False,
    }
    assert "cudaLaunchKernel" in generate(heating, gtx.DeviceType.CUDA, **blocks)
