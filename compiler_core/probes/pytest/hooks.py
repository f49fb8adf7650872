"""pytest: which test is running, and how each ended."""

import ctypes
import functools
import importlib
import os
import sys
from collections.abc import Callable, Iterator
from types import ModuleType
from typing import Any, TypeVar

import lockstep_probe as probe

from . import current_test
from . import pytest_selection as selection
from .imports import after_import

_Hook = TypeVar("_Hook", bound=Callable[..., Any])
# They name reports, which are full of times.
_REPORT_OPTIONS = ("xmlpath", "log_file", "report_log", "htmlpath")


def _around(hook: _Hook) -> _Hook:
    """Makes a generator run around every other plugin's version of the hook."""
    marker = importlib.import_module("pluggy").HookimplMarker("pytest")
    marker(hookwrapper=True, tryfirst=True)(hook)
    return hook


def _id_of(node_id: str) -> str:
    """Without the "@group" that xdist adds to a test which it schedules by group."""
    test, at, group = node_id.rpartition("@")
    return test if at and "::" in test and "]" not in group else node_id


class _Plugin:
    def __init__(self, only: selection.OnlyTests | None) -> None:
        self._only = only
        self._is_worker = False
        self._outcomes: dict[str, str] = {}
        self._reported: set[str] = set()

    @_around
    def pytest_cmdline_main(self, config: Any) -> Iterator[None]:
        if self._only is not None:
            self._only.before_main(config)
        yield

    def pytest_configure(self, config: Any) -> None:
        # The controller gets its workers' reports, and also knows when one of them dies.
        self._is_worker = hasattr(config, "workerinput")
        if self._is_worker:
            return
        # A line without a test says that a session began, even if it has none.
        probe.append_line("tests", "\tbegun")
        for option in _REPORT_OPTIONS:
            if path := getattr(config.option, option, None):
                probe.append_line("logs", os.path.abspath(path))
        if getattr(config.option, "numprocesses", 0):
            # Workers that took turns would leave all cores but one idle.
            getattr(ctypes.CDLL(None), "LockstepEndTurns", lambda: None)()
            probe.note("pytest's workers were not forced into an order")

    @_around
    def pytest_collection_modifyitems(self, items: list[Any]) -> Iterator[None]:
        if self._only is not None:
            items[:] = self._only.select(items)
        yield
        if self._only is not None:
            items[:] = self._only.select(items)
        else:
            items[:] = selection.own_shard(items)
        items[:] = selection.in_history_order(items)

    def pytest_collection_finish(self, session: Any) -> None:
        # A test's outcome replaces this, unless the session stops early, as with -x.
        if getattr(session.config, "workerinput", {}).get("workerid", "gw0") == "gw0":
            for item in [] if session.config.option.collectonly else session.items:
                probe.append_line("tests", f"{_id_of(item.nodeid)}\tunreached")

    @_around
    def pytest_runtest_protocol(self, item: Any) -> Iterator[None]:
        current_test.set_for_process(_id_of(item.nodeid))
        yield
        current_test.set_for_process("")

    def pytest_runtest_setup(self) -> None:
        selection.skip_if_late()

    def pytest_collectreport(self, report: Any) -> None:
        if report.failed:
            self._report(report.nodeid, "failed")

    def pytest_runtest_logreport(self, report: Any) -> None:
        test = _id_of(report.nodeid)
        if report.failed:
            self._report(test, "failed")
        elif report.skipped:
            late = selection.UNREACHED in str(report.longrepr)
            self._outcomes[test] = "unreached" if late else "skipped"
        if report.when == "teardown":
            self._report(test, self._outcomes.pop(test, "passed"))

    def _report(self, test: str, outcome: str) -> None:
        if not self._is_worker and test not in self._reported:
            self._reported.add(test)
            probe.append_line("tests", f"{test}\t{outcome}")


def _register(manager: Any) -> None:
    tests = probe.instruction("only-tests")
    only = selection.OnlyTests(tests) if tests else None
    manager.register(_Plugin(only), "lockstep")
    if only is not None and getattr(sys.modules["_pytest"], "version_tuple", (0,))[0] >= 7:
        manager.register(only, "lockstep-only-tests")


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
                probe.note_failure("follow pytest", error, essential=True)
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
    after_import("_pytest.config", _watch_config, essential=True)
    after_import("concurrent.futures.thread", _watch_thread_pools)
