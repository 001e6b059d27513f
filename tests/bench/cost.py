"""What sampling costs the sampler: beside perf, on many threads, and in `dump`."""

import json
import statistics
import tempfile
from pathlib import Path

from harness import SAMPLER, TARGETS, Command, measure, report, running

SECONDS, RATE = 5, 999
SQL = """WITH RECURSIVE n(i) AS (SELECT 1 UNION ALL SELECT i + 1 FROM n)
SELECT max((WITH RECURSIVE m(j) AS (SELECT i UNION ALL SELECT j + 1 FROM m LIMIT 5000)
SELECT count(DISTINCT printf('%x', j * 7919 % 1000)) FROM m)) FROM n"""
PERL = '$| = 1; print "ready\\n"; while (1) { my %h; $h{"k$_"} = [split /0/, $_ * 7919] for 1..20000; my @s = sort keys %h }'
PYTHON = """import json, re
print("ready", flush=True)
while True:
    text = json.dumps([{"key": str(n), "value": sorted(range(n % 20), key=lambda x: -x)} for n in range(3000)])
    re.findall(r'"\\d+"', text), json.loads(text)"""
WORKLOADS: dict[str, Command] = {
    "sqlite3": ["stdbuf", "-oL", "sqlite3", ":memory:", "SELECT 'ready'", SQL],
    "perl": ["/usr/bin/perl", "-e", PERL],
    "python3": ["/usr/bin/python3", "-c", PYTHON],
}


def cpu_per_sample(name: str, command: Command, folder: Path) -> None:
    stats, data, script = folder / "stats.json", folder / "perf.data", folder / "perf.txt"
    with running(command) as target:
        cost = measure([SAMPLER, "attach", target.pid, "-r", RATE, "-d", SECONDS, "--stats", stats])
        record: Command = ["perf", "record", "-N", "-e", "cpu-clock:u", "-F", RATE, "--call-graph", "dwarf"]
        recording = measure([*record, "-p", target.pid, "-o", data, "--", "sleep", SECONDS])
    scripting = measure(["perf", "script", "-i", data], script)
    ours = 1e6 * cost.cpu_seconds / json.loads(stats.read_text())["samples"]
    perf = 1e6 * (recording.cpu_seconds + scripting.cpu_seconds) / script.read_text().count("cpu-clock:u:")
    report(f"CPU per sample on {name}, perf to ours", f"{perf:.0f} us / {ours:.0f} us = {perf / ours:.1f}x", ">= 3x", perf >= 3 * ours)


def cpu_of_bare_stop() -> None:
    """What the kernel charges any ptrace sampler, before it reads or unwinds anything."""
    with running(WORKLOADS["perl"]) as target:
        before = voluntary_switches(target.pid)
        cost = measure([TARGETS / "stopper", "bare", target.pid, RATE, SECONDS])
        stops = voluntary_switches(target.pid) - before
    report("CPU per sleep, bare stop and resume", f"{1e6 * cost.cpu_seconds / stops:.0f} us")


def voluntary_switches(pid: int) -> int:
    return int(Path(f"/proc/{pid}/status").read_text().split("\nvoluntary_ctxt_switches:")[1].split()[0])


def sleeper_switches(pid: int) -> int:
    statuses = [path.read_text() for path in Path(f"/proc/{pid}/task").glob("*/status")]
    lines = [line for status in statuses if "\tsleeper" in status for line in status.splitlines()]
    return sum(int(line.split()[1]) for line in lines if "ctxt_switches" in line)


def many_threads() -> None:
    with running([TARGETS / "crowd", 1000]) as target:
        measure([SAMPLER, "dump", target.pid])
        for mode in ("cpu", "wall"):
            before = sleeper_switches(target.pid)
            share = 10 * measure([SAMPLER, "attach", target.pid, "-d", 10, "--mode", mode]).cpu_seconds
            woken = sleeper_switches(target.pid) - before
            report(f"1,000 sleepers and one busy thread, {mode}", f"{woken} woken, {share:.2f}% of a core", "0, <= 2.5%", not woken and share <= 2.5)
        tools: list[Command] = [[SAMPLER, "dump", target.pid], ["eu-stack", "-p", target.pid]]
        rounds = [[measure(tool).seconds * 1000 for tool in tools] for _ in range(7)]
        ours, peer = (statistics.median(times) for times in zip(*rounds))
        report("Dump of 1,000 threads, eu-stack to ours", f"{peer:.0f} ms / {ours:.0f} ms = {peer / ours:.1f}x", ">= 2x", peer >= 2 * ours)


with tempfile.TemporaryDirectory() as scratch:
    for workload in WORKLOADS.items():
        cpu_per_sample(*workload, Path(scratch))
cpu_of_bare_stop()
many_threads()
