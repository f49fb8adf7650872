"""pytest: which test is running, and how each ended."""

import ast
import functools
import importlib
import os
import sys
from collections.abc import Callable, Iterator
from types import CodeType, ModuleType
from typing import Any, TypeVar

from lockstep_probe import after_import, note, observing, runner

from . import selection

_Hook = TypeVar("_Hook", bound=Callable[..., Any])
# These options name report files, which are full of times and so are not compared.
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
        self._outcomes: dict[str, runner.Outcome] = {}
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
        runner.begin_suite("pytest", failed_status=1, empty_status=5)
        for option in _REPORT_OPTIONS:
            if path := getattr(config.option, option, None):
                runner.report_log(path)
        if getattr(config.option, "numprocesses", 0):
            runner.let_processes_run_freely()
            note("pytest's workers were not forced into an order")

    @_around
    def pytest_collection_modifyitems(self, items: list[Any]) -> Iterator[None]:
        if self._only is not None:
            items[:] = self._only.select(items)
        yield
        if self._only is not None:
            items[:] = self._only.select(items)
        else:
            items[:] = selection.own_shard(items)
        items[:] = runner.in_history_order(items)

    def pytest_collection_finish(self, session: Any) -> None:
        # A test's outcome replaces this, unless the session stops early, as with -x.
        if getattr(session.config, "workerinput", {}).get("workerid", "gw0") == "gw0":
            for item in [] if session.config.option.collectonly else session.items:
                runner.report_test(_id_of(item.nodeid), "unreached")

    @_around
    def pytest_runtest_protocol(self, item: Any) -> Iterator[None]:
        runner.set_current_test(_id_of(item.nodeid))
        yield
        runner.set_current_test("")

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

    def _report(self, test: str, outcome: runner.Outcome) -> None:
        if not self._is_worker and test not in self._reported:
            self._reported.add(test)
            runner.report_test(test, outcome)


def _register(manager: Any) -> None:
    tests = runner.only_tests()
    only = selection.OnlyTests(tests) if tests else None
    manager.register(_Plugin(only), "lockstep")
    if only is not None and getattr(sys.modules["_pytest"], "version_tuple", (0,))[0] >= 7:
        manager.register(only, "lockstep-only-tests")


def _compile_tests_for_sites() -> None:
    """pytest compiles test modules itself. Its own cache must neither serve nor keep them."""
    if (compile_tree := runner.site_compiler()) is None:
        return
    rewriter = sys.modules["_pytest.assertion.rewrite"]

    def rewrite_test(path: Any, config: object) -> tuple[os.stat_result, CodeType]:
        source = path.read_bytes()
        tree = ast.parse(source, str(path))
        rewriter.rewrite_asserts(tree, source, str(path), config)
        return os.stat(path), compile_tree(tree, str(path))

    vars(rewriter).update(
        _rewrite_test=rewrite_test,
        _read_pyc=lambda *arguments, **options: None,
        _write_pyc=lambda *arguments, **options: False,
    )


def _watch_config(module: ModuleType) -> None:
    get_config = module.get_config

    @functools.wraps(get_config)
    def get_config_with_plugins(*arguments: Any, **keywords: Any) -> Any:
        config = get_config(*arguments, **keywords)
        with observing("vary the source lines of tests"):
            _compile_tests_for_sites()
        # A pytest that a test starts is part of that test.
        if not runner.current_test():
            with observing("follow pytest", essential=True):
                _register(config.pluginmanager)
        return config

    vars(module)["get_config"] = get_config_with_plugins


after_import("_pytest.config", _watch_config, essential=True)
runner.follow_thread_pools()
