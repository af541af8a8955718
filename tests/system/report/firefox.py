"""Drives headless Firefox through Marionette, on a loopback port, so that tests need no driver."""

import json
import os
import shutil
import socket
import subprocess
import tempfile
from pathlib import Path

from loopback import eventually, free_port

from report.browser import PATIENCE_SECONDS, Browser

# Under Marionette, Firefox turns off its updates and telemetry. With no name look-ups, it reaches no other host either.
PREFERENCES = {"network.dns.disabled": True, "network.trr.mode": 5, "network.proxy.type": 0, "fission.autostart": False}
KEYS = {"Enter": "\ue007", "ArrowLeft": "\ue012", "ArrowRight": "\ue014", "Home": "\ue011", "Escape": "\ue00c"}
WATCH_ERRORS = """for (const kind of ["error", "unhandledrejection"]) {
  addEventListener(kind, (event) => { document.body.dataset.complaint = event.message ?? event.reason; });
}"""


class Firefox(Browser):
    def __init__(self):
        super().__init__()
        program = shutil.which("firefox-esr") or shutil.which("firefox")
        assert program, "firefox-esr is not on PATH"
        self.profile, port = tempfile.TemporaryDirectory(ignore_cleanup_errors=True), free_port()
        preferences = (PREFERENCES | {"marionette.port": port}).items()
        lines = [f'user_pref("{name}", {json.dumps(value)});\n' for name, value in preferences]
        Path(self.profile.name, "user.js").write_text("".join(lines))
        self.process = subprocess.Popen(
            [program, "--headless", "--marionette", "--no-remote", "--profile", self.profile.name],
            env=os.environ | {"HOME": self.profile.name, "TZ": "UTC"},
            stdout=subprocess.DEVNULL,
            stderr=subprocess.DEVNULL,
        )
        try:
            eventually(lambda: self.connect(port), "Firefox")
            self.send("WebDriver:NewSession")
        except BaseException:
            self.close()
            raise

    def connect(self, port):
        with socket.create_connection(("127.0.0.1", port), PATIENCE_SECONDS) as connection:
            self.stream = connection.makefile("rwb")
        return self.receive()

    def close(self):
        self.process.terminate()
        self.process.wait()
        self.profile.cleanup()

    def receive(self):
        length = b""
        while (byte := self.stream.read(1)) != b":":
            assert byte, "Firefox has exited"
            length += byte
        return json.loads(self.stream.read(int(length)))

    def send(self, command, **parameters):
        message = json.dumps([0, 1, command, parameters]).encode()
        self.stream.write(b"%d:%s" % (len(message), message))
        self.stream.flush()
        _, _, error, result = self.receive()
        assert not error, (command, parameters, error)
        return result.get("value")

    def evaluate(self, script):
        return self.send("WebDriver:ExecuteScript", script=f"return {script};", args=[])

    def settle(self):
        super().settle()
        self.complaints += self.each("[data-complaint]", "node.dataset.complaint")

    def emulate(self, width=1280, height=900):
        self.send("WebDriver:SetWindowRect", width=width, height=height)

    def navigate(self, url):
        self.send("WebDriver:Navigate", url=url)
        self.send("WebDriver:ExecuteScript", script=WATCH_ERRORS, args=[])

    def move_pointer(self, kind, path):
        first, *rest = ({"type": "pointerMove", "x": x, "y": y, "duration": 0} for x, y in path)
        actions = [first, {"type": "pointerDown", "button": 0}, *rest, {"type": "pointerUp", "button": 0}]
        source = {"type": "pointer", "id": kind, "parameters": {"pointerType": kind}, "actions": actions}
        self.send("WebDriver:PerformActions", actions=[source])

    def send_key(self, key):
        self.send_text(KEYS.get(key, key))

    def send_text(self, text):
        actions = [{"type": event, "value": letter} for letter in text for event in ("keyDown", "keyUp")]
        self.send("WebDriver:PerformActions", actions=[{"type": "key", "id": "keys", "actions": actions}])
