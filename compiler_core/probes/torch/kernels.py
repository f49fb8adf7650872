"""Brings the building of Inductor's kernels into the unit that generated them.

Inductor names a kernel's files by a hash of its source, so the files of two runs cannot be paired.
Their content becomes code of the unit instead. Triton's kernels are compiled in the unit's own
process, where Triton's probe adds their stages: whether a worker would get a kernel depends on how
soon the workers have started.
"""

import os
from pathlib import Path
from types import ModuleType
from typing import Any

from lockstep_probe import (
    Function,
    after_import,
    hook,
    is_from_this_run,
    mark_as_from_this_run,
    observing,
    report_code,
)

_ASYNC = "torch._inductor.async_compile"

# The libraries that any thread has asked for since they were last recorded.
_libraries: list[str] = []


def _build_afresh(build: Function) -> Function:
    def remove_and_build(*arguments: Any, **keywords: Any) -> Any:
        with observing("empty the cache of C++ kernels", essential=True):
            builders = arguments[1] if isinstance(arguments[1], list | tuple) else [arguments[1]]
            targets = [builder.get_target_file_path() for builder in builders]
            for target in targets if targets[-1].endswith(".so") else []:
                if not is_from_this_run(target):
                    Path(target).unlink(missing_ok=True)
                    mark_as_from_this_run(target)
            _libraries.extend(each for each in targets if each.endswith(".so"))
        return build(*arguments, **keywords)

    return remove_and_build


def report_libraries() -> None:
    """Records the libraries that have been built, in the stage in progress."""
    paths = sorted({_libraries.pop() for _ in range(len(_libraries))})
    if paths:
        report_code("C++ compiler", [("library", Path(path).read_bytes()) for path in paths])


def _renew_threads_after_fork(module: ModuleType) -> None:
    os.register_at_fork(after_in_child=module.AsyncCompile.pool.cache_clear)


def install() -> None:
    hook("torch._inductor.codecache", "_worker_compile_cpp", _build_afresh, essential=True)
    hook(_ASYNC, "AsyncCompile.use_process_pool", lambda _: lambda *_: False, optional=True)
    hook(_ASYNC, "AsyncCompile._use_process_pool", lambda _: lambda *_: False, optional=True)
    # Older releases start their workers while the module is imported, before it can be hooked.
    os.environ["TORCH_WARM_POOL"] = "0"
    hook(_ASYNC, "AsyncCompile.warm_pool", lambda _: lambda *_: None)
    after_import(_ASYNC, _renew_threads_after_fork)
