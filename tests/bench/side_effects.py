"""How often the effects in docs/effects.md strike a program that does nothing else."""

import os
import re
from collections.abc import Callable

from harness import BUILD, ROOT, SAMPLER, TARGETS, Command, measure, report, running

SECONDS, RATE, KILLS = 8, 999, 500
CALLS = {
    "ignored-signal": "ignored signals that gave another thread EINTR",
    "socket-timeout": "socket timeouts that began anew",
    "recvmmsg": "recvmmsg calls that returned early",
    "low-water": "SO_RCVLOWAT reads that returned early",
    "peek": "MSG_PEEK|MSG_WAITALL calls that returned early",
    "io_uring-timed": "timed io_uring submit-and-waits that returned early",
    "connect": "timed connects that gave EALREADY",
    "linger": "lingering closes that returned early",
    "tcsendbreak": "calls of an ioctl, tcsendbreak, that failed with EINTR",
}


def counts(target_command: Command, tool: Callable[[int], Command]) -> tuple[int, int]:
    """Returns how many calls the target made, and how many were disturbed."""
    with running(target_command) as target:
        measure(tool(target.pid))
        target.terminate()
        calls, disturbed = map(int, re.findall(r"\d+", target.communicate()[0]))
        return calls, disturbed


def kill_sampler(pid: int) -> Command:
    return ["env", f"PATH={BUILD}:{os.environ['PATH']}", "python3", ROOT / "tests/tools/harass.py", "kill", KILLS, pid]


for way, what in CALLS.items():
    made, hit = counts([TARGETS / "side_effects", way], lambda pid: [SAMPLER, "attach", pid, "-r", RATE, "-d", SECONDS])
    report(f"At {RATE} Hz, {what}", f"{hit} of {made}")
report("Kills of a sampler at full speed that left an EINTR", f"{counts([TARGETS / 'side_effects', 'epoll'], kill_sampler)[1]} of {KILLS}")
report("Kills of a sampler at full speed that left a write short", f"{counts([TARGETS / 'transfers', 'pipe', 'tolerate'], kill_sampler)[1]} of {KILLS}")
