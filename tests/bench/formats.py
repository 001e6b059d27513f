"""Drawing and tabulating large saved profiles, beside flamegraph.pl and `go tool pprof`."""

import gzip
import multiprocessing
import subprocess
import sys
import tempfile
from pathlib import Path

from harness import ROOT, SAMPLER, Command, Cost, conda_prefix, measure, report

sys.path.append(str(ROOT / "tests"))
from stacks import stacks

FLAMEGRAPH = "/usr/share/perl5/Devel/NYTProf/flamegraph.pl"
MEGABYTE = 1_000_000
SIZES = (10, 100)
# With short names, a folded file is about this many times the size of its pprof, uncompressed.
FOLDED_PER_PPROF = 2.92


def write_stacks(path: Path, size: float, short_names: bool) -> None:
    with path.open("w") as file:
        for line in stacks(short_names=short_names):
            size -= file.write(line)
            if size <= 0:
                return


def generate(path: Path, size: float, short_names: bool = False) -> Path:
    # In another process: a command's peak memory starts from that of the one that starts it.
    writer = multiprocessing.Process(target=write_stacks, args=(path, size, short_names))
    writer.start()
    writer.join()
    return path


def inflated_size(path: Path) -> int:
    with gzip.open(path) as file:
        return file.seek(0, 2)


def best_of(count: int, command: Command) -> Cost:
    return min((measure(command) for _ in range(count)), key=lambda cost: cost.seconds)


def compare(what: str, ours: float, theirs: float, unit: str, least_ratio: float) -> None:
    ratio = theirs / ours
    report(what, f"{ratio:.1f}x ({ours:.2f} against {theirs:.2f} {unit})", f"{least_ratio:g}x", ratio >= least_ratio)


def report_growth(what: str, small: Cost, large: Cost) -> None:
    time, memory = large.seconds / small.seconds, large.peak_bytes / small.peak_bytes
    # Tables that outgrow the CPU's caches cost a little more for each entry.
    report(f"{what}, 10x the input", f"{time:.1f}x the time, {memory:.1f}x the memory", "15x", max(time, memory) <= 15)


def draw(folder: Path, size: int) -> Cost:
    folded = generate(folder / "stacks.folded", size * MEGABYTE)
    ours = best_of(3, [SAMPLER, "report", folded, "-f", "svg"])
    theirs = measure(["perl", FLAMEGRAPH, folded])
    compare(f"svg of {size} MB of folded stacks, beside flamegraph.pl", ours.seconds, theirs.seconds, "s", 10)
    return ours


def tabulate(folder: Path, size: int, pprof: str) -> Cost:
    folded = generate(folder / "stacks.folded", size * MEGABYTE * FOLDED_PER_PPROF, short_names=True)
    profile = folder / "stacks.pb.gz"
    measure([SAMPLER, "report", folded, "-o", profile])
    ours = best_of(3, [SAMPLER, "report", profile])
    theirs = measure([pprof, "-top", profile])
    what = f"text of {inflated_size(profile) / MEGABYTE:.0f} MB of pprof, beside pprof -top"
    compare(f"{what}: time", ours.seconds, theirs.seconds, "s", 3)
    compare(f"{what}: memory", ours.peak_bytes / 1e9, theirs.peak_bytes / 1e9, "GB", 2)
    return ours


def main() -> None:
    go = conda_prefix("go-nocgo") / "bin/go"
    subprocess.run([go, "tool", "pprof", "-h"], capture_output=True, check=False)  # Builds it.
    pprof = subprocess.check_output([go, "tool", "-n", "pprof"], text=True).strip()
    with tempfile.TemporaryDirectory() as name:
        report_growth("svg", *(draw(Path(name), size) for size in SIZES))
        report_growth("text", *(tabulate(Path(name), size, pprof) for size in SIZES))


if __name__ == "__main__":
    main()
