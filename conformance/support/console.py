"""Headless Chromium, as a person at the web console."""

import base64
import json
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import Any

from .chromium import FLAGS
from .devtools import DevTools, DevToolsError
from .programs import environment, find, wait_until

FIND = """
const shown = (all) => [...all].filter((one) => one.checkVisibility());
const name = (one) => (one.getAttribute('aria-label') ?? one.innerText).trim();
const control = (text) => shown(document.querySelectorAll('main a, button, summary, nav a'))
    .find((one) => name(one) === text);
const field = (text) => shown(document.querySelectorAll('label'))
    .find((one) => one.innerText.trim().startsWith(text)).control;
"""


class Person:
    """One tab with cookies of its own. It clicks and types with real input events."""

    def __init__(self, devtools: DevTools) -> None:
        context = devtools.call("Target.createBrowserContext")["browserContextId"]
        target = devtools.call("Target.createTarget", url="about:blank", browserContextId=context)
        attached = devtools.call("Target.attachToTarget", targetId=target["targetId"], flatten=True)
        self._devtools, self._session = devtools, attached["sessionId"]
        self.call("Emulation.setFocusEmulationEnabled", enabled=True)
        self.screen(1440)

    def call(self, method: str, **params: object) -> Any:
        return self._devtools.call(method, self._session, **params)

    def ask(self, expression: str) -> Any:
        answer = self.call("Runtime.evaluate", expression=f"{{{FIND}{expression}}}", returnByValue=True)
        if "exceptionDetails" in answer:
            raise DevToolsError(f"{expression}: {answer['result'].get('description')}")
        return answer["result"].get("value")

    def screen(self, width: int, scheme: str = "light") -> None:
        metrics = {"width": width, "height": 844, "deviceScaleFactor": 1, "mobile": False}
        self.call("Emulation.setDeviceMetricsOverride", **metrics)
        self.call("Emulation.setEmulatedMedia", features=[{"name": "prefers-color-scheme", "value": scheme}])

    @contextmanager
    def loading(self) -> Iterator[None]:
        """Waits for the page that the enclosed steps lead to."""

        def has_loaded() -> bool:
            with suppress(DevToolsError):
                return bool(self.ask("!window.left && document.readyState === 'complete'"))
            return False

        self.ask("window.left = true")
        yield
        wait_until(has_loaded, "the next page loads")

    def open(self, url: str) -> None:
        with self.loading():
            self.call("Page.navigate", url=url)

    def click(self, name: str) -> None:
        box = self.ask(
            f"const one = control({json.dumps(name)});"
            "if (!one) throw new Error(document.body.innerText);"
            "one.scrollIntoView({block: 'center'}); one.getBoundingClientRect().toJSON()"
        )
        at = {"x": box["x"] + box["width"] / 2, "y": box["y"] + box["height"] / 2}
        for kind in ("mousePressed", "mouseReleased"):
            self.call("Input.dispatchMouseEvent", type=kind, button="left", clickCount=1, **at)

    def follow(self, name: str) -> None:
        with self.loading():
            self.click(name)

    def type(self, label: str, text: str) -> None:
        self.ask(f"field({json.dumps(label)}).focus()")
        self.call("Input.insertText", text=text)

    def choose(self, label: str, option: str) -> None:
        options = f"[...field({json.dumps(label)}).options]"
        self.ask(f"{options}.find((one) => one.text === {json.dumps(option)}).selected = true")

    def press(self, key: str) -> None:
        code, text = {"Tab": (9, ""), "Enter": (13, "\r"), "Escape": (27, "")}[key]
        for kind in ("keyDown", "keyUp"):
            self.call("Input.dispatchKeyEvent", type=kind, key=key, windowsVirtualKeyCode=code, text=text)

    def tab_to(self, name: str) -> None:
        for _ in range(200):
            self.press("Tab")
            if self.ask("name(document.activeElement)") == name:
                return
        raise AssertionError(f"the keyboard never reaches {name}")

    def text(self) -> str:
        return str(self.ask("document.body.innerText"))

    def sign_in(self, url: str, token: str) -> None:
        self.open(url)
        self.type("Your token", token)
        self.follow("Sign in")

    def screenshot(self, path: Path) -> None:
        width, height = self.ask("[innerWidth, document.documentElement.scrollHeight]")
        clip = {"x": 0, "y": 0, "width": width, "height": height, "scale": 1}
        shot = self.call("Page.captureScreenshot", clip=clip, captureBeyondViewport=True)
        path.write_bytes(base64.b64decode(shot["data"]))


@contextmanager
def browser(profile: Path, *flags: str) -> Iterator[DevTools]:
    profile.mkdir()
    argv = [
        find("chromium"),
        *FLAGS,
        *flags,
        "--hide-scrollbars",
        f"--user-data-dir={profile}",
        "about:blank",
    ]
    devtools = DevTools(argv, environment(profile), profile / "stderr.log")
    try:
        yield devtools
    finally:
        devtools.close()
