"""redis-server under redis-benchmark, at the default rate."""

import collections
import json
import re
import subprocess
import tempfile
from pathlib import Path

from harness import SAMPLER, Command, measure, paired_change, report, running, words

PAIRS = 20


def load(socket: Path, requests: int) -> Command:
    return ["redis-benchmark", "-s", socket, "-t", "set", "-r", 100000, "-P", 16, "-n", requests, "--csv"]


def throughput(socket: Path) -> float:
    return float(subprocess.check_output(words(load(socket, 1000000)), text=True).splitlines()[1].split('","')[1])


def sampled_throughput(socket: Path, pid: int) -> float:
    with subprocess.Popen(words([SAMPLER, "attach", pid, "-q"]), stdout=subprocess.DEVNULL) as sampler:
        try:
            return throughput(socket)
        finally:
            sampler.terminate()


def both_shares(pid: int, folder: Path) -> tuple[dict[str, float], dict[str, float]]:
    """Ours and perf's, over the same ten seconds, since the load drifts."""
    data, script = folder / "perf.data", folder / "perf.txt"
    record: Command = ["perf", "record", "-q", "-N", "-e", "cpu-clock", "-F", 999, "--call-graph", "dwarf"]
    with subprocess.Popen(words([*record, "-p", pid, "-o", data, "--", "sleep", 10])):
        measure([SAMPLER, "attach", pid, "-d", 10, "-r", 999], folder / "out.folded")
    measure(["perf", "script", "--no-inline", "-F", "ip,sym", "-i", data], script)
    ours = [line.rsplit(" ", 1) for line in (folder / "out.folded").read_text().splitlines()]
    perf = [re.findall(r"[0-9a-f]+ (?:__GI_)?(?:__libc_)?(\S+)", sample) for sample in script.read_text().split("\n\n")]
    return inclusive([(stack.split(";"), int(count)) for stack, count in ours]), inclusive([(stack, 1) for stack in perf])


def inclusive(stacks: list[tuple[list[str], int]]) -> dict[str, float]:
    totals: collections.Counter[str] = collections.Counter()
    for frames, count in stacks:
        totals.update(dict.fromkeys(frames, count))
    whole = sum(count for _, count in stacks)
    return {name: 100 * count / whole for name, count in totals.items()}


def under_load(pid: int, folder: Path) -> None:
    measure([SAMPLER, "attach", pid, "-d", 30, "--stats", folder / "stats.json"])
    stats = json.loads((folder / "stats.json").read_text())
    whole = 100 - 100 * stats["stacks_truncated"] / stats["samples"]
    paused = stats["pause_total_us"] / 1e4 / stats["seconds"]
    memory = stats["sampler_peak_bytes"] / 1e6
    report("redis: stacks that reach their root", f"{whole:.2f}% of {stats['samples']}", ">= 99.9%", whole >= 99.9)
    report("redis: time in pauses", f"{paused:.2f}%", "< 0.5%", paused < 0.5)
    report("redis: the sampler's memory", f"{memory:.1f} MB", "< 30 MB", memory < 30)

    ours, perf = both_shares(pid, folder)
    exported = set(subprocess.check_output(["nm", "-Dj", "--defined-only", f"/proc/{pid}/exe"], text=True).split())
    hottest = sorted(exported & perf.keys(), key=lambda name: -perf[name])[:20]
    for what, names in [("its 20 hottest functions", hottest), ("its system calls", ["read", "write", "epoll_wait"])]:
        gap, worst = max((abs(ours.get(name, 0) - perf[name]), name) for name in names)
        report(f"redis: largest gap to perf in {what}", f"{gap:.1f} points, in {worst}", "<= 3", gap <= 3)


with tempfile.TemporaryDirectory() as scratch:
    place = Path(scratch)
    address = place / "socket"
    server: Command = ["redis-server", "--port", 0, "--unixsocket", address, "--save", "", "--dir", place]
    with running(server, ready="ready to accept") as redis:
        with running(["sh", "-c", 'echo ready; exec "$@"', "-", *load(address, 200000000)]):
            under_load(redis.pid, place)
        change, margin = paired_change(lambda: throughput(address), lambda: sampled_throughput(address, redis.pid), PAIRS)
        report(f"redis: throughput while sampled, {PAIRS} pairs", f"{change:+.1f}% +- {margin:.1f}% (95%)")
