"""Fixtures that every end-to-end test may use."""

import contextlib
import ctypes
import gc
import os
import signal

import pytest

pytest.register_assert_rewrite("harness")

import harness  # noqa: E402
import mono  # noqa: E402
from harness.waits import Musl  # noqa: E402

# A shell has background jobs ignore Ctrl-C, and the programs under test would inherit that.
# Python's own call works only on the main thread, which a worker of xdist does not always get.
if signal.getsignal(signal.SIGINT) == signal.SIG_IGN:
    ctypes.CDLL(None).signal(signal.SIGINT, ctypes.c_void_p(signal.SIG_DFL))
# A file that a test takes away stays missing, whatever runtimes and caches this machine has.
os.environ.update(CLRPEEK_SEARCH_PATH="", CLRPEEK_SYMBOL_CACHE="/dev/null/symbolcache")
# Answers have millions of small values and no cycles, so frequent collections only cost time.
gc.set_threshold(100_000)


@pytest.fixture(scope="session", params=harness.NEWEST, ids=str)
def runtime(request):
    """The newest patch of each supported major version, in turn."""
    return request.param


@pytest.fixture(scope="session")
def stacks(runtime):
    """tests/programs/stacks, parked. It is shared: leave it as you found it."""
    with harness.start("stacks", runtime) as target:
        yield target


@pytest.fixture(scope="session")
def latest_stacks():
    """The same on one runtime, for tests of what does not depend on the version."""
    with harness.start("stacks", harness.LATEST) as target:
        yield target


@pytest.fixture
def keep():
    """keep(harness.start(...)) enters a context manager and leaves it when the test ends."""
    with contextlib.ExitStack() as stack:
        yield stack.enter_context


def pytest_collection_modifyitems(config, items):
    """Leaves out the cases for a runtime that the tests lack on this CPU."""
    def is_absent(item):
        values = item.callspec.params.values() if hasattr(item, "callspec") else ()
        return any(isinstance(each, (mono.Mono, Musl)) and not each.exists for each in values)

    config.hook.pytest_deselected(items=list(filter(is_absent, items)))
    items[:] = [item for item in items if not is_absent(item)]


@pytest.hookimpl(hookwrapper=True)
def pytest_runtest_makereport():
    report = (yield).get_result()
    if report.skipped and os.environ.get("CLRPEEK_NO_SKIPS"):
        report.outcome = "failed"
        report.longrepr = f"CLRPEEK_NO_SKIPS is set: {report.longrepr}"
