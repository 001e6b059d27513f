"""How long naming takes: a large C++ program with debug information, and a huge perf map."""

import json
import random
import signal
import subprocess
import tempfile
import time
from pathlib import Path

from harness import SAMPLER, TARGETS, measure, report, running, words

SECONDS = 1  # perf script takes a quarter of a second for each sample.
MAP_LINES = 1_000_000


def bench_debug_information(folder: Path) -> None:
    """Both sample the same process at the same time and rate."""
    ours, data = folder / "large.folded", folder / "perf.data"
    with running([TARGETS / "large"]) as target:
        sampler = subprocess.Popen(words([SAMPLER, "attach", target.pid, "-q", "--annotate", "-o", ours]))
        measure(
            ["perf", "record", "-q", "-N", "-e", "cpu-clock:u", "-F", 99, "--call-graph", "dwarf"]
            + ["-o", data, "-p", target.pid, "--", "sleep", SECONDS]
        )
        target.send_signal(signal.SIGSTOP)  # Neither has to share a core with it.
        began = time.perf_counter()
        sampler.send_signal(signal.SIGINT)
        sampler.wait()
        seconds = time.perf_counter() - began
    theirs = folder / "perf.txt"
    peer = measure(["perf", "script", "--inline", "-i", data], theirs).seconds
    if "_[i]" not in ours.read_text() or "(inlined)" not in theirs.read_text():
        raise SystemExit("the inlined frames are missing")
    size = (TARGETS / "large").stat().st_size >> 20
    report(
        f"End of sampling to output, {size} MiB of C++ and DWARF",
        f"{peer / seconds:.1f}x: {seconds:.2f} s; perf script {peer:.1f} s",
        "5x faster",
        peer >= 5 * seconds,
    )


def write_map(path: Path, code: int) -> None:
    lines = [
        f"{0x100000000000 + number * 256:x} c8 JS:*function_{number} /srv/app/module.js:{number}:1\n"
        for number in range(MAP_LINES - 1)
    ] + [f"{code:x} 100 the_hot_one\n"]
    random.Random(1).shuffle(lines)
    path.write_text("".join(lines))


def time_dump(pid: int, output: Path) -> float:
    return min(measure([SAMPLER, "dump", pid], output).seconds for _ in range(3))


def bench_perf_map(folder: Path) -> None:
    with running([TARGETS / "named_jit", "none"]) as target, tempfile.NamedTemporaryFile(dir="/tmp") as spare:
        maps = Path(f"/proc/{target.pid}/maps").read_text().splitlines()
        write_map(Path(spare.name), next(int(line.split("-")[0], 16) for line in maps if " rwxp " in line))
        peer = min(measure(["env", "LC_ALL=C", "sort", spare.name]).seconds for _ in range(3))
        output, stats = folder / "out", folder / "stats.json"
        without = time_dump(target.pid, output)
        in_place = Path(f"/tmp/perf-{target.pid}.map")
        try:
            command = [SAMPLER, "attach", target.pid, "-q", "-r", 999, "-d", 2, "--stats", stats, "-o", output]
            measure(command)
            usual = json.loads(stats.read_text())["ticks"]
            with subprocess.Popen(words(command)):
                time.sleep(1)
                in_place.hardlink_to(spare.name)
            if "the_hot_one" not in output.read_text():
                raise SystemExit("the perf map gave no name")
            seconds = time_dump(target.pid, output) - without
        finally:
            in_place.unlink(missing_ok=True)
    report(
        "Loading a perf map of a million lines",
        f"{seconds / peer:.2f}x: {seconds * 1000:.0f} ms; sort {peer * 1000:.0f} ms",
        "under 3x",
        seconds < 3 * peer,
    )
    ticks = json.loads(stats.read_text())["ticks"]
    report(
        "Sampling at 999 Hz while that map appears",
        f"{ticks / usual:.2f}x: {ticks} ticks; without it {usual}",
        "no stall",
        ticks > 0.97 * usual,
    )


with tempfile.TemporaryDirectory() as scratch:
    bench_perf_map(Path(scratch))
    bench_debug_information(Path(scratch))
