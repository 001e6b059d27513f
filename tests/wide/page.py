"""What a user does with the page: page.py SCENARIO FILE. page.bats makes the files."""

import sys
from pathlib import Path

from selenium.webdriver import Keys

sys.path.append(str(Path(__file__).resolve().parents[1]))
from browser import Page, chromium


def same(seen: object, expected: object) -> None:
    assert seen == expected, f"{seen!r} is not {expected!r}"


def explore(page: Page) -> None:
    same([page.point(across, 2) for across in (0.1, 0.65)], ["eval", "parse"])
    same(page.text("#detail .figures"), "300 (30.0%), self 50 (5.00%)")
    page.point(0.65, 2, click=True)
    same(page.point(0.1, 3), "copy")
    page.click("Reset zoom")
    same(page.point(0.1, 3), "hot_[j]")

    same(page.texts("#legend li"), ["native", "JIT", "inlined"])
    native, jit, inlined = page.color(0.3, 2), page.color(0.2, 3), page.color(0.45, 3)
    assert native[0] > native[1] and jit[1] > max(jit[0], jit[2]) and inlined[2] > inlined[0] + 30

    page.click("Inverted")
    same([page.point(0.1, 1), page.point(0.1, 2), page.point(0.35, 2)], ["copy", "parse", "small_[i]"])
    page.click("Top down")

    same(page.texts("tbody .name")[:2], ["copy", "hot_[j]"])
    page.click("Total")
    same(page.texts("tbody .name")[:2], ["main", "eval"])
    page.click("Function")
    same(page.texts("tbody .name")[:2], ["copy", "eval"])
    page.click("copy")
    same(page.point(0.9, 1), "copy")
    same(page.text("#detail .figures"), "450 (45.0%), self 450 (45.0%)")


def keyboard(page: Page) -> None:
    page.press(Keys.DOWN, Keys.DOWN, Keys.DOWN, Keys.RIGHT)
    same(page.text("#detail .name"), "parse")
    page.press(Keys.ENTER)
    same(page.text("#reset"), "Reset zoom")
    page.press(Keys.ESCAPE)
    same(page.text("#reset"), "")

    page.press("/", "PARSE|copy")
    same(page.text("#matched"), "Matched 45.0% (450)")
    page.press(Keys.ESCAPE, "/", "parse|copy", Keys.ENTER)
    same([page.text("#matched"), page.text("#detail .name")], ["Matched 50.0% (500)", "parse"])
    same(page.texts("tbody .name"), ["copy", "parse"])
    page.press("n")
    same(page.text("#detail .name"), "copy")
    page.press(Keys.ESCAPE, "/", "_[j", Keys.ENTER)
    same(page.text("#matched"), "Matched 40.0% (400)")

    page.press(Keys.ESCAPE)
    light = page.color(0.3, 2)
    page.press("t")
    assert sum(page.color(0.3, 2)) < sum(light) - 150


def hostile(page: Page) -> None:
    name = "</script><img onerror=alert(1) src=x>"
    same(page.point(0.1, 2), name)
    same(page.texts("tbody .name")[:3], [name, "<!--<script>", "a|\"b\"\ufffd{{script}}"])
    same(page.text("h1"), "Profile of <img src=x>")
    same(page.driver.execute_script("return document.images.length"), 0)


def threads(page: Page) -> None:
    assert "rate: " in page.text("#run") and "of wall time" in page.text("#subtitle")
    page.click("sleep ")
    names = page.texts("tbody .name")
    assert "sleep" in names and "parse" not in names, names
    page.click("All threads")
    assert "parse" in page.texts("tbody .name")


def heap(page: Page) -> None:
    same(page.text("#values-heading"), "Memory")
    same(len(page.texts("#columns button")), 4)
    same(page.texts("tbody .name")[0], "render")
    assert "parse" not in page.texts("tbody .name")
    page.click("Objects allocated")
    assert "parse" in page.texts("tbody .name") and page.texts("tbody td")[0].startswith("100 ")
    same(page.texts("#series .name")[0], "all in use")
    assert page.texts("#series .name")[1].endswith(";main;render")


def difference(page: Page) -> None:
    same([page.point(0.1, 2), page.text("#detail .figures")], ["grown", "100 (10.0%) → 600 (60.0%), +50.00 pt"])
    red, plain, blue = (page.color(across, 2) for across in (0.3, 0.75, 0.95))
    assert red[0] > red[2] + 60 and blue[2] > blue[0] + 60 and max(plain) - min(plain) < 15, (red, plain, blue)
    page.click("Before")
    same(page.point(0.65, 2), "steady")
    same(page.point(0.95, 2), "grown")


def deep(page: Page) -> None:
    above = int(page.text("#above").split()[1])
    same([page.point(across, 10_001 - above) for across in (0.1, 0.9)], ["left", "right"])


def large(page: Page) -> None:
    name = page.point(0.001, 3, click=True)
    same(page.point(0.99, 3), name)
    page.press("i", "/", "^main$")
    assert page.text("#matched").startswith("Matched 100.0%")


with chromium() as driver:
    opened = Page(driver, sys.argv[2])
    globals()[sys.argv[1]](opened)
    same(opened.complaints(), [])
