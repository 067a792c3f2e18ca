"""Drives Chromium on local files, through the DevTools protocol on a pair of pipes."""

import base64
import contextlib
import json
import os
import select
import subprocess
import tempfile
from pathlib import Path

from support.run import TIMEOUT, wait_until
from support.tools import program

FLAGS = [
    "--headless", "--disable-gpu", "--disable-quic", "--no-first-run", "--disable-sync",
    "--disable-background-networking", "--disable-component-update", "--disable-extensions",
    "--host-resolver-rules=MAP * ~NOTFOUND", "--remote-debugging-pipe",
]
KEY_CODES = {"Enter": 13, "Escape": 27}


class Browser:
    """One tab. `problems` collects console errors, exceptions and requests to the network."""

    def __init__(self, process):
        self.process = process
        self.unread = b""
        self.last_id = 0
        self.session = {}
        self.problems = []
        self.loaded = False
        target = self.call("Target.createTarget", url="about:blank")["targetId"]
        self.session = self.call("Target.attachToTarget", targetId=target, flatten=True)
        for domain in "Page", "Runtime", "Log", "Network":
            self.call(f"{domain}.enable")
        self.resize(1400, 900)

    def receive(self):
        while b"\0" not in self.unread:
            assert select.select([self.process.stdout], [], [], TIMEOUT)[0], "Chromium is silent"
            more = os.read(self.process.stdout.fileno(), 1 << 20)
            assert more, "Chromium has ended"
            self.unread += more
        text, _, self.unread = self.unread.partition(b"\0")
        message = json.loads(text)
        self.note(message.get("method"), message.get("params"))
        return message

    def note(self, event, details):
        self.loaded |= event == "Page.loadEventFired"
        if (event in ("Runtime.exceptionThrown", "Page.javascriptDialogOpening")
                or event == "Runtime.consoleAPICalled" and details["type"] == "error"
                or event == "Log.entryAdded" and details["entry"]["level"] == "error"
                or event == "Network.requestWillBeSent"
                and not details["request"]["url"].startswith(("file:", "data:", "blob:"))):
            self.problems.append(details)

    def call(self, method, **params):
        self.last_id += 1
        request = {"id": self.last_id, "method": method, "params": params, **self.session}
        self.process.stdin.write(json.dumps(request).encode() + b"\0")
        self.process.stdin.flush()
        while (message := self.receive()).get("id") != self.last_id:
            pass
        assert "error" not in message, message
        return message["result"]

    def resize(self, width, height):
        self.call("Emulation.setDeviceMetricsOverride", width=width, height=height,
                  deviceScaleFactor=1, mobile=False)

    def open(self, path, fragment=""):
        self.loaded = False
        self.call("Page.navigate", url=Path(path).resolve().as_uri() + fragment)
        while not self.loaded:
            self.receive()
        self.settle()

    def evaluate(self, script):
        answer = self.call("Runtime.evaluate", expression=script, returnByValue=True,
                           awaitPromise=True)
        assert "exceptionDetails" not in answer, answer
        return answer["result"].get("value")

    def settle(self):
        wait_until(lambda: self.problems
                   or self.evaluate("!document.querySelector('[aria-busy=true]')"), "the page")
        assert not self.problems

    def each(self, selector, value="e.textContent"):
        """An expression of `e`, for each element that matches."""
        return self.evaluate(
            f"[...document.querySelectorAll({json.dumps(selector)})].map((e) => {value})")

    def place(self, selector, text=""):
        """The left edge, middle height and width of the first match that has this text."""
        return self.evaluate(f"""{{
            const e = [...document.querySelectorAll({json.dumps(selector)})]
                .find((e) => e.textContent.includes({json.dumps(text)}));
            e.scrollIntoView({{ block: 'nearest' }});
            const box = e.getBoundingClientRect();
            [box.left, box.top + box.height / 2, box.width];
        }}""")

    def drag(self, selector, start, end, text=""):
        """With the mouse, between two fractions of an element's width."""
        left, y, width = self.place(selector, text)
        for kind, part in ("mousePressed", start), ("mouseMoved", end), ("mouseReleased", end):
            self.call("Input.dispatchMouseEvent", type=kind, x=left + part * width, y=y,
                      button="left", clickCount=1)
        self.settle()

    def click(self, selector, text=""):
        self.drag(selector, 0.5, 0.5, text)

    def hover(self, selector, text=""):
        """Gives the lines of the tooltip."""
        left, y, width = self.place(selector, text)
        self.call("Input.dispatchMouseEvent", type="mouseMoved", x=left + width / 2, y=y)
        return self.each("#tooltip > div")

    def search(self, text):
        self.evaluate("document.getElementById('search').select()")
        self.call("Input.insertText", text=text)
        self.settle()

    def press(self, *keys):
        for key in keys:
            self.call("Input.dispatchKeyEvent", type="keyDown", key=key,
                      text=key if len(key) == 1 else "",
                      windowsVirtualKeyCode=KEY_CODES.get(key, 0))
            self.call("Input.dispatchKeyEvent", type="keyUp", key=key)
        self.settle()

    def screenshot(self, path):
        Path(path).write_bytes(base64.b64decode(self.call("Page.captureScreenshot")["data"]))


@contextlib.contextmanager
def chromium():
    with tempfile.TemporaryDirectory(prefix="jl-chromium-", ignore_cleanup_errors=True) as home:
        command = [program("chromium"), *FLAGS, f"--user-data-dir={home}",
                   *(["--no-sandbox"] if os.geteuid() == 0 else [])]
        # It reads commands from descriptor 3 and answers on 4.
        with subprocess.Popen(["sh", "-c", 'exec "$@" 3<&0 4>&1 </dev/null >&2', "sh", *command],
                              stdin=subprocess.PIPE, stdout=subprocess.PIPE,
                              stderr=subprocess.DEVNULL,
                              env={**os.environ, "HOME": home, "TMPDIR": home}) as process:
            try:
                yield Browser(process)
            finally:
                process.stdin.close()
                with contextlib.suppress(subprocess.TimeoutExpired):
                    process.wait(10)
                process.kill()
