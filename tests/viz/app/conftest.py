import contextlib
import importlib.util
import os

import pytest

from tests.viz.app.browser import Server, Tab, chromium, find_chromium, window


@pytest.fixture(scope="module")
def browser():
    if not (find_chromium() and importlib.util.find_spec("playwright")):
        reason = "the browser tests need chromium on PATH, and playwright"
        if os.environ.get("SOCIALLEARN_REQUIRE_BROWSER") == "1":
            pytest.fail(reason)
        pytest.skip(reason)
    with chromium() as started:
        yield started


@pytest.fixture
def visit(browser):
    """Opens a tab on a command's server, and fails the test if a page or a server reports an error."""
    servers, tabs = {}, []
    with contextlib.ExitStack() as stack:
        context = stack.enter_context(window(browser))

        def open_tab(command):
            if (key := tuple(command)) not in servers:
                servers[key] = stack.enter_context(Server(command))
            tabs.append(Tab(context, servers[key]))
            return tabs[-1]

        yield open_tab
        for tab in tabs:
            assert tab.faults == []
            assert "Traceback" not in tab.page.inner_text("body")
        for server in servers.values():
            assert "Traceback" not in server.output
