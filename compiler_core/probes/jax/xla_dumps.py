"""Turns the files that XLA dumps for one compile into the stages and the code of a unit.

XLA's passes are C++, and can only be seen in its dumps. The options that ask for those are set on
a copy of one compile's options, after its cache key is known, so XLA_FLAGS stays as it is.
"""

import copy
import os
import re
import shutil
import sys
import threading
from pathlib import Path
from typing import Any

from lockstep_probe import directives, gap, report_code, report_stage, scratch_path

# As in "module_0003.jit_f.0012.simplification.after_algsimp.before_dce.txt".
_PASS = re.compile(r"\.(\d{4,})\.(?P<pipeline>.*)\.after_(?P<name>.*)\.before_.*\.txt$")
# The stages that follow the passes, with the ends of their files' names.
_OPTIMIZED = "after_optimizations.txt"
_UNTUNED = "before_config_assignment.txt"
_CHOICE = re.compile(r"(%\S+) = .*backend_config=(.*)")
_LLVM = (("LLVM emitter", "ir-no-opt"), ("LLVM optimizer", "ir-with-opt"))
_CODE = {".o": "object", ".ptx": "ptx", ".hsaco": "hsaco"}


class Dump:
    """The dump of one compile. `options` are those to compile with."""

    def __init__(self, options: Any) -> None:
        self.options = copy.deepcopy(options)
        debug = self.options.executable_build_options.debug_options
        if hasattr(debug, "xla_gpu_per_fusion_autotune_cache_dir"):
            debug.xla_gpu_per_fusion_autotune_cache_dir = ""
        # A dump that the user asked for is read as it is.
        self._is_users = bool(debug.xla_dump_to)
        self._folder = Path(debug.xla_dump_to or scratch_path(f"xla.{threading.get_native_id()}"))
        self._earlier = set(self._folder.glob("*"))
        if self._is_users:
            return
        debug.xla_dump_to = str(self._folder)
        debug.xla_dump_hlo_as_text = True
        if sys.modules["jax"].__version_info__ >= (0, 11):
            overrides = [*self.options.env_option_overrides, ("xla_dump_emitter_re", "ptx")]
            self.options.env_option_overrides = overrides
        # Metadata holds the paths and lines of the user's files, and does not reach the code.
        debug.xla_dump_disable_metadata = True
        if directives.full_trace:
            debug.xla_dump_hlo_pass_re = ".*"

    def report(self, name: str) -> None:
        """Records the module of this name. The autotuner may have compiled others on the side."""
        files = sorted(set(self._folder.glob("module_*")) - self._earlier)
        first = next((each.name for each in files if name in each.name), "")
        prefix = first[: first.find(".") + 1]
        own = [each for each in files if prefix and each.name.startswith(prefix)]
        optimized = [each for each in own if each.name.endswith(_OPTIMIZED)]
        if not optimized:
            gap(f"XLA dumped no optimized HLO for {name}", essential=True)
        for file in own:
            if found := _PASS.search(file.name):
                stage = found["name"]
                if stage == "pipeline-start":
                    stage = f"start of {found['pipeline']}"
                report_stage(stage, _text(file))
        # The first result that differs decides whether the autotuner is blamed.
        hlo = [("optimized HLO", _text(each)) for each in optimized]
        for untuned in (each for each in own if each.name.endswith(_UNTUNED)):
            choices = "".join(
                f"{name} {how}\n" for name, how in sorted(_CHOICE.findall(hlo[-1][1]))
            )
            hlo[:0] = [("HLO before autotuning", _text(untuned)), ("autotune winner", choices)]
        report_code("XLA's passes", hlo)
        for stage, mark in _LLVM:
            if texts := [_text(each) for each in own if mark in each.name]:
                report_stage(stage, "".join(texts))
        # The order in which threads finish decides the numbers in these files' names.
        code = sorted(
            (_CODE[each.suffix], each.read_bytes()) for each in own if each.suffix in _CODE
        )
        if code:
            report_code("code generation", code)

    def remove(self) -> None:
        if not self._is_users and os.path.exists(self._folder):
            shutil.rmtree(self._folder)


def _text(file: Path) -> str:
    return file.read_text(errors="backslashreplace")
