"""pytest: which test is running, how each ended, and running one test alone."""

import functools
import importlib
import os
import sys
from collections.abc import Callable, Iterator
from pathlib import Path
from types import ModuleType
from typing import Any, TypeVar

import lockstep_probe as probe

from . import current_test
from .imports import after_import

_Hook = TypeVar("_Hook", bound=Callable[..., Any])


def _around(hook: _Hook) -> _Hook:
    """Makes a generator run around every other plugin's version of the hook."""
    marker = importlib.import_module("pluggy").HookimplMarker("pytest")
    marker(hookwrapper=True, tryfirst=True)(hook)
    return hook


class _Observer:
    def __init__(self, only_test: str) -> None:
        self._only_test = only_test
        self._is_worker = False
        self._outcomes: dict[str, str] = {}
        self._reported: set[str] = set()

    def pytest_configure(self, config: Any) -> None:
        # The controller gets its workers' reports, and also knows when one of them dies.
        self._is_worker = hasattr(config, "workerinput")

    @_around
    def pytest_runtest_protocol(self, item: Any) -> Iterator[None]:
        current_test.set_for_process(self._only_test or item.nodeid)
        yield
        current_test.set_for_process("")

    def pytest_collectreport(self, report: Any) -> None:
        if report.failed:
            self._report(report.nodeid, "failed")

    def pytest_runtest_logreport(self, report: Any) -> None:
        test = self._only_test or report.nodeid
        if report.failed:
            self._report(test, "failed")
        elif report.skipped:
            self._outcomes[test] = "skipped"
        if report.when == "teardown":
            self._report(test, self._outcomes.pop(test, "passed"))

    def _report(self, test: str, outcome: str) -> None:
        if not self._is_worker and test not in self._reported:
            self._reported.add(test)
            probe.append_line("tests", f"{test}\t{outcome}")


class _Selector:
    def __init__(self, test: str) -> None:
        self._test = test

    @_around
    def pytest_cmdline_main(self, config: Any) -> Iterator[None]:
        if hasattr(config.option, "numprocesses"):
            vars(config.option).update(numprocesses=0, dist="no", distload=False, tx=[])
        yield

    def pytest_ignore_collect(self, collection_path: Path) -> bool | None:
        """Importing a large suite's other modules can take longer than the test."""
        wanted = os.path.basename(self._test.partition("::")[0])
        is_other = collection_path.name not in (wanted, "__init__.py")
        return True if wanted and is_other and collection_path.is_file() else None

    @_around
    def pytest_collection_modifyitems(self, items: list[Any]) -> Iterator[None]:
        # xdist adds "@group" to the id of a test that it schedules by group.
        items[:] = [item for item in items if f"{self._test}@".startswith(f"{item.nodeid}@")]
        yield


def _register(manager: Any) -> None:
    only_test = ""
    if probe.requested("only-test"):
        only_test = Path(probe.run_folder, "only-test").read_text("utf-8").rstrip("\n")
    manager.register(_Observer(only_test), "lockstep-observer")
    if not only_test:
        return
    if getattr(sys.modules["_pytest"], "version_tuple", (0,))[0] < 7:
        probe.note("Running one test alone needs pytest 7 or later.")
    else:
        manager.register(_Selector(only_test), "lockstep-selector")


def _watch_config(module: ModuleType) -> None:
    get_config = module.get_config

    @functools.wraps(get_config)
    def get_config_with_plugins(*arguments: Any, **keywords: Any) -> Any:
        config = get_config(*arguments, **keywords)
        # A pytest that a test starts is part of that test.
        if not current_test.get():
            try:
                _register(config.pluginmanager)
            except Exception as error:
                probe.note_failure("follow pytest", error)
        return config

    vars(module)["get_config"] = get_config_with_plugins


def _watch_thread_pools(module: ModuleType) -> None:
    submit = module.ThreadPoolExecutor.submit

    @functools.wraps(submit)
    def submit_for_test(pool: Any, task: Any, /, *arguments: Any, **keywords: Any) -> Any:
        # A subclass may send the task to another interpreter.
        if type(pool) is module.ThreadPoolExecutor:
            task = current_test.bound(task)
        return submit(pool, task, *arguments, **keywords)

    module.ThreadPoolExecutor.submit = submit_for_test


def install() -> None:
    after_import("_pytest.config", _watch_config)
    after_import("concurrent.futures.thread", _watch_thread_pools)
