"""The median pause at 199 Hz, timed inside the target."""

import contextlib
import json
import statistics
import tempfile
from collections.abc import Callable
from pathlib import Path

from harness import SAMPLER, TARGETS, Command, conda_prefix, measure, report, running

ROUNDS, SECONDS, RATE = 5, 1, 199
PEERS = Path(__file__).resolve().parent / "peers"
Tool = Callable[[int], Command]


def median_pause(target_command: Command, tool: Tool) -> float:
    with running(target_command) as target:
        measure(tool(target.pid))
        target.terminate()
        return float(json.loads(target.communicate()[0])["median_ns"]) / 1000


def compare(target_command: Command, *tools: Tool) -> list[float]:
    """The tools take turns, so that a noisy moment hits them alike."""
    rounds = [[median_pause(target_command, tool) for tool in tools] for _ in range(ROUNDS)]
    return [statistics.median(pauses) for pauses in zip(*rounds)]


def sampler(pid: int) -> Command:
    return [SAMPLER, "attach", pid, "-r", RATE, "-d", SECONDS]


def stopper(way: str) -> Tool:
    return lambda pid: [TARGETS / "stopper", way, pid, RATE, SECONDS]


def py_spy(pid: int) -> Command:
    program = conda_prefix("py-spy") / "bin/py-spy"
    return [program, "record", "--native", "-p", pid, "-r", RATE, "-d", SECONDS, "-f", "raw", "-o", "/dev/null"]


ours, bare, stock = compare([TARGETS / "pause_meter", 50], sampler, stopper("bare"), stopper("libunwind"))
report("Pause at depth 50, to a bare stop and resume", f"{ours:.1f} us / {bare:.1f} us = {ours / bare:.2f}x", "<= 1.6x", ours <= 1.6 * bare)
report("Pause at depth 50, stock libunwind-ptrace to ours", f"{stock:.0f} us / {ours:.1f} us = {stock / ours:.1f}x", ">= 7x", stock >= 7 * ours)

python = conda_prefix("python=3.13") / "bin/python"
ours, spy = compare([python, PEERS / "pause_meter.py"], sampler, py_spy)
report("Pause on Python, py-spy --native to ours", f"{spy:.0f} us / {ours:.1f} us = {spy / ours:.1f}x", ">= 15x", spy >= 15 * ours)

node = conda_prefix("nodejs") / "bin/node"
meter: Command = [node, "--perf-basic-prof", "--single-threaded", PEERS / "pause_meter.js"]
with tempfile.TemporaryDirectory() as folder, contextlib.chdir(folder):  # Node leaves a log.
    ours, bare = compare(meter, sampler, stopper("bare"))
report("Pause on Node's JIT stack, to a bare stop and resume", f"{ours:.1f} us / {bare:.1f} us = {ours / bare:.2f}x", "<= 1.6x", ours <= 1.6 * bare)
