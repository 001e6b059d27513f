"""How quickly the page opens and zooms with 100,000 distinct stacks, in Chromium without a GPU."""

import os
import statistics
import sys
import tempfile
from pathlib import Path

from harness import ROOT, SAMPLER, measure, report

DEBIAN_PYTHON = "/usr/bin/python3"  # Only it has Debian's Selenium.
if not os.path.samefile(sys.executable, DEBIAN_PYTHON):
    os.execv(DEBIAN_PYTHON, [DEBIAN_PYTHON, "-B", *sys.argv])
sys.path.append(str(ROOT / "tests"))
from browser import ROW_HEIGHT, chromium

FIRST_FRAME = """requestAnimationFrame(() => setTimeout(() => arguments[0](performance.now())))"""
# Clicks a box, and gives the milliseconds between the frames that follow.
ZOOM = """
    const [x, y, done] = arguments, canvas = document.getElementById("flame"), times = [performance.now()];
    const box = canvas.getBoundingClientRect();
    canvas.dispatchEvent(new MouseEvent("click", { clientX: box.x + x, clientY: box.y + y }));
    const watch = () => requestAnimationFrame(() => times.push(performance.now()) < 12 ? watch() :
        done(times.slice(1).map((time, i) => time - times[i])));
    watch();"""


def main() -> None:
    with tempfile.TemporaryDirectory() as name, chromium() as driver:
        folded, page = Path(name, "stacks.folded"), Path(name, "page.html")
        measure([ROOT / "tests/stacks.py", 100_000], folded)
        measure([SAMPLER, "report", folded, "-o", page])
        openings, frames = [], []
        for _ in range(5):
            driver.get(page.as_uri())
            openings.append(driver.execute_async_script(FIRST_FRAME))
        for level in (4, 8, 12, 2, 6, 0):
            frames += driver.execute_async_script(ZOOM, 5, (level + 0.5) * ROW_HEIGHT)
    opening, frame = statistics.median(openings), statistics.median(frames)
    report("the page of 100,000 stacks: time to its first frame", f"{opening:.0f} ms", "1 s", opening <= 1000)
    report("the same: time between frames while zooming", f"median {frame:.0f} ms, longest {max(frames):.0f} ms", "33 ms", frame <= 33)


if __name__ == "__main__":
    main()
