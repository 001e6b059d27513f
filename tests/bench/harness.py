"""What the benchmarks share. Each reports a ratio to a peer that was measured in the same run."""

import contextlib
import os
import statistics
import subprocess
import time
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from pathlib import Path

ROOT = Path(__file__).resolve().parents[2]
BUILD = Path(os.environ.get("SAMPLER_BUILD", ROOT / "build"))
TARGETS = Path(os.environ.get("SAMPLER_TARGETS", ROOT / "build/targets"))
SAMPLER = BUILD / "sampler"

Command = list[str | Path | int | float]


@dataclass
class Cost:
    seconds: float
    cpu_seconds: float
    peak_bytes: int


def words(command: Command) -> list[str]:
    return [str(word) for word in command]


def measure(command: Command, output: Path | str = os.devnull) -> Cost:
    """Runs a command that must succeed, with its stdout in `output`."""
    with open(output, "wb") as sink:
        began = time.perf_counter()
        child = subprocess.Popen(words(command), stdout=sink, stderr=subprocess.PIPE)
        assert child.stderr
        complaints = child.stderr.read()
        _, status, usage = os.wait4(child.pid, 0)
        seconds = time.perf_counter() - began
    child.returncode = os.waitstatus_to_exitcode(status)
    if child.returncode:
        raise SystemExit(f"{' '.join(words(command))} failed:\n{complaints.decode(errors='replace')}")
    return Cost(seconds, usage.ru_utime + usage.ru_stime, usage.ru_maxrss * 1024)


@contextlib.contextmanager
def running(command: Command, ready: str = "ready") -> Iterator[subprocess.Popen[str]]:
    """Starts a target, waits for a line that holds `ready`, and kills it afterwards."""
    with subprocess.Popen(words(command), stdout=subprocess.PIPE, text=True) as target:
        try:
            assert target.stdout
            if not any(ready in line for line in target.stdout):
                raise SystemExit(f"{command[0]} ended before it was ready")
            yield target
        finally:
            target.kill()


def conda_prefix(*packages: str) -> Path:
    return Path(subprocess.check_output([ROOT / ".ci/conda-prefix", *packages], text=True).strip())


def report(what: str, figure: str, target: str = "", met: bool | None = None) -> None:
    verdict = {None: "", True: "met", False: "MISSED"}[met]
    print(f"{what:<58} {figure:<44} {target:<14} {verdict}".rstrip(), flush=True)


def paired_change(plain: Callable[[], float], treated: Callable[[], float], pairs: int) -> tuple[float, float]:
    """The mean change in percent, and the half-width of its 95% interval. The order alternates."""
    changes = []
    for pair in range(pairs):
        after, before = (treated(), plain()) if pair % 2 else (plain(), treated())[::-1]
        changes.append(100 * (after / before - 1))
    student = 1.96 + 2.5 / (pairs - 1)
    return statistics.mean(changes), student * statistics.stdev(changes) / pairs**0.5
