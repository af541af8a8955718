"""Drives headless Chromium through its DevTools pipe, so that tests need no driver and open no port."""

import fcntl
import json
import os
import select
import shutil
import subprocess
import tempfile

from report.browser import PATIENCE_SECONDS, Browser

FLAGS = [
    "--headless",
    "--remote-debugging-pipe",
    "--disable-gpu",
    "--disable-quic",
    "--no-first-run",
    "--disable-background-networking",
    "--disable-component-update",
    "--disable-sync",
    "--disable-dev-shm-usage",
    "--host-resolver-rules=MAP * ~NOTFOUND",
    "--no-proxy-server",
]
KEY_CODES = {"Enter": 13, "Tab": 9, "ArrowLeft": 37, "ArrowRight": 39, "Home": 36, "/": 191, "+": 187, "Escape": 27}


class Chromium(Browser):
    def __init__(self):
        program = shutil.which("chromium") or shutil.which("chromium-browser")
        assert program, "chromium is not on PATH"
        self.profile = tempfile.TemporaryDirectory(ignore_cleanup_errors=True)
        (its_input, self.commands), (self.replies, its_output) = os.pipe(), os.pipe()

        def on_descriptors_3_and_4():
            for number, copy in enumerate([fcntl.fcntl(end, fcntl.F_DUPFD, 10) for end in (its_input, its_output)], 3):
                os.dup2(copy, number)

        flags = [*FLAGS, f"--user-data-dir={self.profile.name}", *(["--no-sandbox"] if os.geteuid() == 0 else [])]
        self.process = subprocess.Popen(
            [program, *flags, "about:blank"],
            preexec_fn=on_descriptors_3_and_4,
            close_fds=False,
            stdout=subprocess.DEVNULL,
            stderr=subprocess.DEVNULL,
        )
        os.close(its_input)
        os.close(its_output)
        self.unread, self.last_id, self.session = b"", 0, None
        super().__init__()
        target = self.send("Target.createTarget", url="about:blank")["targetId"]
        self.session = self.send("Target.attachToTarget", targetId=target, flatten=True)["sessionId"]
        for domain in ("Page", "Runtime", "Log", "Network"):
            self.send(f"{domain}.enable")
        self.send("Emulation.setFocusEmulationEnabled", enabled=True)
        self.send("Emulation.setTimezoneOverride", timezoneId="UTC")
        self.emulate()

    def close(self):
        os.close(self.commands)  # It exits when the pipe closes.
        try:
            self.process.wait(20)
        finally:
            self.process.kill()
            os.close(self.replies)
            self.profile.cleanup()

    def receive(self):
        while b"\0" not in self.unread:
            assert select.select([self.replies], [], [], PATIENCE_SECONDS)[0], "Chromium does not answer"
            block = os.read(self.replies, 1 << 20)
            assert block, "Chromium has exited"
            self.unread += block
        text, self.unread = self.unread.split(b"\0", 1)
        message = json.loads(text)
        event = message.get("method")
        if event in ("Runtime.exceptionThrown", "Runtime.consoleAPICalled", "Log.entryAdded"):
            self.complaints.append(message["params"])
        elif event == "Network.requestWillBeSent":
            self.requests.append(message["params"]["request"]["url"])
        return message

    def send(self, method, **params):
        self.last_id += 1
        message = {"id": self.last_id, "method": method, "params": params}
        if self.session:
            message["sessionId"] = self.session
        os.write(self.commands, json.dumps(message).encode() + b"\0")
        while (reply := self.receive()).get("id") != self.last_id:
            pass
        assert "error" not in reply, reply
        return reply["result"]

    def evaluate(self, script):
        reply = self.send("Runtime.evaluate", expression=script, returnByValue=True, awaitPromise=True)
        assert "exceptionDetails" not in reply, (script, reply["exceptionDetails"])
        return reply["result"].get("value")

    def emulate(self, width=1280, height=900, scheme="light", scale=1, media=""):
        metrics = {"width": width, "height": height, "deviceScaleFactor": scale, "mobile": False}
        self.send("Emulation.setDeviceMetricsOverride", **metrics)
        self.send(
            "Emulation.setEmulatedMedia", media=media, features=[{"name": "prefers-color-scheme", "value": scheme}]
        )

    def navigate(self, url):
        self.send("Page.navigate", url=url)

    def move_pointer(self, kind, path):
        if kind == "touch":
            self.send("Emulation.setTouchEmulationEnabled", enabled=True)
            for i, (x, y) in enumerate(path):
                event = "touchMove" if i else "touchStart"
                self.send("Input.dispatchTouchEvent", type=event, touchPoints=[{"x": x, "y": y}])
            self.send("Input.dispatchTouchEvent", type="touchEnd", touchPoints=[])
            self.send("Emulation.setTouchEmulationEnabled", enabled=False)
            return
        events = [("mouseMoved" if i else "mousePressed", point) for i, point in enumerate(path)]
        for event, (x, y) in [*events, ("mouseReleased", path[-1])]:
            self.send("Input.dispatchMouseEvent", type=event, x=x, y=y, button="left", clickCount=1)

    def send_key(self, key):
        text = {"Enter": "\r", "/": "/"}.get(key, "")
        self.send("Input.dispatchKeyEvent", type="keyDown", key=key, text=text, windowsVirtualKeyCode=KEY_CODES[key])
        self.send("Input.dispatchKeyEvent", type="keyUp", key=key, windowsVirtualKeyCode=KEY_CODES[key])

    def send_text(self, text):
        self.send("Input.insertText", text=text)
