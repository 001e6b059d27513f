"""What a heap profile costs the target. Each figure is the median of turns with and without it."""

import contextlib
import json
import os
import signal
import statistics
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable, Iterator
from pathlib import Path

from harness import ROOT, SAMPLER, TARGETS, Command, report, running, words

PAIRS = TARGETS / "heap/pairs"
CALLS = 3_000_000
Target = subprocess.Popen[str]


def ask(target: Target) -> float:
    assert target.stdout
    target.send_signal(signal.SIGUSR1)
    for line in target.stdout:
        with contextlib.suppress(ValueError):
            return float(line)
    raise SystemExit("the target ended")


def is_sampling(sampler: int) -> bool:
    with contextlib.suppress(OSError):
        return any(name.read_text() == "heap\n" for name in Path(f"/proc/{sampler}/task").glob("*/comm"))
    return False


@contextlib.contextmanager
def profiled(pid: int) -> Iterator[None]:
    command: Command = [SAMPLER, "attach", pid, "-m", "heap", "-q", "-o", "heap.folded", "--stats", "stats.json"]
    with subprocess.Popen(words(command), stderr=subprocess.DEVNULL) as sampler:
        while not is_sampling(sampler.pid):
            assert sampler.poll() is None, "the attach failed"
            time.sleep(0.005)
        try:
            yield
        finally:
            sampler.send_signal(signal.SIGINT)
    assert sampler.returncode == 0


def in_turns(pid: int, measure: Callable[[], float], turns: int) -> tuple[float, float]:
    """Returns the cost without the profile, and the ratio of the cost with it to that."""
    measure()
    alone, ratios = [measure()], []
    for _ in range(turns):
        with profiled(pid):
            cost = measure()
        alone.append(measure())
        ratios.append(cost / statistics.mean(alone[-2:]))
    return statistics.median(alone), statistics.median(ratios)


def pair_cost(prefix: Command, calls: int = CALLS) -> float:
    with running([*prefix, PAIRS, 1, calls, 0]) as target:
        return min(ask(target) for _ in range(3))


def bench_pairs() -> None:
    added, memory = {}, 0
    for name, library in ("glibc", ""), ("jemalloc", "libjemalloc.so.2"), ("tcmalloc", "libtcmalloc.so.4"):
        for case, threads, live in ("", 1, 0), (", 10M live blocks", 1, 10**7), (", 4 threads", 4, 0):
            with running(["env", f"LD_PRELOAD={library}", PAIRS, threads, CALLS, live]) as target:
                alone, ratio = in_turns(target.pid, lambda: ask(target), 3)
            extra = added[name + case] = alone * (ratio - 1)
            memory = max(memory, json.loads(Path("stats.json").read_text())["agent_bytes"])
            goal, met = ("<= 4 ns", extra <= 4) if library else ("<= 1.15x", ratio <= 1.15)
            report(f"heap: malloc and free, {name}{case}", f"{ratio:.2f}x of {alone:.1f} ns, {extra:+.1f} ns", goal, met)
    report("heap: memory added to the target", f"{memory / 1e6:.1f} MB", "< 16 MB", memory < 16e6)

    preload = next(Path("/usr/lib").glob("**/heaptrack/libheaptrack_preload.so"))
    heaptrack = pair_cost(["env", f"LD_PRELOAD={preload}", f"DUMP_HEAPTRACK_OUTPUT={os.devnull}"], CALLS // 100)
    tcmalloc: Command = ["env", "LD_PRELOAD=libtcmalloc.so.4"]
    own_sampling = pair_cost([*tcmalloc, "TCMALLOC_SAMPLE_PARAMETER=524288"]) - pair_cost(tcmalloc)
    for peer, theirs, ours, goal in (
        ("heaptrack", heaptrack - pair_cost([]), added["glibc"], 100),
        ("tcmalloc's own sampling", own_sampling, added["tcmalloc"], 3),
    ):
        times = theirs / max(ours, 0.1)
        report(f"heap: added cost beside {peer}", f"{times:.1f}x below its {theirs:.1f} ns", f">= {goal}x", times >= goal)


def bench_python() -> None:
    for kind in "Point", "str":
        with running(["env", "PYTHONMALLOC=malloc", "/usr/bin/python3", ROOT / "tests/heap/builder.py", kind]) as target:
            alone, ratio = in_turns(target.pid, lambda: ask(target), 7)
        figure = f"{ratio - 1:+.1%} of {alone * 1e3:.0f} ms"
        report(f"heap: Python builds and drops a million of {kind}", figure, "<= 5%", ratio <= 1.05)


def bench_redis() -> None:
    def seconds_per_request() -> float:
        command = "redis-benchmark -s redis.sock -t set -n 100000 -r 100000 --csv"
        return 1 / float(subprocess.check_output(command.split(), text=True).splitlines()[1].split('"')[3])

    server: Command = ["redis-server", "--port", 0, "--unixsocket", "redis.sock", "--save", ""]
    with running(server, "eady to accept") as target:
        alone, ratio = in_turns(target.pid, seconds_per_request, 21)
    report("heap: redis under redis-benchmark", f"{ratio - 1:+.1%} at {1 / alone:,.0f} requests/s", "<= 2%", ratio <= 1.02)


def bench_pause() -> None:
    pauses = []
    with running([PAIRS, "idle"]) as target:
        for _ in range(5):
            ask(target)
            with profiled(target.pid):
                pass
            pauses.append(ask(target))
        command: Command = ["heaptrack", "-o", "trace", "-p", target.pid]
        with subprocess.Popen(words(command), stdout=subprocess.PIPE, stderr=subprocess.STDOUT, text=True) as peer:
            assert peer.stdout
            assert any("injection finished" in line for line in peer.stdout), "heaptrack did not attach"
            theirs = ask(target)
            target.kill()
            peer.communicate()
    ours = statistics.median(pauses)
    figure = f"{ours / 1e3:.1f} ms, {theirs / ours:.0f}x below its {theirs / 1e3:.0f} ms"
    report("heap: longest pause of 100 threads beside heaptrack -p", figure, ">= 50x", theirs >= 50 * ours)


with tempfile.TemporaryDirectory() as folder:
    os.chdir(folder)
    for part in sys.argv[1:] or ["pairs", "python", "redis", "pause"]:
        globals()[f"bench_{part}"]()
