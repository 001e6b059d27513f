"""How often `check --max-growth 5` is right about real runs of about 1,000 samples each."""

import re
import statistics
import subprocess
import tempfile
from pathlib import Path

from harness import SAMPLER, TARGETS, measure, report, words

PAIRS = 100
RATE = 2500
# Milliseconds in each stage. Shares near one half are the noisiest, so `parse` goes from 45 to 55%.
UNCHANGED = (180, 120, 100)
REGRESSED = (269, 120, 100)
PASSED, FAILED = 0, 3


def record(path: Path, stages: tuple[int, ...]) -> Path:
    measure([SAMPLER, "run", "-r", RATE, "--max-overhead", 50, "-o", path, "--", TARGETS / "stages", *stages])
    return path


def check(baseline: Path, profile: Path) -> tuple[int, int]:
    """Returns the status, and the number of samples in `profile`."""
    command = words([SAMPLER, "check", profile, "--baseline", baseline, "--max-growth", 5])
    result = subprocess.run(command, capture_output=True, text=True, check=False)
    return result.returncode, int(re.findall(r"(\d+) samples", result.stdout)[0])


def report_trial(what: str, results: list[tuple[int, int]], status: int, least: int) -> None:
    right = sum(seen == status for seen, _ in results)
    samples = statistics.median(count for _, count in results)
    report(what, f"{right} of {PAIRS}, at {samples:.0f} samples a run", f"{least} of 100", right >= least)


def main() -> None:
    unchanged, regressed = [], []
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        baseline = record(folder / "first.pb.gz", UNCHANGED)
        for pair in range(PAIRS):
            regressed.append(check(baseline, record(folder / "regressed.pb.gz", REGRESSED)))
            again = record(folder / f"{pair}.pb.gz", UNCHANGED)
            unchanged.append(check(baseline, again))
            baseline = again
    report_trial("check passes an unchanged program", unchanged, PASSED, 99)
    report_trial("check fails a regression of 10 points", regressed, FAILED, 90)


if __name__ == "__main__":
    main()
