"""Drives the page that `-f html` writes, in Debian's Chromium."""

import contextlib
from collections.abc import Iterator
from pathlib import Path

from selenium import webdriver
from selenium.webdriver.chrome.service import Service
from selenium.webdriver.common.by import By

ROW_HEIGHT = 20


class Page:
    def __init__(self, driver: webdriver.Chrome, path: Path | str) -> None:
        self.driver = driver
        driver.get(Path(path).resolve().as_uri())
        self.settle()

    def settle(self) -> None:
        """Waits until the graph has stopped moving."""
        self.driver.execute_async_script("""
            const done = arguments[0], canvas = document.getElementById("flame");
            const watch = last => requestAnimationFrame(() => requestAnimationFrame(() => {
              const now = canvas.toDataURL();
              now === last ? done() : watch(now);
            }));
            watch();""")

    def texts(self, selector: str) -> list[str]:
        script = "return [...document.querySelectorAll(arguments[0])].filter(e => e.offsetParent).map(e => e.textContent)"
        return self.driver.execute_script(script, selector)

    def text(self, selector: str) -> str:
        return " ".join(self.texts(selector))

    def click(self, label: str) -> None:
        self.driver.find_element(By.XPATH, f"//*[self::button or self::option or self::span][starts-with(., '{label}')]").click()
        self.settle()

    def press(self, *keys: str) -> None:
        webdriver.ActionChains(self.driver).send_keys(*keys).perform()
        self.settle()

    def point(self, across: float, level: int, click: bool = False) -> str:
        """Moves to a place in the graph, and returns the name of what is there."""
        box = self.driver.find_element(By.ID, "flame").rect
        actions = webdriver.ActionChains(self.driver, duration=0)
        actions.w3c_actions.pointer_action.move_to_location(box["x"] + across * box["width"], box["y"] + (level + 0.5) * ROW_HEIGHT)
        (actions.click() if click else actions).perform()
        self.settle()
        return self.text("#detail .name")

    def color(self, across: float, level: int) -> list[int]:
        script = """const canvas = document.getElementById("flame");
            return [...canvas.getContext("2d").getImageData(arguments[0] * canvas.width, arguments[1], 1, 1).data]"""
        return self.driver.execute_script(script, across, level * ROW_HEIGHT + 2)[:3]

    def complaints(self) -> list[dict[str, str]]:
        """Script errors, and attempts to load anything, which the page's policy blocks."""
        return [entry for entry in self.driver.get_log("browser") if entry["level"] == "SEVERE"]


@contextlib.contextmanager
def chromium() -> Iterator[webdriver.Chrome]:
    options = webdriver.ChromeOptions()
    # Its sandbox does not start as root, nor in most containers.
    for option in ("headless", "no-sandbox", "disable-gpu", "disable-dev-shm-usage", "window-size=1440,1000",
                   "disable-background-networking", "host-resolver-rules=MAP * ~NOTFOUND"):
        options.add_argument(f"--{option}")
    with webdriver.Chrome(service=Service("/usr/bin/chromedriver"), options=options) as driver:
        yield driver
