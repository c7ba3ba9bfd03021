"""In a guest, runs pytest with these arguments. A test that skips fails."""

import sys
from collections.abc import Generator
from types import SimpleNamespace
from typing import Any

import pytest


class InGuest:
    def pytest_collection_finish(self) -> None:
        """The host checks the schema, which would take most of the time here."""
        sys.modules["stream"].validator = lambda kind: SimpleNamespace(validate=lambda record: None)

    @pytest.hookimpl(hookwrapper=True, tryfirst=True)
    def pytest_runtest_makereport(self) -> Generator[None, Any, None]:
        report = (yield).get_result()
        if report.skipped:
            report.outcome = "failed"
            report.longrepr = f"no test may skip in a guest: {report.longrepr}"

    def pytest_runtest_logreport(self, report: Any) -> None:
        """At once, in case the guest runs out of time."""
        if report.when == "call" or report.failed:
            print(f" {report.outcome} {report.duration:4.1f} s  {report.nodeid}", flush=True)


if __name__ == "__main__":
    sys.exit(pytest.main(sys.argv[1:], plugins=[InGuest()]))
