"""A server and a headless browser, for the browser tests and the benchmarks. Both keep to this machine."""

import contextlib
import http.client
import os
import shutil
import socket
import subprocess
import sys
import tempfile
import time
from pathlib import Path

# Ours, once drawn; and the images of Mesa's own renderer.
PICTURE = ".sociallearn-picture[data-frame], img.widget-image"
RECEIPT = ".sociallearn-receipt"
_OFFLINE_FLAGS = [
    "--disable-gpu",
    "--disable-quic",
    "--disable-background-networking",
    "--disable-component-update",
    "--disable-sync",
    "--no-proxy-server",
    "--host-resolver-rules=MAP * ~NOTFOUND, EXCLUDE 127.0.0.1",
]


def find_chromium():
    return next(filter(None, map(shutil.which, ("chromium", "chromium-browser", "google-chrome"))), None)


@contextlib.contextmanager
def chromium():
    from playwright.sync_api import sync_playwright

    with sync_playwright() as playwright:
        browser = playwright.chromium.launch(executable_path=find_chromium(), args=_OFFLINE_FLAGS)
        yield browser
        browser.close()


def app(*arguments):
    """Return the command that serves the package's page."""
    return [sys.executable, "-m", "mesa_sociallearn", "app", *map(str, arguments), "--no-open"]


def solara_run(script):
    """Return the command that serves a page of the user's own."""
    options = ["--host=127.0.0.1", "--no-open", "--production", "--no-check-version"]
    return [sys.executable, "-m", "solara", "run", str(script), *options]


class Server:
    """Runs a command on a free port for the length of a ``with`` block."""

    def __init__(self, command, **environment):
        with socket.create_server(("127.0.0.1", 0)) as probe:
            self.port = probe.getsockname()[1]
        self.address = f"http://127.0.0.1:{self.port}"
        self._command = [*command, f"--port={self.port}"]
        self._environment = os.environ | {"SOLARA_TELEMETRY_MIXPANEL_ENABLE": "false"} | environment

    def __enter__(self):
        with contextlib.ExitStack() as stack:
            self._log = Path(stack.enter_context(tempfile.TemporaryDirectory())) / "log"
            log = stack.enter_context(self._log.open("w"))
            self.process = stack.enter_context(
                subprocess.Popen(self._command, stdout=log, stderr=log, env=self._environment)
            )
            stack.callback(self.process.kill)
            deadline = time.monotonic() + 120
            while not self._listening():
                if self.process.poll() is not None or time.monotonic() > deadline:
                    raise RuntimeError(f"The server did not start:\n{self.output}")
                time.sleep(0.1)
            self._stack = stack.pop_all()
        return self

    def __exit__(self, *_):
        self._stack.close()

    def _listening(self):
        with socket.socket() as probe:
            return probe.connect_ex(("127.0.0.1", self.port)) == 0

    def wait_until_ready(self):
        with contextlib.closing(http.client.HTTPConnection("127.0.0.1", self.port, timeout=90)) as connection:
            connection.request("GET", "/readyz")
            connection.getresponse().read()

    @property
    def output(self):
        return self._log.read_text()


class Tab:
    """A page at 1366 × 768, which keeps a list of its errors and of its requests to anywhere but its server."""

    def __init__(self, context, server):
        self.page, self.faults = context.new_page(), []
        self.page.set_default_timeout(60_000)
        self.page.on("pageerror", lambda error: self.faults.append(str(error)))
        self.page.on("console", lambda message: message.type == "error" and self.faults.append(message.text))
        own = (server.address, "blob:", "data:")
        self.page.on("request", lambda request: request.url.startswith(own) or self.faults.append(request.url))
        self.page.goto(server.address)
        self.button("Step").wait_for()

    def button(self, name):
        """Return a button. The app's Play has a word after the sign, and Mesa's own has none."""
        return self.page.get_by_role("button", name=name, exact=name not in ("▶", "❚❚"))

    def wait_for_text(self, text, state="visible"):
        self.page.get_by_text(text).first.wait_for(state=state)

    def wait_for_step(self, step):
        """Wait until Mesa shows this step, which its versions word differently."""
        self.page.wait_for_function(f"/(Step|Time): {step}(?!\\d)/.test(document.body.innerText)")

    @property
    def step(self):
        return int(self.page.evaluate("document.body.innerText.match(/(?:Step|Time): (\\d+)/)[1]"))

    def pictures(self, count=2):
        """Wait for at least this many pictures, and return what they show."""
        return self.page.wait_for_function(
            """([selector, count]) => {
                const pictures = [...document.querySelectorAll(selector)].slice(0, count);
                return pictures.length == count && pictures.map(picture => picture.src ??
                    picture.querySelector(".sociallearn-nodes")?.toDataURL() ?? picture.querySelector("svg").innerHTML);
            }""",
            arg=[PICTURE, count],
        ).json_value()

    def press_for_pictures(self, name="Step", count=2):
        """Press a button, and return the seconds until the first pictures are replaced, by the page's own clock."""
        return self.button(name).evaluate(
            """(button, [selector, count]) => new Promise((resolve, reject) => {
                const pictures = () => [...document.querySelectorAll(selector)].slice(0, count);
                const version = picture => picture.src ?? picture.dataset.frame;
                const old = pictures().map(version), start = performance.now();
                const fresh = picture => !old.includes(version(picture)) && picture.complete !== false;
                const look = () => {
                    const waited = performance.now() - start;
                    if (pictures().length == old.length && pictures().every(fresh)) resolve(waited / 1000);
                    else if (waited > 60000) reject(new Error("The pictures did not change."));
                    else setTimeout(look, 2);
                };
                button.click();
                look();
            })""",
            [PICTURE, count],
        )

    @contextlib.contextmanager
    def answering(self):
        """Wait, after the block, for the frame that answers what was done in it."""
        before = self.page.locator(f'{RECEIPT}:not([data-answered="0"])').get_attribute("data-answered")
        yield
        self.page.locator(f'{RECEIPT}:not([data-answered="{before}"])').wait_for(state="attached")

    def find(self, agent):
        with self.answering():
            self.page.fill(".sociallearn-search input", agent)
            self.page.press(".sociallearn-search input", "Enter")

    def control(self, label):
        """Return one of Vuetify's controls."""
        return self.page.locator(".v-input").filter(has=self.page.locator("label").get_by_text(label, exact=True))

    def field(self, label):
        """Return the field in which a setting is typed."""
        return self.page.locator(f'[data-name="{label}"] input[type=text]')

    def slide(self, label, fraction):
        track = self.page.locator(f'[data-name="{label}"] [type=range]').or_(self.control(label).locator(".v-slider"))
        track.scroll_into_view_if_needed()
        box = track.bounding_box()
        track.click(position={"x": box["width"] * fraction, "y": box["height"] / 2})

    def choose(self, label, choice):
        self.control(label).click()
        self.page.locator(".menuable__content__active").get_by_text(choice, exact=True).click()

    def type(self, label, text):
        field = self.field(label).or_(self.control(label).locator("input"))
        field.fill(text)
        field.press("Enter")


def window(browser):
    return browser.new_context(viewport={"width": 1366, "height": 768})
