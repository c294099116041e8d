import gc
import signal

import pytest
from hypothesis import settings

from gms_hpc.cli import main
from gms_hpc.core.threads import limit_threads

gc.set_threshold(20_000)
settings.register_profile("seeded", derandomize=True, deadline=None, database=None)
settings.load_profile("seeded")


@pytest.hookimpl(wrapper=True)
def pytest_runtest_makereport(item):
    """A skipped test looks like a pass. Only those that need another program's features may skip."""
    report = yield
    if report.skipped and not (item.get_closest_marker("browser") or item.get_closest_marker("package")):
        report.outcome, report.longrepr = "failed", f"This test may not be skipped: {report.longrepr}"
    return report


def pytest_collection_finish():
    """The imported libraries stay to the end, so the garbage collector need not traverse them again and again."""
    gc.freeze()


@pytest.fixture(autouse=True)
def use_one_thread():
    with limit_threads():
        yield


@pytest.fixture
def cli(capsys, tmp_path, monkeypatch):
    """Run a command in this process, in an empty directory. Returns its exit code, stdout and stderr."""
    monkeypatch.chdir(tmp_path)

    def call(*arguments):
        code = main([str(argument) for argument in arguments])
        return code, *capsys.readouterr()

    handlers = {number: signal.getsignal(number) for number in (signal.SIGINT, signal.SIGTERM, signal.SIGUSR1)}
    yield call
    for number, handler in handlers.items():  # The command `run` ignores these signals until its process exits.
        signal.signal(number, handler or signal.SIG_DFL)
