"""Spins 50 Python frames deep and times its own pauses, as targets/pause_meter.c does."""

import json
import resource
import signal
import statistics
import sys
from time import perf_counter_ns

SHORTEST_GAP = 3000
pauses: list[int] = []


def watch_clock() -> None:
    print("ready", flush=True)
    switches = resource.getrusage(resource.RUSAGE_THREAD).ru_nvcsw
    before = perf_counter_ns()
    while True:
        after = perf_counter_ns()
        if after - before > SHORTEST_GAP:
            latest = resource.getrusage(resource.RUSAGE_THREAD).ru_nvcsw
            if latest != switches:
                pauses.append(after - before)
            switches = latest
            after = perf_counter_ns()
        before = after


def descend(depth: int) -> None:
    if depth > 1:
        descend(depth - 1)
    else:
        watch_clock()


signal.signal(signal.SIGTERM, lambda *_: sys.exit())
try:
    descend(50)
finally:
    print(json.dumps({"count": len(pauses), "median_ns": statistics.median(pauses)}))
