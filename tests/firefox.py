"""Drives the system's Firefox through Marionette, its built-in protocol. Playwright needs a build of its own."""

import json
import socket
import subprocess
import time

PATIENCE = 60


def _eventually(condition):
    deadline = time.monotonic() + PATIENCE
    while not (result := condition()):
        assert time.monotonic() < deadline, "Firefox did not get there"
        time.sleep(0.1)
    return result


class Firefox:
    def __init__(self, profile):
        self.profile = profile

    def __enter__(self):
        (self.profile / "user.js").write_text('user_pref("marionette.port", 0);')
        command = ["firefox-esr", "--headless", "--marionette", "--no-remote", "--profile", self.profile]
        self.process = subprocess.Popen(command, stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL)
        try:
            chosen = self.profile / "MarionetteActivePort"
            port = int(_eventually(lambda: chosen.exists() and chosen.read_text()))
            with socket.create_connection(("127.0.0.1", port), PATIENCE) as connection:
                self.stream = connection.makefile("rwb")
            self._read()
            self.send("NewSession")
        except BaseException:
            self.process.kill()
            raise
        return self

    def __exit__(self, *_):
        self.stream.close()
        self.process.terminate()
        self.process.wait()

    def _read(self):
        length = b""
        while (byte := self.stream.read(1)).isdigit():
            length += byte
        return json.loads(self.stream.read(int(length)))

    def send(self, command, **parameters):
        message = json.dumps([0, 0, f"WebDriver:{command}", parameters]).encode()
        self.stream.write(b"%d:%s" % (len(message), message))
        self.stream.flush()
        *_, error, result = self._read()
        assert not error, error
        return result

    def value(self, expression):
        return self.send("ExecuteScript", script=f"return {expression}", args=[])["value"]

    def wait_for(self, expression):
        _eventually(lambda: self.value(expression))

    def _element(self, selector):
        [element] = self.send("FindElement", using="css selector", value=selector)["value"].values()
        return element

    def click(self, selector):
        self.send("ElementClick", id=self._element(selector))

    def type(self, selector, keys):
        self.send("ElementSendKeys", id=self._element(selector), text=keys)
