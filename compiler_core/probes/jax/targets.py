"""Compiles a function that runs on the CPU for the check's GPU too, with no card.

XLA can compile for a description of a card. The function's jaxpr is lowered again for that, so
operations get the rules that they have on a GPU. The hooks see another unit of the same name.
"""

import functools
import sys
from typing import Any

from lockstep_probe import GpuTarget

# Only the compute capability is the target's. The sizes are those of a typical large card.
_CARD = """
gpu_device_info {{
  cuda_compute_capability {{ major: {major} minor: {minor} }}
  core_count: 128  fpus_per_core: 128  clock_rate_ghz: 1.8
  threads_per_warp: 32  threads_per_block_limit: 1024  threads_per_core_limit: 2048
  block_dim_limit_x: 2147483647  block_dim_limit_y: 65535  block_dim_limit_z: 65535
  registers_per_core_limit: 65536  registers_per_block_limit: 65536
  shared_memory_per_block: 49152  shared_memory_per_block_optin: 200000
  shared_memory_per_core: 200000
  l2_cache_size: 50000000  memory_bandwidth: 3000000000000  device_memory_size: 80000000000
}}
platform_name: "CUDA"
device_description_str: "a described card"
dnn_version_info {{ major: 9 minor: 10 }}
"""


@functools.cache
def _device(gpu: GpuTarget) -> Any:
    major, minor = divmod(gpu.capability, 10)
    __import__("jax.experimental.topologies")
    describe = sys.modules["jax.experimental.topologies"].get_topology_desc
    card = _CARD.format(major=major, minor=minor)
    return describe("card", "cuda", target_config=card, topology="1x1x1").devices[0]


def require_card(gpu: GpuTarget) -> None:
    """For a function that is lowered for a GPU. With no card, the script has described one."""
    device = sys.modules["jax"].devices()[0]
    if device.platform != "cpu":
        card = str(getattr(device, "compute_capability", device.platform))
        gpu.require("JAX's code", f"sm_{card.replace('.', '')}" if "." in card else card)


def compile_for(gpu: GpuTarget, module_name: str, jaxpr: Any) -> None:
    if gpu.is_amd:
        gpu.report_unreached("JAX's code", "Lockstep can describe only NVIDIA's cards to XLA")
        return
    try:
        device = _device(gpu)
    except Exception as error:
        gpu.report_unreached(
            "JAX's code", f"that takes JAX's CUDA plugin, as in jax[cuda13] ({error})"
        )
        return
    jax = sys.modules["jax"]

    def function(*arguments: Any) -> Any:
        return sys.modules["jax._src.core"].jaxpr_as_fun(jaxpr)(*arguments)

    function.__name__ = module_name.removeprefix("jit").strip("_()")
    try:
        on_card = jax.sharding.SingleDeviceSharding(device)
        shapes = [
            jax.ShapeDtypeStruct(each.shape, each.dtype, sharding=on_card, weak_type=each.weak_type)
            for each in jaxpr.in_avals
        ]
        lowered = jax.jit(function, out_shardings=on_card).lower(*shapes)
        # Nothing can be timed without a card.
        lowered.compile(compiler_options={"xla_gpu_autotune_level": 0})
    except Exception as error:
        gpu.report_unreached(module_name, error)
